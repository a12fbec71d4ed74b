"""Ward, complete, average and weighted linkage, in rounds that each about halve the clusters.

A round lists each cluster's few nearest neighbours, and merges the pairs that the lists show to be
mutual nearest neighbours. The last clusters go into a distance matrix, whose size is bounded
whatever the number of rows. A round finds few pairs when every list holds the same few hubs, as on
skewed data in many columns. The clusters then pass through the matrix in batches.
"""

from collections.abc import Iterator

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.geometry.float32_screen import SCREEN_COLUMNS
from covey.methods.hierarchy.blocks import distance_matrix, pair_nanoseconds
from covey.methods.hierarchy.chains import merge_by_chains
from covey.methods.hierarchy.forest import Forest, in_kd_order, join_pairs
from covey.methods.hierarchy.matrix import merge_by_matrix, remaining_distances
from covey.methods.hierarchy.neighbour_lists import find_neighbour_lists
from covey.methods.hierarchy.rules import MANHATTAN, TIE_FACTOR, WARD, Merges

MATRIX_CLUSTERS = 5760  # 266 MB

_LEAST_PROGRESS = 0.2  # of the clusters, in a round
_LEAST_ROOM = 0.15  # of the matrix, for more clusters to enter it
_LONGEST_LIST = 40
_NANOSECONDS_PER_ENTRY, _NANOSECONDS_PER_LIST = 4, 2000


def merge_in_rounds(forest: Forest) -> Iterator[Merges]:
    """Every merge, though not in order of height."""
    count, columns = forest.points.shape
    clusters: Ints = np.arange(count)
    lower_bounds = np.zeros(count)
    length = min(8 + columns, _LONGEST_LIST)
    screened = columns >= SCREEN_COLUMNS and forest.measure != MANHATTAN
    by_centres = forest.method == WARD
    # A cluster of many points is slow to measure pair by pair, so it waits for the matrix.
    most_points = count if by_centres else 8 * count // MATRIX_CLUSTERS + 64
    search_cost = count**2 / 2 * pair_nanoseconds(columns)
    while count > MATRIX_CLUSTERS or _round_is_cheaper(forest, count, search_cost):
        lists, search_cost = find_neighbour_lists(
            forest, clusters, min(length, count - 1), screened
        )
        yield merge_by_chains(forest, clusters, lists, screened or by_centres, most_points)
        lower_bounds[clusters] = lists.distances[:, 0]
        del lists
        left = clusters[forest.sizes[clusters] > 0]
        if by_centres:  # the other linkages measure every point, however few the clusters
            search_cost *= (len(left) / count) ** 2
        stalled = len(left) > (1 - _LEAST_PROGRESS) * count
        nearly_fits = MATRIX_CLUSTERS < len(left) < 1.5 * MATRIX_CLUSTERS
        if stalled or (nearly_fits and search_cost > _matrix_cost(forest, len(left))):
            must_merge = len(left) == count and not screened
            yield from _merge_in_batches(forest, left, lower_bounds, must_merge)
        # float32 cannot resolve ties or very tight clusters, which may be why the round stalled.
        screened &= not stalled
        clusters = in_kd_order(forest, left)
        count = len(clusters)
    if count > 1:
        yield from _merge_in_batches(forest, clusters, lower_bounds, must_merge=False)


def _round_is_cheaper(forest: Forest, count: int, search_cost: float) -> bool:
    return _matrix_cost(forest, count) > search_cost + count * _NANOSECONDS_PER_LIST


def _matrix_cost(forest: Forest, count: int) -> float:
    """In nanoseconds, without the pass over all pairs of points that any route ends with."""
    measuring = forest.points.shape[1] / 4 if forest.method == WARD else 0
    return count**2 * (_NANOSECONDS_PER_ENTRY + measuring)


def _merge_in_batches(
    forest: Forest, clusters: Ints, lower_bounds: Floats, must_merge: bool
) -> Iterator[Merges]:
    """Pass the clusters through the matrix, for as long as its merges make room for more.

    lower_bounds: on each cluster's distance to any other, and so on the height of its merge.
    must_merge: the round merged nothing. Its bounds are exact, so the first batch holds the closest
        pair, and merging that ensures progress.
    """
    waiting = clusters[np.lexsort((-forest.counts[clusters], lower_bounds[clusters]))]
    inside, known = waiting[:0], None
    while len(waiting):
        room = MATRIX_CLUSTERS - len(inside)
        inside, waiting = np.append(inside, waiting[:room]), waiting[room:]
        matrix = distance_matrix(forest, inside, known)
        ceiling = lower_bounds[waiting[0]] * TIE_FACTOR if len(waiting) else np.inf
        if must_merge and known is None:
            ceiling = max(ceiling, min(matrix[row, :row].min() for row in range(1, len(inside))))
        merges = merge_by_matrix(matrix, forest.sizes[inside], forest.method, ceiling)
        join_pairs(forest, inside[merges.pairs])
        yield Merges(inside[merges.pairs], merges.heights)
        left = np.flatnonzero(forest.sizes[inside])
        if len(left) > (1 - _LEAST_ROOM) * MATRIX_CLUSTERS:
            return
        inside, known = inside[left], remaining_distances(matrix, merges, left)
        del matrix
