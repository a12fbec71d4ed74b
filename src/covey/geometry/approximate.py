"""Nearest neighbours for a graph of many wide rows: in float32, and approximate if they are many.

The approximate search is an inverted file. Rough k-means centres divide the rows into cells, each
row is listed in its few nearest cells, and a row's neighbours are sought in its own cell's list.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks, map_threads
from covey.core.vector import fma, lane_bits, load, lowest_bit, splat, store
from covey.geometry.tiles import GROUP, TILE, aligned_empty

EXACT_ROWS = 5000  # up to this many, every pair is measured

_CELL_ROWS = 100
_CELLS_PER_ROW = 8
_LONGEST_LIST = 8 * _CELL_ROWS * _CELLS_PER_ROW  # rows that are nearly equal can crowd one cell
_TRAINING_ROWS_PER_CELL, _TRAINING_STEPS = 24, 3
_RECALL_ROWS = 256
_BLOCK_ROWS = 128


class Nearest(NamedTuple):
    """Each query's nearest targets, nearest first."""

    squares: Floats  # (queries, count) squared distances
    targets: Ints  # (queries, count)


def nearest_targets(queries: Floats, targets: Floats, count: int) -> Nearest:
    """By measuring every pair. Both arrays must be float32, and lie near the origin."""
    search = _NearestSearch(queries, targets, min(count, len(targets)))
    every_target = np.arange(len(targets))
    map_blocks(lambda *ends: search.run(np.arange(*ends), every_target), len(queries), _BLOCK_ROWS)
    return search.nearest


def other_neighbours(points: Floats, count: int) -> Ints:
    """Each row's `count` nearest other rows (or all the others), nearest first.

    Above EXACT_ROWS, some are missed, and the rows must be in random order.
    """
    every_row = np.arange(len(points))
    if len(points) <= EXACT_ROWS:
        return _without_self(nearest_targets(points, points, count + 1).targets, every_row)
    cells = nearest_targets(points, _cell_centres(points), _CELLS_PER_ROW).targets
    # A cell's own rows come first. They are the likeliest neighbours, so few are displaced later.
    listed = cells.T.ravel().astype(np.uint16).argsort(kind="stable") % len(points)
    lists = np.split(listed, np.bincount(cells.ravel()).cumsum())
    search = _NearestSearch(points, points, count + 1)

    def search_cell(task: tuple[Ints, int]) -> None:
        rows, size = task
        candidates = rows if len(rows) > count else every_row
        search.run(rows[:size], candidates[:_LONGEST_LIST])

    map_threads(search_cell, list(zip(lists, np.bincount(cells[:, 0]), strict=False)))
    return _without_self(search.nearest.targets, every_row)


def measure_recall(points: Floats, neighbours: Ints) -> float:
    """The share of their true nearest neighbours that a few hundred of the rows have found."""
    rows = np.arange(0, len(points), len(points) // _RECALL_ROWS + 1)
    true = nearest_targets(points[rows], points, neighbours.shape[1] + 1).targets
    is_found = _without_self(true, rows)[:, :, None] == neighbours[rows, None, :]
    return float(is_found.any(axis=2).mean())


def group_means(points: Floats, labels: Ints) -> Floats:
    """The mean row of each label that is in use."""
    sizes, rows = np.bincount(labels), np.arange(len(labels) + 1)
    members = csr_array((np.ones(len(labels), points.dtype), labels, rows))
    return (members.T @ points)[sizes > 0] / sizes[sizes > 0, None].astype(points.dtype)


def _cell_centres(points: Floats) -> Floats:
    centres = points[: len(points) // _CELL_ROWS]
    sample = points[: _TRAINING_ROWS_PER_CELL * len(centres)]
    for _ in range(_TRAINING_STEPS):
        centres = group_means(sample, nearest_targets(sample, centres, 1).targets[:, 0])
    return centres


def _without_self(neighbours: Ints, rows: Ints) -> Ints:
    """A row that is not on its own list, because it has many copies, loses the last entry."""
    is_self = neighbours == rows[:, None]
    is_self[:, -1] |= ~is_self.any(axis=1)
    return neighbours[~is_self].reshape(len(neighbours), -1)


class _NearestSearch:
    def __init__(self, queries: Floats, targets: Floats, count: int) -> None:
        self.queries, self.targets = np.ascontiguousarray(queries), np.ascontiguousarray(targets)
        self.norms = np.einsum("rc,rc->r", targets, targets)
        shape = len(queries), count
        self.nearest = Nearest(np.full(shape, np.inf, np.float32), np.zeros(shape, np.int32))

    def run(self, positions: Ints, candidates: Ints) -> None:
        """Fill the lists of the queries at `positions`, from the targets at `candidates`."""
        tile = aligned_empty((self.queries.shape[1] + 1 + GROUP, TILE), np.float32)
        _search(self.queries, positions, self.targets, self.norms, candidates, tile, self.nearest)


@kernel
def _search(
    queries: Floats,
    positions: Ints,
    targets: Floats,
    norms: Floats,
    candidates: Ints,
    tile: Floats,
    nearest: Nearest,
) -> None:
    """TILE queries at a time are compared with GROUP candidates, as |q|^2 - 2 q.t + |t|^2.

    Each lane of `tile` holds a query times -2, the distance that a candidate must beat, and the
    distances to the current candidates.
    """
    columns, last = queries.shape[1], len(candidates) - 1
    limit, current = columns, columns + 1
    for first in range(0, len(positions), TILE):
        for lane in range(TILE):
            query = positions[min(first + lane, len(positions) - 1)]
            tile[limit, lane] = np.inf if first + lane < len(positions) else -np.inf
            for column in range(columns):
                tile[column, lane] = -2 * queries[query, column]
        own = splat(np.float32(0), TILE)
        for column in range(columns):
            values = load(tile, (column, 0), TILE)
            own = fma(values, values * np.float32(0.25), own)
        for start in range(0, len(candidates), GROUP):
            i, j = candidates[start], candidates[min(start + 1, last)]
            k, m = candidates[min(start + 2, last)], candidates[min(start + 3, last)]
            a = b = c = d = own
            for column in range(columns):
                values = load(tile, (column, 0), TILE)
                a, b = fma(values, targets[i, column], a), fma(values, targets[j, column], b)
                c, d = fma(values, targets[k, column], c), fma(values, targets[m, column], d)
            store(tile, (current, 0), a + norms[i])
            store(tile, (current + 1, 0), b + norms[j])
            store(tile, (current + 2, 0), c + norms[k])
            store(tile, (current + 3, 0), d + norms[m])
            for step in range(min(GROUP, len(candidates) - start)):
                distances = load(tile, (current + step, 0), TILE)
                lanes = lane_bits(distances < load(tile, (limit, 0), TILE))
                while lanes:
                    lane = lowest_bit(lanes)
                    lanes &= lanes - 1
                    query, square = positions[first + lane], tile[current + step, lane]
                    tile[limit, lane] = _insert(nearest, query, square, candidates[start + step])


@kernel(inline=True)
def _insert(nearest: Nearest, query: int, square: float, target: int) -> float:
    """Put a target in a query's list in place of the last. Returns the new last distance."""
    squares, targets = nearest.squares[query], nearest.targets[query]
    slot, one = np.uint64(len(squares) - 1), np.uint64(1)
    while slot and square < squares[slot - one]:
        squares[slot], targets[slot] = squares[slot - one], targets[slot - one]
        slot -= one
    squares[slot], targets[slot] = square, target
    return squares[-1]
