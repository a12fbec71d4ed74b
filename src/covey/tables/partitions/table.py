"""A table in partitions that have the same columns, and passes over them."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import dask
import numpy as np
import polars as pl

from covey.arrays import Ints
from covey.compute.threads import limit_threads
from covey.engines.dask.source import row_blocks
from covey.errors import CoveyError
from covey.tables.columns import Convention, type_columns
from covey.tables.frames import read_frame
from covey.tables.numbers import has_content, plain_numbers
from covey.tables.partitions.files import find_files
from covey.tables.partitions.pieces import Cells, Piece, even_spans, reading, split_file
from covey.tables.read import decimal_mark, load_table
from covey.tables.table import Table, is_made_up
from covey.words import quoted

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


@dataclass(frozen=True)
class _Outline:
    length: int
    schema: pl.Schema  # for text, with the types that lose nothing of this partition's cells
    cells: Cells  # but none of the rows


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
        return _first_few(list(firsts.values()))


def open_partitions(
    data: Any, sheet: str | None = None, encoding: str | None = None, decimal: str | None = None
) -> Partitions:
    """Files, a Dask collection, or a table in memory. Refuses partitions whose columns differ."""
    if sheet is not None:
        raise CoveyError(f"The Dask engine reads no workbooks, so it has no sheet {sheet!r}.")
    mark, path, files, name = decimal_mark(decimal), None, {}, "the table"
    if isinstance(data, str | os.PathLike):
        files, path = find_files(data), Path(data).expanduser().absolute()
        name = os.path.join(*path.parts[-1 if path.exists() else -2 :])  # noqa: PTH118
        plans = [dask.delayed(split_file)(*file, encoding, mark) for file in files.items()]
        sources = [piece for pieces in dask.compute(*plans) for piece in pieces]
        root = Path(os.path.commonpath([file.parent for file in files]))
        names = [str(piece.path.relative_to(root)) for piece in sources]
    else:
        sources = _delayed_partitions(data)
        names = [f"partition {number}" for number in range(len(sources))]
    outlines = dask.compute(*map(dask.delayed(_outline), sources, names))
    held = [number for number, outline in enumerate(outlines) if outline.length]
    if not held:
        raise CoveyError(f"There are no rows of data in {name}.")
    sources, names = [sources[n] for n in held], [names[n] for n in held]
    outlines = [outlines[n] for n in held]
    read = [outline.cells for outline in outlines]
    separator = read[0].separator if all(cells.separator for cells in read) else None
    return Partitions(
        sources,
        names,
        [outline.length for outline in outlines],
        Form(name, _common_schema(outlines, names), Convention(mark, separator)),
        path,
        list(files),
        read[0].encoding,
        tuple(_first_few([note for cells in read for note in cells.remarks.notes])),
        tuple(_first_few([warning for cells in read for warning in cells.remarks.warnings])),
    )


def _delayed_partitions(data: Any) -> list[Any]:
    if not dask.is_dask_collection(data):
        cells = pl.concat(load_table(data).cells())
        return [dask.delayed(cells[a:b], traverse=False) for a, b in even_spans(*cells.shape)]
    if getattr(data, "ndim", None) not in (1, 2):
        raise CoveyError(f"Expected a Dask frame or 2-D array, not {data!r:.60}.")
    if hasattr(data, "rechunk"):
        return row_blocks(data)
    return (data if data.ndim == 2 else data.to_frame()).to_delayed()


def _cells_of(source: Any) -> Cells:
    if isinstance(source, Piece):
        return source.read()
    if isinstance(source, pl.DataFrame):
        return Cells(source.lazy())
    if isinstance(source, np.ndarray):
        return Cells(next(read_frame(source, None).cells()).lazy())
    is_named = any(name is not None and name not in source for name in source.index.names)
    frame = (source.reset_index() if is_named else source).rename(columns=str)
    try:
        return Cells(pl.from_pandas(frame).lazy())
    except (TypeError, ValueError) as error:
        raise CoveyError(f"A partition cannot be made into a table: {error}") from None


def _outline(source: Any, name: str) -> _Outline:
    with reading(name):
        cells = _cells_of(source)
        length, schema = cells.frame.select(pl.len()).collect().item(), cells.frame.collect_schema()
        if cells.separator is not None:
            frame, is_settled = cells.frame.collect(), cells.settles_point()
            schema = pl.Schema({c.name: _lossless_type(c, is_settled) for c in frame})
    return _Outline(length, schema, replace(cells, frame=pl.LazyFrame(), settles_point=bool))


def _lossless_type(cells: pl.Series, point_is_settled: bool) -> pl.DataType:
    if not has_content(cells):
        return pl.Null()
    numbers = plain_numbers(cells, point_is_settled=point_is_settled)
    return pl.String() if numbers is None else numbers.dtype


def _common_schema(outlines: list[_Outline], names: list[str]) -> pl.Schema:
    """The first partition's columns, each in a type that holds every partition's values."""
    schemas = [outline.schema for outline in outlines]
    # A separator at the end of each line makes a column that has no name and no cells.
    columns = [[n for n in each if each[n] != pl.Null or not is_made_up(n)] for each in schemas]
    common = pl.DataFrame(schema={name: schemas[0][name] for name in columns[0]})
    for name, own, schema in zip(names, columns, schemas, strict=True):
        lacks = [column for column in common.columns if column not in schema]
        adds = [column for column in own if column not in common.columns]
        if lacks or adds:
            faults = [f"{verb} {quoted(c)}" for verb, c in (("lacks", lacks), ("adds", adds)) if c]
            raise CoveyError(
                f"The partitions' columns differ: beside {names[0]}, {name} "
                f"{' and '.join(faults)}. Give every partition the same columns."
            )
        for column in common.columns:
            if schema[column] != common.schema[column]:
                common = common.with_columns(_widened(common[column], schema[column], name))
    return common.schema


def _widened(column: pl.Series, dtype: pl.DataType, name: str) -> pl.Series:
    kinds = column.dtype, dtype
    # Polars would even join a number to a date or a list.
    families = {(kind.is_temporal(), kind.is_nested()) for kind in kinds if kind != pl.Null}
    with suppress(pl.exceptions.PolarsError):
        if len(families) == 1:
            frames = [pl.DataFrame(schema={column.name: kind}) for kind in kinds]
            return pl.concat(frames, how="vertical_relaxed").to_series()
    raise CoveyError(
        f"The partitions' columns differ: {column.name!r} holds {dtype} in {name}, but "
        f"{column.dtype} before it. Give it one type."
    )


def _run(
    task: Callable[..., Any], form: Form, shared: Any, source: Any, name: str, start: int, *own: Any
) -> Any:
    with reading(name):
        stored = _cells_of(source).frame.collect()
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


def _first_few(remarks: list[str]) -> list[str]:
    remarks = list(dict.fromkeys(remarks))
    if (rest := len(remarks) - _MOST_REMARKS) > 1:
        return [*remarks[:_MOST_REMARKS], f"There are {rest:,} more such remarks on partitions."]
    return remarks
