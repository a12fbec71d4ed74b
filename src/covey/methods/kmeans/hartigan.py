"""Hartigan's method on a sample: move one row at a time, whenever that lowers the sum of squares.

A move counts the shift of both means, so it gets out of many places where Lloyd's loop rests. The
local search runs it hundreds of times, for some microseconds each, so it is compiled whole.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.vector import lane_bits, load, lowest_bit, minimum, select, splat, store
from covey.geometry.tiles import TILE, row_squared_distance, squared_distances
from covey.methods.kmeans.starts import Sample

HOMELESS = -1
MOST_SWEEPS = 30
# Work is counted in multiplications, with this many more for each distance and each move.
DISTANCE_OVERHEAD, _MOVE_OVERHEAD = 4, 320
LONGEST_CALL = 2**32  # Ctrl-C waits for a compiled call

_COUNTED_LANES = min(TILE, 16)  # a wider tile takes no longer, so it must not cost a search trials
_HOPE = 4  # a trial is dropped once this many more sweeps like its last would not be enough
_RESTING = 1e-5  # a sweep that gains a lesser share of the sum of squares is the last
_PINNED = 1e30  # the weight of a centre that no row can shift


class Partition(NamedTuple):
    """The sample's rows in clusters, as views that one copy of `whole` duplicates."""

    whole: Floats
    centres: Floats  # (k, d)
    weights: Floats  # (k,)
    sizes: Floats  # (k,)
    errors: Floats  # (k,) sums of squares
    labels: Floats  # (rows,), held as floats to share a vector's type with the distances
    prices: Floats  # (rows,) about what each row, per unit of weight, adds to its cluster's error

    @classmethod
    def blank(cls, sample: Sample, k: int) -> "Partition":
        n_rows, columns = len(sample.weights), sample.points.shape[1]
        whole = np.zeros(2 * n_rows + k * (columns + 3))
        per_row, totals = whole[: 2 * n_rows].reshape(2, n_rows), whole[-3 * k :].reshape(3, k)
        centres = whole[2 * n_rows : -3 * k].reshape(k, columns)
        return cls(whole, centres, totals[0], totals[1], totals[2], per_row[0], per_row[1])


class Movers(NamedTuple):
    """The centres that have moved since rows were last measured against them."""

    flags: Ints  # (k,)
    listed: Ints  # (k,) scratch


@kernel
def settle_from_centres(sample: Sample, partition: Partition, movers: Movers) -> tuple[float, int]:
    """Give each row to its nearest centre, then `settle`."""
    for centre in range(len(partition.centres)):
        partition.weights[centre] = partition.sizes[centre] = _PINNED
        movers.flags[centre] = 1
    for row in range(len(sample.points)):
        partition.labels[row] = HOMELESS
    assigning = _sweep(sample, partition, movers)
    recount(sample, partition)
    _, settling = settle(sample, partition, movers, np.inf)
    return recount(sample, partition), assigning + settling


@kernel
def settle(
    sample: Sample, partition: Partition, movers: Movers, to_beat: float
) -> tuple[float, int]:
    """Move rows until they rest or cannot win. Returns the sum of squares and the work."""
    cost, work = np.inf, 0
    for _ in range(MOST_SWEEPS):
        work += _sweep(sample, partition, movers)
        before, cost = cost, total_error(partition)
        gain = before - cost
        if cost - _HOPE * gain > to_beat or gain <= abs(cost) * _RESTING or work > LONGEST_CALL:
            break
    return cost, work


@kernel
def recount(sample: Sample, partition: Partition) -> float:
    """Clear the rounding that moves leave in the means and errors. Returns the sum of squares."""
    for centre in range(len(partition.centres)):
        partition.weights[centre] = partition.sizes[centre] = partition.errors[centre] = 0
    for row in range(len(sample.points)):
        _join(sample, partition, row, int(partition.labels[row]))
    return total_error(partition)


@kernel(inline=True)
def total_error(partition: Partition) -> float:
    cost = 0.0
    for centre in range(len(partition.errors)):
        cost += partition.errors[centre]
    return cost


@kernel
def _sweep(sample: Sample, partition: Partition, movers: Movers) -> int:
    """Offer each row a move. Returns the work."""
    k, columns = partition.centres.shape
    mover_count = distances = moves = 0
    for centre in range(k):
        movers.listed[mover_count] = centre
        mover_count += movers.flags[centre]
        movers.flags[centre] = 0
    for tile in range(len(sample.tiles)):
        first = tile * TILE
        winner = old = load(partition.labels, first, TILE)
        unsettled = old == HOMELESS
        for position in range(mover_count):
            unsettled |= old == movers.listed[position]
        # While a row's own centre stands still, only one that has moved can take it.
        search_all = lane_bits(unsettled) != 0
        best = splat(np.inf, TILE) if search_all else load(partition.prices, first, TILE)
        for position in range(k if search_all else mover_count):
            centre = position if search_all else movers.listed[position]
            size = partition.sizes[centre]
            # Right for rows of equal weight. `move` has the last word.
            leaving, joining = size / max(size - 1, 0.5), splat(size / (size + 1), TILE)
            squares = squared_distances(sample.tiles, tile, partition.centres, centre)
            prices = squares * select(old == centre, leaving, joining)
            winner = select(prices < best, centre, winner)
            best = minimum(best, prices)
            distances += 1
        store(partition.prices, first, best)

        offers = lane_bits(winner != old) & ((1 << min(len(sample.points) - first, TILE)) - 1)
        while offers:
            lane = lowest_bit(offers)
            offers &= offers - 1
            move(sample, partition, movers, first + lane, int(winner[lane]))
            moves += 1
    measuring = distances * _COUNTED_LANES * (columns + DISTANCE_OVERHEAD)
    return measuring + moves * (4 * columns + _MOVE_OVERHEAD)


@kernel(inline=True)
def move(sample: Sample, partition: Partition, movers: Movers, row: int, target: int) -> None:
    """Move a row to `target` if it has no cluster, or if that lowers the sum of squares."""
    weight, point, home = sample.weights[row], sample.points[row], int(partition.labels[row])
    if home != HOMELESS:
        staying = partition.weights[home] - weight
        if partition.sizes[home] < 2 or staying <= weight * 1e-12:
            return
        saved = row_squared_distance(partition.centres, home, point) * (
            partition.weights[home] / staying
        )
        pull = partition.weights[target] / (partition.weights[target] + weight)
        if not row_squared_distance(partition.centres, target, point) * pull < saved:
            return
        _shift(partition.centres, home, point, -weight / staying)
        partition.weights[home] = staying
        partition.sizes[home] -= 1
        partition.errors[home] -= weight * saved
        movers.flags[home] = 1
    _join(sample, partition, row, target)
    movers.flags[target] = 1


@kernel(inline=True)
def _join(sample: Sample, partition: Partition, row: int, cluster: int) -> None:
    weight, point, before = sample.weights[row], sample.points[row], partition.weights[cluster]
    share = weight / (before + weight) if weight > 0 else 0.0
    partition.errors[cluster] += row_squared_distance(partition.centres, cluster, point) * (
        before * share
    )
    _shift(partition.centres, cluster, point, share)
    partition.weights[cluster] = before + weight
    partition.sizes[cluster] += 1
    partition.labels[row] = cluster


@kernel(inline=True)
def _shift(centres: Floats, centre: int, point: Floats, share: float) -> None:
    """Move a centre `share` of the way to a point. All the way is exact."""
    for column in range(len(point)):
        start = 0.0 if share == 1 else centres[centre, column]
        centres[centre, column] = start + (point[column] - start) * share
