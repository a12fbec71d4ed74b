"""The index for a precomputed sparse neighbour graph. A pair that it omits is infinitely far."""

from collections.abc import Callable

import numpy as np

from covey.core.arrays import Floats, Ints, Mask
from covey.core.checks import Sparse
from covey.core.kernel import kernel
from covey.geometry.neighbours.index import Index
from covey.geometry.neighbours.ranking import NO_POINT, NearestLists
from covey.geometry.neighbours.splits import split_at
from covey.geometry.union_find import connected_groups, kruskal


class GraphIndex(Index):
    """Of a graph from `check_graph`. A tie goes to the earlier point."""

    def __init__(self, graph: Sparse) -> None:
        self.rows = self.inverse = np.arange(graph.shape[0])
        self._graph = graph
        sources = self.rows.repeat(np.diff(graph.indptr))
        once = sources < graph.indices
        self._edges = np.column_stack([sources[once], graph.indices[once]])
        self._lengths = graph.data[once]

    def core_distances(self, k: int) -> Floats:
        core = np.zeros(len(self.rows))
        if k > 1:
            _kth_least(self._graph.indptr.astype(np.int64), self._graph.data.copy(), k - 1, core)
        return core

    def spanning_edges(
        self, k: int, to_floors: Callable[[Floats], Floats]
    ) -> tuple[Ints, Floats, Floats]:
        core = self.core_distances(k)
        lengths = np.maximum(self._lengths, np.maximum(*to_floors(core)[self._edges.T]))
        return *kruskal(self._edges, lengths, len(core)), core

    def find_core(self, radius: float, weights: Floats, enough: float) -> tuple[Mask, Mask]:
        near = self._edges[self._lengths <= radius]
        ends, others = near.ravel(), near[:, ::-1].ravel()
        totals = weights + np.bincount(ends, weights[others], len(weights))
        return totals >= enough, np.bincount(ends, minlength=len(weights)) > 0

    def link(self, members: Mask, radius: float) -> Ints:
        linked = (self._lengths <= radius) & np.logical_and(*members[self._edges.T])
        return connected_groups(self._edges[linked], len(members))

    def nearest_member(self, members: Mask, queries: Ints, radius: float) -> Ints:
        targets = members.nonzero()[0]
        found = nearest_in_graph(self._graph[queries][:, targets])
        return np.where(found.distances[:, 0] <= radius, targets[found.points[:, 0]], NO_POINT)


def nearest_in_graph(graph: Sparse) -> NearestLists:
    """The least stored distance in each row of a CSR matrix, and the first column that has it."""
    count = graph.shape[0]
    nearest = NearestLists(np.full((count, 1), np.inf), np.full((count, 1), NO_POINT))
    filled = np.diff(graph.indptr).nonzero()[0]
    if len(filled):
        starts = graph.indptr[filled]
        nearest.distances[filled, 0] = np.minimum.reduceat(graph.data, starts)
        is_least = graph.data == nearest.distances[:, 0].repeat(np.diff(graph.indptr))
        columns = np.where(is_least, graph.indices, graph.shape[1])
        nearest.points[filled, 0] = np.minimum.reduceat(columns, starts)
    return nearest


@kernel
def _kth_least(starts: Ints, values: Floats, k: int, out: Floats) -> None:
    """Of each row, or infinity if it has fewer than k values. It reorders the values."""
    for row in range(len(out)):
        start, stop = starts[row], starts[row + 1]
        if stop - start < k:
            out[row] = np.inf
            continue
        split_at(values, None, start, stop, start + k)
        for entry in range(start, start + k):
            out[row] = max(out[row], values[entry])
