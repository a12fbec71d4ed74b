"""The silhouette: how much nearer each row is to its own cluster than to the next one."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from covey.core.arrays import NOISE, Floats, Ints
from covey.core.errors import CoveyError
from covey.core.locks import cached_property
from covey.core.parameters import check_count, check_seed
from covey.core.threads import limit_threads, map_blocks
from covey.engines.choose import open_rows
from covey.engines.rows import LocalRows, Part, Rows
from covey.geometry.metrics import check_metric, check_square, embed
from covey.measures.cluster_distances import sums_to_runs
from covey.measures.cluster_moments import Plan, plan_means, plan_near, split_means
from covey.measures.labelled import codes_of, open_labels, take_rows
from covey.measures.members import Members, Strata

_LEAST_MEASURED = 4  # rows of each cluster whose values make up a sampled score
_LEAST_STAND_INS = 32  # rows that stand in for each cluster
_SCORE_STAND_INS = 4000  # rows that stand in for the table, however small a score's sample
_MANY_CLUSTERS = 200
_SLICES = 4  # a sampled score is also measured against each of this many slices of the stand-ins


@dataclass(frozen=True)
class Silhouette:
    """A silhouette score, and the rows' values behind it."""

    score: float
    error: float  # the standard error of a sampled score; 0 for an exact one
    covered: float  # the share of rows that are not noise
    exact: bool
    cluster_scores: Floats = field(repr=False)  # (k,) in the sorted order of the labels
    rows: Ints = field(repr=False)  # ascending positions of the rows that were measured
    values: Floats = field(repr=False)  # one for each of `rows`


