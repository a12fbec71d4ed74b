"""The distance from a single row, where a tile of rows would be wasted."""

import numpy as np

from covey.core.arrays import Floats
from covey.core.host import LANES_32
from covey.core.kernel import kernel
from covey.core.vector import convert, fma, load, splat, total


@kernel(inline=True)
def squared_gap(values: Floats, row: int, point: Floats) -> float:
    """The squared distance from one row to a point, in float64."""
    whole = len(point) - len(point) % LANES_32
    sums = splat(0.0, LANES_32)
    for column in range(0, whole, LANES_32):
        wide = convert(load(values, (row, column), LANES_32), np.float64)
        gaps = wide - load(point, column, LANES_32)
        sums = fma(gaps, gaps, sums)
    rest = 0.0
    for column in range(whole, len(point)):
        gap = values[row, column] - point[column]
        rest += gap * gap
    return total(sums) + rest if whole else rest
