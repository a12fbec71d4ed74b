"""scikit-learn's AgglomerativeClustering, with centroid linkage and `predict`."""

from heapq import heappush, heappushpop
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags

from covey.core.arrays import Floats, Ints
from covey.core.checks import check_rows
from covey.core.errors import CoveyError
from covey.core.parameters import check_choice, check_cluster_count, check_number
from covey.estimators.base import label_new_rows, record_columns, refuse_parameter
from covey.geometry.metrics import check_metric
from covey.methods.hierarchy import LINKAGES, assign_rows, cut, linkage


class AgglomerativeClustering(ClusterMixin, BaseEstimator):
    """Merge the closest clusters until `n_clusters` remain, in memory linear in the rows.

    Parameters
    ----------
    n_clusters : int or None
    metric : "euclidean", "manhattan", "cosine", "haversine" or "precomputed"
    linkage : "ward", "complete", "average", "single" or "centroid"
    distance_threshold : float or None
        With `n_clusters=None`, clusters at or above this distance do not merge.
    memory, compute_full_tree, compute_distances
        These only steer scikit-learn's speed. The whole tree and its distances are always kept.
    connectivity : None
        Anything else is refused.

    Attributes
    ----------
    labels_, n_clusters_, n_leaves_, n_connected_components_, children_, distances_
        As in scikit-learn.
    linkage_matrix_ : array of shape (n - 1, 4)
        The tree in SciPy's form, for `covey.cut` and dendrograms.
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: str = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: str | bool = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances

    def fit(self, X: Any, y: Any = None) -> Self:
        refuse_parameter(self, "connectivity")
        check_choice(self.linkage, "linkage", LINKAGES)
        metric, threshold = check_metric(self.metric), self.distance_threshold
        rows = check_rows(X, min_rows=2)
        if (self.n_clusters is None) == (threshold is None):
            raise CoveyError(
                "Exactly one of n_clusters and distance_threshold has to be set, and the other "
                f"needs to be None, but they are {self.n_clusters!r} and {threshold!r}."
            )
        if threshold is None:
            k = check_cluster_count(self.n_clusters, len(rows))
        elif threshold != np.inf:
            check_number(threshold, "distance_threshold")
        tree = linkage(rows, self.linkage, metric)
        if threshold is not None:
            # Centroid heights can fall again, but merging stops at the first that is too high.
            reached = np.maximum.accumulate(tree[:, 2]) >= threshold
            k = int(reached.sum()) + 1
        record_columns(self, X, rows.shape[1])
        self.linkage_matrix_ = tree
        self.children_, self.distances_ = tree[:, :2].astype(np.intp), tree[:, 2].copy()
        self.n_clusters_, self.n_leaves_, self.n_connected_components_ = k, len(rows), 1
        self.labels_ = _number_as_scikit_learn(cut(tree, k), self.children_, k)
        self._metric = metric
        self._rows = rows[:, :0].copy() if metric == "precomputed" else rows.copy()
        return self

    def predict(self, X: Any) -> Ints:
        """The label of the nearest fitted row. If precomputed, `X` has the distances to them."""
        return label_new_rows(self, X, self._assign)

    def _assign(self, rows: Floats) -> Ints:
        return assign_rows(rows, self._rows, self.labels_, self._metric)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


def _number_as_scikit_learn(labels: Ints, children: Ints, k: int) -> Ints:
    """Its numbers are the clusters' places in a heap that splits the newest cluster first."""
    count = len(labels)
    heap = [2 - 2 * count]
    for left, right in children[count - k :][::-1].tolist():
        heappush(heap, -left)
        heappushpop(heap, -right)
    # Pointer doubling takes every node down to one of its rows, however deep the tree.
    below = np.concatenate([np.arange(count), children[:, 0]])
    while below.max() >= count:
        below = below[below]
    numbers = np.empty(k, np.int64)
    numbers[labels[below[-np.array(heap)]]] = np.arange(k)
    return numbers[labels]
