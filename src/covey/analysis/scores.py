"""How each row sits in its cluster."""

import numpy as np

from covey.analysis.clustering import Clustering
from covey.analysis.findings import RowScores, Silhouette
from covey.analysis.options import Options
from covey.core.arrays import NOISE, Floats, Ints
from covey.measures.inner import inner_limit
from covey.measures.outliers import outliers
from covey.measures.silhouette import measure_silhouette, silhouette_samples
from covey.model.rules import NearestCentre
from covey.model.space import Geometry, centre_distances, cluster_means

_SILHOUETTE_WORK = 4.5e9  # pairs of rows times columns: a fraction of a second
_COLUMNS_PER_ROOT = 14  # below this many columns, a distance costs about its square root
_LEAST_OTHERS = 500  # puts a row's value within about 0.03
_SCORE_SAMPLE = 4000


def cluster_centres(points: Floats, clustering: Clustering) -> Floats:
    """The method's own centres where it has one for each cluster, or else the means."""
    rule, k = clustering.rule, clustering.k
    if isinstance(rule, NearestCentre) and np.count_nonzero(rule.labels > NOISE) == k:
        return rule.centres[np.argsort(rule.labels)[len(rule.labels) - k :]].astype(np.float64)
    return cluster_means(points, clustering.labels)


def score_rows(
    geometry: Geometry, clustering: Clustering, centres: Floats, options: Options
) -> RowScores:
    points, labels = geometry.points, clustering.labels
    outlier = outliers(points, labels)  # first, since it needs the most room
    silhouette = _silhouette(geometry, clustering, options.seed) if clustering.k > 1 else None
    distances = geometry.to_user(centre_distances(points, labels, centres))
    inner = distances <= inner_limits(distances, labels, options.inner_factor)[labels]
    return RowScores(distances, inner, outlier, silhouette)


def inner_limits(distances: Floats, labels: Ints, factor: float) -> Floats:
    """The greatest distance of an inner row in each cluster. Noise reads the NaN at the end."""
    means = cluster_means(distances[:, None], labels)
    return np.append(inner_limit(means, factor), np.nan)


def _silhouette(geometry: Geometry, clustering: Clustering, seed: int) -> Silhouette:
    arguments = (geometry.values, clustering.labels, geometry.metric)
    rows, columns = geometry.values.shape
    affordable = int(_SILHOUETTE_WORK / (rows * max(columns, _COLUMNS_PER_ROOT)))
    others = max(affordable, _LEAST_OTHERS)  # to measure each row against
    sample = None if rows <= 2 * others else _SCORE_SAMPLE  # an exact one measures each pair once
    measured = measure_silhouette(*arguments, sample_size=sample, random_state=seed)
    if measured.exact:
        values: Floats = np.zeros(rows)
        values[measured.rows] = measured.values
    else:
        values = silhouette_samples(*arguments, sample_size=others, random_state=seed)
    return Silhouette(measured.score, measured.error, values)
