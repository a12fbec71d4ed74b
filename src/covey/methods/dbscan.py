"""DBSCAN: find the core rows, link them, attach their borders."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covey.core.arrays import NOISE, Floats, Ints, Mask
from covey.core.parameters import check_cluster_count, check_count, check_number
from covey.geometry.metrics import from_reduced, reduced_radius
from covey.geometry.neighbours import MatrixIndex, SearchIndex, nearest_neighbours, open_index
from covey.geometry.rounding import SUM_ROUNDING
from covey.geometry.spanning_tree import spanning_tree
from covey.geometry.union_find import number_groups
from covey.methods.dbscan_matrix import cluster_in_matrix

_CURVE_POINTS = 20_000
# A few strays, this many times further out than the bulk of the rows, would flatten the curve.
_STRAY_FACTOR, _BULK = 10, 0.9


class DBSCANFit(NamedTuple):
    labels: Ints  # (n,) numbered in the order of each cluster's first core row; noise is -1
    core: Mask  # (n,)
    eps: float
    min_samples: int


@dataclass(frozen=True)
class EpsChoice:
    eps: float
    curve: Floats  # the rows' k-distances, ascending; evenly thinned if there are very many
    min_samples: int


def dbscan(
    X: Floats,
    eps: float,
    min_samples: int = 5,
    *,
    weights: Floats | None = None,
    metric: str = "euclidean",
) -> DBSCANFit:
    """Cluster checked rows. A row is core if `min_samples` rows, or that weight, are within eps."""
    eps = check_number(eps, "eps", strict=True)
    min_samples = check_count(min_samples, "min_samples")
    index, radius = open_index(X, metric), reduced_radius(eps, metric)
    enough = min_samples * (1 - SUM_ROUNDING)
    if isinstance(index, MatrixIndex):
        labels, core = cluster_in_matrix(index, radius, weights, enough)
    else:
        labels, core = _cluster_by_searches(index, radius, weights, enough)
    return DBSCANFit(labels, core, eps, min_samples)


def _cluster_by_searches(
    index: SearchIndex, radius: float, weights: Floats | None, enough: float
) -> tuple[Ints, Mask]:
    point_weights = np.bincount(index.places, weights).astype(np.float64, copy=False)
    core, in_company = index.crowded(radius, point_weights, enough)
    if not core.any():
        return np.full(len(index.places), NOISE), core[index.places]
    groups = np.where(core, index.link(core, radius), NOISE)
    if len(borders := (in_company & ~core).nonzero()[0]):
        nearest = index.nearest_member(core, borders, radius)
        groups[borders] = np.where(nearest >= 0, groups[nearest], NOISE)
    core = core[index.places]
    return number_groups(groups[index.places], core), core


def assign_dbscan(
    core_rows: Floats, core_labels: Ints, eps: float, queries: Floats, metric: str = "euclidean"
) -> Ints:
    """The cluster of each query's nearest core row within eps, or noise.

    With precomputed distances, `queries` holds the distances to the core rows.
    """
    if not len(core_rows):
        return np.full(len(queries), NOISE)
    distances, rows = nearest_neighbours(core_rows, 1, queries, metric)
    within = distances[:, 0] <= from_reduced(reduced_radius(eps, metric), metric)
    return np.where(within, core_labels[rows[:, 0]], NOISE)


def choose_eps(X: Floats, min_samples: int = 5, metric: str = "euclidean") -> EpsChoice:
    """The knee of the k-distance curve: each row's distance to its `min_samples`-th nearest."""
    min_samples = check_cluster_count(min_samples, len(X), "min_samples")
    k = min(max(2, min_samples), len(X))  # the very nearest is the row itself
    index = open_index(X, metric)
    curve = from_reduced(np.sort(index.core_distances(k)[index.places]), metric)
    if len(curve) > _CURVE_POINTS:
        curve = curve[np.linspace(0, len(curve) - 1, _CURVE_POINTS).round().astype(np.int64)]
    if curve[-1] > 0:
        return EpsChoice(knee(curve), curve, min_samples)
    # Every row is repeated enough to be core, so the answer is an eps that keeps them apart.
    gaps = spanning_tree(X, metric).lengths
    return EpsChoice(float(gaps[gaps > 0][0] / 2) if gaps.any() else 1.0, curve, min_samples)


def knee(curve: Floats) -> float:
    """The value above 0 that lies furthest below the straight line between the curve's ends."""
    positive = curve[curve > 0]
    curve = curve[curve <= _STRAY_FACTOR * positive[int(len(positive) * _BULK)]]
    sag = np.linspace(curve[0], curve[-1], len(curve)) - curve
    return float(curve[np.where(curve > 0, sag, -np.inf).argmax()])
