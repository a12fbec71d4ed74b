"""Nearest-neighbour chains, which merge the mutual nearest neighbours that the lists show.

Ward, complete, average and weighted linkage are reducible: a union is never nearer to a third
cluster than both its parts were. So mutual nearest neighbours merge whatever happens elsewhere, and
a list's last distance, its radius, is a lower bound for every later union of unlisted clusters.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.vector import splat
from covey.geometry.union_find import find_root
from covey.methods.hierarchy.forest import Forest, cluster_distance, join
from covey.methods.hierarchy.neighbour_lists import NeighbourLists, insert
from covey.methods.hierarchy.rules import (
    TIE_FACTOR,
    WARD,
    Merges,
    empty_merges,
    first_merges,
    record,
    to_union,
)

_POINTS_PER_CALL = 2**11


class _Chains(NamedTuple):
    """Clusters are numbered by their position in the lists. Time is counted in merges."""

    lists: NeighbourLists
    clusters: Ints
    parents: Ints
    changed: Ints  # when each cluster last merged
    measured: Ints  # when each list's first entry was last exact
    taken: Ints  # 1 if absorbed, on the chain, or left for a later round
    chain: Ints
    steps: Floats  # how far each link of the chain is from the one before
    candidates: NeighbourLists  # one row of scratch
    seen: Ints  # 1 while among the candidates


def merge_by_chains(
    forest: Forest, clusters: Ints, lists: NeighbourLists, inexact: bool, most_points: int
) -> Merges:
    """Make the merges in the forest, and keep `lists` valid for the clusters that remain.

    inexact: the listed distances are bounds, or come from rounded centres.
    most_points: a larger cluster merges no further.
    """
    count, length = lists.others.shape
    changed, measured, taken, chain, seen = np.zeros((5, count), np.int64)
    measured -= inexact
    candidates = NeighbourLists(np.empty((1, 2 * length)), np.empty((1, 2 * length), np.int64))
    parents, steps = np.arange(count), np.empty(count)
    state = _Chains(
        lists, clusters, parents, changed, measured, taken, chain, steps, candidates, seen
    )
    merges, done = empty_merges(count - 1), 0
    stride = _POINTS_PER_CALL * count // len(forest.points) + 1
    for start in range(0, count, stride):
        run = (start, min(start + stride, count))
        done = _follow_chains(forest, state, merges, done, run, most_points)
    return first_merges(merges, done)


@kernel
def _follow_chains(
    forest: Forest, state: _Chains, merges: Merges, now: int, run: tuple[int, int], most: int
) -> int:
    chain, steps, taken = state.chain, state.steps, state.taken
    for start in range(run[0], run[1]):
        if taken[start]:
            continue
        top, chain[0], steps[0], taken[start] = 0, start, np.inf, 1
        while top >= 0 and forest.counts[state.clusters[chain[top]]] <= most:
            a = chain[top]
            nearest = state.lists.others[a, 0]
            if nearest >= 0 and state.changed[nearest] > state.measured[a]:
                _rebuild_list(forest, state, a, a, state.lists.distances[a, -1], now)
            nearest, distance = state.lists.others[a, 0], state.lists.distances[a, 0]
            if top > 0 and (nearest == chain[top - 1] or distance * TIE_FACTOR >= steps[top]):
                now += 1
                # The union takes the later position, which will still start a chain of its own.
                _merge(forest, state, merges, max(a, chain[top - 1]), min(a, chain[top - 1]), now)
                top -= 2
            elif nearest >= 0 and not taken[nearest]:
                top += 1
                chain[top], steps[top], taken[nearest] = nearest, distance, 1
            else:
                break
    return now


@kernel(inline=True)
def _merge(forest: Forest, state: _Chains, merges: Merges, a: int, b: int, now: int) -> None:
    kept, absorbed = state.clusters[a], state.clusters[b]
    height = cluster_distance(forest, kept, absorbed)
    record(merges, now - 1, kept, absorbed, height)
    radii = splat(state.lists.distances[a, -1], 1), splat(state.lists.distances[b, -1], 1)
    merge = (forest.sizes[kept], forest.sizes[absorbed], height)
    radius = to_union(forest.method, radii[0], radii[1], splat(1.0, 1), merge)[0]
    if forest.method == WARD:  # the bound is least for a cluster of size 1 or of infinite size
        radius = min(radius, radii[0][0] + radii[1][0] - height)
    join(forest, kept, absorbed)
    state.parents[b], state.taken[a] = a, 0
    state.changed[a] = state.changed[b] = now
    _rebuild_list(forest, state, a, b, radius, now)


@kernel
def _rebuild_list(forest: Forest, state: _Chains, a: int, b: int, radius: float, now: int) -> None:
    """Rebuild `a`'s list from its own and `b`'s, replacing each entry by its current cluster.

    An old distance is a lower bound, so only one that could come first is measured again.
    """
    lists, (distances, others) = state.lists, state.candidates
    length, count, least = lists.others.shape[1], 0, np.inf
    for entry in range(length if a == b else 2 * length):
        owner, place = (a, entry) if entry < length else (b, entry - length)
        other = lists.others[owner, place]
        if other < 0:
            continue
        other = find_root(state.parents, other)
        if other == a or state.seen[other]:
            continue
        state.seen[other] = 1
        distance = lists.distances[owner, place]
        if a != b or distance <= least:
            distance = cluster_distance(forest, state.clusters[a], state.clusters[other])
            least = min(least, distance)
        others[0, count], distances[0, count] = other, distance
        count += 1
    for place in range(length):
        lists.distances[a, place], lists.others[a, place] = radius, -1
    for entry in range(count):
        state.seen[others[0, entry]] = 0
        if distances[0, entry] <= radius * TIE_FACTOR:
            radius = insert(lists, a, others[0, entry], min(distances[0, entry], radius))
    state.measured[a] = now
