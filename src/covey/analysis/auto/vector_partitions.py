"""Candidate partitions of a sample of vectors, and the measures by which they are compared."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from covey.analysis.auto.vector_sample import VectorSpace
from covey.core.arrays import Floats, Ints
from covey.core.errors import collect_warnings
from covey.geometry.approximate import EXACT_ROWS, group_means, nearest_targets, other_neighbours
from covey.methods.graph import louvain, neighbour_graph, rank_weights, renumber
from covey.methods.kmeans import kmeans

SMALLEST_GROUP = 3  # rows behind each saved centre, so that it gives no row away

_NEIGHBOUR_COUNTS = np.array([4, 8, 16, 32, 64])
_LEAKAGE_NEIGHBOURS, _FEW_NEIGHBOURS = 4, 8
_LOWEST_RESOLUTION, _HIGHEST_RESOLUTION = 1 / 8, 64
# A graph's "scale" is its rows divided by the resolution. Communities grow with it.
_SMALLEST_SCALE, _GROUP_SCALE = 12, 32
_NEIGHBOUR_SHARE = 1 / 8  # of the scale
_LOW_RESOLUTIONS = (1, 1 / 4)

# For an approximate graph:
_APPROXIMATE_NEIGHBOURS = 16
_GROUPING_RESOLUTION = 256  # gives about 13 times as many nodes as the square root of the rows
_NODE_RESOLUTIONS = (32, 18, 11, 7, 4, 2.8, 2, 1.4, 1, 0.7, 0.5)
_ANCHOR_RESOLUTIONS = (1.4, 1, 0.7, 0.5, 0.35, 0.25)
_ANCHOR_STEP = 2  # the place of the partition whose averages are the anchors
_SILHOUETTE_ROWS = 1500


class VectorGraph:
    """Each row's nearest neighbours, and their communities at many resolutions."""

    def __init__(self, coordinates: Floats) -> None:
        self.coordinates, self.is_exact = coordinates, len(coordinates) <= EXACT_ROWS
        count = _NEIGHBOUR_COUNTS[-1] if self.is_exact else _APPROXIMATE_NEIGHBOURS
        self.neighbours = other_neighbours(coordinates, count)
        self.norms = _squared_norms(coordinates)
        self.edges = cache(lambda width: neighbour_graph(self.neighbours[:, :width]))

    def sweep(self, subset: Ints, rng: np.random.Generator) -> list[Ints]:
        """Partitions of a subset of the rows, beginning with the finest.

        The settings at each place in the list are the same for every subset.
        """
        return (self._sweep_rows if self.is_exact else self._sweep_groups)(subset, rng)

    def coarsest_with(self, k: int, sweep: list[Ints]) -> Ints:
        """The coarsest partition with at least k clusters, or else the finest."""
        # Those from few neighbours at a low resolution are too uneven to merge well.
        usable = sweep[: -len(_LOW_RESOLUTIONS)] if self.is_exact else sweep
        return min((p for p in usable if p.max() + 1 >= k), key=np.max, default=sweep[0])

    def _sweep_rows(self, subset: Ints, rng: np.random.Generator) -> list[Ints]:
        rows = len(self.neighbours)
        graph = cache(lambda width: self.edges(width)[subset][:, subset])
        steps = []
        highest = np.clip(rows / _SMALLEST_SCALE, 1, _HIGHEST_RESOLUTION)
        half_octaves = np.arange(int(2 * math.log2(highest / _LOWEST_RESOLUTION)), -1, -1)
        for resolution in _LOWEST_RESOLUTION * 2 ** (half_octaves / 2):
            # Broad topics show in wide neighbourhoods, which would swamp the narrow ones.
            ratios = _NEIGHBOUR_SHARE * rows / resolution / _NEIGHBOUR_COUNTS
            steps.append((graph(_NEIGHBOUR_COUNTS[np.abs(np.log(ratios)).argmin()]), resolution))
        partitions = _coarsen(steps, rng)
        # Few neighbours at a low resolution keep a large cluster whole beside small ones.
        steps = [(graph(_FEW_NEIGHBOURS), resolution) for resolution in _LOW_RESOLUTIONS]
        return partitions + _coarsen(steps, rng, partitions[0])

    def _sweep_groups(self, subset: Ints, rng: np.random.Generator) -> list[Ints]:
        """To save time, each community of a few rows is one node, and moves as a whole."""
        narrow = self.edges(_FEW_NEIGHBOURS)[subset][:, subset]
        nodes = louvain(narrow, _GROUPING_RESOLUTION, rng, rounds=1)
        shape = nodes.max() + 1, len(self.neighbours)
        members = csr_array((np.ones(len(nodes)), (nodes, subset)), shape)
        graph = members @ self.edges(_APPROXIMATE_NEIGHBOURS) @ members.T
        steps = [(graph, resolution) for resolution in _NODE_RESOLUTIONS]
        partitions = [labels[nodes] for labels in _coarsen(steps, rng)]
        return partitions + _sweep_anchors(self.coordinates[subset], partitions[_ANCHOR_STEP], rng)

    def small_groups(self, labels: Ints, others: list[Ints], seed: int) -> Ints:
        """Communities of a few rows, each within one cluster of `labels`. Rows left over get -1.

        They also avoid crossing the borders of the `others`, where that costs little.
        """
        graph = self.edges(_FEW_NEIGHBOURS).copy()
        for clusters, factor in [(labels, 0), *((other, 0.5) for other in others)]:
            graph.data[clusters.repeat(np.diff(graph.indptr)) != clusters[graph.indices]] *= factor
        # Every row is compared with every group, so many rows get larger groups.
        resolution = len(labels) / _GROUP_SCALE if self.is_exact else _HIGHEST_RESOLUTION
        groups = louvain(graph, resolution, np.random.default_rng(seed))
        # A cluster's leftover rows may still be enough for one more group.
        is_small = np.bincount(groups)[groups] < SMALLEST_GROUP
        groups = np.where(is_small, len(labels) + labels, groups)
        return np.where(np.bincount(groups)[groups] < SMALLEST_GROUP, -1, groups)


