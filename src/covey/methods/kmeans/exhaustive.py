"""Searches every row on the float32 screen, in every iteration.

With few centres and columns that is quicker than keeping bounds, until hardly any rows move.
"""

from typing import Any

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import lane_bits, load, lowest_bit, reinterpret
from covey.geometry.float32_screen import (
    UNDECIDED,
    fit_scaling,
    make_screen,
    nearest_in_tiles,
    scaled_tiles,
)
from covey.geometry.tiles import TILE, row_squared_distance
from covey.methods.kmeans.hamerly import BUFFERS, block_rows

# Work is counted for each row, in multiplications, with this many more for each centre.
_CENTRE_OVERHEAD = 6
_MOST_WORK = 320  # for one row
_SMALL_PASS = 2**22  # a pass of this much work is too quick for bounds to save any time
_WORK_PER_MOVE = 60_000  # bounds cost as much as this for each row that moves
_PATIENCE = 4  # passes that bounds would have beaten, before switching; a switch costs as many


def suits_exhaustive(shape: tuple[int, int], k: int) -> bool:
    work = k * (shape[1] + _CENTRE_OVERHEAD)
    return work <= _MOST_WORK or shape[0] * work <= _SMALL_PASS


class ExhaustiveSearch:
    """Keeps the uint32 `labels` up to date as the centres move, or change in number."""

    def __init__(self, values: Floats, labels: Ints, centres: Floats) -> None:
        self._values, self._labels = values, labels
        sample = values[:: len(values) // 64 + 1]
        self._scaling = fit_scaling(sample, np.concatenate([sample, centres]))
        self._tiles = scaled_tiles(values, *self._scaling, TILE)
        self._wasteful_passes = 0

    def reassign(self, centres: Floats, list_moves: bool) -> list[Ints] | None:
        """As `Reassigner.reassign`. It gives up once Hamerly's bounds would be quicker."""
        if self._wasteful_passes >= _PATIENCE:
            return None
        (k, columns), labels = centres.shape, self._labels
        screen = make_screen(centres, self._scaling, tiled=False)

        def reassign_block(start: int, stop: int) -> tuple[Ints, int]:
            nearest = BUFFERS.due.view(np.int32)
            nearest_in_tiles(self._tiles[start // TILE : -(-stop // TILE)], screen, k, nearest)
            moved, undecided = _record(
                self._values, centres, start, stop, nearest, labels, BUFFERS.moves
            )
            return BUFFERS.moves[: moved if list_moves else 0].copy(), undecided

        blocks = map_blocks(reassign_block, len(labels), block_rows(len(labels), k * columns))
        moves, work = [moves for moves, _ in blocks], len(labels) * k * (columns + _CENTRE_OVERHEAD)
        if work > _SMALL_PASS and sum(undecided for _, undecided in blocks) > len(labels) / 16:
            self._wasteful_passes = _PATIENCE
        elif work > _SMALL_PASS and list_moves and sum(map(len, moves)) * _WORK_PER_MOVE < work:
            self._wasteful_passes += 1
        return moves


@kernel
def _record(
    values: Floats, centres: Floats, start: int, stop: int, nearest: Ints, labels: Ints, moves: Ints
) -> tuple[int, int]:
    """Store a block's labels, and list its moves. Returns the moved and undecided counts."""
    moved = undecided = 0
    for first in range(start, stop, TILE):
        changed = (1 << min(stop - first, TILE)) - 1
        if first + TILE <= stop:
            found = reinterpret(load(nearest, first - start, TILE), np.uint32)
            changed = lane_bits(found != load(labels, first, TILE))
        while changed:
            row = np.uint64(first + lowest_bit(changed))
            changed &= changed - 1
            joined, left = np.int64(nearest[row - np.uint64(start)]), labels[row]
            if joined == UNDECIDED:
                undecided += 1
                joined = _nearest_exactly(values, np.int64(row), centres)
            at = np.uint64(moved)
            moves[at, 0], moves[at, 1], moves[at, 2], labels[row] = row, joined, left, joined
            moved += joined != left
    return moved, undecided


@kernel
def _nearest_exactly(values: Floats, row: Any, centres: Floats) -> Any:
    nearest, least = 0, np.inf
    for centre in range(len(centres)):
        square = row_squared_distance(values, row, centres[centre])
        if square < least:
            nearest, least = centre, square
    return nearest
