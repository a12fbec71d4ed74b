"""How each row sits in its cluster."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey.analysis.fit import Fit
from covey.analysis.job import Job
from covey.core.arrays import NOISE, Floats, Ints, Mask
from covey.geometry.neighbours import nearest_neighbours
from covey.measures.inner import inner_limit
from covey.measures.outliers import OutlierLimits, outlier_limits, outliers
from covey.measures.silhouette import (
    ReferenceSample,
    measure_silhouette,
    reference_sample,
    silhouette_samples,
)
from covey.measures.silhouette.plans import from_means, split_means
from covey.model.rules import NearestCentre
from covey.model.space import Space, centre_distances, cluster_means

_SILHOUETTE_WORK = 4.5e9  # pairs of rows times columns: a fraction of a second
_COLUMNS_PER_ROOT = 14  # below this many columns, a distance costs about its square root
_LEAST_OTHERS = 500  # puts a row's value within about 0.03
_SCORE_SAMPLE = 4000
_LEAST_AVERAGED = 3
_BLOCK_VALUES = 2**21


@dataclass(frozen=True, eq=False)
class SilhouetteScores:
    score: float
    error: float  # the standard error of an estimate from a sample; 0 if exact
    values: Floats  # (rows,) 0 for noise; estimates, if there is an error


@dataclass(frozen=True, eq=False)
class RowScores:
    """Each per-row array covers the prepared rows."""

    centres: Floats  # (k, columns) the method's own if it has one for each cluster, or the means
    distances: Floats  # to the cluster's centre, in the user's unit; NaN for noise
    inner_limits: Floats  # (k + 1,) the greatest distance of an inner row; noise reads the last
    inner: Mask
    outlier: Mask
    silhouette: SilhouetteScores | None  # None with fewer than two clusters

    def as_columns(self) -> dict[str, np.ndarray]:
        columns = {"silhouette": self.silhouette.values} if self.silhouette else {}
        return columns | {"distance": self.distances, "inner": self.inner, "outlier": self.outlier}


@dataclass(frozen=True, eq=False)
class RowScorer:
    """Scores any rows by the standards that a sample set."""

    sample: RowScores
    outliers: OutlierLimits
    reference: ReferenceSample | None
    fitted_points: Floats  # none, unless the method gave its rows values of its own
    fitted_values: dict[str, np.ndarray]

    @classmethod
    def of(cls, space: Space, fit: Fit, scores: RowScores) -> "RowScorer":
        reference = None
        if scores.silhouette:
            sizes: dict[str, Any] = {"sample_size": _LEAST_OTHERS, "cluster_sizes": fit.sizes}
            reference = reference_sample(
                space.values, fit.labels, space.metric, random_state=0, **sizes
            )
        limits = outlier_limits(space.points, fit.labels, fit.k)
        points = space.points if fit.row_values else space.points[:0]
        return cls(scores, limits, reference, points, fit.row_values)

    def score(self, space: Space, labels: Ints) -> RowScores:
        centres, limits, silhouette = self.sample.centres, self.sample.inner_limits, None
        if self.reference and self.sample.silhouette:
            values = (
                self.reference.silhouettes(space.values, labels) if len(labels) else np.empty(0)
            )
            silhouette = replace(self.sample.silhouette, values=values)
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


def score_rows(job: Job, fit: Fit) -> RowScores:
    points, labels = job.points, fit.labels
    outlier = outliers(points, labels)  # first, since it needs the most room
    silhouette = _silhouette(job.space, labels, job.options.seed) if fit.k > 1 else None
    centres = _centres(job, fit)
    distances = job.space.centre_distance_to_user(centre_distances(points, labels, centres))
    means = cluster_means(distances[:, None], labels)
    limits = np.append(inner_limit(means, job.options.inner_factor), np.nan)
    return RowScores(centres, distances, limits, distances <= limits[labels], outlier, silhouette)


def _centres(job: Job, fit: Fit) -> Floats:
    if (own := fit.rule.cluster_centres()) is not None:
        return own.astype(float)
    means = cluster_means(job.points, fit.labels, job.weights)
    if isinstance(fit.rule, NearestCentre):
        # The model saves these centres, and the mean of a row or two would give them away.
        tiny = np.flatnonzero(fit.sizes < _LEAST_AVERAGED)
        means[tiny] = cluster_means(fit.rule.centres, fit.rule.labels)[tiny]
    return means


def _silhouette(space: Space, labels: Ints, seed: int) -> SilhouetteScores:
    arguments = (space.values, labels, space.metric)
    rows, columns = space.values.shape
    affordable = int(_SILHOUETTE_WORK / (rows * max(columns, _COLUMNS_PER_ROOT)))
    others = max(affordable, _LEAST_OTHERS)  # to measure each row against
    sample = None if rows <= 2 * others else _SCORE_SAMPLE  # an exact one measures each pair once
    if sample and space.metric == "cosine":
        return _cosine_silhouette(space.points, labels)
    measured = measure_silhouette(*arguments, sample_size=sample, random_state=seed)
    if measured.exact:
        values: Floats = np.zeros(rows)
        values[measured.rows] = measured.values
    else:
        values = silhouette_samples(*arguments, sample_size=others, random_state=seed)
    return SilhouetteScores(measured.score, measured.error, values)


def _cosine_silhouette(points: Floats, labels: Ints) -> SilhouetteScores:
    """Exact, without a copy: a unit row's mean distance to a cluster is 1 - row . cluster mean."""
    rows = np.flatnonzero(labels != NOISE)
    sizes, values = np.bincount(labels[rows]), np.zeros(len(labels))
    means, step = (
        cluster_means(points, labels),
        _BLOCK_VALUES // max(points.shape[1], len(sizes)) + 1,
    )
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        distances = np.where(sizes[:, None] > 0, np.maximum(1 - means @ points[block].T, 0), np.inf)
        values[block] = from_means(*split_means(distances, labels[block]), sizes[labels[block]])
    return SilhouetteScores(float(values[rows].mean()), 0.0, values)
