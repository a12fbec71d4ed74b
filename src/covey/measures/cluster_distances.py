"""Sums of the distances from rows to whole clusters, with no matrix of distances ever held."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.compute.kernel import kernel
from covey.compute.metrics import METRICS
from covey.compute.threads import map_threads
from covey.compute.tile_pairs import manhattan_distances_to_two, squared_distances_to_two
from covey.compute.tiles import TILE, to_tiles
from covey.compute.vector import (
    Vector,
    fma,
    load,
    maximum,
    minimum,
    select,
    splat,
    sqrt,
    store,
    total,
)

_MANHATTAN = METRICS.index("manhattan")
_COSINE = METRICS.index("cosine")
_HAVERSINE = METRICS.index("haversine")
# Taylor's series for arcsin(x) / x in x**2, highest term first: exact to rounding up to x = 1/2.
_ARCSINE = tuple(math.comb(2 * i, i) / 4**i / (2 * i + 1) for i in reversed(range(23)))


class _Tally(NamedTuple):
    """What each row knows so far, as it meets all the rows in order of their clusters."""

    labels: Ints  # (n,) ascending
    bounds: Ints  # (k + 1,) where each cluster starts
    running: Floats  # (n,) the sum of distances to the cluster that the row is part way through
    own: Floats  # (n,) the mean distance to its own cluster
    nearest: Floats  # (n,) the least mean distance to another


def sums_to_groups(points: Floats, others: Floats, bounds: Ints, metric: str) -> Floats:
    """(groups, points): each point's total distance to each `others[bounds[g] : bounds[g + 1]]`.

    Both sets of rows are embedded for the metric, and `others` is float64.
    """
    tiles = to_tiles(points, padding=0.0)
    sums = np.empty((len(bounds) - 1, len(tiles) * TILE))
    _sum_groups(tiles, others, bounds, METRICS.index(metric), sums)
    return sums[:, : len(points)]


def own_and_nearest(points: Floats, sizes: Ints, metric: str) -> tuple[Floats, Floats]:
    """Each point's mean distance to its cluster, itself included, and to the nearest other one.

    `points` are embedded float64 rows, cluster after cluster. Each distance is computed once and
    serves both of its rows. Blocks i and j meet in round i + j, so no two threads share a block,
    and every row meets the others in order: it needs one running sum, not one per cluster.
    """
    n, columns = points.shape
    tiles = to_tiles(points, padding=0.0)
    padded = len(tiles) * TILE
    labels = np.full(padded, len(sizes))
    labels[:n] = np.arange(len(sizes)).repeat(sizes)
    bounds = np.concatenate([[0], sizes.cumsum()])
    tally = _Tally(labels, bounds, np.zeros(padded), np.zeros(padded), np.full(padded, np.inf))
    shortest, longest = (math.isqrt(work // (columns + 16)) for work in (2**22, 2**28))
    block = (min(max(n // 48, shortest), longest) // TILE + 1) * TILE
    count = math.ceil(n / block)

    def meet(round_: int, earlier: int) -> None:
        _meet_blocks(tiles, points, tally, METRICS.index(metric), block, earlier, round_ - earlier)

    for round_ in range(2 * count - 1):
        map_threads(partial(meet, round_), range(max(round_ - count + 1, 0), round_ // 2 + 1))
    return tally.own[:n], tally.nearest[:n]


@kernel
def _sum_groups(tiles: Floats, points: Floats, bounds: Ints, metric: int, sums: Floats) -> None:
    for tile in range(len(tiles)):
        for group in range(len(bounds) - 1):
            running = splat(0.0, TILE)
            stop = bounds[group + 1]
            for point in range(bounds[group], stop, 2):
                first, second = _distances_to_two(tiles, tile, points, point, metric)
                running += first + second if point + 1 < stop else first
            store(sums, (group, tile * TILE), running)


@kernel
def _meet_blocks(
    tiles: Floats, points: Floats, tally: _Tally, metric: int, block: int, earlier: int, later: int
) -> None:
    """Lanes hold the rows of the later block, and the points of the earlier one pass by them."""
    for start in range(later * block, min((later + 1) * block, len(points)), TILE):
        stop = min((earlier + 1) * block, start + TILE, len(points))
        running = load(tally.running, start, TILE)
        is_mid_cluster = start + TILE < tally.bounds[tally.labels[start] + 1]
        for pair in range(earlier * block, stop, 2):
            first, second = _distances_to_two(tiles, start // TILE, points, pair, metric)
            for point in range(pair, min(pair + 2, stop)):
                distances = first if point == pair else second
                running += distances
                if point + 1 == tally.bounds[tally.labels[point] + 1]:
                    _finish_cluster_for_tile(tally, start, tally.labels[point], running)
                    running = splat(0.0, TILE)
                if point >= start:  # it has a lane of its own in this tile
                    continue
                if is_mid_cluster:
                    tally.running[point] += total(distances)
                else:
                    _add_by_cluster(tally, point, start, distances)
        store(tally.running, start, running)


@kernel(inline=True)
def _finish_cluster_for_tile(tally: _Tally, start: int, cluster: int, sums: Vector) -> None:
    means = sums / (tally.bounds[cluster + 1] - tally.bounds[cluster])
    is_own = load(tally.labels, start, TILE) == cluster
    nearest = load(tally.nearest, start, TILE)
    store(tally.own, start, select(is_own, means, load(tally.own, start, TILE)))
    store(tally.nearest, start, select(is_own, nearest, minimum(means, nearest)))


@kernel(inline=True)
def _add_by_cluster(tally: _Tally, point: int, start: int, distances: Vector) -> None:
    """Tally one point's distances to a tile in which at least one cluster ends."""
    labels = load(tally.labels, start, TILE)
    for cluster in range(labels[0], min(labels[TILE - 1] + 1, len(tally.bounds) - 1)):
        tally.running[point] += total(select(labels == cluster, distances, splat(0.0, TILE)))
        if tally.bounds[cluster + 1] <= start + TILE:
            mean = tally.running[point] / (tally.bounds[cluster + 1] - tally.bounds[cluster])
            tally.running[point] = 0.0
            if cluster == tally.labels[point]:
                tally.own[point] = mean
            elif mean < tally.nearest[point]:
                tally.nearest[point] = mean


@kernel(inline=True)
def _distances_to_two(
    tiles: Floats, tile: int, points: Floats, point: int, metric: int
) -> tuple[Vector, Vector]:
    if metric == _MANHATTAN:
        return manhattan_distances_to_two(tiles, tile, points, point)
    first, second = squared_distances_to_two(tiles, tile, points, point)
    if metric == _COSINE:
        return first * 0.5, second * 0.5
    if metric == _HAVERSINE:
        return _arcs(sqrt(first)), _arcs(sqrt(second))
    return sqrt(first), sqrt(second)


@kernel(inline=True)
def _arcs(chords: Vector) -> Vector:
    """The angles that chords of the unit sphere span: 2 * arcsin(chord / 2)."""
    is_long = chords > 1.0
    # arcsin(x) = pi/2 - 2 * arcsin(sqrt((1 - x) / 2)) brings the long ones into the series' range.
    sines = select(is_long, sqrt(maximum(0.5 - chords * 0.25, 0.0)), chords * 0.5)
    series = splat(0.0, TILE)
    for coefficient in _ARCSINE:
        series = fma(series, sines * sines, coefficient)
    halves = series * sines
    return select(is_long, math.pi - 4.0 * halves, 2.0 * halves)
