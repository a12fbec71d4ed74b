"""Finds rows' nearest centres in float64, a tile of rows at a time. It suits few columns."""

from typing import Any

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.vector import (
    Vector,
    convert,
    gather,
    gather_column,
    greatest,
    lane_bits,
    least,
    load,
    lowest_bit,
    maximum,
    minimum,
    scatter,
    select,
    splat,
    sqrt,
    store,
)
from covey.geometry.tiles import (
    TILE,
    aligned_empty,
    load_tile,
    manhattan_distances,
    squared_distances,
    to_tiles,
)
from covey.methods.kmeans.hamerly import BUFFERS, SAFETY

# With fewer centres, trying them all costs less than sorting the rows by cluster.
_LEAST_CENTRES_TO_GROUP = 13
_UNLIMITED = 1e300  # reaches every centre, but not the infinite padding after them


class ExactSearch:
    """Rows of one cluster are searched together, so that they can skip centres far from theirs."""

    def __init__(self, values: Floats, manhattan: bool) -> None:
        self._values = values
        self._manhattan = manhattan

    def set_centres(self, centres: Floats) -> None:
        self._centres = centres
        self._centre_tiles = to_tiles(centres)

    def search(self, rows: Ints, count: int, labels: Ints | None) -> Ints:
        k, columns = self._centres.shape
        if labels is None or k < _LEAST_CENTRES_TO_GROUP:
            ends = np.array([count], np.uint32)
        else:
            ends, ungrouped, rows = np.zeros(k, np.uint32), rows, BUFFERS.grouped
            _group_by_label(ungrouped, count, labels, BUFFERS.places, rows, ends)
        scratch = np.empty((1, columns, TILE)), np.empty(k + TILE)
        centres, results = (self._centres, self._centre_tiles), (BUFFERS.nearest, BUFFERS.margins)
        _search(self._values, rows, ends, centres, self._manhattan, scratch, *results)
        return rows


def fill_distances(values: Floats, centres: Floats, manhattan: bool, distances: Floats) -> None:
    """Fill `distances` (rows, k) with every row's distance to every centre."""
    rows = np.arange(len(values) + TILE, dtype=np.uint32)
    scratch = aligned_empty((1, values.shape[1], TILE)), np.empty((len(centres), TILE))
    _fill_distances(values, rows, centres, manhattan, scratch, distances)


@kernel
def _group_by_label(
    rows: Ints, count: int, labels: Ints, places: Ints, grouped: Ints, ends: Ints
) -> None:
    """A counting sort, in separate loops so that no load waits for a scattered store."""
    for first in range(0, count, TILE):
        store(grouped, first, gather(labels, load_tile(rows, first, count)))
    for position in range(np.uint64(count)):
        label = grouped[position]
        ends[label] += 1
        places[position] = ends[label]  # counted from the end of the group
    for label in range(1, len(ends)):
        ends[label] += ends[label - 1]
    for first in range(0, count, TILE):
        group_ends = gather(ends, load_tile(grouped, first, count))
        store(places, first, group_ends - load_tile(places, first, count))
    for first in range(0, count, TILE):
        scatter(grouped, load_tile(places, first, count), load_tile(rows, first, count))


@kernel(inline=True)
def _gather_tile(values: Floats, rows: Vector, tile: Floats) -> None:
    for column in range(values.shape[1]):
        store(tile, (0, column, 0), convert(gather_column(values, rows, column), np.float64))


@kernel(inline=True)
def _reduced(tiles: Floats, tile: Any, centres: Floats, centre: int, manhattan: bool) -> Vector:
    """Reduced distances: they sort as the distances do, without the cost of a square root."""
    if manhattan:
        return manhattan_distances(tiles, tile, centres, centre)
    return squared_distances(tiles, tile, centres, centre)


@kernel(inline=True)
def _unreduced(reduced: Vector, manhattan: bool) -> Vector:
    return reduced if manhattan else sqrt(reduced)


@kernel
def _search(
    values: Floats,
    rows: Ints,
    ends: Ints,  # group g of `rows` ends here, and is expected near centre g
    targets: tuple[Floats, Floats],  # the centres, and the same as tiles
    manhattan: bool,
    scratch: tuple[Floats, Floats],
    nearest: Ints,
    margins: Floats,
) -> None:
    centres, centre_tiles = targets
    tile, separations = scratch
    only = np.int64(0)  # a literal 0 would compile `_reduced` a second time
    start = 0
    for own in range(len(ends)):
        end: Any = np.int64(ends[own])
        for part in range(len(centre_tiles) if end > start else 0):
            reduced = _reduced(centre_tiles, part, centres, own, manhattan)
            store(separations, part * TILE, _unreduced(reduced, manhattan))
        for first in range(start, end, TILE):
            _gather_tile(values, load_tile(rows, first, end), tile)
            radius = _UNLIMITED
            if len(ends) > 1:
                radius = greatest(_reduced(tile, only, centres, own, manhattan))
                radius = radius if manhattan else np.sqrt(radius)
            # By the triangle inequality, a centre over two radii from the rows' own is not nearer.
            limit, nearest_skipped = radius * (2 + SAFETY), np.inf
            best = second = splat(np.inf, TILE)
            winner = splat(0, TILE)
            for part in range(len(centre_tiles)):
                apart = load(separations, part * TILE, TILE)
                nearest_skipped = min(nearest_skipped, least(select(apart <= limit, np.inf, apart)))
                candidates = lane_bits(apart <= limit)
                while candidates:
                    centre = part * TILE + lowest_bit(candidates)
                    candidates &= candidates - 1
                    reduced = _reduced(tile, only, centres, centre, manhattan)
                    winner = select(reduced < best, centre, winner)
                    second = minimum(second, maximum(best, reduced))
                    best = minimum(best, reduced)
            runner_up = minimum(_unreduced(second, manhattan), nearest_skipped - radius)
            store(nearest, first, winner)
            store(margins, first, runner_up * (1 - SAFETY) - _unreduced(best, manhattan))
        start = end


@kernel
def _fill_distances(
    values: Floats,
    rows: Ints,
    centres: Floats,
    manhattan: bool,
    scratch: tuple[Floats, Floats],
    distances: Floats,
) -> None:
    tile, transposed = scratch
    for first in range(0, len(values), TILE):
        _gather_tile(values, load_tile(rows, first, len(values)), tile)
        for centre in range(len(centres)):
            reduced = _reduced(tile, np.int64(0), centres, centre, manhattan)
            store(transposed, (centre, 0), _unreduced(reduced, manhattan))
        for lane in range(min(TILE, len(values) - first)):
            for centre in range(len(centres)):
                distances[first + lane, centre] = transposed[centre, lane]
