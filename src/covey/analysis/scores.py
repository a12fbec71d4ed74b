"""Each row's silhouette, its distance from its centre, and whether it is inner or an outlier."""

from dataclasses import dataclass, replace

import numpy as np

from covey.analysis.fit import Fit
from covey.analysis.job import Job
from covey.analysis.result import RowScores, SilhouetteScores
from covey.core.arrays import NOISE, Floats, Ints
from covey.geometry.neighbours import nearest_neighbours
from covey.measures.inner import inner_limit
from covey.measures.members import Members
from covey.measures.outliers import OutlierLimits, outlier_limits
from covey.measures.silhouette import (
    ReferenceSample,
    measure_silhouette,
    reference_sample,
    silhouette_samples,
)
from covey.measures.silhouette.plans import from_means, split_means
from covey.model.drift import LEAST_AVERAGED
from covey.model.rules import NearestCentre
from covey.model.space import Space, centre_distances, cluster_means

_SAMPLE_ROWS, _LEAST_CLUSTER_ROWS = 50_000, 5000  # enough to give a cluster's centre and spread
_SILHOUETTE_WORK = 4.5e9  # pairs of rows times columns: a fraction of a second
_COLUMNS_PER_ROOT = 14  # below this many columns, a distance costs about its square root
_SCORE_ROWS = 4000
_REFERENCE_ROWS = 500  # so many put a row's silhouette within about 0.03
_MATCHED_SHARE = 1 / 3  # with their moments matched, this share of those rows does better
_MOST_MATCHED_CLUSTERS = 100  # among more, it is quicker to skip the distant ones
_BLOCK_VALUES = 2**21


def score_rows(job: Job, fit: Fit) -> RowScores:
    labels = fit.labels
    sample, sample_labels = _sample(job.space, fit)
    outlier = outlier_limits(sample.points, sample_labels, fit.k).mark(job.points, labels)
    silhouette = _silhouette(job, fit, sample, sample_labels) if fit.k > 1 else None
    centres = _centres(job, fit)
    distances = job.space.centre_distance_to_user(centre_distances(job.points, labels, centres))
    limits = inner_limit(_mean_by_cluster(distances, labels), job.options.inner_factor)
    limits = np.append(limits, np.nan)
    return RowScores(centres, distances, limits, distances <= limits[labels], outlier, silhouette)


@dataclass(frozen=True, eq=False)
class RowScorer:
    """Scores the rows of any partition by the limits that the prepared sample set."""

    sample: RowScores
    outliers: OutlierLimits
    reference: ReferenceSample | None
    fitted_points: Floats  # none, unless the method gave its rows values of its own
    fitted_values: dict[str, np.ndarray]

    @classmethod
    def of(cls, space: Space, fit: Fit, scores: RowScores) -> "RowScorer":
        limits = outlier_limits(space.points, fit.labels, fit.k)
        reference = None
        if scores.silhouette:
            reference = _reference(space, fit.labels, fit.sizes, _REFERENCE_ROWS, seed=0)
        points = space.points if fit.row_values else space.points[:0].copy()
        return cls(scores, limits, reference, points, fit.row_values)

    def score(self, space: Space, labels: Ints) -> RowScores:
        centres, limits, silhouette = self.sample.centres, self.sample.inner_limits, None
        if self.reference and self.sample.silhouette:
            values = self.reference.silhouettes(space.values, labels)
            silhouette = self.sample.silhouette._replace(values=values)
        distances = space.centre_distance_to_user(centre_distances(space.points, labels, centres))
        outlier = self.outliers.mark(space.points, labels)
        return RowScores(
            centres, distances, limits, distances <= limits[labels], outlier, silhouette
        )

    def method_values(self, points: Floats) -> dict[str, np.ndarray]:
        """Each row takes those of its nearest fitted row."""
        nearest: Ints = np.empty(0, np.int64)
        if self.fitted_values and len(points):
            nearest = nearest_neighbours(self.fitted_points, 1, points).rows[:, 0]
        return {name: values[nearest] for name, values in self.fitted_values.items()}


def _sample(space: Space, fit: Fit) -> tuple[Space, Ints]:
    """Rows from every cluster, and their labels. A table of moderate size is its own sample."""
    if fit.k and len(fit.labels) > 2 * _SAMPLE_ROWS:
        members = Members.of(fit.labels, fit.k)
        sizes = members.shares(_SAMPLE_ROWS, _LEAST_CLUSTER_ROWS)
        if 2 * sizes.sum() < len(fit.labels):
            drawn = members.draw(sizes, np.random.default_rng(0))
            return Space(space.values[drawn.positions], space.metric), drawn.labels
    return space, fit.labels


