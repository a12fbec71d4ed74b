"""A table as a source of partitions. A table in memory is a source with one partition."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.core.forks import refuse_after_fork
from covey.engines.choose import choose_engine
from covey.files.read import load_table
from covey.files.table import Table
from covey.files.write import write_all, write_labelled
from covey.files.write_xlsx import check_sheet_size

_USUAL_ADDED_COLUMNS = 8

Task = Callable[..., Any]
Writers = Mapping[Path, Callable[[Path], object]]


@dataclass(frozen=True)
class Partition:
    """A run of a source's rows."""

    table: Table
    start: int  # the position of its first row in the whole table


class Source(ABC):
    """Runs `task(partition, *shared)` on each partition, wherever that is held.

    `own` maps each partition's number to one more argument, which only its task receives.
    """

    path: Path | None  # as the user gave it: a file, a folder or a pattern
    files: list[Path]
    height: int
    warnings: tuple[str, ...]  # on reading, beyond those in each partition's own table
    engine: str
    rows_file: str  # what the labelled rows are called in a folder of results

    @abstractmethod
    def whole_table(self, most_rows: int) -> Table | None:
        """Every row, or None if they are held elsewhere and are more than `most_rows`."""

    @abstractmethod
    def some_rows(self, most_rows: int) -> Table:
        """Every row if they are in memory, or else a random sample of about `most_rows`."""

    @abstractmethod
    def with_table(self, table: Table) -> "Source":
        """A source on the same engine for a `table` that was made from these rows."""

    @abstractmethod
    def without_rows(self) -> Table:
        """Its columns alone."""

    @abstractmethod
    def check_fits_sheet(self) -> None:
        """Refuse a table whose labelled rows could not be written to a workbook."""

    @abstractmethod
    def as_array(self, values: np.ndarray) -> Any:
        """A value for each row, in the kind of array that `per_row` gives."""

    @abstractmethod
    def gather(self, task: Task, *shared: Any, own: Mapping[int, Any] | None = None) -> list[Any]:
        """Each partition's result, in order."""

    @abstractmethod
    def per_row(self, task: Task, *shared: Any, own: Mapping[int, Any] | None = None) -> Any:
        """One array of the integers that the task gives for each row. On Dask it is lazy."""

    @abstractmethod
    def write(
        self,
        path: Path,
        task: Task,
        *shared: Any,
        own: Mapping[int, Any] | None = None,
        others: Writers | None = None,
        inputs: Iterable[Path | None] = (),
    ) -> list[Any]:
        """Write every row with added columns, and the `others` files: all of them, or none.

        The task returns the columns to add and a small result, which is passed back. None of the
        source's files, and none of the `inputs`, is overwritten.
        """

    def locate_warnings(self, warnings: list[list[str]]) -> list[str]:
        """One list from each partition's warnings."""
        return warnings[0]


class LocalSource(Source):
    warnings = ()
    engine = "local"
    rows_file = "clusters.csv"

    def __init__(self, table: Table) -> None:
        self.table, self.path, self.height = table, table.path, table.frame.height
        self.files = [] if table.path is None else [table.path]

    def whole_table(self, most_rows: int) -> Table:
        return self.table

    def some_rows(self, most_rows: int) -> Table:
        return self.table

    def with_table(self, table: Table) -> Source:
        return LocalSource(table)

    def without_rows(self) -> Table:
        empty = self.table.frame.clear()
        return replace(self.table, frame=empty, cells=partial(iter, [empty]), ambiguous={})

    def check_fits_sheet(self) -> None:
        check_sheet_size(self.height, self.table.frame.width + _USUAL_ADDED_COLUMNS)

    def as_array(self, values: np.ndarray) -> Any:
        return values

    def gather(self, task: Task, *shared: Any, own: Mapping[int, Any] | None = None) -> list[Any]:
        return [task(Partition(self.table, 0), *shared, *([own[0]] if own else []))]

    def per_row(self, task: Task, *shared: Any, own: Mapping[int, Any] | None = None) -> Any:
        return np.asarray(self.gather(task, *shared, own=own)[0])

    def write(
        self,
        path: Path,
        task: Task,
        *shared: Any,
        own: Mapping[int, Any] | None = None,
        others: Writers | None = None,
        inputs: Iterable[Path | None] = (),
    ) -> list[Any]:
        [(added, result)] = self.gather(task, *shared, own=own)
        added = pl.DataFrame([_shortened(column) for column in added])
        rows = {path: lambda draft: write_labelled(draft, self.table, added)}
        write_all({**rows, **(others or {})}, [*self.files, *inputs])
        return [result]


def open_source(data: Any, engine: str | None = None, **reading: str | None) -> Source:
    """A file, frame or array; on Dask, also a folder, a pattern or a Dask collection."""
    if choose_engine(data, engine) != "dask":
        return LocalSource(load_table(data, **reading))
    refuse_after_fork("The Dask engine")
    from covey.files.partitions.opening import open_partitions

    return open_partitions(data, **reading)


def _shortened(column: pl.Series) -> pl.Series:
    """Seven digits of a score are plenty to read, and halve the text to write."""
    if column.dtype != pl.Float64:
        return column
    largest = column.abs().max()
    fits_float32 = isinstance(largest, float) and 1e-30 < largest < 1e30
    return column.cast(pl.Float32) if fits_float32 else column
