"""Columns of numbers as NumPy blocks, so that a wide table costs no call for each column."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
import polars as pl

from covey.core.arrays import Floats, Ints
from covey.core.threads import map_blocks

Result = TypeVar("Result")

_BLOCK_CELLS = 2**18
_DIGITS = re.compile(r"\d+")


def as_block(frame: pl.DataFrame) -> Floats:
    """A new float64 array with a row for each column, and NaN for missing values."""
    values = frame.to_numpy(order="fortran", writable=True)
    return np.ascontiguousarray(values.T, np.float64)


def map_sorted(
    task: Callable[[Ints, Floats], Iterable[Result]], frame: pl.DataFrame
) -> list[Result]:
    """A result for each column, from `task(places, ordered)`.

    Each row of `ordered` holds the values of the column at one of `places`, ascending and without
    the missing ones. Sorting makes every result exactly the same in any order of the table's rows.
    """
    columns = frame.get_columns()
    present = frame.height - np.array([column.null_count() for column in columns])
    results: dict[int, Result] = {}

    def run(start: int, stop: int) -> None:
        block = as_block(pl.DataFrame(columns[start:stop]))
        block.sort()
        counts = present[start:stop]
        for count in np.unique(counts).tolist():
            alike = np.flatnonzero(counts == count)
            ordered = (block if len(alike) == len(block) else block[alike])[:, :count]
            results.update(zip((start + alike).tolist(), task(start + alike, ordered), strict=True))

    map_blocks(run, len(columns), max(1, _BLOCK_CELLS // max(frame.height, 1)))
    return [results[place] for place in range(len(columns))]


def numbered_series(names: Iterable[str]) -> list[list[str]]:
    """The names grouped where they differ only in their digits, as h00 and h01 do."""
    series: dict[str, list[str]] = {}
    for name in names:
        series.setdefault(_DIGITS.sub("0", name), []).append(name)
    return list(series.values())
