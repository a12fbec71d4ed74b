"""Splits text into cells with the csv module, which bears irregular lines that Polars refuses."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

# In order of preference: the earlier ones are rarer inside cells.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SNIFFED_CHARACTERS = 2**17
_SEEN_LINES, _SNIFFED_LINES = 300, 20
_COUNTED_CELLS = 50  # of a line
_NUMBER = re.compile(r"\W{0,3}\d+(?:[.,]\d{3})*(?:[.,]\d+)?(?:[eE][-+]?\d+)?\W{0,3}")
_PUNCTUATION = re.compile(r"[;|]|\D,|,\D")
_DECIMAL_COMMA_COLUMN = re.compile(r"[^,\s\d]+\r?\n(?:-?\d+(?:,\d+)?\r?\n)+-?[\d,]*\s*")
_WIDE_GAP = re.compile(r"\s{2,}")


@dataclass(frozen=True)
class Dialect:
    separator: str
    is_aligned: bool = False  # columns are two or more spaces apart, and one is part of a cell

    def split(self, text: str) -> list[list[str]]:
        lines = list(io.StringIO(text, newline=""))
        if self.is_aligned:
            return [_WIDE_GAP.split(line.strip()) for line in lines]
        if self.separator == " ":
            lines = [line.replace("\t", " ").strip() for line in lines]
        try:
            return self._read(lines, strict=True)
        except csv.Error:
            # A quote that is never closed must not swallow the rows after it.
            return list(chain(*(self._read([line.rstrip("\r\n")], strict=False) for line in lines)))

    def _read(self, lines: list[str], *, strict: bool) -> list[list[str]]:
        separator = self.separator
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict))


def sniff(text: str) -> Dialect:
    """The separator. Only data lines are judged: one title or footnote defeats the sniffer."""
    unquoted = re.sub(r'"[^"]*"', "0", text[:_SNIFFED_CHARACTERS])
    if _DECIMAL_COMMA_COLUMN.fullmatch(unquoted):
        return Dialect(";")
    seen = unquoted.replace('"', "").replace("'", "").split("\n", _SEEN_LINES)[:_SEEN_LINES]
    every = [line.strip(" ") for line in seen]
    lines = [line for line in every if re.search(r"\d", line) and line[0] != "#"] or every
    margin = max((len(lines) - _SNIFFED_LINES) // 2, len(lines) // 5)
    lines = lines[margin : len(lines) - margin][:_SNIFFED_LINES]
    sniffer = csv.Sniffer()
    sniffer.preferred = candidates = _candidates(lines)
    separator = candidates[0]
    with suppress(csv.Error):  # it gives no answer for one column, or for ragged lines
        sample = re.sub(" +", " ", "\n".join(lines))
        separator = sniffer.sniff(sample, "".join(candidates)).delimiter
    return Dialect(separator, separator == " " and '"' not in text and _is_aligned(lines))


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
    rows = [_WIDE_GAP.split(line.strip()) for line in lines]
    spaced = [cell for row in rows for cell in row if " " in cell]
    is_even = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    return is_even and bool(spaced) and not any(_NUMBER.fullmatch(c.split()[-1]) for c in spaced)
