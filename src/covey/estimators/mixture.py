"""The GaussianMixture estimator."""

from typing import Any, Self

import numpy as np
from sklearn import mixture
from sklearn.cluster import kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from covey.core.arrays import NOISE, Floats, Ints
from covey.core.checks import as_floats, check_finite, check_rows
from covey.core.errors import CoveyError, collect_warnings, warn
from covey.core.parameters import check_cluster_count
from covey.estimators.base import check_new_rows, check_parameters, record_columns
from covey.methods.kmeans import kmeans
from covey.methods.kmeans.starts import TiledSample, greedy_centres_from, greedy_trials
from covey.methods.mixture.fit import EMRun, run_em
from covey.methods.mixture.steps import Components, CovarianceModel, Panels

_KMEANS_TOL = 1e-4  # scikit-learn's default


class GaussianMixture(mixture.GaussianMixture):
    """A mixture of Gaussians, with scikit-learn's parameters, attributes and answers.

    Fitting and predicting are Covey's. `score`, `bic`, `aic` and `sample` are inherited.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Ints:
        return self._label(self._fit(X))[0]

    def predict(self, X: Any) -> Ints:
        """Each row's most probable component."""
        return self._label(self._check_rows(X))[0]

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of coming from each component."""
        rows, components = self._check_rows(X), self._components()
        shares = _panels(rows, components).responsibilities(components)
        return shares.astype(np.result_type(rows, self.means_), copy=False)

    def score_samples(self, X: Any) -> Floats:
        """Each row's log-likelihood."""
        rows = self._check_rows(X)
        return self._label(rows)[1].astype(np.result_type(rows, self.means_), copy=False)

    def _fit(self, X: Any) -> Floats:
        check_parameters(self)
        rows = check_rows(X, min_rows=2)
        check_cluster_count(self.n_components, len(rows), "n_components")
        model = CovarianceModel(self.covariance_type, self.reg_covar)
        given = self._given_parameters(rows.shape[1])
        panels = Panels(rows, rows.mean(axis=0, dtype=np.float64))
        if self.warm_start and hasattr(self, "converged_"):
            self._check_rows(X)
            runs = [self._run(0, panels, self._components(), model, self.lower_bound_)]
        else:
            rng = check_random_state(self.random_state)
            starts = (self._start(rows, panels, model, given, rng) for _ in range(self.n_init))
            runs = [self._run(n, panels, start, model, -np.inf) for n, start in enumerate(starts)]
        best = max(runs, key=lambda run: run.history[-1:]) if self.max_iter else runs[-1]
        record_columns(self, X, rows.shape[1])
        self._record(best, rows.dtype)
        if self.max_iter and not best.converged:
            # It starts as scikit-learn's warning does, so that filters on that text still match.
            warn(
                "Best performing initialization did not converge. Raise max_iter or tol, or try "
                "other init parameters.",
                also=ConvergenceWarning,
            )
        return rows

    def _start(
        self, rows: Floats, panels: Panels, model: CovarianceModel, given: dict[str, Any], rng: Any
    ) -> Components:
        if len(given) == 3:  # the weights, the means and the precisions
            covariances = _inverse(_precisions(given["whiteners"], model.kind), model.kind)
            return Components(model.kind, covariances=covariances, **given)
        if "whiteners" in given:  # the estimated ones are not used, so they must not fail
            model = CovarianceModel(model.kind, ridge=1 + float(rows.var()))
        start = panels.start(self._first_assignment(rows, rng), self.n_components, model)
        if self.init_params in ("k-means++", "random_from_data"):
            # As in scikit-learn, the weights are each one row's share until the first M step.
            start = start._replace(weights=start.weights * self.n_components / len(rows))
        return start._replace(**given)

    def _first_assignment(self, rows: Floats, rng: Any) -> Ints | Floats:
        """Labels or responsibilities. Random numbers are drawn as scikit-learn draws them."""
        k = self.n_components
        if self.init_params == "random":
            shares = rng.uniform(size=(len(rows), k))
            return shares / shares.sum(axis=1, keepdims=True)
        if self.init_params == "kmeans":
            with collect_warnings():  # EM goes on from wherever k-means stops
                return kmeans(rows, k, init=_kmeans_start(rows, k, rng), tol=_KMEANS_TOL).labels
        if self.init_params == "random_from_data":
            chosen = rng.choice(len(rows), k, replace=False)
        else:
            chosen = _kmeans_plusplus_rows(rows, k, rng)
        labels = np.full(len(rows), NOISE)
        labels[chosen] = np.arange(k)
        return labels

    def _run(
        self, number: int, panels: Panels, start: Components, model: CovarianceModel, before: float
    ) -> EMRun:
        if self.verbose:
            print(f"Initialization {number}")
        run = run_em(panels, start, model, self.tol, self.max_iter, before)
        if self.verbose:
            for step in range(self.verbose_interval, len(run.history) + 1, self.verbose_interval):
                print(f"  Iteration {step}: log-likelihood {run.history[step - 1]:.5f}")
            print(f"Initialization {'converged' if run.converged else 'did not converge'}.")
        return run

    def _record(self, run: EMRun, dtype: Any) -> None:
        kind, *arrays = run.components
        self.weights_, self.means_, self.covariances_, self.precisions_cholesky_ = (
            array.astype(dtype) for array in arrays
        )
        self.precisions_ = _precisions(run.components.whiteners, kind).astype(dtype)
        self.converged_, self.n_iter_ = run.converged, len(run.history)
        self.lower_bounds_ = run.history
        self.lower_bound_ = run.history[-1] if run.history else -np.inf

    def _components(self) -> Components:
        """From the public attributes, which a caller may have set or changed."""
        arrays = (self.weights_, self.means_, self.precisions_cholesky_)
        weights, means, whiteners = (np.asarray(array, np.float64) for array in arrays)
        covariances = getattr(self, "covariances_", np.empty(0))  # predicting does not use them
        return Components(self.covariance_type, weights, means, covariances, whiteners)

    def _check_rows(self, X: Any) -> Floats:
        if hasattr(self, "n_features_in_") or not hasattr(self, "means_"):
            return check_new_rows(self, X)
        rows = check_rows(X)  # the caller set the attributes, and never called `fit`
        if rows.shape[1] != np.shape(self.means_)[1]:
            raise CoveyError(f"X has shape {rows.shape}, but means_ has {np.shape(self.means_)}.")
        return rows

    def _label(self, rows: Floats) -> tuple[Ints, Floats]:
        components = self._components()
        return _panels(rows, components).label(components)

    def _given_parameters(self, d: int) -> dict[str, Floats]:
        """Those of `weights_init`, `means_init` and `precisions_init`, as fields of Components."""
        k, kind, given = self.n_components, self.covariance_type, {}
        if self.weights_init is not None:
            weights = given["weights"] = _check_array(self.weights_init, "weights_init", (k,))
            if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
                raise CoveyError(f"weights_init must be shares that add up to 1, not {weights}.")
        if self.means_init is not None:
            given["means"] = _check_array(self.means_init, "means_init", (k, d))
        if self.precisions_init is not None:
            shape = {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}[kind]
            precisions = _check_array(self.precisions_init, "precisions_init", shape)
            given["whiteners"] = _factor_precisions(precisions, kind)
        return given


