"""`linkage`: checks its input, chooses the algorithm, and assembles SciPy's matrix."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.checks import as_floats, is_sparse
from covey.core.errors import CoveyError, warn
from covey.core.extremes import value_range
from covey.core.kernel import kernel
from covey.core.memory import require_memory
from covey.core.parameters import check_choice
from covey.geometry.metrics import (
    ExternalMetric,
    Metric,
    check_metric,
    check_rows_for,
    from_embedded,
    from_reduced,
    norm_of,
)
from covey.geometry.neighbours import pair_limit
from covey.geometry.neighbours.distinct import distinct_rows
from covey.geometry.neighbours.splits import split_points
from covey.geometry.pairwise import between_points, open_distances, reduced_distances, search_points
from covey.geometry.spanning_tree import merge_matrix, spanning_tree
from covey.geometry.union_find import stable_argsort
from covey.methods.hierarchy.centroid import merge_centroids
from covey.methods.hierarchy.forest import singletons
from covey.methods.hierarchy.matrix import merge_by_matrix
from covey.methods.hierarchy.precomputed import check_precomputed, link_precomputed
from covey.methods.hierarchy.rounds import merge_in_rounds
from covey.methods.hierarchy.rules import (
    ARC,
    AVERAGE,
    BY_CENTRES,
    CENTROID,
    EUCLIDEAN,
    LINKAGES,
    MANHATTAN,
    MEDIAN,
    SINGLE,
    SQUARED,
    WARD,
    WEIGHTED,
    Merges,
    check_heights,
    safe_scale,
    take_roots,
)

# Up to this many rows, and more with each column, one matrix is the quickest algorithm.
FEW_ROWS = 1000


def linkage(
    y: Any, method: str = "single", metric: Any = "euclidean", optimal_ordering: bool = False
) -> Floats:
    """SciPy's linkage matrix: a row per merge, with its two clusters, their distance and its size.

    y: dense or sparse rows; or distances, condensed (1-D) or square with `metric="precomputed"`.
    method: "single", "complete", "average", "weighted", "centroid", "median" or "ward". The last
        three are Euclidean.
    metric: any that SciPy or scikit-learn names, "precomputed", or a function of two rows.
    optimal_ordering: pass the tree through SciPy's `optimal_leaf_ordering`, which is cubic.
    """
    code = LINKAGES.index(check_choice(method, "method", LINKAGES))
    values = y if is_sparse(y) else as_floats(y, "y")
    metric = "precomputed" if values.ndim == 1 else check_metric(metric)
    values, metric = check_input(values, code, metric, "y")
    tree = link(values, code, metric)
    return _order_optimally(tree, values, metric) if optimal_ordering else tree


def check_input(X: Any, method: int, metric: Metric, name: str) -> tuple[Any, Metric]:
    """The checked rows or distances, and the metric as fitted to them."""
    if metric == "precomputed":
        return check_precomputed(X, name), metric
    if method in BY_CENTRES and metric != "euclidean":
        given = metric.function if isinstance(metric, ExternalMetric) else metric
        raise CoveyError(
            f"{LINKAGES[method]} linkage needs Euclidean distances, not metric={given!r}. Use "
            "average or complete linkage with that metric."
        )
    rows, metric = check_rows_for(X, metric, name, min_rows=2)
    if not is_sparse(rows) and _looks_like_distances(rows):
        from scipy.cluster.hierarchy import ClusterWarning

        warn(
            f"This {len(rows)} x {len(rows)} array looks like distances, but was clustered as rows "
            'of measurements. If it holds distances, pass metric="precomputed".',
            also=ClusterWarning,
        )
    return rows, metric


def link(X: Any, method: int, metric: Metric) -> Floats:
    """The linkage matrix for what `check_input` returned."""
    if metric == "precomputed":
        return link_precomputed(X, method)
    if method == SINGLE:
        tree = spanning_tree(X, metric)
        return merge_matrix(tree.edges, check_heights(tree.lengths))
    points, merge = search_points(X, metric), partial(_merge_by_all_distances, method, metric)
    if is_sparse(X) or isinstance(metric, ExternalMetric):
        return merge_matrix(*merge(points, np.ones(X.shape[0])))
    if norm_of(metric) in (1, 2):
        merge = partial(_merge_by_coordinates, method, metric)
    return merge_matrix(*_merge_duplicates_first(points, merge))


def _looks_like_distances(rows: Floats) -> bool:
    if rows.shape[0] != rows.shape[1] or rows.diagonal().any():
        return False
    return bool(rows.min() >= 0 and np.allclose(rows, rows.T, atol=0))


def _merge_duplicates_first(points: Floats, merge: Callable[[Floats, Floats], Merges]) -> Merges:
    """Equal rows merge at height 0, and then go to `merge` as one point with a weight."""
    distinct = distinct_rows(points)
    weights = np.bincount(distinct.inverse).astype(np.float64)
    pairs, heights = merge(points.take(distinct.rows, axis=0), weights)
    if len(distinct.rows) < len(points):
        pairs = np.concatenate([distinct.duplicates(), distinct.rows[pairs]])
    return Merges(pairs, np.concatenate([np.zeros(len(pairs) - len(heights)), heights]))


def _merge_by_all_distances(method: int, metric: Metric, points: Any, weights: Floats) -> Merges:
    """For any metric, and for sparse rows, in a matrix."""
    count = len(weights)
    advice = "Use single linkage, or dense rows with the Euclidean, Manhattan or cosine metric."
    require_memory(8 * count**2, f"This linkage of {count:,} rows", advice)
    matrix = between_points(points, points, metric).matrix()
    largest = check_heights(value_range(matrix.ravel())[1])
    if method not in BY_CENTRES:
        for row in matrix:
            row[:] = from_reduced(row, metric)
        return merge_by_matrix(matrix, weights, method)
    scale = safe_scale(largest)  # the reduced distances are already squared
    matrix *= scale
    pairs, heights = merge_by_matrix(matrix, weights, method)
    return Merges(pairs, np.sqrt(heights / scale))


def _merge_by_coordinates(method: int, metric: Metric, points: Floats, weights: Floats) -> Merges:
    """For Euclidean and Manhattan embeddings, in linear memory. It overwrites `points`."""
    measure = MANHATTAN if metric == "manhattan" else SQUARED
    if method in (AVERAGE, WEIGHTED) and metric in ("euclidean", "haversine"):
        measure = EUCLIDEAN if metric == "euclidean" else ARC
    low, high = value_range(points.ravel())
    scale = 1.0 if measure == ARC else safe_scale(max(-low, high))
    points *= scale
    few_rows = FEW_ROWS * min(1 + points.shape[1] / 10, 1.8)
    if len(points) ** 2 <= pair_limit(few_rows**2):
        matrix = _point_matrix(points, weights, method, measure)
        pairs, heights = merge_by_matrix(matrix, weights, method)
    else:
        pairs, heights = _merge_many(points, weights, method, measure)
    if measure == SQUARED:
        return Merges(pairs, from_embedded(np.sqrt(heights) / scale, metric))
    return Merges(pairs, heights / scale)


def _point_matrix(points: Floats, weights: Floats, method: int, measure: int) -> Floats:
    matrix = reduced_distances(points, points, measure == MANHATTAN)
    if measure in (EUCLIDEAN, ARC):
        take_roots(matrix, len(matrix), (0, matrix.shape[1]), measure)
    if method == WARD and weights.max() > 1:  # only Ward's distance depends on the clusters' sizes
        matrix[:, : len(points)] *= 2 * np.outer(weights, weights) / np.add.outer(weights, weights)
    return matrix


def _merge_many(points: Floats, weights: Floats, method: int, measure: int) -> Merges:
    count, columns = points.shape
    advice = "Cluster a sample, and assign the rest with `predict`."
    require_memory(count * (32 * columns + 400), f"Linkage of {count:,} rows", advice)
    _move_to_origin(points)
    rows = split_points(points, np.arange(count)).order
    forest = singletons(points.take(rows, axis=0), weights[rows], method, measure)
    if method in (CENTROID, MEDIAN):
        pairs, heights = merge_centroids(forest)
        return Merges(rows[pairs], heights)
    pairs, heights = map(np.concatenate, zip(*merge_in_rounds(forest), strict=True))
    _make_heights_monotone(pairs, heights, np.zeros(count))
    order = stable_argsort(heights)
    return Merges(rows[pairs[order]], heights[order])


@kernel
def _make_heights_monotone(pairs: Ints, heights: Floats, latest: Floats) -> None:
    """Rounding can put a merge just below an earlier one inside it, and sorting would swap them."""
    for step in range(len(pairs)):
        kept, absorbed = pairs[step, 0], pairs[step, 1]
        heights[step] = latest[kept] = max(heights[step], latest[kept], latest[absorbed])


def _move_to_origin(points: Floats) -> None:
    """Start each column at 0 where that is exact, so that shifting the data cannot change a tie."""
    lows = points.min(axis=0)
    columns = np.arange(len(lows))
    for rows in (points[:64], points):  # the first few rule out most columns of fractions
        given, low = rows[:, columns], lows[columns]
        moved = given - low
        columns = columns[((moved + low == given) & (given - moved == low)).all(axis=0)]
    points[:, columns] -= lows[columns]


def _order_optimally(tree: Floats, values: Any, metric: Metric) -> Floats:
    from scipy.cluster.hierarchy import optimal_leaf_ordering
    from scipy.spatial.distance import squareform

    require_memory(24 * len(tree) ** 2, "optimal_ordering", "Leave it out: no cluster changes.")
    if metric != "precomputed":
        values = from_reduced(open_distances(values, metric).matrix()[:, : len(tree) + 1], metric)
    condensed = values if values.ndim == 1 else squareform(values, checks=False)
    return optimal_leaf_ordering(tree, condensed)
