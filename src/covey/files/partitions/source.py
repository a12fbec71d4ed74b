"""A source whose partitions are read by Dask's workers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import polars as pl

from covey.core.arrays import Ints
from covey.core.errors import CoveyError
from covey.core.locks import cached_property
from covey.core.threads import limit_threads
from covey.files.columns import Convention, type_columns
from covey.files.frames import read_frame
from covey.files.partitions.pieces import even_spans, read_cells, reading
from covey.files.partitions.write import part_paths, replacing, write_part
from covey.files.source import Source, Task, Writers
from covey.files.table import Table
from covey.files.write import write_all

_MOST_WARNINGS = 5
_FIRST_ROWS = 2000


@dataclass(frozen=True)
class CommonSchema:
    """The columns that every partition is cast to, and how their numbers are written."""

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
class WorkerPartition:
    """A Partition that parses its cells only if the task asks for its table."""

    cells: pl.DataFrame
    start: int
    common: CommonSchema

    @cached_property
    def table(self) -> Table:
        return self.common.table(self.cells)


@dataclass(eq=False)
class DaskSource(Source):
    """Holds only the partitions that have rows."""

    pieces: list[Any]  # each a Piece of a file, or a Delayed frame or array
    names: list[str]
    lengths: list[int]
    common: CommonSchema
    path: Path | None
    files: list[Path]
    encoding: str | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    engine = "dask"
    rows_file = "clusters.parquet"

    def __post_init__(self) -> None:
        self.starts: Ints = np.cumsum([0, *self.lengths])
        self.height = int(self.starts[-1])

    def whole_table(self, most_rows: int) -> Table | None:
        if self.height > most_rows:
            return None
        table = self.table_of(self.take(np.arange(self.height)))
        return replace(table, warnings=(*self.warnings, *table.warnings))

    def some_rows(self, most_rows: int) -> Table:
        """Its `runs` are the first rows, since a random sample holds few neighbouring ones."""
        drawn = np.random.default_rng(0).choice(self.height, min(most_rows, self.height), False)
        first = np.arange(min(_FIRST_ROWS, self.height))
        table = self.table_of(self.take(np.union1d(drawn, first)))
        return replace(table, runs=table.frame[: len(first)])

    def with_table(self, table: Table) -> Source:
        spans = even_spans(*table.frame.shape)
        return replace(
            self,
            pieces=[dask.delayed(table.frame[a:b], traverse=False) for a, b in spans],
            names=[f"partition {number}" for number in range(len(spans))],
            lengths=[stop - start for start, stop in spans],
            common=CommonSchema(table.name, table.frame.schema, Convention(None)),
            notes=table.notes,
            warnings=table.warnings,
        )

    def without_rows(self) -> Table:
        return self.table_of(self.common.no_cells())

    def check_fits_sheet(self) -> None:
        raise CoveyError("The Dask engine cannot take --xlsx. Leave one of the two out.")

    def as_array(self, values: np.ndarray) -> Any:
        return da.from_array(values, chunks=(tuple(self.lengths),))

    def table_of(self, cells: pl.DataFrame) -> Table:
        """Cells from `take`, parsed."""
        table = self.common.table(cells)
        notes = (*self.notes, *table.notes)
        return replace(table, path=self.path, encoding=self.encoding, notes=notes)

    def map(self, task: Task, *shared: Any, own: Mapping[int, Any] | None = None) -> list[Any]:
        """A Delayed result for each partition, or for each one that `own` names.

        Reading is part of the task, so no worker holds cells that wait for their turn.
        """
        bound = partial(_run, task, self.common, shared)
        run = dask.delayed(bound, name=task.__name__, pure=False)
        return [
            run(self.pieces[n], self.names[n], int(self.starts[n]), *([own[n]] if own else []))
            for n in (range(len(self.pieces)) if own is None else own)
        ]

    def gather(self, task: Task, *shared: Any, own: Mapping[int, Any] | None = None) -> list[Any]:
        return list(dask.compute(*self.map(task, *shared, own=own), optimize_graph=False))

    def per_row(self, task: Task, *shared: Any, own: Mapping[int, Any] | None = None) -> Any:
        blocks = zip(self.map(task, *shared, own=own), self.lengths, strict=True)
        return da.concatenate([da.from_delayed(block, (n,), np.int64) for block, n in blocks])

    def matrix(self, task: Task, *shared: Any, lengths: Sequence[int], width: int) -> Any:
        """One lazy matrix of the blocks that the task gives, which have `lengths` rows."""
        blocks = zip(self.map(task, *shared), lengths, strict=True)
        return da.concatenate([da.from_delayed(b, (n, width), float) for b, n in blocks if n])

    def write(
        self,
        path: Path,
        task: Task,
        *shared: Any,
        own: Mapping[int, Any] | None = None,
        others: Writers | None = None,
        inputs: Iterable[Path | None] = (),
    ) -> list[Any]:
        inputs = [*self.files, *inputs]
        with replacing(path, inputs, alongside=partial(write_all, others or {}, inputs)) as draft:
            paths = part_paths(draft, len(self.lengths))
            targets = {n: (part, *([own[n]] if own else [])) for n, part in enumerate(paths)}
            results = self.gather(_write, task, shared, own=targets)
            if not all(part.exists() for part in paths):
                raise CoveyError(f"The Dask workers do not share {str(path.parent)!r} with you.")
        return results

    def split(self, positions: Ints) -> dict[int, Ints]:
        """Ascending positions in the table as positions in each partition."""
        runs = np.split(positions, positions.searchsorted(self.starts[1:-1]))
        return {number: run - self.starts[number] for number, run in enumerate(runs)}

    def take(self, positions: Ints) -> pl.DataFrame:
        """The cells of the rows at ascending `positions`."""
        wanted = {number: run for number, run in self.split(positions).items() if len(run)}
        taken = map(pl.DataFrame.deserialize, self.gather(_take, own=wanted))
        return pl.concat([self.common.no_cells(), *taken], rechunk=True)

    def locate_warnings(self, warnings: list[list[str]]) -> list[str]:
        """Each partition counts rows from its own first, so a warning says where that is."""
        if len(warnings) == 1:
            return warnings[0]
        located: dict[str, str] = {}
        for name, start, own in zip(self.names, self.starts, warnings, strict=False):
            for warning in own:
                located.setdefault(warning, f"{name}, whose row 1 is row {start + 1:,}: {warning}")
        return first_few(list(located.values()))


def _run(
    task: Task, common: CommonSchema, shared: Any, piece: Any, name: str, start: int, *own: Any
) -> Any:
    with reading(name):
        stored = read_cells(piece).frame.collect()
        cells = pl.DataFrame([_cast(stored[name], kind) for name, kind in common.schema.items()])
    with limit_threads(1):  # Dask already runs a task on every core
        return task(WorkerPartition(cells, start, common), *shared, *own)


def _cast(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype == pl.String and dtype != pl.String:  # each cell is a number or is missing
        return column.str.strip_chars().cast(dtype, strict=False)
    return column.cast(dtype)


def _take(partition: WorkerPartition, positions: Ints) -> bytes:
    """As a frame, a few cells of text would keep the whole partition's text in memory."""
    return partition.cells[positions].serialize()


def _write(partition: WorkerPartition, task: Task, shared: Any, target: Any) -> Any:
    path, *own = target
    added, result = task(partition, *shared, *own)
    write_part(path, partition.cells, added)
    return result


def first_few(messages: list[str]) -> list[str]:
    messages = list(dict.fromkeys(messages))
    if (rest := len(messages) - _MOST_WARNINGS) > 1:
        return [
            *messages[:_MOST_WARNINGS],
            f"There are {rest:,} more such messages, about other partitions.",
        ]
    return messages
