"""Selects flat clusters from the condensed tree."""

from dataclasses import dataclass

import numpy as np

from covey.core.arrays import NOISE, SUM_ROUNDING, Floats, Ints, Mask
from covey.core.kernel import kernel
from covey.core.parameters import check_choice, check_count, check_flag, check_number
from covey.methods.hdbscan.condense import CondensedTree


@dataclass(frozen=True)
class ClusterSelection:
    method: str = "eom"  # the greatest excess of mass, or every "leaf"
    epsilon: float = 0.0  # a split at less than this distance is undone
    allow_single_cluster: bool = False
    max_cluster_size: int | None = None  # for excess of mass only

    def __post_init__(self) -> None:
        check_choice(self.method, "cluster_selection_method", ("eom", "leaf"))
        check_number(self.epsilon, "cluster_selection_epsilon")
        check_flag(self.allow_single_cluster, "allow_single_cluster")
        if self.max_cluster_size is not None:
            check_count(self.max_cluster_size, "max_cluster_size")


def select_clusters(tree: CondensedTree, selection: ClusterSelection) -> Ints:
    """For each cluster of the tree, the selected one that contains it, or noise."""
    if selection.method == "leaf":
        chosen = np.ones(len(tree.parents), bool)
        chosen[tree.parents] = False
    else:
        chosen = tree.sizes <= (selection.max_cluster_size or np.inf)
        chosen[0] &= selection.allow_single_cluster
        _keep_most_stable(tree.parents, tree.stabilities, np.zeros(len(chosen)), chosen)
    owners = np.empty(len(chosen), np.int64)
    _find_owners(tree.parents, chosen, owners)
    if selection.epsilon:
        chosen = owners == np.arange(len(owners))
        may_merge = (tree.parents > 0) | selection.allow_single_cluster
        _merge_upwards(tree.parents, may_merge & (tree.births < selection.epsilon), chosen)
        _find_owners(tree.parents, chosen, owners)
    return owners


@kernel
def _keep_most_stable(
    parents: Ints, stabilities: Floats, descendants: Floats, chosen: Mask
) -> None:
    """Deselect each cluster that is less stable than the best choice among its descendants."""
    for cluster in range(len(parents) - 1, -1, -1):
        chosen[cluster] &= descendants[cluster] <= stabilities[cluster] * (1 + SUM_ROUNDING)
        descendants[parents[cluster]] += (
            stabilities[cluster] if chosen[cluster] else descendants[cluster]
        )


@kernel
def _merge_upwards(parents: Ints, too_close: Mask, chosen: Mask) -> None:
    for cluster in range(len(parents) - 1, 0, -1):
        chosen[parents[cluster]] |= chosen[cluster] & too_close[cluster]


@kernel
def _find_owners(parents: Ints, chosen: Mask, owners: Ints) -> None:
    """The owner of each cluster is the highest chosen one above it, itself included."""
    owners[0] = NOISE
    for cluster in range(len(parents)):
        above = owners[parents[cluster]]
        owners[cluster] = cluster if above == NOISE and chosen[cluster] else above