def _sweep_anchors(coordinates: Floats, groups: Ints, rng: np.random.Generator) -> list[Ints]:
    """Broad partitions, from a graph that joins each row to the nearest averages of `groups`.

    Among many rows, a row's neighbours are too near to show broad topics. The averages ("anchors")
    reach further. They are partitioned by the rows that they share, and then vote on each row.
    """
    anchors = group_means(coordinates, groups)
    # An average is shorter than its rows, and the shortest would be nearest to every row.
    wanted = np.bincount(groups, _squared_norms(coordinates)) / np.bincount(groups)
    anchors *= np.sqrt(wanted / np.maximum(_squared_norms(anchors), 1e-12))[:, None]
    nearest = nearest_targets(coordinates, anchors, _FEW_NEIGHBOURS).targets
    links = rank_weights(nearest, len(anchors))
    graph, voters = links.T.tocsr() @ links, nearest.T.copy()
    partitions = []
    for labels in _coarsen([(graph, each) for each in _ANCHOR_RESOLUTIONS], rng):
        votes = labels.astype(np.int16).take(voters)
        support = (votes[:, None] == votes).sum(axis=0, dtype=np.int8)
        partitions.append(renumber(votes[support.argmax(axis=0), np.arange(len(groups))]))
    return partitions


def _coarsen(
    steps: list[tuple[csr_array, float]], rng: np.random.Generator, labels: Ints | None = None
) -> list[Ints]:
    """The communities for each graph and resolution, each found from the ones before."""
    return [labels := louvain(*step, rng, labels, rounds=1) for step in steps]


def merge_down(k: int, coordinates: Floats, labels: Ints) -> Ints:
    """The clusters merged by Ward's rule, until at most k are left."""
    means, sizes = group_means(coordinates, labels), np.bincount(labels).astype(float)
    owners, is_gone = np.arange(len(means)), np.zeros(len(means), bool)
    norms = _squared_norms(means)
    costs = (norms + norms[:, None] - 2 * means @ means.T) / (1 / sizes + 1 / sizes[:, None])
    np.fill_diagonal(costs, np.inf)
    partners = costs.argmin(axis=1)
    for _ in range(len(means) - k):
        kept = costs[np.arange(len(costs)), partners].argmin()
        gone = partners[kept]
        means[kept] = np.average(means[[kept, gone]], axis=0, weights=sizes[[kept, gone]])
        sizes[kept] += sizes[gone]
        owners[owners == gone], is_gone[gone] = kept, True
        new_costs = _squared_norms(means - means[kept]) / (1 / sizes + 1 / sizes[kept])
        costs[kept] = costs[:, kept] = np.where(is_gone, np.inf, new_costs)
        costs[gone] = costs[:, gone] = costs[kept, kept] = np.inf
        # Ward's rule never brings a merged cluster nearer to a third than both its parts were.
        is_stale = ((partners == kept) | (partners == gone)) & ~is_gone
        partners[is_stale] = costs[is_stale].argmin(axis=1)
    return renumber(owners)[labels]


