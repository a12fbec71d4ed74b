"""The index for large dense tables under a Minkowski norm: a k-d tree of their distinct rows."""

import math
from collections.abc import Callable

import numpy as np

from covey.core.arrays import Floats, Ints, Mask
from covey.core.locks import cached_property
from covey.core.memory import require_memory
from covey.core.threads import map_blocks
from covey.geometry.neighbours.boruvka import grow_forest
from covey.geometry.neighbours.distinct import Distinct, distinct_rows
from covey.geometry.neighbours.index import Index
from covey.geometry.neighbours.kdtree import build_tree
from covey.geometry.neighbours.ranking import NearestLists
from covey.geometry.neighbours.searches import (
    Queries,
    RadiusCount,
    count_within,
    find_homes,
    find_nearest,
    kth_distances,
)
from covey.geometry.neighbours.splits import LEAF, split_points
from covey.geometry.neighbours.traversal import block_queries, new_packet, new_targets

_LONGEST_LIST = 16
_BYTES_PER_VALUE, _BYTES_PER_ROW = 12, 400


class TreeIndex(Index):
    def __init__(self, points: Floats, norm: float, distinct: Distinct | None = None) -> None:
        require_memory(
            _BYTES_PER_VALUE * points.size + _BYTES_PER_ROW * len(points),
            f"A neighbour search of {len(points):,} rows by {points.shape[1]:,} columns",
            "Fit a sample of the rows, then assign the rest.",
        )
        firsts, inverse = distinct or distinct_rows(points)
        splits = split_points(points, firsts)
        self.tree = build_tree(points, splits, norm)
        self.rows = splits.order
        self.inverse = np.empty(len(points), np.int64)
        self.inverse[self.rows] = np.arange(len(self.rows))
        if len(self.rows) < len(points):
            self.inverse = self.inverse[firsts][inverse]

    def nearest_rows(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """The reduced distances to each query's k nearest rows, and those rows."""
        homes = np.empty(len(queries), np.int64)
        find_homes(self.tree, queries, homes)
        order = np.argsort(homes)
        asked = Queries(queries.take(order, 0), homes[order])
        nearest = find_nearest(self.tree, new_targets(self.tree), asked, min(k, len(self.rows)))
        distances, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        distances[order], rows[order] = self._by_rows(nearest, k)
        return distances, rows

    def core_distances(self, k: int) -> Floats:
        return self._neighbourhoods(k, k)[0]

    def spanning_edges(
        self, k: int, to_floors: Callable[[Floats], Floats]
    ) -> tuple[Ints, Floats, Floats]:
        # Longer lists save later searches, and a search costs more with every column.
        listed = min(4 + self.tree.points.shape[1] // 12, _LONGEST_LIST)
        core, nearest = self._neighbourhoods(k, max(k, listed))
        forest = grow_forest(self.tree, to_floors(core), nearest)
        return forest.edges, forest.lengths, core

    def find_core(self, radius: float, weights: Floats, enough: float) -> tuple[Mask, Mask]:
        tree, count, targets = self.tree, len(weights), new_targets(self.tree)
        padded = np.concatenate([weights, np.zeros(-count % LEAF)])
        # A count may stop once it has enough, unless a negative weight could bring it back down.
        stop_at = enough if weights.min() >= 0 else np.inf
        counting = RadiusCount(padded, radius, stop_at, np.zeros(count), np.zeros(count, np.int32))

        def count_block(start: int, stop: int) -> None:
            count_within(tree, targets, new_packet(tree), counting, start, stop)

        map_blocks(count_block, count, block_queries(tree))
        return counting.totals >= enough, counting.candidates > 1

    def link(self, members: Mask, radius: float) -> Ints:
        floors = np.where(members, radius, np.inf)
        return grow_forest(self.tree, floors, cap=math.nextafter(radius, math.inf)).groups

    def nearest_member(self, members: Mask, queries: Ints, radius: float) -> Ints:
        targets = new_targets(self.tree, np.where(members, 0.0, np.inf))
        asked = Queries(self.tree.points.take(queries, 0), queries // LEAF)
        return find_nearest(self.tree, targets, asked, 1, radius).points[:, 0]

    def _neighbourhoods(self, k: int, listed: int) -> tuple[Floats, NearestLists | None]:
        """Core distances, and the lists of nearest points that they came from if k is small."""
        tree, count = self.tree, len(self.rows)
        if k > _LONGEST_LIST:
            return kth_distances(tree, self._counts, k), None
        queries = Queries(tree.points, np.arange(count) // LEAF)
        nearest = find_nearest(tree, new_targets(tree), queries, min(listed, count))
        if k == 1 or count == len(self.inverse):
            return nearest.distances[:, k - 1].copy(), nearest
        short = self._counts[nearest.points[:, :k]].cumsum(axis=1) < k
        return nearest.distances[np.arange(count), short.sum(axis=1)], nearest

    def _by_rows(self, nearest: NearestLists, k: int) -> tuple[Floats, Ints]:
        """Lists of points as the distances to the first k rows at them, and those rows."""
        if k == 1 or len(self.rows) == len(self.inverse):
            return nearest.distances, self.rows[nearest.points]
        counts, members = self._counts, self.inverse.argsort(kind="stable")
        starts = counts.cumsum() - counts
        taken = np.diff(np.minimum(counts[nearest.points].cumsum(axis=1), k), prepend=0).ravel()
        entries = np.arange(len(taken)).repeat(taken)
        offsets = np.arange(len(entries)) - (taken.cumsum() - taken)[entries]
        rows = members[starts[nearest.points.ravel()[entries]] + offsets]
        return nearest.distances.ravel()[entries].reshape(-1, k), rows.reshape(-1, k)

    @cached_property
    def _counts(self) -> Ints:
        return np.bincount(self.inverse)
