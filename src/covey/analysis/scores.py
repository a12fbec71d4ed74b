"""How each row sits in its cluster."""

import numpy as np

from covey.analysis.clustering import Clustering
from covey.analysis.findings import RowScores, Silhouette
from covey.analysis.geometry import Geometry
from covey.analysis.options import Options
from covey.analysis.rules import NearestCentre
from covey.arrays import NOISE, Floats
from covey.measures.inner import centre_distances, inner_points, outliers
from covey.measures.silhouette import measure_silhouette, silhouette_samples

_SILHOUETTE_WORK = 4.5e9  # pairs of rows times columns: a fraction of a second
_COLUMNS_PER_ROOT = 14  # below this many columns, a distance costs about its square root
_LEAST_OTHERS = 500  # puts a row's value within about 0.03
_SCORE_SAMPLE = 4000


def cluster_centres(points: Floats, clustering: Clustering) -> Floats:
    """The method's own centres where it has one for each cluster, or else the means."""
    rule, k = clustering.rule, clustering.k
    if isinstance(rule, NearestCentre) and np.array_equal(np.sort(rule.labels), np.arange(k)):
        return rule.centres[np.argsort(rule.labels)].astype(np.float64)
    bins = clustering.labels + 1
    sums = np.column_stack([np.bincount(bins, column) for column in points.T])
    return sums[1:] / np.bincount(bins)[1:, None]


def score_rows(
    geometry: Geometry, clustering: Clustering, centres: Floats, options: Options
) -> RowScores:
    points, labels = geometry.points, clustering.labels
    given = centres if clustering.k else None
    distances = geometry.to_user(centre_distances(points, labels, given))
    distances[labels == NOISE] = np.nan
    return RowScores(
        distances=distances,
        inner=inner_points(points, labels, options.inner_factor, centres=given),
        outlier=outliers(points, labels),
        silhouette=_silhouette(geometry, clustering, options.seed) if clustering.k > 1 else None,
    )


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
