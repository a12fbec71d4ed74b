"""Distances between clusters in bulk: every cluster of one leaf against every one of another.

A leaf is a run of LEAF clusters. For average and complete linkage a cluster is laid out as its
members, and otherwise as its centre alone.
"""

from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.compute.kernel import kernel
from covey.compute.neighbours.splits import LEAF
from covey.compute.threads import map_blocks
from covey.compute.tile_pairs import manhattan_distances_to_two, squared_distances_to_two
from covey.compute.tiles import TILE, to_tiles
from covey.compute.vector import Vector, fma, load, maximum, splat, sqrt, store
from covey.methods.hierarchy.forest import Forest, arc, centre_distance, centres, list_members
from covey.methods.hierarchy.matrix import empty_matrix
from covey.methods.hierarchy.rules import ARC, COMPLETE, MANHATTAN, STRAIGHT, WARD

_NANOSECONDS_PER_TASK = 5e6


class Layout(NamedTuple):
    method: int
    measure: int
    points: Floats  # cluster by cluster
    tiles: Floats  # the same points
    shares: Floats  # each point's part of its cluster's weight
    owners: Ints  # each point's cluster
    starts: Ints  # each cluster's first point, and then the end


def lay_out(forest: Forest, clusters: Ints) -> Layout:
    count = len(clusters)
    if len(forest.offsets) or forest.counts[clusters].max() == 1:
        points, shares = centres(forest, clusters), np.ones(count)
        starts = np.arange(count + 1)
        owners = starts[:-1]
    else:
        counts = forest.counts[clusters]
        starts, owners = np.append(0, counts.cumsum()), np.arange(count).repeat(counts)
        members = np.empty_like(owners)
        list_members(forest, clusters, members)
        points = forest.points.take(members, axis=0)
        shares = forest.weights[members] / forest.sizes[clusters][owners]
    return Layout(forest.method, forest.measure, points, to_tiles(points), shares, owners, starts)


def pair_nanoseconds(columns: int) -> float:
    """Roughly what `fill_block` spends on a pair of points. It sizes tasks and picks a route."""
    return 0.7 + columns / 20


def block_buffers() -> tuple[Floats, Floats]:
    """A block, and the scratch space that filling it takes."""
    return np.zeros((LEAF, LEAF)), np.empty((LEAF + 1, TILE))


