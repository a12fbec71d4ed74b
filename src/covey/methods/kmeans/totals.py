"""What labelled rows add up to in each cluster: sums, sizes and squared distances."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.host import LANES_32
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import convert, load, prefetch, store
from covey.geometry.tiles import row_squared_distance

_ROWS_AHEAD, _COLUMNS_AHEAD = 8, 128  # of the moved rows, fetched before they are needed
_NO_MOVES, _NO_VALUES = np.empty((0, 3), np.uint32), np.empty(0)


class Labelled(NamedTuple):
    values: Floats
    weights: Floats  # empty where every row counts once
    labels: Ints  # uint32, which spares kernels the test for negative indices

    @classmethod
    def of(cls, values: Floats, weights: Floats | None, labels: Ints) -> "Labelled":
        """It follows any later change to the int32 `labels`."""
        return cls(values, _NO_VALUES if weights is None else weights, labels.view(np.uint32))


def add_up(members: Labelled, k: int, moves: Ints = _NO_MOVES) -> Floats:
    """(k, d + 1): each cluster's weighted sum of rows, then its weight.

    Given `moves` (a row, the cluster that it joined and the one that it left), only the change.
    """
    columns, count = members.values.shape[1], len(moves) or len(members.labels)

    def add_block(start: int, stop: int) -> Floats:
        sums = np.zeros((k, columns + 1))
        _add_rows(*members, moves, start, stop, sums)
        return sums

    return reduce(np.add, map_blocks(add_block, count, _block_rows(count, k, columns)))


def measure(
    members: Labelled, centres: Floats, squares: Floats = _NO_VALUES
) -> tuple[Ints, Floats]:
    """Each cluster's number of rows and weighted sum of squares. Fills `squares` if given."""

    def measure_block(start: int, stop: int) -> Floats:
        totals = np.zeros((2, len(centres)))
        _measure_rows(*members, centres, start, stop, squares, totals)
        return totals

    count = len(members.labels)
    totals = reduce(np.add, map_blocks(measure_block, count, _block_rows(count, *centres.shape)))
    return totals[0].astype(np.int64), totals[1]


def _block_rows(count: int, k: int, columns: int) -> int:
    return max(2**17 // columns, 16 * k, count // 64)


@kernel
def _add_rows(
    values: Floats, weights: Floats, labels: Ints, moves: Ints, start: int, stop: int, sums: Floats
) -> None:
    columns = values.shape[1]
    for position in range(start, stop):
        at = np.uint64(position)
        row, joined = (moves[at, 0], moves[at, 1]) if len(moves) else (np.uint32(at), labels[at])
        weight = weights[row] if len(weights) else 1.0
        _add_row(values, row, weight, sums, joined)
        if len(moves):
            _add_row(values, row, -weight, sums, moves[at, 2])
            upcoming = moves[min(position + _ROWS_AHEAD, stop - 1), 0]
            for column in range(0, min(columns, _COLUMNS_AHEAD), 8):
                prefetch(values, (upcoming, column))


@kernel(inline=True)
def _add_row(values: Floats, row: Any, weight: float, sums: Floats, cluster: Any) -> None:
    columns = values.shape[1]
    whole = columns - columns % LANES_32
    for column in range(0, whole, LANES_32):
        added = convert(load(values, (row, column), LANES_32), np.float64) * weight
        store(sums, (cluster, column), load(sums, (cluster, column), LANES_32) + added)
    for rest in range(np.uint64(whole), np.uint64(columns)):
        sums[cluster, rest] += weight * values[row, rest]
    sums[cluster, np.uint64(columns)] += weight


@kernel
def _measure_rows(
    values: Floats,
    weights: Floats,
    labels: Ints,
    centres: Floats,
    start: int,
    stop: int,
    squares: Floats,  # filled unless empty
    totals: Floats,
) -> None:
    for row in range(start, stop):
        square = row_squared_distance(values, row, centres[labels[row]])
        totals[0, labels[row]] += 1
        totals[1, labels[row]] += square * (weights[row] if len(weights) else 1.0)
        if len(squares):
            squares[row] = square
