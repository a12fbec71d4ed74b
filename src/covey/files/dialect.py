"""The rules that split delimited text into cells, and the choice of a file's separator.

A cell is quoted if it starts with a double quote, after any spaces, and its closing quote comes
just before a separator or a line end. It may then hold separators, line breaks and doubled quotes.
Any other quote, such as an inch mark or one that is never closed, is an ordinary character. Spaces
after a separator belong to no cell.

`Dialect.split` applies these rules. Polars' CSV reader is several times faster and agrees with them
on standard CSV, so it may read any block for which `Dialect.is_standard` holds.
"""

import csv
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, groupby

import numpy as np
import polars as pl

from covey.core.arrays import Ints
from covey.files.table import unstack

# In order of preference: the earlier ones are rarer inside cells.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
# For a file of one column. The text has been cleared of this character, so it splits nothing.
NO_SEPARATOR = "\0"

_QUOTED = r'"(?:[^"]|"")*"'
_CACHED_BYTES = 2**18  # searched at a time, so that they stay in the processor's cache
_EXAMINED_LINES, _SNIFFED_LINES = 300, 20
_SNIFFED_LINE_LENGTH = 2**13
_COUNTED_CELLS = 50  # of a line
_NUMBER = re.compile(r"\W{0,3}\d+(?:[.,]\d{3})*(?:[.,]\d+)?(?:[eE][-+]?\d+)?\W{0,3}")
_QUOTED_OR_BRACKETED = re.compile(r'(?<![^\s,;|])(?:"(?:[^"]++|"")*+"|\[[-+.,eE0-9 ]++\])')
_PUNCTUATION = re.compile(r"[;|]|\D,|,\D")
_DECIMAL_COMMA_COLUMN = re.compile(r"[^,\s\d]+\r?\n(?:-?\d+(?:,\d+)?\r?\n)+-?[\d,]*\s*")
_WIDE_SPACE = re.compile(r"\s{2,}")


@dataclass(frozen=True)
class Records:
    """Rows of unequal lengths."""

    cells: pl.Series  # row after row, with null for a cell that is empty and not quoted
    lengths: Ints

    def filled_counts(self) -> Ints:
        """How many cells of each row hold something."""
        is_filled = (self.cells != "").fill_null(False).to_numpy()
        return np.add.reduceat(is_filled, np.cumsum(self.lengths) - self.lengths, dtype=np.int64)

    def without_extra_tabs(self, width: int) -> "Records":
        """Repairs the rows in which somebody pressed Tab twice to line a number up."""
        is_padded = (self.lengths > width) & (self.filled_counts() == width)
        is_extra = np.repeat(is_padded, self.lengths) & (self.cells.fill_null("") == "").to_numpy()
        return Records(self.cells.filter(~is_extra), np.where(is_padded, width, self.lengths))

    def grid(self, width: int, empty: str | None = None) -> pl.DataFrame:
        """The rows as `width` columns of text, with null past the end of a short row."""
        cells = self.cells if empty is None else self.cells.fill_null(empty)
        offsets = np.arange(width)[:, None]
        starts = np.cumsum(self.lengths) - self.lengths
        indices = np.where(offsets < self.lengths, starts + offsets, len(cells))
        stacked = cells.extend_constant(None, 1).gather(indices.ravel())
        return pl.DataFrame(unstack(stacked, [str(index) for index in range(width)]))


