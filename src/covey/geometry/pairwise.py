"""Reduced distances between all pairs of rows, a block at a time, under any metric.

Whatever is written against `Distances` works for every metric, for sparse rows and for precomputed
matrices, in memory linear in the rows. A new metric needs only a subclass here.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.checks import Sparse, as_csr, is_sparse
from covey.core.errors import CoveyError
from covey.core.kernel import kernel
from covey.core.threads import limit_threads, map_blocks
from covey.core.vector import Vector, absolute, convert, load, maximum, splat, store
from covey.geometry.metrics import ExternalMetric, Metric, embed, fit_metric, norm_of
from covey.geometry.tiles import (
    GROUP,
    TILE,
    aligned_empty,
    mirror_tile,
    padded_width,
    store_group_distances,
    to_tiles,
)

Result = TypeVar("Result")
# From the positions of some queries to their C-ordered float64 distances (queries, targets).
Measure = Callable[[Ints], Floats]

_BLOCK_VALUES, _FEWEST_QUERIES = 2**17, 16
_TASK_WORK = 2**23
_BANDS, _FEWEST_BAND_ROWS = 16, 64
_MIRRORED_COLUMNS = 6  # with fewer, computing a distance again is quicker than copying it
_CANCELLATION = 2.0**-10
_NEGATIVE_ROUNDING = -1e-9


def search_points(X: Floats | Sparse, metric: Metric) -> Any:
    """The rows embedded for the metric, as float64."""
    points = embed(X, metric)
    if is_sparse(points):
        return points.astype(np.float64, copy=False)
    return np.ascontiguousarray(points, np.float64)


def open_distances(X: Any, metric: Metric, queries: Any = None) -> "Distances":
    """From the checked rows `queries`, or else from `X` itself, to the rows of `X`.

    For precomputed distances the matrix is `queries`, or else `X`.
    """
    if metric == "precomputed":
        return Precomputed(X if queries is None else queries)
    if queries is not None and is_sparse(X) != is_sparse(queries):
        X, queries = as_csr(X, "X"), as_csr(queries, "X")
    metric = fit_metric(metric, X)
    points = search_points(X, metric)
    return between_points(
        points, points if queries is None else search_points(queries, metric), metric
    )


def between_points(points: Any, queries: Any, metric: Metric) -> "Distances":
    """As `open_distances`, for rows that `search_points` has embedded."""
    if isinstance(metric, ExternalMetric):
        return _External(points, queries, metric)
    if is_sparse(points):
        return _SparseRows(points, queries, metric)
    return (_DenseRows if norm_of(metric) else _BitRows)(points, queries, metric)


class Distances(ABC):
    """The distances from a table of queries to a table of points, which may be the same one."""

    threads: int | None = None

    def __init__(self, points: Any, queries: Any, metric: Any) -> None:
        self.points, self.queries, self.metric = points, queries, metric
        self.shape: tuple[int, int] = queries.shape[0], points.shape[0]

    @abstractmethod
    def to(self, targets: Ints) -> Measure:
        """Prepare to measure against the points at these positions."""

    def map(
        self,
        task: Callable[[Ints, Floats], Result],
        queries: Ints | None = None,
        targets: Ints | None = None,
    ) -> list[Result]:
        """`task(positions, block)` for each run of the queries, in order. None means all."""
        asking = np.arange(self.shape[0]) if queries is None else queries
        targets = np.arange(self.shape[1]) if targets is None else targets
        measure, step = self.to(targets), max(_BLOCK_VALUES // len(targets), _FEWEST_QUERIES)

        def run(start: int, stop: int) -> Result:
            return task(asking[start:stop], measure(asking[start:stop]))

        with limit_threads(self.threads):
            return map_blocks(run, len(asking), step)

    def map_triangle(self, task: Callable[[Ints, Floats], Any], positions: Ints) -> None:
        """As `map` among `positions`, but a block may stop at any column past the diagonal."""
        band = max(len(positions) // _BANDS, _FEWEST_BAND_ROWS)
        for start in range(0, len(positions), band):
            self.map(task, positions[start : start + band], positions[: start + band])

    def matrix(self) -> Floats:
        """A table's distances to itself, with rows of `padded_width` whose spare cells are 0."""
        count = self.shape[0]
        matrix = aligned_empty((count, padded_width(count)))
        matrix[:, count:] = 0

        def fill(rows: Ints, block: Floats) -> None:
            start, stop = rows[0], rows[-1] + 1
            matrix[start:stop, :stop] = block[:, :stop]
            matrix[:stop, start:stop] = block[:, :stop].T

        self.map_triangle(fill, np.arange(count))
        return matrix