def kmeans_labels(k: int, coordinates: Floats, seed: int) -> Ints:
    with collect_warnings():  # a resample may have fewer distinct rows than k
        return renumber(kmeans(coordinates, min(k, len(coordinates)), seed=seed).labels)


def safe_centres(coordinates: Floats, labels: Ints, space: VectorSpace) -> Floats:
    """The clusters' means. That of a tiny cluster is blended with the rows nearest to it.

    A blend is given up if it leaves a cluster with no row that is nearest to its centre.
    """
    means = space.normalise(group_means(coordinates, labels))
    nearby = nearest_targets(means, coordinates, SMALLEST_GROUP).targets
    blends = space.normalise((means + coordinates[nearby].sum(axis=1)) / (1 + nearby.shape[1]))
    is_blended = np.bincount(labels) < SMALLEST_GROUP
    while True:
        centres = np.where(is_blended[:, None], blends, means)
        nearest = nearest_targets(coordinates, centres, 1).targets[:, 0]
        is_empty = np.bincount(nearest, minlength=len(means)) == 0
        suspects = np.flatnonzero(is_empty & is_blended)
        suspects = suspects if len(suspects) else nearest[is_empty[labels]]
        if not is_blended[suspects].any():
            return centres
        is_blended[suspects] = False


class Separation(NamedTuple):
    """How far apart the clusters of one partition are."""

    k: int
    silhouette: float
    leakage: float  # the share of each row's nearest few neighbours that are in other clusters
    worst_leakage: float  # of any one cluster
    modularity: float  # the share in the row's own cluster, less the share expected by chance

    @classmethod
    def of(cls, graph: VectorGraph, labels: Ints) -> "Separation":
        sizes = np.bincount(labels)
        if len(sizes) == 1:
            return cls(1, 0.0, 0.0, 0.0, 0.0)
        leaks = (labels[graph.neighbours[:, :_LEAKAGE_NEIGHBOURS].T.copy()] != labels).mean(axis=0)
        worst = (np.bincount(labels, leaks) / sizes).max()
        modularity = 1 - leaks.mean() - ((sizes / len(labels)) ** 2).sum()
        silhouette = _silhouette(graph, labels)
        return cls(len(sizes), silhouette, leaks.mean(), worst, modularity)


def _silhouette(graph: VectorGraph, labels: Ints) -> float:
    """The mean silhouette under squared distances, which the clusters' means give exactly.

    Between rows of length 1, it equals the silhouette under the cosine distance.
    """
    sizes, means = np.bincount(labels), group_means(graph.coordinates, labels)
    variances = np.maximum(np.bincount(labels, graph.norms) / sizes - _squared_norms(means), 0)
    # The mean squared distance to a cluster's rows is that to its mean, plus its variance.
    lifted_means = np.column_stack([means, np.sqrt(variances).astype(means.dtype)])
    step = 1 if graph.is_exact else len(labels) // _SILHOUETTE_ROWS
    rows, labels = np.pad(graph.coordinates[::step], [(0, 0), (0, 1)]), labels[::step]
    squares, nearest = nearest_targets(rows, lifted_means, 2)
    other = np.where(nearest[:, 0] == labels, squares[:, 1], squares[:, 0]).clip(0)
    own = _squared_norms(rows - lifted_means[labels]) * (sizes / np.maximum(sizes - 1, 1))[labels]
    values = (other - own) / np.maximum(np.maximum(own, other), np.finfo(np.float32).tiny)
    return float(np.where(sizes[labels] > 1, values, 0).mean())


def _squared_norms(rows: Floats) -> Floats:
    return np.einsum("rc,rc->r", rows, rows)
