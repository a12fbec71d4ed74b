"""The one exact spanning tree: plain for single linkage, mutual reachability for HDBSCAN."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.parameters import check_cluster_count
from covey.geometry.metrics import from_reduced, to_reduced
from covey.geometry.neighbours import open_index, search_points, suits_prim
from covey.geometry.neighbours.distinct import Distinct
from covey.geometry.neighbours.prim import edges_from_points
from covey.geometry.union_find import find_root

_FEW_EDGES = 1000


class SpanningTree(NamedTuple):
    edges: Ints  # (n - 1, 2) rows
    lengths: Floats  # (n - 1,) ascending
    core_distances: Floats  # (n,) from each row to its min_samples-th nearest, itself included


def spanning_tree(
    X: Floats, metric: str = "euclidean", min_samples: int = 1, alpha: float = 1.0
) -> SpanningTree:
    """The least tree, where an edge is the greatest of distance / alpha and its core distances."""
    min_samples = check_cluster_count(min_samples, len(X), "min_samples")
    if min_samples == alpha == 1 and metric != "precomputed" and suits_prim(X):
        edges, lengths = edges_from_points(search_points(X, metric), metric == "manhattan")
        return SpanningTree(*_sort_edges(edges, from_reduced(lengths, metric)), np.zeros(len(X)))

    def to_floors(core: Floats) -> Floats:
        return core if alpha == 1 else to_reduced(alpha * from_reduced(core, metric), metric)

    index = open_index(X, metric)
    edges, lengths, core = index.spanning_edges(min_samples, to_floors)
    if alpha == 1:
        lengths = from_reduced(lengths, metric)
    else:  # an edge at its floor must equal that core distance to the bit, as ties matter
        tallest = core[edges].max(axis=1)
        stretched = np.where(lengths > to_floors(tallest), from_reduced(lengths, metric) / alpha, 0)
        lengths = np.maximum(stretched, from_reduced(tallest, metric))
    core = from_reduced(core, metric)
    edges, core = index.rows[edges], core[index.places]
    if len(index.rows) < len(X):
        repeats = Distinct(index.rows, index.places).repeats()
        edges = np.concatenate([repeats, edges])
        lengths = np.concatenate([core[repeats[:, 1]], lengths])
    return SpanningTree(*_sort_edges(edges, lengths), core)


def link_edges(edges: Ints, lengths: Floats) -> Floats:
    """SciPy's matrix of single linkage, from a spanning tree's edges in any order."""
    return merge_matrix(*_sort_edges(edges, lengths))


def merge_matrix(edges: Ints, lengths: Floats) -> Floats:
    """SciPy's linkage matrix for joining the two rows' clusters of each edge in turn."""
    merges = np.empty((len(edges), 4))
    _merge(np.ascontiguousarray(edges), lengths, np.empty((3, len(edges) + 1), np.int32), merges)
    return merges


def _sort_edges(edges: Ints, lengths: Floats) -> tuple[Ints, Floats]:
    order = lengths.argsort(kind="stable") if len(lengths) < _FEW_EDGES else _ascending(lengths)
    return edges.take(order, 0), lengths[order]


def _ascending(lengths: Floats) -> Ints:
    """A stable argsort. NumPy sorts values much faster, so positions ride in their lowest bits."""
    spare = (1 << len(lengths).bit_length()) - 1
    keys = lengths.view(np.int64) & ~spare
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= spare
    return keys[lengths[keys].argsort(kind="stable")]


@kernel
def _merge(edges: Ints, lengths: Floats, sets: Ints, merges: Floats) -> None:
    parents, names, sizes = sets[0], sets[1], sets[2]
    for row in range(len(parents)):
        parents[row], names[row], sizes[row] = row, row, 1
    for step in range(len(edges)):
        one, other = find_root(parents, edges[step, 0]), find_root(parents, edges[step, 1])
        if sizes[one] < sizes[other]:
            one, other = other, one
        merges[step, 0] = min(names[one], names[other])
        merges[step, 1] = max(names[one], names[other])
        parents[other], names[one] = one, len(parents) + step
        sizes[one] += sizes[other]
        merges[step, 2], merges[step, 3] = lengths[step], sizes[one]
