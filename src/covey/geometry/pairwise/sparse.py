"""Distances between sparse rows.

A distance is the sum of both rows' distances from the origin, less their overlap: what that sum
overcounts in the columns that both rows use. For squared distances, it is twice the dot product.
"""

import math

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.checks import Sparse
from covey.core.kernel import kernel
from covey.geometry.metrics import norm_of
from covey.geometry.pairwise.blocks import Distances, Measure
from covey.geometry.pairwise.dense import to_jaccard

_CANCELLATION = 2.0**-10  # a distance below this share of the sum has lost too many digits
_FREQUENT_SHARE = 1 / 4  # a column that more of the rows use is quicker to read as a dense one

# Plain tuples, since Numba is slow to read the type of a named one, and calls may be short.
_Compressed = tuple[Ints, Ints, Floats]  # of a CSR or CSC matrix: starts, indices and values
_Rows = tuple[_Compressed, Floats]  # with each row's reduced distance from the origin
# The rare columns, the slot of each frequent one (or -1), and the frequent ones (slots, targets).
_Columns = tuple[_Compressed, Ints, Floats]


class SparseDistances(Distances):
    """The targets are stored by column, so a query visits only those that share a column with it.

    A few frequent columns, such as common words, make up most of those visits. For dot products
    they are kept dense, so that vector instructions can add them.
    """

    def __init__(self, points: Sparse, queries: Sparse, metric: str) -> None:
        super().__init__(points, queries, metric)
        self._power = 0 if metric == "hamming" else int(norm_of(metric) or 1)
        self._point_rows = _with_norms(points, self._power)
        self._query_rows = (
            self._point_rows if queries is points else _with_norms(queries, self._power)
        )
        counts = np.bincount(points.indices, minlength=points.shape[1])
        is_frequent = (counts > _FREQUENT_SHARE * points.shape[0]) & (self._power == 2)
        self._slots = np.where(is_frequent, is_frequent.cumsum() - 1, -1)
        self._frequent = points[:, np.flatnonzero(is_frequent)].T.toarray(order="C")
        self._rare = points.copy()
        self._rare.data[is_frequent[points.indices]] = 0
        self._rare.eliminate_zeros()

    def to(self, targets: Ints) -> Measure:
        rare = _compressed(self._rare[targets].tocsc())
        columns = rare, self._slots, self._frequent.take(targets, axis=1)
        query_rows, (points, norms) = self._query_rows, self._point_rows
        point_rows = points, norms[targets]

        def measure(queries: Ints) -> Floats:
            out = np.empty((len(queries), len(targets)))
            _measure(query_rows, queries, point_rows, targets, columns, self._power, out)
            if self.metric == "jaccard":
                to_jaccard(out, query_rows[1][queries], point_rows[1], out)
            return out / self.points.shape[1] if self.metric == "hamming" else out

        return measure


def _compressed(matrix: Sparse) -> _Compressed:
    """Unsigned indices need no test for negative ones, and one set of types compiles once."""
    return matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint64), matrix.data


def _with_norms(rows: Sparse, power: int) -> _Rows:
    count = rows.shape[0]
    terms = np.abs(rows.data) ** power * (rows.data != 0)
    norms = np.bincount(np.arange(count).repeat(np.diff(rows.indptr)), terms, count)
    return _compressed(rows), norms.astype(np.float64, copy=False)


@kernel
def _measure(
    query_rows: _Rows,
    queries: Ints,
    point_rows: _Rows,  # all the points, but only the targets' norms
    targets: Ints,
    columns: _Columns,
    power: int,
    out: Floats,
) -> None:
    (rows, norms), (points, target_norms) = query_rows, point_rows
    for i in range(len(queries)):
        row, own = out[i], norms[queries[i]]
        _sum_overlaps(rows, queries[i], columns, power, row)
        imprecise = 0
        for j in range(len(row)):
            both = own + target_norms[j]
            row[j] = both - row[j]
            imprecise += row[j] < both * _CANCELLATION
        for j in range(len(row) if imprecise else 0):
            if row[j] < (own + target_norms[j]) * _CANCELLATION:
                row[j] = _distance(rows, queries[i], points, targets[j], power)


@kernel(inline=True)
def _sum_overlaps(rows: _Compressed, row: int, columns: _Columns, power: int, sums: Floats) -> None:
    """Columns are added in order, so that which of them are dense cannot change a sum."""
    (starts, indices, values), slots, frequent = columns
    for j in range(len(sums)):
        sums[j] = 0
    for entry in range(rows[0][row], rows[0][row + 1]):
        column, a = np.int64(rows[1][entry]), rows[2][entry]
        if slots[column] >= 0:
            others = frequent[slots[column]]
            for j in range(len(sums)):
                sums[j] += 2 * a * others[j]
        elif power == 2:
            for other in range(starts[column], starts[column + 1]):
                sums[indices[other]] += 2 * a * values[other]
        else:
            for other in range(starts[column], starts[column + 1]):
                b = values[other]
                sums[indices[other]] += _term(a, power) + _term(b, power) - _term(a - b, power)


@kernel(inline=True)
def _term(difference: float, power: int) -> float:
    """What one column adds to a distance. Power 0 counts the columns that differ."""
    if power == 2:
        return difference * difference
    return 1.0 if power == 0 and difference != 0 else abs(difference)


@kernel(inline=True)
def _distance(left: _Compressed, i: int, right: _Compressed, j: int, power: int) -> float:
    """From the differences themselves, by merging the two rows' sorted columns."""
    (a_starts, a_columns, a_values), (b_starts, b_columns, b_values) = left, right
    a, a_end = np.int64(a_starts[i]), np.int64(a_starts[i + 1])
    b, b_end = np.int64(b_starts[j]), np.int64(b_starts[j + 1])
    distance = 0.0
    while a < a_end or b < b_end:
        a_column = float(a_columns[a]) if a < a_end else math.inf
        b_column = float(b_columns[b]) if b < b_end else math.inf
        difference = 0.0
        if a_column <= b_column:
            difference, a = a_values[a], a + 1
        if b_column <= a_column:
            difference, b = difference - b_values[b], b + 1
        distance += _term(difference, power)
    return distance
