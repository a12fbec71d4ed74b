"""Union-find in one flat array, where each entry holds its parent and a root holds itself."""

import numpy as np

from covey.core.arrays import NOISE, Floats, Ints, Mask
from covey.core.kernel import kernel


@kernel(inline=True)
def find_root(parents: Ints, item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


def flatten(parents: Ints) -> Ints:
    """The root of each item."""
    while ((grandparents := parents[parents]) != parents).any():
        parents = grandparents
    return parents


def connected_groups(edges: Ints, count: int) -> Ints:
    """For each of `count` items, the least item that `edges` (m, 2) connect it to."""
    parents = np.arange(count)
    connect(edges, parents)
    return flatten(parents)


def connected_components(edges: Ints, count: int) -> Ints:
    """As `connected_groups`, but numbered from 0 in the order of each component's first item."""
    firsts = connected_groups(edges, count)
    return np.cumsum(firsts == np.arange(count))[firsts] - 1


def connect(edges: Ints, parents: Ints) -> Mask:
    """Join the ends of each edge in turn. Returns which edges did so without closing a cycle."""
    joined = np.empty(len(edges), bool)
    _connect(np.ascontiguousarray(edges, np.int64), parents, joined)
    return joined


@kernel
def _connect(edges: Ints, parents: Ints, joined: Mask) -> None:
    for edge in range(len(edges)):
        one, other = find_root(parents, edges[edge, 0]), find_root(parents, edges[edge, 1])
        parents[max(one, other)] = min(one, other)
        joined[edge] = one != other


def kruskal(edges: Ints, lengths: Floats, count: int) -> tuple[Ints, Floats]:
    """A graph's minimum spanning tree, shortest edge first. Infinite edges join its components."""
    order, parents = stable_argsort(lengths), np.arange(count)
    kept = order[connect(edges.take(order, axis=0), parents)]
    roots = np.flatnonzero(parents == np.arange(count))
    bridges = np.column_stack([roots[:-1], roots[1:]])
    return np.vstack([edges[kept], bridges]), np.append(lengths[kept], [np.inf] * len(bridges))


def stable_argsort(lengths: Floats) -> Ints:
    """For float64 values of at least 0.

    NumPy sorts values several times faster than it sorts indices, so each value's lowest bits are
    replaced by its index. That leaves them so nearly in order that a stable sort ends quickly.
    """
    index_bits = (1 << len(lengths).bit_length()) - 1
    keys = (lengths + 0.0).view(np.int64) & ~index_bits  # the sum turns -0.0 into 0.0
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= index_bits
    return keys[lengths[keys].argsort(kind="stable")]


def number_groups(groups: Ints, counted: Mask) -> Ints:
    """Groups numbered from 0 in the order of their first `counted` row. The rest are noise.

    Each of `groups` is noise, or less than their length.
    """
    labels = np.empty(len(groups), np.int64)
    _number(groups, counted, np.zeros(len(groups) + 1, np.int64), labels)
    return labels


@kernel
def _number(groups: Ints, counted: Mask, numbers: Ints, labels: Ints) -> None:
    """`numbers` count from 1. The extra last one stays 0, and is where noise (-1) looks."""
    count = 0
    for row in range(len(groups)):
        if counted[row] and not numbers[groups[row]]:
            count += 1
            numbers[groups[row]] = count
    for row in range(len(groups)):
        labels[row] = numbers[groups[row]] + NOISE
