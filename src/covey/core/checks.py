"""Checks of a caller's arrays, made once on entry, so that methods see only valid values."""

import math
import sys
from typing import Any, TypeAlias

import numpy as np

from covey.core.arrays import LARGEST_VALUE, SMALLEST_SCALE, Floats, Ints
from covey.core.errors import CoveyError
from covey.core.extremes import value_range
from covey.core.forks import polars_is_inherited
from covey.core.threads import map_blocks

Sparse: TypeAlias = Any  # a scipy.sparse.csr_array; SciPy is imported only if the caller has one

_VALUES_PER_COPY = 2**18


class _NotNumbers(CoveyError, TypeError):
    """scikit-learn's estimator checks expect a TypeError for a cell that is not a number."""


def is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def check_rows(X: Any, name: str = "X", *, min_rows: int = 1) -> Floats:
    """A finite, C-ordered 2-D array: float32 if it came so, else float64. It may be `X` itself."""
    values = as_floats(X, name)
    check_shape(values, name, min_rows)
    _check_magnitude(values, name)
    return values


def check_sparse_rows(X: Any, name: str = "X", *, min_rows: int = 1) -> Sparse:
    """As `check_rows`, for a SciPy sparse matrix. See `as_csr` for the form of the result."""
    check_shape(X, name, min_rows)
    values = as_csr(X, name)
    _check_magnitude(values, name)
    return values


def check_any_rows(X: Any, name: str = "X", *, min_rows: int = 1) -> Floats | Sparse:
    """Checked rows, which stay sparse if they came so."""
    return (check_sparse_rows if is_sparse(X) else check_rows)(X, name, min_rows=min_rows)


def as_table(X: Any, name: str = "X") -> Floats | Sparse:
    """Dense or sparse rows whose values are not yet checked, and so may be NaN or infinite."""
    values = X if is_sparse(X) else as_floats(X, name)
    check_shape(values, name)
    return as_csr(values, name) if is_sparse(X) else values


def check_shape(values: Floats | Sparse, name: str, min_rows: int = 1) -> None:
    if values.ndim != 2:
        raise CoveyError(
            f"Expected a 2D array for {name}, got shape {values.shape}. Reshape your data: "
            f"{name}.reshape(-1, 1) is one column, and {name}.reshape(1, -1) is one row."
        )
    if values.shape[0] < min_rows:
        raise CoveyError(
            f"{name} has {values.shape[0]} sample(s) (shape={values.shape}) while a minimum of "
            f"{min_rows} is required."
        )
    if values.shape[1] == 0:
        raise CoveyError(
            f"{name} has 0 feature(s) (shape={values.shape}) while a minimum of 1 is required."
        )


def _check_magnitude(values: Floats | Sparse, name: str) -> None:
    low, high = check_finite(values, name)
    if 0 < (largest := max(-low, high)) < SMALLEST_SCALE:
        raise CoveyError(
            f"The largest value in {name} is {largest:g}, too small to square. Rescale it."
        )


