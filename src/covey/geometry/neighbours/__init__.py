"""Exact neighbour search: by a k-d tree where the metric allows, or else by brute force."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import NOISE, Floats, Ints
from covey.core.checks import is_sparse
from covey.core.errors import CoveyError
from covey.geometry.metrics import ExternalMetric, Metric, fit_metric, from_reduced, norm_of
from covey.geometry.neighbours.block_index import BlockIndex, nearest_in_blocks, tie_coordinates
from covey.geometry.neighbours.distinct import Distinct, distinct_rows
from covey.geometry.neighbours.graph_index import GraphIndex, nearest_in_graph
from covey.geometry.neighbours.index import Index
from covey.geometry.neighbours.tree_index import TreeIndex
from covey.geometry.pairwise import between_points, open_distances, search_points

MATRIX_PAIRS = 500**2  # up to this many pairs, brute force is as quick as a tree
_UNPRUNED_COLUMNS = 32  # from here on, a tree prunes hardly any rows
# Up to this many pairs, brute force stores the distances, so as to compute each only once.
_KEPT_PAIRS, _KEPT_EXTERNAL_PAIRS = 2**20, 2**25

_brute_force_pairs = ContextVar("brute_force_pairs", default=0)


@contextmanager
def brute_force_up_to(rows: int) -> Iterator[None]:
    """Inside the block, neighbour searches and linkages of so few rows measure every pair.

    At a few thousand rows that costs milliseconds, and a tree would take seconds to compile.
    """
    token = _brute_force_pairs.set(rows**2)
    try:
        yield
    finally:
        _brute_force_pairs.reset(token)


def pair_limit(usual: float) -> float:
    """The most pairs to measure by brute force: `usual`, unless `brute_force_up_to` allows more."""
    return max(usual, _brute_force_pairs.get())


class Neighbours(NamedTuple):
    distances: Floats  # (queries, k) ascending
    rows: Ints  # (queries, k)


def open_index(X: Any, metric: Metric) -> Index:
    """An index of checked rows or, if the metric is "precomputed", a checked matrix or graph."""
    every_row = np.arange(X.shape[0])
    distinct = Distinct(every_row, every_row)
    if metric == "precomputed":
        if is_sparse(X):
            return GraphIndex(X)
        return BlockIndex(np.ascontiguousarray(X, np.float64), np.empty((len(X), 0)), distinct)
    metric = fit_metric(metric, X)
    points, norm = search_points(X, metric), None if is_sparse(X) else norm_of(metric)
    is_external = isinstance(metric, ExternalMetric)
    if not is_sparse(X) and not is_external:  # an external metric may put equal rows apart
        distinct = distinct_rows(points)
    most_pairs = pair_limit(MATRIX_PAIRS * (4 if X.shape[1] >= _UNPRUNED_COLUMNS else 1))
    if norm and len(points) * len(distinct.rows) > most_pairs:
        return TreeIndex(points, norm, distinct)
    points = points[distinct.rows]
    distances = between_points(points, points, metric)
    kept_pairs = pair_limit(_KEPT_EXTERNAL_PAIRS if is_external else _KEPT_PAIRS)
    source = distances.matrix() if len(distinct.rows) ** 2 <= kept_pairs else distances
    return BlockIndex(source, tie_coordinates(points), distinct)


def nearest_neighbours(
    X: Any, k: int, queries: Any = None, metric: Metric = "euclidean"
) -> Neighbours:
    """Each query's k nearest rows of `X`. Ties go to the lesser coordinates.

    Without `queries`, the rows are the queries and each finds itself. With precomputed distances,
    `queries` holds the checked distances to the rows.
    """
    if k > X.shape[0]:
        raise CoveyError(f"Cannot find {k} neighbours among {X.shape[0]} rows.")
    queries = X if queries is None else queries
    if not queries.shape[0]:
        return Neighbours(np.empty((0, k)), np.empty((0, k), np.int64))
    is_dense, norm = not (is_sparse(X) or is_sparse(queries)), norm_of(metric)
    if is_dense and norm and len(X) * len(queries) > pair_limit(MATRIX_PAIRS):
        tree = TreeIndex(search_points(X, metric), norm)
        found = tree.nearest_rows(search_points(queries, metric), k)
    elif metric != "precomputed":
        distances = open_distances(X, metric, queries)
        found = nearest_in_blocks(distances, tie_coordinates(distances.points), k)
    elif is_sparse(queries) and k == 1:
        found = nearest_in_graph(queries)
    else:
        matrix = np.ascontiguousarray(queries)
        found = nearest_in_blocks(open_distances(matrix, metric), np.empty((matrix.shape[1], 0)), k)
    return Neighbours(from_reduced(found[0], metric), found[1])


def label_by_nearest(
    queries: Any,
    rows: Any,
    labels: Ints,
    reach: Floats | float | None = None,
    metric: Metric = "euclidean",
) -> Ints:
    """The label of each query's nearest row, or noise if the query lies beyond that row's reach.

    `reach` is one distance, one for each row, or None for no limit. With precomputed distances,
    `queries` holds the checked distances to the rows.
    """
    if not len(labels):
        return np.full(queries.shape[0], NOISE)
    found = nearest_neighbours(rows, 1, queries, metric)
    distances, nearest = found.distances[:, 0], found.rows[:, 0]
    limits = np.broadcast_to(np.inf if reach is None else reach, len(labels))[nearest]
    return np.where((distances <= limits) & (distances < np.inf), labels[nearest], NOISE)
