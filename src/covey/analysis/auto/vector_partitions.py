"""Candidate partitions of a sample of vectors, and the measures by which they are compared."""

import math
from typing import NamedTuple

import numpy as np

from covey.analysis.auto.vector_sample import group_means, squared_distances
from covey.core.arrays import Floats, Ints
from covey.core.errors import collect_warnings
from covey.core.threads import map_threads
from covey.methods.graph import louvain, neighbour_graph, renumber
from covey.methods.kmeans import kmeans

NEIGHBOUR_COUNTS = np.array([4, 8, 16, 32, 64])
SMALLEST_GROUP = 3  # rows behind each saved centre, so that it gives no row away

# At resolution r, a graph of n rows has communities of very roughly n / r rows: its "scale".
_SMALLEST_SCALE = 12
_GROUP_SCALE = 32
_LOWEST_RESOLUTION, _HIGHEST_RESOLUTION = 1 / 8, 512
_NEIGHBOUR_SHARE = 1 / 8  # of the scale
_FEW_NEIGHBOURS = 8
_LOW_RESOLUTIONS = (1, 1 / 4)


def sweep_resolutions(
    neighbours: Ints, subsets: list[Ints], most: float, rng: np.random.Generator
) -> list[list[Ints]]:
    """For each subset of the rows, its graph's communities at resolutions of at most `most`.

    Every subset has the same settings at the same place in its list, and the finest comes first.
    """
    rows = len(neighbours)
    highest = np.clip(rows / _SMALLEST_SCALE, 1, most)
    steps = np.arange(int(2 * math.log2(highest / _LOWEST_RESOLUTION)), -1, -1)
    resolutions = _LOWEST_RESOLUTION * 2 ** (steps / 2)
    # Broad topics show in wide neighbourhoods, which would swamp the narrow ones.
    wanted = _NEIGHBOUR_SHARE * rows / resolutions
    widths = NEIGHBOUR_COUNTS[np.abs(np.log(wanted[:, None] / NEIGHBOUR_COUNTS)).argmin(axis=1)]
    whole = {width: neighbour_graph(neighbours[:, :width]) for width in {*widths, _FEW_NEIGHBOURS}}

    def sweep_subset(task: tuple[Ints, np.random.Generator]) -> list[Ints]:
        subset, own_rng = task
        graphs = {width: graph[subset][:, subset] for width, graph in whole.items()}
        partitions, labels = [], None
        for resolution, width in zip(resolutions, widths, strict=True):
            labels = louvain(graphs[width], resolution, own_rng, labels, rounds=1)
            partitions.append(labels)
        # Few neighbours at a low resolution keep a large cluster whole beside small ones.
        labels = partitions[0]
        for resolution in _LOW_RESOLUTIONS:
            labels = louvain(graphs[_FEW_NEIGHBOURS], resolution, own_rng, labels, rounds=1)
            partitions.append(labels)
        return partitions

    return map_threads(sweep_subset, list(zip(subsets, rng.spawn(len(subsets)), strict=True)))


def merge_down(k: int, coordinates: Floats, sweep: list[Ints]) -> Ints:
    """The sweep's coarsest partition with at least k clusters, merged down to k by Ward's rule."""
    by_resolution = sweep[: -len(_LOW_RESOLUTIONS)]
    labels = next((p for p in reversed(by_resolution) if p.max() + 1 >= k), sweep[0]).copy()
    means, sizes = group_means(coordinates, labels), np.bincount(labels).astype(float)
    is_gone = np.zeros(len(means), bool)
    costs = squared_distances(means, means) / (1 / sizes + 1 / sizes[:, None])
    np.fill_diagonal(costs, np.inf)
    for _ in range(len(means) - k):
        kept, gone = divmod(int(costs.argmin()), len(means))
        means[kept] = np.average(means[[kept, gone]], axis=0, weights=sizes[[kept, gone]])
        sizes[kept] += sizes[gone]
        labels[labels == gone], is_gone[gone] = kept, True
        new_costs = ((means - means[kept]) ** 2).sum(axis=1) / (1 / sizes + 1 / sizes[kept])
        costs[kept] = costs[:, kept] = np.where(is_gone, np.inf, new_costs)
        costs[gone] = costs[:, gone] = costs[kept, kept] = np.inf
    return renumber(labels)


def kmeans_labels(k: int, coordinates: Floats, seed: int) -> Ints:
    with collect_warnings():  # a resample may have fewer distinct rows than k
        return renumber(kmeans(coordinates, min(k, len(coordinates)), seed=seed).labels)


def small_groups(neighbours: Ints, labels: Ints, others: list[Ints], seed: int) -> Ints:
    """Communities of a few rows, each within one cluster of `labels`. Rows left over get -1.

    They also avoid crossing the borders of the `others`, where that costs little.
    """
    graph = neighbour_graph(neighbours[:, :_FEW_NEIGHBOURS])
    for clusters, factor in [(labels, 0), *((other, 0.5) for other in others)]:
        graph.data[clusters.repeat(np.diff(graph.indptr)) != clusters[graph.indices]] *= factor
    resolution = min(len(labels) / _GROUP_SCALE, _HIGHEST_RESOLUTION)
    groups = louvain(graph, resolution, np.random.default_rng(seed))
    # A cluster's leftover rows may still be enough for one more group.
    groups = np.where(np.bincount(groups)[groups] < SMALLEST_GROUP, len(labels) + labels, groups)
    is_large = np.bincount(groups)[groups] >= SMALLEST_GROUP
    groups[is_large], groups[~is_large] = renumber(groups[is_large]), -1
    return groups


class Separation(NamedTuple):
    """How far apart the clusters of one partition are."""

    k: int
    silhouette: float
    leakage: float  # the share of each row's nearest few neighbours that are in other clusters
    worst_leakage: float  # of any one cluster
    modularity: float  # the share in the row's own cluster, less the share expected by chance

    @classmethod
    def of(cls, coordinates: Floats, neighbours: Ints, labels: Ints) -> "Separation":
        sizes = np.bincount(labels)
        if len(sizes) == 1:
            return cls(1, 0.0, 0.0, 0.0, 0.0)
        leaks = (labels[neighbours[:, : NEIGHBOUR_COUNTS[0]]] != labels[:, None]).mean(axis=1)
        worst = (np.bincount(labels, leaks) / sizes).max()
        modularity = 1 - leaks.mean() - ((sizes / len(labels)) ** 2).sum()
        return cls(len(sizes), _silhouette(coordinates, labels), leaks.mean(), worst, modularity)


def _silhouette(coordinates: Floats, labels: Ints) -> float:
    """The mean silhouette under squared distances, which the clusters' means give exactly.

    Between rows of length 1, it equals the silhouette under the cosine distance.
    """
    rows, sizes = np.arange(len(labels)), np.bincount(labels)
    distances = squared_distances(coordinates, group_means(coordinates, labels))
    distances += (np.bincount(labels, distances[rows, labels]) / sizes).astype(distances.dtype)
    own = distances[rows, labels] * (sizes / np.maximum(sizes - 1, 1))[labels]
    distances[rows, labels] = np.inf
    other = distances.min(axis=1)
    values = (other - own) / np.maximum(np.maximum(own, other), np.finfo(np.float32).tiny)
    return float(np.where(sizes[labels] > 1, values, 0).mean())
