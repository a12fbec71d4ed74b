"""Finds rows' nearest centres by a 16-bit screen, and settles close calls in float64.

A centred row or centre is coded as its length and its direction, the latter in integers. The
product of two codes, plus a constant that covers their rounding, gives a lower bound on
|centre|^2 - 2 row.centre, which ranks the centres. The least bound wins outright unless another
comes within its error. Integer products run twice as fast as float32, on half the bytes.
"""

import math
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.host import LANES_32
from covey.core.indexed import gather
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import (
    Vector,
    convert,
    fma,
    lane_bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    prefetch,
    rounded,
    select,
    splat,
    sqrt,
    store,
)
from covey.geometry.int16 import WORD_GROUP, pair_products, transpose_words
from covey.geometry.rounding import rough_middle
from covey.geometry.tiles import TILE, aligned_empty, load_tile, row_squared_distance
from covey.methods.kmeans.buffers import BUFFERS
from covey.methods.kmeans.exact import SAFETY

_CODE_LENGTH = 32_760.0  # fits int16, and its square fits int32 with room for the error
_FLOAT32_ERROR = 2.0**-20  # more than the few float32 roundings in one bound add up to
_TINY, _HUGE = 1e-30, 1e30  # float32 keeps its precision between these
_GROUP = 4  # centres screened at once
_CODING_VALUES = 2**18


class _Codes(NamedTuple):
    directions: Ints  # (n, words) int32, each a pair of int16
    lengths: Floats  # (n,)


class _Targets(NamedTuple):
    """The centres. Lengths are in `unit`s, and all but `centres` is padded to whole groups."""

    centres: Floats
    directions: Ints
    squares: Floats  # float32: a lower bound on each length squared
    factors: Floats  # float32: from a product of codes to -2 row.centre, for a row of length 1
    lengths: Floats
    unit: float
    error: int  # the most by which rounding can change a product of codes


class _Scratch(NamedTuple):
    """Buffers for the tile of rows in hand."""

    rows: Ints
    upcoming: Ints  # the next tile's rows
    tile: Ints  # (words, TILE)
    bounds: Floats  # (centres, TILE) float32
    least: Floats  # the least exact distance so far