def silhouette_samples(
    X: Any,
    labels: Any,
    metric: str = "euclidean",
    *,
    noise_label: Any = NOISE,
    sample_size: int | None = None,
    random_state: Any = None,
    engine: str | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """Each row's silhouette, from -1 to 1. Noise, and a row alone in its cluster, get 0.

    With `sample_size` the values are estimates, in time linear in the rows: each row is measured
    against about that many others, drawn from every cluster.
    """
    with limit_threads(n_jobs):
        table = _Table.open(X, labels, metric, noise_label, engine)
        rows, strata, plan = table.rows, table.strata, None
        if sample_size is not None:
            sizes = strata.shares(check_count(sample_size, "sample_size"), _LEAST_STAND_INS)
            if table.is_crowded and table.metric != "cosine":
                plan = table.plan_against(strata.draw(sizes, check_seed(random_state)))
            elif table.is_worth_sampling(rows.shape[0] * int(sizes.sum())):
                stand_ins = _StandIns.take(table, strata.draw(sizes, check_seed(random_state)))
                return rows.per_row(_estimate_part, table.codes, stand_ins, dtype=np.float64)
        values = np.zeros(rows.shape[0])
        values[table.members.positions] = table.values_by(plan) if plan else table.exact_values()
        return values


def silhouette_score(
    X: Any,
    labels: Any,
    metric: str = "euclidean",
    *,
    noise_label: Any = NOISE,
    sample_size: int | None = None,
    random_state: Any = None,
    engine: str | None = None,
    n_jobs: int | None = None,
) -> float:
    """The mean silhouette of the rows that are not noise. See `measure_silhouette`."""
    options = {"sample_size": sample_size, "random_state": random_state, "engine": engine}
    with limit_threads(n_jobs):
        return measure_silhouette(X, labels, metric, noise_label=noise_label, **options).score


def measure_silhouette(
    X: Any,
    labels: Any,
    metric: str = "euclidean",
    *,
    noise_label: Any = NOISE,
    sample_size: int | None = None,
    random_state: Any = None,
    engine: str | None = None,
) -> Silhouette:
    """The silhouette score, with its error and the values behind it.

    With `sample_size` it is an estimate from about that many rows, drawn from every cluster,
    unless the exact score is as quick. `noise_label=None` treats noise as one more cluster.
    """
    table = _Table.open(X, labels, metric, noise_label, engine)
    strata, is_exact = table.strata, True
    if sample_size is not None:
        count = check_count(sample_size, "sample_size")
        sizes = strata.shares(count, _LEAST_MEASURED)
        stand_in_sizes = strata.shares(max(count, _SCORE_STAND_INS), _LEAST_STAND_INS)
        is_exact = not table.is_worth_sampling(int(sizes.sum()) * int(stand_in_sizes.sum()))
    if is_exact:
        measured, values, error = table.members, table.exact_values(), 0.0
    else:
        rng = check_seed(random_state)
        measured = strata.draw(sizes, rng)
        stand_ins = _StandIns.take(table, strata.draw(stand_in_sizes, rng))
        values, error = _sampled_values(table.rows, measured, stand_ins)
    cluster_scores = measured.means(values)
    order = measured.positions.argsort()
    return Silhouette(
        score=float((cluster_scores * strata.sizes).sum() / strata.count),
        error=error,
        covered=strata.count / table.rows.shape[0],
        exact=is_exact,
        cluster_scores=cluster_scores,
        rows=measured.positions[order],
        values=values[order],
    )


@dataclass(frozen=True)
class _Table:
    """Checked rows with their clusters."""

    rows: Rows
    codes: Any
    strata: Strata
    metric: str

    @classmethod
    def open(cls, X: Any, labels: Any, metric: Any, noise_label: Any, engine: Any) -> "_Table":
        metric = check_metric(metric)
        if metric == "precomputed":
            if engine not in (None, "local"):
                raise CoveyError(f"Precomputed distances need the local engine, not {engine!r}.")
            X = LocalRows(check_square(X))  # each row is read alone, so symmetry is not needed
        rows = open_rows(X, None, engine)
        codes, strata = open_labels(rows, labels, noise_label)
        if (k := len(strata.sizes)) < 2:
            noise = f" besides noise ({noise_label!r})" if strata.count < rows.shape[0] else ""
            raise CoveyError(f"A silhouette needs at least 2 clusters, but labels has {k}{noise}.")
        return cls(rows, codes, strata, metric)

    @cached_property
    def members(self) -> Members:
        return self.strata.everyone()

    @property
    def is_crowded(self) -> bool:
        """A few rows from each of very many clusters add up, and most are too far to matter."""
        has_plan = isinstance(self.rows, LocalRows) and self.metric != "precomputed"
        return has_plan and len(self.strata.sizes) >= _MANY_CLUSTERS

    def is_worth_sampling(self, distances: int) -> bool:
        """Whether a sample that takes so many distances is quicker than the exact values."""
        if distances >= self.strata.count**2 / 2:
            return False
        return not self.is_crowded or distances < self._plan.distances

    def plan_against(self, drawn: Members) -> Plan:
        """Measure every row against those `drawn`, unless the exact plan is about as quick."""
        others = _StandIns.take(self, drawn).points
        plan = plan_near(self._points, self.members, others, drawn, self.metric)
        return plan if 2 * plan.distances < self._plan.distances else self._plan

    def values_by(self, plan: Plan) -> Floats:
        sizes = self.members.sizes
        return _silhouettes(*plan.own_and_nearest(), sizes.repeat(sizes))

    def exact_values(self) -> Floats:
        """In the order of `members`."""
        members = self.members
        if self.metric == "precomputed":
            everyone = _StandIns.take(self, members)
            values = self.rows.per_row(_estimate_part, self.codes, everyone, dtype=np.float64)
            return values[members.positions]
        if self.rows.on_gpu:
            from covey.measures import gpu

            means = gpu.own_and_nearest(self.rows, members, self.metric)
            return _silhouettes(*means, members.sizes.repeat(members.sizes))
        return self.values_by(self._plan)

    @cached_property
    def _points(self) -> Floats:
        return embed(take_rows(self.rows, self.members.positions), self.metric)

    @cached_property
    def _plan(self) -> Plan:
        return plan_means(self._points, self.members, self.metric)


@dataclass(frozen=True)
class _StandIns:
    """Rows of each cluster that stand in for all of it, in `_SLICES` slices per cluster."""

    points: Any  # embedded rows or, for precomputed distances, their positions
    bounds: Ints  # (k * _SLICES + 1,) where each slice starts
    cluster_sizes: Ints  # (k,) in the whole table
    metric: str

    @classmethod
    def take(cls, table: _Table, drawn: Members) -> "_StandIns":
        starts = drawn.bounds[:-1, None] + drawn.sizes[:, None] * np.arange(_SLICES) // _SLICES
        points: Any = drawn.positions
        if table.metric != "precomputed":
            points = embed(take_rows(table.rows, points), table.metric)
        return cls(points, np.append(starts, len(points)), table.strata.sizes, table.metric)

    @property
    def block(self) -> int:
        """How many rows to measure at once: a few milliseconds' work, and a few MB of sums."""
        work = self.points.size + 16 * len(self.points) + 256 * len(self.bounds)
        return 32 * (1 + 2**20 // work)

    @property
    def counts(self) -> Ints:
        """(k, _SLICES, 1): the size of each slice."""
        return np.diff(self.bounds).reshape(-1, _SLICES, 1)

    def sums(self, values: Floats) -> Floats:
        """(k, _SLICES, rows): the total distance from each of the rows `values` to each slice."""
        if self.metric == "precomputed":
            sums = np.add.reduceat(values.take(self.points, 1), self.bounds[:-1], 1, np.float64).T
            sums[self.counts.ravel() == 0] = 0
        else:
            sums = sums_to_runs(embed(values, self.metric), self.points, self.bounds, self.metric)
        return sums.reshape(-1, _SLICES, len(values))

    def silhouettes(self, means: Floats, labels: Ints) -> Floats:
        """From mean distances (k, rows) to each cluster's stand-ins, which this overwrites."""
        sizes = np.where(labels == NOISE, 0, self.cluster_sizes[labels])
        return _silhouettes(*split_means(means, labels), sizes)


def _silhouettes(own: Floats, nearest: Floats, sizes: Ints) -> Floats:
    """From mean distances in which a row's own cluster, of `sizes` rows, counts the row too."""
    rest = own * (sizes / np.maximum(sizes - 1, 1))
    larger = np.maximum(rest, nearest)
    is_defined = (sizes > 1) & (larger > 0)
    return np.divide(nearest - rest, larger, out=np.zeros(len(own)), where=is_defined)


def _estimate_part(part: Part, codes: Ints, stand_ins: _StandIns) -> Floats:
    labels = codes_of(part, codes)
    counts = stand_ins.counts.sum(axis=1)

    def estimate(start: int, stop: int) -> Floats:
        means = stand_ins.sums(part.values[start:stop]).sum(axis=1) / counts
        return stand_ins.silhouettes(means, labels[start:stop])

    return np.concatenate(map_blocks(estimate, len(part.values), stand_ins.block))


def _sampled_values(rows: Rows, measured: Members, stand_ins: _StandIns) -> tuple[Floats, float]:
    """The values of the measured rows, and the standard error of the score that they give.

    The error has two sources. One is which rows were measured, as in any stratified sample. The
    other is which rows stood in, and it includes a bias, because the least of several noisy means
    is too low. The gap between the score and the scores against single slices bounds both.
    """
    table, labels = take_rows(rows, measured.positions), measured.labels
    sizes, counts = stand_ins.cluster_sizes, stand_ins.counts
    drawn = counts.sum(axis=1, keepdims=True)
    unsampled = np.sqrt(1 - drawn / sizes[:, None, None])  # a cluster taken whole adds no error

    def estimate(start: int, stop: int) -> Floats:
        sums = stand_ins.sums(table[start:stop])
        means = sums.sum(axis=1, keepdims=True) / drawn
        by_slice = means + (sums / np.maximum(counts, 1) - means) * unsampled
        versions = np.concatenate([means, by_slice], axis=1).transpose(1, 0, 2)
        return np.array([stand_ins.silhouettes(each, labels[start:stop]) for each in versions])

    versions = np.hstack(map_blocks(estimate, len(table), stand_ins.block))
    shares = sizes / sizes.sum()
    cluster_scores = measured.means(versions.T).T
    scores = (cluster_scores * shares).sum(axis=1)
    gaps = scores[1:] - scores[0]
    spreads = measured.means((versions[0] - cluster_scores[0, labels]) ** 2)
    variances = spreads / np.maximum(measured.sizes - 1, 1) * (1 - measured.sizes / sizes)
    from_stand_ins = gaps.mean() ** 2 + gaps.var(ddof=1) / _SLICES
    return versions[0], math.sqrt((shares**2 * variances).sum() + from_stand_ins)
