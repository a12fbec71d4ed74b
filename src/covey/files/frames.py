"""Reads the frames and arrays that users already hold, and gives results back in their kind."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from covey.core.errors import CoveyError
from covey.files.columns import Convention, type_columns
from covey.files.table import Table, check_width, renamed_apart, unique_names
from covey.files.vectors import holds_number_lists

_TRANSPOSED_CELLS = 2**16  # at a time, so that they stay in the processor's cache


def read_frame(source: Any, decimal: str | None) -> Table:
    named = _named_columns(source)
    names = unique_names(name for name, _ in named)
    try:
        cells = pl.DataFrame([_flat(c).alias(n) for n, (_, c) in zip(names, named, strict=True)])
    except pl.exceptions.ShapeError:
        lengths = sorted({len(column) for _, column in named})
        raise CoveyError(f"The columns must be equally long, not {lengths}.") from None
    # An array's float32 is kept, because embeddings are large.
    is_float32 = isinstance(source, np.ndarray) and set(cells.dtypes) == {pl.Float32}
    standard = cells if is_float32 else pl.DataFrame([_standard(column) for column in cells])
    table = type_columns(standard, Convention(decimal))
    return replace(table, cells=partial(iter, [cells]))


def _named_columns(source: Any) -> list[tuple[str, pl.Series]]:
    """What can be edited in place is copied, since the result may be saved much later."""
    if isinstance(source, pl.LazyFrame | pl.Series):
        source = source.collect() if isinstance(source, pl.LazyFrame) else source.to_frame()
    if _is_pandas(source):
        return _pandas_columns(sys.modules["pandas"].DataFrame(source))
    if isinstance(source, Mapping):
        return [(str(name), _dict_column(column)) for name, column in source.items()]
    if not isinstance(source, pl.DataFrame | np.ndarray | list | tuple):
        import narwhals as nw

        frame = nw.from_native(source, pass_through=True)
        if isinstance(frame, nw.DataFrame | nw.LazyFrame):
            source = frame.lazy().collect().to_polars()
    if isinstance(source, pl.DataFrame):
        check_width(source.width, "The table")
        return [(column.name, column) for column in source]
    return _array_columns(source)


def _dict_column(cells: Any) -> pl.Series:
    if isinstance(cells, pl.Series):
        return cells
    if isinstance(cells, list | tuple) and any(map(_is_sequence, cells)):
        return _objects(list(cells))
    values = np.array(cells)
    is_matrix = values.ndim == 2 and values.dtype.kind in "fiu"
    return pl.Series(_floats(values)) if is_matrix else _series(values)


def _pandas_columns(frame: Any) -> list[tuple[str, pl.Series]]:
    """By way of NumPy, which needs no PyArrow and takes repeated names and mixed cells."""
    check_width(frame.shape[1], "The table")
    index = frame.index
    # An index of numbers with no name only numbers the rows, and would be taken for a measurement.
    has_labels = any(name is not None for name in index.names) or index.dtype.kind not in "iuf"
    levels = [(n, index.get_level_values(i)) for i, n in enumerate(index.names) if has_labels]
    levels = [(name, level) for name, level in levels if name not in frame.columns]
    named = []
    dtype, *others = set(frame.dtypes) or {None}
    # Taking thousands of columns from pandas one by one is slow.
    is_matrix = not others and isinstance(dtype, np.dtype) and dtype.kind in "fiu"
    for name, column in [*levels, *(() if is_matrix else frame.items())]:
        if getattr(column.dtype, "tz", None) is not None:
            column = column.array.tz_localize(None)
        if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
            values = np.asarray(column).copy()
        else:
            values = np.array(column.astype(object))
            values[np.asarray(column.isna())] = None
        named.append((name, _series(values)))
    if is_matrix:
        named += zip(frame.columns, _matrix_columns(frame.to_numpy()), strict=True)
    return [(_pandas_name(name), column) for name, column in named]


def _pandas_name(name: Any) -> str:
    parts = name if isinstance(name, tuple) else () if name is None else (name,)
    return " ".join(map(str, parts))


def _array_columns(source: Any) -> list[tuple[str, pl.Series]]:
    if hasattr(source, "toarray"):
        raise CoveyError("Covey does not take a sparse matrix. Pass its .toarray().")
    try:
        values = np.asarray(source)
    except (ValueError, TypeError) as error:
        raise CoveyError(f"The rows cannot be made into a table: {error}") from None
    if values.dtype.names:
        return [(name, _dict_column(values[name])) for name in values.dtype.names]
    if values.ndim not in (1, 2):
        what = f"an array of shape {values.shape}" if values.ndim else repr(source)[:60]
        raise CoveyError(f"Expected a path, a frame or a 2-D array, not {what}.")
    if np.ma.is_masked(source):
        values = np.where(source.mask, np.nan, values)
    values = values[:, None] if values.ndim == 1 else values
    check_width(values.shape[1], "The array")
    return [(f"x{index}", column) for index, column in enumerate(_matrix_columns(values), 1)]


def _matrix_columns(values: np.ndarray) -> list[pl.Series]:
    dtype = _floats(values[:0]).dtype if values.dtype.kind == "f" else values.dtype
    columns = np.empty(values.shape[::-1], dtype)
    step = max(64, _TRANSPOSED_CELLS // max(1, values.shape[1]))
    for start in range(0, len(values), step):
        columns[:, start : start + step] = values[start : start + step].T
    return [_series(column) for column in columns]


def _floats(values: np.ndarray) -> np.ndarray:
    """As float32 if they are float32 or float16, and otherwise as float64."""
    is_short = values.dtype.kind == "f" and values.itemsize <= 4
    return values.astype(np.float32 if is_short else np.float64, copy=False)


def _series(values: np.ndarray) -> pl.Series:
    if values.ndim != 1 or values.dtype.kind == "c":
        raise CoveyError(f"A column cannot be {values.dtype} values of shape {values.shape}.")
    if values.dtype.kind in "Mm":
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    if values.dtype.kind == "f":
        return pl.Series(_floats(values), nan_to_null=True)
    if values.dtype.kind in "iub":
        return pl.Series(values.astype(values.dtype.newbyteorder("="), copy=False))
    return _objects(values.tolist())


def _objects(cells: list[Any]) -> pl.Series:
    """Lists or arrays of numbers as a list column, and any other objects as text."""
    present = [cell for cell in cells if cell is not None]
    if not present or not all(map(_is_sequence, present)):
        return _as_strings(cells)
    try:
        rows = [np.asarray(cell) for cell in present]
        rows = [row.astype(float) if row.dtype == object else row for row in rows]  # None is NaN
    except (ValueError, TypeError):
        return _as_strings(cells)
    if any(row.ndim != 1 or row.dtype.kind not in "fiu" for row in rows):
        return _as_strings(cells)
    filled = [row for row in rows if len(row)]
    if len({len(row) for row in filled}) != 1:
        is_whole = all(row.dtype.kind == "i" for row in filled)
        kind, dtype = (int, pl.Int64) if is_whole else (float, pl.Float64)
        lists = [None if cell is None else np.asarray(cell, kind).tolist() for cell in cells]
        return pl.Series(lists, dtype=pl.List(dtype))
    vectors = pl.Series(_floats(np.stack(filled)))
    if len(filled) == len(cells):
        return vectors
    is_filled = pl.Series([cell is not None and len(cell) > 0 for cell in cells])
    return vectors.gather((is_filled.cum_sum().cast(pl.Int64) - 1).set(~is_filled, None))


def _is_sequence(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim > 0)


def _as_strings(cells: list[Any]) -> pl.Series:
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _flat(column: pl.Series) -> pl.Series:
    """The column in a type that every output format can hold."""
    dtype = column.dtype
    if dtype.is_numeric() or holds_number_lists(dtype):
        return column
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if dtype == pl.Object:
        return _objects(column.to_list())
    if dtype.is_nested() or dtype == pl.Binary:
        return _as_strings(column.to_list())
    if dtype in (pl.Categorical, pl.Enum, pl.Null, pl.Time):
        return column.cast(pl.String)
    return column


def _standard(column: pl.Series) -> pl.Series:
    """Every kind of number as Int64 or Float64."""
    if column.dtype.is_integer():
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == column.null_count() else column.cast(pl.String)
    return column.cast(pl.Float64) if column.dtype.is_numeric() else column


@dataclass(frozen=True, eq=False)
class FrameKind:
    """Gives results back as the kind of frame that came in."""

    original: Any = None  # a private copy of the caller's frame; None for a file or an array

    @classmethod
    def of(cls, data: Any) -> "FrameKind":
        if _is_pandas(data):
            frame = data.to_frame() if data.ndim == 1 else data
            # From version 3, pandas itself copies on the first write to either frame.
            return cls(frame.copy(deep=int(sys.modules["pandas"].__version__.split(".")[0]) < 3))
        if isinstance(data, pl.DataFrame):
            return cls(data.clone())
        pyarrow = sys.modules.get("pyarrow")
        return cls(data if pyarrow and isinstance(data, pyarrow.Table) else None)

    def convert(self, frame: pl.DataFrame) -> Any:
        if _is_pandas(self.original):
            return _to_pandas(frame)
        return frame if isinstance(self.original, pl.DataFrame | None) else frame.to_arrow()

    def with_columns(self, read: pl.DataFrame, added: pl.DataFrame) -> Any:
        """The caller's own frame, or else the one that was `read`, with the `added` columns."""
        frame = read if self.original is None else self.original
        taken = frame.column_names if hasattr(frame, "column_names") else map(str, frame.columns)
        added = renamed_apart(added, taken)
        if isinstance(frame, pl.DataFrame):
            return frame.hstack(added)
        if _is_pandas(frame):
            return frame.assign(**{name: each.array for name, each in _to_pandas(added).items()})
        for column in added:
            frame = frame.append_column(column.name, column.to_arrow())
        return frame


def _is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def _to_pandas(frame: pl.DataFrame) -> Any:
    """Polars' own conversion needs PyArrow, and turns integers with missing values into floats."""
    import pandas as pd

    def values(column: pl.Series) -> Any:
        if column.has_nulls() and (column.dtype.is_integer() or column.dtype == pl.Boolean):
            return pd.array(column.to_list(), "boolean" if column.dtype == pl.Boolean else "Int64")
        return column.to_numpy(writable=True)

    return pd.DataFrame({column.name: values(column) for column in frame})
