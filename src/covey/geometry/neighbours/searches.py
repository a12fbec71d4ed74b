"""Searches of the k-d tree: the k nearest points, the weight within a radius, the k-th distance."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import (
    count_bits,
    lane_bits,
    load,
    lowest_bit,
    select,
    splat,
    total,
)
from covey.geometry.neighbours.kdtree import KDTree, exact_distance, reduced, unreduced
from covey.geometry.neighbours.ranking import NO_POINT, NearestLists, insert
from covey.geometry.neighbours.splits import LEAF, split_at
from covey.geometry.neighbours.traversal import (
    FINISHED,
    Packet,
    Targets,
    block_queries,
    certain_limit,
    new_packet,
    new_targets,
    next_tile,
    screen_tile,
    set_query,
    set_radius,
    start_traversal,
    take_closest,
)

_BOUND_STEP = 4  # every fourth point of a tile is used to bound the k-th distances in the next
_ROUNDING, _UNDERFLOW = 1 + 1e-9, 1e-307


class Queries(NamedTuple):
    values: Floats  # (queries, d), quickest if near ones are adjacent
    homes: Ints  # (queries,) the leaf that each query falls in, which is searched first


class RadiusCount(NamedTuple):
    weights: Floats  # (tiles * LEAF,) of each point
    radius: float
    enough: float  # the count for a point stops here
    totals: Floats  # (points,) the weight found
    candidates: Ints  # (points,) how many points passed the screen, which is at least those found


def find_nearest(
    tree: KDTree, targets: Targets, queries: Queries, k: int, radius: float = np.inf
) -> NearestLists:
    shape = (len(queries.homes), k)
    distances, points = np.empty(shape), np.empty(shape, np.int32)

    def search(start: int, stop: int) -> None:
        distances[start:stop], points[start:stop] = radius, NO_POINT
        asked = Queries(queries.values[start:stop], queries.homes[start:stop])
        found = NearestLists(distances[start:stop], points[start:stop])
        _find_nearest(tree, targets, new_packet(tree), asked, found)

    map_blocks(search, len(distances), block_queries(tree, k))
    return NearestLists(distances, points)


@kernel
def find_homes(tree: KDTree, queries: Floats, homes: Ints) -> None:
    for query in range(len(queries)):
        node = 0
        while tree.right[node] >= 0:
            right, axis = tree.right[node], tree.axis[node]
            value = (queries[query, axis] - tree.screen.centre[axis]) * tree.screen.scale
            node = node + 1 if value < tree.boxes[right, 0, axis] else right
        homes[query] = ~tree.right[node]


@kernel
def _find_nearest(
    tree: KDTree, targets: Targets, packet: Packet, queries: Queries, nearest: NearestLists
) -> None:
    for first in range(0, len(queries.homes), LEAF):
        count = min(LEAF, len(queries.homes) - first)
        for lane in range(count):
            query = first + lane
            set_query(tree, packet, lane, queries.values, query)
            set_radius(tree, packet, lane, nearest.distances[query, -1])
            _scan(tree, targets, queries.homes[query], packet, query, nearest)
        depth = start_traversal(tree, packet, count)
        while depth:
            tile, lanes, depth = next_tile(tree, targets, packet, depth)
            while lanes:
                query = first + lowest_bit(lanes)
                lanes &= lanes - 1
                if tile != queries.homes[query]:
                    _scan(tree, targets, tile, packet, query, nearest)


@kernel(inline=True)
def _scan(
    tree: KDTree, targets: Targets, tile: int, packet: Packet, query: int, nearest: NearestLists
) -> None:
    """Take a tile's points nearest first, so that few enter the list only to leave it."""
    lane = query % LEAF
    screened = screen_tile(tree, targets, tile, packet, lane)
    while True:
        hits, screened = take_closest(screened, packet.limits[lane])
        if not hits:
            return
        while hits:
            point = tile * LEAF + lowest_bit(hits)
            hits &= hits - 1
            distance = exact_distance(tree, point, packet.queries, lane)
            insert(nearest, query, distance, point, tree.points)
        set_radius(tree, packet, lane, nearest.distances[query, -1])
        packet.incumbents[lane] = nearest.points[query, -1]


@kernel
def count_within(
    tree: KDTree, targets: Targets, packet: Packet, counting: RadiusCount, start: int, stop: int
) -> None:
    """Add up the weight within the radius of each of the tree's points from `start` to `stop`."""
    for first in range(start, stop, LEAF):
        count = min(LEAF, stop - first)
        for lane in range(count):
            set_query(tree, packet, lane, tree.points, first + lane)
            set_radius(tree, packet, lane, counting.radius)
        depth = start_traversal(tree, packet, count)
        while depth:
            tile, lanes, depth = next_tile(tree, targets, packet, depth)
            while lanes:
                _count_tile(tree, targets, tile, packet, first + lowest_bit(lanes), counting)
                lanes &= lanes - 1


