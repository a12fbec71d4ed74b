"""The matrix for a table so small that setting up anything cleverer would take longer."""

import numpy as np

from covey.arrays import Floats
from covey.compute.kernel import kernel
from covey.compute.tile_groups import GROUP, store_group_distances
from covey.compute.tiles import TILE
from covey.methods.hierarchy.matrix import matrix_width
from covey.methods.hierarchy.rules import MANHATTAN, finish_distances

FEW_ROWS = 1000
_MOST_VALUES = 2**27  # rows x rows x columns, past which threads repay


def are_few(points: Floats) -> bool:
    return len(points) <= FEW_ROWS and len(points) * points.size <= _MOST_VALUES


def point_matrix(points: Floats, measure: int) -> Floats:
    count, columns = points.shape
    matrix = np.empty((count + GROUP, matrix_width(count)))
    _fill(points, measure, np.empty((columns, TILE)), matrix)
    return matrix


@kernel
def _fill(points: Floats, measure: int, tile: Floats, matrix: Floats) -> None:
    for start in range(0, matrix.shape[1], TILE):
        for lane in range(TILE):
            for column in range(len(tile)):
                tile[column, lane] = points[min(start + lane, len(points) - 1), column]
        for first in range(0, len(points), GROUP):
            store_group_distances(tile, points, first, measure == MANHATTAN, matrix, (first, start))
        finish_distances(matrix, len(points), start, measure)
