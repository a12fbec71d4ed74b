"""What every estimator shares: scikit-learn's record of the columns, and refusing parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from covey.core.arrays import Floats, Ints
from covey.core.checks import check_rows
from covey.core.errors import CoveyError
from covey.engines.choose import choose_engine, open_rows
from covey.engines.rows import Part, Rows


def record_columns(estimator: BaseEstimator, X: Any, n_columns: int) -> None:
    """Set `n_features_in_`, and `feature_names_in_` for a frame, once `X` has been checked."""
    if type(X) is np.ndarray:
        vars(estimator).pop("feature_names_in_", None)
    elif names := _plain_names(X):
        estimator.feature_names_in_ = np.array(names, object)
    else:
        validate_data(estimator, X, skip_check_array=True, ensure_2d=False)
    estimator.n_features_in_ = n_columns


def open_new_rows(
    estimator: BaseEstimator, X: Any, weights: Any = None, engine: str | None = None
) -> Rows:
    """Check new rows, and refuse them unless the estimator was fitted on the same columns."""
    _match_names(estimator, X)
    rows = open_rows(X, weights, engine)
    _match_width(estimator, rows.shape[1])
    return rows


def check_new_rows(estimator: BaseEstimator, X: Any) -> Floats:
    """As `open_new_rows`, for work in memory."""
    _match_names(estimator, X)
    values = check_rows(X)
    _match_width(estimator, values.shape[1])
    return values


def require_fitted(estimator: BaseEstimator) -> None:
    if "n_features_in_" not in vars(estimator):  # scikit-learn's check is slow, so it only raises
        check_is_fitted(estimator, "n_features_in_")


def _match_names(estimator: BaseEstimator, X: Any) -> None:
    require_fitted(estimator)
    if _plain_names(X) != list(vars(estimator).get("feature_names_in_", ())):
        validate_data(estimator, X, reset=False, skip_check_array=True, ensure_2d=False)


def _match_width(estimator: BaseEstimator, n_columns: int) -> None:
    if n_columns != estimator.n_features_in_:
        raise CoveyError(
            f"X has {n_columns} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )


def _plain_names(X: Any) -> list[str] | None:
    """An array's lack of names, or a frame's distinct ones. None leaves it to scikit-learn, whose
    search takes longer than clustering a small table."""
    if type(X) is np.ndarray:
        return []
    names = list(getattr(X, "columns", ()))
    is_plain = all(type(name) is str for name in names) and 0 < len(names) == len(set(names))
    return names if is_plain else None


def label_new_rows(estimator: BaseEstimator, X: Any, rule: Callable[[Floats], Ints]) -> Any:
    """Apply a fitted `rule` to checked rows; for a Dask collection, lazily on the workers."""
    engine = "dask" if choose_engine(X, None) == "dask" else "local"
    return open_new_rows(estimator, X, engine=engine).per_row(_apply_rule, rule, dtype=np.int64)


def _apply_rule(part: Part, rule: Callable[[Floats], Ints]) -> Ints:
    return rule(part.values)


def refuse_parameter(estimator: BaseEstimator, name: str, default: Any = None) -> None:
    """Refuse one of scikit-learn's parameters that Covey cannot honour, if it was given."""
    value = getattr(estimator, name)
    if value is not default and not (np.isscalar(value) and value == default):
        raise CoveyError(
            f"Covey's {type(estimator).__name__} does not support {name}={value!r:.60}. Leave it "
            "out, or use scikit-learn's class for this call."
        )
