"""Cuts a linkage matrix into flat clusters."""

from typing import Any

import numpy as np

from covey.core.arrays import Floats, Ints, Mask
from covey.core.checks import as_floats
from covey.core.errors import CoveyError
from covey.core.kernel import kernel
from covey.core.parameters import check_cluster_count, check_number


def cut(Z: Any, k: int | None = None, height: float | None = None) -> Ints:
    """A label for each row, from 0 in order of first appearance. Give `k` or `height`.

    k: undo the last k - 1 merges, which leaves exactly k clusters.
    height: keep each subtree in which no merge is higher, as SciPy's `fcluster` does.
    """
    children, heights = _read_tree(Z)
    count = len(children) + 1
    if (k is None) == (height is None):
        raise CoveyError(f"Give exactly one of k and height, not k={k!r} and height={height!r}.")
    if k is not None:
        kept = np.arange(count - 1) < count - check_cluster_count(k, count, "k")
    else:
        kept = heights <= (height if height == np.inf else check_number(height, "height"))
    labels = np.empty(count, np.int64)
    _label_subtrees(children, kept, np.arange(2 * count - 1), np.full(2 * count - 1, -1), labels)
    return labels


def _read_tree(Z: Any) -> tuple[Ints, Floats]:
    """The children and height of each merge. Kernels follow the children, so they are checked."""
    matrix = as_floats(Z, "Z")
    if matrix.ndim != 2 or matrix.shape[1] != 4:
        raise CoveyError(f"Z must be a linkage matrix of shape (n - 1, 4), not {matrix.shape}.")
    merged, heights = matrix[:, :2], matrix[:, 2]
    made = np.arange(len(matrix) + 1, 2 * len(matrix) + 1)[:, None]
    valid = (merged >= 0) & (merged < made) & (merged == np.floor(merged))
    if valid.all():
        children = merged.astype(np.int64, order="C")
        valid = (np.bincount(children.ravel())[children] == 1) & (heights >= 0)[:, None]
    if not valid.all():
        row = int(valid.argmin()) // 2
        raise CoveyError(
            f"Z[{row}] is {matrix[row].tolist()}, but a row of a linkage matrix joins two earlier "
            "clusters that no other row joins, at a height of at least 0."
        )
    return children, heights


@kernel
def _label_subtrees(children: Ints, kept: Mask, roots: Ints, numbers: Ints, labels: Ints) -> None:
    count = len(labels)
    for merge in range(count - 1):
        for side in range(2):
            # Centroid heights can fall, so a low merge may sit on one that is undone.
            if children[merge, side] >= count and not kept[children[merge, side] - count]:
                kept[merge] = False
    for merge in range(count - 2, -1, -1):
        if kept[merge]:
            roots[children[merge, 0]] = roots[children[merge, 1]] = roots[count + merge]
    found = 0
    for row in range(count):
        if numbers[roots[row]] < 0:
            numbers[roots[row]] = found
            found += 1
        labels[row] = numbers[roots[row]]
