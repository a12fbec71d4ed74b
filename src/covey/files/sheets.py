"""Reads xlsx, xls and ods workbooks."""

import zipfile
from functools import partial
from pathlib import Path

import fastexcel
import polars as pl

from covey.core.errors import CoveyError
from covey.core.words import quoted
from covey.files.archives import check_archive
from covey.files.columns import Convention
from covey.files.layout import Remarks, drop_filler, drop_footer, find_layout, finish_table
from covey.files.numbers import has_content
from covey.files.table import Table, is_made_up, unique_names

_LONGEST_HOURS = 60 * 24


def read_workbook(path: Path, sheet: str | int | None, decimal: str | None) -> Table:
    if zipfile.is_zipfile(path):
        check_archive(path)
    try:
        # Given bytes, the reader goes by the contents rather than by the extension.
        book = fastexcel.read_excel(content := path.read_bytes())
        name = _fullest_sheet(book) if sheet is None else _find_sheet(book, sheet, path.name)
        grid = _grid(book, name, is_ods=b"opendocument" in content[:100])
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        raise CoveyError(
            f"{path.name} is not a workbook that can be read ({str(error).splitlines()[0]}). If it "
            "has a password or is damaged, open it and save it again."
        ) from None
    if grid.is_empty():
        raise CoveyError(f"The sheet {name!r} of {path.name} is empty.")
    layout = find_layout(grid)
    body, footer = drop_footer(grid.slice(layout.start), layout)
    body = drop_filler(body, layout)
    named = zip(layout.names, body, strict=True)
    in_use = [
        ("" if is_made_up(n) else n, c) for n, c in named if not is_made_up(n) or has_content(c)
    ]
    names = unique_names(name for name, _ in in_use)
    cells = pl.DataFrame([column.alias(n) for n, (_, column) in zip(names, in_use, strict=True)])
    others = [other for other in book.sheet_names if other != name]
    how = f"Read the sheet {name!r}." + (f" --sheet can name {quoted(others)}." if others else "")
    return finish_table(cells, Convention(decimal), Remarks(notes=(how,)), layout, footer)


def _find_sheet(book: fastexcel.ExcelReader, sheet: str | int, file: str) -> str:
    names = book.sheet_names
    if isinstance(sheet, int) and str(sheet) not in names and 0 <= sheet < len(names):
        return names[sheet]
    alike = [name for name in names if name.strip().casefold() == str(sheet).strip().casefold()]
    if not alike:
        raise CoveyError(f"{file} has no sheet {sheet!r}. Its sheets are {quoted(names, 20)}.")
    return alike[0]


def _fullest_sheet(book: fastexcel.ExcelReader) -> str:
    """The first sheet that is no mere cover page or summary beside the others."""
    if not book.sheet_names:
        raise fastexcel.SheetNotFoundError("it has no sheets")
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    numbers = {}
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, dtypes="float")
        found = sum(column.count() for column in sheet.to_polars())
        numbers[name] = found if sheet.visible == "visible" else -1
    return next(name for name, found in numbers.items() if 4 * found >= max(0, *numbers.values()))


def _grid(book: fastexcel.ExcelReader, name: str, *, is_ods: bool) -> pl.DataFrame:
    """Every cell as text."""
    load = partial(book.load_sheet, name, header_row=None)
    columns = list(map(_exact, load(dtypes="string").to_polars(), load(dtypes="float").to_polars()))
    # The reader spells a time as a date in 1899, or in ods not at all.
    if is_ods or any(column.str.starts_with("1899-12-31 ").any() for column in columns):
        columns = list(map(_with_times, columns, load(dtypes="duration").to_polars()))
    return pl.DataFrame([column.str.strip_suffix(" 00:00:00").fill_null("") for column in columns])


def _exact(text: pl.Series, number: pl.Series) -> pl.Series:
    """The reader's own spelling of a number stops at nine decimals."""
    rounded = (text.cast(pl.Float64, strict=False) != number) & number.is_finite()
    return number.cast(pl.String).zip_with(rounded.fill_null(False), text)


def _with_times(text: pl.Series, length: pl.Series) -> pl.Series:
    """Cells that are stored as days since 1899, but too few to be dates, become 26:00:05."""
    time = pl.col("length")
    hours = time.dt.total_hours()
    spelled = hours.cast(pl.String) + (pl.datetime(2000, 1, 1) + time).dt.to_string(":%M:%S%.f")
    either = pl.when(hours < _LONGEST_HOURS).then(spelled).otherwise("text").alias(text.name)
    return pl.DataFrame({"text": text, "length": length}).select(either).to_series()
