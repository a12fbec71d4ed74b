"""Fuzzy c-means' loop: weight the rows by membership, recompute the centres, repeat."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.errors import warn
from covey.core.memory import require_memory
from covey.core.parameters import (
    check_choice,
    check_cluster_count,
    check_count,
    check_number,
    check_seed,
)
from covey.engines.choose import open_rows
from covey.engines.rows import LocalRows, Rows
from covey.methods.fuzzy import passes
from covey.methods.kmeans.fit import check_centres, nearest_centres, search_locally
from covey.methods.kmeans.passes import (
    CentreSpace,
    cluster_means,
    farthest_rows,
    find_origin,
    merge_copies,
)
from covey.methods.kmeans.starts import draw_sample, seed_centres, tile_sample

_FIRST_WATCHED_ROWS = 24
_SEARCH_PASSES = 30  # k-means' local search may cost about this many passes over the rows
# Memberships count as even if the partition coefficient is within this share of the way from 1/k
# to 1.
_NEARLY_EVEN = 0.01


@dataclass(frozen=True, eq=False)
class FuzzyFit:
    """The objective, the coefficient and the entropy count each row by its weight."""

    centres: Floats = field(repr=False)
    memberships: Any = field(repr=False)  # (n, k), held by the engine
    labels: Any = field(repr=False)  # (n,) the nearest centre, which has the largest membership
    m: float
    objective: float
    partition_coefficient: float  # from 1/k, for even memberships, to 1
    partition_entropy: float  # from log k, for even memberships, to 0
    n_iter: int
    converged: bool


def fuzzy_cmeans(
    X: Any,
    k: int,
    *,
    m: float = 2.0,
    weights: Any = None,
    init: Any = "k-means++",
    max_iter: int = 300,
    tol: float = 1e-5,
    seed: Any = 0,
) -> FuzzyFit:
    """Cluster an array, or an engine's Rows, until no membership changes by more than `tol`."""
    rows = open_rows(X, weights)
    k = check_cluster_count(k, rows.shape[0])
    m = check_number(m, "The fuzzifier m", 1, strict=True)
    max_iter, tol = check_count(max_iter, "max_iter"), check_number(tol, "tol")
    _check_memory(rows, k)
    space = CentreSpace(origin=find_origin(rows))
    offsets = _start(rows, space, k, m, init, seed)
    test = _ConvergenceTest(rows, space, m, offsets)
    n_iter, converged = 0, False
    while n_iter < max_iter and not converged:
        offsets = _recompute(rows, space, offsets, m)
        n_iter, converged = n_iter + 1, test.has_converged(offsets, tol)

    # Results come from the centres as they are reported, so that predicting repeats them.
    centres = space.absolute(offsets)
    offsets = space.relative(centres)
    objective, coefficient, entropy = partition_scores(rows, space, offsets, m)
    if coefficient - 1 / k < _NEARLY_EVEN * (1 - 1 / k):
        warn(
            f"Memberships ended near 1/{k} everywhere (partition coefficient {coefficient:.3g}), "
            f"so the clusters can hardly be told apart. Try a fuzzifier nearer to 1 than m={m:g}."
        )
    memberships = rows.per_row(passes.memberships, space, offsets, m, dtype=np.float64, width=k)
    labels = nearest_centres(rows, centres)
    scores = objective, coefficient, entropy
    return FuzzyFit(centres, memberships, labels, m, *scores, n_iter, converged)


def fuzzy_memberships(X: Any, centres: Floats, m: float) -> Any:
    """(n, k): each row's membership of each centre."""
    rows, k = open_rows(X), len(centres)
    centres = check_centres(centres, k, rows.shape[1], "centres")
    _check_memory(rows, k)
    return rows.per_row(
        passes.memberships, CentreSpace(), centres, float(m), dtype=np.float64, width=k
    )


def partition_scores(
    rows: Rows, space: CentreSpace, centres: Floats, m: float
) -> tuple[float, ...]:
    """The objective, the partition coefficient and the partition entropy."""
    parts = rows.gather(passes.score_sums, space, centres, m)
    objective, squares, entropy, weight = np.sum(parts, axis=0)
    return float(objective), float(squares / weight), float(entropy / weight)


def centres_from_memberships(
    values: Floats, weights: Floats, memberships: Floats, m: float
) -> Floats:
    """The means of the rows, weighted by membership ** m."""
    counted = memberships * (weights[:, None] > 0)
    powers = (counted / counted.max(axis=0)) ** m * weights[:, None]
    return np.einsum("ik,id->kd", powers, values) / powers.sum(axis=0)[:, None]


def _check_memory(rows: Rows, k: int) -> None:
    if isinstance(rows, LocalRows):
        n_rows, columns = rows.shape
        job = f"Fuzzy c-means with {n_rows:,} rows and {k:,} clusters"
        require_memory(8 * n_rows * (k + columns), job, "Use fewer clusters, or k-means.")


def _start(rows: Rows, space: CentreSpace, k: int, m: float, init: Any, seed: Any) -> Floats:
    if not isinstance(init, str):
        return space.relative(check_centres(init, k, rows.shape[1]))
    check_choice(init, "init", ("k-means++", "random"))
    rng = check_seed(seed)
    sample = draw_sample(rows, space, k, rng)
    if init == "random":
        points, _, weights = tile_sample(sample)
        memberships = rng.dirichlet(np.ones(k), len(points))
        return centres_from_memberships(points, weights[: len(points)], memberships, m)
    # The local search also moves the centres off the rows, where a large m would trap them.
    budget = _SEARCH_PASSES * rows.shape[0] * k * (rows.shape[1] + 8)
    return search_locally(sample, seed_centres(rows, sample, k, rng), rng, budget)


def _recompute(rows: Rows, space: CentreSpace, centres: Floats, m: float) -> Floats:
    sums = reduce(np.add, rows.gather(passes.weighted_sums, space, centres, m))
    updated, powers = cluster_means(sums, centres), sums[:, -1]
    if powers.all():
        return updated
    # With m near 1 a centre can lose every row. As in k-means, it takes the farthest one.
    farthest = merge_copies(np.concatenate(rows.gather(farthest_rows, space, centres, 1)))[0]
    if farthest[0] != 0:
        updated[powers.argmin()] = farthest[1:-2]
    return updated


class _ConvergenceTest:
    """Tells when every membership has converged, without storing them all.

    While one of a few watched rows still changes, no pass is needed. Once they have converged,
    a pass checks the rest, and the row that changed most is watched from then on.
    """

    _memberships: Floats  # of the watched rows, at the latest centres

    def __init__(self, rows: Rows, space: CentreSpace, m: float, centres: Floats) -> None:
        self._rows, self._space, self._m, self._centres = rows, space, m, centres
        self._watch(np.arange(0, rows.shape[0], rows.shape[0] // _FIRST_WATCHED_ROWS + 1))

    def has_converged(self, centres: Floats, tol: float) -> bool:
        before, self._centres = self._centres, centres
        earlier = self._memberships
        self._memberships = self._block.memberships(centres, self._m)
        if np.abs(self._memberships - earlier).max(initial=0) > tol:
            return False
        changes = self._rows.gather(passes.greatest_change, self._space, before, centres, self._m)
        change, position = max(changes)
        if change > tol:
            self._watch(np.union1d(self._positions, [position]))
        return change <= tol

    def _watch(self, positions: Ints) -> None:
        values, weights = self._rows.take(positions)
        self._positions = positions
        counted = values if weights is None else values[weights > 0]
        self._block = passes.Block.of(self._space.relative(counted))
        self._memberships = self._block.memberships(self._centres, self._m)
