"""DBSCAN and HDBSCAN."""

import numpy as np

from covey.analysis.clustering import Clustering
from covey.analysis.named.job import Fitted, Job
from covey.core.arrays import LARGEST_VALUE, Floats, Ints
from covey.core.errors import CoveyError
from covey.engines.choose import search_on
from covey.geometry.metrics import from_reduced, reduced_radius, to_embedded
from covey.methods.dbscan import dbscan
from covey.methods.hdbscan import hdbscan
from covey.model.rules import NearestRow

_MIN_SAMPLES = 5
_MOST_MIN_SAMPLES = 100  # as a default: more neighbours cost time and change little
_MOST_STEADY_COUNT = 40  # reached within the size of Dask's sample, so both engines agree
_LEAST_CLUSTER_SHARE = 0.02


def run_dbscan(job: Job) -> Fitted:
    options, geometry, points = job.options, job.geometry, job.geometry.points
    min_samples = _check_rows_for(job, "--min-samples", options.min_samples) or min(
        _MIN_SAMPLES if options.eps is not None else _steady_count(len(points)), len(points)
    )
    with search_on(points, job.engine):
        choice = job.choose_eps(points, min_samples)
    eps, reasons = options.eps, []
    if eps is None:
        eps = _rounded_up(float(geometry.to_user(choice.eps)))
        reasons.append(
            f"eps = {eps:g}{' km' * geometry.geo} was picked at the bend of the k-distance curve "
            f"for {min_samples} rows. --eps sets another."
        )
    radius = geometry.from_user(eps)
    with search_on(points, job.engine):
        fit = dbscan(points, radius, min_samples)
    clustering = Clustering(
        "dbscan",
        {"eps": eps, "min_samples": min_samples},
        fit.labels,
        core_rule(points[fit.core], fit.labels[fit.core], radius),
        k_distances=geometry.to_user(choice.curve),
    )

    def recluster(rows: Floats, share: float) -> Ints:
        return dbscan(rows, radius, _thinned(min_samples, share)).labels

    return Fitted(clustering, reasons, recluster, by_density=True)


def _steady_count(rows: int) -> int:
    """A picked eps shrinks as rows grow, and 5 neighbours would leave a fringe of specks."""
    return int(np.clip(round(rows**0.5 / 5), _MIN_SAMPLES, _MOST_STEADY_COUNT))


def core_rule(core_points: Floats, labels: Ints, radius: float) -> NearestRow:
    return NearestRow(core_points, labels, np.full(len(labels), _inclusive(radius)))


def run_hdbscan(job: Job) -> Fitted:
    options, geometry, points = job.options, job.geometry, job.geometry.points
    size = _check_rows_for(job, "--min-cluster-size", options.min_cluster_size)
    min_samples = _check_rows_for(job, "--min-samples", options.min_samples) or min(
        size or _MIN_SAMPLES, _MOST_MIN_SAMPLES, len(points)
    )
    reasons = []
    if size is None:
        size = max(min(_MIN_SAMPLES, len(points)), round(_LEAST_CLUSTER_SHARE * len(points)))
        reasons.append(
            f"A cluster must hold {size:,} rows, since the default is {_LEAST_CLUSTER_SHARE:.0%} "
            f"of them and at least {_MIN_SAMPLES}. --min-cluster-size sets another."
        )
    with search_on(points, job.engine):
        fit = hdbscan(geometry.values, size, min_samples, geometry.metric)
    lengths, places = np.unique(np.minimum(fit.reach, LARGEST_VALUE), return_inverse=True)
    reaches = np.array([to_embedded(length, geometry.metric) for length in lengths])[places]
    clustering = Clustering(
        "hdbscan",
        {"min_cluster_size": size, "min_samples": min_samples},
        fit.labels,
        NearestRow(points, fit.labels, reaches),
        strengths=fit.strengths,
        outlier_scores=fit.outlier_scores,
    )

    def recluster(rows: Floats, share: float) -> Ints:
        neighbours = min(_thinned(min_samples, share), len(rows))
        return hdbscan(rows, max(2, _thinned(size, share)), neighbours).labels

    return Fitted(clustering, reasons, recluster, by_density=True)


def _check_rows_for(job: Job, option: str, count: int | None) -> int | None:
    if count is not None and count > (rows := len(job.geometry.points)):
        raise CoveyError(f"{option} is {count}, but there are only {rows:,} rows to cluster.")
    return count


def _inclusive(radius: float) -> float:
    """The radius as DBSCAN applies it, so that a row on the boundary keeps its label."""
    return min(from_reduced(reduced_radius(radius, "euclidean"), "euclidean"), LARGEST_VALUE)


def _thinned(count: int, share: float) -> int:
    """How many of a row and its `count - 1` companions to expect in a resample that holds it."""
    return 1 + round((count - 1) * share)


def _rounded_up(eps: float) -> float:
    """To three digits, so that giving the printed value as --eps repeats the run."""
    return float(f"{eps * 1.005:.3g}")
