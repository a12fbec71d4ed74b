"""Finds repeated rows, so that a search meets each point once however often it occurs."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_HALF = np.uint64(32)


class Distinct(NamedTuple):
    rows: Ints  # those that repeat no earlier one
    places: Ints  # for every row, where its equal is among `rows`

    def repeats(self) -> Ints:
        """(repeats, 2): each row that is not among `rows`, after the one there that it equals."""
        originals = self.rows[self.places]
        repeats = (originals != np.arange(len(originals))).nonzero()[0]
        return np.array([originals[repeats], repeats]).T


def distinct_rows(points: Floats) -> Distinct:
    table = np.zeros(2 << len(points).bit_length(), np.int32)
    firsts, places = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    return Distinct(firsts[: _match_rows(points, table, firsts, places)], places)


@kernel
def _match_rows(points: Floats, table: Ints, firsts: Ints, places: Ints) -> int:
    """`table` is an open hash table that holds row + 1, or 0 where it is free."""
    count = 0
    for row in range(len(points)):
        slot = _hash(points, row) & (len(table) - 1)
        while table[slot] and not _equal(points, row, table[slot] - 1):
            slot = (slot + 1) & (len(table) - 1)
        if table[slot]:
            places[row] = places[table[slot] - 1]
        else:
            table[slot], firsts[count], places[row] = row + 1, row, count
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
