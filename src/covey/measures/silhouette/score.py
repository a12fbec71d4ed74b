"""The silhouette's public functions, which choose between exact values and estimates."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from covey.core.arrays import NOISE, Floats, Ints
from covey.core.checks import check_labels
from covey.core.errors import CoveyError
from covey.core.locks import cached_property
from covey.core.parameters import check_count, check_seed
from covey.core.threads import limit_threads
from covey.engines.choose import choose_engine, open_rows
from covey.engines.rows import LocalRows, Part, Rows, gpu_version
from covey.geometry.metrics import Metric, check_metric, check_rows_for, embed
from covey.geometry.pairwise import open_distances
from covey.geometry.precomputed import check_square
from covey.measures.members import Members, Strata, codes_of, open_labels, take_rows
from covey.measures.silhouette.blocks import from_blocks
from covey.measures.silhouette.kernels import SQUARED_METRICS
from covey.measures.silhouette.plans import Plan, from_means, plan_exact, plan_pruned
from covey.measures.silhouette.reference import ReferenceSample, has_kernels

_LEAST_MEASURED = 4  # rows of each cluster whose values make up a sampled score
_LEAST_REFERENCE = 32  # rows of each cluster in a reference sample
_SCORE_REFERENCE = 4000  # rows in a score's reference sample, however few are measured
_MANY_CLUSTERS = 200
_GPU_METRICS = ("euclidean", "manhattan", "cosine", "haversine")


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
    metric: Any = "euclidean",
    *,
    noise_label: Any = NOISE,
    sample_size: int | None = None,
    random_state: Any = None,
    engine: str | None = None,
    n_jobs: int | None = None,
    **metric_params: Any,
) -> Floats:
    """Each row's silhouette, from -1 to 1. Noise, and a row alone in its cluster, get 0.

    With `sample_size` the values are estimates, in time linear in the rows: each row is measured
    against about that many others, drawn from every cluster. Other keywords go to the metric.
    """
    with limit_threads(n_jobs):
        table = _open_table(X, labels, check_metric(metric, metric_params), noise_label, engine)
        if sample_size is None:
            return table.in_row_order(table.exact_values())
        sizes = table.strata.shares(check_count(sample_size, "sample_size"), _LEAST_REFERENCE)
        return table.estimates(sizes, check_seed(random_state))


def silhouette_score(
    X: Any,
    labels: Any,
    metric: Any = "euclidean",
    *,
    noise_label: Any = NOISE,
    sample_size: int | None = None,
    random_state: Any = None,
    engine: str | None = None,
    n_jobs: int | None = None,
    **metric_params: Any,
) -> float:
    """The mean silhouette of the rows that are not noise. See `measure_silhouette`."""
    options = {"sample_size": sample_size, "random_state": random_state, "engine": engine}
    options |= metric_params
    with limit_threads(n_jobs):
        return measure_silhouette(X, labels, metric, noise_label=noise_label, **options).score


def measure_silhouette(
    X: Any,
    labels: Any,
    metric: Any = "euclidean",
    *,
    noise_label: Any = NOISE,
    sample_size: int | None = None,
    random_state: Any = None,
    engine: str | None = None,
    **metric_params: Any,
) -> Silhouette:
    """The silhouette score, with its error and the values behind it.

    With `sample_size` it is an estimate from about that many rows, drawn from every cluster,
    unless the exact score is as quick. `noise_label=None` treats noise as one more cluster.
    """
    table = _open_table(X, labels, check_metric(metric, metric_params), noise_label, engine)
    strata, is_exact = table.strata, True
    if sample_size is not None:
        count = check_count(sample_size, "sample_size")
        sizes = strata.shares(count, _LEAST_MEASURED)
        reference_sizes = strata.shares(max(count, _SCORE_REFERENCE), _LEAST_REFERENCE)
        is_exact = not table.is_worth_sampling(int(sizes.sum()) * int(reference_sizes.sum()))
    if is_exact:
        measured, values, error = table.members, table.exact_values(), 0.0
    else:
        rng = check_seed(random_state)
        measured = strata.draw(sizes, rng)
        reference = table.reference(strata.draw(reference_sizes, rng))
        values, error = reference.with_error(table.take(measured.positions), measured)
    _check_defined(values)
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


def reference_sample(
    X: Any,
    labels: Any,
    metric: Any = "euclidean",
    *,
    sample_size: int,
    random_state: Any = None,
    cluster_sizes: Ints | None = None,
) -> ReferenceSample:
    """About `sample_size` rows of `X`, from which to estimate the silhouettes of any other rows.

    The labels are 0 to k - 1 or noise, and each cluster has a row. If `X` is itself a sample,
    `cluster_sizes` gives the clusters' sizes in the whole table.
    """
    table = _open_table(X, labels, check_metric(metric), NOISE, None)
    sizes = table.strata.shares(check_count(sample_size, "sample_size"), _LEAST_REFERENCE)
    reference = table.reference(table.strata.draw(sizes, check_seed(random_state)))
    return reference if cluster_sizes is None else replace(reference, cluster_sizes=cluster_sizes)


def _open_table(
    X: Any, labels: Any, metric: Metric, noise_label: Any, engine: Any
) -> "_LabelledRows":
    table: _LabelledRows
    if has_kernels(X, metric):
        rows = open_rows(X, None, engine)
        table = _DenseLabelledRows(rows, *open_labels(rows, labels, noise_label), metric)
    else:
        if engine not in (None, "local") or choose_engine(X, engine) == "dask":
            raise CoveyError(
                "Precomputed distances, sparse rows and this metric need the local engine, not "
                f"{choose_engine(X, engine)!r}."
            )
        # Each row of a precomputed matrix is read alone, so it need not be symmetric.
        X, metric = (
            (check_square(X), metric) if metric == "precomputed" else check_rows_for(X, metric)
        )
        codes, k = check_labels(labels, X.shape[0], noise_label)
        table = _LabelledRows(X, codes, Members.of(codes, k), metric)
    if (k := len(table.strata.sizes)) < 2:
        has_noise = table.strata.count < table.rows.shape[0]
        noise = f" besides noise ({noise_label!r})" if has_noise else ""
        raise CoveyError(f"A silhouette needs at least 2 clusters, but labels has {k}{noise}.")
    return table


def _check_defined(values: Floats) -> Floats:
    if np.isnan(values).any():
        raise CoveyError("The metric gave an infinite distance. A silhouette needs finite ones.")
    return values


@dataclass(frozen=True)
class _LabelledRows:
    """Checked rows in memory with their clusters, under any metric."""

    rows: Any
    codes: Any  # the labels, numbered from 0
    strata: Strata
    metric: Metric

    @cached_property
    def members(self) -> Members:
        return self.strata.all_members()

    def take(self, positions: Ints) -> Any:
        return self.rows[positions]

    def reference(self, drawn: Members) -> ReferenceSample:
        rows = drawn.positions if self.metric == "precomputed" else self.take(drawn.positions)
        return ReferenceSample.of(rows, drawn, self.strata.sizes, self.metric)

    def is_worth_sampling(self, distances: int) -> bool:
        """Whether an estimate from this many `distances` is quicker than the exact values."""
        return distances < self.strata.count**2 / 2

    def in_row_order(self, member_values: Floats) -> Floats:
        values = np.zeros(self.rows.shape[0])
        values[self.members.positions] = _check_defined(member_values)
        return values

    def exact_values(self) -> Floats:
        """In the order of `members`."""
        distances = open_distances(self.rows, self.metric)
        return self._from_means(*from_blocks(distances, self.members, self.codes, self.metric))

    def estimates(self, sizes: Ints, rng: np.random.Generator) -> Floats:
        """Each row's silhouette against `sizes` rows of each cluster, or exact if as quick."""
        if not self.is_worth_sampling(self.rows.shape[0] * int(sizes.sum())):
            return self.in_row_order(self.exact_values())
        return self._estimate_from(self.reference(self.strata.draw(sizes, rng)))

    def _estimate_from(self, reference: ReferenceSample) -> Floats:
        return _check_defined(reference.silhouettes(self.rows, self.codes))

    def _from_means(self, own: Floats, nearest: Floats) -> Floats:
        return from_means(own, nearest, self.members.sizes.repeat(self.members.sizes))


