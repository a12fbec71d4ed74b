"""The one exact neighbour search: a k-d tree over tiles, or a matrix where that is quicker."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.compute.metrics import check_not_negative, embed, from_reduced
from covey.compute.neighbours.index import Index
from covey.compute.neighbours.matrix_index import MatrixIndex, least_in_rows, reduced_distances
from covey.compute.neighbours.tree_index import TreeIndex
from covey.errors import CoveyError

# Up to this many pairs, measuring them all is quicker than building a tree, and compiles less.
MATRIX_PAIRS = 500**2
_SORT_COST = 64  # ordering the rows for ties costs as much as this many queries
_PRIM_WORK = 64  # columns of Prim's work that each of those pairs is worth
WIDE_COLUMNS = 12  # from here on a tree passes over few rows

# An engine that can measure every pair faster sets this, and then indexes the wide tables.
wide_index: ContextVar[Callable[[Floats, bool], Index] | None] = ContextVar("index", default=None)


class Neighbours(NamedTuple):
    distances: Floats  # (queries, k) ascending
    rows: Ints  # (queries, k)


def open_index(X: Floats, metric: str) -> Index:
    """An index of checked rows, or of a checked matrix if the metric is "precomputed"."""
    if metric == "precomputed":
        return MatrixIndex(np.asarray(X, np.float64), np.arange(len(X)))
    points, manhattan = search_points(X, metric), metric == "manhattan"
    if X.shape[1] >= WIDE_COLUMNS and (open_wide := wide_index.get()):
        return open_wide(points, manhattan)
    if len(points) ** 2 > MATRIX_PAIRS:
        return TreeIndex(points, manhattan)
    rows = _by_coordinates(points)
    points = points.take(rows, axis=0)
    return MatrixIndex(reduced_distances(points, points, manhattan), rows)


def suits_prim(X: Floats) -> bool:
    """Whether measuring each pair of rows once gives a plain spanning tree sooner than an index."""
    return len(X) ** 2 * min(X.shape[1] + 2, _PRIM_WORK) <= _PRIM_WORK * MATRIX_PAIRS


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
        return Neighbours(*least_in_rows(check_not_negative(queries, "X"), k))
    points, queries = search_points(X, metric), search_points(queries, metric)
    manhattan = metric == "manhattan"
    if len(points) * max(len(queries), _SORT_COST) > MATRIX_PAIRS:
        distances, rows = TreeIndex(points, manhattan).nearest_rows(queries, k)
    else:
        order = _by_coordinates(points)
        distances, ranks = least_in_rows(reduced_distances(queries, points[order], manhattan), k)
        rows = order[ranks]
    return Neighbours(from_reduced(distances, metric), rows)


def search_points(X: Floats, metric: str) -> Floats:
    """The rows as the float64 points between which reduced distances are measured."""
    return np.ascontiguousarray(embed(X, metric), np.float64)


def _by_coordinates(points: Floats) -> Ints:
    order = points[:, 0].argsort()
    firsts = points[:, 0][order]
    return np.lexsort(points.T[::-1]) if np.count_nonzero(firsts[1:] == firsts[:-1]) else order
