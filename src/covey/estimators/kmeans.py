"""The KMeans estimator."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from covey.core.arrays import Floats, Ints
from covey.core.checks import check_any_rows, check_rows, is_sparse, to_host
from covey.core.errors import CoveyError, warn
from covey.core.parameters import check_cluster_count, check_count
from covey.core.threads import limit_threads
from covey.engines.rows import LocalRows, Part, Rows
from covey.estimators.base import check_new_rows, open_new_rows, record_columns
from covey.methods.balanced import BoundedFit, bounded_kmeans, nearest_with_offsets
from covey.methods.kmeans import KMeansFit, kmeans, passes
from covey.methods.kmeans.fit import check_centres, given_starts
from covey.methods.kmeans.passes import CentreSpace
from covey.methods.kmeans.sparse import open_any_rows

_STARTS_FROM_A_FUNCTION = 10  # as in scikit-learn, since no local search follows them


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """k-means, with scikit-learn's parameters and attributes and R's sums of squares.

    Parameters beyond scikit-learn's:
        center: "mean", "median" (with Manhattan distance) or "medoid".
        local_search: swap centres after a k-means++ or random start, to find every cluster.
        size_min, size_max: bounds on the number of rows in every cluster. A row then belongs to
            the centre with the least squared distance plus its entry in `distance_offsets_`.
        engine: "local", "dask" or "gpu". By default the type of `X` decides.
        n_jobs: how many threads to use. By default, every core.

    `tol=None` runs until no row moves or, above 10,000 rows, until fewer than 1 in 1,000 does.
    `verbose` prints each of Lloyd's iterations, unless the sizes are bounded. `copy_x` and
    `algorithm` do not affect the fit.

    Attributes beyond scikit-learn's: `sizes_`, `totss_`, `withinss_`, `betweenss_`, `explained_`,
    `converged_` and `distance_offsets_`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float | None = None,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        center: str = "mean",
        local_search: bool = True,
        size_min: int | None = None,
        size_max: int | None = None,
        engine: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.center = center
        self.local_search = local_search
        self.size_min = size_min
        self.size_max = size_max
        self.engine = engine
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        with limit_threads(self.n_jobs):
            rows = open_any_rows(X, sample_weight, self.engine)
            init, n_init = self._starts(X)
            self._warn_of_unused_options(n_init)
            offsets: Floats
            if self.size_min is None and self.size_max is None:
                fit = self._fit_unbounded(rows, init, n_init)
                centres, offsets = fit.centres.astype(rows.dtype), np.zeros(len(fit.centres))
            else:
                fit = self._fit_bounded(rows, sample_weight, init, n_init)
                centres, offsets = fit.centres, fit.offsets
        record_columns(self, X, rows.shape[1])
        self._space = CentreSpace(manhattan=self.center == "median")
        self._n_features_out = len(centres)
        self.cluster_centers_ = centres
        self.distance_offsets_ = offsets
        self.labels_ = fit.labels.astype(np.int32) if isinstance(fit, BoundedFit) else fit.labels
        self.inertia_ = fit.inertia
        self.n_iter_ = fit.n_iter
        self.sizes_ = fit.sizes
        self.totss_ = fit.totss
        self.withinss_ = fit.withinss
        self.betweenss_ = fit.totss - fit.inertia
        self.explained_ = self.betweenss_ / fit.totss if fit.totss > 0 else 0.0
        self.converged_ = fit.converged
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Any:
        """Each row's nearest centre, after any `distance_offsets_`. Ties go to the lowest index."""
        with limit_threads(self.n_jobs):
            rows, (space, centres) = self._open(X), self._centres()
            if self.distance_offsets_.any():
                return rows.per_row(
                    _label_with_offsets, centres, self.distance_offsets_, dtype=np.int32
                )
            return rows.per_row(passes.label_once, space, centres, dtype=np.int32)

    def transform(self, X: Any) -> Any:
        """Each row's distance to every centre."""
        with limit_threads(self.n_jobs):
            rows, (space, centres) = self._open(X), self._centres()
            return rows.per_row(
                passes.distances_to_centres, space, centres, dtype=rows.dtype, width=len(centres)
            )

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the sum of squared distances to the nearest centres."""
        with limit_threads(self.n_jobs):
            parts = self._open(X, sample_weight).gather(passes.measure_once, *self._centres())
        return -float(sum(within.sum() for _, within in parts))

    def fitted(self, X: Any) -> Floats:
        """Each row's centre, as R's `fitted` gives."""
        labels = to_host(self.predict(X))
        return self.cluster_centers_[labels]

    def residuals(self, X: Any) -> Floats:
        """Each row minus its centre."""
        labels = to_host(self.predict(X))
        return check_any_rows(X) - self._centres()[1][labels]

    def _starts(self, X: Any) -> tuple[Any, int | None]:
        """`init` as `kmeans` takes it, and the number of starts if that is not left to the fit."""
        n_init = None if self.n_init == "auto" else check_count(self.n_init, "n_init")
        if not callable(self.init):
            return self.init, n_init
        state = check_random_state(self.random_state)
        draw = partial(self.init, check_any_rows(X), self.n_clusters, random_state=state)
        return draw, n_init or _STARTS_FROM_A_FUNCTION

    def _warn_of_unused_options(self, n_init: int | None) -> None:
        # These start as scikit-learn's warnings do, so that filters on that text still match.
        if (n_init or 1) > 1 and not isinstance(self.init, str) and not callable(self.init):
            warn(
                "Explicit initial center position passed: every run from it would be the same, so "
                f"n_init={n_init} is ignored.",
                also=RuntimeWarning,
            )
        if self.algorithm == "elkan" and self.n_clusters == 1:
            warn("algorithm='elkan' has no effect with a single cluster.", also=RuntimeWarning)

    def _fit_unbounded(self, rows: Rows, init: Any, n_init: int | None) -> KMeansFit:
        return kmeans(
            rows,
            self.n_clusters,
            init=init,
            center=self.center,
            n_init=n_init or 1,
            local_search=self.local_search,
            max_iter=self.max_iter,
            tol=self.tol,
            seed=self.random_state,
            dtype=rows.dtype,
            warning=ConvergenceWarning,
            verbose=bool(self.verbose),
        )

    def _fit_bounded(self, rows: Rows, weights: Any, init: Any, n_init: int | None) -> BoundedFit:
        if not isinstance(rows, LocalRows) or is_sparse(rows.part.values):
            raise CoveyError("size_min and size_max need dense rows, on the local engine.")
        conflicts = {
            "center": self.center != "mean",
            "init": isinstance(init, str) and init != "k-means++",
            "tol": self.tol is not None,
            "local_search": not self.local_search,
        }
        for name in filter(conflicts.get, conflicts):
            value = getattr(self, name)
            raise CoveyError(f"size_min and size_max cannot be combined with {name}={value!r}.")
        k = check_cluster_count(self.n_clusters, rows.shape[0])
        options = {"weights": weights, "max_iter": self.max_iter, "seed": self.random_state}
        run = partial(bounded_kmeans, rows.part.values, k, self.size_min, self.size_max, **options)
        if isinstance(init, str):
            return run(n_init=n_init)
        starts = given_starts(init, n_init or 1, k, rows.shape[1])
        return min((run(init=centres) for centres in starts), key=lambda fit: fit.inertia)

    def _open(self, X: Any, weights: Any = None) -> Rows:
        if is_sparse(X):
            return open_any_rows(check_new_rows(self, X, check_any_rows), weights, self.engine)
        return open_new_rows(self, X, weights, self.engine)

    def _centres(self) -> tuple[CentreSpace, Floats]:
        """Read from `cluster_centers_` each time, since callers may replace it."""
        shape = len(self.cluster_centers_), self.n_features_in_
        return self._space, check_centres(self.cluster_centers_, *shape, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        is_bounded = self.size_min is not None or self.size_max is not None
        tags.input_tags.sparse = self.center == "mean" and not is_bounded
        return tags


def _label_with_offsets(part: Part, centres: Floats, offsets: Floats) -> Ints:
    if len(offsets) != len(centres):
        raise CoveyError(f"There are {len(centres)} centres, but {len(offsets)} distance_offsets_.")
    return nearest_with_offsets(check_rows(part.values), centres, offsets).astype(np.int32)
