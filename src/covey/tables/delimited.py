"""Reads CSV and its relatives. The first block shows the layout, and Polars parses the rest."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path

import polars as pl

from covey.compute.memory import require_memory
from covey.errors import CoveyError
from covey.tables.columns import Convention, settles_point, type_columns
from covey.tables.layout import Remarks, drop_filler, drop_footer, find_layout
from covey.tables.numbers import has_content, plain_numbers
from covey.tables.records import SEPARATORS, sniff
from covey.tables.table import (
    MOST_GRID_CELLS,
    MOST_TEXT_BYTES,
    Table,
    check_extent,
    check_unpacked,
    is_made_up,
    quoted,
)
from covey.tables.text import FIRST_BLOCK_BYTES, Block, TextFile, count_bytes

_NOT_A_TABLE = re.compile(rb'\s*(?:<[!?]|<html|<table|[\[{]\s*["\[{]\s*["\d\n]|\{\s*"|%PDF)', re.I)


def read_delimited(path: Path, encoding: str | None, decimal: str | None) -> Table:
    stamp = _stamp(path)
    check_unpacked(stamp[0], stamp[0], MOST_TEXT_BYTES, path.name)
    text = TextFile(path, encoding)
    blocks = text.blocks()
    file = _Delimited(text.name, *next(blocks), decimal)
    cells = file.read(blocks)
    in_use = [c.name for c in cells if not is_made_up(c.name) or has_content(c)]
    table = type_columns(cells[in_use], file.convention)
    frame = table.frame

    def read_again() -> Iterator[pl.DataFrame]:
        if _stamp(path) != stamp:  # the same numbers, though not always spelled the same
            return iter([frame])
        bodies = file.bodies(islice(text.blocks(), 1, None), file.head.schema)
        return (body[in_use] for body in chain([file.head], bodies))

    how = f"Read as {text.encoding} text, separated by {SEPARATORS[file.dialect.separator]}."
    return replace(
        table,
        cells=table.cells if file.is_small else read_again,
        encoding=text.encoding,
        notes=(how, *file.layout.notes, *file.footer.notes, *table.notes),
        warnings=(*file.layout.warnings, *file.footer.warnings, *table.warnings),
    )


class _Delimited:
    """A file's layout and first rows, as its first block shows them."""

    def __init__(self, name: str, block: bytes, is_small: bool, decimal: str | None) -> None:
        if not block.strip():
            raise CoveyError(f"{name} is empty.")
        if _NOT_A_TABLE.match(block):
            raise CoveyError(
                f"{name} starts with {quoted([block[:20].decode(errors='replace')])}, so it is a "
                "web page, XML, JSON or PDF. Save the table as CSV or xlsx."
            )
        self.name, self.is_small, self.footer = name, is_small, Remarks()
        self.dialect = sniff(block.decode())
        self.convention = Convention(decimal, self.dialect.separator)
        rows = self._split(block)
        lengths = Counter(len(row) for row in rows if any(row))
        usual = max(lengths, key=lambda length: (length * lengths[length], -length), default=1)
        grid = self._grid(rows, usual)
        layout = find_layout(grid)
        named = [place for place, name in enumerate(layout.names, 1) if not is_made_up(name)]
        self.width = max([usual, *named])
        self.names = layout.names[: self.width]
        self.layout = replace(layout, numeric=layout.numeric[: self.width])
        self.head = self._trim(grid.slice(layout.start), is_small)

    def read(self, blocks: Iterator[Block]) -> pl.DataFrame:
        """All the data rows. A column stays text unless it is plain numbers in every block."""
        if self.is_small:
            return self.head
        is_settled = settles_point(self.head, self.convention)
        head = _parse_plain(self.head, self.names, is_settled)
        plain = [column.name for column in head if column.dtype != pl.String]
        rest = [_parse_plain(body, plain, is_settled) for body in self.bodies(blocks, head.schema)]
        spoiled = [name for name in plain if any(body[name].dtype == pl.String for body in rest)]
        head = head.with_columns([self.head[name] for name in spoiled]) if spoiled else head
        return pl.concat([head, *rest], how="vertical_relaxed", rechunk=False)

    def bodies(self, blocks: Iterator[Block], expected: pl.Schema) -> Iterator[pl.DataFrame]:
        """The data rows of later blocks, in the `expected` types where they allow it."""
        schema = dict(expected)
        for block, is_last in _read_ahead(blocks):
            require_memory(16 * len(block), f"Reading on in {self.name}", "Use --engine dask.")
            # Only the very end can hold footnotes, which Polars cannot take for numbers.
            block, tail = _split_tail(block) if is_last else (block, b"")
            grid = self._parse(block, schema)
            body = self._trim(self._cells(block) if grid is None else grid)
            if grid is None:  # from now on, the columns that stopped Polars are read as text
                schema |= {c.name: c.dtype for c in body if not _casts(c, schema[c.name])}
            yield body
            if tail:
                yield self._trim(self._cells(tail), is_end=True)

    def _parse(self, block: bytes, schema: dict[str, pl.DataType]) -> pl.DataFrame | None:
        """The block as Polars reads it, unless it is too irregular for that."""
        separator = self.dialect.separator
        if separator == " " and (b"  " in block or b"\t" in block):
            return None
        if len(block) * self.width > MOST_GRID_CELLS:
            check_extent(count_bytes(block, b"\n"), self.width, self.name)
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(block, has_header=False, separator=separator, schema=schema)
        return None

    def _cells(self, block: bytes) -> pl.DataFrame:
        grid = self._parse(block, dict.fromkeys(self.names, pl.String()))
        return self._grid(self._split(block), self.width) if grid is None else grid

    def _split(self, block: bytes) -> list[list[str]]:
        try:
            return self.dialect.split(block.decode())
        except csv.Error as error:
            raise CoveyError(f"{self.name} cannot be read as a table: {error}.") from None

    def _grid(self, rows: list[list[str]], width: int) -> pl.DataFrame:
        """Rows as columns of text, with null past the end of a short row."""
        if self.dialect.separator == "\t":  # some people press Tab twice to line a number up
            rows = [
                [*filter(None, row)] if len(row) > width == len(row) - row.count("") else row
                for row in rows
            ]
        width = max(width, max(map(len, rows), default=0))
        check_extent(len(rows), width, self.name)
        columns = list(zip_longest(*rows))
        columns += [(None,) * len(rows)] * (width - len(columns))
        return pl.DataFrame([pl.Series(str(i), c, pl.String) for i, c in enumerate(columns)])

    def _trim(self, grid: pl.DataFrame, is_end: bool = False) -> pl.DataFrame:
        """The grid's data rows, in the table's own columns."""
        if is_end:
            grid, self.footer = drop_footer(grid, self.layout)
        if grid.width > self.width:
            beyond = pl.nth(range(self.width, grid.width)).str.strip_chars() != ""
            long = grid.filter(pl.any_horizontal(beyond), ~pl.first().str.starts_with("#"))
            if len(long):
                cells, separator = [c for c in long.row(0) if c is not None], self.dialect.separator
                raise CoveyError(
                    f"In {self.name}, the line {quoted([separator.join(cells)])} has {len(cells)} "
                    f"cells, and the table has {self.width} columns. Put quotes around any cell "
                    f"that holds {SEPARATORS[separator]}."
                )
        return drop_filler(pl.DataFrame(dict(zip(self.names, grid, strict=False))), self.layout)


def _read_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """Fetches, unpacks and decodes the next block while Polars parses this one."""
    with ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(next, blocks, None)
        while (block := ahead.result()) is not None:
            ahead = reader.submit(next, blocks, None)
            yield block


def _split_tail(block: bytes) -> tuple[bytes, bytes]:
    cut = block.rfind(b"\n", 0, max(0, len(block) - FIRST_BLOCK_BYTES)) + 1
    if block.count(b'"', cut) % 2:
        cut = 0
    return block[:cut], block[cut:]


def _casts(cells: pl.Series, dtype: pl.DataType) -> bool:
    cells = cells.filter(cells != "")
    return not cells.cast(dtype, strict=False).has_nulls()


def _parse_plain(body: pl.DataFrame, names: list[str], point_is_settled: bool) -> pl.DataFrame:
    texts = (body[name] for name in names if body[name].dtype == pl.String)
    parsed = (plain_numbers(cells, point_is_settled=point_is_settled) for cells in texts)
    columns = [column for column in parsed if column is not None]
    return body.with_columns(columns) if columns else body


def _stamp(path: Path) -> tuple[int, int]:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return -1, -1
