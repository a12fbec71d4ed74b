"""scikit-learn's DBSCAN, with `predict`."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from covey.core.arrays import Floats, Ints
from covey.core.checks import check_weights
from covey.core.errors import CoveyError
from covey.core.threads import limit_threads
from covey.engines.choose import choose_engine, search_on
from covey.estimators.base import label_new_rows, record_columns
from covey.estimators.density import DensityEstimator
from covey.methods.dbscan import assign_dbscan, dbscan


class DBSCAN(DensityEstimator):
    """Clusters of rows that lie densely, and noise, in memory linear in the rows.

    Parameters
    ----------
    eps : float
        Rows at this distance or less are neighbours.
    min_samples : int
        A row is core if it has this many neighbours, or this much weight, itself included.
    metric : "euclidean", "manhattan", "cosine", "haversine" or "precomputed"
        Also "minkowski", with `p` of 1 or 2.
    metric_params : None
        Anything but Minkowski's `p` is refused.
    algorithm, leaf_size
        These only steer scikit-learn's speed, and are ignored.
    n_jobs : int or None
        None uses every core.
    engine : str or None
        Where to compute. By default the type of `X` decides.

    Attributes
    ----------
    labels_, core_sample_indices_, components_
        As in scikit-learn, but a row that borders two clusters joins its nearest core row's.
    """

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        engine: str | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs
        self.engine = engine

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        if (engine := choose_engine(X, self.engine)) == "dask":
            return self._fit_on_dask(X, sample_weight)
        with limit_threads(self.n_jobs), search_on(X, engine):
            rows, metric = self._check_input(X, self.p)
            weights = check_weights(sample_weight, len(rows))
            fit = dbscan(rows, self.eps, self.min_samples, weights=weights, metric=metric)
        record_columns(self, X, rows.shape[1])
        self.labels_, self.core_sample_indices_ = fit.labels, fit.core.nonzero()[0]
        self.components_ = rows.take(self.core_sample_indices_, axis=0)
        self._eps, self._metric = fit.eps, metric
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Ints:
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> Ints:
        """The cluster of the nearest core row within `eps`, or -1.

        With precomputed distances, `X` holds the distances to the fitted rows.
        """
        check_is_fitted(self)
        core = np.asarray(self.core_sample_indices_)
        fitted = np.asarray(self.components_), np.asarray(self.labels_)[core], self._eps
        with limit_threads(self.n_jobs):
            return label_new_rows(self, X, partial(_assign, fitted, core, self._metric))

    def _fit_on_dask(self, X: Any, weights: Any) -> Self:
        from covey.engines.dask.rows import DaskRows
        from covey.methods.dbscan_cells import dbscan_in_cells

        if (metric := self._check_metric(self.p)) == "precomputed":
            raise CoveyError("Precomputed distances need the local engine. Pass a NumPy array.")
        rows = DaskRows(X, weights)
        self.labels_, core = rows.hold(*dbscan_in_cells(rows, self.eps, self.min_samples, metric))
        record_columns(self, X, rows.shape[1])
        self.core_sample_indices_, self.components_ = core.nonzero()[0], rows.values[core]
        self._eps, self._metric = self.eps, metric
        return self


def _assign(fitted: tuple[Floats, Ints, float], core: Ints, metric: str, rows: Floats) -> Ints:
    queries = rows.take(core, axis=1) if metric == "precomputed" else rows
    return assign_dbscan(*fitted, queries, metric)
