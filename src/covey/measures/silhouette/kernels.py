"""Kernels that sum the distances from rows to whole clusters, without storing any of them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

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
from covey.geometry.metrics import Metric
from covey.geometry.tiles import GROUP, HALF_TILE, TILE, aligned_empty, group_distances, to_tiles
from covey.measures.members import Members

BOUND_MARGIN = 1e-9  # widens each bound by more than rounding can move it

_BATCH = 4 * GROUP  # points measured together, so that their square roots overlap other work
# The kernels give these metrics as squared distances between embedded rows. A constant factor makes
# no difference to a silhouette.
SQUARED_METRICS = ("sqeuclidean", "cosine", "correlation")
_SQUARED, _MANHATTAN, _HAVERSINE = range(3)
_EUCLIDEAN = None  # a type of its own, so that the usual metric compiles without the others' code
_Code = int | None
_CODES: dict[Any, _Code] = {
    **dict.fromkeys(SQUARED_METRICS, _SQUARED),
    "euclidean": _EUCLIDEAN,
    "manhattan": _MANHATTAN,
    "haversine": _HAVERSINE,
}


class _RunningSums(NamedTuple):
    """Each row's results so far, as it is compared with all the rows, cluster after cluster."""

    labels: Ints  # (n,) ascending
    bounds: Ints  # (k + 1,) where each cluster starts
    running: Floats  # (n,) the sum of distances to the cluster that the row is part way through
    own: Floats  # (n,) the mean distance to its own cluster
    nearest: Floats  # (n,) the least mean distance to another

    @classmethod
    def start(cls, members: Members) -> "_RunningSums":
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
    below: Floats  # (k,) the most by which the mean can be below that distance
    above: Floats  # (k,) and above it


def sums_to_runs(points: Floats, others: Floats, bounds: Ints, metric: Metric) -> Floats:
    """(runs, points): each point's total distance to each `others[bounds[r] : bounds[r + 1]]`.

    Both sets of rows are embedded for the metric, and `others` is float64.
    """
    tiles = to_tiles(points, padding=0.0)
    sums = np.empty((len(bounds) - 1, len(tiles) * TILE))
    _sum_runs(tiles, others, bounds, _CODES[metric], aligned_empty((_BATCH, TILE)), sums)
    return sums[:, : len(points)]