@kernel(inline=True)
def _count_tile(
    tree: KDTree, targets: Targets, tile: int, packet: Packet, query: int, counting: RadiusCount
) -> None:
    lane = query % LEAF
    screened = screen_tile(tree, targets, tile, packet, lane)
    hits = lane_bits(screened <= packet.limits[lane])
    if not hits:
        return
    counting.candidates[query] += count_bits(hits)
    certain = screened < certain_limit(tree, packet, lane, counting.radius)
    weights = load(counting.weights, tile * LEAF, LEAF)
    found = counting.totals[query] + total(select(certain, weights, splat(0.0, LEAF)))
    hits &= ~lane_bits(certain)
    while hits and found < counting.enough:
        point = tile * LEAF + lowest_bit(hits)
        hits &= hits - 1
        if exact_distance(tree, point, tree.points, query) <= counting.radius:
            found += counting.weights[point]
    counting.totals[query] = found
    if found >= counting.enough:
        packet.limits[lane] = FINISHED


class _Buffers(NamedTuple):
    distances: Floats  # (LEAF, 2k)
    sizes: Ints  # (LEAF,)
    k: int
    counts: Ints  # (points,) rows at each
    radii: Floats  # (points,) the answers, and until then bounds on them


def kth_distances(tree: KDTree, counts: Ints, k: int) -> Floats:
    """The reduced distance from each point to its k-th nearest row; `counts` are rows at each.

    This suits a large k, where sorted lists would be slow. Each query buffers the distances within
    its radius. When the buffer fills, the k least stay and the greatest of them is the new radius.
    """
    radii, targets = np.full(len(counts), np.inf), new_targets(tree)

    def search(start: int, stop: int) -> None:
        buffers = _Buffers(np.empty((LEAF, 2 * k)), np.empty(LEAF, np.int64), k, counts, radii)
        _find_kth(tree, targets, new_packet(tree), buffers, start, stop)

    map_blocks(search, len(counts), block_queries(tree, k))
    return radii


@kernel
def _find_kth(
    tree: KDTree, targets: Targets, packet: Packet, buffers: _Buffers, start: int, stop: int
) -> None:
    for first in range(start, stop, LEAF):
        count = min(LEAF, stop - first)
        for lane in range(count):
            buffers.sizes[lane] = 0
            if first > start:
                buffers.radii[first + lane] = _kth_upper_bound(
                    tree, buffers.radii, first + lane, first
                )
            set_query(tree, packet, lane, tree.points, first + lane)
            set_radius(tree, packet, lane, buffers.radii[first + lane])
        depth = start_traversal(tree, packet, count)
        while depth:
            tile, lanes, depth = next_tile(tree, targets, packet, depth)
            while lanes:
                _scan_into_buffer(tree, targets, tile, packet, first + lowest_bit(lanes), buffers)
                lanes &= lanes - 1
        for lane in range(count):
            _keep_least(buffers, first + lane)


@kernel(inline=True)
def _kth_upper_bound(tree: KDTree, radii: Floats, query: int, first: int) -> float:
    """By the triangle inequality, from the answers for the previous tile."""
    bound = np.inf
    for other in range(first - LEAF, first, _BOUND_STEP):
        between = unreduced(exact_distance(tree, other, tree.points, query), tree.norm)
        bound = min(bound, between + unreduced(radii[other], tree.norm))
    return reduced(bound, tree.norm) * _ROUNDING + _UNDERFLOW


@kernel(inline=True)
def _scan_into_buffer(
    tree: KDTree, targets: Targets, tile: int, packet: Packet, query: int, buffers: _Buffers
) -> None:
    lane = query % LEAF
    buffer, size = buffers.distances[lane], buffers.sizes[lane]
    hits = lane_bits(screen_tile(tree, targets, tile, packet, lane) <= packet.limits[lane])
    while hits:
        point = tile * LEAF + lowest_bit(hits)
        hits &= hits - 1
        distance = exact_distance(tree, point, tree.points, query)
        for _ in range(min(buffers.counts[point], buffers.k)):
            buffer[size] = distance
            size += 1
            if size == len(buffer):
                buffers.sizes[lane], size = size, buffers.k
                _keep_least(buffers, query)
                set_radius(tree, packet, lane, buffers.radii[query])
    buffers.sizes[lane] = size


@kernel(inline=True)
def _keep_least(buffers: _Buffers, query: int) -> None:
    buffer, radius = buffers.distances[query % LEAF], 0.0
    split_at(buffer, None, 0, buffers.sizes[query % LEAF], buffers.k)
    for slot in range(buffers.k):
        radius = max(radius, buffer[slot])
    buffers.radii[query] = radius
