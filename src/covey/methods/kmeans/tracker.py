"""Keeps one part's rows with their nearest centres as the centres move, and sums each cluster."""

from functools import reduce
from typing import Any, Protocol, cast

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.core.host import LANES_32
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import convert, load, prefetch, store
from covey.geometry.tiles import row_squared_distance
from covey.methods.kmeans.elkan import ElkanBounds, suits_elkan
from covey.methods.kmeans.exact import ExactSearch
from covey.methods.kmeans.exhaustive import ExhaustiveSearch, suits_exhaustive
from covey.methods.kmeans.hamerly import CentreSearch, HamerlyBounds
from covey.methods.kmeans.screened import ScreenedSearch

_LEAST_COLUMNS_TO_SCREEN = 5
_MOST_ROWS = 2**32 - 1
# Once a cluster's weight has shrunk by this factor, its running sums are added up afresh.
_SHRINKAGE = 1024
_ROWS_AHEAD, _COLUMNS_AHEAD = 8, 128  # how much of the moved rows is prefetched
_MOVE_OVERHEAD = 8  # fetching a moved row takes as long as adding this many columns
NO_MOVES, NO_VALUES = np.empty((0, 3), np.uint32), np.empty(0)


class Tracker(Protocol):
    """What an engine provides for k-means. Arrays of centres and sums are NumPy's."""

    centres: Floats | None
    labels: Any

    def assign(self, centres: Floats) -> int:
        """Move every row to its nearest centre, and return how many moved."""

    def sums(self, fresh: bool) -> Floats:
        """(k, d + 1): each cluster's weighted sum of rows, then its weight.

        Unless `fresh`, they may be running sums. The next `assign` may overwrite them.
        """

    def measure(self) -> tuple[Ints, Floats]:
        """Each cluster's number of rows, and its weighted sum of squared distances."""

    def squared_distances(self) -> tuple[Ints, Floats]:
        """Each row's label, and its squared distance to that centre."""


class Reassigner(Protocol):
    """A way to keep a LocalTracker's labels up to date. All give the same labels."""

    def reassign(self, centres: Floats, list_moves: bool) -> list[Ints] | None:
        """Relabel the rows. With `list_moves`, returns blocks of (row, new label, old label).

        None means that it gave up and changed nothing. Hamerly's bounds then take over.
        """


