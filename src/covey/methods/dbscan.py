"""DBSCAN: find the core rows, link them into clusters, and attach the border rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import NOISE, SUM_ROUNDING, Floats, Ints, Mask
from covey.core.parameters import check_cluster_count, check_count, check_number
from covey.engines.neighbours import index_part
from covey.engines.rows import Part
from covey.geometry.metrics import Metric, from_reduced, reduced_radius
from covey.geometry.spanning_tree import spanning_tree
from covey.geometry.union_find import number_groups

_CURVE_POINTS = 20_000
# The knee ignores k-distances over this many times that quantile, which would flatten the curve.
_OUTLIER_FACTOR, _OUTLIER_QUANTILE = 10, 0.9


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
    X: Any,
    eps: float,
    min_samples: int = 5,
    *,
    weights: Floats | None = None,
    metric: Metric = "euclidean",
    device: Any = None,
) -> DBSCANFit:
    """Cluster checked rows. A row is core if `min_samples` rows, or that weight, are within eps."""
    eps = check_number(eps, "eps", strict=True)
    min_samples = check_count(min_samples, "min_samples")
    index, radius = index_part(Part(X, device=device), metric), reduced_radius(eps, metric)
    point_weights = np.bincount(index.inverse, weights).astype(np.float64, copy=False)
    core, has_neighbours = index.find_core(radius, point_weights, min_samples * (1 - SUM_ROUNDING))
    groups = np.full(len(core), NOISE)
    if core.any():
        groups = np.where(core, index.link(core, radius), groups)
        if len(borders := (has_neighbours & ~core).nonzero()[0]):
            nearest = index.nearest_member(core, borders, radius)
            groups[borders] = np.where(nearest >= 0, groups[nearest], NOISE)
    core = core[index.inverse]
    return DBSCANFit(number_groups(groups[index.inverse], core), core, eps, min_samples)


def core_reach(eps: float, metric: Metric = "euclidean") -> float:
    """A core row's reach for `label_by_nearest`: eps, with the fit's allowance for rounding."""
    return float(from_reduced(reduced_radius(eps, metric), metric))


def choose_eps(
    X: Floats, min_samples: int = 5, metric: Metric = "euclidean", device: Any = None
) -> EpsChoice:
    """The knee of the k-distance curve: each row's distance to its `min_samples`-th nearest."""
    min_samples = check_cluster_count(min_samples, X.shape[0], "min_samples")
    k = min(max(2, min_samples), X.shape[0])  # the nearest is the row itself
    index = index_part(Part(X, device=device), metric)
    curve = from_reduced(np.sort(index.core_distances(k)[index.inverse]), metric)
    if len(curve) > _CURVE_POINTS:
        curve = curve[np.linspace(0, len(curve) - 1, _CURVE_POINTS).round().astype(np.int64)]
    if curve[-1] > 0:
        return EpsChoice(knee(curve), curve, min_samples)
    # Every row has enough duplicates to be core, so choose an eps that keeps distinct rows apart.
    lengths = spanning_tree(X, metric, index=index).lengths
    eps = float(lengths[lengths > 0][0] / 2) if lengths.any() else 1.0
    return EpsChoice(eps, curve, min_samples)


def knee(curve: Floats) -> float:
    """The value above 0 that lies furthest below the straight line between the curve's ends."""
    positive = curve[curve > 0]
    curve = curve[curve <= _OUTLIER_FACTOR * positive[int(len(positive) * _OUTLIER_QUANTILE)]]
    drop = np.linspace(curve[0], curve[-1], len(curve)) - curve
    return float(curve[np.where(curve > 0, drop, -np.inf).argmax()])