class Precomputed(Distances):
    """The first `columns` columns of a matrix. In a sparse one, an absent entry is 0."""

    def __init__(self, matrix: Any, columns: int | None = None) -> None:
        self._matrix, self.shape = matrix, (matrix.shape[0], columns or matrix.shape[1])

    def to(self, targets: Ints) -> Measure:
        def measure(queries: Ints) -> Floats:
            out = np.empty((len(queries), len(targets)))
            if is_sparse(self._matrix):
                _gather(self._matrix[queries].toarray(), np.arange(len(queries)), targets, out)
            else:
                _gather(self._matrix, queries, targets, out)
            return out

        return measure


@kernel
def _gather(matrix: Floats, rows: Ints, columns: Ints, out: Floats) -> None:
    for i in range(len(rows)):
        source, target = matrix[rows[i]], out[i]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])]


class _External(Distances):
    def __init__(self, points: Any, queries: Any, metric: ExternalMetric) -> None:
        super().__init__(points, queries, metric)
        self.threads = 1 if callable(metric.function) else None  # it need not be thread-safe

    def to(self, targets: Ints) -> Measure:
        points = self.points[targets]

        def measure(queries: Ints) -> Floats:
            block = np.ascontiguousarray(self.metric(self.queries[queries], points), np.float64)
            if self.queries is self.points:  # not every metric puts a row at 0 from itself
                block[queries[:, None] == targets] = 0
            if not block.min() >= 0:
                self._correct(block, queries, targets)
            return block

        return measure

    def _correct(self, block: Floats, queries: Ints, targets: Ints) -> None:
        """Equal rows may give 0 / 0, and nearly equal ones a rounding error below 0."""
        rows, columns = np.nonzero(~(block >= _NEGATIVE_ROUNDING))
        different = (self.queries[queries[rows]] != self.points[targets[columns]]).sum(axis=1) > 0
        if different.any():
            i, j = rows[different][0], columns[different][0]
            raise CoveyError(
                f"The metric {self.metric.function!r:.60} gave {block[i, j]:g} for a pair of "
                "different rows, but a distance must be a number of at least 0. Look for constant "
                "columns and rows of zeros."
            )
        np.fmax(block, 0, out=block)


class _DenseRows(Distances):
    def to(self, targets: Ints) -> Measure:
        points = self.points.take(targets, axis=0)
        tiles = to_tiles(points) if self.metric == "chebyshev" else None

        def measure(queries: Ints) -> Floats:
            rows = self.queries.take(queries, axis=0)
            if tiles is None:
                padded = reduced_distances(rows, points, self.metric == "manhattan")
            else:
                padded = np.empty((len(rows), len(tiles) * TILE))
                _chebyshev(rows, tiles, padded)
            return np.ascontiguousarray(padded[:, : len(targets)])

        return measure

    def matrix(self) -> Floats:
        if self.metric == "chebyshev":
            return super().matrix()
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


@kernel
def _chebyshev(queries: Floats, tiles: Floats, out: Floats) -> None:
    for tile in range(len(tiles)):
        for query in range(len(queries)):
            largest = splat(0.0, TILE)
            for column in range(queries.shape[1]):
                differences = load(tiles, (tile, column, 0), TILE) - queries[query, column]
                largest = maximum(largest, absolute(differences))
            store(out, (query, tile * TILE), largest)


class _BitRows(Distances):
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
            _jaccard(counts, self._query_sums[queries], target_sums, out)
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
def _jaccard(differences: Floats, query_sizes: Floats, target_sizes: Floats, out: Floats) -> None:
    """From the sizes of two sets and of their symmetric difference. Empty sets are 0 apart."""
    for i in range(len(query_sizes)):
        for j in range(len(target_sizes)):
            union = (query_sizes[i] + target_sizes[j] + differences[i, j]) / 2
            out[i, j] = differences[i, j] / max(union, 1.0)


