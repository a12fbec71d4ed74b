"""The least and greatest values of a table, each found in one pass."""

import numpy as np

from covey.arrays import Floats
from covey.compute.kernel import kernel
from covey.compute.threads import map_blocks
from covey.compute.tiles import TILE
from covey.compute.vector import absolute, convert, fma, greatest, load, maximum, splat, total

_BLOCK_VALUES = 2**19


def largest_magnitude(flat: Floats) -> float:
    """0 for no values. NaN counts as infinite."""
    if len(flat) <= _BLOCK_VALUES:
        return _largest(flat)
    return max(map_blocks(lambda start, stop: _largest(flat[start:stop]), len(flat), _BLOCK_VALUES))


def column_extremes(values: Floats) -> tuple[Floats, Floats]:
    """Each column's least and greatest values, as float64."""
    lows, highs = values[0].astype(np.float64), values[0].astype(np.float64)
    _widen(values, lows, highs)
    return lows, highs


@kernel
def _largest(values: Floats) -> float:
    whole = len(values) - len(values) % TILE
    highs = zeros = splat(0.0, TILE)  # only a finite number times 0 is 0
    for first in range(0, whole, TILE):
        tile = convert(load(values, first, TILE), np.float64)
        highs, zeros = maximum(highs, absolute(tile)), fma(tile, 0.0, zeros)
    high, zero = greatest(highs), total(zeros)
    for position in range(whole, len(values)):
        high, zero = max(high, abs(values[position])), zero + values[position] * 0.0
    return high if zero == 0 else np.inf


@kernel
def _widen(values: Floats, lows: Floats, highs: Floats) -> None:
    for row in range(len(values)):
        for column in range(len(lows)):
            if values[row, column] < lows[column]:
                lows[column] = values[row, column]
            if values[row, column] > highs[column]:
                highs[column] = values[row, column]
