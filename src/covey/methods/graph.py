"""Neighbour graphs, and their communities by the Louvain method (Blondel and others, 2008)."""

import numpy as np
from scipy.sparse import csr_array

from covey.core.arrays import Floats, Ints, Mask
from covey.core.kernel import kernel

_INDEX = np.uint32  # with an unsigned index, the kernels skip the test for a negative one


def neighbour_graph(neighbours: Ints) -> csr_array:
    """A symmetric graph from each row's neighbours (rows, count), nearest first."""
    directed = rank_weights(neighbours, len(neighbours))
    return directed + directed.T


def rank_weights(neighbours: Ints, targets: int) -> csr_array:
    """Edges (rows, targets) from each row to its neighbours, which are listed nearest first.

    An edge's weight falls with the neighbour's rank, not its distance, so that dense and sparse
    regions count alike.
    """
    rows, count = neighbours.shape
    weights = np.tile(1 / (np.arange(count) + count / 4), rows)
    return csr_array((weights, neighbours.flatten(), np.arange(rows + 1) * count), (rows, targets))


def louvain(
    graph: csr_array,
    resolution: float,
    rng: np.random.Generator,
    start: Ints | None = None,
    rounds: int = 2,
) -> Ints:
    """Labels from 0 that give a symmetric graph a high modularity.

    A higher `resolution` gives more and smaller communities. `start` holds communities to begin
    from, which saves time when they come from a slightly higher resolution. Each further round
    lets single nodes leave the groups that were moved as a whole in the round before.
    """
    edges = graph.indptr.astype(_INDEX), graph.indices.astype(_INDEX), graph.data.astype(float)
    degrees = graph @ np.ones(graph.shape[0])
    penalty = resolution / (degrees.sum() or 1)
    labels = np.arange(len(degrees)) if start is None else start
    for _ in range(rounds):
        labels = _move_and_merge(edges, degrees, penalty, labels, rng)
    return labels


def renumber(labels: Ints) -> Ints:
    """The labels in the same order, but with no number left unused."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def _move_and_merge(
    edges: tuple[Ints, Ints, Floats],
    degrees: Floats,
    penalty: float,
    labels: Ints,
    rng: np.random.Generator,
) -> Ints:
    """Move nodes between communities, then do the same with each community as one node."""
    labels = labels.astype(_INDEX)
    order = rng.permutation(len(labels)).astype(_INDEX)
    totals, links = np.bincount(labels, degrees, len(labels)).astype(float), np.zeros(len(labels))
    _move_nodes(*edges, degrees, penalty, labels, order, totals, links, np.ones(len(labels), bool))
    labels = renumber(labels)
    k = int(labels.max()) + 1
    if k == len(labels):
        return labels
    merged = np.zeros(k + 1, _INDEX), np.empty_like(edges[1]), np.empty_like(edges[2])
    _merge_nodes(*edges, labels.astype(_INDEX), labels.argsort(kind="stable"), *merged, np.zeros(k))
    merged_degrees = np.bincount(labels, degrees).astype(float)
    return _move_and_merge(merged, merged_degrees, penalty, np.arange(k), rng)[labels]


@kernel
def _move_nodes(
    starts: Ints,
    targets: Ints,
    weights: Floats,
    degrees: Floats,
    penalty: float,
    labels: Ints,
    queue: Ints,
    totals: Floats,
    links: Floats,
    is_queued: Mask,
) -> None:
    """Move each node to the community that raises the modularity most, until none moves.

    A move puts the node's neighbours back in the circular `queue`. `totals` holds the summed
    degree of each community, and `links` the weight from the current node to each.
    """
    nodes = len(labels)
    head, tail = 0, nodes
    while head < tail:
        node = queue[head % nodes]
        head += 1
        is_queued[node] = False
        for edge in range(starts[node], starts[node + 1]):
            if targets[edge] != node:
                links[labels[targets[edge]]] += weights[edge]
        own = best = labels[node]
        totals[own] -= degrees[node]
        cost = penalty * degrees[node]
        # The margin keeps rounding errors from moving a node back and forth for ever.
        best_gain = links[own] - cost * totals[own] + 1e-9 * degrees[node]
        for edge in range(starts[node], starts[node + 1]):
            other = labels[targets[edge]]
            gain = links[other] - cost * totals[other]
            if gain > best_gain and links[other] > 0:
                best, best_gain = other, gain
            links[other] = 0.0
        totals[best] += degrees[node]
        if best != own:
            labels[node] = best
            for edge in range(starts[node], starts[node + 1]):
                neighbour = targets[edge]
                if labels[neighbour] != best and not is_queued[neighbour]:
                    is_queued[neighbour] = True
                    queue[tail % nodes] = neighbour
                    tail += 1


@kernel
def _merge_nodes(
    starts: Ints,
    targets: Ints,
    weights: Floats,
    labels: Ints,
    by_label: Ints,
    new_starts: Ints,
    new_targets: Ints,
    new_weights: Floats,
    links: Floats,
) -> None:
    """Write the graph that has one node for each community, without its self-loops."""
    end = 0
    for position in range(len(by_label)):
        node = by_label[position]
        own = labels[node]
        for edge in range(starts[node], starts[node + 1]):
            other = labels[targets[edge]]
            if other != own:
                new_targets[end] = other
                end += (links[other] == 0) & (weights[edge] > 0)
                links[other] += weights[edge]
        if position + 1 == len(by_label) or labels[by_label[position + 1]] != own:
            new_starts[own + 1] = end
            for edge in range(new_starts[own], end):
                new_weights[edge] = links[new_targets[edge]]
                links[new_targets[edge]] = 0.0
