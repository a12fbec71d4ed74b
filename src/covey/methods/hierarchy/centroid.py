"""Centroid linkage. A union can be nearer to a third cluster than its parts, so order matters.

The closest pair always merges first. As in the matrix, each cluster remembers its nearest cluster
that is no younger, and looks again only if that has merged by the time its turn comes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.compute.kernel import kernel
from covey.compute.tiles import TILE, squared_distances, to_tiles
from covey.compute.vector import Vector, fma, lane_bits, load, lowest_bit, maximum, splat
from covey.methods.hierarchy.forest import Forest, centre_distance, centres, in_space_order, join
from covey.methods.hierarchy.rules import Merges, record, room_for_merges
from covey.methods.hierarchy.shortlists import find_shortlists

_GONE = 2**62
_VALUES_PER_CALL = 2**30


class _Queue(NamedTuple):
    """One entry per point, for the cluster that it names."""

    partners: Ints
    births: Ints
    # A tournament: the second half has each cluster's distance to its partner, and every earlier
    # entry i is the lesser of entries 2i and 2i + 1.
    gaps: Floats


class _Boxes(NamedTuple):
    lows: Floats  # as tiles, so that one vector measures TILE boxes
    highs: Floats


class _Index(NamedTuple):
    """The centres in k-d order. A union takes the place of its larger part."""

    clusters: Ints
    places: Ints  # the inverse of `clusters`
    tiles: Floats
    tile_boxes: _Boxes
    group_boxes: _Boxes  # a group is TILE tiles
    centre: Floats  # scratch, one row


def merge_centroids(forest: Forest) -> Iterator[Merges]:
    """Every merge, in order."""
    count = len(forest.points)
    clusters = np.arange(count)
    queue = _start_queue(forest, clusters)
    merges, done = room_for_merges(count - 1), 0
    while done < count - 1:
        index = _build_index(forest, clusters)
        rebuild_at = done + len(clusters) // 3 if len(clusters) > TILE**2 else count - 1
        searches = _VALUES_PER_CALL // index.tiles.size + 1
        while done < rebuild_at:
            done = _merge_closest(forest, queue, index, merges, (done, rebuild_at, searches))
        clusters = in_space_order(forest, clusters)
    yield merges


def _start_queue(forest: Forest, clusters: Ints) -> _Queue:
    lists, _ = find_shortlists(forest, clusters, 1)
    half = 1 << len(clusters).bit_length()
    gaps = np.full(2 * half, np.inf)
    gaps[half : half + len(clusters)] = lists.distances[:, 0]
    while half := half // 2:
        gaps[half : 2 * half] = np.minimum(*gaps[2 * half : 4 * half].reshape(-1, 2).T)
    return _Queue(lists.others.ravel(), np.zeros_like(clusters), gaps)


def _build_index(forest: Forest, clusters: Ints) -> _Index:
    places = np.empty(len(forest.points), np.int64)
    places[clusters] = np.arange(len(clusters))
    points = centres(forest, clusters)
    boxes = []
    for span in (TILE, TILE**2):
        firsts = np.arange(0, len(points), span)
        sides = (side.reduceat(points, firsts) for side in (np.minimum, np.maximum))
        boxes.append(_Boxes(*map(to_tiles, sides)))
    return _Index(clusters, places, to_tiles(points), boxes[0], boxes[1], points[:1].copy())


@kernel
def _merge_closest(
    forest: Forest, queue: _Queue, index: _Index, merges: Merges, run: tuple[int, int, int]
) -> int:
    step, stop, searches = run
    births, gaps = queue.births, queue.gaps
    half = len(gaps) // 2
    while step < stop and searches > 0:
        node = 1
        while node < half:
            node = 2 * node + (gaps[2 * node + 1] < gaps[2 * node])
        a = node - half
        b = queue.partners[a]
        if births[b] <= births[a]:
            if forest.sizes[b] > forest.sizes[a]:
                a, b = b, a
            record(merges, step, a, b, gaps[node])
            step += 1
            join(forest, a, b)
            births[a], births[b] = step, _GONE
            _set_gap(gaps, b, np.inf)
            _move_centres(forest, index, a, b)
        b = queue.partners[a] = _nearest_elder(forest, index, births, a)
        _set_gap(gaps, a, np.inf if b == a else centre_distance(forest, a, b))
        searches -= 1
    return step


@kernel(inline=True)
def _set_gap(gaps: Floats, cluster: int, gap: float) -> None:
    node = len(gaps) // 2 + cluster
    while node > 0 and gaps[node] != gap:
        gaps[node] = gap
        gap = min(gap, gaps[node ^ 1])
        node >>= 1


@kernel(inline=True)
def _move_centres(forest: Forest, index: _Index, kept: int, absorbed: int) -> None:
    place, vacated = index.places[kept], index.places[absorbed]
    index.tiles[vacated // TILE, 0, vacated % TILE] = np.inf
    for j in range(forest.points.shape[1]):
        value = forest.points[kept, j] + forest.offsets[kept, j]
        index.tiles[place // TILE, j, place % TILE] = value
        for boxes, box in (
            (index.tile_boxes, place // TILE),
            (index.group_boxes, place // TILE**2),
        ):
            at = (box // TILE, j, box % TILE)
            boxes.lows[at], boxes.highs[at] = (
                min(boxes.lows[at], value),
                max(boxes.highs[at], value),
            )


@kernel(inline=True)
def _nearest_elder(forest: Forest, index: _Index, births: Ints, a: int) -> int:
    """The nearest other cluster that is no younger than `a`, or `a` if there is none."""
    for j in range(forest.points.shape[1]):
        index.centre[0, j] = forest.points[a, j] + forest.offsets[a, j]
    home = index.places[a] // TILE
    nearest, best = _scan_tile(index, births, a, home, a, np.inf)
    regions = len(index.group_boxes.lows)
    for turn in range(regions):
        region = turn + home // TILE**2
        region -= regions * (region >= regions)
        to_groups = _to_boxes(index.group_boxes, region, index.centre)
        groups = lane_bits(to_groups < best)
        while groups:
            lane = _next_lane(groups, home // TILE % TILE)
            groups ^= 1 << lane
            group = region * TILE + lane
            to_tiles = _to_boxes(index.tile_boxes, group, index.centre)
            tiles = lane_bits(to_tiles < best)
            while tiles:
                tile = group * TILE + lowest_bit(tiles)
                if tile != home:
                    nearest, best = _scan_tile(index, births, a, tile, nearest, best)
                tiles &= (tiles - 1) & lane_bits(to_tiles < best)
            groups &= lane_bits(to_groups < best)
    return nearest


@kernel(inline=True)
def _next_lane(lanes: int, preferred: int) -> int:
    return preferred if lanes >> preferred & 1 else lowest_bit(lanes)


@kernel(inline=True)
def _scan_tile(
    index: _Index, births: Ints, a: int, tile: int, nearest: int, best: float
) -> tuple[int, float]:
    distances = squared_distances(index.tiles, tile, index.centre, 0)
    lanes = lane_bits(distances < best)
    while lanes:
        lane = lowest_bit(lanes)
        other = index.clusters[tile * TILE + lane]
        if other != a and births[other] <= births[a]:
            nearest, best = other, distances[lane]
        lanes &= (lanes - 1) & lane_bits(distances < best)
    return nearest, best


@kernel(inline=True)
def _to_boxes(boxes: _Boxes, tile: int, centre: Floats) -> Vector:
    sums = splat(0.0, TILE)
    for j in range(centre.shape[1]):
        below = load(boxes.lows, (tile, j, 0), TILE) - centre[0, j]
        above = centre[0, j] - load(boxes.highs, (tile, j, 0), TILE)
        gaps = maximum(maximum(below, above), 0.0)
        sums = fma(gaps, gaps, sums)
    return sums
