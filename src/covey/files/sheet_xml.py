"""Scans the XML of an xlsx or ods workbook for what the workbook reader does not tell.

That reader fills in the whole rectangle round a sheet's cells, so the rectangle is measured before
a sheet is loaded. It also says nothing of hidden rows and columns, or of formulas.
"""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from xml.etree import ElementTree
from xml.parsers import expat

from covey.core.errors import CoveyError
from covey.files.table import check_extent

_SCANNED_BYTES = 2**22
# The address of an xlsx cell that holds something. One that is only formatted ends in "/>".
_FILLED_CELL = re.compile(rb"""[<:]c\s(?:[^<>]*?\s)?r=["']([A-Za-z]+)(\d+)["'][^<>/]*>""")
_HIDDEN = re.compile(rb"""[<:](row|col)(\s[^<>]*?\bhidden=["'](?:1|true)["'][^<>]*)>""")
_ATTRIBUTE = re.compile(rb"""(\w+)=["']([^"']*)""")
# A cell's attributes, its formula, and the stored result if there is one.
_FORMULA = re.compile(
    rb"[<:]c(\s[^<>]*)>\s*<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*<[^<>]*>)\s*(?:<(?:\w+:)?v\b[^<>]*>([^<]*))?"
)
_MAX_SHEET_COLUMNS = 2**14


@dataclass
class SheetScan:
    """Rows and columns count from 1."""

    last_row: int = 0
    last_column: int = 0
    filled_cells: int = 0
    hidden_rows: int = 0  # that hold something
    hidden_columns: set[int] = field(default_factory=set)
    formula_columns: set[int] = field(default_factory=set)
    uncalculated_columns: set[int] = field(default_factory=set)  # with formulas that lack a value
    formula_results: set[bytes] = field(default_factory=set)  # the first few different ones


def scan_xlsx_sheet(archive: zipfile.ZipFile, sheet: str) -> SheetScan:
    scan = SheetScan()
    for rows in _whole_rows(archive, _xlsx_part(archive, sheet)):
        filled_rows: set[bytes] = set()
        if addresses := _FILLED_CELL.findall(rows):
            letters, filled_rows = map(set, zip(*addresses, strict=True))
            scan.filled_cells += len(addresses)
            scan.last_row = max(scan.last_row, *map(_count, filled_rows))
            scan.last_column = max(scan.last_column, *map(_column_number, letters))
        for tag, text in _HIDDEN.findall(rows) if b"hidden" in rows else ():
            attributes = dict(_ATTRIBUTE.findall(text))
            if tag == b"row":
                scan.hidden_rows += attributes.get(b"r") in filled_rows
            else:
                first, last = (_count(attributes.get(end, b"")) for end in (b"min", b"max"))
                scan.hidden_columns.update(range(first, min(last, _MAX_SHEET_COLUMNS) + 1))
        for text, result in _FORMULA.findall(rows) if b"f>" in rows else ():
            attributes = dict(_ATTRIBUTE.findall(text))
            column = _column_number(attributes.get(b"r", b"").rstrip(b"0123456789"))
            scan.formula_columns.add(column)
            if not result and attributes.get(b"t") not in (b"str", b"inlineStr"):
                scan.uncalculated_columns.add(column)
            elif len(scan.formula_results) < 2:
                scan.formula_results.add(result)
    return scan


def _xlsx_part(archive: zipfile.ZipFile, sheet: str) -> str:
    """The file within the archive that holds `sheet`."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    parts = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    for entry in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        if entry.get("name") == sheet:
            link = next((value for key, value in entry.items() if key.endswith("}id")), None)
            target = targets[link].removeprefix("/").removeprefix("xl/")
            return parts[str(PurePosixPath("xl", target)).lower()]
    raise KeyError(sheet)


def _whole_rows(archive: zipfile.ZipFile, part: str) -> Iterator[bytes]:
    """The sheet's XML, in pieces that end between rows."""
    held: list[bytes] = []
    with archive.open(part) as stream:
        while chunk := stream.read(_SCANNED_BYTES):
            before, row_end, after = chunk.rpartition(b"row>")
            if row_end:
                yield b"".join([*held, before, row_end])
                held = []
            held.append(after)
    yield b"".join(held)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters.upper()[:-9:-1]))


def _count(digits: str | bytes) -> int:
    return int(digits[:12]) if digits.isascii() and digits.isdigit() else 1


class OdsScanner:
    """Follows an ods file, where one row or cell can stand for any number of copies.

    The reader loads every sheet of such a file as it opens it, so one that is too large is refused.
    """

    def __init__(self, file_name: str) -> None:
        self.file_name = file_name
        self.sheets: dict[str, SheetScan] = {}
        self._start_sheet("")

    def scan(self, archive: zipfile.ZipFile) -> dict[str, SheetScan]:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._enter
        try:
            with archive.open("content.xml") as stream:
                parser.ParseFile(stream)
        except expat.ExpatError as error:
            raise CoveyError(f"{self.file_name} is damaged: {error}.") from None
        return self.sheets

    def _start_sheet(self, name: str) -> None:
        self.sheet = self.sheets[name] = SheetScan()
        self.title = f"The sheet {name!r} of {self.file_name}"
        self.row = self.column = self.hidden_rows = 0

    def _enter(self, tag: str, attributes: dict[str, str]) -> None:
        is_hidden = attributes.get("table:visibility", "visible") != "visible"
        if tag == "table:table":
            self._start_sheet(attributes.get("table:name", ""))
        elif tag == "table:table-row":
            copies = _count(attributes.get("table:number-rows-repeated", ""))
            self.row, self.column, self.hidden_rows = self.row + copies, 0, copies * is_hidden
        elif tag == "table:table-column" or tag.endswith("table-cell"):
            first = self.column + 1
            self.column += _count(attributes.get("table:number-columns-repeated", ""))
            if is_hidden:
                last = min(self.column, _MAX_SHEET_COLUMNS)
                self.sheet.hidden_columns.update(range(first, last + 1))
            has_value = any(key.startswith("office:") for key in attributes)
            if has_value or "table:formula" in attributes:
                self._add_cell(has_value)

    def _add_cell(self, has_value: bool) -> None:
        sheet = self.sheet
        sheet.last_row, sheet.last_column = self.row, max(sheet.last_column, self.column)
        check_extent(sheet.last_row, sheet.last_column, self.title)
        sheet.hidden_rows += self.hidden_rows
        self.hidden_rows = 0  # so that the row's other cells do not count it again
        if not has_value:
            sheet.uncalculated_columns.add(self.column)
