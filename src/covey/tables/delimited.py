"""Reads CSV and its relatives. The first block shows the layout, and Polars parses the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

import polars as pl

from covey.compute.memory import require_memory
from covey.errors import CoveyError
from covey.tables.columns import Convention, type_columns
from covey.tables.layout import drop_filler, drop_footer, find_layout
from covey.tables.numbers import plain_numbers
from covey.tables.table import (
    MOST_TEXT_BYTES,
    Table,
    check_extent,
    check_unpacked,
    is_made_up,
    quoted,
)
from covey.tables.text import FIRST_BLOCK_BYTES, TextFile

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SNIFFED_LINES = 20
_NOT_A_TABLE = re.compile(rb'\s*(?:<[!?]|<html|<table|[\[{]\s*["\[{]\s*["\d\n]|\{\s*"|%PDF)', re.I)


def read_delimited(path: Path, encoding: str | None, decimal: str | None) -> Table:
    stamp = _stamp(path)
    check_unpacked(stamp[0], stamp[0], MOST_TEXT_BYTES, path.name)
    file = _Delimited(TextFile(path, encoding))
    cells = _join(list(file.bodies(parse=True)))
    in_use = [c.name for c in cells if not is_made_up(c.name) or c.count() > 0]
    table = type_columns(cells.select(in_use), Convention(decimal, file.separator))

    def read_again() -> Iterator[pl.DataFrame]:
        if _stamp(path) != stamp:  # the numbers are the same, though not always their spelling
            return iter([frame])
        return (body.select(in_use) for body in file.bodies(parse=False))

    frame = table.frame
    how = f"Read as {file.text.encoding} text, separated by {_SEPARATORS[file.separator]}."
    return replace(
        table,
        cells=table.cells if file.is_small else read_again,
        encoding=file.text.encoding,
        notes=(how, *file.layout.notes, *file.footer_notes, *table.notes),
        warnings=(*file.layout.warnings, *file.footer_warnings, *table.warnings),
    )


class _Delimited:
    def __init__(self, text: TextFile) -> None:
        self.text = text
        self.footer_notes: list[str] = []
        self.footer_warnings: list[str] = []

    def bodies(self, *, parse: bool) -> Iterator[pl.DataFrame]:
        """The data rows of each block. With `parse`, plain numbers of later blocks are numbers."""
        blocks = self.text.blocks()
        head, self.is_small = next(blocks)
        body = self._trim(self._read_head(head), self.is_small)
        yield body
        schema = dict(body.schema)
        plain = _parse_plain(body, body.columns).schema if parse and not self.is_small else schema
        wanted = [name for name in schema if plain[name] != pl.String]
        schema = dict(plain)
        for block, is_last in blocks:
            require_memory(16 * len(block), f"Reading on in {self.text.name}", "Use --engine dask.")
            pieces = [(block, False)]
            if is_last:  # only its end can hold footnotes, which Polars cannot take for numbers
                pieces = list(zip(_split_tail(block), (False, True), strict=True))
            for piece, is_end in pieces:
                grid = None if is_end else self._parse(piece, schema)
                body = self._trim(self._cells(piece) if grid is None else grid, is_end)
                if grid is None:  # the columns that stopped Polars will be parsed apart
                    schema |= {n: pl.String() for n in wanted if not _casts(body[n], schema[n])}
                yield _parse_plain(body, wanted)

    def _read_head(self, head: bytes) -> pl.DataFrame:
        if not head.strip():
            raise CoveyError(f"{self.text.name} is empty.")
        if _NOT_A_TABLE.match(head):
            raise CoveyError(
                f"{self.text.name} starts with {quoted([head[:20].decode(errors='replace')])}, so "
                "it is a web page, XML, JSON or PDF. Save the table as CSV or xlsx."
            )
        self.separator = _sniff(head.decode())
        rows = self._split(head)
        lengths = Counter(len(row) for row in rows if any(row))
        usual = max(lengths, key=lambda length: (length * lengths[length], -length), default=1)
        grid = self._grid(rows, usual)
        self.layout = layout = find_layout(grid)
        named = [place for place, name in enumerate(layout.names, 1) if not is_made_up(name)]
        self.width = max(named[-1:] + [usual]) if layout.header else usual
        self.layout = replace(layout, numeric=layout.numeric[: self.width])
        return grid.slice(layout.start)

    def _parse(self, block: bytes, schema: dict[str, pl.DataType]) -> pl.DataFrame | None:
        """The block as Polars reads it, unless it is too irregular for that."""
        if self.separator == " " and (b"  " in block or b"\t" in block):
            return None
        with suppress(pl.exceptions.PolarsError):
            check_extent(block.count(b"\n") if self.width > 3 else 0, self.width, self.text.name)
            return pl.read_csv(block, has_header=False, separator=self.separator, schema=schema)
        return None

    def _cells(self, block: bytes) -> pl.DataFrame:
        grid = self._parse(block, dict.fromkeys(self.layout.names[: self.width], pl.String()))
        return self._grid(self._split(block), self.width) if grid is None else grid

    def _split(self, block: bytes) -> list[list[str]]:
        lines: list[str] = list(io.StringIO(block.decode(), newline=""))
        if self.separator == " ":
            lines = [line.replace("\t", " ").strip() for line in lines]
        dialect = type("Dialect", (csv.excel,), {"delimiter": self.separator})
        try:
            with suppress(csv.Error):
                return list(csv.reader(lines, dialect, skipinitialspace=True, strict=True))
            # A quote that is never closed must not swallow the rows after it.
            alone = (csv.reader([line.rstrip("\r\n")], dialect) for line in lines)
            return list(chain.from_iterable(alone))
        except csv.Error as error:
            raise CoveyError(f"{self.text.name} cannot be read as a table: {error}.") from None

    def _grid(self, rows: list[list[str]], width: int) -> pl.DataFrame:
        """Rows as columns of text, with null past the end of a short row."""
        if self.separator == "\t":  # some people press Tab twice to line a number up
            rows = [
                [*filter(None, row)] if len(row) > width == len(row) - row.count("") else row
                for row in rows
            ]
        width = max(width, max(map(len, rows), default=0))
        check_extent(len(rows), width, self.text.name)
        columns = list(zip_longest(*rows))
        columns += [(None,) * len(rows)] * (width - len(columns))
        return pl.DataFrame([pl.Series(str(i), c, pl.String) for i, c in enumerate(columns)])

    def _trim(self, grid: pl.DataFrame, is_end: bool) -> pl.DataFrame:
        """The grid's data rows, in the table's own columns."""
        if is_end:
            grid, self.footer_notes, self.footer_warnings = drop_footer(grid, self.layout)
        if grid.width > self.width:
            beyond = pl.nth(range(self.width, grid.width)).str.strip_chars() != ""
            if len(long := grid.filter(pl.any_horizontal(beyond))):
                cells = [cell for cell in long.row(0) if cell is not None]
                raise CoveyError(
                    f"In {self.text.name}, the line {quoted([self.separator.join(cells)])} has "
                    f"{len(cells)} cells, and the table has {self.width} columns. Put quotes "
                    f"around any cell that holds {_SEPARATORS[self.separator]}."
                )
        named = zip(self.layout.names[: self.width], grid, strict=False)
        body = pl.DataFrame({name: _blank_as_null(column) for name, column in named})
        return drop_filler(body, self.layout)


def _sniff(text: str) -> str:
    """The separator, as judged on lines from the middle, away from titles and footnotes."""
    unquoted = re.sub(r'"[^"]*"', "0", text[:FIRST_BLOCK_BYTES])
    lines = [" ".join(filter(None, line.split(" "))) for line in unquoted.splitlines()]
    lines = [line for line in lines if re.search(r"\d", line) and line[0] != "#"] or lines
    margin = max((len(lines) - _SNIFFED_LINES) // 2, len(lines) // 3)
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    sample = "\n".join(lines[margin : len(lines) - margin][:_SNIFFED_LINES]).replace('"', "")
    with suppress(csv.Error):
        return sniffer.sniff(sample.replace("'", ""), "".join(_SEPARATORS)).delimiter
    return ","


def _split_tail(block: bytes) -> tuple[bytes, bytes]:
    cut = block.rfind(b"\n", 0, max(0, len(block) - FIRST_BLOCK_BYTES)) + 1
    if b'"' in block and block.count(b'"', cut) % 2:
        cut = 0
    return block[:cut], block[cut:]


def _blank_as_null(column: pl.Series) -> pl.Series:
    return column.replace("", None) if column.dtype == pl.String else column


def _casts(cells: pl.Series, dtype: pl.DataType) -> bool:
    return cells.cast(dtype, strict=False).null_count() == cells.null_count()


def _parse_plain(body: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    parsed = (plain_numbers(body[name]) for name in names if body[name].dtype == pl.String)
    return body.with_columns([column for column in parsed if column is not None])


def _join(bodies: list[pl.DataFrame]) -> pl.DataFrame:
    """One frame, in which a column is still text unless it was plain numbers in every block."""
    head, *rest = bodies
    if rest:
        parsed = [name for name in head.columns if all(b[name].dtype != pl.String for b in rest)]
        head = _parse_plain(head, parsed)
    return pl.concat([head, *rest], how="vertical_relaxed", rechunk=False)


def _stamp(path: Path) -> tuple[int, int]:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return -1, -1
