"""Ward, complete and average linkage in rounds, each of which cuts the clusters by half or more.

A round lists each cluster's nearest few and makes the merges that those lists settle. The last
clusters go into a matrix, whose size is bounded whatever the number of rows.
"""

from collections.abc import Iterator

import numpy as np

from covey.arrays import Ints
from covey.methods.hierarchy.blocks import distance_matrix, pair_nanoseconds
from covey.methods.hierarchy.chains import merge_by_chains
from covey.methods.hierarchy.forest import Forest, in_space_order, join_pairs
from covey.methods.hierarchy.matrix import merge_by_matrix
from covey.methods.hierarchy.rules import TIE, WARD, Merges
from covey.methods.hierarchy.shortlists import Shortlists, find_shortlists

MATRIX_CLUSTERS = 4096  # 134 MB

_LEAST_PROGRESS = 0.2
_NANOSECONDS_PER_ENTRY, _NANOSECONDS_PER_LIST = 4, 2000


def merge_in_rounds(forest: Forest) -> Iterator[Merges]:
    """Every merge, though not in order of height."""
    count, columns = forest.points.shape
    clusters = np.arange(count)
    length = 8 if columns <= 4 else 16
    most_points = count if forest.method == WARD else 8 * count // MATRIX_CLUSTERS + 64
    search_cost = count**2 / 2 * pair_nanoseconds(columns)
    while _round_pays(len(clusters), search_cost):
        lists, search_cost = find_shortlists(forest, clusters, length)
        merges = merge_by_chains(forest, clusters, lists, most_points)
        yield merges
        if len(merges.heights) < _LEAST_PROGRESS * len(clusters):
            yield _merge_closest(forest, clusters, lists, stuck=not len(merges.heights))
        clusters = in_space_order(forest, clusters)
        if forest.method == WARD:  # the others measure every point, however few the clusters
            search_cost *= (len(clusters) / len(lists.others)) ** 2
    matrix = distance_matrix(forest, clusters)
    pairs, heights = merge_by_matrix(matrix, forest.sizes[clusters], forest.method)
    yield Merges(clusters[pairs], heights)


def _round_pays(count: int, search_cost: float) -> bool:
    round_cost = search_cost + count * _NANOSECONDS_PER_LIST
    return count > MATRIX_CLUSTERS or count**2 * _NANOSECONDS_PER_ENTRY > round_cost


def _merge_closest(forest: Forest, clusters: Ints, lists: Shortlists, stuck: bool) -> Merges:
    """Merge in a matrix the clusters with the nearest neighbours, until others could take part.

    Lists settle little when they all name the same few hubs, as on skewed data in many columns.
    """
    live = forest.sizes[clusters] > 0
    clusters, gaps = clusters[live], lists.distances[live, 0]
    order = np.lexsort((-forest.counts[clusters], gaps))
    chosen = clusters[np.sort(order[:MATRIX_CLUSTERS])]
    ceiling = gaps[order[MATRIX_CLUSTERS:]].min(initial=np.inf) * TIE
    matrix = distance_matrix(forest, chosen)
    if stuck:  # the lists are fresh, so the closest pair is here, and rounding must not bar it
        ceiling = max(ceiling, min(matrix[row, :row].min() for row in range(1, len(chosen))))
    pairs, heights = merge_by_matrix(matrix, forest.sizes[chosen], forest.method, ceiling)
    join_pairs(forest, chosen[pairs])
    return Merges(chosen[pairs], heights)
