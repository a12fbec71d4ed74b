"""The index for precomputed distances, and for tables so small that a tree would not repay."""

from collections.abc import Callable

import numpy as np

from covey.arrays import Floats, Ints, Mask
from covey.compute.kernel import kernel
from covey.compute.neighbours.distinct import Distinct
from covey.compute.neighbours.index import Index
from covey.compute.neighbours.kdtree import reduced
from covey.compute.neighbours.prim import edges_from_distances
from covey.compute.neighbours.ranking import VACANT, Nearest, insert
from covey.compute.threads import map_blocks

_BLOCK_VALUES = 2**16
_BLOCK_WORK = 2**22
_COLUMN_RUN = 4  # columns added to a sum each time that it is loaded


class MatrixIndex(Index):
    """`matrix` holds the reduced distances between `points`, whose coordinates only settle ties."""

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
        totals = np.zeros(len(weights))
        _weigh(self.matrix, radius, weights, totals)
        return totals >= enough, np.ones(len(weights), bool)

    def link(self, members: Mask, radius: float) -> Ints:
        groups = np.arange(len(members))
        _flood(self.matrix, radius, members.nonzero()[0], groups)
        return groups

    def nearest_member(self, members: Mask, asking: Ints, radius: float) -> Ints:
        nearest = Nearest(np.empty((len(asking), 1)), np.empty((len(asking), 1), np.int64))
        _list_nearest(self.matrix, asking, self.points, members, radius, nearest)
        return nearest.points[:, 0]


def reduced_distances(queries: Floats, points: Floats, manhattan: bool) -> Floats:
    """From each float64 query to each point, equal to the bit to what the tree measures."""
    distances, columns = np.zeros((len(queries), len(points))), np.ascontiguousarray(points.T)

    def measure(start: int, stop: int) -> None:
        _add_columns(queries[start:stop], columns, manhattan or None, distances[start:stop])

    map_blocks(measure, len(queries), _BLOCK_WORK // points.size + 1)
    return distances


def nearest_in_matrix(matrix: Floats, points: Floats, k: int) -> Nearest:
    """From each query's distances to `points`."""
    nearest = Nearest(np.empty((len(matrix), k)), np.empty((len(matrix), k), np.int64))
    _list_nearest(
        matrix, np.arange(len(matrix)), points, np.ones(len(points), bool), np.inf, nearest
    )
    return nearest


@kernel
def _list_nearest(
    matrix: Floats, rows: Ints, points: Floats, members: Mask, radius: float, nearest: Nearest
) -> None:
    for query in range(len(rows)):
        for slot in range(nearest.points.shape[1]):
            nearest.distances[query, slot], nearest.points[query, slot] = radius, VACANT
        distances, limit = matrix[rows[query]], radius
        for point in range(len(distances)):
            if distances[point] <= limit and members[point]:
                insert(nearest, query, distances[point], point, points)
                limit = nearest.distances[query, -1]


@kernel
def _add_columns(
    queries: Floats, columns: Floats, manhattan: bool | None, distances: Floats
) -> None:
    whole = len(columns) - len(columns) % _COLUMN_RUN
    for query in range(len(queries)):
        sums, own = distances[query], queries[query]
        for run in range(whole // _COLUMN_RUN):
            for point in range(len(sums)):
                distance = sums[point]
                for step in range(_COLUMN_RUN):
                    column = run * _COLUMN_RUN + step
                    distance += reduced(columns[column, point] - own[column], manhattan)
                sums[point] = distance
        for column in range(whole, len(columns)):
            values, value = columns[column], own[column]
            for point in range(len(sums)):
                sums[point] += reduced(values[point] - value, manhattan)


@kernel
def _weigh(matrix: Floats, radius: float, weights: Floats, totals: Floats) -> None:
    for other in range(len(totals)):  # by columns of the symmetric matrix, which vectorises
        distances, weight = matrix[other], weights[other]
        for point in range(len(totals)):
            totals[point] += weight if distances[point] <= radius else 0.0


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
