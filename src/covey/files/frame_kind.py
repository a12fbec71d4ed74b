"""Gives results back as the kind of frame that came in."""

import sys
from dataclasses import dataclass
from typing import Any

import polars as pl

from covey.files.table import unique_names


@dataclass(frozen=True, eq=False)
class FrameKind:
    """`original` is a private copy of the caller's frame, or None for a file or an array."""

    original: Any = None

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
        added = added.rename(
            dict(zip(added.columns, unique_names(added.columns, taken), strict=True))
        )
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
