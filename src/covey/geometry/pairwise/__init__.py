"""Reduced distances between all pairs of rows, a block at a time, under any metric.

Code that is written against `Distances` works for every metric, for sparse rows and for precomputed
matrices, in memory linear in the rows. A new metric needs only a subclass in this package.
"""

from typing import Any

import numpy as np

from covey.core.arrays import Floats
from covey.core.checks import Sparse, as_csr, is_sparse
from covey.geometry.metrics import ExternalMetric, Metric, embed, fit_metric, norm_of
from covey.geometry.pairwise.blocks import Distances, ExternalDistances, Precomputed
from covey.geometry.pairwise.dense import (
    BitDistances,
    NormDistances,
    TileDistances,
    reduced_distances,
)
from covey.geometry.pairwise.sparse import SparseDistances

__all__ = [
    "Distances",
    "Precomputed",
    "between_points",
    "open_distances",
    "reduced_distances",
    "search_points",
]


def search_points(X: Floats | Sparse, metric: Metric) -> Any:
    """The rows embedded for the metric, as float64."""
    points = embed(X, metric)
    if is_sparse(points):
        return points.astype(np.float64, copy=False)
    return np.ascontiguousarray(points, np.float64)


def open_distances(X: Any, metric: Metric, queries: Any = None) -> Distances:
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


def between_points(points: Any, queries: Any, metric: Metric) -> Distances:
    """As `open_distances`, for rows that `search_points` has embedded."""
    if isinstance(metric, ExternalMetric):
        if metric.function == "canberra" and not metric.parameters:
            return TileDistances(points, queries, "canberra")
        return ExternalDistances(points, queries, metric)
    if is_sparse(points):
        return SparseDistances(points, queries, metric)
    if metric == "chebyshev":
        return TileDistances(points, queries, metric)
    return (NormDistances if norm_of(metric) else BitDistances)(points, queries, metric)
