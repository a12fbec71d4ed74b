"""Checks of a caller's arrays, made once at the edge, so that methods see only sound values."""

import math
import sys
from typing import Any

import numpy as np

from covey.core.arrays import LARGEST_VALUE, SMALLEST_SCALE, Floats, Ints
from covey.core.errors import CoveyError
from covey.core.extremes import value_range
from covey.core.forks import polars_is_inherited
from covey.core.threads import map_blocks

_COPIED_VALUES = 2**17


class _NotNumbers(CoveyError, TypeError):
    """scikit-learn's contract asks for a TypeError where a cell is some other object."""


def check_rows(X: Any, name: str = "X", *, min_rows: int = 1) -> Floats:
    """A finite, C-ordered 2-D array: float32 if it came so, else float64. It may be `X` itself."""
    values = as_floats(X, name)
    if values.ndim != 2:
        raise CoveyError(
            f"Expected a 2D array for {name}, got shape {values.shape}. Reshape your data: "
            f"{name}.reshape(-1, 1) is one column, and {name}.reshape(1, -1) is one row."
        )
    if len(values) < min_rows:
        raise CoveyError(
            f"{name} has {len(values)} sample(s) (shape={values.shape}) while a minimum of "
            f"{min_rows} is required."
        )
    if values.shape[1] == 0:
        raise CoveyError(
            f"{name} has 0 feature(s) (shape={values.shape}) while a minimum of 1 is required."
        )
    low, high = check_finite(values, name)
    if 0 < (largest := max(-low, high)) < SMALLEST_SCALE:
        raise CoveyError(
            f"The largest value in {name} is {largest:g}, too small to square. Rescale it."
        )
    return values


def to_host(X: Any) -> Any:
    """A PyTorch tensor, wherever it lies, as a NumPy array. Anything else is left as it is."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(X, torch.Tensor):
        return X
    is_narrow = X.is_floating_point() and X.itemsize < 4
    return (X.float() if is_narrow else X).numpy(force=True)


def as_floats(X: Any, name: str) -> Floats:
    """Any dense array, frame or nested list as a C-ordered float array, not yet checked."""
    if type(X) is np.ndarray and X.dtype == np.float64:
        return _converted(X, np.float64)
    sparse = sys.modules.get("scipy.sparse")
    if sparse is not None and sparse.issparse(X):
        raise CoveyError(
            f"{name} is a sparse matrix, which Covey does not support. Pass {name}.toarray(), or "
            "reduce it first with scikit-learn's TruncatedSVD."
        )
    if np.ma.is_masked(X):
        raise CoveyError(f"{name} has masked values. Fill them, or drop their rows.")
    if polars_is_inherited() and isinstance(X, sys.modules["polars"].DataFrame):
        X = np.transpose([column.to_numpy() for column in X])  # whole, it would hang
    pandas = sys.modules.get("pandas")
    is_frame = pandas is not None and isinstance(X, pandas.DataFrame)
    try:
        values = X.to_numpy() if is_frame else np.asarray(to_host(X))  # many times quicker
        if values.dtype.kind not in "cmM":
            dtype = np.float32 if values.dtype == np.float32 else np.float64
            return _converted(values, dtype)
    except (ValueError, TypeError, OverflowError) as error:
        raise _NotNumbers(
            f"{name} must hold only numbers ({error}). covey.analyze prepares mixed tables."
        ) from None
    kind = "Complex" if values.dtype.kind == "c" else "Date and time"
    raise CoveyError(f"{kind} data not supported: {name} has dtype {values.dtype}.")


def _converted(values: np.ndarray, dtype: type) -> Floats:
    is_ready = values.dtype == dtype and values.flags.c_contiguous
    if is_ready or values.size <= 4 * _COPIED_VALUES:
        return np.asarray(values, dtype=dtype, order="C")
    copy: Floats = np.empty(values.shape, dtype)

    def convert(start: int, stop: int) -> None:
        copy[start:stop] = values[start:stop]

    map_blocks(convert, len(values), _COPIED_VALUES * len(values) // values.size + 1)
    return copy


def check_finite(values: Floats, name: str) -> tuple[float, float]:
    """The least and greatest values. Refuses NaN, infinity and values too large to square."""
    low, high = value_range(flat := values.ravel())
    if low >= -LARGEST_VALUE and high <= LARGEST_VALUE:
        return low, high
    first = int(np.argmin(np.abs(flat) <= np.float64(LARGEST_VALUE)))
    place = f"{name}[{', '.join(map(str, np.unravel_index(first, values.shape)))}]"
    if math.isfinite(value := float(flat[first])):
        raise CoveyError(f"{place} is {value:g}, past the limit of {LARGEST_VALUE:g}. Rescale it.")
    raise CoveyError(
        f"{place} is {'NaN' if math.isnan(value) else value}. Drop or fill such values first, or "
        "use covey.analyze, which fills gaps."
    )


def check_weights(weights: Any, n_rows: int) -> Floats | None:
    """Row weights as float64: none negative, and not all zero. None stays None."""
    if weights is None:
        return None
    values = as_floats(weights, "sample_weight").astype(np.float64, copy=False)
    if values.ndim == 0:
        values = np.full(n_rows, values)
    if values.shape != (n_rows,):
        raise CoveyError(f"sample_weight has shape {values.shape}, but there are {n_rows} rows.")
    low, high = check_finite(values, "sample_weight")
    if low < 0:
        raise CoveyError(f"sample_weight cannot be negative, but holds {low:g}.")
    if high == 0:
        raise CoveyError("Every sample_weight is zero. At least one weight must be above zero.")
    return values


def check_labels(labels: Any, n_rows: int, noise_label: Any = -1) -> tuple[Ints, int]:
    """Labels of any kind renumbered from 0 in sorted order, with noise as -1; and how many."""
    given = np.asarray(to_host(labels))
    if given.shape not in ((n_rows,), (n_rows, 1)):
        raise CoveyError(f"labels has shape {given.shape}, but there are {n_rows} rows.")
    try:
        return _number_labels(given.reshape(-1), noise_label)
    except TypeError as error:
        raise CoveyError(
            f"labels has gaps, or values of several kinds ({error}). Label noise -1."
        ) from None


def _number_labels(given: np.ndarray, noise_label: Any) -> tuple[Ints, int]:
    is_whole = given.dtype.kind in "iu" and given.size and noise_label == -1
    if is_whole and -1 <= given[given.argmin()] <= given[given.argmax()] < len(given):
        # Counting spares a sort.
        slots = np.add(given, 1, dtype=np.int64, casting="unsafe")
        used = np.bincount(slots)[1:].nonzero()[0]
        numbers = np.empty(len(given) + 1, np.int64)
        numbers[0], numbers[1:][used] = -1, np.arange(len(used))
        return numbers[slots], len(used)
    if given.dtype.kind in "fO" and (is_nan := given != given).any():
        raise CoveyError(f"labels[{is_nan.argmax()}] is NaN. Label noise -1 instead.")
    clustered = np.ones(len(given), bool) if noise_label is None else given != noise_label
    codes = np.full(len(given), -1, np.int64)
    names, codes[clustered] = np.unique(given[clustered], return_inverse=True)
    return codes, len(names)
