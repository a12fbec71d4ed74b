"""The index for precomputed distances, and for tables so small that a tree would not repay."""

from collections.abc import Callable

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import lane_bits, load, lowest_bit
from covey.geometry.neighbours.distinct import Distinct
from covey.geometry.neighbours.index import Index
from covey.geometry.neighbours.prim import edges_from_distances
from covey.geometry.neighbours.ranking import VACANT, Nearest, insert
from covey.geometry.tiles import TILE

_BLOCK_VALUES = 2**16


class MatrixIndex(Index):
    """`matrix`, which may be padded, has the reduced distances between `points`.

    Their coordinates only settle ties. Without any, a tie goes to the earlier point.
    """

    def __init__(self, matrix: Floats, points: Floats, distinct: Distinct) -> None:
        self.matrix, self.points = matrix, points
        self.rows, self.places = distinct

    def core_distances(self, k: int) -> Floats:
        def kth(start: int, stop: int) -> Floats:
            to_rows = self.matrix[start:stop].take(self.places, axis=1)
            to_rows.partition(k - 1)
            return to_rows[:, k - 1].copy()

        count = len(self.matrix)
        if k == 1:
            return np.zeros(count)
        return np.concatenate(map_blocks(kth, count, _BLOCK_VALUES // len(self.places) + 1))

    def spanning_edges(
        self, k: int, to_floors: Callable[[Floats], Floats]
    ) -> tuple[Ints, Floats, Floats]:
        core = self.core_distances(k)
        return *edges_from_distances(self.matrix, to_floors(core)), core


def nearest_in_matrix(matrix: Floats, points: Floats, k: int) -> Nearest:
    """From each query's distances to `points`."""
    nearest = Nearest(np.empty((len(matrix), k)), np.empty((len(matrix), k), np.int64))
    _list_nearest(matrix, points, nearest)
    return nearest


@kernel
def _list_nearest(matrix: Floats, points: Floats, nearest: Nearest) -> None:
    for query in range(len(matrix)):
        for slot in range(nearest.points.shape[1]):
            nearest.distances[query, slot], nearest.points[query, slot] = np.inf, VACANT
        for start in range(0, len(points), TILE):
            if start + TILE <= len(points):
                near = load(matrix, (query, start), TILE) <= nearest.distances[query, -1]
                lanes = lane_bits(near)
            else:
                lanes = (1 << len(points) - start) - 1
            while lanes:
                point = start + lowest_bit(lanes)
                lanes &= lanes - 1
                insert(nearest, query, matrix[query, point], point, points)
