"""scikit-learn's AgglomerativeClustering, with SciPy's other linkages and `predict`."""

from heapq import heappush, heappushpop
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from covey.core.arrays import Floats, Ints
from covey.core.checks import check_shape
from covey.core.errors import CoveyError
from covey.core.parameters import check_choice, check_cluster_count, check_number
from covey.estimators.base import record_columns
from covey.estimators.metric_clusterer import FittedRows, MetricClusterer
from covey.geometry.metrics import Metric, check_metric
from covey.geometry.precomputed import check_values
from covey.geometry.union_find import flatten
from covey.methods.hierarchy import LINKAGES, cut
from covey.methods.hierarchy.build import check_input, link
from covey.methods.hierarchy.connectivity import link_connected


class AgglomerativeClustering(MetricClusterer):
    """Merge the closest clusters until `n_clusters` remain, in memory linear in the rows.

    Parameters:
        metric: any that scikit-learn or SciPy names, or "precomputed". As in scikit-learn, a
            function maps the rows to their matrix of distances or, with `connectivity`, two rows to
            their distance.
        connectivity: an (n, n) matrix, or a function that maps `X` to one. Only clusters with an
            entry between their rows may merge.
        linkage: "ward", "complete", "average", "single", "weighted", "centroid" or "median".
        distance_threshold: with `n_clusters=None`, clusters this far apart or more do not merge.
        compute_full_tree, compute_distances: with `connectivity`, these decide as in scikit-learn
            whether `children_` has every merge and whether `distances_` is set. Without it, both
            are always complete.
        memory: ignored.

    Attributes: scikit-learn's, and `linkage_matrix_`, which is the whole tree in SciPy's form for
    `covey.cut` and dendrograms.
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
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
        method = LINKAGES.index(check_choice(self.linkage, "linkage", LINKAGES))
        threshold = self.distance_threshold
        if (self.n_clusters is None) == (threshold is None):
            raise CoveyError(
                "Exactly one of n_clusters and distance_threshold must be None, but they are "
                f"{self.n_clusters!r} and {threshold!r}."
            )
        values, metric = check_input(X, method, check_metric(self.metric), "X")
        check_shape(values, "X")  # condensed distances are for `linkage` alone
        if threshold is None:
            k = check_cluster_count(self.n_clusters, values.shape[0])
        elif threshold != np.inf:
            check_number(threshold, "distance_threshold")
        tree, components = self._build_tree(values, method, metric)
        if threshold is not None:
            k = self._count_above(tree[:, 2], threshold) + 1
        record_columns(self, X, values.shape[1])
        self._record_tree(tree, k)
        self.n_connected_components_ = components
        rows = values[:, :0].copy() if metric == "precomputed" else values.copy()
        metric = "precomputed" if self._has_matrix_function() else metric
        self._fitted = FittedRows(rows, np.arange(self.n_leaves_), self.labels_, None, metric)
        return self

    def predict(self, X: Any) -> Ints:
        """The label of the nearest fitted row. If precomputed, `X` has the distances to them."""
        check_is_fitted(self)
        return self._label_new_rows(X, self._label)

    def _label(self, rows: Any) -> Ints:
        if self._has_matrix_function():
            rows = check_values(self.metric(rows, self._fitted.rows), "metric(X, fitted rows)")
        return self._fitted.label(rows)

    def _has_matrix_function(self) -> bool:
        return callable(self.metric) and self.connectivity is None

    def _build_tree(self, values: Any, method: int, metric: Metric) -> tuple[Floats, int]:
        """The linkage matrix, and the number of connected components."""
        if (graph := self.connectivity) is not None:
            return link_connected(
                values, graph(values) if callable(graph) else graph, method, metric
            )
        if self._has_matrix_function():
            values, metric = check_input(self.metric(values), method, "precomputed", "metric(X)")
        return link(values, method, metric), 1

    def _record_tree(self, tree: Floats, k: int) -> None:
        self.linkage_matrix_, self.n_clusters_, self.n_leaves_ = tree, k, len(tree) + 1
        children, stops_early = tree[:, :2].astype(np.intp), self._stops_early()
        self.labels_ = _number_as_scikit_learn(cut(tree, k), children, by_node=stops_early)
        merges = slice(self.n_leaves_ - k if stops_early else None)
        self.children_, self.distances_ = children[merges], tree[merges, 2].copy()
        wants_distances = self.compute_distances or self.distance_threshold is not None
        if self.connectivity is not None and not wants_distances:
            del self.distances_

    def _count_above(self, heights: Floats, threshold: float) -> int:
        """How many merges a threshold undoes. Heights can fall with connectivity or centroids."""
        if self.linkage in ("centroid", "median"):  # merging stops at the first that is too high
            heights = np.maximum.accumulate(heights)
        return int(np.count_nonzero(heights >= threshold))

    def _stops_early(self) -> bool:
        """Whether scikit-learn would stop merging once `n_clusters` remain."""
        if self.connectivity is None or self.n_clusters is None:
            return False
        if self.compute_full_tree == "auto":
            return self.n_clusters >= max(100, 0.02 * self.n_leaves_)
        return not self.compute_full_tree


def _number_as_scikit_learn(labels: Ints, children: Ints, by_node: bool) -> Ints:
    """Renumber the clusters, so that `labels_` equals scikit-learn's and not only its partition.

    If it stops early, it numbers them `by_node`, in the order in which they formed. Otherwise it
    splits the newest cluster until there are k, and numbers them by their place in its heap.
    """
    count, k = len(labels), labels.max() + 1
    heap = [2 - 2 * count]
    for left, right in children[count - k :][::-1].tolist():
        heappush(heap, -left)
        heappushpop(heap, -right)
    nodes = -np.array(sorted(heap, reverse=True) if by_node else heap)
    first_rows = flatten(np.concatenate([np.arange(count), children[:, 0]]))[nodes]
    return np.argsort(labels[first_rows])[labels]