def _kmeans_start(rows: Floats, k: int, rng: np.random.RandomState) -> Floats:
    """The centres that scikit-learn's k-means++ picks, from the same random numbers."""
    if rows.dtype == np.float32:  # its picks then depend on its own rounding errors
        return rows[_kmeans_plusplus_rows(rows, k, rng)]
    draws = np.empty((k, greedy_trials(k)))
    draws[0], draws[1:] = rng.uniform(), rng.uniform(size=draws[1:].shape)
    return greedy_centres_from(TiledSample.of(rows, None), draws)


def _kmeans_plusplus_rows(rows: Floats, k: int, rng: np.random.RandomState) -> Ints:
    return kmeans_plusplus(rows - rows.mean(axis=0), k, random_state=rng)[1]


def _panels(rows: Floats, components: Components) -> Panels:
    # The origin is the model's, so that a row's answer does not depend on the other rows.
    return Panels(rows, components.weights @ components.means)


def _check_array(given: Any, name: str, shape: tuple[int, ...]) -> Floats:
    values = as_floats(given, name).astype(np.float64)
    if values.shape != shape:
        raise CoveyError(f"{name} must have the shape {shape}, not {values.shape}.")
    check_finite(values, name)
    return values


def _factor_precisions(precisions: Floats, kind: str) -> Floats:
    if kind in ("diag", "spherical"):
        if precisions.min() <= 0:
            raise CoveyError(f"precisions_init must be positive, but holds {precisions.min():g}.")
        return np.sqrt(precisions)
    if not np.allclose(precisions, precisions.mT) or np.linalg.eigvalsh(precisions).min() <= 0:
        raise CoveyError("precisions_init must be symmetric and positive definite.")
    # Reversing the columns' order before and after makes the factor upper triangular.
    return np.flip(np.linalg.cholesky(np.flip(precisions, (-2, -1))), (-2, -1)).copy()


def _precisions(whiteners: Floats, kind: str) -> Floats:
    return whiteners @ whiteners.mT if kind in ("full", "tied") else whiteners**2


def _inverse(precisions: Floats, kind: str) -> Floats:
    return np.linalg.inv(precisions) if kind in ("full", "tied") else 1 / precisions
