"""Columns of numbers as NumPy arrays, in blocks so that a wide table costs few calls."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
import polars as pl

from covey.core.arrays import Floats, Ints
from covey.core.threads import map_blocks

Result = TypeVar("Result")

_BLOCK_CELLS = 2**18


def as_block(frame: pl.DataFrame) -> Floats:
    """A new float64 array with a row for each column, and NaN for missing values."""
    values = frame.to_numpy(order="fortran", writable=True)
    return np.ascontiguousarray(values.T, np.float64)


def map_sorted(
    task: Callable[[Ints, Floats], Iterable[Result]], frame: pl.DataFrame
) -> list[Result]:
    """A result for each column, from `task(indices, ordered)`.

    Each row of `ordered` holds the values of the column at one of `indices`, ascending and without
    the missing ones. Sorting makes every result exactly the same in any order of the table's rows.
    """
    columns = frame.get_columns()
    present = frame.height - np.array([column.null_count() for column in columns])
    results: dict[int, Result] = {}

    def run(start: int, stop: int) -> None:
        # Integers sort faster before they become floats.
        block = pl.DataFrame(columns[start:stop]).to_numpy(order="fortran", writable=True).T
        block.sort()
        block = np.ascontiguousarray(block, np.float64)
        counts = present[start:stop]
        for count in np.unique(counts).tolist():
            alike = np.flatnonzero(counts == count)
            ordered = (block if len(alike) == len(block) else block[alike])[:, :count]
            results.update(zip((start + alike).tolist(), task(start + alike, ordered), strict=True))

    map_blocks(run, len(columns), max(1, _BLOCK_CELLS // max(frame.height, 1)))
    return [results[index] for index in range(len(columns))]


def extremes(column: pl.Series) -> tuple[float, float]:
    """The least and the greatest value, or zeros if there are none."""
    return float(column.min() or 0), float(column.max() or 0)  # type: ignore[arg-type]


def present_values(column: pl.Series) -> Floats:
    return (column.drop_nulls() if column.has_nulls() else column).cast(pl.Float64).to_numpy()
