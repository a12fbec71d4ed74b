"""The brute-force index, for any `Distances`: small tables, sparse rows, and the other metrics."""

from collections.abc import Callable
from threading import Lock

import numpy as np

from covey.core.arrays import Floats, Ints, Mask
from covey.core.checks import Sparse, is_sparse
from covey.core.kernel import kernel
from covey.core.vector import count_bits, lane_bits, load, lowest_bit, select, splat, total
from covey.geometry.neighbours.distinct import Distinct
from covey.geometry.neighbours.index import Index
from covey.geometry.neighbours.prim import prim_on_demand, prim_on_matrix
from covey.geometry.neighbours.ranking import NO_POINT, NearestLists, insert
from covey.geometry.pairwise import Distances, Precomputed
from covey.geometry.tiles import TILE
from covey.geometry.union_find import find_root, flatten


class BlockIndex(Index):
    """`source` gives the distances between the points: a matrix, which may be padded, or blocks.

    `coordinates` only break ties. Where they are equal or empty, the earlier point wins.
    """

    def __init__(self, source: Floats | Distances, coordinates: Floats, distinct: Distinct) -> None:
        self._source, self._coordinates = source, coordinates
        count = len(coordinates)
        self._distances = source if isinstance(source, Distances) else Precomputed(source, count)
        self.rows, self.inverse = distinct

    def core_distances(self, k: int) -> Floats:
        if k == 1:
            return np.zeros(len(self.rows))
        copies = np.minimum(np.bincount(self.inverse), k)
        columns = np.arange(len(copies)).repeat(copies)

        def kth(_: Ints, block: Floats) -> Floats:
            block = block if len(columns) == len(copies) else block.take(columns, axis=1)
            block.partition(k - 1)
            return block[:, k - 1].copy()

        return np.concatenate(self._distances.map(kth))

    def spanning_edges(
        self, k: int, to_floors: Callable[[Floats], Floats]
    ) -> tuple[Ints, Floats, Floats]:
        core = self.core_distances(k)
        if isinstance(self._source, np.ndarray):
            return *prim_on_matrix(self._source, to_floors(core)), core
        return *prim_on_demand(self._source, to_floors(core)), core

    def find_core(self, radius: float, weights: Floats, enough: float) -> tuple[Mask, Mask]:
        totals, counts = np.zeros(len(weights)), np.zeros(len(weights), np.int64)
        self._distances.map(
            lambda points, block: _weigh_neighbours(points, block, radius, weights, totals, counts)
        )
        return totals >= enough, counts > 1

    def link(self, members: Mask, radius: float) -> Ints:
        positions, groups = members.nonzero()[0], np.arange(len(members))
        parents, lock = np.arange(len(positions)), Lock()

        def connect(points: Ints, block: Floats) -> None:
            with lock:  # the groups are the same in any order
                _connect_neighbours(positions.searchsorted(points[0]), block, radius, parents)

        self._distances.map_triangle(connect, positions)
        groups[positions] = positions[flatten(parents)]
        return groups

    def nearest_member(self, members: Mask, queries: Ints, radius: float) -> Ints:
        targets = members.nonzero()[0]
        found = nearest_in_blocks(self._distances, self._coordinates[targets], 1, queries, targets)
        return np.where(found.distances[:, 0] <= radius, targets[found.points[:, 0]], NO_POINT)


def nearest_in_blocks(
    distances: Distances,
    coordinates: Floats,
    k: int,
    queries: Ints | None = None,
    targets: Ints | None = None,
) -> NearestLists:
    """Each query's k nearest targets. The targets' `coordinates` break ties."""

    def search(_: Ints, block: Floats) -> NearestLists:
        nearest = NearestLists(np.full((len(block), k), np.inf), np.full((len(block), k), NO_POINT))
        _list_nearest(block, coordinates, nearest)
        return nearest

    return NearestLists(
        *map(np.concatenate, zip(*distances.map(search, queries, targets), strict=True))
    )


def tie_coordinates(points: Floats | Sparse) -> Floats:
    """Dense points as they are. For sparse ones, a column that ranks them as if they were dense."""
    if not is_sparse(points):
        return points
    rows: Sparse = points.copy()
    rows.eliminate_zeros()
    # Each entry becomes two big-endian integers, so that rows compare as strings of bytes. The
    # first is above `width` for a positive value, and further from it the earlier the column.
    width, is_positive, bits = rows.shape[1], rows.data > 0, rows.data.view(np.uint64)
    keys = np.empty((rows.nnz, 2), ">u8")
    keys[:, 0] = width + np.where(is_positive, 1, -1) * (width - rows.indices.astype(np.int64))
    keys[:, 1] = np.where(is_positive, bits, ~bits)
    text, end, starts = keys.tobytes(), width.to_bytes(8), (16 * rows.indptr.astype(int)).tolist()
    order = sorted(range(rows.shape[0]), key=lambda row: text[starts[row] : starts[row + 1]] + end)
    return np.argsort(order).astype(np.float64).reshape(-1, 1)


@kernel(inline=True)
def _lanes_within(row: Floats, start: int, radius: float) -> int:
    """As bits, the values of a tile of `row` that may be within `radius`: all, in the last one."""
    if start + TILE <= len(row):
        return lane_bits(load(row, start, TILE) <= radius)
    return (1 << len(row) - start) - 1


@kernel
def _weigh_neighbours(
    points: Ints, block: Floats, radius: float, weights: Floats, totals: Floats, counts: Ints
) -> None:
    for i in range(len(points)):
        row, sums, count = block[i], splat(0.0, TILE), 0
        whole = len(row) - len(row) % TILE
        for start in range(0, whole, TILE):
            within = load(row, start, TILE) <= radius
            sums += select(within, load(weights, start, TILE), splat(0.0, TILE))
            count += count_bits(lane_bits(within))
        weight = total(sums)
        for other in range(whole, len(row)):
            if row[other] <= radius:
                weight, count = weight + weights[other], count + 1
        totals[points[i]], counts[points[i]] = weight, count


@kernel
def _connect_neighbours(first: int, block: Floats, radius: float, parents: Ints) -> None:
    """The block's rows are the items from `first` on, and its columns those from 0."""
    for i in range(len(block)):
        row, root = block[i], find_root(parents, first + i)
        for start in range(0, len(row), TILE):
            lanes = _lanes_within(row, start, radius)
            if lanes and start + TILE <= len(row):  # most neighbours are already in the group
                lanes &= lane_bits(load(parents, start, TILE) != root)
            while lanes:
                j = start + lowest_bit(lanes)
                lanes &= lanes - 1
                if row[j] <= radius:
                    other = find_root(parents, j)
                    parents[max(root, other)] = parents[j] = min(root, other)
                    root = min(root, other)


@kernel
def _list_nearest(block: Floats, coordinates: Floats, nearest: NearestLists) -> None:
    for query in range(len(block)):
        row = block[query]
        for start in range(0, len(row), TILE):
            lanes = _lanes_within(row, start, nearest.distances[query, -1])
            while lanes:
                point = start + lowest_bit(lanes)
                lanes &= lanes - 1
                insert(nearest, query, row[point], point, coordinates)
