"""Takes in the frames and arrays that users already hold."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from covey.core.errors import CoveyError
from covey.files.columns import Convention, type_columns
from covey.files.table import Table, check_width, unique_names


def read_frame(source: Any, decimal: str | None) -> Table:
    named = _named_columns(source)
    names = unique_names(name for name, _ in named)
    try:
        cells = pl.DataFrame([_flat(c).alias(n) for n, (_, c) in zip(names, named, strict=True)])
    except pl.exceptions.ShapeError:
        lengths = sorted({len(column) for _, column in named})
        raise CoveyError(f"The columns must be equally long, not {lengths}.") from None
    table = type_columns(pl.DataFrame([_usual(column) for column in cells]), Convention(decimal))
    return replace(table, cells=partial(iter, [cells]))


def _named_columns(source: Any) -> list[tuple[str, pl.Series]]:
    """What can be edited in place is copied, since the result may be saved much later."""
    if isinstance(source, pl.LazyFrame | pl.Series):
        source = source.collect() if isinstance(source, pl.LazyFrame) else source.to_frame()
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(source, pandas.DataFrame | pandas.Series):
        return _pandas_columns(pandas.DataFrame(source))
    if isinstance(source, Mapping):
        return [(str(name), _series(np.asarray(column).copy())) for name, column in source.items()]
    if not isinstance(source, pl.DataFrame | np.ndarray | list | tuple):
        import narwhals as nw

        frame = nw.from_native(source, pass_through=True)
        if isinstance(frame, nw.DataFrame | nw.LazyFrame):
            source = frame.lazy().collect().to_polars()
    if isinstance(source, pl.DataFrame):
        check_width(source.width, "The table")
        return [(column.name, column) for column in source]
    return _array_columns(source)


def _pandas_columns(frame: Any) -> list[tuple[str, pl.Series]]:
    """By way of NumPy, which needs no PyArrow and takes repeated names and mixed cells."""
    check_width(frame.shape[1], "The table")
    index = frame.index
    has_labels = any(name is not None for name in index.names) or index.dtype.kind not in "iu"
    levels = [(n, index.get_level_values(i)) for i, n in enumerate(index.names) if has_labels]
    levels = [(name, level) for name, level in levels if name not in frame.columns]
    named = []
    for name, column in [*levels, *frame.items()]:
        if getattr(column.dtype, "tz", None) is not None:
            column = column.array.tz_localize(None)
        if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
            values = np.asarray(column).copy()
        else:
            values = np.array(column.astype(object))
            values[np.asarray(column.isna())] = None
        parts = name if isinstance(name, tuple) else () if name is None else (name,)
        named.append((" ".join(map(str, parts)), _series(values)))
    return named


def _array_columns(source: Any) -> list[tuple[str, pl.Series]]:
    if hasattr(source, "toarray"):
        raise CoveyError("Covey does not take a sparse matrix. Pass its .toarray().")
    try:
        values = np.asarray(source)
    except (ValueError, TypeError) as error:
        raise CoveyError(f"The rows cannot be made into a table: {error}") from None
    if values.dtype.names:
        return [(name, _series(values[name])) for name in values.dtype.names]
    if values.ndim not in (1, 2):
        what = f"an array of shape {values.shape}" if values.ndim else repr(source)[:60]
        raise CoveyError(f"Expected a path, a frame or a 2-D array, not {what}.")
    if np.ma.is_masked(source):
        values = np.where(source.mask, np.nan, values)
    values = values[:, None] if values.ndim == 1 else values
    check_width(values.shape[1], "The array")
    return [(f"x{place}", _series(column)) for place, column in enumerate(values.T.copy(), 1)]


def _series(values: np.ndarray) -> pl.Series:
    if values.ndim != 1 or values.dtype.kind == "c":
        raise CoveyError(f"A column cannot be {values.dtype} values of shape {values.shape}.")
    if values.dtype.kind in "Mm":
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    if values.dtype.kind == "f":
        exact = values.dtype == np.float32
        return pl.Series(values if exact else values.astype(float, copy=False), nan_to_null=True)
    if values.dtype.kind in "iub":
        return pl.Series(values.astype(values.dtype.newbyteorder("="), copy=False))
    return _spelled(values.tolist())


def _spelled(cells: list[Any]) -> pl.Series:
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _flat(column: pl.Series) -> pl.Series:
    """The column in a type that a CSV file can hold."""
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        return _spelled(column.to_list())
    if column.dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Time):
        return column.cast(pl.String)
    return column


def _usual(column: pl.Series) -> pl.Series:
    """Every kind of number as Int64 or Float64."""
    if column.dtype.is_integer():
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == column.null_count() else column.cast(pl.String)
    return column.cast(pl.Float64) if column.dtype.is_numeric() else column