class LocalTracker:
    """The Tracker for a NumPy array."""

    def __init__(self, values: Any, weights: Floats | None, manhattan: bool = False) -> None:
        if (n_rows := values.shape[0]) > _MOST_ROWS:
            raise CoveyError(f"{n_rows:,} rows are too many for one array. Use Dask.")
        self.centres: Floats | None = None
        self.labels = np.zeros(n_rows, np.int32)
        self._values, self._manhattan = values, manhattan
        self._weights = NO_VALUES if weights is None else weights
        self._sums: Floats | None = None
        self._peak_weights: Floats = NO_VALUES
        self._reassigner: Reassigner | None = None
        self._search: CentreSearch | None = None  # Hamerly's, kept for any number of centres
        self._needs_hamerly = manhattan

    def assign(self, centres: Floats) -> int:
        is_first = self.centres is None or len(self.centres) != len(centres)
        moves = self._reassign(centres, is_first)
        self.centres = centres
        moved = len(self.labels) if is_first else sum(map(len, moves))
        if moved > len(self.labels) // 4:  # adding up every row is then quicker
            self._sums = None
        elif moved and self._sums is not None:
            self._add_rows(self.labels, self._sums, np.concatenate(moves))
        return moved

    def sums(self, fresh: bool) -> Floats:
        if self._sums is not None and not fresh:
            weights = self._sums[:, -1]
            self._peak_weights = np.maximum(self._peak_weights, weights)
            if not np.count_nonzero(weights * _SHRINKAGE < self._peak_weights):
                return self._sums
        self._sums = self.sums_by(self.labels, len(cast(Floats, self.centres)))
        self._peak_weights = self._sums[:, -1].copy()
        return self._sums

    def measure(self) -> tuple[Ints, Floats]:
        return self.measure_by(self.labels, cast(Floats, self.centres))

    def squared_distances(self) -> tuple[Ints, Floats]:
        squares = np.empty(len(self.labels))
        self.measure_by(self.labels, cast(Floats, self.centres), squares)
        return self.labels, squares

    def sums_by(self, labels: Ints, k: int) -> Floats:
        """As `sums`, for any int32 labels."""
        sums = np.zeros((k, self._values.shape[1] + 1))
        self._add_rows(labels, sums, NO_MOVES)
        return sums

    def measure_by(
        self, labels: Ints, centres: Floats, squares: Floats = NO_VALUES
    ) -> tuple[Ints, Floats]:
        """As `measure`, for any int32 labels and centres. Fills in the rows' `squares` if given."""
        members = self._values, self._weights, labels.view(np.uint32)

        def measure_block(start: int, stop: int) -> Floats:
            totals = np.zeros((2, len(centres)))
            _measure_rows(*members, centres, start, stop, squares, totals)
            return totals

        block = _block_rows(len(labels), centres.shape[1], len(centres) // 4)
        sizes, within = reduce(np.add, map_blocks(measure_block, len(labels), block))
        return sizes.astype(np.int64), within

    def _add_rows(self, labels: Ints, sums: Floats, moves: Ints) -> None:
        """Add every row to `sums` or, if there are `moves`, only the change that they make."""
        members = self._values, self._weights, labels.view(np.uint32)
        count = len(moves) or len(labels)

        def add_block(start: int, stop: int) -> Floats:
            partial = np.zeros(sums.shape) if start else sums
            _add_rows(*members, moves, start, stop, partial)
            return partial

        work = self._values.shape[1] + (_MOVE_OVERHEAD if len(moves) else 0)
        block = _block_rows(count, work, 16 * len(sums))
        for partial in map_blocks(add_block, count, block)[1:]:
            sums += partial

    def _reassign(self, centres: Floats, is_first: bool) -> list[Ints]:
        """Update the labels. Unless `is_first`, list each move: row, new label, old label."""
        if is_first or self._reassigner is None:
            self._reassigner = self._choose_reassigner(centres)
        while (moves := self._reassigner.reassign(centres, not is_first)) is None:
            self._needs_hamerly, self._reassigner = True, None  # frees its copy of the rows
            self._reassigner = self._choose_reassigner(centres)
        return moves

    def _choose_reassigner(self, centres: Floats) -> Reassigner:
        values, k, last = self._values, len(centres), self._reassigner
        labels = self.labels.view(np.uint32)  # saves kernels the test for negative indices
        if not self._needs_hamerly and suits_exhaustive(values.shape, k):
            if isinstance(last, ExhaustiveSearch):
                return last
            return ExhaustiveSearch(values, labels, centres)
        if not self._needs_hamerly and suits_elkan(values.shape, k):
            return last if isinstance(last, ElkanBounds) else ElkanBounds(values, labels)
        if self._search is None:
            screen = values.shape[1] >= _LEAST_COLUMNS_TO_SCREEN and not self._manhattan
            self._search = (
                ScreenedSearch(values) if screen else ExactSearch(values, self._manhattan)
            )
        return HamerlyBounds(self._search, labels, k, self._manhattan)


def _block_rows(count: int, work_per_row: int, least: int) -> int:
    return max(2**17 // work_per_row, least, count // 64)


@kernel
def _add_rows(
    values: Floats, weights: Floats, labels: Ints, moves: Ints, start: int, stop: int, sums: Floats
) -> None:
    columns = values.shape[1]
    for position in range(start, stop):
        at = np.uint64(position)
        row, joined = (moves[at, 0], moves[at, 1]) if len(moves) else (np.uint32(at), labels[at])
        weight = weights[row] if len(weights) else 1.0
        _add_row(values, row, weight, sums, joined)
        if len(moves):
            _add_row(values, row, -weight, sums, moves[at, 2])
            upcoming = moves[min(position + _ROWS_AHEAD, stop - 1), 0]
            for column in range(0, min(columns, _COLUMNS_AHEAD), 8):
                prefetch(values, (upcoming, column))


@kernel(inline=True)
def _add_row(values: Floats, row: Any, weight: float, sums: Floats, cluster: Any) -> None:
    columns = values.shape[1]
    whole = columns - columns % LANES_32
    for column in range(0, whole, LANES_32):
        added = convert(load(values, (row, column), LANES_32), np.float64) * weight
        store(sums, (cluster, column), load(sums, (cluster, column), LANES_32) + added)
    for rest in range(np.uint64(whole), np.uint64(columns)):
        sums[cluster, rest] += weight * values[row, rest]
    sums[cluster, np.uint64(columns)] += weight


@kernel
def _measure_rows(
    values: Floats,
    weights: Floats,
    labels: Ints,
    centres: Floats,
    start: int,
    stop: int,
    squares: Floats,  # filled unless empty
    totals: Floats,  # each cluster's size, then its sum of squares
) -> None:
    for row in range(start, stop):
        square = row_squared_distance(values, row, centres[labels[row]])
        totals[0, labels[row]] += 1
        totals[1, labels[row]] += square * (weights[row] if len(weights) else 1.0)
        if len(squares):
            squares[row] = square
