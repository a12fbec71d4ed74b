"""The way in for every table, whatever holds it."""

import os
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from covey.core.errors import CoveyError, warn
from covey.core.forks import fork_safe
from covey.core.memory import require_memory
from covey.core.parameters import check_choice
from covey.files.delimited import read_delimited
from covey.files.frames import read_frame
from covey.files.table import Table, check_width

_DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET_START = b"PAR1"


@fork_safe
def read_table(
    path: str | os.PathLike[str],
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> pl.DataFrame:
    """The table in a text, Parquet, xlsx, xls or ods file, with numbers as numbers.

    Titles, footnotes and empty rows are skipped. `sheet`, `encoding` and `decimal` ("point" or
    "comma") override what is detected. Cells that had to be taken for gaps give a CoveyWarning.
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
        path = Path(source).expanduser()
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


def decimal_mark(name: str | None) -> str | None:
    return None if name is None else _DECIMAL_MARKS[check_choice(name, "decimal", _DECIMAL_MARKS)]


def _read_file(
    path: Path, sheet: str | int | None, encoding: str | None, decimal: str | None
) -> Table:
    """Goes by the first bytes, since extensions often lie."""
    if path.exists() and not path.is_file():
        raise CoveyError(f"{str(path)!r} is a folder or a device. Name a file.")
    with path.open("rb") as file:
        start = file.read(4)
    if start in WORKBOOK_STARTS:
        if encoding is not None:
            raise CoveyError(f"{path.name} is a workbook, so it takes no --encoding {encoding}.")
        from covey.files.sheets import read_workbook

        return read_workbook(path, sheet, decimal)
    if sheet is not None:
        raise CoveyError(f"{path.name} is not a workbook, so it has no sheet {sheet!r}.")
    if start == PARQUET_START:
        return read_frame(_read_parquet(path), decimal)
    return read_delimited(path, encoding, decimal)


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
        require_memory(16 * rows * width, f"Reading {path.name}", "Use --engine dask.")
        return scan_parquet(path).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise CoveyError(f"{path.name} is a damaged Parquet file: {error}") from None