@dataclass(frozen=True)
class Dialect:
    separator: str
    is_aligned: bool = False  # columns are two or more spaces apart, and one is part of a cell

    @property
    def description(self) -> str:
        if self.separator == NO_SEPARATOR:
            return "in one column"
        return f"separated by {SEPARATORS[self.separator]}"

    def split(self, block: bytes) -> Records:
        text = pl.Series([block.removesuffix(b"\n") + b"\n"]).cast(pl.String)
        cells = text.str.extract_all(self._cell_pattern())[0]
        ends = cells.str.ends_with("\n").arg_true().to_numpy().astype(np.int64)
        if self.separator == " ":
            cells = cells.str.strip_chars(" \t\r\n")
        else:
            cells = cells.str.head(-1).str.strip_suffix("\r").str.strip_chars_start(" ")
        cells = cells.set(cells == "", None)
        if b'"' in block:
            inside = cells.str.strip_chars_end(" ").str.slice(1).str.head(-1)
            is_quoted = cells.str.contains(f"^{_QUOTED} *$").fill_null(False)
            cells = inside.str.replace_all('""', '"', literal=True).zip_with(is_quoted, cells)
        return Records(cells, np.diff(ends, prepend=-1))

    def _cell_pattern(self) -> str:
        """Matches one cell, with the separator or line end after it."""
        if self.separator != " ":
            separator = f"\\x{ord(self.separator):02x}"
            return rf" *{_QUOTED} *(?:{separator}|\r?\n)|[^{separator}\n]*[{separator}\n]"
        word = r"[^ \t\r\n]"
        unquoted = rf"{word}*(?:[ \t]{word}+)*" if self.is_aligned else f"{word}*"
        return rf"[ \t]*(?:{_QUOTED}|{unquoted})(?:[ \t\r]*\n|[ \t]+)"

    def standardised(self, block: bytes) -> bytes:
        """The same cells with fewer spaces between them, where no quotes make that difficult."""
        if b" " not in block or b'"' in block or self.is_aligned:
            return block
        separator = self.separator.encode()
        while len(_positions_after(block, separator, " ")):
            block = block.replace(separator + b" ", separator)
        if self.separator == " ":
            block = block.replace(b"\n ", b"\n").replace(b" \n", b"\n").removeprefix(b" ")
        return block

    def is_standard(self, block: bytes) -> bool:
        """Whether every quote opens or closes a cell, and no spaces pad an unquoted one."""
        if self.is_aligned or (self.separator == " " and contains(block, r"\t| \r?\n")):
            return False
        if b'"' not in block and b" " not in block:
            return True
        data = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero(data == ord('"')) if b'"' in block else np.empty(0, np.int64)
        opening, closing = quotes[::2], quotes[1::2]
        may_adjoin = np.zeros(256, bool)
        may_adjoin[[*b'"\r\n', ord(self.separator)]] = True
        spaces = _positions_after(block, f"{self.separator}\n".encode(), " ")
        return bool(
            len(opening) == len(closing)
            and may_adjoin[data.take(opening - 1, mode="clip")].all()
            and may_adjoin[data.take(closing + 1, mode="clip")].all()
            and not block.startswith(b" ")
            and (quotes.searchsorted(spaces) % 2).all()  # each is between quotes
        )

    def may_have_leading_zeros(self, block: bytes) -> bool:
        """Whether some cell may be a code such as 007."""
        borders = f'{self.separator}"\r\n'.encode()
        data = np.frombuffer(block, np.uint8)
        indices = _positions_after(block, borders.replace(b"\r", b""), "0")
        indices = np.append(indices, 0) if block.startswith(b"0") else indices
        for digits in range(1, 20):  # follow each run of digits to its end
            indices = indices + 1
            following = np.where(indices < len(data), data.take(indices, mode="clip"), ord("\n"))
            if digits > 1 and np.isin(following, list(borders)).any():
                return True
            indices = indices[(following >= ord("0")) & (following <= ord("9"))]
            if not len(indices):
                return False
        return True


def _positions_after(block: bytes, preceding: bytes, character: str) -> Ints:
    """Where `character` follows one of `preceding`: a separator, then any quote or line ends."""
    data, found = np.frombuffer(block, np.uint8), [np.empty(0, np.int64)]
    for start in range(1, len(data), _CACHED_BYTES):
        here = data[start : start + _CACHED_BYTES]
        before = data[start - 1 : start - 1 + len(here)]
        follows = (before == preceding[0]) | (before <= ord('"'))  # or a quote or line end
        found.append(start + np.flatnonzero(follows & (here == ord(character))))
    indices = np.concatenate(found)
    return indices[np.isin(data[indices - 1], list(preceding), kind="table")]


def csv_lines(block: bytes, width: int) -> pl.Series | None:
    """The lines of a block that is standard CSV with exactly `width` cells on each."""
    # A cell that starts with a tab must be marked as text, so it cannot be copied.
    if b"\t" in block or not block.endswith(b"\n") or not Dialect(",").is_standard(block):
        return None
    unquoted = lines = pl.Series([block]).cast(pl.String).str.split("\n")[0].head(-1)
    if b'"' in block:
        unquoted = lines.str.replace_all('"[^"]*"', "")
        if unquoted.str.contains('"', literal=True).any():  # a cell goes on in the next line
            return None
    if (unquoted.str.count_matches(",", literal=True) != width - 1).any():
        return None
    return lines.str.strip_suffix("\r") if b"\r" in block else lines


