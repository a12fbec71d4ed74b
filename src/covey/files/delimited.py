"""Reads CSV and its relatives. The first block shows the layout, and Polars parses the rest."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path

import polars as pl

from covey.core.errors import CoveyError
from covey.core.memory import require_memory
from covey.core.words import quoted
from covey.files.columns import Convention, settles_point, type_columns
from covey.files.layout import Remarks, drop_filler, drop_footer, find_layout, finish_table
from covey.files.numbers import has_content, plain_numbers
from covey.files.records import SEPARATORS, sniff
from covey.files.table import MOST_TEXT_BYTES, Table, check_extent, check_unpacked, is_made_up
from covey.files.text import CHUNK_BYTES, Block, TextFile

_BLOCKS_AT_ONCE = 2
_LINE_PROBE = 1009
_THOUSANDS_POINT = re.compile(rb"\.[0-9]{3}(?![0-9])")
_NOT_A_TABLE = re.compile(rb'\s*(?:<[!?]|<html|<table|[\[{]\s*["\[{]\s*["\d\n]|\{\s*"|%PDF)', re.I)


def read_delimited(path: Path, encoding: str | None, decimal: str | None) -> Table:
    stamp = file_stamp(path)
    check_unpacked(stamp[0], stamp[0], MOST_TEXT_BYTES, path.name)
    text = TextFile(path, encoding)
    blocks = text.blocks()
    file = Delimited(text.name, *next(blocks), decimal)
    cells = file.read(blocks)
    in_use = [c.name for c in cells if not is_made_up(c.name) or has_content(c)]
    table = finish_table(cells[in_use], file.convention, file.remarks(text.encoding))
    read_again = partial(_read_again, text, file, table.frame, stamp)
    return replace(
        table, cells=table.cells if file.is_small else read_again, encoding=text.encoding
    )


def _read_again(
    text: TextFile, file: "Delimited", frame: pl.DataFrame, stamp: tuple[int, int]
) -> Iterator[pl.DataFrame]:
    if file_stamp(text.path) != stamp:  # the same numbers, though not always spelled the same
        return iter([frame])
    bodies = file.bodies(islice(text.blocks(), 1, None), file.head.schema)
    return (body[frame.columns] for body in chain([file.head], bodies))


class Delimited:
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

    def remarks(self, encoding: str) -> Remarks:
        """On how the rows so far were read."""
        how = f"Read as {encoding} text, separated by {SEPARATORS[self.dialect.separator]}."
        above, below = self.layout, self.footer
        return Remarks(
            notes=(how, *above.notes, *below.notes), warnings=(*above.warnings, *below.warnings)
        )

    def read(self, blocks: Iterator[Block]) -> pl.DataFrame:
        """All the data rows. A column stays text unless it is plain numbers in every block."""
        if self.is_small:
            return self.head
        is_settled = settles_point(self.head, self.convention)
        if not is_settled and type_columns(self.head, self.convention).decimal_commas:
            self.convention = replace(self.convention, given=",")
        mark = "." if is_settled else self.convention.given
        head = _parse_plain(self.head, self.names, mark)
        plain = [column.name for column in head if column.dtype != pl.String]
        rest = [_parse_plain(body, plain, mark) for body in self.bodies(blocks, head.schema)]
        if spoiled := [n for n in plain if any(body[n].dtype == pl.String for body in rest)]:
            head = head.with_columns([self.head[name] for name in spoiled])
            rest = [body.with_columns([_spelled(body[n], mark) for n in spoiled]) for body in rest]
        return pl.concat([head, *rest], how="vertical_relaxed", rechunk=False)

    def bodies(self, blocks: Iterator[Block], expected: pl.Schema) -> Iterator[pl.DataFrame]:
        """The data rows of later blocks, in the `expected` types where they allow it."""
        schema = dict(expected)
        waiting: deque[tuple[bytes, Future[pl.DataFrame | None]]] = deque()

        def finish() -> pl.DataFrame:
            block, parsing = waiting.popleft()
            grid = parsing.result()
            body = self._trim(self._cells(block) if grid is None else grid)
            if grid is None:  # from now on, the columns that stopped Polars are read as text
                schema.update({c.name: c.dtype for c in body if not _casts(c, schema[c.name])})
            return body

        # Polars spreads each block over the cores. Overlapping blocks keeps them busy in between.
        with ThreadPoolExecutor(_BLOCKS_AT_ONCE) as pool:
            tail = b""
            for block, is_last in blocks:
                require_memory(40 * len(block), f"Reading on in {self.name}", "Use --engine dask.")
                if is_last:  # only the very end can hold footnotes, which are no numbers
                    block, tail = _split_tail(block)
                waiting.append((block, pool.submit(self._parse, block, dict(schema))))
                if len(waiting) > _BLOCKS_AT_ONCE:
                    yield finish()
            while waiting:
                yield finish()
        if tail:
            yield self._trim(self._cells(tail), is_end=True)

    def _parse(self, block: bytes, schema: dict[str, pl.DataType]) -> pl.DataFrame | None:
        """The block as Polars reads it, unless it is too irregular for that."""
        separator = self.dialect.separator
        if separator == " " and (b"  " in block or b"\t" in block):
            return None
        lines = _LINE_PROBE * block[::_LINE_PROBE].count(b"\n")  # an estimate, for the limit alone
        check_extent(lines, self.width, self.name)
        commas = self.convention.given == "," and pl.Float64 in schema.values()
        if commas and _THOUSANDS_POINT.search(block):
            return None  # told of decimal commas, Polars would still read 1.234 as a fraction
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(
                block, has_header=False, separator=separator, schema=schema, decimal_comma=commas
            )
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


def _split_tail(block: bytes) -> tuple[bytes, bytes]:
    cut = block.rfind(b"\n", 0, max(0, len(block) - CHUNK_BYTES)) + 1
    if block.count(b'"', cut) % 2:
        cut = 0
    return block[:cut], block[cut:]


def _casts(cells: pl.Series, dtype: pl.DataType) -> bool:
    cells = cells.filter(cells != "")
    return not cells.cast(dtype, strict=False).has_nulls()


def _parse_plain(body: pl.DataFrame, names: list[str], mark: str | None) -> pl.DataFrame:
    """Those of `names` that hold plain numbers, with `mark` if it is known, become numbers."""
    texts = [body[name] for name in names if body[name].dtype == pl.String]
    if mark == ",":
        unpointed = (cells for cells in texts if not cells.str.contains(r"\.[0-9]").any())
        texts = [cells.str.replace(",", ".", literal=True) for cells in unpointed]
    parsed = (plain_numbers(cells, point_is_settled=mark is not None) for cells in texts)
    columns = [column for column in parsed if column is not None]
    return body.with_columns(columns) if columns else body


def _spelled(column: pl.Series, mark: str | None) -> pl.Series:
    text = column.cast(pl.String)
    return text.str.replace(".", mark or ".", literal=True) if column.dtype.is_float() else text


def file_stamp(path: Path) -> tuple[int, int]:
    """Its size and the time of its last change."""
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return -1, -1
