"""Dense regions: peaks of density, each ranked by how far it rises above the pass to a higher one.

Heights are square roots of counts of rows, whose chance variation is the same at any count and in
any number of columns.
"""

from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints, Mask
from covey.compute.kernel import kernel
from covey.compute.neighbours import nearest_neighbours
from covey.compute.spanning_tree import spanning_tree
from covey.compute.union_find import connected_groups, find_root

LISTED = 128
_MOST_LINKS = 8
_LEAST_PEAK_ROWS = 3


class Graph(NamedTuple):
    """Each row's links to its few nearest, and the spanning tree's so that all is connected."""

    distances: Floats  # (rows, listed) ascending, from each row to its nearest, itself first
    edges: Ints  # (links, 2) shortest first
    lengths: Floats

    @classmethod
    def of(cls, X: Floats, listed: int = LISTED) -> "Graph":
        distances, nearest = nearest_neighbours(X, min(listed, len(X)))
        linked = nearest[:, 1 : _MOST_LINKS + 1]
        links = np.column_stack([np.arange(len(X)).repeat(linked.shape[1]), linked.ravel()])
        tree = spanning_tree(X)
        edges = np.concatenate([tree.edges, links])
        lengths = np.concatenate([tree.lengths, distances[:, 1 : _MOST_LINKS + 1].ravel()])
        order = lengths.argsort(kind="stable")
        return cls(np.ascontiguousarray(distances), edges[order], lengths[order])

    def dimension(self, neighbours: int = 16) -> float:
        """In how many directions the rows spread, from how fast that many neighbours recede."""
        far = min(self.distances.shape[1] - 1, neighbours)
        near = max(far // 4, 1)
        growth = np.mean(_log(self.distances[:, far]) - _log(self.distances[:, near]))
        return float(np.sum(1 / np.arange(near, far)) / growth) if growth > 0 else np.inf

    def reaches(self, neighbours: int) -> Floats:
        """For each link, the least radius that spans it and holds `neighbours` rows at each end."""
        radii = self.distances[:, neighbours - 1].copy()
        return np.maximum(self.lengths, np.maximum(*radii[self.edges.T]))


class Peaks(NamedTuple):
    """A spanning tree, densest links first. Cutting its most prominent links gives clusters."""

    scales: tuple[int, ...]
    edges: Ints  # (rows - 1, 2)
    prominences: Floats  # how far the lesser of the two peaks that a link joins rises above it

    def cut(self, k: int) -> Ints:
        kept = np.delete(self.edges, self._passes(k), axis=0)
        return np.unique(connected_groups(kept, len(self.edges) + 1), return_inverse=True)[1]

    def above_passes(self, k: int) -> Mask:
        """The rows that join their cluster before it meets another."""
        labels, passes = self.cut(k), self._passes(k)
        joins, meets = np.full(len(labels), len(labels)), np.full(k, len(labels))
        np.minimum.at(joins, self.edges, np.arange(len(self.edges))[:, None])
        np.minimum.at(meets, labels[self.edges[passes]], passes[:, None])
        return joins < meets[labels]

    def _passes(self, k: int) -> Ints:
        return np.argsort(-self.prominences, kind="stable")[: k - 1]


def find_peaks(graph: Graph, scales: tuple[int, ...]) -> Peaks:
    """Peaks of the density that each of `scales`, a count of neighbours, measures on average.

    With no scales, rows link in the order in which they become mutual neighbours. That ignores
    how dense a region is, so it also parts a sparse one from a dense one beside it.
    """
    n_rows = len(graph.distances)
    reaches = np.array([graph.reaches(scale) for scale in scales]).reshape(-1, len(graph.lengths))
    if scales:
        levels = _log(reaches).sum(axis=0)
    else:
        levels = np.empty(len(graph.lengths))
        _rank_links(graph, levels)
    sparseness = _log(graph.distances[:, np.array(scales, int) - 1]).sum(axis=1)
    forest = _Forest(np.arange(n_rows), np.ones(n_rows, np.int64), sparseness)
    links, sizes = np.empty((2, n_rows - 1), np.int64)
    passes = _Passes(links, sizes, np.empty((n_rows - 1, 2, len(scales))))
    _flood(graph, reaches, levels.argsort(kind="stable"), forest, passes)

    if scales:
        # A region cannot show at a scale larger than itself.
        shows = passes.sizes[:, None, None] >= np.array([0, *scales[1:]])
        prominences = (np.sqrt(passes.counts) - np.sqrt(scales)).mean(2, where=shows).min(axis=1)
    else:
        prominences = np.sqrt(np.minimum(levels[passes.links], passes.sizes)) - np.sqrt(2)
    prominences[passes.sizes < _LEAST_PEAK_ROWS] = -np.inf
    return Peaks(scales, graph.edges[passes.links], prominences)


def _log(distances: Floats) -> Floats:
    return np.log(np.maximum(distances, np.finfo(float).tiny))


class _Forest(NamedTuple):
    parents: Ints  # a region's root is its summit: its least sparse row
    sizes: Ints
    sparseness: Floats


class _Passes(NamedTuple):
    """A record of each join of two regions."""

    links: Ints
    sizes: Ints  # of the smaller region
    counts: Floats  # (joins, 2, scales) rows within the link's reach of each summit


@kernel(inline=True)
def _count_within(distances: Floats, row: int, radius: float) -> int:
    low, high = 0, distances.shape[1]
    while low < high:
        middle = (low + high) // 2
        if distances[row, middle] <= radius:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _rank_links(graph: Graph, ranks: Floats) -> None:
    """How many neighbours each end of a link must list for both to list the other."""
    for link, length in enumerate(graph.lengths):
        one = _count_within(graph.distances, graph.edges[link, 0], length)
        other = _count_within(graph.distances, graph.edges[link, 1], length)
        ranks[link] = max(one, other) - 1


@kernel
def _flood(graph: Graph, reaches: Floats, order: Ints, forest: _Forest, passes: _Passes) -> None:
    """Kruskal's algorithm, which also follows each region's summit."""
    parents, sizes, sparseness = forest
    step = 0
    for link in order:
        one = find_root(parents, graph.edges[link, 0])
        other = find_root(parents, graph.edges[link, 1])
        if one == other:
            continue
        passes.links[step], passes.sizes[step] = link, min(sizes[one], sizes[other])
        for scale in range(len(reaches)):
            reach = reaches[scale, link]
            passes.counts[step, 0, scale] = _count_within(graph.distances, one, reach)
            passes.counts[step, 1, scale] = _count_within(graph.distances, other, reach)
        step += 1
        if sparseness[other] < sparseness[one]:
            one, other = other, one
        parents[other] = one
        sizes[one] += sizes[other]
