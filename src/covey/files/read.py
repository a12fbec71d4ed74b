"""Reads a file, frame or array as a Table, by choosing the reader for its format."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.core.errors import CoveyError, warn
from covey.core.forks import fork_safe
from covey.core.memory import require_memory
from covey.core.parameters import check_choice, user_path
from covey.files.delimited import read_delimited
from covey.files.frames import read_frame
from covey.files.table import MAX_TEXT_BYTES, Table, check_unpacked, check_width, unique_names
from covey.files.text import Block, TextFile

WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET_START = b"PAR1"
_NPY_START = b"\x93NUM"
_JSON_COMMENT = rb"(?:#|//|```)[^\n]*+"
_JSON_LINE = re.compile(rb'(?:\s|%b)*+\{\s*"[^\n]*\}[ \t\r]*(?:\n|\Z)' % _JSON_COMMENT)
# Python writes NaN and Infinity, which are not JSON. Strings are matched only to pass over them.
_JSON_NOT_FINITE = re.compile(rb'("(?:[^"\\\n]++|\\.)*+")|NaN|-?Infinity')
_DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
# A Path turns the two slashes into one. A single letter before the colon is a Windows drive.
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:[/\\]")


@fork_safe
def read_table(
    path: str | os.PathLike[str],
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> pl.DataFrame:
    """The table in a text, JSON Lines, Parquet, npy or spreadsheet file, with numbers parsed.

    Titles, footnotes and empty rows are skipped. `sheet`, `encoding` and `decimal` ("point" or
    "comma") override what is detected. Cells that could not be read give a CoveyWarning.
    """
    table = load_table(path, sheet, encoding, decimal)
    for warning in table.warnings:
        warn(warning)
    return table.frame


def load_table(
    source: Any,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Table:
    """A path, frame or array as a Table with at least one row."""
    if isinstance(source, Table):
        return source
    decimal = decimal_mark(decimal)
    if isinstance(source, str | os.PathLike):
        refuse_url(source)
        path = user_path(source)
        try:
            table = _read_file(path.absolute(), sheet, encoding, decimal)
        except FileNotFoundError:
            raise CoveyError(f"There is no file {str(path)!r}.") from None
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError) as error:
            reason = getattr(error, "strerror", None) or error
            raise CoveyError(f"Cannot read {str(path)!r}: {reason}.") from None
        table = replace(table, name=path.name, path=path.absolute())
    else:
        table = read_frame(source, decimal)
    if table.frame.is_empty():
        raise CoveyError(f"There are no rows of data in {table.name}.")
    return table


def refuse_url(source: str | os.PathLike[str]) -> None:
    """The message leaves out the rest of the URL, which may hold a password or a token."""
    text = os.fspath(source)
    if _URL.match(text) and not os.access(text, os.F_OK):
        raise CoveyError(
            f"The input is a URL ({text.partition(':')[0]}://...), and Covey reads only local "
            "files. Download the file and give its path, or in Python pass a frame."
        )


def decimal_mark(name: str | None) -> str | None:
    return None if name is None else _DECIMAL_MARKS[check_choice(name, "decimal", _DECIMAL_MARKS)]


def _read_file(
    path: Path, sheet: str | int | None, encoding: str | None, decimal: str | None
) -> Table:
    """Goes by the first bytes, since extensions are often wrong."""
    if path.exists() and not path.is_file():
        raise CoveyError(f"{str(path)!r} is a folder or a device. Name a file.")
    with path.open("rb") as file:
        start = file.read(4)
    if start in WORKBOOK_STARTS:
        if encoding is not None:
            raise CoveyError(f"{path.name} is a workbook, so it takes no --encoding {encoding}.")
        from covey.files.workbooks import read_workbook

        return read_workbook(path, sheet, decimal)
    if sheet is not None:
        raise CoveyError(f"{path.name} is not a workbook, so it has no sheet {sheet!r}.")
    if start == PARQUET_START:
        return read_frame(_read_parquet(path), decimal)
    if start == _NPY_START:
        return read_frame(_map_npy(path), decimal)
    check_unpacked(size := path.stat().st_size, size, MAX_TEXT_BYTES, path.name)
    text = TextFile(path, encoding)
    first = next(rest := text.blocks())
    blocks = chain([first], rest)
    if _JSON_LINE.match(first[0]):
        return read_frame(_read_json_lines(blocks, path.name), decimal)
    return read_delimited(text, blocks, decimal)


def scan_parquet(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def parquet_shape(path: Path) -> tuple[int, int]:
    """Its rows and columns, which the file states without being read."""
    scan = scan_parquet(path)
    check_width(width := len(scan.collect_schema()), path.name)
    return scan.select(pl.len()).collect().item(), width


def _read_parquet(path: Path) -> pl.DataFrame:
    try:
        rows, width = parquet_shape(path)
        needed = max(16 * rows * width, 2 * path.stat().st_size)  # a cell may be a long vector
        require_memory(needed, f"Reading {path.name}", "Use --engine dask.")
        return scan_parquet(path).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise CoveyError(f"{path.name} is a damaged Parquet file: {error}") from None


def _map_npy(path: Path) -> np.ndarray:
    """Mapped into memory, so that the table's columns are the only copy."""
    try:
        values = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        if "Python objects" in str(error):
            raise CoveyError(
                f"{path.name} holds pickled Python objects, which could run code if they were "
                "opened. Save an array of numbers, as numpy.stack(rows) gives."
            ) from None
        raise CoveyError(f"{path.name} is a damaged npy file: {error}.") from None
    require_memory(values.size * max(4, values.itemsize), f"Reading {path.name}", "Use fewer rows.")
    return values


def _read_json_lines(blocks: Iterator[Block], name: str) -> pl.DataFrame:
    """A row for each line. A nested object gives columns with names such as address.city."""
    content = []
    for block, _ in blocks:
        if b"NaN" in block or b"Infinity" in block:
            block = _JSON_NOT_FINITE.sub(lambda match: match[1] or b"null", block)
        content.append(re.sub(rb"\n" + _JSON_COMMENT, b"", b"\n" + block))
        require_memory(3 * len(content) * len(block), f"Reading the rest of {name}", "Use Parquet.")
    try:
        frame = pl.read_ndjson(b"".join(content), infer_schema_length=None)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise CoveyError(
            f"{name} cannot be read as JSON Lines ({str(error).splitlines()[0][:200]}). Each line "
            "must be one object, and each key must hold one kind of value."
        ) from None
    columns = [flat for column in frame for flat in _unnested(column)]
    return pl.DataFrame(dict(zip(unique_names(c.name for c in columns), columns, strict=True)))


def _unnested(column: pl.Series) -> list[pl.Series]:
    if column.dtype != pl.Struct:
        return [column]
    fields = (field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest())
    return [flat for field in fields for flat in _unnested(field)]
