"""Finds a cluster's nearest centre, among centres that move and vanish as clusters merge.

Centres lie in tiles in k-d order, under two levels of boxes that only ever grow. Tiles hold
float32, as scanning them is bound by memory, so they give lower bounds, and whatever those fail to
rule out is measured exactly.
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
from covey.geometry.float32_screen import UNDERFLOW, Screen, make_screen
from covey.geometry.tiles import TILE, to_tiles
from covey.methods.hierarchy.forest import Forest, centre_distance, centres

GONE = 2**62  # the birth of an absorbed cluster: later than any other

# Rounding moves a centre c by e < 2**-22 |c|, and (d - e)**2 >= d**2 (1 - m) - e**2 / m.
_MARGIN = 2.0**-10
_SLACK = 2.0**-44 / _MARGIN
_HUB_RATIO = 8
_TRAILS = 32
_TRAIL_POINTS = 16  # a smaller cluster moves too far at each merge to gain from a trail

_Found = tuple[int, float]  # the nearest so far, and its squared distance


class _Boxes(NamedTuple):
    lows: Floats  # as tiles, so that one vector measures TILE boxes
    highs: Floats


class _Trails(NamedTuple):
    """In many columns boxes rule out little, and a few large clusters absorb the rest one by one.

    Such a cluster barely moves, so its last distances, less the move, bound its next.
    """

    numbers: Ints  # each cluster's trail, or -1; sharing one only costs time
    ends: Floats  # (trails, d) where each last searched from
    reaches: Floats  # (trails,) how far away it found the nearest
    bounds: Floats  # (trails, places) not squared
    started: Ints  # (1,)


class CentreIndex(NamedTuple):
    births: Ints
    clusters: Ints  # at each place
    places: Ints  # of each cluster
    screen: Screen
    tile_boxes: _Boxes
    group_boxes: _Boxes  # a group is TILE tiles
    trails: _Trails
    centre: Floats  # (1, d) of the cluster that asks
    narrow_centre: Floats  # (d,) the same, on the screen


def index_centres(forest: Forest, clusters: Ints, births: Ints) -> CentreIndex:
    """`clusters` are in k-d order."""
    places = np.empty(len(forest.points), np.int64)
    places[clusters] = np.arange(len(clusters))
    points = centres(forest, clusters)
    screen = make_screen(points)
    screen.tiles[-1, 0, (len(points) - 1) % TILE + 1 :] = np.inf
    trails = _Trails(
        numbers=np.full(len(places), -1),
        ends=np.zeros((_TRAILS, points.shape[1])),
        reaches=np.zeros(_TRAILS),
        bounds=np.zeros((_TRAILS, len(screen.tiles) * TILE)),
        started=np.zeros(1, np.int64),
    )
    trails.bounds[:, len(points) :] = np.inf
    boxes = _box_runs(points, TILE), _box_runs(points, TILE**2)
    asker = points[:1].copy(), screen.factors[0].copy()
    return CentreIndex(births, clusters, places, screen, *boxes, trails, *asker)


def _box_runs(points: Floats, length: int) -> _Boxes:
    firsts = np.arange(0, len(points), length)
    return _Boxes(*(to_tiles(side.reduceat(points, firsts)) for side in (np.minimum, np.maximum)))


@kernel(inline=True)
def move_centres(forest: Forest, index: CentreIndex, kept: int, absorbed: int) -> None:
    place, vacated = index.places[kept], index.places[absorbed]
    index.screen.tiles[vacated // TILE, 0, vacated % TILE] = np.inf
    for trail in range(min(index.trails.started[0], _TRAILS)):
        index.trails.bounds[trail, place], index.trails.bounds[trail, vacated] = 0.0, np.inf
    _take_centre(forest, index, kept)
    for j in range(forest.points.shape[1]):
        index.screen.tiles[place // TILE, j, place % TILE] = index.narrow_centre[j]
        _widen(index.tile_boxes, place // TILE, j, index.centre[0, j])
        _widen(index.group_boxes, place // TILE**2, j, index.centre[0, j])


@kernel(inline=True)
def _take_centre(forest: Forest, index: CentreIndex, a: int) -> float:
    """Make `a` the cluster that asks. Returns the slack of its squared distances on the screen."""
    screen, squared = index.screen, 0.0
    for j in range(forest.points.shape[1]):
        index.centre[0, j] = forest.points[a, j] + forest.offsets[a, j]
        index.narrow_centre[j] = (index.centre[0, j] - screen.centre[j]) * screen.scale
        squared += index.narrow_centre[j] ** 2
    return squared * _SLACK + UNDERFLOW


@kernel(inline=True)
def _widen(boxes: _Boxes, box: int, column: int, value: float) -> None:
    at = (box // TILE, column, box % TILE)
    boxes.lows[at], boxes.highs[at] = min(boxes.lows[at], value), max(boxes.highs[at], value)


@kernel(inline=True)
def find_partner(forest: Forest, index: CentreIndex, a: int) -> int:
    """The nearest other cluster, or `a` if there is none.

    It passes over hubs, which are younger and far larger: they change at every merge, and their own
    searches have seen `a`.
    """
    columns, numbers, started = forest.points.shape[1], index.trails.numbers, index.trails.started
    slack = _take_centre(forest, index, a)
    if numbers[a] >= 0:
        return _search_by_trail(forest, index, a, slack)
    nearest, tiles_read = _search_by_boxes(forest, index, a, slack)
    # A trail costs about as much as reading two columns of every tile.
    if forest.counts[a] >= _TRAIL_POINTS and tiles_read * columns > 2 * len(index.screen.tiles):
        numbers[a] = started[0] % _TRAILS
        started[0] += 1
    return nearest


@kernel(inline=True)
def _search_by_boxes(forest: Forest, index: CentreIndex, a: int, slack: float) -> tuple[int, int]:
    """Starts from the cluster's own place at each level, since a near find rules out the most."""
    home, regions = index.places[a] // TILE, len(index.group_boxes.lows)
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
                distances = _to_tile(index, tile, slack)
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
        gaps = maximum(maximum(below, above), 0.0)
        sums = fma(gaps, gaps, sums)
    return sums * (1 - _MARGIN)


