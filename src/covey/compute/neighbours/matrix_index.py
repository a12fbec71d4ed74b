"""The index for precomputed distances, and for tables so small that a tree would not repay."""

from collections.abc import Callable

import numpy as np

from covey.arrays import Floats, Ints, Mask
from covey.compute.kernel import kernel
from covey.compute.neighbours.distinct import Distinct
from covey.compute.neighbours.index import Index
from covey.compute.neighbours.prim import edges_from_distances
from covey.compute.neighbours.ranking import VACANT, Nearest, insert
from covey.compute.threads import map_blocks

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

    def crowded(self, radius: float, weights: Floats, enough: float) -> tuple[Mask, Mask]:
        dense, in_company = np.empty(len(weights), bool), np.empty(len(weights), bool)
        _weigh(self.matrix, radius, weights, enough, np.zeros(len(weights)), (dense, in_company))
        return dense, in_company

    def link(self, members: Mask, radius: float) -> Ints:
        groups = np.arange(len(members))
        _flood(self.matrix, radius, members.nonzero()[0], groups)
        return groups

    def nearest_member(self, members: Mask, asking: Ints, radius: float) -> Ints:
        nearest = Nearest(np.empty((len(asking), 1)), np.empty((len(asking), 1), np.int64))
        _list_nearest(self.matrix, asking, self.points, members, radius, nearest)
        return nearest.points[:, 0]


def nearest_in_matrix(matrix: Floats, points: Floats, k: int) -> Nearest:
    """From each query's distances to `points`."""
    nearest = Nearest(np.empty((len(matrix), k)), np.empty((len(matrix), k), np.int64))
    _list_nearest(matrix, np.arange(len(matrix)), points, None, np.inf, nearest)
    return nearest


@kernel
def _list_nearest(
    matrix: Floats,
    rows: Ints,
    points: Floats,
    members: Mask | None,
    radius: float,
    nearest: Nearest,
) -> None:
    for query in range(len(rows)):
        for slot in range(nearest.points.shape[1]):
            nearest.distances[query, slot], nearest.points[query, slot] = radius, VACANT
        distances, limit = matrix[rows[query]], radius
        for point in range(len(points)):
            if distances[point] <= limit and (members is None or members[point]):
                insert(nearest, query, distances[point], point, points)
                limit = nearest.distances[query, -1]


@kernel
def _weigh(
    matrix: Floats,
    radius: float,
    weights: Floats,
    enough: float,
    totals: Floats,
    marks: tuple[Mask, Mask],
) -> None:
    for other in range(len(totals)):  # by columns of the symmetric matrix, which vectorises
        distances, weight = matrix[other], float(weights[other])
        for point in range(len(totals)):
            totals[point] += weight if distances[point] <= radius else 0.0
    for point in range(len(totals)):
        marks[0][point], marks[1][point] = totals[point] >= enough, True


@kernel
def _flood(matrix: Floats, radius: float, members: Ints, groups: Ints) -> None:
    """Spread each group, breadth first. The first `reached` of `members` are the queue."""
    reached = 0
    for turn in range(len(members)):
        point, reached = members[turn], max(reached, turn + 1)
        distances = matrix[point]
        # Unsigned, which spares a test for negative indices.
        for slot in range(np.uint64(reached), np.uint64(len(members))):
            other = np.uint64(members[slot])
            if distances[other] <= radius:
                groups[other] = groups[point]
                members[slot], members[reached] = members[reached], other
                reached += 1
