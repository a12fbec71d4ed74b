"""Reads CSV and its relatives. The first block shows the layout, and the rest follow it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, compress, islice
from pathlib import Path

import numpy as np
import polars as pl

from covey.core.errors import CoveyError
from covey.core.memory import require_memory
from covey.core.words import quoted
from covey.files.columns import Convention, shown_decimal_mark
from covey.files.dialect import SEPARATORS, Records, contains, csv_lines, sniff
from covey.files.layout import (
    Messages,
    blank_rows,
    drop_filler,
    drop_footer,
    find_layout,
    finish_table,
    may_have_footer,
)
from covey.files.numbers import are_missing, has_content, plain_columns
from covey.files.overlap import overlapped
from covey.files.table import (
    Table,
    any_cell,
    check_extent,
    is_default_name,
    map_cells,
    replace_columns,
    text_columns,
)
from covey.files.text import CHUNK_BYTES, Block, TextFile, last_record_end

Types = dict[str, pl.DataType]

_LONG_BLOCK_BYTES = 2**23  # such blocks are parsed one at a time, to save memory
_LINE_PROBE = 1009  # lines are counted in one byte of so many
_THOUSANDS_POINT = r"\.[0-9]{3}(?:[^0-9]|$)"
_NOT_A_TABLE = re.compile(rb'\s*(?:<[!?]|<html|<table|[\[{]\s*["\[{]\s*["\d\n]|\{\s*")', re.I)


def read_delimited(text: TextFile, blocks: Iterator[Block], decimal: str | None) -> Table:
    """The table in `text`, whose `blocks` have not been consumed."""
    stamp = file_stamp(text.path)
    file = Delimited(text.name, *next(blocks), decimal)
    cells = file.read(text, blocks)
    if empty := [n for n in cells.columns if is_default_name(n) and not has_content(cells[n])]:
        cells = cells.drop(empty)
    table = finish_table(cells, file.convention, file.messages(text.encoding))
    again = table.cells if file.is_small else FileCells(text, file, table.frame, stamp)
    return replace(table, cells=again, encoding=text.encoding)


@dataclass(frozen=True)
class FileCells:
    """The cells of a large file, which are read again when needed rather than kept in memory."""

    text: TextFile
    file: "Delimited"
    frame: pl.DataFrame
    stamp: tuple[int, int]

    def __call__(self) -> Iterator[pl.DataFrame]:
        if file_stamp(self.text.path) != self.stamp:
            return iter([self.frame])  # the same numbers, though not always spelled the same
        unused = set(self.file.names) - set(self.frame.columns)
        return (body.drop(unused) if unused else body for body in self.file.as_text(self.text))

    def lines_or_cells(self) -> Iterator[pl.Series | pl.DataFrame]:
        """The same rows, but as whole lines wherever they are standard CSV already."""
        file = self.file
        is_csv = file.dialect.separator == "," and file.width == self.frame.width > 1
        if not is_csv or file.has_filler or file_stamp(self.text.path) != self.stamp:
            yield from self()
            return

        def copy(block: Block) -> pl.Series | pl.DataFrame:
            content, is_end = block
            lines = None if is_end and file.has_footer else csv_lines(content, file.width)
            return file.body(content, file.text_types, is_end) if lines is None else lines

        blocks = self.text.blocks(lengthen=False)
        lines = csv_lines(next(blocks)[0], file.width)
        if lines is not None and len(lines) == file.layout.start + file.head.height:
            yield lines[file.layout.start :]
        else:
            yield file.head
        yield from overlapped(copy, _with_tail(blocks), _is_long)


class Delimited:
    """A file's layout and first rows, as its first block shows them."""

    def __init__(self, name: str, block: bytes, is_small: bool, decimal: str | None) -> None:
        if not block.strip():
            raise CoveyError(f"{name} is empty.")
        if _NOT_A_TABLE.match(block):
            raise CoveyError(
                f"{name} starts with {quoted([block[:20].decode(errors='replace')])}, so it is a "
                "web page, XML or a JSON document. Save the table as CSV, xlsx or Parquet."
            )
        self.name, self.is_small, self.footer = name, is_small, Messages()
        # The head is the first block, and the tail is the last few lines.
        self.has_filler = False  # blank rows or repeated headers, between the head and the tail
        self.has_footer = False  # any line of the tail that is not data
        self.dialect = sniff(block.decode())
        self.convention = Convention(decimal, self.dialect.separator)
        records = self.dialect.split(block)
        # The usual length is that of the rows which hold the most cells between them.
        row_counts = np.bincount(records.lengths[records.filled_counts() > 0], minlength=1)
        usual = max(1, int(np.argmax(row_counts * np.arange(len(row_counts)))))
        grid = self._grid(records, usual)
        has_empty = records.cells.has_nulls()  # which the layout must tell from a short row's end
        layout = find_layout(self._grid(records, usual, empty="") if has_empty else grid)
        named = [index for index, name in enumerate(layout.names, 1) if not is_default_name(name)]
        self.width = max([usual, *named])
        self.names = layout.names[: self.width]
        self.text_types: Types = dict.fromkeys(self.names, pl.String())
        self.layout = replace(layout, numeric=layout.numeric[: self.width])
        self.head = self._trim(grid.slice(layout.start), is_small)

    def messages(self, encoding: str) -> Messages:
        """Notes and warnings on how the rows so far were read."""
        how = f"Read as {encoding} text, {self.dialect.description}."
        above, below = self.layout, self.footer
        return Messages(
            notes=(how, *above.notes, *below.notes), warnings=(*above.warnings, *below.warnings)
        )

    def read(self, text: TextFile, blocks: Iterator[Block]) -> pl.DataFrame:
        """All the data rows. A column stays text unless it is plain numbers in every block."""
        if self.is_small:
            return self.head
        mark = shown_decimal_mark(self.head, self.convention) or self.convention.given
        if mark == ",":
            self.convention = replace(self.convention, given=",")
        head = _parse_plain(self.head, set(self.names), mark)
        types = dict(zip(self.names, head.dtypes, strict=True))
        plain = {name for name, dtype in types.items() if type(dtype) is not pl.String}
        parts = [head]
        for body in self.bodies(blocks, types):
            body = _parse_plain(body, plain, mark)
            # A block may have nothing but NA in a column that has numbers further up.
            left = (c for c in text_columns(body) if c.name in plain and head[c.name].count())
            empty = [
                c.cast(pl.Int64, strict=False) for c in left if are_missing(c.str.strip_chars())
            ]
            parts.append(replace_columns(body, empty))
        # Parsing has lost the spelling of a column that turns out further down not to be plain.
        if mixed := list(plain & {column.name for part in parts for column in text_columns(part)}):
            pairs = zip(parts, self.as_text(text), strict=True)
            parts = [replace_columns(part, cells[mixed].get_columns()) for part, cells in pairs]
        # Widening integers to floats takes a query, which is slow to plan on a wide table.
        is_alike = all(part.dtypes == parts[0].dtypes for part in parts[1:])
        cells = pl.concat(parts, how="vertical" if is_alike else "vertical_relaxed", rechunk=False)
        return _defragmented(cells)

    def as_text(self, text: TextFile) -> Iterator[pl.DataFrame]:
        """The data rows of every block, read again and left as they were written."""
        return chain([self.head], self.bodies(islice(text.blocks(), 1, None), self.text_types))

    def bodies(self, blocks: Iterator[Block], expected: Types) -> Iterator[pl.DataFrame]:
        """The data rows of later blocks, in the `expected` types where they allow it."""
        schema = dict(expected)

        def parse(block: Block) -> pl.DataFrame:
            content, is_end = block
            require_memory(
                min(40 * len(content), 2**28),
                f"Reading the rest of {self.name}",
                "Use --engine dask.",
            )
            return self.body(content, dict(schema), is_end)

        # Polars spreads each block over the cores. Overlapping blocks keeps them busy in between.
        for body in overlapped(parse, _with_tail(blocks), _is_long):
            # From now on, the columns that could not be parsed as numbers are read as text.
            unparsed = [c for c in text_columns(body) if schema[c.name] != pl.String]
            for dtype, test in ((pl.Int64, _is_no_integer), (pl.Float64, _is_no_number)):
                columns = [column for column in unparsed if schema[column.name] == dtype]
                failed = compress(columns, any_cell(columns, test))
                schema.update({column.name: pl.String() for column in failed})
            yield body

    def body(self, block: bytes, schema: Types, is_end: bool = False) -> pl.DataFrame:
        """One block's data rows, in the types of `schema` or else as text."""
        lines = _LINE_PROBE * block[::_LINE_PROBE].count(b"\n")  # an estimate, for the limit alone
        check_extent(max(0, lines - 10 * _LINE_PROBE), self.width, self.name)
        grid, standard = None, self.dialect.standardised(block)
        if self.dialect.is_standard(standard):
            grid = self._parse(standard, self._safe_types(standard, schema))
            # Footnotes are recognised in text, so a tail that may have some is parsed again.
            needs_text = grid is None or (is_end and may_have_footer(grid, self.layout))
            if needs_text and schema != self.text_types:
                grid = self._parse(standard, self.text_types)
        if grid is None:
            grid = self._grid(self.dialect.split(block), self.width)
        rows = self._trim(grid, is_end)
        if rows.height < grid.height:
            self.has_footer |= is_end
            self.has_filler |= not is_end
        return rows

    def _safe_types(self, block: bytes, schema: Types) -> Types:
        """`schema`, but with text where Polars might misread a number in this block."""
        types, unsafe = set(map(type, schema.values())), set[type]()
        if pl.Int64 in types and self.dialect.may_have_leading_zeros(block):
            unsafe.add(pl.Int64)  # the code 007 would lose its zeros
        has_both_marks = self.convention.given == "," and b"." in block
        if pl.Float64 in types and has_both_marks and contains(block, _THOUSANDS_POINT):
            unsafe.add(pl.Float64)  # 1.234 would be a fraction in spite of the decimal commas
        if not unsafe:
            return schema
        return {n: pl.String() if type(dtype) in unsafe else dtype for n, dtype in schema.items()}

    def _parse(self, block: bytes, schema: Types) -> pl.DataFrame | None:
        """The block as Polars reads it, or None if its rows or cells do not fit `schema`."""
        separator = self.dialect.separator
        commas = self.convention.given == "," and pl.Float64 in schema.values()
        # R's mark for a missing number is too common to be worth reading its columns as text.
        has_na = b"N" in block and contains(block, "NA")
        marks = {n: "NA" for n, t in schema.items() if type(t) is not pl.String} if has_na else {}
        try:
            grid = pl.read_csv(
                block,
                has_header=False,
                separator=separator,
                schema=schema,
                decimal_comma=commas,
                null_values=marks or None,
            )
        except (pl.exceptions.PolarsError, OSError):
            return None
        if marks and len(blank_rows(grid)):
            return None  # a row of NAs is data, and would be dropped as blank
        return _defragmented(grid)

    def _grid(self, records: Records, width: int, empty: str | None = None) -> pl.DataFrame:
        if self.dialect.separator == "\t":
            records = records.without_extra_tabs(width)
        width = max(width, int(records.lengths.max()))
        check_extent(len(records.lengths), width, self.name)
        return records.grid(width, empty)

    def _trim(self, grid: pl.DataFrame, is_end: bool = False) -> pl.DataFrame:
        """The grid's data rows, in the table's own columns."""
        if is_end and may_have_footer(grid, self.layout):
            grid, self.footer = drop_footer(grid, self.layout)
        if grid.width > self.width:
            self._refuse_long_rows(grid)
            grid = grid[:, : self.width]
        grid.columns = self.names
        return drop_filler(grid, self.layout)

    def _refuse_long_rows(self, grid: pl.DataFrame) -> None:
        beyond = pl.nth(range(self.width, grid.width)).str.strip_chars() != ""
        is_comment = pl.first().str.starts_with("#").fill_null(False)
        if len(long := grid.filter(pl.any_horizontal(beyond), ~is_comment)):
            cells, separator = [cell or "" for cell in long.row(0)], self.dialect.separator
            while not cells[-1]:
                cells.pop()
            raise CoveyError(
                f"In {self.name}, the line {quoted([separator.join(cells)])} has {len(cells)} "
                f"cells, and the table has {self.width} columns. Put quotes around any cell "
                f"that holds {SEPARATORS[separator]}."
            )


