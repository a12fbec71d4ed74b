"""Finds rows' nearest centres on the 16-bit screen, and decides near ties in float64.

The screen bounds |centre|^2 - 2 row.centre from below, which sorts the centres as their distances
do. The centre with the least bound is the nearest, unless another bound lies within its error.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.vector import (
    Vector,
    convert,
    fma,
    gather,
    lane_bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    prefetch,
    select,
    splat,
    sqrt,
    store,
)
from covey.geometry.int16_screen import CODE_LENGTH, Int16Codes, encode, gather_words, pair_products
from covey.geometry.moments import approximate_median
from covey.geometry.tiles import (
    GROUP,
    TILE,
    aligned_empty,
    group_indices,
    load_tile,
    row_squared_distance,
)
from covey.methods.kmeans.hamerly import BUFFERS, SAFETY

_FLOAT32_ERROR = 2.0**-20  # more than the few float32 roundings in one bound add up to
_TINY, _HUGE = 1e-30, 1e30  # float32 keeps its precision between these


class _CodedCentres(NamedTuple):
    """Every array but `values` is padded to whole groups. Lengths are in `unit`s."""

    values: Floats
    words: Ints
    lengths: Floats
    squares: Floats  # float32: a lower bound on each length squared
    factors: Floats  # float32: from a product of codes to -2 row.centre, for a row of length 1
    unit: float
    error: int  # the most by which a product of codes can be off


class _Scratch(NamedTuple):
    """Arrays for the tile of rows being searched."""

    rows: Ints
    next_rows: Ints
    tile: Ints  # (words, TILE)
    bounds: Floats  # (centres, TILE) float32
    least: Floats  # each row's least exact squared distance so far


class ScreenedSearch:
    """Quantises the rows once, for any number of sets of centres."""

    def __init__(self, values: Floats) -> None:
        self._values = values
        self._codes = encode(values, approximate_median(values))

    def set_centres(self, centres: Floats) -> None:
        k = len(centres)
        words, lengths, _, error = encode(centres, self._codes.origin, padding=-k % GROUP)
        squares, factors = np.empty(len(lengths), np.float32), np.empty(len(lengths), np.float32)
        unit = _scale_lengths(lengths, k, squares, factors)
        error += int(_FLOAT32_ERROR * CODE_LENGTH**2)
        self._centres = _CodedCentres(centres, words, lengths, squares, factors, unit, error)

    def search(self, rows: Ints, count: int, labels: Ints | None) -> Ints:
        padded_k, words = self._centres.words.shape
        scratch = _Scratch(
            rows=np.empty(TILE, np.uint32),
            next_rows=np.empty(TILE, np.uint32),
            tile=aligned_empty((words, TILE), np.int32),
            bounds=aligned_empty((padded_k, TILE), np.float32),
            least=np.empty(TILE),
        )
        results = BUFFERS.nearest, BUFFERS.margins
        _search(self._values, self._codes, rows, count, self._centres, scratch, *results)
        return rows


@kernel
def _scale_lengths(lengths: Floats, k: int, squares: Floats, factors: Floats) -> float:
    """Divide the centres' lengths by the longest, which is returned, and fill in the rest."""
    unit = 0.0
    for centre in range(k):
        unit = max(unit, lengths[centre])
    for centre in range(len(lengths)):
        length = lengths[centre] = lengths[centre] / unit
        squares[centre] = length * length * (1 - _FLOAT32_ERROR) if centre < k else np.inf
        factors[centre] = length * (-2 / CODE_LENGTH**2)
    return unit


@kernel
def _search(
    values: Floats,
    codes: Int16Codes,
    rows: Ints,
    count: int,
    centres: _CodedCentres,
    scratch: _Scratch,
    nearest: Ints,
    margins: Floats,
) -> None:
    relative_error = 4.01 * centres.error / CODE_LENGTH**2 + 4 * _FLOAT32_ERROR
    per_unit = 1 / centres.unit
    for first in range(0, count, TILE):
        lengths = _gather_codes(codes, rows, first, count, scratch) * per_unit
        _fill_bounds(codes.words, convert(minimum(lengths, _HUGE), np.float32), centres, scratch)
        winner, best, second = _two_least(scratch.bounds)
        store(nearest, first, winner)

        own = gather(centres.lengths, winner)
        error = (lengths * relative_error + own * (4 * _FLOAT32_ERROR)) * own
        upper = select(lengths >= _HUGE, np.inf, best + error + _TINY * (1 + lengths))
        squares = lengths * lengths
        near = sqrt(maximum(squares * (1 + SAFETY) + upper, 0.0))
        far = sqrt(maximum(squares * (1 - SAFETY) + second, 0.0))
        store(margins, first, (far - near) * centres.unit)

        undecided = lane_bits(second <= upper)
        if undecided:
            # Rounded up, so that float32 comparisons miss no candidate.
            limits = convert(maximum(upper * (1 + 2**-22), upper * (1 - 2**-22)), np.float32)
            _decide_exactly(values, centres.values, limits, undecided, scratch, nearest[first:])


