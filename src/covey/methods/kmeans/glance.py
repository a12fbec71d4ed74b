"""A float32 screen for rows that meet their centres only once, as in `predict`.

A tracker also codes the rows and bounds their leads for the next iteration. At few columns that
costs more than the search, so it gets only the rows that are too close to call here.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.indexed import gather_column
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import (
    Vector,
    convert,
    fma,
    lane_bits,
    lane_numbers,
    load,
    maximum,
    minimum,
    reinterpret,
    select,
    splat,
    store,
)
from covey.geometry.tiles import TILE, aligned_empty, row_squared_distance

_UNSETTLED = -1
_GROUP = 4
_MOST_CENTRES = 4096  # their numbers take bits from the distances
_MOST_COLUMNS = 24  # above this, the 16-bit screen is as quick
_FEW_CENTRES, _MOST_COLUMNS_FOR_FEW = 32, 128  # too few to repay coding the rows for that screen
_ROUNDING = 2.0**-24
_FAR = 1e30


class _Codebook(NamedTuple):
    """Centres moved to the origin and scaled into the unit ball, padded to whole groups."""

    origin: Floats
    factors: Floats  # (k, d) float32: -2 * centre
    squares: Floats  # (k,) float32
    scale: float
    number_mask: int  # the low bits of a squared distance, which give way to the centre's number


def glance_suits(centres: Floats) -> bool:
    k, columns = centres.shape
    most_columns = _MOST_COLUMNS_FOR_FEW if k <= _FEW_CENTRES else _MOST_COLUMNS
    return k <= _MOST_CENTRES and columns <= most_columns


def glance(values: Floats, centres: Floats) -> tuple[Ints, Ints | None]:
    """Each row's nearest centre, and the positions of any rows where float32 cannot prove it."""
    k, columns = centres.shape
    padded = k + -k % _GROUP
    arrays = (
        np.zeros(columns),
        np.zeros((padded, columns), np.float32),
        np.empty(padded, np.float32),
    )
    codebook = _Codebook(*arrays, _prepare(centres, *arrays), 2 ** (k - 1).bit_length() - 1)
    codes = np.empty(len(values) + TILE, np.int32)

    def screen(start: int, stop: int) -> bool:
        tile = aligned_empty((columns, TILE), np.float32)
        return _screen(values[start:stop], codebook, tile, codes[start:])

    are_clear = map_blocks(screen, len(values), TILE * (1 + 2**20 // (k * (columns + 8))))
    labels = codes[: len(values)]
    return labels, None if all(are_clear) else np.flatnonzero(labels == _UNSETTLED)


@kernel
def _prepare(centres: Floats, origin: Floats, factors: Floats, squares: Floats) -> float:
    """Fill a codebook's zeroed arrays, and return its scale."""
    k, columns = centres.shape
    for centre in range(k):
        for column in range(columns):
            origin[column] += centres[centre, column] / k
    widest = 1e-300
    for centre in range(k):
        widest = max(widest, row_squared_distance(centres, centre, origin))
    scale = 1 / np.sqrt(widest)
    for centre in range(len(squares)):
        squares[centre] = (
            row_squared_distance(centres, centre, origin) / widest if centre < k else _FAR
        )
    for centre in range(k):
        for column in range(columns):
            factors[centre, column] = -2 * scale * (centres[centre, column] - origin[column])
    return scale


@kernel
def _screen(values: Floats, codebook: _Codebook, tile: Floats, codes: Ints) -> bool:
    """Returns whether it settled every row."""
    origin, factors, squares, scale, mask = codebook
    columns, clear_lanes = values.shape[1], (1 << TILE) - 1
    for first in range(0, len(values), TILE):
        listed = minimum(lane_numbers(TILE) + first, len(values) - 1)
        lengths = splat(np.float32(0), TILE)
        for column in range(columns):
            wide = convert(gather_column(values, listed, column), np.float64)
            narrow = convert((wide - origin[column]) * scale, np.float32)
            store(tile, (column, 0), narrow)
            lengths = fma(narrow, narrow, lengths)
        error = (lengths + 1) * ((4 * columns + 16) * _ROUNDING)
        base = lengths + error  # keeps every result above 0, where floats rank as their bits do
        best = second = reinterpret(splat(np.float32(np.inf), TILE), np.int32)
        for centre in range(0, len(factors), _GROUP):
            a, b = base + squares[centre], base + squares[centre + 1]
            c, d = base + squares[centre + 2], base + squares[centre + 3]
            for column in range(columns):
                rows = load(tile, (column, 0), TILE)
                a = fma(rows, factors[centre, column], a)
                b = fma(rows, factors[centre + 1, column], b)
                c = fma(rows, factors[centre + 2, column], c)
                d = fma(rows, factors[centre + 3, column], d)
            best, second = _rank(a, centre, mask, best, second)
            best, second = _rank(b, centre + 1, mask, best, second)
            best, second = _rank(c, centre + 2, mask, best, second)
            best, second = _rank(d, centre + 3, mask, best, second)
        ceiling = fma(reinterpret(best, np.float32), 1 + 8 * (mask + 1) * _ROUNDING, error * 2)
        is_clear = reinterpret(second, np.float32) > ceiling  # never, after an overflow
        store(codes, first, select(is_clear, best & mask, splat(np.int32(_UNSETTLED), TILE)))
        clear_lanes &= lane_bits(is_clear)
    return clear_lanes == (1 << TILE) - 1


@kernel(inline=True)
def _rank(
    squares: Vector, centre: int, mask: int, best: Vector, second: Vector
) -> tuple[Vector, Vector]:
    """The two least squared distances so far, each carrying its centre's number."""
    keys = (reinterpret(squares, np.int32) & ~mask) | centre
    return minimum(best, keys), minimum(second, maximum(best, keys))