def _defragmented(frame: pl.DataFrame) -> pl.DataFrame:
    """Polars leaves each column in pieces, which in a wide table are only a few cells long."""
    return frame.rechunk() if frame.width > frame.height else frame


def _with_tail(blocks: Iterator[Block]) -> Iterator[Block]:
    """Gives the last lines a block of their own, since only they can be footnotes."""
    for block, is_last in blocks:
        end = last_record_end(block, len(block) - CHUNK_BYTES) if is_last else len(block)
        if end:
            yield block[:end], False
        if end < len(block):
            yield block[end:], True


def _is_long(block: Block) -> bool:
    return len(block[0]) >= _LONG_BLOCK_BYTES


def _is_no_number(cells: pl.Series) -> pl.Series:
    numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers.is_null() & (cells != "")


def _is_no_integer(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Int64, strict=False).is_null() & (cells != "")


def _parse_plain(body: pl.DataFrame, names: set[str], mark: str | None) -> pl.DataFrame:
    """Those of `names` that hold plain numbers, with `mark` if it is known, become numbers."""
    texts = [column for column in text_columns(body) if column.name in names]
    if mark == ",":
        has_point = any_cell(texts, lambda cells: cells.str.contains(r"\.[0-9]"))
        texts = [column for column, found in zip(texts, has_point, strict=True) if not found]
        texts = map_cells(texts, lambda cells: cells.str.replace(",", ".", literal=True))
    return replace_columns(body, plain_columns(texts, point_is_settled=mark is not None))


def file_stamp(path: Path) -> tuple[int, int]:
    """Its size and the time of its last change."""
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return -1, -1
