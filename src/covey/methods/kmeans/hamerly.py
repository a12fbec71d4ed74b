"""Skips the rows that cannot have changed cluster (Hamerly, 2010).

A row's margin is how much nearer its own centre is than any other. A cluster's drift adds up, over
the iterations, the most that the centres' moves can have taken from its rows' margins. A row is
searched again only when the drift has used its margin up.
"""

from threading import local
from typing import Protocol

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import convert, gather, lane_bits, lowest_bit, scatter
from covey.geometry.tiles import TILE, load_tile, row_squared_distance

SAFETY = 1e-11  # widens every bound by more than float64 rounding can move it
UNDERFLOW = 1e-160  # a shorter move squares to zero

_MOST_BLOCK_ROWS = 2**16


class _Buffers(local):
    """Each thread's arrays for one block. New ones would cost page faults on every pass."""

    def __init__(self) -> None:
        size = _MOST_BLOCK_ROWS + TILE  # kernels read and write whole tiles
        self.due, self.grouped, self.places = np.empty((3, size), np.uint32)
        self.nearest, self.margins = np.empty(size, np.int64), np.empty(size)
        self.moves = np.empty((size, 3), np.uint32)


BUFFERS = _Buffers()


class CentreSearch(Protocol):
    def set_centres(self, centres: Floats) -> None: ...

    def search(self, rows: Ints, count: int, labels: Ints | None) -> Ints:
        """Search the first `count` rows, whose present `labels` are a hint.

        Returns them in the order of the results, which are in BUFFERS: each row's `nearest`
        centre, and a lower bound on its margin.
        """


class HamerlyBounds:
    """Keeps the uint32 `labels` up to date as k centres move."""

    def __init__(self, search: CentreSearch, labels: Ints, k: int, manhattan: bool) -> None:
        self._search, self._labels, self._manhattan = search, labels, manhattan
        self._centres: Floats | None = None
        self._drift = np.zeros(k)
        self._expiry = np.empty(len(labels))  # the drift at which each row is due for a search

    def reassign(self, centres: Floats, list_moves: bool) -> list[Ints]:
        labels, is_first = self._labels, self._centres is None
        if self._centres is not None:
            _add_drift(self._centres, centres, self._manhattan, self._drift)
        self._centres = centres
        self._search.set_centres(centres)

        def reassign_block(start: int, stop: int) -> Ints:
            due, count = BUFFERS.due, stop - start
            if is_first:
                due[:count] = np.arange(start, stop, dtype=np.uint32)
            else:
                count = _find_due(labels, self._expiry, self._drift, start, due[:count])
            rows = self._search.search(due, count, None if is_first else labels)
            found = rows, BUFFERS.nearest, BUFFERS.margins, count
            moved = _record(*found, self._drift, labels, self._expiry, BUFFERS.moves)
            return BUFFERS.moves[: moved if list_moves else 0].copy()

        return map_blocks(reassign_block, len(labels), block_rows(len(labels), centres.size))


def block_rows(n_rows: int, work_per_row: int) -> int:
    """Rows per block: enough to outweigh Python's overhead, few enough to share out and stop."""
    least, most = 2**23 // (work_per_row + 128), min(_MOST_BLOCK_ROWS, 2**30 // work_per_row)
    blocks = -(-n_rows // max(min(max(least, n_rows // 8), most), 64))
    return TILE * -(-n_rows // (TILE * (blocks + blocks % 2 if blocks > 1 else 1)))


def squared_moves(before: Floats, after: Floats) -> Floats:
    """How far each centre has moved, squared."""
    _fill_squared_moves(before, after, squares := np.empty(len(after)))
    return squares


@kernel
def _fill_squared_moves(before: Floats, after: Floats, squares: Floats) -> None:
    for centre in range(len(after)):
        squares[centre] = row_squared_distance(before, centre, after[centre])


@kernel
def _add_drift(before: Floats, after: Floats, manhattan: bool, drift: Floats) -> None:
    """Add to each cluster its own centre's move, and the longest move of any other."""
    longest, second_longest, longest_centre = 0.0, 0.0, 0
    for centre in range(len(after)):
        move = 0.0
        if manhattan:
            for column in range(after.shape[1]):
                move += abs(after[centre, column] - before[centre, column])
        else:
            move = np.sqrt(row_squared_distance(before, centre, after[centre])) + UNDERFLOW
        drift[centre] += move
        second_longest = max(second_longest, min(longest, move))
        if move > longest:
            longest, longest_centre = move, centre
    for centre in range(len(after)):
        drift[centre] += second_longest if centre == longest_centre else longest
        drift[centre] *= 1 + SAFETY


@kernel
def _find_due(labels: Ints, expiry: Floats, drift: Floats, start: int, due: Ints) -> int:
    """List the rows from `start` on whose margins are used up, and return how many there are."""
    count, stop = 0, start + len(due)
    for first in range(start, stop, 64):
        expired = 0  # a bit for each row, so that no branch or store waits for a comparison
        for bit in range(min(64, stop - first)):
            row = np.uint64(first + bit)
            # A margin is NaN where a row was too far from every centre to screen.
            expired |= int(not expiry[row] > drift[labels[row]]) << bit
        while expired:
            due[np.uint64(count)] = first + lowest_bit(expired)
            expired &= expired - 1
            count += 1
    return count


@kernel
def _record(
    rows: Ints,
    nearest: Ints,
    margins: Floats,
    count: int,
    drift: Floats,
    labels: Ints,
    expiry: Floats,
    moves: Ints,
) -> int:
    """Store a search's results, list the rows that moved, and return how many did."""
    moved = 0
    for first in range(0, count, TILE):
        listed = load_tile(rows, first, count)
        found = load_tile(nearest, first, count)
        changed = lane_bits(convert(found, np.uint32) != gather(labels, listed))
        changed &= (1 << min(count - first, TILE)) - 1
        scatter(expiry, listed, gather(drift, found) + load_tile(margins, first, count))
        while changed:
            position = np.uint64(first + lowest_bit(changed))
            changed &= changed - 1
            row, joined = rows[position], nearest[position]
            moves[moved, 0], moves[moved, 1], moves[moved, 2] = row, joined, labels[row]
            labels[row] = joined
            moved += 1
    return moved
