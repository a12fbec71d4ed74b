"""Refuses an xlsx or ods file that would fill the memory, before any of it is loaded."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.parsers import expat

from covey.core.errors import CoveyError
from covey.core.words import quoted
from covey.files.table import MOST_WORKBOOK_BYTES, check_extent, check_unpacked

_SCANNED_BYTES = 2**22
# The place of an xlsx cell that holds something. One that is only formatted ends in "/>".
_FILLED_CELL = re.compile(rb"""[<:]c\s(?:[^<>]*?\s)?r=["']([A-Za-z]+)(\d+)["'][^<>/]*>""")


def check_archive(path: Path) -> None:
    """The reader fills in the whole rectangle around a sheet's cells, so measure that first."""
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        size = sum(part.file_size for part in parts)
        check_unpacked(size, path.stat().st_size, MOST_WORKBOOK_BYTES, path.name)
        if not {"xl/workbook.xml", "content.xml"} & set(archive.namelist()):
            raise CoveyError(
                f"{path.name} is an archive of {quoted(archive.namelist())}, not an xlsx or ods "
                "workbook. Unpack it, or save the table as xlsx or CSV."
            )
        for part in parts:
            if part.filename == "content.xml":
                _OdsExtent(path.name).check(_chunks(archive, part))
            elif part.filename.endswith(".xml"):
                _check_xlsx_extent(_chunks(archive, part), path.name)


def _chunks(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> Iterator[bytes]:
    with archive.open(part) as stream:
        while chunk := stream.read(_SCANNED_BYTES):
            yield chunk


def _check_xlsx_extent(chunks: Iterator[bytes], name: str) -> None:
    rows = columns = 0
    overlap = b""
    for chunk in chunks:
        if places := _FILLED_CELL.findall(overlap + chunk):
            letters, numbers = map(set, zip(*places, strict=True))
            rows = max(rows, *(int(number[:12]) for number in numbers))
            columns = max(columns, *map(_column_number, letters))
            check_extent(rows, columns, f"A sheet of {name}")
        overlap = chunk[-256:]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters.upper()[:-9:-1]))


class _OdsExtent:
    """Follows an ods file, where one row or cell can stand for any number of copies."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.row = self.column = self.widest = 0

    def check(self, chunks: Iterator[bytes]) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._enter
        try:
            for chunk in chunks:
                parser.Parse(chunk)
        except expat.ExpatError as error:
            raise CoveyError(f"{self.name} is damaged: {error}.") from None

    def _enter(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self.row = self.widest = 0
        elif tag == "table:table-row":
            self.row += _copies(attributes.get("table:number-rows-repeated", ""))
            self.column = 0
        elif tag.endswith("table-cell"):
            self.column += _copies(attributes.get("table:number-columns-repeated", ""))
            if any(key.startswith("office:") or key == "table:formula" for key in attributes):
                self.widest = max(self.widest, self.column)
                check_extent(self.row, self.widest, f"A sheet of {self.name}")


def _copies(count: str) -> int:
    return int(count[:12]) if count.isdecimal() else 1
