"""`linkage`: checks its input, picks the route, and assembles SciPy's matrix."""

from typing import Any

import numpy as np

from covey.core.arrays import Floats
from covey.core.checks import as_floats, check_rows
from covey.core.errors import CoveyError, warn
from covey.core.extremes import value_range
from covey.core.memory import require_memory
from covey.core.parameters import check_choice
from covey.geometry.metrics import check_metric, embed, from_embedded
from covey.geometry.neighbours.distinct import distinct_rows
from covey.geometry.neighbours.pairs import reduced_distances
from covey.geometry.neighbours.splits import split_points
from covey.geometry.spanning_tree import merge_matrix, spanning_tree
from covey.methods.hierarchy.centroid import merge_centroids
from covey.methods.hierarchy.forest import plant
from covey.methods.hierarchy.given import link_distances
from covey.methods.hierarchy.matrix import merge_by_matrix
from covey.methods.hierarchy.rounds import merge_in_rounds
from covey.methods.hierarchy.rules import (
    ARC,
    AVERAGE,
    CENTROID,
    LINKAGES,
    MANHATTAN,
    SINGLE,
    SQUARED,
    STRAIGHT,
    WARD,
    Merges,
    safe_scale,
    take_roots,
)

# Up to this many, and more with each column, one matrix is quicker than anything cleverer.
FEW_ROWS = 1000


def linkage(
    y: Any, method: str = "single", metric: str = "euclidean", optimal_ordering: bool = False
) -> Floats:
    """SciPy's linkage matrix: a row per merge, with its two clusters, their distance and its size.

    y: rows; or distances, either condensed (1-D) or square with `metric="precomputed"`.
    method: "single", "complete", "average", "centroid" or "ward". The last two are Euclidean.
    metric: "euclidean", "manhattan", "cosine", "haversine" or "precomputed".
    optimal_ordering: pass the tree through SciPy's `optimal_leaf_ordering`, which is cubic.
    """
    code = LINKAGES.index(check_choice(method, "method", LINKAGES))
    values = as_floats(y, "y")
    metric = "precomputed" if values.ndim == 1 else check_metric(metric)
    if metric == "precomputed":
        tree = link_distances(values, code)
    elif code in (CENTROID, WARD) and metric != "euclidean":
        raise CoveyError(
            f"{method} linkage needs Euclidean distances, not metric={metric!r}. Use average or "
            "complete linkage with that metric."
        )
    else:
        _warn_if_distances(check_rows(values, "y", min_rows=2))
        tree = _link_rows(values, code, metric)
    return _order_optimally(tree, values, metric) if optimal_ordering else tree


def _warn_if_distances(rows: Floats) -> None:
    square = rows.shape[0] == rows.shape[1]
    if (
        square
        and not rows.diagonal().any()
        and rows.min() >= 0
        and np.allclose(rows, rows.T, atol=0)
    ):
        warn(
            f"This {len(rows)} x {len(rows)} array looks like distances, but was clustered as rows "
            'of measurements. If it holds distances, pass metric="precomputed".'
        )


def _link_rows(rows: Floats, method: int, metric: str) -> Floats:
    if method == SINGLE:
        tree = spanning_tree(rows, metric)
        return merge_matrix(tree.edges, tree.lengths)
    points = embed(rows, metric).astype(np.float64, copy=False)
    measure = MANHATTAN if metric == "manhattan" else SQUARED
    if method == AVERAGE:
        measure = {"euclidean": STRAIGHT, "haversine": ARC}.get(metric, measure)
    low, high = value_range(points.ravel())
    scale = 1.0 if measure == ARC else safe_scale(max(-low, high))
    pairs, heights = _merge_rows(points * scale, method, measure)
    if measure == SQUARED:
        return merge_matrix(pairs, from_embedded(np.sqrt(heights) / scale, metric))
    return merge_matrix(pairs, heights / scale)


def _merge_rows(points: Floats, method: int, measure: int) -> Merges:
    """Equal rows merge first, at no cost, and then count as one point with a weight."""
    distinct = distinct_rows(points)
    if len(distinct.rows) == len(points):
        return _merge_points(points, np.ones(len(points)), method, measure)
    weights = np.bincount(distinct.places).astype(np.float64)
    pairs, heights = _merge_points(points.take(distinct.rows, axis=0), weights, method, measure)
    pairs = np.concatenate([distinct.repeats(), distinct.rows[pairs]])
    return Merges(pairs, np.concatenate([np.zeros(len(pairs) - len(heights)), heights]))


def _merge_points(points: Floats, weights: Floats, method: int, measure: int) -> Merges:
    count, columns = points.shape
    if count <= FEW_ROWS * min(1 + columns / 10, 1.8):
        return merge_by_matrix(_point_matrix(points, weights, method, measure), weights, method)
    advice = "Cluster a sample, and assign the rest with `predict`."
    require_memory(count * (32 * columns + 400), f"Linkage of {count:,} rows", advice)
    _move_to_origin(points)
    rows = split_points(points, np.arange(count)).order
    forest = plant(points.take(rows, axis=0), weights[rows], method, measure)
    stages = merge_centroids(forest) if method == CENTROID else merge_in_rounds(forest)
    pairs, heights = map(np.concatenate, zip(*stages, strict=True))
    order = slice(None) if method == CENTROID else heights.argsort()
    return Merges(rows[pairs[order]], heights[order])


def _point_matrix(points: Floats, weights: Floats, method: int, measure: int) -> Floats:
    matrix = reduced_distances(points, points, measure == MANHATTAN)
    if measure in (STRAIGHT, ARC):
        take_roots(matrix, len(matrix), (0, matrix.shape[1]), measure)
    if method == WARD and weights[weights.argmax()] > 1:  # only Ward sees the clusters' sizes
        matrix[:, : len(points)] *= 2 * np.outer(weights, weights) / np.add.outer(weights, weights)
    return matrix


def _move_to_origin(points: Floats) -> None:
    """Start each column at 0 where that loses nothing, so that a shift cannot sway a tie."""
    lows = points.min(axis=0)
    columns = np.arange(len(lows))
    for rows in (points[:64], points):  # the first few rule out most columns of fractions
        given, low = rows[:, columns], lows[columns]
        moved = given - low
        columns = columns[((moved + low == given) & (given - moved == low)).all(axis=0)]
    points[:, columns] -= lows[columns]


def _order_optimally(tree: Floats, values: Floats, metric: str) -> Floats:
    from scipy.cluster.hierarchy import optimal_leaf_ordering
    from scipy.spatial.distance import pdist, squareform

    require_memory(24 * len(tree) ** 2, "optimal_ordering", "Leave it out: no cluster changes.")
    if metric != "precomputed":
        apart = pdist(embed(values, metric), "cityblock" if metric == "manhattan" else "euclidean")
        values = from_embedded(apart, metric)
    return optimal_leaf_ordering(
        tree, values if values.ndim == 1 else squareform(values, checks=False)
    )
