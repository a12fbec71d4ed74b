"""scikit-learn's HDBSCAN, with `predict` and the hdbscan package's scores and trees."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from covey.core.arrays import Floats, Ints
from covey.core.errors import CoveyError
from covey.core.parameters import check_choice, check_count, check_number
from covey.core.threads import limit_threads
from covey.engines.choose import search_on
from covey.estimators.base import label_new_rows, record_columns
from covey.estimators.density import DensityEstimator
from covey.geometry.spanning_tree import merge_matrix
from covey.methods.hdbscan import Selection, assign_hdbscan, cut_tree, hdbscan
from covey.methods.hdbscan.centres import centroids, medoids


class HDBSCAN(DensityEstimator):
    """Clusters of any shape and density, and noise, from an exact spanning tree.

    Parameters
    ----------
    min_cluster_size : int
    min_samples : int or None
        The neighbour, the row itself included, whose distance measures a row's density. None
        means `min_cluster_size`.
    cluster_selection_epsilon : float
        Clusters that split at less than this distance stay together.
    max_cluster_size : int or None
        Excess of mass picks no larger cluster.
    metric : "euclidean", "manhattan", "cosine", "haversine" or "precomputed"
    metric_params : None
        Anything but Minkowski's `p` of 1 or 2 is refused.
    alpha : float
        Divides the distances between rows, but not their core distances.
    algorithm, leaf_size, copy
        Ignored: they only steer scikit-learn's speed and memory. `X` is never modified.
    n_jobs : int or None
        None uses every core.
    cluster_selection_method : "eom" or "leaf"
    allow_single_cluster : bool
    store_centers : None, "centroid", "medoid" or "both"
    engine : str or None
        Where to compute. By default the type of `X` decides.

    Attributes
    ----------
    labels_, probabilities_, centroids_, medoids_
        As in scikit-learn, but edges of equal length are cut together.
    outlier_scores_ : array of shape (n,)
        GLOSH: 0 in the heart of a cluster, and nearer 1 the further out a row lies.
    cluster_persistence_ : array of shape (n_clusters,)
    condensed_tree_ : record array of parent, child, lambda_val and child_size
    single_linkage_tree_ : array of shape (n - 1, 4)
        The hierarchy of mutual reachability, in SciPy's form.
    """

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: str = "euclidean",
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
        selection = Selection(
            self.cluster_selection_method,
            self.cluster_selection_epsilon,
            self.allow_single_cluster,
            self.max_cluster_size,
        )
        alpha = check_number(self.alpha, "alpha", strict=True)
        if self.store_centers is not None:
            check_choice(self.store_centers, "store_centers", ("centroid", "medoid", "both"))
            if self.metric == "precomputed":
                raise CoveyError("Precomputed distances have no centres. Leave store_centers out.")
        with limit_threads(self.n_jobs), search_on(X, self.engine):
            rows, metric = self._check_input(X)
            fit = hdbscan(rows, self.min_cluster_size, self.min_samples, metric, selection, alpha)
            if self.store_centers in ("centroid", "both"):
                self.centroids_ = centroids(rows, fit)
            if self.store_centers in ("medoid", "both"):
                self.medoids_ = medoids(rows, fit, metric)
        record_columns(self, X, rows.shape[1])
        self.labels_, self.probabilities_ = fit.labels, fit.strengths
        self.outlier_scores_, self.cluster_persistence_ = fit.outlier_scores, fit.persistence
        self._fit, self._metric = fit, metric
        self._rows = rows[:, :0].copy() if metric == "precomputed" else rows.copy()
        return self

    def predict(self, X: Any) -> Ints:
        """The nearest fitted row's label, or -1 beyond the distance at which its cluster split off.

        With precomputed distances, `X` holds the distances to the fitted rows.
        """
        check_is_fitted(self)
        fitted = self._rows, self.labels_, self._fit.reach
        with limit_threads(self.n_jobs):
            return label_new_rows(self, X, partial(assign_hdbscan, *fitted, metric=self._metric))

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Ints:
        """The labels from cutting the hierarchy at one distance: DBSCAN without border rows."""
        check_is_fitted(self)
        distance = check_number(cut_distance, "cut_distance")
        return cut_tree(self._fit.tree, distance, check_count(min_cluster_size, "min_cluster_size"))

    @property
    def condensed_tree_(self) -> np.ndarray:
        check_is_fitted(self)
        return self._fit.condensed.to_records()

    @property
    def single_linkage_tree_(self) -> Floats:
        check_is_fitted(self)
        return merge_matrix(self._fit.tree.edges, self._fit.tree.lengths)
