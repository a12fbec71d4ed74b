"""Reads xlsx, xls and ods workbooks."""

import io
import zipfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import fastexcel
import polars as pl

from covey.core.errors import CoveyError
from covey.core.words import count, quoted
from covey.files.columns import Convention
from covey.files.layout import Messages, drop_filler, drop_footer, find_layout, finish_table
from covey.files.numbers import has_content
from covey.files.sheet_xml import OdsScanner, SheetScan, scan_xlsx_sheet
from covey.files.table import (
    MAX_GRID_CELLS,
    MAX_WORKBOOK_BYTES,
    Table,
    any_cell,
    check_extent,
    check_unpacked,
    is_default_name,
    map_cells,
    stacked,
    unique_names,
    unstack,
)

# A workbook stores dates, times and durations alike, as days since 1900 or 1904. A cell under the
# first of these counts is no date. A column with no cell under the second is taken to hold dates,
# because asking for its format takes another load of the sheet.
_SURELY_TIME_DAYS, _LIKELY_DATE_DAYS = 60, 5000
_EARLY_DATE = r"^(?:18[0-9]{2}|19[01][0-9])-[0-9]{2}-[0-9]{2} [0-9]{2}:"
_RECALCULATE = "Open the workbook in a spreadsheet program, recalculate it and save it."


def read_workbook(path: Path, sheet: str | int | None, decimal: str | None) -> Table:
    try:
        book = _Workbook(path)
        name = book.fullest_sheet() if sheet is None else book.find_sheet(sheet)
        grid, first_column = book.grid(name)
    except (fastexcel.FastExcelError, pl.exceptions.PanicException, ParseError, KeyError) as error:
        raise CoveyError(
            f"{path.name} is not a workbook that can be read ({str(error).splitlines()[0]}). If it "
            "has a password or is damaged, open it and save it again."
        ) from None
    scan, title = book.scan(name), f"The sheet {name!r} of {path.name}"
    uncalculated = CoveyError(f"{title} holds formulas that have no stored value. {_RECALCULATE}")
    if grid.is_empty():
        raise uncalculated if scan.uncalculated_columns else CoveyError(f"{title} is empty.")
    layout = find_layout(grid)
    body, footer = drop_footer(grid.slice(layout.start), layout)
    body = drop_filler(body, layout)
    in_use = [
        p for p, n in enumerate(layout.names) if not is_default_name(n) or has_content(body[:, p])
    ]
    names = unique_names(
        "" if is_default_name(layout.names[p]) else layout.names[p] for p in in_use
    )
    cells = body[:, in_use]
    cells.columns = names
    others = [other for other in book.reader.sheet_names if other != name]
    how = f"Read the sheet {name!r}." + (f" --sheet can name {quoted(others)}." if others else "")
    table = finish_table(cells, Convention(decimal), Messages(notes=(how,)), layout, footer)
    has_numbers = any(column.dtype.is_numeric() and column.count() for column in table.frame)
    if scan.uncalculated_columns and not has_numbers:
        raise uncalculated
    found = _scan_messages(scan, {first_column + p: n for p, n in zip(in_use, names, strict=True)})
    return replace(table, notes=table.notes + found.notes, warnings=found.warnings + table.warnings)


def _scan_messages(scan: SheetScan, names: dict[int, str]) -> Messages:
    """On hidden cells and formulas. `names` are the table's, by their columns in the sheet."""

    def named(columns: set[int]) -> list[str]:
        return [name for column, name in names.items() if column in columns]

    notes, warnings = [], []
    if scan.hidden_rows:
        notes.append(f"Read {count(scan.hidden_rows, 'hidden row')} along with the visible ones.")
    if hidden := named(scan.hidden_columns):
        notes.append(f"Read {count(len(hidden), 'hidden column')} too: {quoted(hidden)}.")
    if empty := named(scan.uncalculated_columns):
        warnings.append(
            f"In {quoted(empty)}, formulas have no stored value, so they count as missing. "
            + _RECALCULATE
        )
    # Some programs that write workbooks store 0 as the result of every formula.
    elif scan.formula_results == {b"0"} and (zeros := named(scan.formula_columns)):
        warnings.append(
            f"In {quoted(zeros)}, every formula has the stored value 0, so they may never have "
            f"been calculated. {_RECALCULATE}"
        )
    return Messages(notes=tuple(notes), warnings=tuple(warnings))


