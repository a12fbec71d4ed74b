"""scikit-learn's HDBSCAN, with `predict` and the hdbscan package's scores and trees."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from covey.core.arrays import Floats, Ints
from covey.core.checks import (
    as_csr,
    as_floats,
    check_any_rows,
    check_shape,
    is_sparse,
    stored_values,
)
from covey.core.errors import CoveyError, warn
from covey.core.extremes import value_range
from covey.core.parameters import check_choice, check_count, check_number
from covey.core.threads import limit_threads
from covey.engines.choose import search_on
from covey.estimators.base import record_columns
from covey.estimators.metric_clusterer import FittedRows, MetricClusterer, check_density_input
from covey.geometry.metrics import check_metric
from covey.geometry.spanning_tree import SpanningTree, merge_matrix, spanning_tree
from covey.methods.hdbscan import ClusterSelection, cut_tree, hdbscan_from_tree
from covey.methods.hdbscan.fit import centroids, medoids

_INFINITE, _MISSING = -2, -3  # scikit-learn's labels for rows that hold infinity or NaN


class HDBSCAN(MetricClusterer):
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
    metric : str or callable
        Any that scikit-learn or SciPy names, or a function of two rows. With "precomputed", `X` is
        a square matrix with infinity for unknown distances, or a sparse neighbour graph.
    metric_params : dict or None
        With "precomputed", `max_distance` is the length of edges that no known distances give.
    alpha : float
        Divides the distances between rows, but not their core distances.
    algorithm, leaf_size, copy
        Ignored: they only affect scikit-learn's speed and memory. `X` is never modified.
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
        As in scikit-learn, but edges of equal length are cut together. A row that holds NaN is
        labelled -3, and one that holds infinity -2.
    outlier_scores_ : array of shape (n,)
        GLOSH: 0 for a cluster's densest rows, and nearer 1 the sparser a row is beside them.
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
        parameters = dict(self.metric_params or {})
        max_distance = parameters.pop("max_distance", 0) if self.metric == "precomputed" else 0
        metric = check_metric(self.metric, parameters)
        if self.store_centers is not None:
            check_choice(self.store_centers, "store_centers", ("centroid", "medoid", "both"))
            if metric == "precomputed":
                raise CoveyError("Precomputed distances have no centres. Leave store_centers out.")
        with limit_threads(self.n_jobs), search_on(X, self.engine):
            values = _as_table(X)
            flags = (
                np.zeros(values.shape[0], int) if metric == "precomputed" else _flag_rows(values)
            )
            finite = np.flatnonzero(flags == 0)
            if not len(finite):
                raise CoveyError("Every row of X holds NaN or inf. Drop or fill such columns.")
            rows, metric = check_density_input(values[finite] if flags.any() else values, metric)
            tree = self._spanning_tree(rows, metric, check_number(max_distance, "max_distance"))
            tree = _with_all_rows(tree, flags) if flags.any() else tree
            fit = hdbscan_from_tree(tree, self.min_cluster_size, selection)
            labels, strengths = fit.labels[finite], fit.strengths[finite]
            if self.store_centers in ("centroid", "both"):
                self.centroids_ = centroids(rows, labels, strengths)
            if self.store_centers in ("medoid", "both"):
                self.medoids_ = medoids(rows, labels, strengths, metric)
        record_columns(self, X, rows.shape[1])
        self.labels_ = np.where(flags, flags, fit.labels)
        self.probabilities_ = np.where(flags == _MISSING, np.nan, fit.strengths)
        self.outlier_scores_, self.cluster_persistence_ = fit.outlier_scores, fit.persistence
        kept = np.empty((len(finite), 0)) if metric == "precomputed" else rows.copy()
        self._fit, self._fitted = fit, FittedRows(kept, finite, labels, fit.reach[finite], metric)
        return self

    def _spanning_tree(self, rows: Any, metric: Any, max_distance: float) -> SpanningTree:
        size = check_count(self.min_cluster_size, "min_cluster_size", least=2)
        min_samples = size if self.min_samples is None else self.min_samples
        tree = spanning_tree(
            rows, metric, min_samples, check_number(self.alpha, "alpha", strict=True)
        )
        is_unknown = tree.lengths == np.inf
        if max_distance:
            tree.lengths[is_unknown] = tree.lengths.max(initial=max_distance, where=~is_unknown)
        elif is_unknown.any():
            warn(
                "The minimum spanning tree contains edge weights with value infinity: the known "
                f"distances leave {is_unknown.sum() + 1} separate groups of rows. A row with fewer "
                f"than {min_samples - 1} known neighbours is noise."
            )
        return tree

    def predict(self, X: Any) -> Ints:
        """The nearest fitted row's label, or -1 beyond the distance at which its cluster split off.

        With precomputed distances, `X` holds the distances to the fitted rows.
        """
        check_is_fitted(self)
        with limit_threads(self.n_jobs):
            return self._label_new_rows(X, partial(_label, self._fitted), _as_table)

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Ints:
        """The labels from cutting the hierarchy at one distance: DBSCAN without border rows."""
        check_is_fitted(self)
        distance = check_number(cut_distance, "cut_distance")
        size = check_count(min_cluster_size, "min_cluster_size")
        labels = cut_tree(self._fit.tree, distance, size)
        return np.where(self.labels_ <= _INFINITE, self.labels_, labels)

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


def _as_table(X: Any) -> Any:
    """Dense or sparse rows, which may hold NaN and infinity."""
    values = as_csr(X, "X") if is_sparse(X) else as_floats(X, "X")
    check_shape(values, "X")
    return values


def _flag_rows(values: Any) -> Ints:
    """_MISSING or _INFINITE for each row that holds such a value, and 0 for the rest."""
    flags, cells = np.zeros(values.shape[0], np.int64), stored_values(values)
    if value_range(cells)[1] == np.inf:
        for flag, is_flagged in ((_INFINITE, np.isinf), (_MISSING, np.isnan)):
            found = np.flatnonzero(is_flagged(cells))
            if is_sparse(values):
                flags[values.indptr.searchsorted(found, "right") - 1] = flag
            else:
                flags[found // values.shape[1]] = flag
    return flags


def _with_all_rows(tree: SpanningTree, flags: Ints) -> SpanningTree:
    """The tree of the finite rows, with each flagged row attached by an infinite edge."""
    finite, flagged = np.flatnonzero(flags == 0), np.flatnonzero(flags)
    core_distances = np.full(len(flags), np.inf)
    core_distances[finite] = tree.core_distances
    extra = np.column_stack([np.full_like(flagged, finite[0]), flagged])
    lengths = np.append(tree.lengths, np.full(len(flagged), np.inf))
    return SpanningTree(np.vstack([finite[tree.edges], extra]), lengths, core_distances)


def _label(fitted: FittedRows, values: Any) -> Ints:
    if fitted.metric == "precomputed":
        return fitted.label(values)
    labels = _flag_rows(values)
    if len(finite := np.flatnonzero(labels == 0)):
        labels[finite] = fitted.label(check_any_rows(values[finite] if labels.any() else values))
    return labels