def _centres(job: Job, fit: Fit) -> Floats:
    if (own := fit.rule.cluster_centres()) is not None:
        return own.astype(float)
    means = cluster_means(job.points, fit.labels, job.weights)
    if isinstance(fit.rule, NearestCentre):
        # The model saves these centres, and the mean of a row or two would give them away.
        tiny = np.flatnonzero(fit.sizes < LEAST_AVERAGED)
        means[tiny] = cluster_means(fit.rule.centres, fit.rule.labels)[tiny]
    return means


def _mean_by_cluster(values: Floats, labels: Ints) -> Floats:
    bins = labels - NOISE
    return np.bincount(bins, values)[1:] / np.maximum(np.bincount(bins)[1:], 1)


def _silhouette(job: Job, fit: Fit, sample: Space, sample_labels: Ints) -> SilhouetteScores:
    """Exact if that takes a fraction of a second. Otherwise each row is measured against a few."""
    metric, labels, seed = job.space.metric, fit.labels, job.options.seed
    rows = job.compact_points if metric == "euclidean" else job.space.values
    affordable = int(_SILHOUETTE_WORK / (len(rows) * max(rows.shape[1], _COLUMNS_PER_ROOT)))
    others = max(affordable, _REFERENCE_ROWS)
    is_exact = len(rows) <= 2 * others  # which measures each pair only once
    if metric == "cosine" and len(rows) > 2 * affordable:
        return _cosine_silhouette(job.points, labels)
    size = None if is_exact else _SCORE_ROWS
    measured = measure_silhouette(rows, labels, metric, sample_size=size, random_state=seed)
    if measured.exact:
        values: Floats = np.zeros(len(rows))
        values[measured.rows] = measured.values
    elif metric == "euclidean" and fit.k <= _MOST_MATCHED_CLUSTERS:
        reference = _reference(sample, sample_labels, fit.sizes, others, seed)
        values = reference.silhouettes(job.points, labels)
    else:
        values = silhouette_samples(rows, labels, metric, sample_size=others, random_state=seed)
    return SilhouetteScores(measured.score, measured.error, values)


def _reference(space: Space, labels: Ints, sizes: Ints, count: int, seed: int) -> ReferenceSample:
    """Rows to measure others against, as good as `count` random ones. `sizes` are the clusters'.

    Most of a sample's error lies in its mean and its spread. So under the Euclidean metric, each
    cluster's few rows are shifted and scaled to match those of all its rows (moment matching).
    """
    rows, is_matched = space.values, space.metric == "euclidean"
    count = round(count * _MATCHED_SHARE) if is_matched else count
    reference = reference_sample(
        rows, labels, space.metric, sample_size=count, random_state=seed, cluster_sizes=sizes
    )
    if not is_matched:
        return reference
    drawn = np.arange(len(sizes)).repeat(np.diff(reference.bounds).reshape(len(sizes), -1).sum(1))
    means, radii = _means_and_radii(rows, labels)
    own_means, own_radii = _means_and_radii(reference.rows, drawn)
    # Copies of one row differ from their mean by rounding error, which must not be magnified.
    factors = np.divide(radii, own_radii, out=np.ones(len(radii)), where=own_radii > radii / 100)
    matched = means[drawn] + (reference.rows - own_means[drawn]) * factors[drawn, None]
    return replace(reference, rows=matched)


def _means_and_radii(rows: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """Each cluster's mean, and its rows' mean distance from there."""
    means = cluster_means(rows, labels)
    return means, _mean_by_cluster(centre_distances(rows, labels, means), labels)


def _cosine_silhouette(points: Floats, labels: Ints) -> SilhouetteScores:
    """Exact, without a copy: a unit row's mean distance to a cluster is 1 - row . cluster mean."""
    rows = np.flatnonzero(labels != NOISE)
    sizes, values = np.bincount(labels[rows]), np.zeros(len(labels))
    means = cluster_means(points, labels)
    step = _BLOCK_VALUES // max(points.shape[1], len(sizes)) + 1
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        distances = np.where(sizes[:, None] > 0, np.maximum(1 - means @ points[block].T, 0), np.inf)
        values[block] = from_means(*split_means(distances, labels[block]), sizes[labels[block]])
    return SilhouetteScores(float(values[rows].mean()), 0.0, values)
