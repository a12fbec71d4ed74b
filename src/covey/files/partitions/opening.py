"""Opens files or a Dask collection as partitions, and finds the columns that they share."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dask
import polars as pl

from covey.core.errors import CoveyError
from covey.core.parameters import user_path
from covey.core.words import quoted
from covey.engines.dask.source import collection_partitions
from covey.files.columns import Convention, shown_decimal_mark
from covey.files.layout import Messages
from covey.files.numbers import has_content, plain_numbers
from covey.files.partitions.files import find_files
from covey.files.partitions.pieces import even_spans, read_cells, reading, split_file
from covey.files.partitions.source import CommonSchema, DaskSource, first_few
from covey.files.read import decimal_mark, load_table
from covey.files.table import is_default_name


@dataclass(frozen=True)
class _Contents:
    """What a worker finds in one partition."""

    length: int
    schema: pl.Schema  # for text, with the types that lose nothing of this partition's cells
    separator: str | None = None
    encoding: str | None = None
    messages: Messages = field(default_factory=Messages)


def open_partitions(
    data: Any, sheet: str | None = None, encoding: str | None = None, decimal: str | None = None
) -> DaskSource:
    """Files, a Dask collection, or a table in memory. Refuses partitions whose columns differ."""
    if sheet is not None:
        raise CoveyError(f"The Dask engine reads no workbooks, so it has no sheet {sheet!r}.")
    mark, path, files, name = decimal_mark(decimal), None, {}, "the table"
    if isinstance(data, str | os.PathLike):
        files, path = find_files(data), user_path(data).absolute()
        name = os.path.join(*path.parts[-1 if path.exists() else -2 :])  # noqa: PTH118
        plans = [dask.delayed(split_file)(*file, encoding, mark) for file in files.items()]
        sources = [piece for pieces in dask.compute(*plans) for piece in pieces]
        root = Path(os.path.commonpath([file.parent for file in files]))
        names = [str(piece.path.relative_to(root)) for piece in sources]
    else:
        sources = _delayed_partitions(data)
        names = [f"partition {number}" for number in range(len(sources))]
    contents = dask.compute(*map(dask.delayed(_inspect), sources, names))
    held = [number for number, each in enumerate(contents) if each.length]
    if not held:
        raise CoveyError(f"There are no rows of data in {name}.")
    sources, names = [sources[n] for n in held], [names[n] for n in held]
    contents = [contents[n] for n in held]
    separator = contents[0].separator if all(each.separator for each in contents) else None
    return DaskSource(
        sources,
        names,
        [each.length for each in contents],
        CommonSchema(name, _common_schema(contents, names), Convention(mark, separator)),
        path,
        list(files),
        contents[0].encoding,
        tuple(first_few([note for each in contents for note in each.messages.notes])),
        tuple(first_few([warning for each in contents for warning in each.messages.warnings])),
    )


def _delayed_partitions(data: Any) -> list[Any]:
    if not dask.is_dask_collection(data):
        cells = pl.concat(load_table(data).cells())
        return [dask.delayed(cells[a:b], traverse=False) for a, b in even_spans(*cells.shape)]
    if getattr(data, "ndim", None) not in (1, 2):
        raise CoveyError(f"Expected a Dask frame or 2-D array, not {data!r:.60}.")
    return collection_partitions(data)


def _inspect(source: Any, name: str) -> _Contents:
    with reading(name):
        cells = read_cells(source)
        if (file := cells.file) is None:
            return _Contents(
                cells.frame.select(pl.len()).collect().item(), cells.frame.collect_schema()
            )
        frame = cells.frame.collect()
        is_settled = shown_decimal_mark(file.head, file.convention) == "."
        schema = pl.Schema({column.name: _lossless_type(column, is_settled) for column in frame})
    messages = file.messages(cells.encoding)
    return _Contents(frame.height, schema, file.dialect.separator, cells.encoding, messages)


def _lossless_type(cells: pl.Series, point_is_settled: bool) -> pl.DataType:
    if not has_content(cells):
        return pl.Null()
    numbers = plain_numbers(cells, point_is_settled=point_is_settled)
    return pl.String() if numbers is None else numbers.dtype


def _common_schema(contents: list[_Contents], names: list[str]) -> pl.Schema:
    """The first partition's columns, each in a type that holds every partition's values."""
    schemas = [each.schema for each in contents]
    # A separator at the end of each line makes a column that has no name and no cells.
    columns = [
        [n for n in each if each[n] != pl.Null or not is_default_name(n)] for each in schemas
    ]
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
