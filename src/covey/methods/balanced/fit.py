"""Lloyd's loop with a bounded assignment step, from many starts on a sample."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats
from covey.core.checks import check_rows
from covey.core.errors import CoveyError, collect_warnings
from covey.core.memory import require_memory
from covey.core.parameters import check_cluster_count, check_count, check_seed
from covey.core.threads import map_threads
from covey.geometry.moments import own_centre_distances
from covey.methods.balanced.assignment import BoundedAssigner, BoundedAssignment, widen_margins
from covey.methods.kmeans import KMeansFit, kmeans

_FIRST_SAMPLE_PER_CLUSTER, _LEAST_FIRST_SAMPLE = 100, 5000
_SAMPLE_GROWTH = 10  # from one round of the search to the next
_SURVIVORS = 4  # one start in this many goes on to the next round
_MOST_STARTS = 16
_SEARCH_OPERATIONS = 4e7  # in one iteration of all the starts
# A run stops when moving the centres would lower the sum of squares by less than this share.
_SEARCH_TOL, _FINAL_TOL = 2e-5, 1e-6
_OVER_RELAXATION = 1.4  # any step below 2 lowers the sum of squares; a long one is quicker
_EXACT_ROWS = 10_000  # up to here, the last run goes on until no row moves


@dataclass(frozen=True, eq=False)
class BoundedFit(KMeansFit):
    # (k,) A row belongs to the centre with the least squared distance plus offset. That repeats
    # `labels`, unless the bounds forced equal rows into different clusters.
    offsets: Floats


class _Settings(NamedTuple):
    max_iter: int
    tol: float
    step: float = 1  # how far a centre moves, as a multiple of the way to its cluster's mean


class _Run(NamedTuple):
    centres: Floats
    assignment: BoundedAssignment
    n_iter: int
    converged: bool


def _check_size_bounds(n_rows: int, k: int, size_min: Any, size_max: Any) -> tuple[int, int]:
    """The least and greatest size, or an error if no partition of the rows can meet them."""
    least = 1 if size_min is None else max(check_count(size_min, "size_min", least=0), 1)
    most = n_rows if size_max is None else min(check_count(size_max, "size_max"), n_rows)
    if k * least > n_rows:
        raise CoveyError(
            f"{k} clusters of at least {least:,} rows need {k * least:,} rows, and there are "
            f"{n_rows:,}. Lower size_min to {n_rows // k:,} or less, or ask for fewer clusters."
        )
    if k * most < n_rows:
        raise CoveyError(
            f"{k} clusters of at most {most:,} rows hold {k * most:,} rows, and there are "
            f"{n_rows:,}. Raise size_max to {-(-n_rows // k):,} or more, or ask for more clusters."
        )
    return least, most


def bounded_kmeans(
    X: Any,
    k: int,
    size_min: int | None = None,
    size_max: int | None = None,
    *,
    weights: Any = None,
    init: Floats | None = None,
    n_init: int | None = None,
    max_iter: int = 300,
    seed: Any = 0,
) -> BoundedFit:
    """k-means in which every cluster has from `size_min` to `size_max` rows.

    `init` is a checked (k, d) array of centres. Without it, `n_init` starts (by default up to 16,
    fewer for a large job) compete on growing samples of the rows.
    """
    if weights is not None:
        raise CoveyError(
            "Bounds on the clusters' sizes (size_min, size_max) count rows, and cannot be combined "
            "with row weights (sample_weight). Leave out one or the other."
        )
    values = check_rows(X)
    n, d = values.shape
    k, max_iter = check_cluster_count(k, n), check_count(max_iter, "max_iter")
    bounds = _check_size_bounds(n, k, size_min, size_max)
    require_memory(
        n * (8 * d + 150) + 80 * k * k,
        f"Bounded k-means with k={k:,}",
        "Use fewer clusters or rows.",
    )
    origin = values.mean(axis=0, dtype=np.float64)
    rows = values - origin
    if init is None:
        start = _search(rows, k, bounds, n_init, max_iter, check_seed(seed))
    else:
        start = init - origin, np.zeros(k)
    run = _lloyd(rows, bounds, _Settings(max_iter, 0 if n <= _EXACT_ROWS else _FINAL_TOL), start)
    labels, sizes = run.assignment.labels, run.assignment.sizes
    squares = own_centre_distances(rows, labels, run.centres) ** 2
    withinss: np.ndarray = np.bincount(labels, squares, k)
    offsets = widen_margins(rows, run.centres, run.assignment)
    totals = sizes, withinss, float(np.einsum("rc,rc->", rows, rows))
    return BoundedFit(origin + run.centres, labels, *totals, run.n_iter, run.converged, offsets)


def _search(
    rows: Floats,
    k: int,
    bounds: tuple[int, int],
    n_init: int | None,
    max_iter: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """The centres and offsets of the best start. Each round has more rows and fewer starts."""
    n, d = rows.shape
    size = max(_FIRST_SAMPLE_PER_CLUSTER * k, _LEAST_FIRST_SAMPLE)
    if n_init is None:
        n_init = int(np.clip(_SEARCH_OPERATIONS // (min(size, n) * k * (d + 4)), 1, _MOST_STARTS))
    search_settings = _Settings(max_iter, _SEARCH_TOL, _OVER_RELAXATION)
    starts: list[tuple[Floats, Floats]] = []
    while size < n or len(starts) != 1:
        sample = rows[np.sort(rng.choice(n, size, replace=False))] if size < n else rows
        starts = starts or _first_centres(sample, k, check_count(n_init, "n_init"), rng)
        share = len(sample) / n
        scaled = max(math.floor(bounds[0] * share), 1), math.ceil(bounds[1] * share)
        runs = map_threads(partial(_lloyd, sample, scaled, search_settings), starts)
        runs.sort(key=lambda run: run.assignment.cost)
        survivors = runs[: max(len(runs) // _SURVIVORS, 1) if size < n else 1]
        starts = [(run.centres, run.assignment.offsets) for run in survivors]
        size *= _SAMPLE_GROWTH
    return starts[0]


def _first_centres(
    sample: Floats, k: int, count: int, rng: np.random.Generator
) -> list[tuple[Floats, Floats]]:
    """The unbounded k-means fit, then k-means++ starts and random rows by turns.

    Random rows fall where rows are dense, which is where tight bounds need the centres.
    """
    starts: list[tuple[Floats, Floats]] = []
    with collect_warnings():  # too few distinct rows do no harm, as the bounds split copies
        for number in range(count):
            if number % 2:
                centres = sample[rng.choice(len(sample), k, replace=False)]
            else:
                centres = kmeans(sample, k, local_search=number == 0, max_iter=1, seed=rng).centres
            starts.append((centres, np.zeros(k)))
    return starts


def _lloyd(
    rows: Floats, bounds: tuple[int, int], settings: _Settings, start: tuple[Floats, Floats]
) -> _Run:
    centres, offsets = start
    assigner = BoundedAssigner(rows, len(centres), bounds)
    assignment = assigner.assign(centres, offsets)
    for n_iter in range(1, settings.max_iter + 1):
        previous = assignment
        means = previous.sums / previous.sizes[:, None]
        gain = previous.sizes @ np.square(means - centres).sum(axis=1)
        centres = means + (settings.step - 1) * (means - centres)
        assignment = assigner.assign(centres, previous.offsets)
        # The second test also ends a run in which equal rows merely trade places.
        if gain <= settings.tol * previous.cost or assignment.cost >= previous.cost:
            return _Run(centres, assignment, n_iter, True)
    return _Run(centres, assignment, settings.max_iter, False)