class _Compressed(NamedTuple):
    """The arrays of a CSR or CSC matrix, in one set of types so that kernels compile once."""

    starts: Ints
    indices: Ints
    values: Floats


def _compressed(matrix: Sparse) -> _Compressed:
    return _Compressed(
        matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint64), matrix.data
    )


class _SparseRows(Distances):
    """A distance is both rows' distances from the origin, less what their common columns overcount.

    The targets are stored by column, so a query visits only those that share a column with it.
    """

    def __init__(self, points: Sparse, queries: Sparse, metric: str) -> None:
        super().__init__(points, queries, metric)
        self._power = 0 if metric == "hamming" else int(norm_of(metric) or 1)
        self._queries = _compressed(queries)
        self._query_norms = self._norms(self._queries)

    def to(self, targets: Ints) -> Measure:
        chosen = self.points[targets]
        by_row, by_column = _compressed(chosen), _compressed(chosen.tocsc())
        norms = self._norms(by_row)

        def measure(queries: Ints) -> Floats:
            out, own = np.zeros((len(queries), len(targets))), self._query_norms[queries]
            _sum_overlaps(self._queries, queries, by_column, self._power, out)
            _subtract_overlaps(self._queries, queries, by_row, (own, norms), self._power, out)
            if self.metric == "jaccard":
                _jaccard(out, own, norms, out)
            return out / self.points.shape[1] if self.metric == "hamming" else out

        return measure

    def _norms(self, rows: _Compressed) -> Floats:
        terms = np.abs(rows.values) ** self._power * (rows.values != 0)
        counts = np.diff(rows.starts).astype(np.int64)
        sums = np.bincount(np.arange(len(counts)).repeat(counts), terms, len(counts))
        return sums.astype(np.float64, copy=False)


@kernel(inline=True)
def _term(difference: float, power: int) -> float:
    """What one column adds to a distance. Power 0 counts the columns that differ."""
    if power == 2:
        return difference * difference
    return 1.0 if power == 0 and difference != 0 else abs(difference)


@kernel
def _sum_overlaps(
    rows: _Compressed, queries: Ints, by_column: _Compressed, power: int, out: Floats
) -> None:
    for i in range(len(queries)):
        sums = out[i]
        for entry in range(rows.starts[queries[i]], rows.starts[queries[i] + 1]):
            column, a = np.int64(rows.indices[entry]), rows.values[entry]
            for other in range(by_column.starts[column], by_column.starts[column + 1]):
                b = by_column.values[other]
                overlap = _term(a, power) + _term(b, power) - _term(a - b, power)
                sums[by_column.indices[other]] += overlap


@kernel
def _subtract_overlaps(
    rows: _Compressed,
    queries: Ints,
    targets: _Compressed,
    norms: tuple[Floats, Floats],
    power: int,
    out: Floats,
) -> None:
    query_norms, target_norms = norms
    for i in range(len(queries)):
        row, own = out[i], query_norms[i]
        for j in range(len(row)):
            both = own + target_norms[j]
            row[j] = both - row[j]
            if row[j] < both * _CANCELLATION:  # too many digits cancelled to trust the rest
                row[j] = _sparse_distance(rows, queries[i], targets, j, power)


@kernel(inline=True)
def _sparse_distance(left: _Compressed, i: int, right: _Compressed, j: int, power: int) -> float:
    """By merging the two rows' sorted columns."""
    a, a_end = np.int64(left.starts[i]), np.int64(left.starts[i + 1])
    b, b_end = np.int64(right.starts[j]), np.int64(right.starts[j + 1])
    distance = 0.0
    while a < a_end or b < b_end:
        a_column = float(left.indices[a]) if a < a_end else math.inf
        b_column = float(right.indices[b]) if b < b_end else math.inf
        difference = 0.0
        if a_column <= b_column:
            difference, a = left.values[a], a + 1
        if b_column <= a_column:
            difference, b = difference - right.values[b], b + 1
        distance += _term(difference, power)
    return distance
