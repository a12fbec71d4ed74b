"""Writes rows to an xlsx sheet, so that text stays text and numbers are numbers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from covey.core.errors import CoveyError
from covey.files.vectors import as_json, holds_number_lists

MAX_SHEET_ROWS = 2**20 - 1  # below the header
MAX_SHEET_COLUMNS = 2**14
MAX_CELL_CHARACTERS = 32_767
_EXACT_DIGITS = 15  # a sheet rounds longer numbers
_FIRST_SURE_DATE = date(1900, 3, 1)  # a sheet has no earlier dates, or miscounts them
_MEASURED_ROWS = 200
_REMEDY = "Write CSV or Parquet instead."


def check_sheet_size(rows: int, columns: int) -> None:
    limits = {"rows": (rows, MAX_SHEET_ROWS), "columns": (columns, MAX_SHEET_COLUMNS)}
    for what, (number, limit) in limits.items():
        if number > limit:
            raise CoveyError(
                f"An xlsx sheet holds at most {limit:,} {what}, and this one would need "
                f"{number:,}. {_REMEDY}"
            )


@contextmanager
def new_workbook(path: Path) -> Iterator[Any]:
    """An XlsxWriter workbook that holds one row in memory, so write each sheet top to bottom."""
    import xlsxwriter

    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    try:
        with xlsxwriter.Workbook(path, options | {"use_zip64": True}) as book:
            yield book
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError, which callers report like any other


def write_rows(
    book: Any, sheet_name: str, blocks: Iterable[pl.DataFrame], header_format: Any = None
) -> None:
    """Adds a sheet with a frozen header, a filter, and the rows of each block in turn.

    A column that mixes numbers and text is given as a struct of the two, in that order.
    """
    sheet = book.add_worksheet(sheet_name)
    patterns = {"whole": "0", "date": "yyyy-mm-dd", "moment": "yyyy-mm-dd hh:mm:ss", "text": "@"}
    formats = {kind: book.add_format({"num_format": text}) for kind, text in patterns.items()}
    written, width = 0, 0
    for block in blocks:
        check_sheet_size(written + block.height, block.width)
        if not width:
            width = block.width
            _write_header(sheet, block, header_format or book.add_format({"bold": True}))
        parts = [(p, part) for p, column in enumerate(block) for part in _storable(column)]
        writers = [(index, *_cell_writer(sheet, part.dtype, formats)) for index, part in parts]
        rows = zip(*(part.to_list() for _, part in parts), strict=True)
        for number, row in enumerate(rows, written + 1):
            for (index, write, cell_format), cell in zip(writers, row, strict=True):
                if cell is not None and write(number, index, cell, cell_format):
                    raise CoveyError(
                        f"A cell of an xlsx sheet holds at most {MAX_CELL_CHARACTERS:,} characters,"
                        f" and {block.columns[index]!r} has a longer one. {_REMEDY}"
                    )
        written += block.height
    if width:
        sheet.autofilter(0, 0, written, width - 1)


def _write_header(sheet: Any, block: pl.DataFrame, header_format: Any) -> None:
    for index, column in enumerate(block.head(_MEASURED_ROWS)):
        longest = 20 if column.dtype.is_temporal() else 8
        if column.dtype == pl.String or column.dtype.is_integer():
            longest = max(column.cast(pl.String).str.len_chars().drop_nulls(), default=0)
        sheet.set_column(index, index, min(40, max(longest + 2, len(column.name) + 4)))
        sheet.write_string(0, index, column.name, header_format)
    sheet.freeze_panes(1, 0)


def _storable(column: pl.Series) -> list[pl.Series]:
    """The column in types that a sheet holds exactly: as one series, or two that share its rows."""
    dtype = column.dtype
    if dtype == pl.Struct:
        return [part for field in column.struct.unnest() for part in _storable(field)]
    if holds_number_lists(dtype):
        return [as_json(column)]
    if dtype.is_integer():
        is_long = (column.cast(pl.Float64).abs() >= 10**_EXACT_DIGITS).any()
        return [column.cast(pl.String) if is_long else column]
    if dtype.is_numeric():
        # By way of text, so that a float32 0.1 does not become 0.10000000149.
        numbers = (column if dtype == pl.Float64 else column.cast(pl.String)).cast(pl.Float64)
        numbers = numbers.fill_nan(None)
        return _numbers_or_text(numbers, numbers.is_infinite())
    if dtype in (pl.Date, pl.Datetime):
        local = column.dt.replace_time_zone(None) if dtype == pl.Datetime else column
        return _numbers_or_text(local, local.dt.date() < _FIRST_SURE_DATE)
    return [column if dtype == pl.Boolean else column.cast(pl.String).replace("", None)]


def _numbers_or_text(column: pl.Series, is_text: pl.Series) -> list[pl.Series]:
    if not is_text.any():
        return [column]
    cells = pl.DataFrame({"cell": column, "is_text": is_text})
    number, text = pl.when(~pl.col("is_text")), pl.when("is_text")
    return cells.select(number.then("cell"), text=text.then("cell").cast(pl.String)).get_columns()


def _cell_writer(
    sheet: Any, dtype: pl.DataType, formats: dict[str, Any]
) -> tuple[Callable[..., int], Any]:
    """The sheet's method for such cells, which returns 0 unless it cut one short, and a format."""
    if dtype.is_numeric():
        return sheet.write_number, formats["whole"] if dtype.is_integer() else None
    if dtype.is_temporal():
        return sheet.write_datetime, formats["date" if dtype == pl.Date else "moment"]
    if dtype == pl.Boolean:
        return sheet.write_boolean, None
    # The text format keeps a cell such as =1+1 or 007 as it is when somebody edits it.
    return sheet.write_string, formats["text"]
