"""Each cluster's few nearest clusters, found by measuring each pair of leaves at most once.

Leaves come in k-d order, and pairs of them are compared in the order of `left ^ right`. Near leaves
thus come first, so far ones can be skipped by their bounding boxes. The pairs of one step share no
leaf, so threads never write to the same list.
"""

import math
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_threads
from covey.core.vector import greatest, lane_bits, load, lowest_bit, maximum
from covey.geometry.neighbours.splits import LEAF
from covey.methods.hierarchy.blocks import (
    TiledClusters,
    block_buffers,
    block_nanoseconds,
    fill_block,
    lay_out,
)
from covey.methods.hierarchy.forest import Forest
from covey.methods.hierarchy.rules import ARC, EUCLIDEAN, MANHATTAN, WARD

_GROUPS = 16
_SHORTEST_TASK_NANOSECONDS, _LONGEST_TASK_NANOSECONDS = 1e6, 2e8


class NeighbourLists(NamedTuple):
    """A row per cluster, nearest first. No unlisted cluster is nearer than a row's last entry."""

    distances: Floats
    others: Ints  # positions among the clusters that were searched; -1 is an empty slot


class _ListSearch(NamedTuple):
    lists: NeighbourLists
    radii: Floats  # each list's last distance, side by side for vector loads
    # A block's entry for a and b, divided by their two terms' sum, is their distance. The terms
    # are 1 / (2 * size) for Ward, and 1 / 2 otherwise.
    size_terms: Floats
    # Per leaf: its bounding box, and its greatest radius and size term.
    lows: Floats
    highs: Floats
    max_radii: Floats
    max_size_terms: Floats


def find_neighbour_lists(
    forest: Forest, clusters: Ints, length: int, screened: bool = False
) -> tuple[NeighbourLists, float]:
    """The lists of `clusters`, which are in k-d order, and about how many nanoseconds they took.

    screened: the distances may be lower bounds.
    """
    layout = lay_out(forest, clusters, screened)
    search = _start_search(forest, clusters, layout, length)
    leaves = len(search.lows)
    per_block = block_nanoseconds(layout)
    shortest, longest = (
        math.sqrt(limit / per_block)
        for limit in (_SHORTEST_TASK_NANOSECONDS, _LONGEST_TASK_NANOSECONDS)
    )
    span = 2 ** int(math.log2(max(min(max(leaves / _GROUPS, shortest), longest), 1)))
    firsts = np.arange(0, leaves, span)
    groups = search._replace(
        lows=np.minimum.reduceat(search.lows, firsts),
        highs=np.maximum.reduceat(search.highs, firsts),
        max_size_terms=np.maximum.reduceat(search.max_size_terms, firsts),
    )

    def compare(left: int) -> int:
        return _compare_groups(
            layout, search, (left * span, (left ^ step) * span, span), *block_buffers()
        )

    blocks, lefts = 0, np.empty_like(firsts)
    for step in range(2 ** (len(firsts) - 1).bit_length()):
        groups = groups._replace(max_radii=np.maximum.reduceat(search.max_radii, firsts))
        near = _near_groups(groups, layout.measure, step, lefts)
        blocks += sum(map_threads(compare, lefts[:near].tolist()))
    return search.lists, blocks * per_block


def _start_search(
    forest: Forest, clusters: Ints, layout: TiledClusters, length: int
) -> _ListSearch:
    count = len(clusters)
    lists = NeighbourLists(np.full((count, length), np.inf), np.full((count, length), -1))
    radii, size_terms = np.zeros((2, -(-count // LEAF) * LEAF))
    radii[:count] = np.inf
    size_terms[:count] = 0.5 / forest.sizes[clusters] if forest.method == WARD else 0.5
    firsts = layout.starts[::LEAF]
    lows, highs = (side.reduceat(layout.points, firsts) for side in (np.minimum, np.maximum))
    max_size_terms = size_terms.reshape(-1, LEAF).max(axis=1)
    return _ListSearch(
        lists, radii, size_terms, lows, highs, np.full(len(firsts), np.inf), max_size_terms
    )


@kernel
def _near_groups(groups: _ListSearch, measure: int, step: int, lefts: Ints) -> int:
    count = 0
    for left in range(len(lefts)):
        right = left ^ step
        if left <= right < len(lefts) and _may_have_neighbours(groups, measure, left, right):
            lefts[count] = left
            count += 1
    return count


@kernel
def _compare_groups(
    layout: TiledClusters,
    search: _ListSearch,
    groups: tuple[int, int, int],
    block: Floats,
    scratch: Floats,
) -> int:
    """Compare the leaves of two groups. Returns how many blocks that took."""
    first_left, first_right, span = groups
    blocks = 0
    for step in range(span):
        for position in range(span):
            left, right = first_left + position, first_right + (position ^ step)
            is_pair = left <= right < len(search.lows)
            if is_pair and _may_have_neighbours(search, layout.measure, left, right):
                fill_block(layout, left, right, block, scratch)
                _insert_block(search, left, right, block)
                for leaf in (left, right):
                    search.max_radii[leaf] = greatest(load(search.radii, leaf * LEAF, LEAF))
                blocks += 1
    return blocks


@kernel(inline=True)
def _may_have_neighbours(search: _ListSearch, measure: int, left: int, right: int) -> bool:
    lows, highs = search.lows, search.highs
    apart = 0.0
    for j in range(lows.shape[1]):
        difference = max(lows[left, j] - highs[right, j], lows[right, j] - highs[left, j], 0.0)
        apart += difference if measure == MANHATTAN else difference * difference
    radius = max(search.max_radii[left], search.max_radii[right])
    radius *= search.max_size_terms[left] + search.max_size_terms[right]
    return apart < (radius * radius if measure in (EUCLIDEAN, ARC) else radius)


@kernel(inline=True)
def _insert_block(search: _ListSearch, left: int, right: int, block: Floats) -> None:
    lists, radii, size_terms = search.lists, search.radii, search.size_terms
    count, first = len(lists.others), right * LEAF
    occupied = (1 << min(count - first, LEAF)) - 1
    for row in range(min(count - left * LEAF, LEAF)):
        a = left * LEAF + row
        limits = maximum(load(radii, first, LEAF), radii[a])
        limits *= load(size_terms, first, LEAF) + size_terms[a]
        near = lane_bits(load(block, (row, 0), LEAF) < limits) & occupied
        if left == right:
            near &= -2 << row
        while near:
            b = first + lowest_bit(near)
            near &= near - 1
            distance = block[row, b - first] / (size_terms[a] + size_terms[b])
            for owner, other in ((a, b), (b, a)):
                if distance < radii[owner]:
                    radii[owner] = insert(lists, owner, other, distance)


@kernel(inline=True)
def insert(lists: NeighbourLists, owner: int, other: int, distance: float) -> float:
    """List `other` ahead of its equals, in place of the last entry. Returns the new radius."""
    distances, others = lists
    place = last = distances.shape[1] - 1
    while place > 0 and distances[owner, place - 1] >= distance:
        distances[owner, place] = distances[owner, place - 1]
        others[owner, place] = others[owner, place - 1]
        place -= 1
    distances[owner, place], others[owner, place] = distance, other
    return distances[owner, last]
