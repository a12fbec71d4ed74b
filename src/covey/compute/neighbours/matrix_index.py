"""The index for precomputed distances, and for tables so small that a tree would not repay."""

from collections.abc import Callable

import numpy as np

from covey.arrays import Floats, Ints, Mask
from covey.compute.kernel import kernel
from covey.compute.neighbours.index import Index
from covey.compute.threads import map_blocks
from covey.compute.union_find import connected_groups

_BLOCK_VALUES = 2**20


class MatrixIndex(Index):
    """`matrix` holds the reduced distances between `rows`. Ties go to the earlier of them."""

    def __init__(self, matrix: Floats, rows: Ints) -> None:
        self.matrix, self.rows = matrix, rows
        self.places = rows.argsort()

    def core_distances(self, k: int) -> Floats:
        if k == 1:
            return np.zeros(len(self.matrix))
        everyone = np.arange(len(self.matrix))
        return self._by_rows(everyone, lambda block: np.partition(block, k - 1)[:, k - 1].copy())

    def spanning_edges(
        self, k: int, to_floors: Callable[[Floats], Floats]
    ) -> tuple[Ints, Floats, Floats]:
        core = self.core_distances(k)
        return *self._least_tree(np.arange(len(core)), to_floors(core)), core

    def crowded(self, radius: float, weights: Floats, enough: float) -> tuple[Mask, Mask]:
        totals = np.empty(len(weights))
        _weigh(self.matrix, radius, weights, totals)
        return totals >= enough, np.ones(len(weights), bool)

    def link(self, members: Mask, radius: float) -> Ints:
        edges, lengths = self._least_tree(members.nonzero()[0], np.zeros(len(members)))
        return connected_groups(edges[lengths <= radius], len(members))

    def nearest_member(self, members: Mask, asking: Ints, radius: float) -> Ints:
        candidates = members.nonzero()[0]
        nearest = candidates[self._by_rows(asking, lambda block: block[:, candidates].argmin(1))]
        return np.where(self.matrix[asking, nearest] <= radius, nearest, -1)

    def _by_rows(self, asking: Ints, summarise: Callable[[Floats], np.ndarray]) -> np.ndarray:
        def task(start: int, stop: int) -> np.ndarray:
            return summarise(self.matrix[asking[start:stop]])

        return np.concatenate(map_blocks(task, len(asking), _BLOCK_VALUES // len(self.matrix) + 1))

    def _least_tree(self, points: Ints, floors: Floats) -> tuple[Ints, Floats]:
        edges, lengths = np.empty((len(points) - 1, 2), np.int64), np.full(len(points) - 1, np.inf)
        edges[:, 0], edges[:, 1] = points[:-1], points[-1]
        _prim(self.matrix, floors, edges, lengths)
        return edges, lengths


def reduced_distances(queries: Floats, points: Floats, manhattan: bool) -> Floats:
    """From each float64 query to each point, equal to the bit to what the tree measures."""
    distances = np.zeros((len(queries), len(points)))
    _add_columns(queries, np.ascontiguousarray(points.T), manhattan, distances)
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
def _add_columns(queries: Floats, columns: Floats, manhattan: bool, distances: Floats) -> None:
    for query in range(len(queries)):
        sums = distances[query]
        for column in range(len(columns)):
            values, own = columns[column], queries[query, column]
            for point in range(len(sums)):
                gap = abs(values[point] - own)
                sums[point] += gap if manhattan else gap * gap


@kernel
def _weigh(matrix: Floats, radius: float, weights: Floats, totals: Floats) -> None:
    for point in range(len(totals)):
        totals[point] = 0.0
    for other in range(len(totals)):  # by columns of the symmetric matrix, which vectorises
        distances, weight = matrix[other], weights[other]
        for point in range(len(totals)):
            totals[point] += weight if distances[point] <= radius else 0.0


@kernel
def _prim(matrix: Floats, floors: Floats, edges: Ints, lengths: Floats) -> None:
    """Each edge runs from a point outside the tree to its best point inside; taken ones go last."""
    for waiting in range(len(edges), 0, -1):
        newest = edges[0, 1] if waiting == len(edges) else edges[waiting, 0]
        distances, floor = matrix[newest], floors[newest]
        best, shortest = 0, np.inf
        for edge in range(waiting):
            point = edges[edge, 0]
            length = max(distances[point], floors[point], floor)
            if length < lengths[edge]:
                lengths[edge], edges[edge, 1] = length, newest
            if lengths[edge] < shortest:
                best, shortest = edge, lengths[edge]
        last = waiting - 1
        lengths[best], lengths[last] = lengths[last], lengths[best]
        for end in range(2):
            edges[best, end], edges[last, end] = edges[last, end], edges[best, end]
