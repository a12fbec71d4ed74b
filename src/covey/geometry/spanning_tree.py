"""The exact minimum spanning tree: for single linkage, and of mutual reachability for HDBSCAN."""

from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.parameters import check_cluster_count
from covey.geometry.metrics import Metric, from_reduced, to_reduced
from covey.geometry.neighbours import Index, open_index
from covey.geometry.neighbours.distinct import Distinct
from covey.geometry.union_find import find_root, stable_argsort


class SpanningTree(NamedTuple):
    edges: Ints  # (n - 1, 2) rows
    lengths: Floats  # (n - 1,) ascending; infinite where no known distances connect two rows
    core_distances: Floats  # (n,) from each row to its min_samples-th nearest, itself included


def spanning_tree(
    X: Any,
    metric: Metric = "euclidean",
    min_samples: int = 1,
    alpha: float = 1.0,
    index: Index | None = None,
) -> SpanningTree:
    """An edge's length is the greatest of its distance / alpha and its ends' core distances.

    `index` is an index of X, such as an engine's, to use in place of the usual one.
    """
    min_samples = check_cluster_count(min_samples, X.shape[0], "min_samples")

    def to_floors(core: Floats) -> Floats:
        return core if alpha == 1 else to_reduced(alpha * from_reduced(core, metric), metric)

    index = index or open_index(X, metric)
    edges, lengths, core = index.spanning_edges(min_samples, to_floors)
    if alpha == 1:
        lengths = from_reduced(lengths, metric)
    else:  # ties matter, so an edge that a core distance decides must equal it bit for bit
        larger_core = core[edges].max(axis=1)
        scaled = np.where(
            lengths > to_floors(larger_core), from_reduced(lengths, metric) / alpha, 0
        )
        lengths = np.maximum(scaled, from_reduced(larger_core, metric))
    core = from_reduced(core, metric)
    edges, core = index.rows[edges], core[index.inverse]
    if len(index.rows) < X.shape[0]:
        duplicates = Distinct(index.rows, index.inverse).duplicates()
        edges = np.concatenate([duplicates, edges])
        lengths = np.concatenate([core[duplicates[:, 1]], lengths])
    return SpanningTree(*sort_edges(edges, lengths), core)


def merge_matrix(edges: Ints, lengths: Floats) -> Floats:
    """SciPy's linkage matrix for merging the clusters at the ends of each edge in turn."""
    merges = np.empty((len(edges), 4))
    _merge(np.ascontiguousarray(edges), lengths, np.empty((3, len(edges) + 1), np.int32), merges)
    return merges


def sort_edges(edges: Ints, lengths: Floats) -> tuple[Ints, Floats]:
    order = stable_argsort(lengths)
    return edges.take(order, 0), lengths[order]


@kernel
def _merge(edges: Ints, lengths: Floats, sets: Ints, merges: Floats) -> None:
    parents, nodes, sizes = sets[0], sets[1], sets[2]
    for row in range(len(parents)):
        parents[row], nodes[row], sizes[row] = row, row, 1
    for step in range(len(edges)):
        one, other = find_root(parents, edges[step, 0]), find_root(parents, edges[step, 1])
        if sizes[one] < sizes[other]:
            one, other = other, one
        merges[step, 0] = min(nodes[one], nodes[other])
        merges[step, 1] = max(nodes[one], nodes[other])
        parents[other], nodes[one] = one, len(parents) + step
        sizes[one] += sizes[other]
        merges[step, 2], merges[step, 3] = lengths[step], sizes[one]