class _Workbook:
    def __init__(self, path: Path) -> None:
        self.name = path.name
        self._scans: dict[str, SheetScan] = {}
        self._xlsx: zipfile.ZipFile | None = None
        self._is_ods = False
        content = path.read_bytes()
        if content.startswith(b"PK") and zipfile.is_zipfile(path):
            self._open_archive(zipfile.ZipFile(io.BytesIO(content)), len(content))
        # Given bytes, the reader goes by the contents rather than by the extension.
        self.reader = fastexcel.read_excel(content)

    def _open_archive(self, archive: zipfile.ZipFile, size: int) -> None:
        unpacked = sum(part.file_size for part in archive.infolist())
        check_unpacked(unpacked, size, MAX_WORKBOOK_BYTES, self.name)
        parts = archive.namelist()
        if "content.xml" in parts:
            self._scans, self._is_ods = OdsScanner(self.name).scan(archive), True
        if "xl/workbook.xml" in parts:
            self._xlsx = archive
        elif not self._is_ods:
            raise CoveyError(
                f"{self.name} is an archive of {quoted(parts)}, not an xlsx or ods workbook. "
                "Unpack it, or save the table as xlsx or CSV."
            )

    def scan(self, sheet: str) -> SheetScan:
        """An xls file is not XML, so its scan is empty."""
        if sheet not in self._scans:
            self._scans[sheet] = scan_xlsx_sheet(self._xlsx, sheet) if self._xlsx else SheetScan()
        return self._scans[sheet]

    def find_sheet(self, sheet: str | int) -> str:
        names = self.reader.sheet_names
        if isinstance(sheet, int) and str(sheet) not in names and 0 <= sheet < len(names):
            return names[sheet]
        wanted = str(sheet).strip().casefold()
        if alike := [name for name in names if name.strip().casefold() == wanted]:
            return alike[0]
        raise CoveyError(f"{self.name} has no sheet {sheet!r}. Its sheets are {quoted(names, 20)}.")

    def fullest_sheet(self) -> str:
        """The first sheet that is no mere cover page or summary beside the others."""
        names = self.reader.sheet_names
        if not names:
            raise fastexcel.SheetNotFoundError("it has no sheets")
        if len(names) == 1:
            return names[0]
        numbers = {name: self._count_numbers(name) for name in names}
        most = max(0, *numbers.values())
        return next((name for name in names if 4 * numbers[name] >= most), names[0])

    def _count_numbers(self, name: str) -> int:
        """-1 for a hidden sheet. One that is too large to load is judged by its filled cells."""
        scan = self.scan(name)
        if scan.last_row * scan.last_column > MAX_GRID_CELLS:
            return scan.filled_cells
        sheet = self.reader.load_sheet(name, header_row=None, dtypes="float")
        numbers = sum(column.count() for column in sheet.to_polars())
        return numbers if sheet.visible == "visible" else -1

    def grid(self, name: str) -> tuple[pl.DataFrame, int]:
        """Every cell as text, and the number in the sheet of the grid's first column."""
        scan = self.scan(name)
        check_extent(scan.last_row, scan.last_column, f"The sheet {name!r} of {self.name}")
        sheet = self.reader.load_sheet(name, header_row=None, dtypes="string")
        left = min((column.absolute_index for column in sheet.selected_columns), default=0)
        texts = stacked(sheet.to_polars().get_columns())
        columns = []
        for (batch, text), (_, number) in zip(
            texts, stacked(self._load(name, "float")), strict=True
        ):
            columns += unstack(_exact(text, number), [column.name for column in batch])
        # The reader spells a time as an early date, or in ods not at all.
        if self._is_ods or any(any_cell(columns, lambda cells: cells.str.contains(_EARLY_DATE))):
            columns = self._with_times(name, columns, left)
        columns = map_cells(
            columns, lambda cells: cells.str.strip_suffix(" 00:00:00").fill_null("")
        )
        return pl.DataFrame(columns), left + 1

    def _load(self, name: str, dtype: fastexcel.DType, **options: Any) -> list[pl.Series]:
        sheet = self.reader.load_sheet(name, header_row=None, dtypes=dtype, **options)
        return sheet.to_polars().get_columns()

    def _with_times(self, name: str, columns: list[pl.Series], left: int) -> list[pl.Series]:
        """The columns, with their times and durations spelled like 26:00:05."""
        lengths = self._load(name, "duration", skip_rows=0)  # with any empty rows above the cells
        durations = set() if self._is_ods else self._duration_columns(name, lengths, left)
        for index, text in enumerate(columns):
            length = lengths[index].tail(len(text))
            if not length.count():
                continue
            if self._is_ods:  # which stores dates apart from times
                is_time = length.is_not_null() & text.is_null()
            elif left + index in durations:
                is_time = length.is_not_null()
            else:
                is_time = (length.dt.total_days().abs() < _SURELY_TIME_DAYS).fill_null(False)
            columns[index] = _spelled(length).zip_with(is_time, text)
        return columns

    def _duration_columns(self, name: str, lengths: list[pl.Series], left: int) -> set[int]:
        """The columns whose long durations could be early dates but for a format such as [h]:mm."""
        doubtful = defaultdict(list)  # by the first row that holds such a cell
        for index, length in enumerate(lengths, left):
            days = length.dt.total_days().abs()
            if (days < _LIKELY_DATE_DAYS).any() and (is_long := days >= _SURELY_TIME_DAYS).any():
                doubtful[is_long.arg_true()[0]].append(index)
        found = set()
        for row, indices in doubtful.items():
            # Shown one row, the reader infers each column's type from that cell's format.
            sheet = self.reader.load_sheet(
                name,
                header_row=None,
                skip_rows=row,
                n_rows=1,
                schema_sample_rows=1,
                use_columns=indices,
            )
            types = zip(indices, sheet.selected_columns, strict=True)
            found |= {index for index, column in types if column.dtype == "duration"}
        return found


def _exact(text: pl.Series, number: pl.Series) -> pl.Series:
    """The reader's own spelling of a number stops at nine decimals."""
    rounded = (text.cast(pl.Float64, strict=False) != number) & number.is_finite()
    return number.cast(pl.String).zip_with(rounded.fill_null(False), text)


def _spelled(lengths: pl.Series) -> pl.Series:
    time = pl.first().abs()
    sign = pl.when(pl.first().to_physical() < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    rest = (pl.datetime(2000, 1, 1) + time).dt.to_string(":%M:%S%.f")
    spelled = sign + time.dt.total_hours().cast(pl.String) + rest
    return lengths.to_frame().select(spelled.alias(lengths.name)).to_series()
