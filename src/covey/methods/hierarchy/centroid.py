"""Centroid and median linkage, where a union can be nearer to a third cluster than its parts.

The order of the merges therefore matters, and the closest pair always merges first. Each cluster
remembers a partner at least as near as any cluster of its age or older, and searches again only if
that partner has merged by the time the cluster reaches the front of the queue.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.geometry.float32_screen import SCREEN_COLUMNS
from covey.methods.hierarchy.centre_index import (
    ABSORBED,
    CentreIndex,
    find_partner,
    index_centres,
    move_centres,
)
from covey.methods.hierarchy.forest import Forest, centre_distance, in_kd_order, join
from covey.methods.hierarchy.neighbour_lists import NeighbourLists, find_neighbour_lists
from covey.methods.hierarchy.rules import TIE_FACTOR, Merges, empty_merges, record
from covey.methods.hierarchy.tournament import first_least, new_tournament, set_key

_FEWEST_TO_REINDEX = 1024
_LONGEST_LIST = 16
_VALUES_PER_CALL = 2**30


class _Queue(NamedTuple):
    lists: NeighbourLists  # of the points, as they were before any merge
    partners: Ints
    searched: Ints  # when each found its partner, in merges; -1 if it has yet to
    distances: Floats  # a tournament of each cluster's distance to its partner


def merge_centroids(forest: Forest) -> Merges:
    """Every merge, in order."""
    count = len(forest.points)
    clusters: Ints = np.arange(count)
    births = np.zeros(count, np.int64)
    queue = _start_queue(forest, clusters)
    merges, done = empty_merges(count - 1), 0
    while done < count - 1:
        index = index_centres(forest, clusters, births)
        stop = done + len(clusters) // 3 if len(clusters) >= _FEWEST_TO_REINDEX else count - 1
        searches = _VALUES_PER_CALL // index.screen.tiles.size + 1
        while done < stop:
            done = _merge_closest(forest, queue, index, merges, (done, stop, searches))
        clusters = in_kd_order(forest, clusters)
    return merges


def _start_queue(forest: Forest, clusters: Ints) -> _Queue:
    columns = forest.points.shape[1]
    length = min(2 + columns // 2, _LONGEST_LIST)
    lists, _ = find_neighbour_lists(forest, clusters, length, screened=columns >= SCREEN_COLUMNS)
    distances = new_tournament(lists.distances[:, 0])
    return _Queue(lists, np.zeros_like(clusters), np.full(len(clusters), -1), distances)


@kernel
def _merge_closest(
    forest: Forest, queue: _Queue, index: CentreIndex, merges: Merges, run: tuple[int, int, int]
) -> int:
    step, stop, searches = run
    births, distances = index.births, queue.distances
    while step < stop and searches > 0:
        a = first_least(distances)
        b = queue.partners[a]
        if births[b] <= queue.searched[a]:
            if forest.sizes[b] > forest.sizes[a]:  # the union stays nearer to the larger part
                a, b = b, a
            record(merges, step, a, b, distances[1])
            step += 1
            join(forest, a, b)
            births[a], births[b] = step, ABSORBED
            set_key(distances, b, np.inf)
            move_centres(forest, index, a, b)
        b = _nearest_listed(forest, queue.lists, births, a) if births[a] == 0 else -1
        if b < 0:
            b = find_partner(forest, index, a)
            searches -= 1
        queue.partners[a], queue.searched[a] = b, step
        set_key(distances, a, np.inf if b == a else centre_distance(forest, a, b))
    return step


@kernel(inline=True)
def _nearest_listed(forest: Forest, lists: NeighbourLists, births: Ints, a: int) -> int:
    """The nearest point to point `a` that has yet to merge, or -1 if its list cannot tell."""
    nearest, least = -1, np.inf
    for place in range(lists.others.shape[1]):
        other = lists.others[a, place]
        if other >= 0 and births[other] == 0:
            distance = centre_distance(forest, a, other)
            if distance < least:
                nearest, least = other, distance
        if least <= lists.distances[a, place] * TIE_FACTOR:
            return nearest
    return -1
