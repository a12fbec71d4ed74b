"""Sums of the distances from rows to whole clusters, with no matrix of distances ever held."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.compute.kernel import kernel
from covey.compute.metrics import METRICS
from covey.compute.threads import map_threads
from covey.compute.tile_groups import GROUP, store_group_distances
from covey.compute.tiles import TILE, aligned_empty, to_tiles
from covey.compute.vector import (
    Vector,
    load,
    minimum,
    select,
    splat,
    sqrt,
    store,
    total,
)
from covey.compute.vector_math import arcs
from covey.measures.members import Members

_MANHATTAN = METRICS.index("manhattan")
_COSINE = METRICS.index("cosine")
_HAVERSINE = METRICS.index("haversine")


class _Tally(NamedTuple):
    """What each row knows so far, as it meets all the rows in order of their clusters."""

    labels: Ints  # (n,) ascending
    bounds: Ints  # (k + 1,) where each cluster starts
    running: Floats  # (n,) the sum of distances to the cluster that the row is part way through
    own: Floats  # (n,) the mean distance to its own cluster
    nearest: Floats  # (n,) the least mean distance to another


def sums_to_runs(points: Floats, others: Floats, bounds: Ints, metric: str) -> Floats:
    """(runs, points): each point's total distance to each `others[bounds[r] : bounds[r + 1]]`.

    Both sets of rows are embedded for the metric, and `others` is float64.
    """
    tiles = to_tiles(points, padding=0.0)
    sums = np.empty((len(bounds) - 1, len(tiles) * TILE))
    _sum_runs(tiles, others, bounds, METRICS.index(metric), aligned_empty((GROUP, TILE)), sums)
    return sums[:, : len(points)]


def from_all_pairs(points: Floats, members: Members, metric: str) -> tuple[Floats, Floats]:
    """Each point's mean distance to its cluster, itself included, and to the nearest other one.

    `points` are embedded float64 rows, cluster after cluster. Each distance is computed once and
    serves both of its rows. Blocks i and j meet in round i + j, so no two threads share a block,
    and every row meets the others in order: it needs one running sum, not one per cluster.
    """
    n, columns = points.shape
    tiles = to_tiles(points, padding=0.0)
    padded = len(tiles) * TILE
    labels, bounds = np.full(padded, len(members.sizes)), members.bounds
    labels[:n] = members.labels
    tally = _Tally(labels, bounds, np.zeros(padded), np.zeros(padded), np.full(padded, np.inf))
    shortest, longest = (math.isqrt(work // (columns + 16)) for work in (2**22, 2**28))
    block = (min(max(n // 48, shortest), longest) // TILE + 1) * TILE
    count = math.ceil(n / block)

    def meet(round_: int, earlier: int) -> None:
        blocks = earlier * block, (round_ - earlier) * block, block
        scratch = aligned_empty((GROUP, TILE))
        _meet_blocks(tiles, points, tally, METRICS.index(metric), blocks, scratch)

    for round_ in range(2 * count - 1):
        map_threads(partial(meet, round_), range(max(round_ - count + 1, 0), round_ // 2 + 1))
    return tally.own[:n], tally.nearest[:n]


@kernel
def _sum_runs(
    tiles: Floats, points: Floats, bounds: Ints, metric: int, scratch: Floats, sums: Floats
) -> None:
    for tile in range(len(tiles)):
        for run in range(len(bounds) - 1):
            running = splat(0.0, TILE)
            for point in range(bounds[run], bounds[run + 1]):
                offset = (point - bounds[0]) % GROUP
                if offset == 0:
                    _measure_group(tiles[tile], points, point, metric, scratch)
                running += _distances(scratch, offset, metric)
            store(sums, (run, tile * TILE), running)


@kernel
def _meet_blocks(
    tiles: Floats,
    points: Floats,
    tally: _Tally,
    metric: int,
    blocks: tuple[int, int, int],  # where the earlier and the later one start, and their length
    scratch: Floats,
) -> None:
    """Lanes hold the rows of the later block, and the points of the earlier one pass by them."""
    earlier, later, length = blocks
    for start in range(later, min(later + length, len(points)), TILE):
        stop = min(earlier + length, start + TILE, len(points))
        running = load(tally.running, start, TILE)
        is_mid_cluster = start + TILE < tally.bounds[tally.labels[start] + 1]
        for first in range(earlier, stop, GROUP):
            _measure_group(tiles[start // TILE], points, first, metric, scratch)
            for point in range(first, min(first + GROUP, stop)):
                distances = _distances(scratch, point - first, metric)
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
def _measure_group(tile: Floats, points: Floats, first: int, metric: int, scratch: Floats) -> None:
    corner = np.int64(0), np.int64(0)
    store_group_distances(tile, points, first, metric == _MANHATTAN, scratch, corner)


@kernel(inline=True)
def _distances(scratch: Floats, offset: int, metric: int) -> Vector:
    """From each row of the tile to one point of the group that was just measured."""
    measured = load(scratch, (offset, 0), TILE)
    if metric == _MANHATTAN:
        return measured
    if metric == _COSINE:
        return measured * 0.5
    return arcs(sqrt(measured)) if metric == _HAVERSINE else sqrt(measured)