def distance_matrix(forest: Forest, clusters: Ints) -> Floats:
    """The distances among `clusters`, as `merge_by_matrix` takes them."""
    matrix = empty_matrix(len(clusters))
    if forest.method == WARD and forest.sizes[clusters].max() > 1:
        map_blocks(lambda *run: _fill_ward(forest, clusters, run, matrix), len(clusters), 8 * LEAF)
        return matrix
    layout = lay_out(forest, clusters)
    leaves = -(-len(clusters) // LEAF)
    per_block = (len(layout.points) / leaves) ** 2 * pair_nanoseconds(layout.points.shape[1])
    map_blocks(
        lambda *run: _fill_matrix(layout, run, matrix, *block_buffers()),
        leaves * (leaves + 1) // 2,
        int(_NANOSECONDS_PER_TASK / per_block) + 1,
    )
    return matrix


@kernel
def _fill_ward(forest: Forest, clusters: Ints, run: tuple[int, int], matrix: Floats) -> None:
    for b in range(len(clusters)):
        for a in range(run[0], min(run[1], b)):
            matrix[a, b] = matrix[b, a] = centre_distance(forest, clusters[a], clusters[b])


@kernel
def _fill_matrix(
    layout: Layout, run: tuple[int, int], matrix: Floats, block: Floats, scratch: Floats
) -> None:
    """Fill a run of the pairs of leaves, which are numbered along the rows of a triangle."""
    left, right = run[0], 0
    for _ in range(run[0], run[1]):
        while left > right:
            left, right = left - right - 1, right + 1
        fill_block(layout, left, right, block, scratch)
        for a in range(left * LEAF, min((left + 1) * LEAF, len(matrix))):
            for b in range(max(right * LEAF, a + 1), min((right + 1) * LEAF, len(matrix))):
                matrix[a, b] = matrix[b, a] = block[a - left * LEAF, b - right * LEAF]
        left += 1


@kernel
def fill_block(layout: Layout, left: int, right: int, block: Floats, scratch: Floats) -> None:
    """Distances from leaf `left` to leaf `right`; for a leaf and itself, those above the diagonal.

    Ward's lack their factor for the clusters' sizes.
    """
    starts, owners = layout.starts, layout.owners
    count = len(starts) - 1
    first, end = left * LEAF, min((left + 1) * LEAF, count)
    start, stop = starts[right * LEAF], starts[min((right + 1) * LEAF, count)]
    if count == len(owners):
        for tile in range(start // TILE, (stop - 1) // TILE + 1):
            for point in range(first, end, 2):
                one, two = _point_distances(layout, tile, point, scratch)
                store(block, (point - first, tile * TILE - start), one)
                store(block, (point - first + 1, tile * TILE - start), two)
        return
    _clear(block)
    for tile in range(start // TILE, (stop - 1) // TILE + 1):
        tile_stop = min((tile + 1) * TILE, stop)
        last = min(end, owners[tile_stop - 1])
        _reduce_to_clusters(layout, tile, first, last, scratch)
        for point in range(max(tile * TILE, start), tile_stop):
            lane, column = point - tile * TILE, owners[point] - right * LEAF
            share = layout.shares[point]
            for row in range(last - first):
                if layout.method == COMPLETE:
                    block[row, column] = max(block[row, column], scratch[row, lane])
                else:
                    block[row, column] += share * scratch[row, lane]


@kernel(inline=True)
def _reduce_to_clusters(layout: Layout, tile: int, first: int, last: int, scratch: Floats) -> None:
    """Each row of `scratch` gets the distances from one cluster to the tile's points."""
    _clear(scratch)
    stop = layout.starts[last]
    for point in range(layout.starts[first], stop, 2):
        one, two = _point_distances(layout, tile, point, scratch)
        _accumulate(layout, point, first, one, scratch)
        if point + 1 < stop:
            _accumulate(layout, point + 1, first, two, scratch)


@kernel(inline=True)
def _accumulate(layout: Layout, point: int, first: int, distances: Vector, scratch: Floats) -> None:
    place = (layout.owners[point] - first, 0)
    so_far = load(scratch, place, TILE)
    if layout.method == COMPLETE:
        store(scratch, place, maximum(so_far, distances))
    else:
        store(scratch, place, fma(distances, layout.shares[point], so_far))


@kernel(inline=True)
def _point_distances(layout: Layout, tile: int, p: int, scratch: Floats) -> tuple[Vector, Vector]:
    """From a tile to point `p` and to the next."""
    if layout.measure == MANHATTAN:
        return manhattan_distances_to_two(layout.tiles, tile, layout.points, p)
    from_p, from_q = squared_distances_to_two(layout.tiles, tile, layout.points, p)
    if layout.measure == STRAIGHT:
        return sqrt(from_p), sqrt(from_q)
    if layout.measure == ARC:
        return _arcs(from_p, scratch), _arcs(from_q, scratch)
    return from_p, from_q


@kernel(inline=True)
def _arcs(squared_chords: Vector, scratch: Floats) -> Vector:
    store(scratch, (LEAF, 0), squared_chords)
    for lane in range(scratch.shape[1]):
        scratch[LEAF, lane] = arc(scratch[LEAF, lane])
    return load(scratch, (LEAF, 0), TILE)


@kernel(inline=True)
def _clear(values: Floats) -> None:
    for row in range(LEAF):
        for column in range(0, values.shape[1], TILE):
            store(values, (row, column), splat(0.0, TILE))
