"""Rows of floats padded to whole tiles, so that a scan needs no scalar tail."""

import numpy as np

from covey.core.arrays import Floats
from covey.core.indexed import gather_column
from covey.core.kernel import kernel
from covey.core.vector import (
    lane_bits,
    lane_numbers,
    least,
    load,
    lowest_bit,
    minimum,
    splat,
    store,
)
from covey.geometry.tiles import TILE


def padded_width(count: int) -> int:
    """Whole tiles; an odd number, which keeps a column from crowding into a few cache sets."""
    return (-(-count // TILE) | 1) * TILE


@kernel(inline=True)
def locate(row: Floats, value: float) -> int:
    """The first position of `value`, or -1. Finding a least value and then this beats an argmin."""
    for start in range(0, len(row), TILE):
        lanes = lane_bits(load(row, start, TILE) == value)
        if lanes:
            return start + lowest_bit(lanes)
    return -1


@kernel(inline=True)
def locate_least(row: Floats) -> int:
    lows = splat(np.inf, TILE)
    for start in range(0, len(row), TILE):
        lows = minimum(lows, load(row, start, TILE))
    return locate(row, least(lows))


@kernel(inline=True)
def mirror_tile(matrix: Floats, first: int, start: int, stop: int) -> None:
    """Copy columns `start` to `stop` of the TILE rows from `first` on across the diagonal."""
    for column in range(start, stop):
        store(matrix, (column, first), gather_column(matrix, lane_numbers(TILE) + first, column))
