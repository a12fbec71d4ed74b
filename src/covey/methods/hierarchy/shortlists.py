"""Each cluster's few nearest clusters, found by measuring each pair of leaves at most once.

Leaves come in k-d order and meet in the order of `left ^ right`. That brings near leaves first,
so far ones can be skipped by their boxes, and the pairs of one step share no leaf, so threads
never write to the same list.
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
    Layout,
    block_buffers,
    block_nanoseconds,
    fill_block,
    lay_out,
)
from covey.methods.hierarchy.forest import Forest
from covey.methods.hierarchy.rules import ARC, EUCLIDEAN, MANHATTAN, WARD

_GROUPS = 16
_SHORTEST_TASK_NANOSECONDS, _LONGEST_TASK_NANOSECONDS = 1e6, 2e8


class Shortlists(NamedTuple):
    """A row per cluster, nearest first. No unlisted cluster is nearer than a row's last entry."""

    distances: Floats
    others: Ints  # positions among the clusters that were searched; -1 is a vacancy


class _Search(NamedTuple):
    lists: Shortlists
    floors: Floats  # each list's last distance, side by side for vector loads
    # A block's entry for a and b, over spreads[a] + spreads[b], is their distance.
    spreads: Floats
    # Per leaf: its box, and its greatest floor and spread.
    lows: Floats
    highs: Floats
    reaches: Floats
    widest: Floats


def find_shortlists(
    forest: Forest, clusters: Ints, length: int, screened: bool = False
) -> tuple[Shortlists, float]:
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
        widest=np.maximum.reduceat(search.widest, firsts),
    )

    def meet(left: int) -> int:
        return _meet(layout, search, (left * span, (left ^ step) * span, span), *block_buffers())

    blocks, lefts = 0, np.empty_like(firsts)
    for step in range(2 ** (len(firsts) - 1).bit_length()):
        groups = groups._replace(reaches=np.maximum.reduceat(search.reaches, firsts))
        near = _near_groups(groups, layout.measure, step, lefts)
        blocks += sum(map_threads(meet, lefts[:near].tolist()))
    return search.lists, blocks * per_block


def _start_search(forest: Forest, clusters: Ints, layout: Layout, length: int) -> _Search:
    count = len(clusters)
    lists = Shortlists(np.full((count, length), np.inf), np.full((count, length), -1))
    floors, spreads = np.zeros((2, -(-count // LEAF) * LEAF))
    floors[:count] = np.inf
    spreads[:count] = 0.5 / forest.sizes[clusters] if forest.method == WARD else 0.5
    firsts = layout.starts[::LEAF]
    lows, highs = (side.reduceat(layout.points, firsts) for side in (np.minimum, np.maximum))
    widest = spreads.reshape(-1, LEAF).max(axis=1)
    return _Search(lists, floors, spreads, lows, highs, np.full(len(firsts), np.inf), widest)


@kernel
def _near_groups(groups: _Search, measure: int, step: int, lefts: Ints) -> int:
    count = 0
    for left in range(len(lefts)):
        if left <= left ^ step < len(lefts) and _in_reach(groups, measure, left, left ^ step):
            lefts[count] = left
            count += 1
    return count


@kernel
def _meet(
    layout: Layout, search: _Search, groups: tuple[int, int, int], block: Floats, scratch: Floats
) -> int:
    """Offer the leaves of two groups to each other. Returns how many blocks that took."""
    first_left, first_right, span = groups
    blocks = 0
    for step in range(span):
        for position in range(span):
            left, right = first_left + position, first_right + (position ^ step)
            if left <= right < len(search.lows) and _in_reach(search, layout.measure, left, right):
                fill_block(layout, left, right, block, scratch)
                _offer_block(search, left, right, block)
                for leaf in (left, right):
                    search.reaches[leaf] = greatest(load(search.floors, leaf * LEAF, LEAF))
                blocks += 1
    return blocks


@kernel(inline=True)
def _in_reach(search: _Search, measure: int, left: int, right: int) -> bool:
    lows, highs = search.lows, search.highs
    apart = 0.0
    for j in range(lows.shape[1]):
        gap = max(lows[left, j] - highs[right, j], lows[right, j] - highs[left, j], 0.0)
        apart += gap if measure == MANHATTAN else gap * gap
    reach = max(search.reaches[left], search.reaches[right])
    reach *= search.widest[left] + search.widest[right]
    return apart < (reach * reach if measure in (EUCLIDEAN, ARC) else reach)


@kernel(inline=True)
def _offer_block(search: _Search, left: int, right: int, block: Floats) -> None:
    lists, floors, spreads = search.lists, search.floors, search.spreads
    count, first = len(lists.others), right * LEAF
    real = (1 << min(count - first, LEAF)) - 1
    for row in range(min(count - left * LEAF, LEAF)):
        a = left * LEAF + row
        limits = maximum(load(floors, first, LEAF), floors[a])
        limits *= load(spreads, first, LEAF) + spreads[a]
        near = lane_bits(load(block, (row, 0), LEAF) < limits) & real
        if left == right:
            near &= -2 << row
        while near:
            b = first + lowest_bit(near)
            near &= near - 1
            distance = block[row, b - first] / (spreads[a] + spreads[b])
            for owner, other in ((a, b), (b, a)):
                if distance < floors[owner]:
                    floors[owner] = insert(lists, owner, other, distance)


@kernel(inline=True)
def insert(lists: Shortlists, owner: int, other: int, distance: float) -> float:
    """List `other` ahead of its equals, in place of the last entry. Returns the new floor."""
    distances, others = lists
    place = last = distances.shape[1] - 1
    while place > 0 and distances[owner, place - 1] >= distance:
        distances[owner, place] = distances[owner, place - 1]
        others[owner, place] = others[owner, place - 1]
        place -= 1
    distances[owner, place], others[owner, place] = distance, other
    return distances[owner, last]
