"""The FuzzyCMeans estimator."""

from typing import Any, Self

from sklearn.base import BaseEstimator, ClusterMixin

from covey.core.threads import limit_threads
from covey.engines.choose import open_rows
from covey.engines.rows import Rows
from covey.estimators.base import open_new_rows, record_columns
from covey.methods.fuzzy import fuzzy_cmeans, fuzzy_memberships
from covey.methods.fuzzy.fit import partition_scores
from covey.methods.kmeans import nearest_centres
from covey.methods.kmeans.passes import CentreSpace


class FuzzyCMeans(ClusterMixin, BaseEstimator):
    """Fuzzy c-means: each row has a membership of every cluster, and they add up to 1.

    Parameters:
        m: the fuzzifier, above 1. Near 1 the fit is k-means; larger values share rows more evenly.
        init: "k-means++", "random" memberships, or an array of centres.
        tol: the fit stops once no membership changes by more than this in an iteration.
        engine: "local", "dask" or "gpu". By default the type of `X` decides.
        n_jobs: how many threads to use. By default, every core.

    Attributes: `cluster_centers_`, `memberships_` (rows, clusters), `labels_`, `objective_`,
    `partition_coefficient_`, `partition_entropy_`, `n_iter_` and `converged_`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        m: float = 2.0,
        *,
        init: Any = "k-means++",
        max_iter: int = 300,
        tol: float = 1e-5,
        random_state: Any = None,
        engine: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.engine = engine
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        with limit_threads(self.n_jobs):
            rows = open_rows(X, sample_weight, self.engine)
            fit = fuzzy_cmeans(
                rows,
                self.n_clusters,
                m=self.m,
                init=self.init,
                max_iter=self.max_iter,
                tol=self.tol,
                seed=self.random_state,
            )
        record_columns(self, X, rows.shape[1])
        self._fitted_m = fit.m
        self.cluster_centers_ = fit.centres
        self.memberships_ = fit.memberships
        self.labels_ = fit.labels
        self.objective_ = fit.objective
        self.partition_coefficient_ = fit.partition_coefficient
        self.partition_entropy_ = fit.partition_entropy
        self.n_iter_ = fit.n_iter
        self.converged_ = fit.converged
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> Any:
        """Each row's nearest centre, which has its largest membership."""
        with limit_threads(self.n_jobs):
            return nearest_centres(self._open(X), self.cluster_centers_)

    def predict_proba(self, X: Any) -> Any:
        """Each row's membership of every cluster."""
        with limit_threads(self.n_jobs):
            return fuzzy_memberships(self._open(X), self.cluster_centers_, self._fitted_m)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the objective of these rows at the fitted centres."""
        with limit_threads(self.n_jobs):
            rows = self._open(X, sample_weight)
            return -partition_scores(rows, CentreSpace(), self.cluster_centers_, self._fitted_m)[0]

    def _open(self, X: Any, weights: Any = None) -> Rows:
        return open_new_rows(self, X, weights, self.engine)
