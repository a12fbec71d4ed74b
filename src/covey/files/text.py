"""A text file, gzipped or not, as blocks of whole records in UTF-8."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, cast

import chardetng_py

from covey.core.errors import CoveyError
from covey.files.table import MAX_TEXT_BYTES, check_unpacked

GZIP_START = b"\x1f\x8b"
CHUNK_BYTES = 2**16
FIRST_LINES = 40
BLOCK_BYTES = 2**22
BLOCK_LINES = 200
_MAX_BLOCK_BYTES = 2**25
_LONG_LINE_BYTES, _FIRST_LONG_LINES = 2**16, 16  # fewer of these show the layout
_MAX_LINE_BYTES = 2**23

_LONE_RETURN = re.compile(rb"\r(?!\n)")
_CELL_BORDER = rb"\r\n,;\t| "
_QUOTED_CELL = re.compile(
    rb'"(?<![^%b]")(?:[^"]++|"")*+(?:"(?![^%b])|\Z)' % (_CELL_BORDER, _CELL_BORDER)
)
# No quoted cell is open after such a quote, whether it closes one or is an inch mark.
_UP_TO_LAST_CLOSING_QUOTE = re.compile(rb'.*[^"%b]"[%b]' % (_CELL_BORDER, _CELL_BORDER), re.DOTALL)

_UTF_16_STARTS = {
    rb"\xff\xfe|\xfe\xff": "UTF-16",
    rb"(?:[\t-~]\0){2}": "UTF-16LE",
    rb"(?:\0[\t-~]){2}": "UTF-16BE",
}
# The detector uses the web's names for Windows' character sets. Python's codecs of those names are
# smaller, and refuse characters such as ① and 똠.
_PYTHON_NAMES = {"Shift_JIS": "CP932", "EUC-KR": "CP949", "Big5": "CP950"}
_POUND_SIGN = re.compile(rb"\xa3(?<![A-Za-z\x80-\xff].)(?![@-\xff])")
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x19]")
_OTHER_FORMATS = {
    rb"SQLite format 3\0": "a SQLite database",
    rb".{8}DUCK..\0\0": "a DuckDB database",
    rb"\0\x01\0\0Standard (?:Jet|ACE)": "an Access database",
    rb"ARROW1\0|FEA1\0": "an Arrow or Feather file",
    rb"\x89HDF": "an HDF5 file",
    rb"\x80[\x02-\x05]": "a Python pickle, which could run code if it were opened",
    rb"\$FL[23]@": "an SPSS file",
    rb"<stata_dta>": "a Stata file",
    rb"(?:RDX\d\n)?X\n\0\0": "an R data file",
    rb"%PDF": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed, but not by gzip",
}

Block = tuple[bytes, bool]  # whole records, and whether they are the last


class TextFile:
    """Can be read repeatedly, so a large file is never held in memory."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self.name = path.name
        self.codec = encoding
        if encoding is not None:
            try:
                b"a\0\0\0".decode(encoding, "replace")
            except (LookupError, ValueError):
                raise CoveyError(
                    f"{encoding!r} is not an encoding. Try utf-8, cp1252, cp949 or gbk."
                ) from None

    @property
    def encoding(self) -> str:
        return (self.codec or "UTF-8").upper().replace("WINDOWS", "Windows")

    def blocks(self, *, lengthen: bool = True) -> Iterator[Block]:
        """A short block, with enough lines to show the layout, and then long ones.

        With `lengthen`, a very wide table gets longer blocks, since each column costs time in each.
        """
        held: list[bytes] = []
        is_first, block_bytes = True, BLOCK_BYTES
        size = lines = 0
        for chunk, is_last in self._decoded():
            held.append(chunk)
            size += len(chunk)
            lines += chunk.count(b"\n") if is_first else 0
            is_due = is_last or size >= (_MAX_LINE_BYTES if is_first else block_bytes)
            needed = _FIRST_LONG_LINES if size > lines * _LONG_LINE_BYTES > 0 else FIRST_LINES
            if not is_due and lines < needed:
                continue
            held = [block := b"".join(held)]
            end = len(block) if is_last else last_record_end(block)
            if is_first:
                whole_lines = block.count(b"\n", 0, end)
                if whole_lines < needed and not is_due:
                    lines = -lines  # most of them were inside a cell, so wait for as many again
                    continue
                line_bytes = end // whole_lines if whole_lines and lengthen else 0
                block_bytes = min(max(BLOCK_BYTES, BLOCK_LINES * line_bytes), _MAX_BLOCK_BYTES)
            block, held, size, lines = block[:end], [block[end:]], len(block) - end, 0
            if size > _MAX_LINE_BYTES:
                raise CoveyError(
                    f"{self.name} has a line longer than the limit of {_MAX_LINE_BYTES:,} bytes."
                )
            if block or is_last:
                is_first = False
                yield _LONE_RETURN.sub(b"\n", block) if b"\r" in block else block, is_last

    def _decoded(self) -> Iterator[Block]:
        decoder = None
        for number, (chunk, is_last) in enumerate(self._chunks()):
            if number == 0:
                self._examine_start(chunk[:1024])
            # ASCII says nothing of the encoding, and the first é may come a million rows down.
            if self.codec is None and chunk.isascii():
                yield chunk.replace(b"\0", b""), is_last
                continue
            self.codec = self.codec or _detect_encoding(chunk)
            decoder = decoder or codecs.getincrementaldecoder(self.codec)()
            try:
                text = decoder.decode(chunk, is_last).replace("\0", "")
                yield (text if number else text.removeprefix("\ufeff")).encode(), is_last
            except UnicodeError as error:
                raise CoveyError(
                    f"{self.name} is not {self.encoding} throughout ({error}). Name its encoding "
                    "with --encoding."
                ) from None

    def _examine_start(self, start: bytes) -> None:
        """Refuses a binary file, and recognises UTF-16, which looks much like one."""
        for pattern, kind in _OTHER_FORMATS.items():
            if re.match(pattern, start, re.DOTALL):
                raise CoveyError(f"{self.name} is {kind}. Save the table as CSV, xlsx or Parquet.")
        for pattern, codec in _UTF_16_STARTS.items():
            if self.codec is None and re.match(pattern, start):
                self.codec = codec
        controls = len(_CONTROL_CHARACTER.findall(start.rstrip(b"\0") or start))
        if self.codec is None and controls > max(2, len(start) // 50):
            raise CoveyError(
                f"{self.name} is a binary file of a kind that Covey does not read. Save the table "
                "as CSV, xlsx or Parquet."
            )

    def _chunks(self) -> Iterator[Block]:
        with ExitStack() as stack:
            stream: IO[bytes]
            stream = packed = stack.enter_context(
                io.BufferedReader(io.FileIO(self.path), CHUNK_BYTES)
            )
            if packed.peek(2).startswith(GZIP_START):
                stream = cast(IO[bytes], stack.enter_context(gzip.open(packed)))
            chunk, size = _read_lines(stream), 0
            # Reading ahead keeps a few last lines from being cut off from the table above them.
            while len(ahead := _read_lines(stream)) >= CHUNK_BYTES:
                size += len(ahead)
                check_unpacked(size, packed.tell(), MAX_TEXT_BYTES, self.name)
                yield chunk, False
                chunk = ahead
            yield chunk + ahead, True


def _detect_encoding(chunk: bytes) -> str:
    # The detector is made for prose, and takes the £ of a price for the Polish Ł. It is shown a €
    # instead, which it knows to be a sign.
    name = chardetng_py.detect(_POUND_SIGN.sub(b"\x80", chunk), allow_utf8=True)
    return _PYTHON_NAMES.get(name, name)


def _read_lines(stream: IO[bytes]) -> bytes:
    """A chunk that ends between characters, in UTF-16 too."""
    chunk = stream.read(CHUNK_BYTES) + stream.readline(_MAX_LINE_BYTES)
    return chunk + stream.read(1) if len(chunk) % 2 and b"\0" in chunk[-4:] else chunk


def last_record_end(text: bytes, stop: int | None = None) -> int:
    """The position after the last line end before `stop` that is outside quoted cells, or 0."""
    stop = len(text) if stop is None else max(stop, 0)
    last = end = text.rfind(b"\n", 0, stop) + 1 or text.rfind(b"\r", 0, stop) + 1
    while (quote := text.rfind(b'"', 0, end)) >= 0:
        closed = _UP_TO_LAST_CLOSING_QUOTE.match(text, 0, quote + 2)
        cells = _QUOTED_CELL.finditer(text, closed.end() if closed else 0, end)
        opening = next((cell.start() for cell in cells if cell.end() == end), None)
        if opening is None:
            break
        if last - opening > _MAX_LINE_BYTES // 2:  # too long for a cell: the quote is never closed
            return last
        end = text.rfind(b"\n", 0, opening) + 1
    return end
