"""The ReducedSVC classifier."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from covey.core.arrays import Floats, Ints
from covey.core.checks import check_rows, check_weights
from covey.core.errors import CoveyError
from covey.core.parameters import check_choice, check_count, check_flag, check_number, check_seed
from covey.core.threads import limit_threads, map_blocks
from covey.estimators.base import check_new_rows, check_parameters, record_columns
from covey.measures.inner import inner_points
from covey.methods.svm.working_set import FirstRows, Problem, train_exactly, train_once

_KERNELS = ("rbf", "linear", "poly", "sigmoid")
_SVC_PARAMETERS = """
    C degree coef0 shrinking tol cache_size verbose max_iter decision_function_shape break_ties
"""
_BLOCK_WORK = 2**28


class ReducedSVC(ClassifierMixin, BaseEstimator):
    """scikit-learn's SVC, trained on only the rows that can matter to it.

    Training starts without the inner points of each class's clusters. Left-out rows that violate
    the margin then join, until none does, which gives the SVM of all the rows.

    `max_iter` limits each fit. `probability` is refused, as its calibration needs every row.

    Parameters beyond SVC's:
        n_clusters, factor: how many clusters each class is cut into, and the rule for inner points.
        start: "outer" for the rows that are not inner points, or "random" for as many at random.
        refine: False stops after the first fit. That is quick, and can cost much accuracy.
        n_jobs: how many threads to use. By default, every core.

    Attributes beyond SVC's: `kept_` marks the rows of the last fit, `svc_` is that fit (its classes
    are positions in `classes_`), and `n_rounds_` counts the fits.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        n_clusters: int = 4,
        factor: float = 1.2,
        start: str = "outer",
        refine: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.n_clusters = n_clusters
        self.factor = factor
        self.start = start
        self.refine = refine
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.probability not in (False, "deprecated"):  # the second is SVC's own default
            raise CoveyError(
                f"Covey's ReducedSVC does not support probability={self.probability!r:.60}. Wrap "
                "it in CalibratedClassifierCV, or use scikit-learn's SVC."
            )
        values = check_rows(X).astype(np.float64, copy=False)
        names, classes = _check_classes(y, len(values))
        weights = check_weights(sample_weight, len(values))
        by_class = np.ones(len(names))
        if self.class_weight is not None:
            by_class = compute_class_weight(self.class_weight, classes=names, y=names[classes])
            weights = by_class[classes] * (1 if weights is None else weights)
        first = FirstRows(
            check_count(self.n_clusters, "n_clusters"),
            partial(inner_points, factor=check_number(self.factor, "factor")),
            check_choice(self.start, "start", ("outer", "random")) == "random",
            check_seed(self.random_state),
        )
        problem = Problem(values, classes, weights, self._settings(values))
        counted = np.arange(len(values)) if weights is None else np.flatnonzero(weights)
        if weights is not None and len(counted) < len(values):
            present, classes = np.unique(classes[counted], return_inverse=True)
            names, by_class = names[present], by_class[present]
            problem = Problem(values[counted], classes, weights[counted], problem.settings)
        if len(names) < 2:
            raise CoveyError(f"y has only one class to learn from, {names.tolist()}. Give two.")
        train = train_exactly if check_flag(self.refine, "refine") else train_once
        with limit_threads(self.n_jobs):
            svc, rows, n_rounds = train(problem, first)

        record_columns(self, X, values.shape[1])
        self.classes_, self.svc_, self.n_rounds_ = names, svc, n_rounds
        self.kept_ = np.zeros(len(values), bool)
        self.kept_[counted[rows]] = True
        self.support_ = counted[rows[svc.support_]]
        self.support_vectors_, self.n_support_ = svc.support_vectors_, svc.n_support_
        self.dual_coef_, self.intercept_ = svc.dual_coef_, svc.intercept_
        self.n_iter_, self.fit_status_ = svc.n_iter_, svc.fit_status_
        self.class_weight_, self.shape_fit_ = by_class, values.shape
        return self

    def predict(self, X: Any) -> Any:
        positions = self._in_blocks("predict", X)
        return self.classes_[positions]

    def decision_function(self, X: Any) -> Floats:
        return self._in_blocks("decision_function", X)

    @property
    def coef_(self) -> Floats:
        """The weight of each column, for the linear kernel."""
        return self.svc_.coef_

    def _in_blocks(self, method: str, X: Any) -> Any:
        """SVC's own method, on every thread and with pauses for Ctrl-C."""
        values, apply = check_new_rows(self, X), getattr(self.svc_, method)
        block = 1 + _BLOCK_WORK // (len(self.support_) * (values.shape[1] + 100) + 1)
        with limit_threads(self.n_jobs):
            parts = map_blocks(lambda start, stop: apply(values[start:stop]), len(values), block)
        return np.concatenate(parts)

    def _settings(self, values: Floats) -> dict[str, Any]:
        """SVC's arguments, checked before any work is done, with gamma taken from all the rows."""
        gamma = self.gamma
        if gamma == "auto":
            gamma = 1 / values.shape[1]
        elif gamma == "scale":
            variance = values.var()
            gamma = 1 / (values.shape[1] * variance) if variance else 1.0
        settings = {name: getattr(self, name) for name in _SVC_PARAMETERS.split()} | {
            "kernel": check_choice(self.kernel, "kernel", _KERNELS),
            "gamma": check_number(gamma, "gamma"),
            "random_state": 0,  # unused, but SVC would draw a seed from NumPy's global state
        }
        check_parameters(SVC(**settings))
        return settings


def _check_classes(y: Any, n_rows: int) -> tuple[np.ndarray, Ints]:
    """The classes in sorted order, and each row's position among them."""
    if y is None:
        raise CoveyError("ReducedSVC requires y to be passed, but the target y is None.")
    labels = column_or_1d(y, warn=True)
    check_classification_targets(labels)
    if len(labels) != n_rows:
        raise CoveyError(f"y has {len(labels)} labels, but X has {n_rows} rows.")
    return np.unique(labels, return_inverse=True)
