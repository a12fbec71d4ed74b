"""A text file, gzipped or not, as blocks of whole records in UTF-8."""

import codecs
import gzip
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, cast

import numpy as np
from charset_normalizer import from_bytes

from covey.core.errors import CoveyError
from covey.files.table import MOST_TEXT_BYTES, check_unpacked

GZIP_START = b"\x1f\x8b"
CHUNK_BYTES = 2**16
BLOCK_BYTES = 2**22
FIRST_LINES = 40
_MOST_LINE_BYTES = 2**23
_MOST_LINES_IN_CELL = 1000
_LONE_RETURN = re.compile(rb"\r(?!\n)")
# Each one more costs the rest: with Shift-JIS here, Portuguese in capitals would pass for it.
_ENCODINGS = {
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "utf_16_le": "UTF-16",
    "utf_16_be": "UTF-16",
    "cp1252": "Windows-1252",
    "cp949": "CP949",
    "gb18030": "GBK",
}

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
        return _ENCODINGS.get(codec, codec.upper())

    def blocks(self) -> Iterator[Block]:
        """A short block, with enough lines to show the layout, and then long ones."""
        held: list[bytes] = []
        lines = 0
        for chunk, is_last in self._decoded():
            held.append(chunk)
            is_due = is_last or sum(map(len, held)) >= BLOCK_BYTES
            if lines < FIRST_LINES:
                lines += chunk.count(b"\n")
                is_due |= lines >= FIRST_LINES
            if not is_due:
                continue
            block = b"".join(held)
            end = len(block) if is_last else last_record_end(block)
            block, held = block[:end], [block[end:]]
            if len(held[0]) > _MOST_LINE_BYTES:
                raise CoveyError(
                    f"{self.name} has a line longer than the limit of {_MOST_LINE_BYTES:,} bytes."
                )
            if block or is_last:
                yield _LONE_RETURN.sub(b"\n", block) if b"\r" in block else block, is_last

    def _decoded(self) -> Iterator[Block]:
        decoder = None
        for number, (chunk, is_last) in enumerate(self._chunks()):
            # ASCII says nothing of the encoding, and the first é may come a million rows down.
            if self.codec is None and chunk.isascii() and b"\0" not in chunk:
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
            if packed.peek(2).startswith(GZIP_START):
                stream = cast(IO[bytes], stack.enter_context(gzip.open(packed)))
            chunk, size = _read_lines(stream), 0
            # Reading ahead keeps a few last lines from being cut off from the table above them.
            while len(ahead := _read_lines(stream)) >= CHUNK_BYTES:
                size += len(ahead)
                check_unpacked(size, packed.tell(), MOST_TEXT_BYTES, self.name)
                yield chunk, False
                chunk = ahead
            yield chunk + ahead, True


def _detect(chunk: bytes, name: str) -> str:
    """The library is made for prose, and a table may have no words but its header's.

    So it is given those words four times, reads all of them, and forgives the punctuation.
    """
    matches = from_bytes(
        4 * chunk, steps=1, chunk_size=8 * CHUNK_BYTES, threshold=1, cp_isolation=list(_ENCODINGS)
    )
    if not matches:
        raise CoveyError(f"{name} does not look like text. If it is, name its --encoding.")
    # They come best first, but nothing is valid UTF-8 by chance.
    return min(matches, key=lambda match: match.encoding != "utf_8").encoding


def _read_lines(stream: IO[bytes]) -> bytes:
    """A chunk that ends between characters, in UTF-16 too."""
    chunk = stream.read(CHUNK_BYTES) + stream.readline(_MOST_LINE_BYTES)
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