@kernel(inline=True)
def _to_tile(index: CentreIndex, tile: int, slack: float) -> Vector:
    screen, sums = index.screen, splat(np.float32(0), TILE)
    for j in range(len(index.narrow_centre)):
        gaps = load(screen.tiles, (tile, j, 0), TILE) - index.narrow_centre[j]
        sums = fma(gaps, gaps, sums)
    kept = 1 - _MARGIN - len(index.narrow_centre) * 2.0**-23
    return maximum(convert(sums, np.float64) * kept - slack, 0.0) * (1 / screen.scale**2)


@kernel(inline=True)
def _search_by_trail(forest: Forest, index: CentreIndex, a: int, slack: float) -> int:
    numbers, ends, reaches, bounds, _ = index.trails
    trail, moved = numbers[a], 0.0
    for j in range(ends.shape[1]):
        moved += (ends[trail, j] - index.centre[0, j]) ** 2
        ends[trail, j] = index.centre[0, j]
    moved = math.sqrt(moved)
    # The nearest is seldom much farther than last time, and assuming so spares most of the work.
    for limit in ((reaches[trail] + 2 * moved) ** 2, np.inf):
        found = (a, limit)
        for tile in range(len(index.screen.tiles)):
            near = maximum(load(bounds, (trail, tile * TILE), TILE) - moved, 0.0)
            store(bounds, (trail, tile * TILE), near)
            doubtful = lane_bits(near * near < found[1])
            if doubtful:
                _renew_bounds(forest, index, a, tile, doubtful, slack)
                near = load(bounds, (trail, tile * TILE), TILE)
                found = _try_lanes(forest, index, a, tile, near * near, found)
        if found[0] != a:
            break
        moved = 0.0
    reaches[trail] = math.sqrt(found[1])
    return found[0]


@kernel(inline=True)
def _renew_bounds(
    forest: Forest, index: CentreIndex, a: int, tile: int, lanes: int, slack: float
) -> None:
    bounds = index.trails.bounds[index.trails.numbers[a]]
    if count_bits(lanes) > TILE // 4:
        store(bounds, tile * TILE, sqrt(_to_tile(index, tile, slack)))
        return
    while lanes:
        place = tile * TILE + lowest_bit(lanes)
        lanes &= lanes - 1
        bounds[place] = math.sqrt(centre_distance(forest, a, index.clusters[place]))


@kernel(inline=True)
def _try_lanes(
    forest: Forest, index: CentreIndex, a: int, tile: int, distances: Vector, found: _Found
) -> _Found:
    lanes = lane_bits(distances < found[1])
    while lanes:
        other = index.clusters[tile * TILE + lowest_bit(lanes)]
        younger = index.births[other] > index.births[a]
        hub = younger and forest.counts[other] > _HUB_RATIO * forest.counts[a]
        if other != a and index.births[other] != GONE and not hub:
            distance = centre_distance(forest, a, other)
            if distance < found[1]:
                found = (other, distance)
        lanes &= (lanes - 1) & lane_bits(distances < found[1])
    return found
