"""A text file, gzipped or not, as blocks of whole records in UTF-8."""

import codecs
import gzip
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, cast

import numpy as np
from charset_normalizer import from_bytes

from covey.errors import CoveyError
from covey.tables.table import MOST_TEXT_BYTES, check_unpacked

FIRST_BLOCK_BYTES = 2**17
BLOCK_BYTES = 2**23
_FIRST_LINES = 40
_MOST_LINE_BYTES = 2**23
_MOST_LINES_IN_CELL = 1000
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be"]
_CODE_PAGES = ["cp1252", "cp949", "gb18030"]
_ENCODING_NAMES = {"cp1252": "Windows-1252", "gb18030": "GBK"}

Block = tuple[bytes, bool]  # whole records, and whether they are the last


class TextFile:
    """Can be gone through again and again, so a large file is never held in memory."""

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
        codec = self.codec or "utf_8"
        return _ENCODING_NAMES.get(codec, codec.upper().replace("_", "-"))

    def blocks(self) -> Iterator[Block]:
        held = b""
        for chunk, is_last in self._decoded():
            text = held + chunk
            end = len(text) if is_last else last_record_end(text)
            block, held = text[:end], text[end:]
            if len(held) > _MOST_LINE_BYTES:
                raise CoveyError(
                    f"{self.name} has a line longer than the limit of {_MOST_LINE_BYTES:,} bytes."
                )
            if b"\r" in block and _LONE_RETURN.search(block):
                block = _LONE_RETURN.sub(b"\n", block)
            if block or is_last:
                yield block, is_last

    def _decoded(self) -> Iterator[Block]:
        decoder = None
        for number, (chunk, is_last) in enumerate(self._chunks()):
            if decoder is None and self.codec is None and chunk.isascii() and b"\0" not in chunk:
                yield chunk, is_last
                continue
            self.codec = self.codec or _detect(chunk, self.name)
            decoder = decoder or codecs.getincrementaldecoder(self.codec)()
            try:
                text = decoder.decode(chunk, is_last).replace("\0", "")
                yield (text if number else text.removeprefix("\ufeff")).encode(), is_last
            except UnicodeError as error:
                raise CoveyError(
                    f"{self.name} is not {self.encoding} throughout ({error}). Name its encoding "
                    "with --encoding."
                ) from None

    def _chunks(self) -> Iterator[Block]:
        with ExitStack() as stack:
            stream: IO[bytes]
            stream = packed = stack.enter_context(self.path.open("rb"))
            if packed.peek(2).startswith(b"\x1f\x8b"):
                stream = cast(IO[bytes], stack.enter_context(gzip.open(packed)))
            chunk, size = _read_lines(stream, FIRST_BLOCK_BYTES), 0
            while chunk.count(b"\n") < _FIRST_LINES and len(chunk) < BLOCK_BYTES:
                if not (more := _read_lines(stream, len(chunk))):
                    break
                chunk += more
            # Reading ahead keeps a few last lines from being cut off from the table above them.
            while len(ahead := _read_lines(stream, BLOCK_BYTES)) >= FIRST_BLOCK_BYTES:
                size += len(ahead)
                check_unpacked(size, packed.tell(), MOST_TEXT_BYTES, self.name)
                yield chunk, False
                chunk = ahead
            yield chunk + ahead, True


def _detect(chunk: bytes, name: str) -> str:
    """Left to itself, the library reads £3 in UTF-8, and a lone Chinese header, as Korean."""
    sample, choices = chunk, _UNICODE
    if b"\0" not in chunk:  # UTF-16 has a zero byte in every digit
        with suppress(UnicodeDecodeError):
            chunk.decode()
            return "utf_8"
        # It tells languages apart only in a long run of their letters.
        lines = b"".join(line for line in chunk.splitlines(True) if not line.isascii())
        sample, choices = lines * (1 + 1000 // len(lines)), _CODE_PAGES
    match = from_bytes(sample, cp_isolation=choices, threshold=1.0).best()
    if match is None:
        raise CoveyError(
            f"{name} is not text in UTF-8, UTF-16, Windows-1252, CP949 or GBK. If it is a table, "
            "name its encoding with --encoding."
        )
    return match.encoding


def _read_lines(stream: IO[bytes], size: int) -> bytes:
    """About `size` bytes that end between characters, in UTF-16 too."""
    chunk = stream.read(size) + stream.readline(_MOST_LINE_BYTES)
    return chunk + stream.read(1) if len(chunk) % 2 and b"\0" in chunk[-4:] else chunk


def _count_bytes(text: bytes, byte: bytes) -> int:
    """Several times faster than bytes.count."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(byte))) if byte in text else 0


def last_record_end(text: bytes) -> int:
    """The place after the last line end that is outside quotes."""
    last = end = text.rfind(b"\n") + 1 or text.rfind(b"\r") + 1
    quotes = _count_bytes(text, b'"') - text.count(b'"', end)
    for _ in range(_MOST_LINES_IN_CELL):
        if quotes % 2 == 0:
            return end or last
        start = text.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - text.count(b'"', start, end), start
    return last  # the odd quote opens no cell: it is an inch mark, say
