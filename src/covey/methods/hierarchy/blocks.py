"""Blocks of distances between clusters: each cluster of one leaf against each of another.

A leaf is a run of LEAF clusters. A cluster is laid out as its centre if the linkage is BY_CENTRES,
and otherwise as its members.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_threads
from covey.core.vector import Vector, fma, load, maximum, splat, store
from covey.geometry.float32_screen import NO_SCREEN, Float32Screen, make_screen, store_group_bounds
from covey.geometry.neighbours.splits import LEAF
from covey.geometry.tiles import (
    GROUP,
    TILE,
    aligned_empty,
    padded_width,
    store_group_distances,
    to_tiles,
)
from covey.methods.hierarchy.forest import Forest, centre_distance, centres, list_members
from covey.methods.hierarchy.rules import ARC, COMPLETE, EUCLIDEAN, MANHATTAN, WARD, take_roots

_NANOSECONDS_PER_TASK = 5e6


class TiledClusters(NamedTuple):
    method: int
    measure: int
    points: Floats  # cluster by cluster
    tiles: Floats  # the same points
    shares: Floats  # each point's part of its cluster's weight
    owners: Ints  # each point's cluster
    starts: Ints  # each cluster's first point; each leaf starts a tile
    ends: Ints
    screen: Float32Screen  # unless this is empty, blocks hold lower bounds


def lay_out(forest: Forest, clusters: Ints, screened: bool = False) -> TiledClusters:
    counts = forest.counts[clusters]
    if len(forest.offsets) or counts.max() == 1:
        points, shares = centres(forest, clusters), np.ones(len(clusters))
        owners = starts = np.arange(len(clusters))
        ends = starts + 1
    else:
        padded = counts.copy()  # a tile that two leaves shared would be measured for both
        leaf_counts = np.add.reduceat(counts, np.arange(0, len(counts), LEAF))
        padded[LEAF - 1 : -1 : LEAF] += -leaf_counts[:-1] % TILE
        starts, owners = padded.cumsum() - padded, np.arange(len(clusters)).repeat(padded)
        members, ends = np.empty_like(owners), starts + counts
        list_members(forest, clusters, padded, members)
        points = forest.points.take(members, axis=0)
        shares = forest.weights[members] / forest.sizes[clusters][owners]
    tiles = to_tiles(points[:0] if screened else points)
    screen = make_screen(points) if screened else NO_SCREEN
    return TiledClusters(
        forest.method, forest.measure, points, tiles, shares, owners, starts, ends, screen
    )


def pair_nanoseconds(columns: int) -> float:
    """Roughly what `fill_block` spends on a pair of points, to size tasks and plan rounds."""
    return 0.7 + columns / 20


def block_nanoseconds(layout: TiledClusters) -> float:
    count, columns = layout.points.shape
    return (LEAF * count / len(layout.starts)) ** 2 * pair_nanoseconds(columns)


def block_buffers() -> tuple[Floats, Floats]:
    """A block, and the scratch space that filling it takes."""
    return aligned_empty((LEAF, LEAF)), aligned_empty((2 * LEAF, TILE))


def distance_matrix(forest: Forest, clusters: Ints, known: Floats | None = None) -> Floats:
    """The distances among `clusters`, of which `known` has those among the first few."""
    count = len(clusters)
    matrix, leaves, done = np.zeros((count, padded_width(count))), -(-count // LEAF), 0
    if known is not None:
        matrix[: len(known), : len(known)], done = known, len(known) // LEAF
    if forest.method == WARD and forest.sizes[clusters].max() > 1:
        map_threads(lambda leaf: _fill_ward(forest, clusters, leaf, matrix), range(done, leaves))
        return matrix
    layout = lay_out(forest, clusters)
    stride = int(_NANOSECONDS_PER_TASK / block_nanoseconds(layout)) + 1
    first, end = done * (done + 1) // 2, leaves * (leaves + 1) // 2
    runs = [(start, min(start + stride, end)) for start in range(first, end, stride)]
    map_threads(lambda run: _fill_matrix(layout, run, matrix, *block_buffers()), runs)
    return matrix


@kernel
def _fill_ward(forest: Forest, clusters: Ints, leaf: int, matrix: Floats) -> None:
    """Pair by pair, since blocks use rounded centres, and that error would reach the heights."""
    stop = min((leaf + 1) * LEAF, len(clusters))
    for b in range(stop):
        for a in range(max(leaf * LEAF, b + 1), stop):
            matrix[a, b] = matrix[b, a] = centre_distance(forest, clusters[a], clusters[b])


@kernel
def _fill_matrix(
    layout: TiledClusters, run: tuple[int, int], matrix: Floats, block: Floats, scratch: Floats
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
def fill_block(
    layout: TiledClusters, left: int, right: int, block: Floats, scratch: Floats
) -> None:
    """Distances from leaf `left` to leaf `right`; for a leaf and itself, those above the diagonal.

    Ward distances are not yet multiplied by their factor for the clusters' sizes.
    """
    starts, ends, owners = layout.starts, layout.ends, layout.owners
    first, end = left * LEAF, min((left + 1) * LEAF, len(starts))
    start, stop = starts[right * LEAF], ends[min((right + 1) * LEAF, len(starts)) - 1]
    one_point_each = len(starts) == len(owners)  # then the points' distances are the clusters'
    for tile in range(start // TILE, (stop - 1) // TILE + 1):
        lanes = tile * TILE, min((tile + 1) * TILE, stop)
        last = min(end, owners[lanes[1] - 1])
        if last == first:
            continue
        running = splat(0.0, TILE)
        for point in range(starts[first], ends[last - 1], LEAF):
            run = point, min(point + LEAF, ends[last - 1])
            out = block if one_point_each else scratch
            _measure(layout, tile, run, out, (tile * TILE - start) * one_point_each)
            if not one_point_each:
                running = _reduce_rows(layout, run, first, running, scratch)
        if not one_point_each:
            _reduce_lanes(layout, lanes, last - first, scratch, block)


@kernel(inline=True)
def _measure(
    layout: TiledClusters, tile: int, run: tuple[int, int], out: Floats, column: int
) -> None:
    """From a tile to a run of points: a row of `out` for each point, from `column` on."""
    start, stop = run
    rooted = layout.measure in (EUCLIDEAN, ARC)
    if len(layout.screen.tiles):
        for row in range(0, stop - start, GROUP):
            store_group_bounds(layout.screen, tile, start + row, rooted, out, (row, column))
        return
    values, manhattan = layout.tiles[tile], layout.measure == MANHATTAN
    for row in range(0, stop - start, GROUP):
        store_group_distances(values, layout.points, start + row, manhattan, out, (row, column))
    if rooted:
        take_roots(out, stop - start, (column, column + TILE), layout.measure)


@kernel(inline=True)
def _reduce_rows(
    layout: TiledClusters, run: tuple[int, int], first: int, running: Vector, scratch: Floats
) -> Vector:
    """From a row of `scratch` per point to, in its second half, a row per cluster."""
    for point in range(run[0], run[1]):
        owner, distances = layout.owners[point], load(scratch, (point - run[0], 0), TILE)
        if layout.method == COMPLETE:
            running = maximum(running, distances)
        else:
            running = fma(distances, layout.shares[point], running)
        if point + 1 == layout.ends[owner]:
            store(scratch, (LEAF + owner - first, 0), running)
            running = splat(0.0, TILE)
    return running


@kernel(inline=True)
def _reduce_lanes(
    layout: TiledClusters, lanes: tuple[int, int], rows: int, scratch: Floats, block: Floats
) -> None:
    """From a lane of `scratch` per point to a column of `block` per cluster."""
    for point in range(lanes[0], lanes[1]):
        owner, lane, share = layout.owners[point], point % TILE, layout.shares[point]
        column, begun = owner % LEAF, point > layout.starts[owner]
        for row in range(rows):
            so_far, distance = block[row, column] if begun else 0.0, scratch[LEAF + row, lane]
            if layout.method == COMPLETE:
                block[row, column] = max(so_far, distance)
            else:
                block[row, column] = so_far + share * distance