@kernel(inline=True)
def _gather_codes(
    codes: Int16Codes, rows: Ints, first: int, count: int, scratch: _Scratch
) -> Vector:
    """Fill the tile with the codes of `rows[first:]`, and return their lengths."""
    listed = load_tile(rows, first, count)
    store(scratch.rows, 0, listed)
    store(scratch.next_rows, 0, load_tile(rows, min(first + TILE, count - 1), count))
    for lane in range(TILE):
        prefetch(codes.words, (scratch.next_rows[lane], 0))
        prefetch(codes.lengths, scratch.next_rows[lane])
    gather_words(codes.words, scratch.rows, scratch.tile)
    return gather(codes.lengths, listed)


@kernel(inline=True)
def _fill_bounds(
    row_words: Ints, lengths: Vector, centres: _CodedCentres, scratch: _Scratch
) -> None:
    words, bounds = centres.words, scratch.bounds
    for first in range(0, len(words), GROUP):
        i, j, k, m = group_indices(first)
        a = b = c = d = splat(np.int32(centres.error), TILE)
        for word in range((centres.values.shape[1] + 1) // 2):
            if first == 0:  # the next tile's codes, a cache line of 16 words at a time
                prefetch(row_words, (scratch.next_rows[word & (TILE - 1)], word & -16))
            rows = load(scratch.tile, (word, 0), TILE)
            a += pair_products(rows, splat(words[i, word], TILE))
            b += pair_products(rows, splat(words[j, word], TILE))
            c += pair_products(rows, splat(words[k, word], TILE))
            d += pair_products(rows, splat(words[m, word], TILE))
        _store_bound(a, lengths, centres, i, bounds)
        _store_bound(b, lengths, centres, j, bounds)
        _store_bound(c, lengths, centres, k, bounds)
        _store_bound(d, lengths, centres, m, bounds)


@kernel(inline=True)
def _store_bound(
    products: Vector, lengths: Vector, centres: _CodedCentres, centre: int, bounds: Floats
) -> None:
    projections = convert(products, np.float32) * centres.factors[centre]
    store(bounds, (centre, 0), fma(projections, lengths, centres.squares[centre]))


@kernel(inline=True)
def _two_least(bounds: Floats) -> tuple[Vector, Vector, Vector]:
    winner, best, second = two_least(bounds, len(bounds))
    return convert(winner, np.int64), convert(best, np.float64), convert(second, np.float64)


@kernel(inline=True)
def two_least(bounds: Floats, count: int) -> tuple[Vector, Vector, Vector]:
    """Among the first `count` rows of `bounds`: each lane's argmin, least and second least."""
    best = second = splat(np.float32(np.inf), TILE)
    winner = splat(np.int32(0), TILE)
    for centre in range(count):
        bound = load(bounds, (centre, 0), TILE)
        winner = select(bound < best, centre, winner)
        second = minimum(second, maximum(best, bound))
        best = minimum(best, bound)
    return winner, best, second


@kernel(inline=True)
def _decide_exactly(
    values: Floats, centres: Floats, limits: Vector, lanes: int, scratch: _Scratch, nearest: Ints
) -> None:
    """For each of `lanes`, measure every centre whose bound is within the lane's limit."""
    least = scratch.least
    store(least, 0, splat(np.inf, TILE))
    for centre in range(len(centres)):
        candidates = lanes & lane_bits(load(scratch.bounds, (centre, 0), TILE) <= limits)
        while candidates:
            lane = lowest_bit(candidates)
            candidates &= candidates - 1
            square = row_squared_distance(values, scratch.rows[lane], centres[centre])
            if square < least[lane]:
                least[lane], nearest[lane] = square, centre
