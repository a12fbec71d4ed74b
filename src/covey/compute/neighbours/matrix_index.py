"""The index for precomputed distances, and for tables so small that a tree would not repay."""

from collections.abc import Callable

import numpy as np

from covey.arrays import Floats, Ints, Mask
from covey.compute.kernel import kernel
from covey.compute.neighbours.index import Index
from covey.compute.neighbours.kdtree import reduced
from covey.compute.neighbours.prim import edges_from_distances
from covey.compute.threads import map_blocks

_BLOCK_VALUES = 2**16
_BLOCK_WORK = 2**22
_COLUMN_RUN = 4  # columns added to a sum each time that it is loaded


class MatrixIndex(Index):
    """`matrix` holds the reduced distances between `rows`. Ties go to the earlier of them."""

    def __init__(self, matrix: Floats, rows: Ints) -> None:
        self.matrix, self.rows = matrix, rows
        self.places = rows.argsort()

    def core_distances(self, k: int) -> Floats:
        def kth(start: int, stop: int) -> Floats:
            return np.partition(self.matrix[start:stop], k - 1)[:, k - 1].copy()

        count = len(self.matrix)
        if k == 1:
            return np.zeros(count)
        return np.concatenate(map_blocks(kth, count, _BLOCK_VALUES // count + 1))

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
        _flood(self.matrix, radius, groups[members], groups)
        return groups

    def nearest_member(self, members: Mask, asking: Ints, radius: float) -> Ints:
        found = asking.copy()
        _replace_by_nearest(self.matrix, radius, members, found)
        return found


def reduced_distances(queries: Floats, points: Floats, manhattan: bool) -> Floats:
    """From each float64 query to each point, equal to the bit to what the tree measures."""
    distances, columns = np.zeros((len(queries), len(points))), np.ascontiguousarray(points.T)

    def measure(start: int, stop: int) -> None:
        _add_columns(queries[start:stop], columns, manhattan or None, distances[start:stop])

    map_blocks(measure, len(queries), _BLOCK_WORK // points.size + 1)
    return distances


def least_in_rows(matrix: Floats, k: int) -> tuple[Floats, Ints]:
    """The k least values of each row, ascending, and their columns; the earlier on a tie."""
    least, columns = np.full((len(matrix), k), np.inf), np.empty((len(matrix), k), np.int64)
    _keep_least(np.asarray(matrix, np.float64), least, columns)
    return least, columns


@kernel
def _keep_least(matrix: Floats, least: Floats, columns: Ints) -> None:
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            value, slot = matrix[row, column], least.shape[1] - 1
            if value < least[row, slot]:
                while slot and value < least[row, slot - 1]:
                    least[row, slot] = least[row, slot - 1]
                    columns[row, slot] = columns[row, slot - 1]
                    slot -= 1
                least[row, slot], columns[row, slot] = value, column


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
        for slot in range(reached, len(members)):
            other = members[slot]
            if distances[other] <= radius:
                groups[other] = groups[point]
                members[slot], members[reached] = members[reached], other
                reached += 1


@kernel
def _replace_by_nearest(matrix: Floats, radius: float, members: Mask, points: Ints) -> None:
    for slot in range(len(points)):
        distances, nearest, least = matrix[points[slot]], -1, radius
        for other in range(len(members) - 1, -1, -1):
            if distances[other] <= least and members[other]:
                nearest, least = other, distances[other]
        points[slot] = nearest
