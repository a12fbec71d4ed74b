"""Finds repeated rows, so that a search meets each point once however often it occurs."""

import numpy as np

from covey.arrays import Floats, Ints
from covey.compute.kernel import kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_HALF = np.uint64(32)


def distinct_rows(points: Floats) -> tuple[Ints, Ints]:
    """The rows that repeat no earlier one, and for every row the first that equals it."""
    table = np.zeros(2 << len(points).bit_length(), np.int32)
    originals = np.empty(len(points), np.int64)
    firsts = np.empty(len(points), np.int64)
    return firsts[: _match_rows(points, table, originals, firsts)], originals


@kernel
def _match_rows(points: Floats, table: Ints, originals: Ints, firsts: Ints) -> int:
    """`table` is an open hash table that holds row + 1, or 0 where it is free."""
    count = 0
    for row in range(len(points)):
        slot = _hash(points, row) & (len(table) - 1)
        while table[slot] and not _equal(points, row, table[slot] - 1):
            slot = (slot + 1) & (len(table) - 1)
        if not table[slot]:
            table[slot] = row + 1
            firsts[count] = row
            count += 1
        originals[row] = table[slot] - 1
    return count


@kernel(inline=True)
def _hash(points: Floats, row: int) -> np.int64:
    mixed = _MIXER
    for column in range(points.shape[1]):
        mixed ^= np.float64(points[row, column] + 0.0).view(np.uint64)  # -0.0 becomes 0.0
        mixed = (mixed ^ (mixed >> _HALF)) * _MIXER
    return np.int64(mixed >> _HALF)


@kernel(inline=True)
def _equal(points: Floats, row: int, other: int) -> bool:
    column = 0
    while column < points.shape[1] and points[row, column] == points[other, column]:
        column += 1
    return column == points.shape[1]
