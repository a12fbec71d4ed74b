"""scikit-learn's DBSCAN, with `predict`."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from covey.core.arrays import Ints
from covey.core.checks import check_weights, is_sparse
from covey.core.errors import warn
from covey.core.threads import limit_threads
from covey.engines.choose import choose_device, choose_engine
from covey.estimators.base import record_columns
from covey.estimators.metric_clusterer import FittedRows, MetricClusterer, check_density_input
from covey.geometry.metrics import Metric, check_metric, check_metric_params, resolve_alias
from covey.methods.dbscan import core_reach, dbscan


class DBSCAN(MetricClusterer):
    """Density-based clusters of any shape, and noise, in memory linear in the rows.

    Parameters:
        eps: rows at this distance or less are neighbours.
        min_samples: a row is core if it has this many neighbours, or this much weight, counting
            the row itself.
        metric: any that scikit-learn or SciPy names, or a function of two rows. With "precomputed",
            `X` is a square matrix of distances or a sparse neighbour graph.
        p: the power of the "minkowski" metric.
        algorithm, leaf_size: these only affect scikit-learn's speed, and are ignored.
        n_jobs: how many threads to use. By default, every core.
        engine: "local", "dask" or "gpu". By default the type of `X` decides.

    Attributes: `labels_`, `core_sample_indices_` and `components_`, as in scikit-learn. A row that
    borders two clusters joins that of its nearest core row.
    """

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Any = "euclidean",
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
        metric = self._check_metric()
        if (engine := choose_engine(X, self.engine)) == "dask":
            return self._fit_on_dask(X, sample_weight, metric)
        device = choose_device(X, engine)
        with limit_threads(self.n_jobs):
            rows, metric = check_density_input(X, metric)
            weights = check_weights(sample_weight, rows.shape[0], allow_negative=engine == "local")
            fit = dbscan(
                rows, self.eps, self.min_samples, weights=weights, metric=metric, device=device
            )
        record_columns(self, X, rows.shape[1])
        core = fit.core.nonzero()[0]
        self.labels_, self.core_sample_indices_ = fit.labels, core
        if not is_sparse(rows):
            self.components_ = rows.take(core, axis=0)
        else:  # as in scikit-learn, it is dense if it is empty
            self.components_ = rows[core] if len(core) else np.empty((0, rows.shape[1]))
        self._reach, self._metric = core_reach(fit.eps, metric), metric
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Ints:
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> Ints:
        """The cluster of the nearest core row within `eps`, or -1.

        With precomputed distances, `X` holds the distances to the fitted rows.
        """
        check_is_fitted(self)
        core = np.asarray(self.core_sample_indices_)  # after a fit on Dask, these are lazy
        rows = self.components_ if is_sparse(self.components_) else np.asarray(self.components_)
        fitted = FittedRows(rows, core, np.asarray(self.labels_)[core], self._reach, self._metric)
        with limit_threads(self.n_jobs):
            return self._label_new_rows(X, fitted.label)

    def _check_metric(self) -> Metric:
        parameters = check_metric_params(self.metric_params)
        if self.p is not None and resolve_alias(self.metric) == "minkowski":
            if "p" in parameters:
                # It starts as scikit-learn's warning does, so that filters on that text match.
                warn(
                    "Parameter p is found in metric_params. The corresponding parameter "
                    f"p={self.p!r} is ignored.",
                    also=SyntaxWarning,
                )
            parameters.setdefault("p", self.p)
        return check_metric(self.metric, parameters)

    def _fit_on_dask(self, X: Any, weights: Any, metric: Metric) -> Self:
        from covey.engines.dask.rows import DaskRows
        from covey.methods.dbscan_cells import dbscan_in_cells

        rows = DaskRows(X, weights)
        self.labels_, core = rows.hold(*dbscan_in_cells(rows, self.eps, self.min_samples, metric))
        record_columns(self, X, rows.shape[1])
        self.core_sample_indices_, self.components_ = core.nonzero()[0], rows.values[core]
        self._reach, self._metric = core_reach(self.eps, metric), metric
        return self