def from_all_pairs(points: Floats, members: Members, metric: Metric) -> tuple[Floats, Floats]:
    """Each point's mean distance to its cluster, itself included, and to the nearest other one.

    `points` are embedded float64 rows, cluster after cluster. Each distance is computed once and
    serves both of its rows. A row sees the others in order, so it needs only one running sum.
    """
    n, columns = points.shape
    tiles = to_tiles(points, padding=0.0)
    state = _RunningSums.start(members)
    shortest, longest = (math.isqrt(work // (columns + 16)) for work in (2**22, 2**28))
    block = (min(max(n // 48, shortest), longest) // TILE + 1) * TILE

    def measure_pair(earlier: int, later: int) -> None:
        scratch = aligned_empty((_BATCH, TILE))
        _measure_block_pair(tiles, points, state, _CODES[metric], (earlier, later, block), scratch)

    map_block_pairs(measure_pair, n, block)
    return state.own[:n], state.nearest[:n]


def map_block_pairs(task: Callable[[int, int], None], count: int, block: int) -> None:
    """`task(earlier, later)` for the starts of every two blocks, and of each block with itself.

    Blocks i and j meet in round i + j. So no two threads share a block, and each block meets the
    others in ascending order.
    """
    starts = range(0, count, block)
    for round_ in range(2 * len(starts) - 1):
        earlier = range(max(round_ - len(starts) + 1, 0), round_ // 2 + 1)
        map_threads(lambda pair: task(*pair), [(starts[i], starts[round_ - i]) for i in earlier])


class PrunedSearch:
    """As `from_all_pairs`, but each tile of rows skips the clusters that cannot be nearest.

    The rows are measured against `others`: themselves, or some of each cluster.
    """

    def __init__(self, points: Floats, members: Members, others: Balls, metric: Metric) -> None:
        self._sums = _RunningSums.start(members)._replace(bounds=others.bounds)
        self._tiles, self._count = to_tiles(points, padding=0.0), len(points)
        self._targets = others, _CODES[metric]
        self._block = 1 + 2**26 // (len(others.points) * (points.shape[1] + 16))

    def distances_per_row(self) -> float:
        """An estimate, from a few tiles."""
        trial = np.arange(0, len(self._tiles), len(self._tiles) // 16 + 1)
        return self._visit(trial) / len(trial)

    def own_and_nearest(self) -> tuple[Floats, Floats]:
        map_blocks(lambda *run: self._visit(np.arange(*run)), len(self._tiles), self._block)
        return self._sums.own[: self._count], self._sums.nearest[: self._count]

    def _visit(self, chosen: Ints) -> int:
        lower_bounds = np.empty((len(self._sums.bounds) - 1, TILE))
        scratch = aligned_empty((_BATCH, TILE))
        return _measure_unpruned(
            self._tiles, chosen, self._targets, self._sums, lower_bounds, scratch
        )


@kernel
def _sum_runs(
    tiles: Floats, points: Floats, bounds: Ints, metric: _Code, scratch: Floats, sums: Floats
) -> None:
    for tile in range(len(tiles)):
        for run in range(len(bounds) - 1):
            others = points[bounds[run] : bounds[run + 1]]
            store(sums, (run, tile * TILE), _sum_to(tiles[tile], others, metric, scratch))


@kernel
def _measure_unpruned(
    tiles: Floats,
    chosen: Ints,
    targets: tuple[Balls, _Code],  # the clusters and the metric
    state: _RunningSums,
    lower_bounds: Floats,
    scratch: Floats,
) -> int:
    """Returns how many points and centres the chosen tiles were compared with."""
    balls, metric = targets
    measured = len(chosen) * len(lower_bounds)
    for tile in chosen:
        labels = load(state.labels, tile * TILE, TILE)
        upper_bound = splat(np.inf, TILE)
        for first in range(0, len(lower_bounds), _BATCH):
            _measure(tiles[tile], balls.centres[first : first + _BATCH], metric, scratch)
            for cluster in range(first, min(first + _BATCH, len(lower_bounds))):
                to_centre = load(scratch, (cluster - first, 0), TILE)
                store(lower_bounds, (cluster, 0), to_centre - balls.below[cluster])
                most = select(labels == cluster, np.inf, to_centre + balls.above[cluster])
                upper_bound = minimum(upper_bound, most)
        upper_bound *= 1 + BOUND_MARGIN
        for cluster in range(len(lower_bounds)):
            may_be_nearest = load(lower_bounds, (cluster, 0), TILE) <= upper_bound
            if lane_bits(may_be_nearest | (labels == cluster)):
                others = balls.points[balls.bounds[cluster] : balls.bounds[cluster + 1]]
                sums = _sum_to(tiles[tile], others, metric, scratch)
                _finish_cluster_for_tile(state, tile * TILE, cluster, sums)
                measured += len(others)
    return measured


@kernel
def _measure_block_pair(
    tiles: Floats,
    points: Floats,
    state: _RunningSums,
    metric: _Code,
    blocks: tuple[int, int, int],  # where the earlier and the later one start, and their length
    scratch: Floats,
) -> None:
    """Lanes hold the rows of the later block, and the earlier block is read point by point."""
    earlier, later, length = blocks
    for start in range(later, min(later + length, len(points)), TILE):
        stop = min(earlier + length, start + TILE, len(points))
        running = load(state.running, start, TILE)
        is_plain_tile = _is_mid_cluster(state, start, start + TILE)
        for first in range(earlier, stop, _BATCH):
            end = min(first + _BATCH, stop)
            _measure(tiles[start // TILE], points[first:end], metric, scratch)
            if end <= start and _is_mid_cluster(state, first, end) and is_plain_tile:
                their_sums = state.running[first:end]
                for offset in range(len(their_sums)):
                    distances = _distances(scratch, offset, metric)
                    running += distances
                    their_sums[offset] += total(distances)
                continue
            for point in range(first, end):
                distances = _distances(scratch, point - first, metric)
                running += distances
                if not _is_mid_cluster(state, point, point + 1):
                    _finish_cluster_for_tile(state, start, state.labels[point], running)
                    running = splat(0.0, TILE)
                if point < start:  # or else it has a lane of its own in this tile
                    _add_by_cluster(state, point, start, distances)
        store(state.running, start, running)


@kernel(inline=True)
def _is_mid_cluster(state: _RunningSums, start: int, stop: int) -> bool:
    """Whether no cluster ends with any of these rows."""
    return stop < state.bounds[state.labels[start] + 1]


@kernel(inline=True)
def _finish_cluster_for_tile(state: _RunningSums, start: int, cluster: int, sums: Vector) -> None:
    means = sums / (state.bounds[cluster + 1] - state.bounds[cluster])
    is_own = load(state.labels, start, TILE) == cluster
    nearest = load(state.nearest, start, TILE)
    store(state.own, start, select(is_own, means, load(state.own, start, TILE)))
    store(state.nearest, start, select(is_own, nearest, minimum(means, nearest)))


@kernel(inline=True)
def _add_by_cluster(state: _RunningSums, point: int, start: int, distances: Vector) -> None:
    """Add up one point's distances to a tile, in which any number of clusters may end."""
    labels = load(state.labels, start, TILE)
    for cluster in range(labels[0], min(labels[TILE - 1] + 1, len(state.bounds) - 1)):
        state.running[point] += total(select(labels == cluster, distances, splat(0.0, TILE)))
        if state.bounds[cluster + 1] <= start + TILE:
            mean = state.running[point] / (state.bounds[cluster + 1] - state.bounds[cluster])
            state.running[point] = 0.0
            if cluster == state.labels[point]:
                state.own[point] = mean
            elif mean < state.nearest[point]:
                state.nearest[point] = mean


@kernel(inline=True)
def _sum_to(tile: Floats, others: Floats, metric: _Code, scratch: Floats) -> Vector:
    sums = splat(0.0, TILE)
    for first in range(0, len(others), _BATCH):
        batch = others[first : first + _BATCH]
        _measure(tile, batch, metric, scratch)
        for offset in range(len(batch)):
            sums += _distances(scratch, offset, metric)
    return sums


@kernel(inline=True)
def _measure(tile: Floats, batch: Floats, metric: _Code, scratch: Floats) -> None:
    """Fill `scratch` with distances between embedded points, as chords for haversine."""
    for first in range(0, len(batch), GROUP):
        for lane in range(0, TILE, HALF_TILE):
            # A constant leaves no branch in the loop over the columns.
            if metric is not None and metric == _MANHATTAN:
                a, b, c, d = group_distances(tile, lane, batch, first, True)
            else:
                a, b, c, d = group_distances(tile, lane, batch, first, False)
            if metric is None or metric == _HAVERSINE:
                a, b, c, d = sqrt(a), sqrt(b), sqrt(c), sqrt(d)
            store(scratch, (first, lane), a)
            store(scratch, (first + 1, lane), b)
            store(scratch, (first + 2, lane), c)
            store(scratch, (first + 3, lane), d)


@kernel(inline=True)
def _distances(scratch: Floats, offset: int, metric: _Code) -> Vector:
    """From each row of the tile to one point of the batch."""
    measured = load(scratch, (offset, 0), TILE)
    return arcs(measured) if metric is not None and metric == _HAVERSINE else measured