class _DenseLabelledRows(_LabelledRows):
    """Dense rows on any engine, under a metric whose kernels can skip most of the distances."""

    rows: Rows

    def take(self, positions: Ints) -> Floats:
        return take_rows(self.rows, positions)

    def is_worth_sampling(self, distances: int) -> bool:
        if not super().is_worth_sampling(distances):
            return False
        return not self._has_many_clusters or distances < self._exact_plan.distances

    def exact_values(self) -> Floats:
        if self._has_many_clusters or self.metric not in _GPU_METRICS:
            return self._from_means(*self._exact_plan.own_and_nearest())
        return self._from_means(*own_and_nearest(self.rows, self.members, self.metric))

    def estimates(self, sizes: Ints, rng: np.random.Generator) -> Floats:
        if not self._has_many_clusters or self.metric in SQUARED_METRICS:
            return super().estimates(sizes, rng)
        drawn = self.strata.draw(sizes, rng)
        others = embed(self.take(drawn.positions), self.metric)
        plan = plan_pruned(self._points, self.members, others, drawn, self.metric)
        if 2 * plan.distances >= self._exact_plan.distances:
            plan = self._exact_plan
        return self.in_row_order(self._from_means(*plan.own_and_nearest()))

    def _estimate_from(self, reference: ReferenceSample) -> Floats:
        return self.rows.per_row(_estimate_part, self.codes, reference, dtype=np.float64)

    @property
    def _has_many_clusters(self) -> bool:
        """With many, even a few rows of each make a large sample, so far clusters are pruned."""
        return isinstance(self.rows, LocalRows) and len(self.strata.sizes) >= _MANY_CLUSTERS

    @cached_property
    def _points(self) -> Floats:
        return embed(self.take(self.members.positions), self.metric)

    @cached_property
    def _exact_plan(self) -> Plan:
        return plan_exact(self._points, self.members, self.metric)


@gpu_version("covey.measures.silhouette.gpu")
def own_and_nearest(rows: Rows, members: Members, metric: Metric) -> tuple[Floats, Floats]:
    """Each member's mean distance to its cluster, itself included, and to the nearest other."""
    points = embed(take_rows(rows, members.positions), metric)
    return plan_exact(points, members, metric).own_and_nearest()


def _estimate_part(part: Part, codes: Ints, reference: ReferenceSample) -> Floats:
    return reference.silhouettes(part.values, codes_of(part, codes))
