"""Hartigan's method on a sample: move one row at a time, whenever that lowers the sum of squares.

A move allows for the shift of both means, so it escapes many of Lloyd's local minima. The local
search runs this hundreds of times, for some microseconds each, so it is compiled whole.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.vector import (
    Vector,
    count_bits,
    lane_bits,
    load,
    lowest_bit,
    minimum,
    select,
    splat,
    store,
)
from covey.geometry.tiles import row_squared_distance
from covey.methods.kmeans.starts import LANES, TiledSample, sample_distances

UNASSIGNED = -1
_MOST_SWEEPS = 30
# Work is counted in multiplications, with this many more for each distance and each move.
_DISTANCE_OVERHEAD, _MOVE_OVERHEAD = 4, 320
LONGEST_CALL = 2**32  # Ctrl-C waits for a compiled call

_LOOKAHEAD = 4  # a trial is dropped if this many more sweeps like its last would not be enough
_TOLERANCE = 1e-5  # a sweep that gains less than this share of the sum of squares is the last
_FIXED = 1e30  # the weight of a centre that no row can shift
_ALL_LANES: Any = np.int64(-1)  # a plain -1 would compile `move_rows` a second time


class SampleClusters(NamedTuple):
    """A clustering of the sample."""

    centres: Floats  # (k, d)
    weights: Floats  # (k,)
    sizes: Floats  # (k,)
    within: Floats  # (k,) each cluster's sum of squares
    labels: Floats  # (rows,), held as floats to share a vector's type with the distances
    costs: Floats  # (rows,) about what each adds to its cluster's sum of squares, per unit weight
    moved: Ints  # (2, k): flags for the centres that moved since the last sweep, then their list


def start_clusters(sample: TiledSample, centres: Floats) -> tuple[SampleClusters, Floats]:
    """Clusters with no rows yet, and one array that backs all their floats, for quick copying."""
    n_rows, (k, columns) = len(sample.weights), centres.shape
    state = np.zeros(2 * n_rows + k * (columns + 3))
    (labels, costs), totals = state[: 2 * n_rows].reshape(2, n_rows), state[-3 * k :].reshape(3, k)
    held = state[2 * n_rows : -3 * k].reshape(k, columns)
    held[:], labels[: len(sample.points)], totals[:2] = centres, UNASSIGNED, _FIXED
    moved = np.ones((2, k), np.int64)
    return SampleClusters(held, totals[0], totals[1], totals[2], labels, costs, moved), state


@kernel
def converge_from_centres(sample: TiledSample, clusters: SampleClusters) -> tuple[float, int]:
    """Give each row to its nearest centre, then `converge`."""
    assigning = _sweep(sample, clusters)
    _recount(sample, clusters)
    cost, converging = converge(sample, clusters, np.inf)
    return cost, assigning + converging


@kernel
def converge(sample: TiledSample, clusters: SampleClusters, to_beat: float) -> tuple[float, int]:
    """Sweep until no row moves or `to_beat` is out of reach. Returns the cost and the work.

    The cost is infinite if it does not clearly beat `to_beat`.
    """
    cost, work = np.inf, 0
    for _ in range(_MOST_SWEEPS):
        work += _sweep(sample, clusters)
        before, cost = cost, _sum(clusters.within)
        gain = before - cost
        is_out_of_reach = cost - _LOOKAHEAD * gain > to_beat
        if is_out_of_reach or gain <= abs(cost) * _TOLERANCE or work > LONGEST_CALL:
            break
    if not cost < to_beat * (1 - 1e-9):
        return np.inf, work
    _recount(sample, clusters)
    return _sum(clusters.within), work


@kernel
def _recount(sample: TiledSample, clusters: SampleClusters) -> None:
    """Recompute the means and sums of squares, in which moves leave rounding error."""
    _, weights, sizes, within, labels, _, _ = clusters
    for centre in range(len(weights)):
        weights[centre] = sizes[centre] = within[centre] = 0
    for first in range(0, len(labels), LANES):
        move_rows(sample, clusters, first, _ALL_LANES, load(labels, first, LANES))


@kernel(inline=True)
def _sum(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@kernel
def _sweep(sample: TiledSample, clusters: SampleClusters) -> int:
    """Try each row in its cheapest cluster. Returns the work."""
    centres, _, sizes, _, labels, row_costs, moved = clusters
    tiles = sample.tiles
    k, columns = centres.shape
    moved_count = distances = moves = 0
    for centre in range(k):
        moved[1, moved_count] = centre
        moved_count += moved[0, centre]
        moved[0, centre] = 0
    for tile in range(len(tiles)):
        first = tile * LANES
        winner = old = load(labels, first, LANES)
        affected = old == UNASSIGNED
        for position in range(moved_count):
            affected |= old == moved[1, position]
        # If a row's own centre has not moved, only a centre that has moved can take it.
        search_all = lane_bits(affected) != 0
        best = splat(np.inf, LANES) if search_all else load(row_costs, first, LANES)
        for position in range(k if search_all else moved_count):
            centre = position if search_all else moved[1, position]
            size = sizes[centre]
            # These factors assume equal weights. `move_rows` checks with the true ones.
            leaving, joining = size / max(size - 1, 0.5), splat(size / (size + 1), LANES)
            squares = sample_distances(tiles, tile, centres, centre)
            costs = squares * select(old == centre, leaving, joining)
            winner = select(costs < best, centre, winner)
            best = minimum(best, costs)
            distances += 1
        store(row_costs, first, best)
        proposed = lane_bits(winner != old)
        if proposed:
            moves += move_rows(sample, clusters, first, proposed, winner)
    measuring = distances * LANES * (columns + _DISTANCE_OVERHEAD)
    return measuring + moves * (4 * columns + _MOVE_OVERHEAD)


@kernel
def move_rows(
    sample: TiledSample, clusters: SampleClusters, first: int, lanes: int, targets: Vector
) -> int:
    """Move the tile's rows in `lanes` to their `targets`, each if that lowers the sum of squares.

    A row that is in no other cluster just joins its target. Returns how many rows were tried.
    """
    points, _, row_weights = sample
    centres, weights, sizes, within, labels, _, moved = clusters
    lanes &= (1 << min(len(points) - first, LANES)) - 1
    tried = count_bits(lanes)
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        row, target = first + lane, int(targets[lane])
        weight, point, source = row_weights[row], points[row], int(labels[row])
        square, before = row_squared_distance(centres, target, point), weights[target]
        if source != UNASSIGNED and source != target:
            staying = weights[source] - weight
            if sizes[source] < 2 or staying <= weight * 1e-12:
                continue
            saved = row_squared_distance(centres, source, point) * (weights[source] / staying)
            if not square * (before / (before + weight)) < saved:
                continue
            _shift(centres, source, point, -weight / staying)
            weights[source] = staying
            sizes[source] -= 1
            within[source] -= weight * saved
            moved[0, source] = 1
        share = weight / (before + weight) if weight > 0 else 0.0
        _shift(centres, target, point, share)
        weights[target] = before + weight
        sizes[target] += 1
        within[target] += square * (before * share)
        moved[0, target] = 1
        labels[row] = target
    return tried


@kernel(inline=True)
def _shift(centres: Floats, centre: int, point: Floats, share: float) -> None:
    """Move a centre `share` of the way to a point. All the way is exact."""
    kept = 0.0 if share == 1 else 1.0
    for column in range(len(point)):
        start = centres[centre, column] * kept
        centres[centre, column] = start + (point[column] - start) * share
