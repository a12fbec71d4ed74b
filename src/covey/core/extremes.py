"""The least and greatest values of a table, each found in one pass."""

import numpy as np

from covey.core.arrays import Floats
from covey.core.host import LANES_64
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import convert, fma, greatest, least, load, maximum, minimum, splat, total

_BLOCK_VALUES = 2**19
_STRIDE = 4 * LANES_64  # four registers at a time keep the arithmetic units busy


def value_range(flat: Floats) -> tuple[float, float]:
    """The least and greatest values. The greatest is infinite if any is not finite."""
    ranges = map_blocks(lambda start, stop: _range(flat[start:stop]), len(flat) or 1, _BLOCK_VALUES)
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def column_extremes(values: Floats) -> tuple[Floats, Floats]:
    """Each column's least and greatest values, as float64."""
    lows, highs = values[0].astype(np.float64), values[0].astype(np.float64)
    _extend_ranges(values, lows, highs)
    return lows, highs


@kernel
def _range(values: Floats) -> tuple[float, float]:
    whole = len(values) - len(values) % _STRIDE
    lows, highs = splat(np.inf, _STRIDE), splat(-np.inf, _STRIDE)
    zeros = splat(0.0, _STRIDE)  # only a finite number times 0 is 0
    for first in range(0, whole, _STRIDE):
        tile = convert(load(values, first, _STRIDE), np.float64)
        lows, highs, zeros = minimum(lows, tile), maximum(highs, tile), fma(tile, 0.0, zeros)
    low, high, zero = least(lows), greatest(highs), total(zeros)
    for value in values[whole:]:
        low, high, zero = min(low, value), max(high, value), zero + value * 0.0
    return low, high if zero == 0 else np.inf


@kernel
def _extend_ranges(values: Floats, lows: Floats, highs: Floats) -> None:
    for row in range(len(values)):
        for column in range(len(lows)):
            if values[row, column] < lows[column]:
                lows[column] = values[row, column]
            if values[row, column] > highs[column]:
                highs[column] = values[row, column]