class ScreenedSearch:
    """Codes the rows once, then serves any number of sets of centres."""

    def __init__(self, values: Floats) -> None:
        self._values = values
        # The error grows with distance from this point, so outliers must not drag it away.
        self._middle = rough_middle(values).astype(np.float64)
        self._codes = _blank_codes(*values.shape)
        halves, lengths = self._codes.directions.view(np.int16), self._codes.lengths

        def encode(start: int, stop: int) -> None:
            _encode_rows(values[start:stop], self._middle, halves[start:stop], lengths[start:stop])

        map_blocks(encode, len(values), _CODING_VALUES // values.shape[1] + 1)

    def aim(self, centres: Floats) -> None:
        k, columns = centres.shape
        directions, lengths = _blank_codes(k + -k % _GROUP, columns)
        _encode_rows(centres, self._middle, directions.view(np.int16), lengths)
        squares, factors = np.empty(len(lengths), np.float32), np.empty(len(lengths), np.float32)
        unit = _scale_targets(lengths, k, squares, factors)
        error = _CODE_LENGTH * math.sqrt(columns) + columns / 4 + _FLOAT32_ERROR * _CODE_LENGTH**2
        self._targets = _Targets(centres, directions, squares, factors, lengths, unit, int(error))

    def search(self, rows: Ints, count: int, labels: Ints | None) -> tuple[Ints, Ints, Floats]:
        """The first `count` rows, their nearest centres, and lower bounds on their leads."""
        padded_k, words = self._targets.directions.shape
        nearest, leads = BUFFERS.nearest, BUFFERS.leads
        scratch = _Scratch(
            np.empty(TILE, np.uint32),
            np.empty(TILE, np.uint32),
            aligned_empty((words, TILE), np.int32),
            aligned_empty((padded_k, TILE), np.float32),
            np.empty(TILE),
        )
        _search(self._values, self._codes, rows, count, self._targets, scratch, nearest, leads)
        return rows, nearest, leads


def _blank_codes(count: int, columns: int) -> _Codes:
    words = -(-columns // (2 * WORD_GROUP)) * WORD_GROUP
    return _Codes(np.zeros((count, words), np.int32), np.zeros(count))


@kernel
def _scale_targets(lengths: Floats, k: int, squares: Floats, factors: Floats) -> float:
    """Divide the centres' lengths by the longest, which is returned, and fill in the rest."""
    unit = 0.0
    for centre in range(k):
        unit = max(unit, lengths[centre])
    for centre in range(len(lengths)):
        length = lengths[centre] = lengths[centre] / unit
        squares[centre] = length * length * (1 - _FLOAT32_ERROR) if centre < k else np.inf
        factors[centre] = length * (-2 / _CODE_LENGTH**2)
    return unit


@kernel
def _encode_rows(values: Floats, middle: Floats, directions: Ints, lengths: Floats) -> None:
    whole = len(middle) - len(middle) % LANES_32
    for row in range(len(values)):
        # The floor keeps codes in range where the squares have underflowed.
        lengths[row] = math.sqrt(row_squared_distance(values, row, middle) + 1e-318)
        scale = _CODE_LENGTH / lengths[row]
        for column in range(0, whole, LANES_32):
            wide = convert(load(values, (row, column), LANES_32), np.float64)
            code = rounded((wide - load(middle, column, LANES_32)) * scale)
            store(directions, (row, column), convert(convert(code, np.int32), np.int16))
        for column in range(whole, len(middle)):
            directions[row, column] = np.rint((values[row, column] - middle[column]) * scale)


@kernel(inline=True)
def _gather(codes: _Codes, rows: Ints, first: int, count: int, scratch: _Scratch) -> Vector:
    """Lay the codes of `rows[first:]` across the tile's lanes, and return their lengths."""
    listed = load_tile(rows, first, count)
    store(scratch.rows, 0, listed)
    store(scratch.upcoming, 0, load_tile(rows, min(first + TILE, count - 1), count))
    for lane in range(TILE):
        prefetch(codes.directions, (scratch.upcoming[lane], 0))
        prefetch(codes.lengths, scratch.upcoming[lane])
    for word in range(0, codes.directions.shape[1], WORD_GROUP):
        for offset, words in enumerate(transpose_words(codes.directions, scratch.rows, word)):
            store(scratch.tile, (word + offset, 0), words)
    return gather(codes.lengths, listed)


@kernel(inline=True)
def _lower_bounds(all_rows: Ints, lengths: Vector, targets: _Targets, scratch: _Scratch) -> None:
    """Fill `scratch.bounds` for the rows in the tile."""
    codes, bounds = targets.directions, scratch.bounds
    for first in range(0, len(codes), _GROUP):
        a = b = c = d = splat(np.int32(targets.error), TILE)
        for pair in range((targets.centres.shape[1] + 1) // 2):
            if first == 0:
                prefetch(all_rows, (scratch.upcoming[pair & (TILE - 1)], pair & -16))
            rows = load(scratch.tile, (pair, 0), TILE)
            a += pair_products(rows, splat(codes[first, pair], TILE))
            b += pair_products(rows, splat(codes[first + 1, pair], TILE))
            c += pair_products(rows, splat(codes[first + 2, pair], TILE))
            d += pair_products(rows, splat(codes[first + 3, pair], TILE))
        _store_bound(a, lengths, targets, first, bounds)
        _store_bound(b, lengths, targets, first + 1, bounds)
        _store_bound(c, lengths, targets, first + 2, bounds)
        _store_bound(d, lengths, targets, first + 3, bounds)


@kernel(inline=True)
def _store_bound(
    products: Vector, lengths: Vector, targets: _Targets, centre: int, bounds: Floats
) -> None:
    along = convert(products, np.float32) * targets.factors[centre]
    store(bounds, (centre, 0), fma(along, lengths, targets.squares[centre]))


@kernel(inline=True)
def _two_least(bounds: Floats) -> tuple[Vector, Vector, Vector]:
    best = second = splat(np.float32(np.inf), TILE)
    winner = splat(np.int32(0), TILE)
    for centre in range(len(bounds)):
        bound = load(bounds, (centre, 0), TILE)
        winner = select(bound < best, centre, winner)
        second = minimum(second, maximum(best, bound))
        best = minimum(best, bound)
    return convert(winner, np.int64), convert(best, np.float64), convert(second, np.float64)


@kernel(inline=True)
def _settle(
    values: Floats, centres: Floats, cutoff: Vector, close: int, scratch: _Scratch, nearest: Ints
) -> None:
    """For each lane in `close`, measure exactly every centre whose bound is within `cutoff`."""
    least = scratch.least
    store(least, 0, splat(np.inf, TILE))
    for centre in range(len(centres)):
        rivals = close & lane_bits(load(scratch.bounds, (centre, 0), TILE) <= cutoff)
        while rivals:
            lane = lowest_bit(rivals)
            rivals &= rivals - 1
            gap = row_squared_distance(values, scratch.rows[lane], centres[centre])
            if gap < least[lane]:
                least[lane], nearest[lane] = gap, centre


@kernel
def _search(
    values: Floats,
    codes: _Codes,
    rows: Ints,
    count: int,
    targets: _Targets,
    scratch: _Scratch,
    nearest: Ints,
    leads: Floats,
) -> None:
    relative_error = 4.01 * targets.error / _CODE_LENGTH**2 + 4 * _FLOAT32_ERROR
    per_unit = 1 / targets.unit
    for first in range(0, count, TILE):
        lengths = _gather(codes, rows, first, count, scratch) * per_unit
        narrow_lengths = convert(minimum(lengths, _HUGE), np.float32)
        _lower_bounds(codes.directions, narrow_lengths, targets, scratch)
        winner, best, second = _two_least(scratch.bounds)
        store(nearest, first, winner)

        own = gather(targets.lengths, winner)
        error = (lengths * relative_error + own * (4 * _FLOAT32_ERROR)) * own
        ceiling = select(lengths >= _HUGE, np.inf, best + error + _TINY * (1 + lengths))
        squares = lengths * lengths
        near = sqrt(maximum(squares * (1 + SAFETY) + ceiling, 0.0))
        far = sqrt(maximum(squares * (1 - SAFETY) + second, 0.0))
        store(leads, first, (far - near) * targets.unit)

        close = lane_bits(second <= ceiling)
        if close:
            # Rounded up, so that float32 comparisons miss no rival.
            cutoff = convert(maximum(ceiling * (1 + 2**-22), ceiling * (1 - 2**-22)), np.float32)
            _settle(values, targets.centres, cutoff, close, scratch, nearest[first:])
