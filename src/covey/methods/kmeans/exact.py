"""Finds rows' nearest centres in float64, a tile of rows at a time. Best at few columns."""

from typing import Any

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.indexed import gather, gather_column, scatter
from covey.core.kernel import kernel
from covey.core.vector import (
    Vector,
    convert,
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
from covey.geometry.tiles import (
    TILE,
    load_tile,
    manhattan_distances,
    squared_distances,
    to_tiles,
)
from covey.methods.kmeans.buffers import BUFFERS

# Widens every bound by more than float64 rounding can move it.
SAFETY = 1e-11
# With fewer centres, trying them all costs less than sorting the rows by cluster.
_LEAST_CENTRES_TO_GROUP = 13
_ENDLESS = 1e300  # beyond every centre, and short of the padding after them


class ExactSearch:
    """Rows of one cluster are searched together, so that they can pass over far centres."""

    def __init__(self, values: Floats, manhattan: bool) -> None:
        self._values = values
        self._manhattan = manhattan

    def aim(self, centres: Floats) -> None:
        self._centres = centres
        self._centre_tiles = to_tiles(centres)

    def search(self, rows: Ints, count: int, labels: Ints | None) -> tuple[Ints, Ints, Floats]:
        """The first `count` rows in some order, their nearest centres, and their least leads."""
        k, columns = self._centres.shape
        if labels is None or k < _LEAST_CENTRES_TO_GROUP:
            ends = np.array([count], np.uint32)
        else:
            ends, ungrouped, rows = np.zeros(k, np.uint32), rows, BUFFERS.grouped
            _group_by_label(ungrouped, count, labels, BUFFERS.ranks, rows, ends)
        nearest, leads = BUFFERS.nearest, BUFFERS.leads
        scratch = np.empty((1, columns, TILE)), np.empty(k + TILE)
        centres = self._centres, self._centre_tiles
        _search(self._values, rows, ends, centres, self._manhattan, scratch, nearest, leads)
        return rows, nearest, leads


@kernel
def _group_by_label(
    rows: Ints, count: int, labels: Ints, ranks: Ints, grouped: Ints, ends: Ints
) -> None:
    """A counting sort. `ranks` is scratch for each row's place from the end of its group."""
    for first in range(0, count, TILE):
        store(grouped, first, gather(labels, load_tile(rows, first, count)))
    for position in range(np.uint64(count)):
        label = grouped[position]
        ends[label] += 1
        ranks[position] = ends[label]
    for label in range(1, len(ends)):
        ends[label] += ends[label - 1]
    for first in range(0, count, TILE):
        places = gather(ends, load_tile(grouped, first, count)) - load_tile(ranks, first, count)
        store(ranks, first, places)
    for first in range(0, count, TILE):
        scatter(grouped, load_tile(ranks, first, count), load_tile(rows, first, count))


@kernel(inline=True)
def gather_tile(values: Floats, rows: Vector, tile: Floats) -> None:
    """Lay `rows` across the lanes of `tile[0]`."""
    for column in range(values.shape[1]):
        store(tile, (0, column, 0), convert(gather_column(values, rows, column), np.float64))


@kernel(inline=True)
def tile_ranks(tiles: Floats, tile: Any, centres: Floats, centre: int, manhattan: bool) -> Vector:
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
    for home in range(len(ends)):
        end: Any = np.int64(ends[home])
        for part in range(len(centre_tiles) if end > start else 0):
            ranks = tile_ranks(centre_tiles, part, centres, home, manhattan)
            store(apart, part * TILE, as_distances(ranks, manhattan))
        for first in range(start, end, TILE):
            gather_tile(values, load_tile(rows, first, end), tile)
            radius = _ENDLESS
            if len(ends) > 1:
                radius = greatest(tile_ranks(tile, only, centres, home, manhattan))
                radius = radius if manhattan else np.sqrt(radius)
            # A centre more than twice as far from home as a row is cannot be nearer to that row.
            reach, passed_over = radius * (2 + SAFETY), np.inf
            best = second = splat(np.inf, TILE)
            winner = splat(0, TILE)
            for part in range(len(centre_tiles)):
                spans = load(apart, part * TILE, TILE)
                passed_over = min(passed_over, least(select(spans <= reach, np.inf, spans)))
                rivals = lane_bits(spans <= reach)
                while rivals:
                    centre = part * TILE + lowest_bit(rivals)
                    rivals &= rivals - 1
                    ranks = tile_ranks(tile, only, centres, centre, manhattan)
                    winner = select(ranks < best, centre, winner)
                    second = minimum(second, maximum(best, ranks))
                    best = minimum(best, ranks)
            runner_up = minimum(as_distances(second, manhattan), passed_over - radius)
            store(nearest, first, winner)
            store(leads, first, runner_up * (1 - SAFETY) - as_distances(best, manhattan))
        start = end
