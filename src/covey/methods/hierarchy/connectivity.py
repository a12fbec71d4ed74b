"""Hierarchical clustering in which only clusters that a graph connects may merge.

The closest connected pair always merges first. Clusters are numbered as in SciPy's matrix, and each
keeps its nearest older neighbour in a priority queue, which covers every edge once. If that
neighbour has merged by the time the entry comes up, the cluster looks again. Ties go to the lesser
numbers, and Ward's distances are computed in scikit-learn's order of operations, so that its trees
are reproduced even on images, where many distances are equal.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from covey.core.arrays import Floats, Ints
from covey.core.checks import as_csr, as_floats, check_finite, check_rows, is_sparse
from covey.core.errors import CoveyError, warn
from covey.core.kernel import kernel
from covey.core.memory import require_memory
from covey.core.threads import map_blocks
from covey.geometry.metrics import Metric, from_embedded, from_reduced, norm_of
from covey.geometry.neighbours import nearest_neighbours
from covey.geometry.pairwise import open_distances, search_points
from covey.geometry.spanning_tree import merge_matrix
from covey.geometry.union_find import connected_components, kruskal
from covey.methods.hierarchy.rules import (
    AVERAGE,
    BY_CENTRES,
    COMPLETE,
    MEDIAN,
    SINGLE,
    WARD,
    check_heights,
    safe_scale,
)
from covey.methods.hierarchy.tournament import first_least, new_tournament, set_key

_NONE = -1
_MERGES_PER_CALL = 2**12  # Ctrl-C is seen only between calls
_BLOCK_VALUES = 2**17
_BYTES_PER_EDGE = 80
_FAR_FROM_ZERO = 1024  # times a column's range


class _Graph(NamedTuple):
    """Each cluster has a linked list of arcs. Arcs 2e and 2e + 1 are edge e in each direction."""

    heads: Ints  # (2n - 1,) each cluster's first arc
    following: Ints  # (2m,) the next arc in the same list
    targets: Ints  # (2m,) the cluster that the arc leads to, or _NONE once its edge is dropped
    lengths: Floats  # (m,)
    latest: Ints  # (2n - 1,) the arc that was last found to lead to each cluster


class _Clusters(NamedTuple):
    method: int
    sizes: Floats  # (2n - 1,) 0 once merged
    partners: Ints  # (2n - 1,) the nearest older neighbour
    queue: Floats  # a tournament of the distances to those
    slots: Ints  # (2n - 1,) each cluster's row in the next two, which it inherits from a part
    sums: Floats  # (n, d) these two have no columns unless the linkage measures between centres
    centres: Floats


def link_connected(X: Any, connectivity: Any, method: int, metric: Metric) -> tuple[Floats, int]:
    """SciPy's linkage matrix for checked input, and the graph's number of connected components."""
    if method in BY_CENTRES and (metric == "precomputed" or is_sparse(X)):
        raise CoveyError(
            "With connectivity, Ward, centroid and median linkage need dense rows, to compute "
            "the clusters' centres. Pass those, or use average or complete linkage."
        )
    count = X.shape[0]
    edges = _read_edges(connectivity, count)
    components = connected_components(edges, count)
    if (component_count := int(components.max()) + 1) > 1:
        warn(  # in scikit-learn's words, since scripts filter this warning by its text
            f"the number of connected components of the connectivity matrix is {component_count} "
            "> 1. Completing it to avoid stopping the tree early."
        )
        edges = np.vstack([edges, *_bridges(X, metric, components)])
    if method in BY_CENTRES:
        points, scale = _prepare_points(check_rows(X))
        tree = _merge_along(edges, np.empty(len(edges)), points, method)
        tree[:, 2] = np.sqrt(tree[:, 2] * (2 if method == WARD else 1)) / scale
        return tree, component_count
    lengths = check_heights(_edge_lengths(X, metric, edges))
    if method == SINGLE:
        return merge_matrix(*kruskal(edges, lengths, count)), component_count
    return _merge_along(edges, lengths, np.empty((count, 0)), method), component_count


def _read_edges(connectivity: Any, count: int) -> Ints:
    """(m, 2): each pair of different rows that has an entry other than 0, in either order."""
    matrix = connectivity if is_sparse(connectivity) else as_floats(connectivity, "connectivity")
    if matrix.shape != (count, count):
        raise CoveyError(f"connectivity has shape {matrix.shape}, but there are {count} rows.")
    check_finite(graph := as_csr(matrix, "connectivity"), "connectivity")
    graph = graph != 0
    upper = sparse.triu(graph + graph.T, 1, "coo")
    return np.column_stack([upper.row, upper.col]).astype(np.int64)


def _bridges(X: Any, metric: Metric, components: Ints) -> list[Ints]:
    """An edge for every two components, between their closest rows."""
    order, ends = components.argsort(kind="stable"), np.bincount(components).cumsum()
    require_memory(
        _BYTES_PER_EDGE * len(ends) ** 2 / 2,
        f"Joining the {len(ends):,} components of the connectivity graph",
        "Give each row more neighbours.",
    )
    bridges = []
    for component in range(1, len(ends)):
        earlier, own = order[: ends[component - 1]], order[ends[component - 1] : ends[component]]
        queries = X[np.ix_(earlier, own)] if metric == "precomputed" else X[earlier]
        distances, nearest = nearest_neighbours(X[own], 1, queries, metric)
        by_component = np.lexsort((nearest[:, 0], distances[:, 0], components[earlier]))
        closest = by_component[np.append(0, ends[: component - 1])]
        bridges.append(np.column_stack([earlier[closest], own[nearest[closest, 0]]]))
    return bridges


def _edge_lengths(X: Any, metric: Metric, edges: Ints) -> Floats:
    if metric == "precomputed":
        return X[edges[:, 0], edges[:, 1]]
    if not is_sparse(X) and (norm := norm_of(metric)):
        points = search_points(X, metric)

        def measure(start: int, stop: int) -> Floats:
            one, other = points[edges[start:stop].T]
            return from_embedded(np.linalg.norm(one - other, norm, axis=1), metric)

        return np.concatenate(map_blocks(measure, len(edges), _BLOCK_VALUES // X.shape[1] + 1))
    distances = open_distances(X, metric)
    runs = np.split(edges, np.diff(edges[:, 0]).nonzero()[0] + 1)  # each from one row
    reduced = [distances.to(run[:, 1])(run[:1, 0])[0] for run in runs]
    return from_reduced(np.concatenate(reduced), metric)


def _prepare_points(rows: Floats) -> tuple[Floats, float]:
    """The rows, scaled by a power of two against overflow, and that scale.

    Sums of a column far from zero would lose its digits, so it is moved to zero. The others stay,
    since moving them would round ties differently from scikit-learn.
    """
    columns = np.array(rows.T, np.float64, order="C")
    lows, highs = columns.min(axis=1), columns.max(axis=1)
    columns -= np.where(np.abs(lows) > _FAR_FROM_ZERO * (highs - lows), lows, 0)[:, None]
    scale = safe_scale(np.abs(columns).max())
    return np.ascontiguousarray(columns.T * scale), scale


def _merge_along(edges: Ints, lengths: Floats, points: Floats, method: int) -> Floats:
    count, nodes = len(points), 2 * len(points) - 1
    heads, latest = np.full((2, nodes), _NONE)
    graph = _Graph(heads, np.empty(edges.size, np.int64), edges.flatten(), lengths, latest)
    queue = new_tournament(np.full(nodes, np.inf))
    clusters = _Clusters(
        method, np.ones(nodes), heads.copy(), queue, np.arange(nodes), points.copy(), points
    )
    _start(graph, clusters)
    tree = np.empty((count - 1, 4))
    for start in range(0, count - 1, _MERGES_PER_CALL):
        _merge_closest(graph, clusters, tree, start, min(start + _MERGES_PER_CALL, count - 1))
    return tree


@kernel
def _start(graph: _Graph, clusters: _Clusters) -> None:
    for arc in range(len(graph.targets)):
        source = graph.targets[arc ^ 1]
        graph.following[arc], graph.heads[source] = graph.heads[source], arc
        if clusters.centres.shape[1] and arc % 2:
            graph.lengths[arc // 2] = _centre_distance(clusters, source, graph.targets[arc])
    for cluster in range(len(clusters.centres)):
        _find_partner(graph, clusters, cluster)


@kernel
def _merge_closest(graph: _Graph, clusters: _Clusters, tree: Floats, step: int, stop: int) -> None:
    sizes, queue = clusters.sizes, clusters.queue
    while step < stop:
        a = first_least(queue)
        b = clusters.partners[a]
        if not sizes[b]:
            _find_partner(graph, clusters, a)
            continue
        union = len(tree) + 1 + step
        sizes[union] = sizes[a] + sizes[b]
        tree[step, 0], tree[step, 1], tree[step, 2], tree[step, 3] = b, a, queue[1], sizes[union]
        _merge_centres(clusters, a, b, union)
        _merge_arcs(graph, clusters, a, b, union)
        sizes[a] = sizes[b] = 0.0
        _find_partner(graph, clusters, union)
        set_key(queue, a, np.inf)
        set_key(queue, b, np.inf)
        step += 1


@kernel(inline=True)
def _merge_centres(clusters: _Clusters, a: int, b: int, union: int) -> None:
    sums, centres = clusters.sums, clusters.centres
    kept, other = clusters.slots[a], clusters.slots[b]
    clusters.slots[union] = kept
    for column in range(sums.shape[1]):
        sums[kept, column] += sums[other, column]
        if clusters.method == MEDIAN:
            centres[kept, column] = (centres[kept, column] + centres[other, column]) / 2
        else:
            centres[kept, column] = sums[kept, column] / clusters.sizes[union]


@kernel(inline=True)
def _merge_arcs(graph: _Graph, clusters: _Clusters, a: int, b: int, union: int) -> None:
    """Move both parts' arcs to the union. Two edges to the same neighbour become one."""
    targets, lengths = graph.targets, graph.lengths
    for part in (a, b):
        pending = graph.heads[part]
        while pending != _NONE:
            arc, pending = pending, graph.following[pending]
            neighbour = targets[arc]
            if neighbour == _NONE:
                continue
            twin = graph.latest[neighbour]
            is_repeat = twin != _NONE and targets[twin ^ 1] == union
            if is_repeat and not clusters.centres.shape[1]:
                lengths[twin // 2] = _combine(clusters, a, b, lengths[twin // 2], lengths[arc // 2])
            if is_repeat or neighbour == b:
                targets[arc] = targets[arc ^ 1] = _NONE
                continue
            targets[arc ^ 1], graph.latest[neighbour] = union, arc
            graph.following[arc], graph.heads[union] = graph.heads[union], arc
            if clusters.centres.shape[1]:
                lengths[arc // 2] = _centre_distance(clusters, union, neighbour)


@kernel(inline=True)
def _combine(clusters: _Clusters, a: int, b: int, to_a: float, to_b: float) -> float:
    """A neighbour's distance to the union, if it had an edge to both parts."""
    if clusters.method == COMPLETE:
        return max(to_a, to_b)
    if clusters.method == AVERAGE:
        size_a, size_b = clusters.sizes[a], clusters.sizes[b]
        return (size_a * to_a + size_b * to_b) / (size_a + size_b)
    return (to_a + to_b) / 2


@kernel(inline=True)
def _centre_distance(clusters: _Clusters, a: int, b: int) -> float:
    """The squared distance between the centres; for Ward, the rise in the sum of squares."""
    one, other = clusters.centres[clusters.slots[a]], clusters.centres[clusters.slots[b]]
    squared = 0.0
    for column in range(len(one)):
        squared += (one[column] - other[column]) * (one[column] - other[column])
    if clusters.method == WARD:
        size_a, size_b = clusters.sizes[a], clusters.sizes[b]
        return squared * (size_a * size_b / (size_a + size_b))
    return squared


@kernel
def _find_partner(graph: _Graph, clusters: _Clusters, a: int) -> None:
    partner, shortest, arc = _NONE, np.inf, graph.heads[a]
    while arc != _NONE:
        neighbour, length = graph.targets[arc], graph.lengths[arc // 2]
        is_nearer = length < shortest or (length == shortest and neighbour < partner)
        if 0 <= neighbour < a and is_nearer:
            partner, shortest = neighbour, length
        arc = graph.following[arc]
    clusters.partners[a] = partner
    set_key(clusters.queue, a, shortest)
