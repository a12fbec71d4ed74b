"""A table in partitions that have the same columns, and passes over them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import dask
import numpy as np
import polars as pl

from covey.core.arrays import Ints
from covey.core.locks import cached_property
from covey.core.threads import limit_threads
from covey.files.columns import Convention, type_columns
from covey.files.frames import read_frame
from covey.files.partitions.pieces import read_cells, reading
from covey.files.table import Table

_MOST_REMARKS = 5


@dataclass(frozen=True)
class Form:
    """What every partition is brought to."""

    name: str
    schema: pl.Schema
    convention: Convention

    def no_cells(self) -> pl.DataFrame:
        return pl.DataFrame(schema=self.schema)

    def table(self, cells: pl.DataFrame) -> Table:
        if self.convention.separator is None:
            return replace(read_frame(cells, self.convention.given), name=self.name)
        return replace(type_columns(cells, self.convention), name=self.name)


@dataclass(frozen=True)
class Partition:
    """What a task is given."""

    cells: pl.DataFrame
    start: int  # the position of its first row in the whole table
    form: Form

    @cached_property
    def table(self) -> Table:
        return self.form.table(self.cells)


@dataclass(frozen=True, eq=False)
class Partitions:
    """The partitions that have rows."""

    sources: list[Any]  # each a Piece, or a Delayed frame or array
    names: list[str]
    lengths: list[int]
    form: Form
    path: Path | None  # as the user gave it: a file, a folder or a pattern
    files: list[Path]
    encoding: str | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum([0, *self.lengths])

    @property
    def height(self) -> int:
        return int(self.starts[-1])

    def map(
        self, task: Callable[..., Any], *shared: Any, own: Mapping[int, Any] | None = None
    ) -> list[Any]:
        """A Delayed `task(partition, *shared)` for each partition.

        With `own`, only for those that it numbers, and each gets its entry as a last argument.
        Reading is part of the task, so no worker holds cells that wait for their turn.
        """
        run = dask.delayed(partial(_run, task, self.form, shared), name=task.__name__, pure=False)
        return [
            run(self.sources[n], self.names[n], int(self.starts[n]), *([own[n]] if own else []))
            for n in (range(len(self.sources)) if own is None else own)
        ]

    def gather(
        self, task: Callable[..., Any], *shared: Any, own: Mapping[int, Any] | None = None
    ) -> list[Any]:
        return list(dask.compute(*self.map(task, *shared, own=own), optimize_graph=False))

    def split(self, positions: Ints) -> dict[int, Ints]:
        """Ascending positions in the table as positions in each partition."""
        runs = np.split(positions, positions.searchsorted(self.starts[1:-1]))
        return {number: run - self.starts[number] for number, run in enumerate(runs)}

    def take(self, positions: Ints) -> pl.DataFrame:
        """The cells of the rows at ascending `positions`."""
        wanted = {number: run for number, run in self.split(positions).items() if len(run)}
        taken = map(pl.DataFrame.deserialize, self.gather(_take, own=wanted))
        return pl.concat([self.form.no_cells(), *taken], rechunk=True)

    def located(self, remarks: list[list[str]]) -> list[str]:
        """The first few of each partition's remarks, which count rows from its own first."""
        if len(remarks) == 1:
            return remarks[0]
        firsts: dict[str, str] = {}
        for name, start, own in zip(self.names, self.starts, remarks, strict=False):
            for remark in own:
                firsts.setdefault(remark, f"{name}, whose row 1 is row {start + 1:,}: {remark}")
        return first_few(list(firsts.values()))


def _run(
    task: Callable[..., Any], form: Form, shared: Any, source: Any, name: str, start: int, *own: Any
) -> Any:
    with reading(name):
        stored = read_cells(source).frame.collect()
        cells = pl.DataFrame([_cast(stored[column], kind) for column, kind in form.schema.items()])
    with limit_threads(1):  # Dask already runs a task on every core
        return task(Partition(cells, start, form), *shared, *own)


def _cast(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype == pl.String and dtype != pl.String:  # known to be numbers, or else gaps
        return column.str.strip_chars().cast(dtype, strict=False)
    return column.cast(dtype)


def _take(partition: Partition, positions: Ints) -> bytes:
    """As a frame, a few cells of text would keep the whole partition's text in memory."""
    return partition.cells[positions].serialize()


def first_few(remarks: list[str]) -> list[str]:
    remarks = list(dict.fromkeys(remarks))
    if (rest := len(remarks) - _MOST_REMARKS) > 1:
        return [*remarks[:_MOST_REMARKS], f"There are {rest:,} more such remarks on partitions."]
    return remarks
