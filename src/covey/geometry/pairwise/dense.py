"""Kernels for the distances between dense rows."""

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import Vector, absolute, convert, load, maximum, select, splat, store
from covey.geometry.pairwise.blocks import Distances, Measure
from covey.geometry.tiles import (
    GROUP,
    TILE,
    aligned_empty,
    mirror_tile,
    padded_width,
    store_group_distances,
    to_tiles,
)

_TASK_WORK = 2**23
_MIRRORED_COLUMNS = 6  # with fewer, computing a distance again is quicker than copying it


class NormDistances(Distances):
    """Squared Euclidean and Manhattan distances."""

    def to(self, targets: Ints) -> Measure:
        points = self.points.take(targets, axis=0)

        def measure(queries: Ints) -> Floats:
            rows = self.queries.take(queries, axis=0)
            padded = reduced_distances(rows, points, self.metric == "manhattan")
            return np.ascontiguousarray(padded[:, : len(targets)])

        return measure

    def matrix(self) -> Floats:
        return reduced_distances(self.points, self.points, self.metric == "manhattan")


def reduced_distances(queries: Floats, points: Floats, manhattan: bool) -> Floats:
    """Squared or Manhattan distances between float64 rows, equal bit for bit to the k-d tree's.

    The rows of the result have `padded_width`, and the spare columns repeat the last point.
    """
    count, columns = points.shape
    distances = aligned_empty((len(queries) + GROUP, padded_width(count)))
    mirrored = queries is points and columns >= _MIRRORED_COLUMNS

    def measure(*span: int) -> None:
        tile = aligned_empty((columns, TILE))
        _measure(queries, points, manhattan or None, mirrored, span, tile, distances)

    map_blocks(measure, distances.shape[1], (_TASK_WORK // (queries.size * TILE + 1) + 1) * TILE)
    return distances[: len(queries)]


@kernel
def _measure(
    queries: Floats,
    points: Floats,
    manhattan: bool | None,  # never False: by its type, only the metric in use is compiled
    mirrored: bool,
    span: tuple[int, ...],
    tile: Floats,
    out: Floats,
) -> None:
    for start in range(span[0], span[1], TILE):
        for lane in range(TILE):
            point = points[min(start + lane, len(points) - 1)]
            for column in range(len(tile)):
                tile[column, lane] = point[column]
        stop = min(start + TILE, len(queries)) if mirrored else len(queries)
        for first in range(0, stop, GROUP):
            if manhattan is not None:
                store_group_distances(tile, queries, first, True, out, (first, start), False)
            else:
                store_group_distances(tile, queries, first, False, out, (first, start), False)
        if mirrored:
            for first in range(0, start, TILE):
                mirror_tile(out, first, start, stop)


class TileDistances(Distances):
    """Chebyshev and Canberra distances, each by a plain kernel from queries to tiles of targets."""

    def to(self, targets: Ints) -> Measure:
        tiles = to_tiles(self.points.take(targets, axis=0))
        fill = _chebyshev if self.metric == "chebyshev" else _canberra

        def measure(queries: Ints) -> Floats:
            padded = np.empty((len(queries), len(tiles) * TILE))
            fill(self.queries.take(queries, axis=0), tiles, padded)
            return np.ascontiguousarray(padded[:, : len(targets)])

        return measure


@kernel
def _canberra(queries: Floats, tiles: Floats, out: Floats) -> None:
    for tile in range(len(tiles)):
        for query in range(len(queries)):
            sums = splat(0.0, TILE)
            for column in range(queries.shape[1]):
                values, value = load(tiles, (tile, column, 0), TILE), queries[query, column]
                sizes = absolute(values) + abs(value)
                sums += absolute(values - value) / select(sizes == 0.0, 1.0, sizes)
            store(out, (query, tile * TILE), sums)


@kernel
def _chebyshev(queries: Floats, tiles: Floats, out: Floats) -> None:
    for tile in range(len(tiles)):
        for query in range(len(queries)):
            largest = splat(0.0, TILE)
            for column in range(queries.shape[1]):
                differences = load(tiles, (tile, column, 0), TILE) - queries[query, column]
                largest = maximum(largest, absolute(differences))
            store(out, (query, tile * TILE), largest)


class BitDistances(Distances):
    """Hamming and Jaccard distances, which compare 64 columns in each machine word."""

    def __init__(self, points: Floats, queries: Floats, metric: str) -> None:
        super().__init__(points, queries, metric)
        bits = _bit_planes(points if queries is points else np.vstack([points, queries]))
        self._point_bits, self._query_bits = bits[: len(points)], bits[-len(queries) :]
        self._point_sums, self._query_sums = points.sum(axis=1), queries.sum(axis=1)

    def to(self, targets: Ints) -> Measure:
        bits = self._point_bits[np.resize(targets, len(targets) + -len(targets) % TILE)]
        tiles = np.moveaxis(bits.reshape(-1, TILE, *bits.shape[1:]), 1, -1).copy()
        target_sums = self._point_sums[targets]

        def measure(queries: Ints) -> Floats:
            counts = np.empty((len(queries), len(bits)))
            _count_differences(self._query_bits[queries], tiles, counts)
            if self.metric == "hamming":
                return counts[:, : len(targets)] / self.points.shape[1]
            out = np.empty((len(queries), len(targets)))
            to_jaccard(counts, self._query_sums[queries], target_sums, out)
            return out

        return measure


def _bit_planes(rows: Floats) -> Ints:
    """(rows, words, planes). Two rows differ in a column if its bit differs in any plane."""
    if np.abs(rows).max() < 2**52 and (rows == np.rint(rows)).all():
        codes = (rows - rows.min(axis=0)).astype(np.int64)
    else:
        codes = (rows + 0.0).view(np.int64)  # the sum turns -0.0 into 0.0
    varying = int(np.bitwise_or.reduce(codes ^ codes[0], axis=None))
    planes = [plane for plane in range(64) if varying >> plane & 1] or [0]
    packed = np.zeros((len(planes), len(rows), -(-rows.shape[1] // 64) * 8), np.uint8)
    for out, plane in zip(packed, planes, strict=True):
        out[:, : -(-rows.shape[1] // 8)] = np.packbits((codes >> plane & 1).astype(bool), axis=1)
    return np.moveaxis(packed.view(np.int64), 0, -1).copy()


@kernel
def _count_differences(queries: Ints, tiles: Ints, out: Floats) -> None:
    for tile in range(len(tiles)):
        for query in range(len(queries)):
            counts = splat(0, TILE)
            for word in range(queries.shape[1]):
                differing = splat(0, TILE)
                for plane in range(queries.shape[2]):
                    bits = load(tiles, (tile, word, plane, 0), TILE)
                    differing |= bits ^ queries[query, word, plane]
                counts += _count_set_bits(differing)
            store(out, (query, tile * TILE), convert(counts, np.float64))


@kernel(inline=True)
def _count_set_bits(words: Vector) -> Vector:
    """Adds neighbouring fields of 1, 2, 4, 8, 16 and 32 bits. Few processors have this built in."""
    words = words - (words >> 1 & 0x5555555555555555)
    words = (words & 0x3333333333333333) + (words >> 2 & 0x3333333333333333)
    words = (words + (words >> 4)) & 0x0F0F0F0F0F0F0F0F
    words += words >> 8
    words += words >> 16
    return (words + (words >> 32)) & 0x7F


@kernel
def to_jaccard(differences: Floats, query_sizes: Floats, target_sizes: Floats, out: Floats) -> None:
    """From the sizes of two sets and of their symmetric difference. Empty sets are 0 apart."""
    for i in range(len(query_sizes)):
        for j in range(len(target_sizes)):
            union = (query_sizes[i] + target_sizes[j] + differences[i, j]) / 2
            out[i, j] = differences[i, j] / max(union, 1.0)
