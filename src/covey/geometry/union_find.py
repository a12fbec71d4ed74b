"""Disjoint sets in one flat array: each entry holds its parent, and a root holds itself."""

import numpy as np

from covey.core.arrays import NOISE, Ints, Mask
from covey.core.kernel import kernel


@kernel(inline=True)
def find_root(parents: Ints, item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


def connected_groups(edges: Ints, count: int) -> Ints:
    """For each of `count` items, the least item that `edges` (m, 2) connect it to."""
    parents = np.arange(count)
    _connect(edges, parents)
    return parents


@kernel
def _connect(edges: Ints, parents: Ints) -> None:
    for edge in range(len(edges)):
        one, other = find_root(parents, edges[edge, 0]), find_root(parents, edges[edge, 1])
        parents[max(one, other)] = min(one, other)
    for item in range(len(parents)):
        parents[item] = parents[parents[item]]


def number_groups(groups: Ints, counted: Mask) -> Ints:
    """Groups numbered from 0 in the order of their first `counted` row. The rest are noise.

    `groups` are noise or less than their length.
    """
    labels = np.empty(len(groups), np.int64)
    _number(groups, counted, np.zeros(len(groups) + 1, np.int64), labels)
    return labels


@kernel
def _number(groups: Ints, counted: Mask, numbers: Ints, labels: Ints) -> None:
    """`numbers` count from 1. The spare last one stays 0, and serves noise."""
    count = 0
    for row in range(len(groups)):
        if counted[row] and not numbers[groups[row]]:
            count += 1
            numbers[groups[row]] = count
    for row in range(len(groups)):
        labels[row] = numbers[groups[row]] + NOISE
