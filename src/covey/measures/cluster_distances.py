"""Sums of the distances from rows to whole clusters, with no matrix of distances ever held."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks, map_threads
from covey.core.vector import (
    Vector,
    lane_bits,
    load,
    minimum,
    select,
    splat,
    sqrt,
    store,
    total,
)
from covey.core.vector_math import arcs
from covey.geometry.metrics import METRICS
from covey.geometry.tile_groups import GROUP, HALF_TILE, group_distances
from covey.geometry.tiles import TILE, aligned_empty, to_tiles
from covey.measures.members import Members

SAFETY = 1e-9  # widens each bound by more than rounding can move it

_BATCH = 4 * GROUP  # points measured before any is added up, so that their roots overlap other work
_EUCLIDEAN = METRICS.index("euclidean")
_MANHATTAN = METRICS.index("manhattan")
_HAVERSINE = METRICS.index("haversine")


class _Tally(NamedTuple):
    """What each row knows so far, as it meets all the rows in order of their clusters."""

    labels: Ints  # (n,) ascending
    bounds: Ints  # (k + 1,) where each cluster starts
    running: Floats  # (n,) the sum of distances to the cluster that the row is part way through
    own: Floats  # (n,) the mean distance to its own cluster
    nearest: Floats  # (n,) the least mean distance to another

    @classmethod
    def start(cls, members: Members) -> "_Tally":
        padded = members.count + -members.count % TILE
        labels = np.full(padded, len(members.sizes))
        labels[: members.count] = members.labels
        sums = np.zeros(padded), np.zeros(padded), np.full(padded, np.inf)
        return cls(labels, members.bounds, *sums)


class Balls(NamedTuple):
    """Clusters, with bounds on the mean distance to each from the distance to its centre."""

    points: Floats  # cluster after cluster
    bounds: Ints  # (k + 1,) where each starts
    centres: Floats
    below: Floats  # (k,) the most by which the mean can fall short of that distance
    above: Floats  # (k,) and exceed it


def sums_to_runs(points: Floats, others: Floats, bounds: Ints, metric: str) -> Floats:
    """(runs, points): each point's total distance to each `others[bounds[r] : bounds[r + 1]]`.

    Both sets of rows are embedded for the metric, and `others` is float64. Cosine distances come
    doubled, as the squared distances between embedded rows.
    """
    tiles = to_tiles(points, padding=0.0)
    sums = np.empty((len(bounds) - 1, len(tiles) * TILE))
    _sum_runs(tiles, others, bounds, METRICS.index(metric), aligned_empty((_BATCH, TILE)), sums)
    return sums[:, : len(points)]


def from_all_pairs(points: Floats, members: Members, metric: str) -> tuple[Floats, Floats]:
    """Each point's mean distance to its cluster, itself included, and to the nearest other one.

    `points` are embedded float64 rows, cluster after cluster. Each distance is computed once and
    serves both of its rows. Blocks i and j meet in round i + j, so no two threads share a block,
    and every row meets the others in order: it needs one running sum, not one per cluster.
    """
    n, columns = points.shape
    tiles = to_tiles(points, padding=0.0)
    tally = _Tally.start(members)
    shortest, longest = (math.isqrt(work // (columns + 16)) for work in (2**22, 2**28))
    block = (min(max(n // 48, shortest), longest) // TILE + 1) * TILE
    count = math.ceil(n / block)

    def meet(round_: int, earlier: int) -> None:
        blocks = earlier * block, (round_ - earlier) * block, block
        scratch = aligned_empty((_BATCH, TILE))
        _meet_blocks(tiles, points, tally, METRICS.index(metric), blocks, scratch)

    for round_ in range(2 * count - 1):
        map_threads(partial(meet, round_), range(max(round_ - count + 1, 0), round_ // 2 + 1))
    return tally.own[:n], tally.nearest[:n]


class NearClusters:
    """As `from_all_pairs`, but each tile of rows passes over clusters that are too far away.

    The rows are measured against `others`: themselves, or some of each cluster.
    """

    def __init__(self, points: Floats, members: Members, others: Balls, metric: str) -> None:
        self._tally = _Tally.start(members)._replace(bounds=others.bounds)
        self._tiles, self._count = to_tiles(points, padding=0.0), len(points)
        self._targets = others, METRICS.index(metric)
        self._block = 1 + 2**26 // (len(others.points) * (points.shape[1] + 16))

    def distances_per_row(self) -> float:
        """An estimate, from a few tiles."""
        trial = np.arange(0, len(self._tiles), len(self._tiles) // 16 + 1)
        return self._visit(trial) / len(trial)

    def own_and_nearest(self) -> tuple[Floats, Floats]:
        map_blocks(lambda *run: self._visit(np.arange(*run)), len(self._tiles), self._block)
        return self._tally.own[: self._count], self._tally.nearest[: self._count]

    def _visit(self, chosen: Ints) -> int:
        floors = np.empty((len(self._tally.bounds) - 1, TILE))
        scratch = aligned_empty((_BATCH, TILE))
        return _meet_near(self._tiles, chosen, self._targets, self._tally, floors, scratch)


@kernel
def _sum_runs(
    tiles: Floats, points: Floats, bounds: Ints, metric: int, scratch: Floats, sums: Floats
) -> None:
    for tile in range(len(tiles)):
        for run in range(len(bounds) - 1):
            others = points[bounds[run] : bounds[run + 1]]
            store(sums, (run, tile * TILE), _sum_to(tiles[tile], others, metric, scratch))


@kernel
def _meet_near(
    tiles: Floats,
    chosen: Ints,
    targets: tuple[Balls, int],  # the clusters and the metric
    tally: _Tally,
    floors: Floats,
    scratch: Floats,
) -> int:
    """Returns how many points and centres the chosen tiles met."""
    balls, metric = targets
    met = len(chosen) * len(floors)
    for tile in chosen:
        labels = load(tally.labels, tile * TILE, TILE)
        ceiling = splat(np.inf, TILE)
        for first in range(0, len(floors), _BATCH):
            _measure(tiles[tile], balls.centres[first : first + _BATCH], metric, scratch)
            for cluster in range(first, min(first + _BATCH, len(floors))):
                span = load(scratch, (cluster - first, 0), TILE)
                store(floors, (cluster, 0), span - balls.below[cluster])
                most = select(labels == cluster, np.inf, span + balls.above[cluster])
                ceiling = minimum(ceiling, most)
        ceiling *= 1 + SAFETY
        for cluster in range(len(floors)):
            if lane_bits((load(floors, (cluster, 0), TILE) <= ceiling) | (labels == cluster)):
                others = balls.points[balls.bounds[cluster] : balls.bounds[cluster + 1]]
                sums = _sum_to(tiles[tile], others, metric, scratch)
                _finish_cluster_for_tile(tally, tile * TILE, cluster, sums)
                met += len(others)
    return met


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
        is_plain_tile = _is_mid_cluster(tally, start, start + TILE)
        for first in range(earlier, stop, _BATCH):
            end = min(first + _BATCH, stop)
            _measure(tiles[start // TILE], points[first:end], metric, scratch)
            if end <= start and _is_mid_cluster(tally, first, end) and is_plain_tile:
                their_sums = tally.running[first:end]
                for offset in range(len(their_sums)):
                    distances = _distances(scratch, offset, metric)
                    running += distances
                    their_sums[offset] += total(distances)
                continue
            for point in range(first, end):
                distances = _distances(scratch, point - first, metric)
                running += distances
                if not _is_mid_cluster(tally, point, point + 1):
                    _finish_cluster_for_tile(tally, start, tally.labels[point], running)
                    running = splat(0.0, TILE)
                if point < start:  # or else it has a lane of its own in this tile
                    _add_by_cluster(tally, point, start, distances)
        store(tally.running, start, running)


@kernel(inline=True)
def _is_mid_cluster(tally: _Tally, start: int, stop: int) -> bool:
    """Whether no cluster ends with any of these rows."""
    return stop < tally.bounds[tally.labels[start] + 1]


@kernel(inline=True)
def _finish_cluster_for_tile(tally: _Tally, start: int, cluster: int, sums: Vector) -> None:
    means = sums / (tally.bounds[cluster + 1] - tally.bounds[cluster])
    is_own = load(tally.labels, start, TILE) == cluster
    nearest = load(tally.nearest, start, TILE)
    store(tally.own, start, select(is_own, means, load(tally.own, start, TILE)))
    store(tally.nearest, start, select(is_own, nearest, minimum(means, nearest)))


@kernel(inline=True)
def _add_by_cluster(tally: _Tally, point: int, start: int, distances: Vector) -> None:
    """Tally one point's distances to a tile, in which any number of clusters may end."""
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
def _sum_to(tile: Floats, others: Floats, metric: int, scratch: Floats) -> Vector:
    sums = splat(0.0, TILE)
    for first in range(0, len(others), _BATCH):
        batch = others[first : first + _BATCH]
        _measure(tile, batch, metric, scratch)
        for offset in range(len(batch)):
            sums += _distances(scratch, offset, metric)
    return sums


@kernel(inline=True)
def _measure(tile: Floats, batch: Floats, metric: int, scratch: Floats) -> None:
    """Fill `scratch` with distances between embedded points, squared for the cosine metric."""
    for first in range(0, len(batch), GROUP):
        for lane in range(0, TILE, HALF_TILE):
            a, b, c, d = group_distances(tile, lane, batch, first, metric == _MANHATTAN)
            if metric in (_EUCLIDEAN, _HAVERSINE):
                a, b, c, d = sqrt(a), sqrt(b), sqrt(c), sqrt(d)
            store(scratch, (first, lane), a)
            store(scratch, (first + 1, lane), b)
            store(scratch, (first + 2, lane), c)
            store(scratch, (first + 3, lane), d)


@kernel(inline=True)
def _distances(scratch: Floats, offset: int, metric: int) -> Vector:
    """From each row of the tile to one point of the batch. Cosine ones come doubled."""
    measured = load(scratch, (offset, 0), TILE)
    return arcs(measured) if metric == _HAVERSINE else measured