def contains(block: bytes, pattern: str) -> bool:
    """Searches with Polars, which is far faster than the re module and lets other threads run."""
    return pl.Series([block]).cast(pl.String).str.contains(pattern).item()


def sniff(text: str) -> Dialect:
    """The dialect of a file that starts with `text`."""
    unquoted = _QUOTED_OR_BRACKETED.sub("0", text) if '"' in text or "[" in text else text
    if _DECIMAL_COMMA_COLUMN.fullmatch(unquoted):
        return Dialect(";")
    examined = unquoted.split("\n", _EXAMINED_LINES)[:_EXAMINED_LINES]
    every = [re.sub("[\"']", "", line[:_SNIFFED_LINE_LENGTH]).strip(" ") for line in examined]
    # Only lines of data are judged, because one title or footnote defeats the csv module's sniffer.
    lines = [line for line in every if re.search(r"\d", line) and line[0] != "#"] or every
    margin = max((len(lines) - _SNIFFED_LINES) // 2, len(lines) // 5)
    lines = lines[margin : len(lines) - margin][:_SNIFFED_LINES]
    if _is_one_column_of_text([line.strip("\r") for line in every if line.strip()]):
        return Dialect(NO_SEPARATOR)
    sniffer = csv.Sniffer()
    sniffer.preferred = candidates = _candidates(lines)
    separator = candidates[0]
    if len(candidates) > 1:
        with suppress(csv.Error):  # it gives no answer for one column, or for ragged lines
            sample = re.sub(" +", " ", "\n".join(lines))
            separator = sniffer.sniff(sample, "".join(candidates)).delimiter
    return Dialect(separator, separator == " " and '"' not in text and _is_aligned(lines))


def _is_one_column_of_text(lines: list[str]) -> bool:
    """Whether the lines are sentences or names, whose spaces and commas separate nothing."""
    spread = lines[:: len(lines) // _SNIFFED_LINES + 1]
    words = [w for line in spread for w in re.split(r"[\s,;|]+", line)[:_COUNTED_CELLS]]
    if 3 * sum(bool(_NUMBER.fullmatch(word)) for word in words) > len(words) or _is_aligned(lines):
        return False
    return not any(_separates(separator, lines) for separator in SEPARATORS)


def _separates(separator: str, lines: list[str]) -> bool:
    rows = [line.split(None if separator == " " else separator) for line in lines]
    if separator != " ":
        # In a sentence, a space follows each mark of punctuation.
        unspaced = re.compile(rf"{re.escape(separator)}(?! )")
        is_unspaced = [bool(unspaced.search(line)) for line in lines]
        if 2 * sum(is_unspaced) > len(lines):
            return True
        # A short table may stand among many lines of notes.
        for width, run in groupby(range(len(rows)), lambda n: is_unspaced[n] * len(rows[n])):
            if width and len(table := [rows[n] for n in run]) > 2 and _has_numbers(table):
                return True
    width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
    if width < 2 or count < 0.7 * len(rows):
        return False
    has_numbers = _has_numbers([row for row in rows if len(row) == width])
    if separator == " ":  # sentences may all be alike, but their header is not like them
        return has_numbers and abs(len(rows[0]) - width) <= 1
    return has_numbers or len(rows[0]) == width


def _has_numbers(rows: list[list[str]]) -> bool:
    """Whether one of the columns of these equally long rows is mostly numbers."""
    columns = zip(*(row[:_COUNTED_CELLS] for row in rows), strict=True)
    counts = (sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells) for cells in columns)
    return any(2 * count > len(rows) for count in counts)


def _candidates(lines: list[str]) -> list[str]:
    """Left to itself, the sniffer takes the commas of 1,5;2,5 and the spaces in people's names."""
    numbers = {}
    for separator in SEPARATORS:
        rows = (line.split(separator, _COUNTED_CELLS) for line in lines if separator in line)
        cells = chain.from_iterable(rows)
        numbers[separator] = sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells)
    if 2 * sum(bool(_PUNCTUATION.search(line)) for line in lines) > len(lines):
        numbers[" "] = 0
    if not any(numbers.values()):
        return [",", ";", "\t", "|"]
    return [mark for mark, count in numbers.items() if count >= 0.7 * max(numbers.values())]


def _is_aligned(lines: list[str]) -> bool:
    rows = [_WIDE_SPACE.split(line.strip()) for line in lines]
    spaced = [cell for row in rows for cell in row if " " in cell]
    is_even = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    return is_even and bool(spaced) and not any(_NUMBER.fullmatch(c.split()[-1]) for c in spaced)
