"""scikit-learn's HDBSCAN, with `predict` and the hdbscan package's scores and trees."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from covey.core.arrays import Floats, Ints
from covey.core.checks import as_table, check_any_rows, is_sparse
from covey.core.errors import CoveyError
from covey.core.parameters import check_choice, check_count, check_number
from covey.core.threads import limit_threads
from covey.engines.choose import choose_device
from covey.engines.neighbours import index_part
from covey.engines.rows import Part
from covey.estimators.base import record_columns
from covey.estimators.metric_clusterer import FittedRows, MetricClusterer, check_density_input
from covey.geometry.metrics import Metric, check_metric, check_metric_params
from covey.geometry.spanning_tree import SpanningTree, merge_matrix, spanning_tree
from covey.methods.hdbscan import ClusterSelection, cut_tree, hdbscan_from_tree
from covey.methods.hdbscan.fit import centroids, medoids
from covey.methods.hdbscan.missing import (
    HAS_INFINITY,
    HAS_NAN,
    attach_flagged_rows,
    fill_unknown_edges,
    flag_rows,
)

_TREES = {"kd_tree": KDTree, "ball_tree": BallTree}
# scikit-learn refuses some trees for these too, but Covey documents that it takes them.
_WITH_ANY_ALGORITHM = ("cosine", "haversine", "precomputed")


class HDBSCAN(MetricClusterer):
    """Clusters of any shape and density, and noise, from an exact spanning tree.

    Parameters:
        min_samples: a row's density is measured by the distance to this neighbour, counting the
            row itself. None means `min_cluster_size`.
        cluster_selection_epsilon: clusters that split at less than this distance stay together.
        max_cluster_size: "eom" (excess of mass) selects no larger cluster.
        metric: any that scikit-learn or SciPy names, or a function of two rows. With "precomputed",
            `X` is a square matrix with infinity for unknown distances, or a sparse neighbour graph.
        metric_params: with "precomputed", `max_distance` is the distance between groups of rows
            that no known distances connect.
        alpha: divides the distances between rows, but not their core distances.
        algorithm, leaf_size, copy: these do not affect the fit, and `X` is never modified. As in
            scikit-learn, naming a tree that cannot search with the metric is an error.
        n_jobs: how many threads to use. By default, every core.
        store_centers: None, "centroid", "medoid" or "both".
        engine: "local" or "gpu". By default the type of `X` decides.

    Attributes:
        labels_, probabilities_, centroids_, medoids_: as in scikit-learn, but edges of equal length
            are cut together. A row that holds NaN is labelled -3, and one that holds infinity -2.
        outlier_scores_: GLOSH, which is 0 for a cluster's densest rows and nearer 1 for outliers.
        cluster_persistence_: each cluster's mean gain in density, as a share of the greatest.
        condensed_tree_: a record array of parent, child, lambda_val and child_size.
        single_linkage_tree_: the hierarchy of mutual reachability, as SciPy's linkage matrix.
    """

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool = True,
        engine: str | None = None,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy
        self.engine = engine

    def fit(self, X: Any, y: Any = None) -> Self:
        selection = ClusterSelection(
            self.cluster_selection_method,
            self.cluster_selection_epsilon,
            self.allow_single_cluster,
            self.max_cluster_size,
        )
        parameters = check_metric_params(self.metric_params)
        max_distance = parameters.pop("max_distance", 0) if self.metric == "precomputed" else 0
        metric = check_metric(self.metric, parameters)
        self._check_algorithm(X)
        if self.store_centers is not None:
            check_choice(self.store_centers, "store_centers", ("centroid", "medoid", "both"))
            if metric == "precomputed":
                raise CoveyError("Precomputed distances have no centres. Leave store_centers out.")
        device = choose_device(X, self.engine)
        with limit_threads(self.n_jobs):
            values = as_table(X)
            flags = np.zeros(values.shape[0], int) if metric == "precomputed" else flag_rows(values)
            finite = np.flatnonzero(flags == 0)
            if not len(finite):
                raise CoveyError("Every row of X holds NaN or inf. Drop or fill such columns.")
            rows, metric = check_density_input(values[finite] if flags.any() else values, metric)
            tree = self._spanning_tree(rows, metric, max_distance, device)
            tree = attach_flagged_rows(tree, flags) if flags.any() else tree
            fit = hdbscan_from_tree(tree, self.min_cluster_size, selection)
            labels, strengths = fit.labels[finite], fit.strengths[finite]
            if self.store_centers in ("centroid", "both"):
                self.centroids_ = centroids(rows, labels, strengths)
            if self.store_centers in ("medoid", "both"):
                self.medoids_ = medoids(rows, labels, strengths, metric)
        record_columns(self, X, rows.shape[1])
        self.labels_ = np.where(flags, flags, fit.labels)
        self.probabilities_ = np.where(flags == HAS_NAN, np.nan, fit.strengths)
        self.outlier_scores_, self.cluster_persistence_ = fit.outlier_scores, fit.persistence
        kept = np.empty((len(finite), 0)) if metric == "precomputed" else rows.copy()
        self._fit, self._fitted = fit, FittedRows(kept, finite, labels, fit.reach[finite], metric)
        return self

    def _check_algorithm(self, X: Any) -> None:
        if (tree := _TREES.get(self.algorithm)) is None or self.metric in _WITH_ANY_ALGORITHM:
            return
        if is_sparse(X) or self.metric not in tree.valid_metrics:
            cause = "sparse rows" if is_sparse(X) else f"with metric={self.metric!r:.60}"
            raise CoveyError(f"algorithm={self.algorithm!r} cannot search {cause}. Use 'auto'.")

    def _spanning_tree(
        self, rows: Any, metric: Metric, max_distance: Any, device: Any
    ) -> SpanningTree:
        size = check_count(self.min_cluster_size, "min_cluster_size", least=2)
        min_samples = size if self.min_samples is None else self.min_samples
        alpha = check_number(self.alpha, "alpha", strict=True)
        if max_distance != np.inf:
            check_number(max_distance, "max_distance")
        index = index_part(Part(rows, device=device), metric)
        tree = spanning_tree(rows, metric, min_samples, alpha, index)
        return fill_unknown_edges(tree, max_distance, metric == "precomputed" and is_sparse(rows))

    def predict(self, X: Any) -> Ints:
        """The nearest fitted row's label, or -1 beyond the distance at which its cluster split off.

        With precomputed distances, `X` holds the distances to the fitted rows.
        """
        check_is_fitted(self)
        with limit_threads(self.n_jobs):
            return self._label_new_rows(X, partial(_label, self._fitted), as_table)

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Ints:
        """The labels from cutting the hierarchy at one distance: DBSCAN without border rows."""
        check_is_fitted(self)
        distance = check_number(cut_distance, "cut_distance")
        size = check_count(min_cluster_size, "min_cluster_size")
        labels = cut_tree(self._fit.tree, distance, size)
        return np.where(self.labels_ <= HAS_INFINITY, self.labels_, labels)

    @property
    def condensed_tree_(self) -> np.ndarray:
        check_is_fitted(self)
        return self._fit.condensed.to_records()

    @property
    def single_linkage_tree_(self) -> Floats:
        check_is_fitted(self)
        return merge_matrix(self._fit.tree.edges, self._fit.tree.lengths)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.metric != "precomputed"
        return tags


def _label(fitted: FittedRows, values: Any) -> Ints:
    if fitted.metric == "precomputed":
        return fitted.label(values)
    labels = flag_rows(values)
    if len(finite := np.flatnonzero(labels == 0)):
        labels[finite] = fitted.label(check_any_rows(values[finite] if labels.any() else values))
    return labels
