"""Condenses a spanning tree into the clusters that keep `min_cluster_size` rows as it is cut."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.geometry.spanning_tree import SpanningTree, merge_matrix

# Lengths are clipped to this range, so that densities, their sums and their ratios are finite.
_LEAST_DISTANCE, UNCONNECTED = 1e-280, 1e305
_RECORD = np.dtype([("parent", "i8"), ("child", "i8"), ("lambda_val", "f8"), ("child_size", "i8")])


class CondensedTree(NamedTuple):
    """Cluster 0 is the root, and parents come before their children. Density is 1 / distance."""

    parents: Ints  # (clusters,) the root is its own
    sizes: Ints  # rows at birth
    births: Floats  # the distance at which each split from its parent
    deaths: Floats  # the distance at which it split or vanished
    stabilities: Floats  # the sum over its rows of the density gained while in it
    row_clusters: Ints  # (n,) the last cluster that held each row
    row_exits: Floats  # (n,) the distance at which the row left it

    def to_records(self) -> np.ndarray:
        """The table that the hdbscan package keeps: clusters are numbered after the rows."""
        rows = len(self.row_clusters)
        table = np.empty(rows + len(self.parents) - 1, _RECORD)
        table["parent"] = np.concatenate([self.row_clusters, self.parents[1:]]) + rows
        table["child"] = np.delete(np.arange(len(table) + 1), rows)
        table["lambda_val"] = 1 / np.concatenate([self.row_exits, self.births[1:]])
        table["child_size"] = np.concatenate([np.ones(rows), self.sizes[1:]])
        return table[np.lexsort((table["lambda_val"], table["parent"]))]


class _Merges(NamedTuple):
    matrix: Floats  # SciPy's linkage matrix
    branches: Ints  # how many large parts appear when a merge, and all that tie with it, are cut
    clusters: Ints  # the cluster that holds the merge's rows
    exits: Floats  # the distance at which they left it, or 0 while they have not


def condense(tree: SpanningTree, min_cluster_size: int) -> CondensedTree:
    count = len(tree.lengths)
    matrix = merge_matrix(tree.edges, _positive(tree.lengths))
    merges = _Merges(matrix, np.zeros(count, np.int32), np.zeros(count, np.int32), np.zeros(count))
    most = 2 * (count + 1) // min_cluster_size + 1
    condensed = CondensedTree(
        parents=np.zeros(most, np.int64),
        sizes=np.full(most, count + 1),
        births=np.full(most, np.inf),
        deaths=np.full(most, np.inf),
        stabilities=np.zeros(most),
        row_clusters=np.zeros(count + 1, np.int64),
        row_exits=np.ones(count + 1),
    )
    clusters = _condense(merges, min_cluster_size, condensed)
    by_cluster = ("parents", "sizes", "births", "deaths", "stabilities")
    return condensed._replace(**{name: getattr(condensed, name)[:clusters] for name in by_cluster})


def _positive(lengths: Floats) -> Floats:
    """A zero distance counts as half the least positive one, so that every density is finite."""
    zeros = lengths.searchsorted(0, "right")
    least = lengths[zeros] / 2 if zeros < len(lengths) and lengths[zeros] < np.inf else 1.0
    return np.clip(lengths, max(least, _LEAST_DISTANCE), UNCONNECTED)


@kernel
def _condense(merges: _Merges, smallest: int, tree: CondensedTree) -> int:
    """Undo the merges from the top, those of equal height as one. Returns the cluster count."""
    matrix, rows, count = merges.matrix, len(tree.row_exits), 1
    _count_branches(merges, smallest)
    for merge in range(len(matrix) - 1, -1, -1):
        height, cluster, left_at = matrix[merge, 2], merges.clusters[merge], merges.exits[merge]
        if not left_at and height < tree.deaths[cluster]:
            tree.stabilities[cluster] += matrix[merge, 3] * (1 / height - 1 / tree.deaths[cluster])
            tree.deaths[cluster] = height
        for side in range(2):
            child = int(matrix[merge, side]) - rows
            if child < 0:
                tree.row_clusters[child + rows] = cluster
                tree.row_exits[child + rows] = left_at or height
                continue
            merges.clusters[child], merges.exits[child] = cluster, left_at
            if left_at or matrix[child, 2] == height:
                merges.branches[child] = merges.branches[merge]
            elif matrix[child, 3] < smallest:
                merges.exits[child] = height
            elif merges.branches[merge] > 1:
                merges.clusters[child] = count
                tree.parents[count], tree.sizes[count] = cluster, matrix[child, 3]
                tree.births[count] = tree.deaths[count] = height
                count += 1
    return count


@kernel(inline=True)
def _count_branches(merges: _Merges, smallest: int) -> None:
    matrix = merges.matrix
    for merge in range(len(matrix)):
        for side in range(2):
            child = int(matrix[merge, side]) - len(matrix) - 1
            if child >= 0:
                tied = matrix[child, 2] == matrix[merge, 2]
                large = matrix[child, 3] >= smallest
                merges.branches[merge] += merges.branches[child] if tied else large