def to_host(X: Any) -> Any:
    """A PyTorch tensor, on any device, as a NumPy array. Anything else is left as it is."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(X, torch.Tensor):
        return X
    is_half = X.is_floating_point() and X.itemsize < 4  # NumPy lacks bfloat16
    return (X.float() if is_half else X).numpy(force=True)


def as_floats(X: Any, name: str) -> Floats:
    """Any dense array, frame or nested list as a C-ordered float array, not yet checked."""
    if is_sparse(X):
        raise CoveyError(
            f"{name} is a sparse matrix, but this call needs a dense array. Pass "
            f"{name}.toarray(), or reduce it first with scikit-learn's TruncatedSVD."
        )
    if np.ma.is_masked(X):
        raise CoveyError(f"{name} has masked values. Fill them, or drop their rows.")
    if polars_is_inherited() and isinstance(X, sys.modules["polars"].DataFrame):
        # Converting the whole frame needs Polars' threads, which a forked process lacks.
        X = np.transpose([column.to_numpy() for column in X])
    try:
        values = np.asarray(to_host(X))
        if values.dtype == object and (pandas := sys.modules.get("pandas")):
            values = np.where(pandas.isna(values), np.nan, values)  # float() refuses pandas.NA
        if values.dtype.kind not in "cmM":
            return _convert(values, np.float32 if values.dtype == np.float32 else np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        raise _NotNumbers(
            f"{name} must hold only numbers ({error}). covey.analyze prepares mixed tables."
        ) from None
    kind = "Complex" if values.dtype.kind == "c" else "Date and time"
    raise CoveyError(f"{kind} data not supported: {name} has dtype {values.dtype}.")


def as_csr(X: Any, name: str) -> Sparse:
    """A sparse matrix as a float `csr_array` with sorted columns and no repeated entries.

    Stored zeros are kept. The result may share its arrays with `X`, so it must not be modified.
    """
    from scipy.sparse import csr_array

    values = csr_array(X)
    try:
        values.check_format()  # kernels do not check the indices that they follow
    except ValueError as error:
        raise CoveyError(f"{name} is not a valid sparse matrix: {error}.") from None
    values.data = as_floats(values.data, name)
    if not values.has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    return values


def _convert(values: np.ndarray, dtype: type) -> Floats:
    """`np.asarray` in C order, on every thread."""
    if not values.ndim or not values.size or (values.dtype == dtype and values.flags.c_contiguous):
        return np.asarray(values, dtype)
    copy: Floats = np.empty(values.shape, dtype)

    def convert(start: int, stop: int) -> None:
        copy[start:stop] = values[start:stop]

    map_blocks(convert, len(values), _VALUES_PER_COPY * len(values) // values.size + 1)
    return copy


def check_finite(values: Floats | Sparse, name: str) -> tuple[float, float]:
    """The least and greatest stored values. Refuses NaN, infinity and any too large to square."""
    flat = stored_values(values)
    low, high = value_range(flat)
    if low >= -LARGEST_VALUE and high <= LARGEST_VALUE:
        return low, high
    first = int(np.argmin(np.abs(flat) <= np.float64(LARGEST_VALUE)))
    cell = name_cell(values, first, name)
    if math.isfinite(value := float(flat[first])):
        raise CoveyError(f"{cell} is {value:g}, past the limit of {LARGEST_VALUE:g}. Rescale it.")
    raise CoveyError(
        f"{cell} is {'NaN' if math.isnan(value) else value}. Drop or fill such values first, or "
        "use covey.analyze, which fills missing values."
    )


def stored_values(values: Any) -> Floats:
    """The cells of a dense array, or the stored ones of a sparse array, in one dimension."""
    return values.data if is_sparse(values) else values.ravel()


def name_cell(values: Any, position: int, name: str) -> str:
    """Such as "X[3, 0]", for a position among the `stored_values`."""
    index: Any
    if is_sparse(values):
        index = values.indptr.searchsorted(position, "right") - 1, values.indices[position]
    else:
        index = np.unravel_index(position, values.shape)
    return f"{name}[{', '.join(map(str, index))}]"


def check_weights(weights: Any, n_rows: int, *, allow_negative: bool = False) -> Floats | None:
    """Row weights as float64, not all zero. None stays None."""
    if weights is None:
        return None
    values = as_floats(weights, "sample_weight").astype(np.float64, copy=False)
    if values.ndim == 0:
        values = np.full(n_rows, values)
    if values.shape != (n_rows,):
        raise CoveyError(f"sample_weight has shape {values.shape}, but there are {n_rows} rows.")
    low, high = check_finite(values, "sample_weight")
    if low < 0 and not allow_negative:
        raise CoveyError(f"sample_weight cannot be negative, but holds {low:g}.")
    if low == high == 0:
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
            f"labels has missing values, or mixes types ({error}). Label noise -1."
        ) from None


def _number_labels(given: np.ndarray, noise_label: Any) -> tuple[Ints, int]:
    are_integers = given.dtype.kind in "iu" and given.size and noise_label == -1
    if are_integers and given.min() >= -1 and given.max() < len(given):
        # Small integers can be counted, which is far quicker than sorting many labels.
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
