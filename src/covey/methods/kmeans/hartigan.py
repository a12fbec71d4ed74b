"""Hartigan's method on a sample: move one row at a time, whenever that lowers the sum of squares.

A move allows for the shift of both means, so it escapes many of Lloyd's local minima. The local
search runs this hundreds of times, for some microseconds each, so it is compiled whole.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.vector import lane_bits, load, lowest_bit, minimum, select, splat, store
from covey.geometry.tiles import TILE, row_squared_distance, squared_distances
from covey.methods.kmeans.starts import TiledSample

UNASSIGNED = -1
_MOST_SWEEPS = 30
# Work is counted in multiplications, with this many more for each distance and each move.
_DISTANCE_OVERHEAD, _MOVE_OVERHEAD = 4, 320
LONGEST_CALL = 2**32  # Ctrl-C waits for a compiled call

_COUNTED_LANES = min(TILE, 16)  # a wider tile takes no longer, so it must not count as more work
_LOOKAHEAD = 4  # a trial is dropped if this many more sweeps like its last would not be enough
_TOLERANCE = 1e-5  # a sweep that gains less than this share of the sum of squares is the last
_FIXED = 1e30  # the weight of a centre that no row can shift


class SampleClusters(NamedTuple):
    """A clustering of the sample. The fields are views of `buffer`, so one copy saves them all."""

    buffer: Floats
    centres: Floats  # (k, d)
    weights: Floats  # (k,)
    sizes: Floats  # (k,)
    within: Floats  # (k,) each cluster's sum of squares
    labels: Floats  # (rows,), held as floats to share a vector's type with the distances
    costs: Floats  # (rows,) about what each adds to its cluster's sum of squares, per unit weight

    @classmethod
    def blank(cls, sample: TiledSample, k: int) -> "SampleClusters":
        n_rows, columns = len(sample.weights), sample.points.shape[1]
        buffer = np.zeros(2 * n_rows + k * (columns + 3))
        per_row, totals = buffer[: 2 * n_rows].reshape(2, n_rows), buffer[-3 * k :].reshape(3, k)
        centres = buffer[2 * n_rows : -3 * k].reshape(k, columns)
        return cls(buffer, centres, totals[0], totals[1], totals[2], per_row[0], per_row[1])


class MovedCentres(NamedTuple):
    """The centres that have moved since rows were last measured against them."""

    flags: Ints  # (k,)
    listed: Ints  # (k,) scratch


@kernel
def converge_from_centres(
    sample: TiledSample, clusters: SampleClusters, moved: MovedCentres
) -> tuple[float, int]:
    """Give each row to its nearest centre, then `converge`."""
    for centre in range(len(clusters.centres)):
        clusters.weights[centre] = clusters.sizes[centre] = _FIXED
        moved.flags[centre] = 1
    for row in range(len(sample.points)):
        clusters.labels[row] = UNASSIGNED
    assigning = _sweep(sample, clusters, moved)
    recount(sample, clusters)
    _, converging = converge(sample, clusters, moved, np.inf)
    return recount(sample, clusters), assigning + converging


@kernel
def converge(
    sample: TiledSample, clusters: SampleClusters, moved: MovedCentres, to_beat: float
) -> tuple[float, int]:
    """Sweep until no row moves or `to_beat` is out of reach. Returns the cost and the work."""
    cost, work = np.inf, 0
    for _ in range(_MOST_SWEEPS):
        work += _sweep(sample, clusters, moved)
        before, cost = cost, total_within(clusters)
        gain = before - cost
        is_out_of_reach = cost - _LOOKAHEAD * gain > to_beat
        if is_out_of_reach or gain <= abs(cost) * _TOLERANCE or work > LONGEST_CALL:
            break
    return cost, work


@kernel
def recount(sample: TiledSample, clusters: SampleClusters) -> float:
    """Recompute the means and sums of squares, in which moves leave rounding error."""
    for centre in range(len(clusters.centres)):
        clusters.weights[centre] = clusters.sizes[centre] = clusters.within[centre] = 0
    for row in range(len(sample.points)):
        _join(sample, clusters, row, int(clusters.labels[row]))
    return total_within(clusters)


@kernel(inline=True)
def total_within(clusters: SampleClusters) -> float:
    cost = 0.0
    for centre in range(len(clusters.within)):
        cost += clusters.within[centre]
    return cost


@kernel
def _sweep(sample: TiledSample, clusters: SampleClusters, moved: MovedCentres) -> int:
    """Try each row in its cheapest cluster. Returns the work."""
    k, columns = clusters.centres.shape
    moved_count = distances = moves = 0
    for centre in range(k):
        moved.listed[moved_count] = centre
        moved_count += moved.flags[centre]
        moved.flags[centre] = 0
    for tile in range(len(sample.tiles)):
        first = tile * TILE
        winner = old = load(clusters.labels, first, TILE)
        affected = old == UNASSIGNED
        for position in range(moved_count):
            affected |= old == moved.listed[position]
        # If a row's own centre has not moved, only a centre that has moved can take it.
        search_all = lane_bits(affected) != 0
        best = splat(np.inf, TILE) if search_all else load(clusters.costs, first, TILE)
        for position in range(k if search_all else moved_count):
            centre = position if search_all else moved.listed[position]
            size = clusters.sizes[centre]
            # These factors assume equal weights. `move` checks with the true ones.
            leaving, joining = size / max(size - 1, 0.5), splat(size / (size + 1), TILE)
            squares = squared_distances(sample.tiles, tile, clusters.centres, centre)
            costs = squares * select(old == centre, leaving, joining)
            winner = select(costs < best, centre, winner)
            best = minimum(best, costs)
            distances += 1
        store(clusters.costs, first, best)

        proposed = lane_bits(winner != old) & ((1 << min(len(sample.points) - first, TILE)) - 1)
        while proposed:
            lane = lowest_bit(proposed)
            proposed &= proposed - 1
            move(sample, clusters, moved, first + lane, int(winner[lane]))
            moves += 1
    measuring = distances * _COUNTED_LANES * (columns + _DISTANCE_OVERHEAD)
    return measuring + moves * (4 * columns + _MOVE_OVERHEAD)


@kernel(inline=True)
def move(
    sample: TiledSample, clusters: SampleClusters, moved: MovedCentres, row: int, target: int
) -> None:
    """Move a row to `target` if it has no cluster, or if that lowers the sum of squares."""
    weight, point, source = sample.weights[row], sample.points[row], int(clusters.labels[row])
    if source != UNASSIGNED:
        staying = clusters.weights[source] - weight
        if clusters.sizes[source] < 2 or staying <= weight * 1e-12:
            return
        saved = row_squared_distance(clusters.centres, source, point)
        saved *= clusters.weights[source] / staying
        factor = clusters.weights[target] / (clusters.weights[target] + weight)
        if not row_squared_distance(clusters.centres, target, point) * factor < saved:
            return
        _shift(clusters.centres, source, point, -weight / staying)
        clusters.weights[source] = staying
        clusters.sizes[source] -= 1
        clusters.within[source] -= weight * saved
        moved.flags[source] = 1
    _join(sample, clusters, row, target)
    moved.flags[target] = 1


@kernel(inline=True)
def _join(sample: TiledSample, clusters: SampleClusters, row: int, cluster: int) -> None:
    weight, point, before = sample.weights[row], sample.points[row], clusters.weights[cluster]
    share = weight / (before + weight) if weight > 0 else 0.0
    square = row_squared_distance(clusters.centres, cluster, point)
    clusters.within[cluster] += square * (before * share)
    _shift(clusters.centres, cluster, point, share)
    clusters.weights[cluster] = before + weight
    clusters.sizes[cluster] += 1
    clusters.labels[row] = cluster


@kernel(inline=True)
def _shift(centres: Floats, centre: int, point: Floats, share: float) -> None:
    """Move a centre `share` of the way to a point. All the way is exact."""
    for column in range(len(point)):
        start = 0.0 if share == 1 else centres[centre, column]
        centres[centre, column] = start + (point[column] - start) * share
