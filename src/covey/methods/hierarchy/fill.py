"""Fills the square matrix that merging starts from, for a few points or from given distances."""

import numpy as np

from covey.arrays import Floats
from covey.compute.indexed import gather_column
from covey.compute.kernel import kernel
from covey.compute.memory import require_memory
from covey.compute.neighbours.prim import condensed_position
from covey.compute.padded import padded_width
from covey.compute.threads import map_blocks
from covey.compute.tile_groups import GROUP, store_group_distances
from covey.compute.tiles import TILE, aligned_empty
from covey.compute.vector import lane_numbers, store
from covey.methods.hierarchy.rules import ARC, MANHATTAN, STRAIGHT, WARD, finish_distances

_STRIP_ROWS = 256  # for one task; a multiple of TILE
_MIRRORED_COLUMNS = 8  # with fewer, and no root to take, measuring a pair twice is quicker


def matrix_from_points(points: Floats, weights: Floats, method: int, measure: int) -> Floats:
    """`weights` say how many equal rows each point stands for."""
    count, columns = points.shape
    matrix = aligned_empty((count + GROUP, padded_width(count)))
    _measure(points, measure, np.empty((columns, TILE)), matrix)
    if method == WARD and np.count_nonzero(weights > 1):
        matrix[:count, :count] *= 2 * np.outer(weights, weights) / np.add.outer(weights, weights)
    return matrix


def matrix_from_distances(distances: Floats, count: int, scale: float) -> Floats:
    """From square or condensed distances. Unless `scale` is 0, they are scaled and squared."""
    width = padded_width(count)
    advice = "Pass the rows instead, which takes memory in proportion to their number."
    require_memory(8 * count * width, f"Linkage from the distances among {count:,} rows", advice)
    matrix, flat, condensed = aligned_empty((count, width)), distances.ravel(), distances.ndim == 1
    map_blocks(lambda *strip: _copy(flat, condensed, strip, scale, matrix), count, _STRIP_ROWS)
    return matrix


@kernel
def _measure(points: Floats, measure: int, tile: Floats, matrix: Floats) -> None:
    mirrored = len(tile) >= _MIRRORED_COLUMNS or measure in (STRAIGHT, ARC)
    for start in range(0, matrix.shape[1], TILE):
        for lane in range(TILE):
            for column in range(len(tile)):
                tile[column, lane] = points[min(start + lane, len(points) - 1), column]
        rows = min(start + TILE, len(points)) if mirrored else len(points)
        for first in range(0, rows, GROUP):
            store_group_distances(tile, points, first, measure == MANHATTAN, matrix, (first, start))
        finish_distances(matrix, rows, start, measure)
    if mirrored:
        for first in range(0, len(points), TILE):
            _mirror(matrix, first, len(points))


@kernel
def _copy(flat: Floats, condensed: bool, strip: tuple[int, int], scale: float, out: Floats) -> None:
    count = len(out)
    for first in range(strip[0], strip[1], TILE):
        for a in range(first, min(first + TILE, count)):
            start = condensed_position(a, a + 1, count) if condensed else a * count + a + 1
            given, row = flat[start : start + count - a - 1], out[a, a + 1 :]
            for b in range(len(given)):
                row[b] = (given[b] * scale) ** 2 if scale else given[b]
            out[a, a] = out[a, count:] = 0.0
        _mirror(out, first, count)


@kernel(inline=True)
def _mirror(matrix: Floats, first: int, count: int) -> None:
    """Copy the TILE rows from `first` on, right of the diagonal, into their columns."""
    for b in range(first, min(first + TILE, count)):
        for a in range(first, b):
            matrix[b, a] = matrix[a, b]
    for b in range(first + TILE, count):
        store(matrix, (b, first), gather_column(matrix, lane_numbers(TILE) + first, b))
