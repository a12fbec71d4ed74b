"""Cuts a file into pieces that a worker can read alone, and reads any partition's cells."""

import codecs
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.core.errors import CoveyError
from covey.files.delimited import Delimited, file_stamp
from covey.files.frames import read_frame
from covey.files.partitions.files import Keys
from covey.files.read import PARQUET_START, WORKBOOK_STARTS, parquet_shape, scan_parquet
from covey.files.text import CHUNK_BYTES, FIRST_LINES, GZIP_START, Block, TextFile, last_record_end

PIECE_CELLS = 4_000_000
_PIECE_BYTES = 2**24


@dataclass(frozen=True)
class Cells:
    """A partition's cells as they were stored, and for text, how they were read."""

    frame: pl.LazyFrame
    file: Delimited | None = None
    encoding: str = ""


@dataclass(frozen=True)
class Piece:
    path: Path
    keys: Keys
    stamp: tuple[int, int]
    is_parquet: bool
    codec: str | None
    decimal: str | None
    span: tuple[int, int] | None = None  # in rows of Parquet or bytes of text; None for all text
    head_end: int = 0  # the bytes that show a text file's layout

    def read(self) -> Cells:
        if file_stamp(self.path) != self.stamp:
            raise CoveyError(f"{str(self.path)!r} has changed since it was first read.")
        cells = self._read_parquet() if self.is_parquet else self._read_text()
        held = cells.frame.collect_schema()
        keys = [pl.lit(v, pl.String).alias(key) for key, v in self.keys.items() if key not in held]
        return replace(cells, frame=cells.frame.with_columns(keys))

    def _read_parquet(self) -> Cells:
        start, stop = self.span or (0, 0)
        return Cells(scan_parquet(self.path).slice(start, stop - start))

    def _read_text(self) -> Cells:
        text = TextFile(self.path, self.codec)
        blocks = text.blocks() if self.span is None else self._blocks(*self.span)
        file = Delimited(text.name, *next(blocks), self.decimal)
        has_head = self.span is None or self.span[0] == self.head_end
        head = file.head if has_head else file.head.clear()
        frame = pl.concat([head, *file.bodies(blocks, file.text_types)]).lazy()
        return Cells(frame, file, text.encoding)

    def _blocks(self, start: int, stop: int) -> Iterator[Block]:
        codec = self.codec or "utf_8"
        with self.path.open("rb") as file:
            head = file.read(self.head_end).decode(codec).removeprefix("\ufeff")
            file.seek(start)
            body = file.read(stop - start).decode(codec)
        yield head.encode(), False
        yield body.encode(), stop == self.stamp[0]


def read_cells(source: Any) -> Cells:
    """Those of a Piece, or of a partition of a frame or array."""
    if isinstance(source, Piece):
        return source.read()
    if isinstance(source, pl.DataFrame):
        return Cells(source.lazy())
    if isinstance(source, np.ndarray):
        return Cells(next(read_frame(source, None).cells()).lazy())
    is_named = any(name is not None and name not in source for name in source.index.names)
    frame = (source.reset_index() if is_named else source).rename(columns=str)
    try:
        return Cells(pl.from_pandas(frame).lazy())
    except (TypeError, ValueError) as error:
        raise CoveyError(f"A partition cannot be made into a table: {error}") from None


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Name the file in whatever goes wrong inside the block."""
    try:
        yield
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CoveyError(f"A Dask worker cannot read {str(path)!r}: {reason}.") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise CoveyError(f"{str(path)!r} is damaged: {error}") from None


def split_file(path: Path, keys: Keys, encoding: str | None, decimal: str | None) -> list[Piece]:
    with reading(path):
        with path.open("rb") as file:
            start = file.read(4)
        if start in WORKBOOK_STARTS:
            raise CoveyError(f"{path.name} is a workbook, which needs no Dask. Leave out --engine.")
        whole = Piece(path, keys, file_stamp(path), start == PARQUET_START, encoding, decimal)
        if whole.is_parquet:
            return [replace(whole, span=span) for span in even_spans(*parquet_shape(path))]
        if whole.stamp[0] > _PIECE_BYTES and not start.startswith(GZIP_START):
            return _split_text(whole)
        return [whole] if start else []


def even_spans(rows: int, width: int) -> list[tuple[int, int]]:
    count = min(max(round(rows * width / PIECE_CELLS), 1), rows)
    return list(pairwise(rows * piece // count for piece in range(count + 1))) if count else []


def _split_text(whole: Piece) -> list[Piece]:
    """Cuts between records, which takes a pass because a quoted cell may hold a line end."""
    text, size = TextFile(whole.path, whole.codec), whole.stamp[0]
    any(text.codec for _ in text.blocks())  # the first block that is not ASCII settles it
    if codecs.lookup(text.codec or "utf_8").name.startswith(("utf-16", "utf-32")):
        return [whole]
    with whole.path.open("rb") as file:
        head = file.read(CHUNK_BYTES)
        head += b"".join(file.readline(_PIECE_BYTES) for _ in range(FIRST_LINES))
        if b"\n" not in head:
            return [whole]
        cuts = [last_record_end(head)]
        while size - cuts[-1] > _PIECE_BYTES + CHUNK_BYTES:  # footnotes stay with a table
            file.seek(cuts[-1])
            if not (end := last_record_end(file.read(_PIECE_BYTES))):
                return [whole]  # whose reader refuses so long a line
            cuts.append(cuts[-1] + end)
    first = replace(whole, head_end=cuts[0], codec=text.codec)
    return [replace(first, span=span) for span in pairwise([*cuts, size])]
