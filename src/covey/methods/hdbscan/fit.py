"""HDBSCAN: build the spanning tree of mutual reachability, condense it, and select clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.core.arrays import NOISE, Floats, Ints
from covey.core.checks import is_sparse
from covey.core.kernel import kernel
from covey.core.parameters import check_count
from covey.engines.neighbours import index_part
from covey.engines.rows import Part
from covey.geometry.metrics import Metric, from_reduced
from covey.geometry.pairwise import open_distances
from covey.geometry.spanning_tree import SpanningTree, spanning_tree
from covey.geometry.union_find import connected_groups, number_groups
from covey.methods.hdbscan.condense import UNCONNECTED, CondensedTree, condense
from covey.methods.hdbscan.selection import ClusterSelection, select_clusters

_EXCESS_OF_MASS = ClusterSelection()


@dataclass(frozen=True)
class HDBSCANFit:
    labels: Ints  # (n,) numbered in the order of each cluster's first row; noise is -1
    strengths: Floats  # (n,) from 0, for noise, to 1 for a cluster's densest rows
    outlier_scores: Floats  # (n,) GLOSH, from 0 to 1
    persistence: Floats  # (k,) each cluster's mean gain in density, as a share of the greatest
    reach: Floats  # (n,) the distance at which the row's cluster splits off; 0 for noise
    tree: SpanningTree
    condensed: CondensedTree


def hdbscan(
    X: Any,
    min_cluster_size: int = 5,
    min_samples: int | None = None,
    metric: Metric = "euclidean",
    selection: ClusterSelection = _EXCESS_OF_MASS,
    alpha: float = 1.0,
    device: Any = None,
) -> HDBSCANFit:
    """Cluster checked rows. `min_samples` counts the row itself, and defaults to the size."""
    check_count(min_cluster_size, "min_cluster_size", least=2)
    min_samples = min_cluster_size if min_samples is None else min_samples
    tree = spanning_tree(X, metric, min_samples, alpha, index_part(Part(X, device=device), metric))
    return hdbscan_from_tree(tree, min_cluster_size, selection)


def hdbscan_from_tree(
    tree: SpanningTree, min_cluster_size: int, selection: ClusterSelection = _EXCESS_OF_MASS
) -> HDBSCANFit:
    """Everything after the spanning tree, in time linear in the rows."""
    min_cluster_size = check_count(min_cluster_size, "min_cluster_size", least=2)
    condensed = condense(tree, min_cluster_size)
    exits = condensed.row_exits
    owners = select_clusters(condensed, selection)[condensed.row_clusters]
    # The root never splits off, so it holds only the rows that stay to its end, or to epsilon.
    reaches = condensed.births.copy()
    reaches[0] = selection.epsilon or condensed.deaths[0]
    if (tree.lengths[:1] == 0).any():  # duplicates are within any epsilon, whatever replaced 0
        reaches[0] = max(reaches[0], exits.min())
    clustered = (owners != NOISE) & (exits <= reaches[owners]) & (exits < UNCONNECTED)
    clustered &= len(exits) >= min_cluster_size
    owners[~clustered] = NOISE
    labels = number_groups(owners, clustered)
    selected = np.empty(labels.max() + 1, np.int64)
    selected[labels[clustered]] = owners[clustered]
    densest = np.minimum(condensed.deaths, exits.max())
    _minimum_over_descendants(condensed.parents, densest)
    return HDBSCANFit(
        labels=labels,
        strengths=np.where(clustered, np.minimum(condensed.deaths[owners] / exits, 1), 0),
        outlier_scores=1 - densest[condensed.row_clusters] / exits,
        persistence=condensed.stabilities[selected] * densest[0] / condensed.sizes[selected],
        reach=np.where(clustered, reaches[owners], 0),
        tree=tree,
        condensed=condensed,
    )


def cut_tree(tree: SpanningTree, distance: float, min_cluster_size: int) -> Ints:
    """The groups that edges shorter than `distance` connect; small ones are noise."""
    groups = connected_groups(tree.edges[tree.lengths < distance], len(tree.core_distances))
    return number_groups(groups, np.bincount(groups)[groups] >= min_cluster_size)


def centroids(X: Any, labels: Ints, strengths: Floats) -> Floats:
    """Each cluster's mean row, weighted by strength of membership."""
    means = [X[rows].T @ (strengths[rows] / strengths[rows].sum()) for rows in _clusters(labels)]
    return np.reshape(means, (-1, X.shape[1]))


def medoids(X: Any, labels: Ints, strengths: Floats, metric: Metric) -> Floats:
    """Each cluster's row with the least total distance to the others, weighted likewise."""
    distances = open_distances(X, metric)

    def medoid(rows: Ints) -> int:
        weights = strengths[rows]

        def totals(_: Ints, block: Floats) -> Floats:
            return np.einsum("ij,j->i", from_reduced(block, metric), weights)

        return rows[np.concatenate(distances.map(totals, rows, rows)).argmin()]

    chosen = X[np.array([medoid(rows) for rows in _clusters(labels)], np.int64)].astype(np.float64)
    return chosen.toarray() if is_sparse(chosen) else chosen


def _clusters(labels: Ints) -> Sequence[Ints]:
    return np.split(labels.argsort(kind="stable"), np.bincount(labels + 1).cumsum())[1:-1]


@kernel
def _minimum_over_descendants(parents: Ints, values: Floats) -> None:
    for cluster in range(len(parents) - 1, 0, -1):
        values[parents[cluster]] = min(values[parents[cluster]], values[cluster])
