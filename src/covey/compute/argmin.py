"""The least of a run of vectors and where it lies, which LLVM does not vectorise by itself."""

import numpy as np

from covey.compute.kernel import kernel
from covey.compute.tiles import TILE
from covey.compute.vector import Vector, lane_numbers, least, minimum, select, splat

WIDTH = TILE // 2
_NOWHERE = 2**62

Least = tuple[Vector, Vector]  # each lane's least value so far, and where its vector started


@kernel(inline=True)
def none_yet() -> Least:
    return splat(np.inf, WIDTH), splat(0, WIDTH)


@kernel(inline=True)
def lower(so_far: Least, values: Vector, start: int) -> Least:
    lows, starts = so_far
    return minimum(values, lows), select(values < lows, start, starts)


@kernel(inline=True)
def lowest(so_far: Least) -> tuple[float, int]:
    """The least value and its first position, whatever the width of a vector."""
    lows, starts = so_far
    value = least(lows)
    return value, least(select(lows > value, _NOWHERE, starts + lane_numbers(WIDTH)))
