"""Keeps one part's rows with their nearest centres as the centres move.

A row that leads its runner-up by some distance cannot change cluster until the centres have
travelled that far (Hamerly, 2010), so most passes look at few rows and add up only those that
moved.
"""

from typing import Any, Protocol, cast

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.core.indexed import gather, scatter
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import convert, lane_bits, lowest_bit
from covey.geometry.tiles import TILE, load_tile, row_squared_distance
from covey.methods.kmeans.buffers import BUFFERS, MOST_BLOCK_ROWS
from covey.methods.kmeans.exact import SAFETY, ExactSearch
from covey.methods.kmeans.screen import ScreenedSearch
from covey.methods.kmeans.totals import Labelled, add_up, measure

_LEAST_COLUMNS_TO_SCREEN = 5
_MOST_ROWS = 2**32 - 1
_UNDERFLOW = 1e-160  # a shorter move squares to zero
# Running sums of a cluster that has shrunk this much are mostly rounding error.
_SHRINKAGE = 1024


class Tracker(Protocol):
    """What an engine provides for k-means. Arrays of centres and sums are NumPy's."""

    centres: Floats | None
    labels: Any

    def assign(self, centres: Floats) -> int:
        """Move every row to its nearest centre, and return how many moved."""

    def sums(self, fresh: bool) -> Floats:
        """(k, d + 1): each cluster's weighted sum of rows, then its weight."""

    def measure(self) -> tuple[Ints, Floats]:
        """Each cluster's number of rows, and its weighted sum of squared distances."""

    def squared_distances(self) -> tuple[Ints, Floats]:
        """Each row's label, and its squared distance to that centre."""


class LocalTracker:
    """The Tracker for a NumPy array."""

    def __init__(self, values: Floats, weights: Floats | None, manhattan: bool = False) -> None:
        if len(values) > _MOST_ROWS:
            raise CoveyError(f"{len(values):,} rows are too many for one array. Use Dask.")
        self.centres: Floats | None = None
        self.labels = np.zeros(len(values), np.int32)
        self._members, self._manhattan = Labelled.of(values, weights, self.labels), manhattan
        self._expiry = np.empty(len(values))  # the travel at which a row must be looked at again
        screen = values.shape[1] >= _LEAST_COLUMNS_TO_SCREEN and not manhattan
        self._search = ScreenedSearch(values) if screen else ExactSearch(values, manhattan)

    def assign(self, centres: Floats) -> int:
        k, columns = centres.shape
        restart = self.centres is None or len(self.centres) != k
        if self.centres is None or restart:
            self._travel = np.zeros(k)
            self._sums: Floats | None = None
            self._block = _block_rows(len(self.labels), k * columns)
        else:
            _add_travel(self.centres, centres, self._manhattan, self._travel)
        self.centres = centres
        self._search.aim(centres)
        labels = self._members.labels

        def reassign(start: int, stop: int) -> Ints:
            due, count = BUFFERS.due, stop - start
            if restart:
                due[:count] = np.arange(start, stop, dtype=np.uint32)
            else:
                count = _find_due(labels, self._expiry, self._travel, start, due[:count])
            found = self._search.search(due, count, None if restart else labels)
            state = self._travel, labels, self._expiry
            count = _record(*found, count, *state, BUFFERS.moves)
            return BUFFERS.moves[: 0 if restart else count].copy()

        moves = map_blocks(reassign, len(self.labels), self._block)
        moved = len(self.labels) if restart else sum(map(len, moves))
        if moved > len(self.labels) // 4:
            self._sums = None
        elif moved and self._sums is not None:
            self._sums = self._sums + add_up(self._members, k, np.concatenate(moves))
        return moved

    def sums(self, fresh: bool) -> Floats:
        if self._sums is None or fresh or _has_shrunk(self._sums, self._peak_weights):
            self._sums = add_up(self._members, len(self._travel))
            self._peak_weights: Floats = self._sums[:, -1].copy()
        return self._sums

    def measure(self) -> tuple[Ints, Floats]:
        return measure(self._members, cast(Floats, self.centres))

    def squared_distances(self) -> tuple[Ints, Floats]:
        measure(self._members, cast(Floats, self.centres), squares := np.empty(len(self.labels)))
        return self.labels, squares


def _block_rows(n_rows: int, work_per_row: int) -> int:
    """Enough blocks to share out, each long enough to hide Python and short enough for Ctrl-C."""
    least, most = 2**23 // (work_per_row + 128), min(MOST_BLOCK_ROWS, 2**30 // work_per_row)
    blocks = -(-n_rows // max(min(max(least, n_rows // 8), most), 64))
    return -(-n_rows // (blocks + blocks % 2 if blocks > 1 else 1))


@kernel
def _add_travel(before: Floats, after: Floats, manhattan: bool, travel: Floats) -> None:
    """Add to each cluster the most by which its rows' leads can have shrunk."""
    longest, runner_up, mover = 0.0, 0.0, 0
    for centre in range(len(after)):
        step = 0.0
        if manhattan:
            for column in range(after.shape[1]):
                step += abs(after[centre, column] - before[centre, column])
        else:
            step = np.sqrt(row_squared_distance(before, centre, after[centre])) + _UNDERFLOW
        travel[centre] += step
        runner_up = max(runner_up, min(longest, step))
        if step > longest:
            longest, mover = step, centre
    for centre in range(len(after)):
        travel[centre] += runner_up if centre == mover else longest
        travel[centre] *= 1 + SAFETY


@kernel
def _find_due(labels: Ints, expiry: Floats, travel: Floats, start: int, due: Ints) -> int:
    count, stop = 0, start + len(due)
    for first in range(start, stop, 64):
        expired = 0  # a bit for each row, so that no branch or store waits on a comparison
        for bit in range(min(64, stop - first)):
            row = np.uint64(first + bit)
            # A lead is NaN where a row was too far from every centre to screen.
            expired |= int(not expiry[row] > travel[labels[row]]) << bit
        while expired:
            due[np.uint64(count)] = first + lowest_bit(expired)
            expired &= expired - 1
            count += 1
    return count


@kernel
def _record(
    rows: Ints,
    nearest: Ints,
    leads: Floats,
    count: int,
    travel: Floats,
    labels: Ints,
    expiry: Floats,
    moves: Ints,  # receives each row that moved, with the clusters that it joined and left
) -> int:
    moved = 0
    for first in range(0, count, TILE):
        listed = load_tile(rows, first, count)
        found, lead = load_tile(nearest, first, count), load_tile(leads, first, count)
        changed = lane_bits(convert(found, np.uint32) != gather(labels, listed))
        changed &= (1 << min(count - first, TILE)) - 1
        scatter(expiry, listed, gather(travel, found) + lead)
        while changed:
            position = np.uint64(first + lowest_bit(changed))
            changed &= changed - 1
            row, joined = rows[position], nearest[position]
            moves[moved, 0], moves[moved, 1], moves[moved, 2] = row, joined, labels[row]
            labels[row] = joined
            moved += 1
    return moved


@kernel
def _has_shrunk(sums: Floats, peak_weights: Floats) -> bool:
    for cluster in range(len(sums)):
        peak_weights[cluster] = max(peak_weights[cluster], sums[cluster, -1])
        if sums[cluster, -1] * _SHRINKAGE < peak_weights[cluster]:
            return True
    return False
