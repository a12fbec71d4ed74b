"""A tournament tree: a priority queue in which the key of any numbered item can change.

The second half of the array holds the keys. Each earlier entry i is the lesser of entries 2i and
2i + 1, so entry 1 is the least key of all.
"""

import numpy as np

from covey.core.arrays import Floats
from covey.core.kernel import kernel


def new_tournament(keys: Floats) -> Floats:
    half = 1 << len(keys).bit_length()
    tree = np.full(2 * half, np.inf)
    tree[half : half + len(keys)] = keys
    while half := half // 2:
        tree[half : 2 * half] = np.minimum(*tree[2 * half : 4 * half].reshape(-1, 2).T)
    return tree


@kernel(inline=True)
def first_least(tree: Floats) -> int:
    """The first item that has the least key."""
    node, half = 1, len(tree) // 2
    while node < half:
        node = 2 * node + (tree[2 * node + 1] < tree[2 * node])
    return node - half


@kernel(inline=True)
def set_key(tree: Floats, item: int, key: float) -> None:
    node = len(tree) // 2 + item
    while node > 0 and tree[node] != key:
        tree[node] = key
        key = min(key, tree[node ^ 1])
        node >>= 1
