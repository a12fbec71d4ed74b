"""The one exact neighbour search: a k-d tree over tiles, or a matrix where that is quicker."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.geometry.metrics import check_not_negative, embed, from_reduced
from covey.geometry.neighbours.distinct import Distinct, distinct_rows
from covey.geometry.neighbours.index import SearchIndex
from covey.geometry.neighbours.matrix_index import MatrixIndex, nearest_in_matrix
from covey.geometry.neighbours.pairs import reduced_distances
from covey.geometry.neighbours.tree_index import TreeIndex

# Up to this many pairs, measuring them all is quicker than building a tree, and compiles less.
MATRIX_PAIRS = 500**2
WIDE_COLUMNS = 12  # from here on a tree passes over few rows
_UNPRUNED_COLUMNS = 32  # and from here on, over hardly any

# An engine that can measure every pair faster sets this, and then indexes the wide tables.
_OpenIndex = Callable[[Floats, bool], SearchIndex]
wide_index: ContextVar[_OpenIndex | None] = ContextVar("index", default=None)


class Neighbours(NamedTuple):
    distances: Floats  # (queries, k) ascending
    rows: Ints  # (queries, k)


def open_index(X: Floats, metric: str) -> MatrixIndex | SearchIndex:
    """An index of checked rows, or of a checked matrix if the metric is "precomputed"."""
    if metric == "precomputed":
        rows = np.arange(len(X))
        return MatrixIndex(np.asarray(X, np.float64), np.empty((len(X), 0)), Distinct(rows, rows))
    points, manhattan = search_points(X, metric), metric == "manhattan"
    if X.shape[1] >= WIDE_COLUMNS and (open_wide := wide_index.get()):
        return open_wide(points, manhattan)
    distinct = distinct_rows(points)
    most_pairs = MATRIX_PAIRS * (4 if X.shape[1] >= _UNPRUNED_COLUMNS else 1)
    if len(points) * len(distinct.rows) > most_pairs:
        return TreeIndex(points, manhattan, distinct)
    points = points.take(distinct.rows, axis=0)
    return MatrixIndex(reduced_distances(points, points, manhattan), points, distinct)


def suits_prim(X: Floats) -> bool:
    """Whether measuring each pair of rows once gives a plain spanning tree sooner than an index."""
    work_per_pair = min(X.shape[1], 2 * _UNPRUNED_COLUMNS) + 2
    return len(X) ** 2 * work_per_pair <= 100 * MATRIX_PAIRS


def nearest_neighbours(
    X: Floats, k: int, queries: Floats | None = None, metric: str = "euclidean"
) -> Neighbours:
    """Each query's k nearest rows of `X`. Ties go to the lesser coordinates.

    Without `queries` the rows ask, and each finds itself. With precomputed distances, `queries`
    holds the distances to the rows.
    """
    if k > len(X):
        raise CoveyError(f"Cannot find {k} neighbours among {len(X)} rows.")
    queries = X if queries is None else queries
    if metric == "precomputed":
        matrix: Floats = np.ascontiguousarray(check_not_negative(queries, "X"), np.float64)
        return Neighbours(*nearest_in_matrix(matrix, np.empty((matrix.shape[1], 0)), k))
    points, queries = search_points(X, metric), search_points(queries, metric)
    manhattan = metric == "manhattan"
    if len(points) * len(queries) <= MATRIX_PAIRS:
        matrix = reduced_distances(queries, points, manhattan)
        distances, rows = nearest_in_matrix(matrix, points, k)
    else:
        distances, rows = TreeIndex(points, manhattan).nearest_rows(queries, k)
    return Neighbours(from_reduced(distances, metric), rows)


def search_points(X: Floats, metric: str) -> Floats:
    """The rows as the float64 points between which reduced distances are measured."""
    return np.ascontiguousarray(embed(X, metric), np.float64)
