"""HDBSCAN: a spanning tree of mutual reachability, condensed, and clusters picked from that."""

from dataclasses import dataclass

import numpy as np

from covey.core.arrays import NOISE, Floats, Ints
from covey.core.kernel import kernel
from covey.core.parameters import check_count
from covey.geometry.neighbours import nearest_neighbours
from covey.geometry.spanning_tree import SpanningTree, spanning_tree
from covey.geometry.union_find import connected_groups, number_groups
from covey.methods.hdbscan.condense import CondensedTree, condense
from covey.methods.hdbscan.selection import Selection, select_clusters

_EXCESS_OF_MASS = Selection()


@dataclass(frozen=True)
class HDBSCANFit:
    labels: Ints  # (n,) numbered in the order of each cluster's first row; noise is -1
    strengths: Floats  # (n,) from 0, for noise, to 1 in the heart of a cluster
    outlier_scores: Floats  # (n,) GLOSH, from 0 to just under 1
    persistence: Floats  # (k,) each cluster's mean gain in density, as a share of the greatest
    reach: Floats  # (n,) the distance at which the row's cluster splits off; 0 for noise
    tree: SpanningTree
    condensed: CondensedTree


def hdbscan(
    X: Floats,
    min_cluster_size: int = 5,
    min_samples: int | None = None,
    metric: str = "euclidean",
    selection: Selection = _EXCESS_OF_MASS,
    alpha: float = 1.0,
) -> HDBSCANFit:
    """Cluster checked rows. `min_samples` counts the row itself, and defaults to the size."""
    check_count(min_cluster_size, "min_cluster_size", least=2)
    min_samples = min_cluster_size if min_samples is None else min_samples
    tree = spanning_tree(X, metric, min_samples, alpha)
    return hdbscan_from_tree(tree, min_cluster_size, selection)


def hdbscan_from_tree(
    tree: SpanningTree, min_cluster_size: int, selection: Selection = _EXCESS_OF_MASS
) -> HDBSCANFit:
    """Everything after the spanning tree, in time linear in the rows."""
    min_cluster_size = check_count(min_cluster_size, "min_cluster_size", least=2)
    condensed = condense(tree, min_cluster_size)
    exits = condensed.row_exits
    owners = select_clusters(condensed, selection)[condensed.row_clusters]
    # The root never splits off, so it holds only the rows that stay to its end, or to epsilon.
    reaches = condensed.births.copy()
    reaches[0] = selection.epsilon or condensed.deaths[0]
    if (tree.lengths[:1] == 0).any():  # equal rows are within any epsilon, whatever stands in for 0
        reaches[0] = max(reaches[0], exits.min())
    clustered = (owners != NOISE) & (exits <= reaches[owners]) & (len(exits) >= min_cluster_size)
    owners[~clustered] = NOISE
    labels = number_groups(owners, clustered)
    selected = np.empty(labels.max() + 1, np.int64)
    selected[labels[clustered]] = owners[clustered]
    densest = np.minimum(condensed.deaths, exits.max())
    _take_least_below(condensed.parents, densest)
    return HDBSCANFit(
        labels=labels,
        strengths=np.where(clustered, np.minimum(condensed.deaths[owners] / exits, 1), 0),
        outlier_scores=1 - densest[condensed.row_clusters] / exits,
        persistence=condensed.stabilities[selected] * densest[0] / condensed.sizes[selected],
        reach=np.where(clustered, reaches[owners], 0),
        tree=tree,
        condensed=condensed,
    )


def assign_hdbscan(
    X: Floats, labels: Ints, reach: Floats, queries: Floats, metric: str = "euclidean"
) -> Ints:
    """The label of each query's nearest fitted row if it is within that row's reach, or noise."""
    distances, rows = nearest_neighbours(X, 1, queries, metric)
    return np.where(distances[:, 0] <= reach[rows[:, 0]], labels[rows[:, 0]], NOISE)


def cut_tree(tree: SpanningTree, distance: float, min_cluster_size: int) -> Ints:
    """The groups that edges shorter than `distance` connect; small ones are noise."""
    groups = connected_groups(tree.edges[tree.lengths < distance], len(tree.core_distances))
    return number_groups(groups, np.bincount(groups)[groups] >= min_cluster_size)


@kernel
def _take_least_below(parents: Ints, values: Floats) -> None:
    for cluster in range(len(parents) - 1, 0, -1):
        values[parents[cluster]] = min(values[parents[cluster]], values[cluster])
