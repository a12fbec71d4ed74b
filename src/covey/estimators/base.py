"""What the estimators share: checking parameters, and matching new rows to the fitted columns."""

from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from covey.core.checks import check_rows
from covey.core.errors import CoveyError
from covey.engines.choose import open_rows
from covey.engines.rows import Rows


def check_parameters(estimator: BaseEstimator) -> None:
    """Apply scikit-learn's constraints on its own estimator's parameters, with Covey's error."""
    try:
        estimator._validate_params()
    except ValueError as error:
        raise CoveyError(str(error)) from None


def record_columns(estimator: BaseEstimator, X: Any, n_columns: int) -> None:
    """Set `n_features_in_`, and `feature_names_in_` for a frame, once `X` has been checked."""
    _validate_names(estimator, X, reset=True)
    estimator.n_features_in_ = n_columns


def open_new_rows(
    estimator: BaseEstimator, X: Any, weights: Any = None, engine: str | None = None
) -> Rows:
    """Check new rows, and refuse them unless the estimator was fitted on the same columns."""
    _match_names(estimator, X)
    rows = open_rows(X, weights, engine)
    _match_width(estimator, rows.shape[1])
    return rows


def check_new_rows(
    estimator: BaseEstimator, X: Any, check: Callable[[Any], Any] = check_rows
) -> Any:
    """As `open_new_rows`, for work in memory. `check_any_rows` as `check` admits sparse rows."""
    _match_names(estimator, X)
    values = check(X)
    _match_width(estimator, values.shape[1])
    return values


def _match_names(estimator: BaseEstimator, X: Any) -> None:
    check_is_fitted(estimator, "n_features_in_")
    _validate_names(estimator, X, reset=False)


def _validate_names(estimator: BaseEstimator, X: Any, reset: bool) -> None:
    # scikit-learn cannot read a Dask frame's names, so it gets the empty pandas frame inside.
    frame = getattr(X, "_meta", X) if hasattr(type(X), "__dask_graph__") else X
    validate_data(estimator, frame, reset=reset, skip_check_array=True, ensure_2d=False)


def _match_width(estimator: BaseEstimator, n_columns: int) -> None:
    if n_columns != estimator.n_features_in_:
        raise CoveyError(
            f"X has {n_columns} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )
