"""The distance to the k-th nearest row for a large k, where sorted lists would be slow.

Each query piles up the distances that beat its radius. When its pile is full, the k least stay
and the greatest of them becomes the radius.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import lane_bits, lowest_bit
from covey.geometry.neighbours.kdtree import KDTree, exact_distance, reduced, unreduced
from covey.geometry.neighbours.splits import LEAF, split_at
from covey.geometry.neighbours.walk import (
    Packet,
    Targets,
    block_queries,
    board,
    look_within,
    new_packet,
    new_targets,
    next_tile,
    screen_tile,
    start_walk,
)

_BOUND_STEP = 4  # one point in this many lends its answer to the next tile
_ROUNDING, _UNDERFLOW = 1 + 1e-9, 1e-307


class _Piles(NamedTuple):
    distances: Floats  # (LEAF, room)
    sizes: Ints  # (LEAF,)
    k: int
    counts: Ints  # (points,) rows at each
    radii: Floats  # (points,) the answers, and until then bounds on them


def kth_distances(tree: KDTree, counts: Ints, k: int) -> Floats:
    """The reduced distance from each point to its k-th nearest row; `counts` are rows at each."""
    radii, targets = np.full(len(counts), np.inf), new_targets(tree)

    def search(start: int, stop: int) -> None:
        piles = _Piles(np.empty((LEAF, 2 * k)), np.empty(LEAF, np.int64), k, counts, radii)
        _search(tree, targets, new_packet(tree), piles, start, stop)

    map_blocks(search, len(counts), block_queries(tree, k))
    return radii


@kernel
def _search(
    tree: KDTree, targets: Targets, packet: Packet, piles: _Piles, start: int, stop: int
) -> None:
    for first in range(start, stop, LEAF):
        count = min(LEAF, stop - first)
        for lane in range(count):
            piles.sizes[lane] = 0
            if first > start:
                piles.radii[first + lane] = _bound(tree, piles.radii, first + lane, first)
            board(tree, packet, lane, tree.points, first + lane)
            look_within(tree, packet, lane, piles.radii[first + lane])
        depth = start_walk(tree, packet, count)
        while depth:
            tile, lanes, depth = next_tile(tree, targets, packet, depth)
            while lanes:
                _scan(tree, targets, tile, packet, first + lowest_bit(lanes), piles)
                lanes &= lanes - 1
        for lane in range(count):
            _trim(piles, first + lane)


@kernel(inline=True)
def _bound(tree: KDTree, radii: Floats, query: int, first: int) -> float:
    """By the triangle inequality, from the answers for the tile before."""
    reach = np.inf
    for other in range(first - LEAF, first, _BOUND_STEP):
        gap = unreduced(exact_distance(tree, other, tree.points, query), tree.manhattan)
        reach = min(reach, gap + unreduced(radii[other], tree.manhattan))
    return reduced(reach, tree.manhattan) * _ROUNDING + _UNDERFLOW


@kernel(inline=True)
def _scan(
    tree: KDTree, targets: Targets, tile: int, packet: Packet, query: int, piles: _Piles
) -> None:
    lane = query % LEAF
    pile, size = piles.distances[lane], piles.sizes[lane]
    hits = lane_bits(screen_tile(tree, targets, tile, packet, lane) <= packet.limits[lane])
    while hits:
        point = tile * LEAF + lowest_bit(hits)
        hits &= hits - 1
        distance = exact_distance(tree, point, tree.points, query)
        for _ in range(min(piles.counts[point], piles.k)):
            pile[size] = distance
            size += 1
            if size == len(pile):
                piles.sizes[lane], size = size, piles.k
                _trim(piles, query)
                look_within(tree, packet, lane, piles.radii[query])
    piles.sizes[lane] = size


@kernel(inline=True)
def _trim(piles: _Piles, query: int) -> None:
    pile, radius = piles.distances[query % LEAF], 0.0
    split_at(pile, None, 0, piles.sizes[query % LEAF], piles.k)
    for slot in range(piles.k):
        radius = max(radius, pile[slot])
    piles.radii[query] = radius
