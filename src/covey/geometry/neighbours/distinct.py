"""Finds duplicate rows by hashing, so that a search visits each distinct point only once."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_HALF = np.uint64(32)


class Distinct(NamedTuple):
    rows: Ints  # the first of each set of equal rows
    inverse: Ints  # for every row, the position of its equal among `rows`, as in np.unique

    def duplicates(self) -> Ints:
        """(duplicates, 2): each row that is not among `rows`, after the one that it equals."""
        originals = self.rows[self.inverse]
        duplicates = (originals != np.arange(len(originals))).nonzero()[0]
        return np.array([originals[duplicates], duplicates]).T


def distinct_rows(points: Floats) -> Distinct:
    table = np.zeros(2 << len(points).bit_length(), np.int32)
    firsts, inverse = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    return Distinct(firsts[: _match_rows(points, table, firsts, inverse)], inverse)


@kernel
def _match_rows(points: Floats, table: Ints, firsts: Ints, inverse: Ints) -> int:
    """`table` is a hash table with linear probing. A slot holds row + 1, or 0 if it is free."""
    count = 0
    for row in range(len(points)):
        slot = _hash(points, row) & (len(table) - 1)
        while table[slot] and not _equal(points, row, table[slot] - 1):
            slot = (slot + 1) & (len(table) - 1)
        if table[slot]:
            inverse[row] = inverse[table[slot] - 1]
        else:
            table[slot], firsts[count], inverse[row] = row + 1, row, count
            count += 1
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
