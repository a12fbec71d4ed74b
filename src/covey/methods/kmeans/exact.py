"""Finds rows' nearest centres in float64, a tile of rows at a time. Best at few columns."""

import numpy as np

from covey.arrays import Floats, Ints
from covey.compute.kernel import kernel
from covey.compute.tiles import (
    TILE,
    aligned_empty,
    manhattan_distances,
    squared_distances,
    to_tiles,
)
from covey.compute.vector import (
    Vector,
    greatest,
    lane_bits,
    least,
    load,
    lowest_bit,
    maximum,
    minimum,
    select,
    splat,
    sqrt,
    store,
)
from covey.methods.kmeans.buffers import BUFFERS

# Widens every bound by more than float64 rounding can move it.
SAFETY = 1e-11
# With fewer centres, trying them all costs less than sorting the rows by cluster.
_LEAST_CENTRES_TO_GROUP = 13


class ExactSearch:
    """Rows of one cluster are searched together, so that they can pass over far centres."""

    def __init__(self, values: Floats, manhattan: bool) -> None:
        self._values = values
        self._manhattan = manhattan

    def aim(self, centres: Floats) -> None:
        self._centres = centres
        self._centre_tiles = to_tiles(centres)

    def search(self, rows: Ints, labels: Ints | None) -> tuple[Ints, Ints, Floats]:
        """The rows in some order, each one's nearest centre, and a lower bound on its lead."""
        k, columns = self._centres.shape
        if labels is None or k < _LEAST_CENTRES_TO_GROUP:
            ends = np.array([len(rows)])
        else:
            ends, ungrouped, rows = np.zeros(k, np.int64), rows, BUFFERS.grouped[: len(rows)]
            _group_by_label(ungrouped, labels, rows, ends)
        nearest, leads = BUFFERS.nearest, BUFFERS.leads
        scratch = aligned_empty((1, columns, TILE)), np.empty(k + TILE)
        centres = self._centres, self._centre_tiles
        _search(self._values, rows, ends, centres, self._manhattan, scratch, nearest, leads)
        return rows, nearest, leads


@kernel
def _group_by_label(rows: Ints, labels: Ints, grouped: Ints, ends: Ints) -> None:
    for row in rows:
        ends[labels[row]] += 1
    start = 0
    for label in range(len(ends)):
        start, ends[label] = start + ends[label], start
    for row in rows:
        grouped[ends[labels[row]]] = row
        ends[labels[row]] += 1


@kernel(inline=True)
def gather_tile(values: np.ndarray, rows: Ints, first: int, end: int, tile: np.ndarray) -> None:
    """Lay `rows[first:end]` across the lanes of `tile[0]`. Spare lanes repeat the last row."""
    for lane in range(0, TILE, 4):
        a, b = rows[min(first + lane, end - 1)], rows[min(first + lane + 1, end - 1)]
        c, d = rows[min(first + lane + 2, end - 1)], rows[min(first + lane + 3, end - 1)]
        for column in range(values.shape[1]):
            tile[0, column, lane] = values[a, column]
            tile[0, column, lane + 1] = values[b, column]
            tile[0, column, lane + 2] = values[c, column]
            tile[0, column, lane + 3] = values[d, column]


@kernel(inline=True)
def tile_ranks(tiles: Floats, tile: int, centres: Floats, centre: int, manhattan: bool) -> Vector:
    """Values that rank as the distances do, without the cost of a root."""
    if manhattan:
        return manhattan_distances(tiles, tile, centres, centre)
    return squared_distances(tiles, tile, centres, centre)


@kernel(inline=True)
def as_distances(ranks: Vector, manhattan: bool) -> Vector:
    return ranks if manhattan else sqrt(ranks)


@kernel
def _search(
    values: Floats,
    rows: Ints,
    ends: Ints,  # group g of `rows` ends here, and is expected near centre g
    targets: tuple[Floats, Floats],  # the centres, and the same as tiles
    manhattan: bool,
    scratch: tuple[Floats, Floats],
    nearest: Ints,
    leads: Floats,
) -> None:
    centres, centre_tiles = targets
    tile, apart = scratch
    only = np.int64(0)
    start = 0
    for home, end in enumerate(ends):
        for part in range(len(centre_tiles) if end > start else 0):
            ranks = tile_ranks(centre_tiles, part, centres, home, manhattan)
            store(apart, part * TILE, as_distances(ranks, manhattan))
        for first in range(start, end, TILE):
            gather_tile(values, rows, first, end, tile)
            from_home = as_distances(tile_ranks(tile, only, centres, home, manhattan), manhattan)
            # A centre more than twice as far from home as a row is cannot be nearer to that row.
            reach = greatest(from_home) * (2 + SAFETY)
            best = second = passed_over = splat(np.inf, TILE)
            winner = splat(0, TILE)
            for part in range(len(centre_tiles)):
                spans = load(apart, part * TILE, TILE)
                passed_over = minimum(passed_over, select(spans <= reach, np.inf, spans))
                rivals = lane_bits(spans <= reach)
                while rivals:
                    centre = part * TILE + lowest_bit(rivals)
                    rivals &= rivals - 1
                    ranks = tile_ranks(tile, only, centres, centre, manhattan)
                    winner = select(ranks < best, centre, winner)
                    second = minimum(second, maximum(best, ranks))
                    best = minimum(best, ranks)
            runner_up = minimum(as_distances(second, manhattan), least(passed_over) - from_home)
            store(nearest, first, winner)
            store(leads, first, runner_up * (1 - SAFETY) - as_distances(best, manhattan))
        start = end
