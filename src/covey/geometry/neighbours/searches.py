"""The two searches of the k-d tree: the k nearest points, and the weight within a radius."""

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
from covey.geometry.neighbours.kdtree import KDTree, exact_distance
from covey.geometry.neighbours.ranking import VACANT, Nearest, insert
from covey.geometry.neighbours.splits import LEAF
from covey.geometry.neighbours.walk import (
    CLOSED,
    Packet,
    Targets,
    block_queries,
    board,
    look_within,
    new_packet,
    next_tile,
    screen_tile,
    start_walk,
    sure_limit,
    take_closest,
)


class Queries(NamedTuple):
    values: Floats  # (queries, d), best with near ones together
    homes: Ints  # (queries,) a tile near each, which is searched first


class Tally(NamedTuple):
    weights: Floats  # (tiles * LEAF,) of each point
    radius: float
    enough: float  # the count for a point stops here
    totals: Floats  # (points,) the weight found
    sightings: Ints  # (points,) no fewer than the points found


def find_nearest(
    tree: KDTree, targets: Targets, queries: Queries, k: int, radius: float = np.inf
) -> Nearest:
    shape = (len(queries.homes), k)
    distances, points = np.empty(shape), np.empty(shape, np.int32)

    def search(start: int, stop: int) -> None:
        distances[start:stop], points[start:stop] = radius, VACANT
        asked = Queries(queries.values[start:stop], queries.homes[start:stop])
        found = Nearest(distances[start:stop], points[start:stop])
        _find_nearest(tree, targets, new_packet(tree), asked, found)

    map_blocks(search, len(distances), block_queries(tree, k))
    return Nearest(distances, points)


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
    tree: KDTree, targets: Targets, packet: Packet, queries: Queries, nearest: Nearest
) -> None:
    for first in range(0, len(queries.homes), LEAF):
        count = min(LEAF, len(queries.homes) - first)
        for lane in range(count):
            query = first + lane
            board(tree, packet, lane, queries.values, query)
            look_within(tree, packet, lane, nearest.distances[query, -1])
            _scan(tree, targets, queries.homes[query], packet, query, nearest)
        depth = start_walk(tree, packet, count)
        while depth:
            tile, lanes, depth = next_tile(tree, targets, packet, depth)
            while lanes:
                query = first + lowest_bit(lanes)
                lanes &= lanes - 1
                if tile != queries.homes[query]:
                    _scan(tree, targets, tile, packet, query, nearest)


@kernel(inline=True)
def _scan(
    tree: KDTree, targets: Targets, tile: int, packet: Packet, query: int, nearest: Nearest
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
        look_within(tree, packet, lane, nearest.distances[query, -1])
        packet.rivals[lane] = nearest.points[query, -1]


@kernel
def tally_weights(
    tree: KDTree, targets: Targets, packet: Packet, tally: Tally, start: int, stop: int
) -> None:
    """Add up the weight round each of the tree's own points from `start` to `stop`."""
    for first in range(start, stop, LEAF):
        count = min(LEAF, stop - first)
        for lane in range(count):
            board(tree, packet, lane, tree.points, first + lane)
            look_within(tree, packet, lane, tally.radius)
        depth = start_walk(tree, packet, count)
        while depth:
            tile, lanes, depth = next_tile(tree, targets, packet, depth)
            while lanes:
                _tally_tile(tree, targets, tile, packet, first + lowest_bit(lanes), tally)
                lanes &= lanes - 1


@kernel(inline=True)
def _tally_tile(
    tree: KDTree, targets: Targets, tile: int, packet: Packet, query: int, tally: Tally
) -> None:
    lane = query % LEAF
    screened = screen_tile(tree, targets, tile, packet, lane)
    hits = lane_bits(screened <= packet.limits[lane])
    if not hits:
        return
    tally.sightings[query] += count_bits(hits)
    certain = screened < sure_limit(tree, packet, lane, tally.radius)
    weights = load(tally.weights, tile * LEAF, LEAF)
    found = tally.totals[query] + total(select(certain, weights, splat(0.0, LEAF)))
    hits &= ~lane_bits(certain)
    while hits and found < tally.enough:
        point = tile * LEAF + lowest_bit(hits)
        hits &= hits - 1
        if exact_distance(tree, point, tree.points, query) <= tally.radius:
            found += tally.weights[point]
    tally.totals[query] = found
    if found >= tally.enough:
        packet.limits[lane] = CLOSED
