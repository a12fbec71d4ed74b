"""Finds a cluster's nearest centre, among centres that move and vanish as clusters merge.

Centres lie in tiles in k-d order, under two levels of bounding boxes that only ever grow. Scanning
the tiles is limited by memory bandwidth, so they hold float32 and give lower bounds. Every centre
that the bounds cannot rule out is measured exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.vector import (
    Vector,
    convert,
    count_bits,
    fma,
    lane_bits,
    load,
    lowest_bit,
    maximum,
    splat,
    sqrt,
    store,
)
from covey.geometry.float32_screen import UNDERFLOW, Float32Screen, make_screen
from covey.geometry.tiles import TILE, to_tiles
from covey.methods.hierarchy.forest import Forest, centre_distance, centres

ABSORBED = 2**62  # in `births`, for a cluster that has merged into another

# Rounding moves a centre c by e < 2**-22 |c|, and (d - e)**2 >= d**2 (1 - m) - e**2 / m.
_MARGIN = 2.0**-10
_ERROR_RATE = 2.0**-44 / _MARGIN
_HUB_RATIO = 8  # searches skip a younger cluster with this many times as many points
_CACHES = 32
_LEAST_POINTS_TO_CACHE = 16  # a smaller cluster moves too far at each merge

_Found = tuple[int, float]  # the nearest so far, and its squared distance


class _Boxes(NamedTuple):
    lows: Floats  # as tiles, so that one vector measures TILE boxes
    highs: Floats


class _BoundCaches(NamedTuple):
    """Lower bounds on the distances from a few large clusters to all the others.

    In many columns boxes rule out little, and a few large clusters absorb the rest one by one. Such
    a centre barely moves, so by the triangle inequality its last distances bound its next ones.
    """

    numbers: Ints  # each cluster's cache, or -1; sharing one only costs time
    origins: Floats  # (caches, d) where each last searched from
    last_nearest: Floats  # (caches,) how far away it found the nearest
    bounds: Floats  # (caches, slots) not squared
    started: Ints  # (1,)


class CentreIndex(NamedTuple):
    births: Ints  # the merge that made each cluster, counting from 1; 0 for a single point
    clusters: Ints  # at each slot
    slots: Ints  # of each cluster
    screen: Float32Screen
    tile_boxes: _Boxes
    group_boxes: _Boxes  # a group is TILE tiles
    caches: _BoundCaches
    centre: Floats  # (1, d) the query cluster's centre
    screened_centre: Floats  # (d,) the same, on the screen


def index_centres(forest: Forest, clusters: Ints, births: Ints) -> CentreIndex:
    """`clusters` are in k-d order."""
    slots = np.empty(len(forest.points), np.int64)
    slots[clusters] = np.arange(len(clusters))
    points = centres(forest, clusters)
    screen = make_screen(points)
    screen.tiles[-1, 0, (len(points) - 1) % TILE + 1 :] = np.inf
    caches = _BoundCaches(
        numbers=np.full(len(slots), -1),
        origins=np.zeros((_CACHES, points.shape[1])),
        last_nearest=np.zeros(_CACHES),
        bounds=np.zeros((_CACHES, len(screen.tiles) * TILE)),
        started=np.zeros(1, np.int64),
    )
    caches.bounds[:, len(points) :] = np.inf
    boxes = _box_runs(points, TILE), _box_runs(points, TILE**2)
    query = points[:1].copy(), screen.factors[0].copy()
    return CentreIndex(births, clusters, slots, screen, *boxes, caches, *query)


def _box_runs(points: Floats, length: int) -> _Boxes:
    firsts = np.arange(0, len(points), length)
    return _Boxes(*(to_tiles(side.reduceat(points, firsts)) for side in (np.minimum, np.maximum)))


@kernel(inline=True)
def move_centres(forest: Forest, index: CentreIndex, kept: int, absorbed: int) -> None:
    slot, vacated = index.slots[kept], index.slots[absorbed]
    index.screen.tiles[vacated // TILE, 0, vacated % TILE] = np.inf
    for cache in range(min(index.caches.started[0], _CACHES)):
        index.caches.bounds[cache, slot], index.caches.bounds[cache, vacated] = 0.0, np.inf
    _set_query(forest, index, kept)
    for j in range(forest.points.shape[1]):
        index.screen.tiles[slot // TILE, j, slot % TILE] = index.screened_centre[j]
        _widen(index.tile_boxes, slot // TILE, j, index.centre[0, j])
        _widen(index.group_boxes, slot // TILE**2, j, index.centre[0, j])


@kernel(inline=True)
def _set_query(forest: Forest, index: CentreIndex, a: int) -> float:
    """Make `a` the query. Returns the absolute error of its squared distances on the screen."""
    screen, squared = index.screen, 0.0
    for j in range(forest.points.shape[1]):
        index.centre[0, j] = forest.points[a, j] + forest.offsets[a, j]
        index.screened_centre[j] = (index.centre[0, j] - screen.centre[j]) * screen.scale
        squared += index.screened_centre[j] ** 2
    return squared * _ERROR_RATE + UNDERFLOW


@kernel(inline=True)
def _widen(boxes: _Boxes, box: int, column: int, value: float) -> None:
    at = (box // TILE, column, box % TILE)
    boxes.lows[at], boxes.highs[at] = min(boxes.lows[at], value), max(boxes.highs[at], value)


@kernel(inline=True)
def find_partner(forest: Forest, index: CentreIndex, a: int) -> int:
    """The nearest other cluster, or `a` if there is none.

    It skips clusters that are younger and far larger. They change at nearly every merge, and their
    own searches have already considered `a`.
    """
    columns, numbers, started = forest.points.shape[1], index.caches.numbers, index.caches.started
    error = _set_query(forest, index, a)
    if numbers[a] >= 0:
        return _search_by_cache(forest, index, a, error)
    nearest, tiles_read = _search_by_boxes(forest, index, a, error)
    # A cache costs about as much as reading two columns of every tile.
    is_slow = tiles_read * columns > 2 * len(index.screen.tiles)
    if is_slow and forest.counts[a] >= _LEAST_POINTS_TO_CACHE:
        numbers[a] = started[0] % _CACHES
        started[0] += 1
    return nearest


@kernel(inline=True)
def _search_by_boxes(forest: Forest, index: CentreIndex, a: int, error: float) -> tuple[int, int]:
    """Starts from the cluster's own slot at each level, since a near result rules out the most."""
    home, regions = index.slots[a] // TILE, len(index.group_boxes.lows)
    found, tiles_read = (a, np.inf), 0
    for turn in range(regions):
        region = turn + home // TILE**2
        region -= regions * (region >= regions)
        to_groups = _to_boxes(index.group_boxes, region, index.centre)
        groups = lane_bits(to_groups < found[1])
        while groups:
            group = region * TILE + _next_lane(groups, home // TILE % TILE)
            to_tiles = _to_boxes(index.tile_boxes, group, index.centre)
            tiles = lane_bits(to_tiles < found[1])
            while tiles:
                tile = group * TILE + _next_lane(tiles, home % TILE)
                distances = _to_tile(index, tile, error)
                found = _try_lanes(forest, index, a, tile, distances, found)
                tiles_read += 1
                tiles &= ~(1 << tile % TILE) & lane_bits(to_tiles < found[1])
            groups &= ~(1 << group % TILE) & lane_bits(to_groups < found[1])
    return found[0], tiles_read


@kernel(inline=True)
def _next_lane(lanes: int, preferred: int) -> int:
    return preferred if lanes >> preferred & 1 else lowest_bit(lanes)


@kernel(inline=True)
def _to_boxes(boxes: _Boxes, tile: int, centre: Floats) -> Vector:
    sums = splat(0.0, TILE)
    for j in range(centre.shape[1]):
        below = load(boxes.lows, (tile, j, 0), TILE) - centre[0, j]
        above = centre[0, j] - load(boxes.highs, (tile, j, 0), TILE)
        differences = maximum(maximum(below, above), 0.0)
        sums = fma(differences, differences, sums)
    return sums * (1 - _MARGIN)


@kernel(inline=True)
def _to_tile(index: CentreIndex, tile: int, error: float) -> Vector:
    screen, sums = index.screen, splat(np.float32(0), TILE)
    for j in range(len(index.screened_centre)):
        differences = load(screen.tiles, (tile, j, 0), TILE) - index.screened_centre[j]
        sums = fma(differences, differences, sums)
    kept = 1 - _MARGIN - len(index.screened_centre) * 2.0**-23
    return maximum(convert(sums, np.float64) * kept - error, 0.0) * (1 / screen.scale**2)


@kernel(inline=True)
def _search_by_cache(forest: Forest, index: CentreIndex, a: int, error: float) -> int:
    numbers, origins, last_nearest, bounds, _ = index.caches
    cache, moved = numbers[a], 0.0
    for j in range(origins.shape[1]):
        moved += (origins[cache, j] - index.centre[0, j]) ** 2
        origins[cache, j] = index.centre[0, j]
    moved = math.sqrt(moved)
    # The nearest is seldom much farther than last time, so that limit is tried first.
    for limit in ((last_nearest[cache] + 2 * moved) ** 2, np.inf):
        found = (a, limit)
        for tile in range(len(index.screen.tiles)):
            near = maximum(load(bounds, (cache, tile * TILE), TILE) - moved, 0.0)
            store(bounds, (cache, tile * TILE), near)
            candidates = lane_bits(near * near < found[1])
            if candidates:
                _renew_bounds(forest, index, a, tile, candidates, error)
                near = load(bounds, (cache, tile * TILE), TILE)
                found = _try_lanes(forest, index, a, tile, near * near, found)
        if found[0] != a:
            break
        moved = 0.0
    last_nearest[cache] = math.sqrt(found[1])
    return found[0]


@kernel(inline=True)
def _renew_bounds(
    forest: Forest, index: CentreIndex, a: int, tile: int, lanes: int, error: float
) -> None:
    bounds = index.caches.bounds[index.caches.numbers[a]]
    if count_bits(lanes) > TILE // 4:
        store(bounds, tile * TILE, sqrt(_to_tile(index, tile, error)))
        return
    while lanes:
        slot = tile * TILE + lowest_bit(lanes)
        lanes &= lanes - 1
        bounds[slot] = math.sqrt(centre_distance(forest, a, index.clusters[slot]))


@kernel(inline=True)
def _try_lanes(
    forest: Forest, index: CentreIndex, a: int, tile: int, distances: Vector, found: _Found
) -> _Found:
    lanes = lane_bits(distances < found[1])
    while lanes:
        other = index.clusters[tile * TILE + lowest_bit(lanes)]
        younger = index.births[other] > index.births[a]
        hub = younger and forest.counts[other] > _HUB_RATIO * forest.counts[a]
        if other != a and index.births[other] != ABSORBED and not hub:
            distance = centre_distance(forest, a, other)
            if distance < found[1]:
                found = (other, distance)
        lanes &= (lanes - 1) & lane_bits(distances < found[1])
    return found
