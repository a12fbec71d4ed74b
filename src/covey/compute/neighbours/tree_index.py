"""The index for all but small tables: a k-d tree of their distinct rows."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from covey.arrays import Floats, Ints, Mask
from covey.compute.memory import require_memory
from covey.compute.neighbours.boruvka import grow_forest
from covey.compute.neighbours.distinct import distinct_rows
from covey.compute.neighbours.index import Index
from covey.compute.neighbours.kdtree import build_tree
from covey.compute.neighbours.searches import (
    Nearest,
    Queries,
    Tally,
    find_homes,
    find_nearest,
    tally_weights,
)
from covey.compute.neighbours.splits import LEAF, split_points
from covey.compute.neighbours.walk import block_queries, new_packet, new_targets
from covey.compute.threads import map_blocks

_LONGEST_LIST = 16
_BLOCK_NEIGHBOURS = 2**18
_BYTES_PER_VALUE, _BYTES_PER_ROW = 12, 400


class TreeIndex(Index):
    def __init__(self, points: Floats, manhattan: bool) -> None:
        require_memory(
            _BYTES_PER_VALUE * points.size + _BYTES_PER_ROW * len(points),
            f"A neighbour search of {len(points):,} rows by {points.shape[1]:,} columns",
            "Fit a sample of the rows, then assign the rest.",
        )
        firsts, originals = distinct_rows(points)
        splits = split_points(points, firsts)
        self.tree = build_tree(points, splits, manhattan)
        self.rows = splits.order
        self.places = np.empty(len(points), np.int64)
        self.places[self.rows] = np.arange(len(self.rows))
        if len(self.rows) < len(points):
            self.places = self.places[originals]

    def nearest_rows(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        """The reduced distances to each query's k nearest rows, and those rows."""
        homes = np.empty(len(queries), np.int64)
        find_homes(self.tree, queries, homes)
        order = np.argsort(homes)
        distances, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)

        def keep(span: slice, nearest: Nearest) -> None:
            distances[order[span]], rows[order[span]] = self._by_rows(nearest, k)

        self._search(queries, order, homes[order], k, keep)
        return distances, rows

    def core_distances(self, k: int) -> Floats:
        return self._neighbourhoods(k, 1)[0]

    def spanning_edges(
        self, k: int, to_floors: Callable[[Floats], Floats]
    ) -> tuple[Ints, Floats, Floats]:
        # Longer lists spare searches, and a search costs more with every column.
        listed = min(max(k, 4 + self.tree.points.shape[1] // 12), _LONGEST_LIST, len(self.rows))
        core, nearest = self._neighbourhoods(k, listed)
        forest = grow_forest(self.tree, to_floors(core), nearest)
        return forest.edges, forest.lengths, core

    def crowded(self, radius: float, weights: Floats, enough: float) -> tuple[Mask, Mask]:
        tree, count, targets = self.tree, len(weights), new_targets(self.tree)
        padded = np.concatenate([weights, np.zeros(-count % LEAF)])
        tally = Tally(padded, radius, enough, np.zeros(count), np.zeros(count, np.int32))
        map_blocks(
            lambda start, stop: tally_weights(tree, targets, new_packet(tree), tally, start, stop),
            count,
            block_queries(tree),
        )
        return tally.totals >= enough, tally.sightings > 1

    def link(self, members: Mask, radius: float) -> Ints:
        floors = np.where(members, radius, np.inf)
        return grow_forest(self.tree, floors, cap=math.nextafter(radius, math.inf)).groups

    def nearest_member(self, members: Mask, asking: Ints, radius: float) -> Ints:
        tree, targets = self.tree, new_targets(self.tree, np.where(members, 0.0, np.inf))
        found = np.empty(len(asking), np.int64)

        def search(start: int, stop: int) -> None:
            queries = Queries(tree.points[asking[start:stop]], asking[start:stop] // LEAF)
            found[start:stop] = find_nearest(tree, targets, queries, 1, radius).points[:, 0]

        map_blocks(search, len(asking), block_queries(tree))
        return found

    def _neighbourhoods(self, k: int, listed: int) -> tuple[Floats, Nearest]:
        """Core distances, and only the first `listed` neighbours, so memory ignores k."""
        asking = np.arange(len(self.rows))
        core, shape = np.empty(len(asking)), (len(asking), listed)
        lists = Nearest(np.empty(shape), np.empty(shape, np.int32))

        def keep(span: slice, nearest: Nearest) -> None:
            core[span] = self._kth_distances(nearest, k)
            lists.distances[span] = nearest.distances[:, :listed]
            lists.points[span] = nearest.points[:, :listed]

        self._search(self.tree.points, asking, asking // LEAF, max(k, listed), keep)
        return core, lists

    def _search(
        self,
        values: Floats,
        asking: Ints,
        homes: Ints,
        k: int,
        keep: Callable[[slice, Nearest], None],
    ) -> None:
        """Hand `keep` the k nearest points of each block of `values[asking]`."""
        k, targets = min(k, len(self.rows)), new_targets(self.tree)

        def search(start: int, stop: int) -> None:
            queries = Queries(values.take(asking[start:stop], 0), homes[start:stop])
            keep(slice(start, stop), find_nearest(self.tree, targets, queries, k))

        block = min(block_queries(self.tree), LEAF * max(1, _BLOCK_NEIGHBOURS // (k * LEAF)))
        map_blocks(search, len(asking), block)

    def _by_rows(self, nearest: Nearest, k: int) -> tuple[Floats, Ints]:
        """Lists of points as the distances to the first k rows at them, and those rows."""
        if k == 1 or len(self.rows) == len(self.places):
            return nearest.distances[:, :k], self.rows[nearest.points[:, :k]]
        counts, (starts, members) = self._counts, self._members
        taken = np.diff(np.minimum(counts[nearest.points].cumsum(axis=1), k), prepend=0).ravel()
        entries = np.arange(len(taken)).repeat(taken)
        offsets = np.arange(len(entries)) - (taken.cumsum() - taken)[entries]
        rows = members[starts[nearest.points.ravel()[entries]] + offsets]
        return nearest.distances.ravel()[entries].reshape(-1, k), rows.reshape(-1, k)

    def _kth_distances(self, nearest: Nearest, k: int) -> Floats:
        if k == 1 or len(self.rows) == len(self.places):
            return nearest.distances[:, k - 1]
        short = self._counts[nearest.points[:, :k]].cumsum(axis=1) < k
        return nearest.distances[np.arange(len(short)), short.sum(axis=1)]

    @cached_property
    def _counts(self) -> Ints:
        return np.bincount(self.places)

    @cached_property
    def _members(self) -> tuple[Ints, Ints]:
        """Where each point's rows start in the rows sorted by point, and those rows."""
        return self._counts.cumsum() - self._counts, self.places.argsort(kind="stable")
