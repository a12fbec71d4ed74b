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
_SNIFFED_LINES = 20
_NUMBER = re.compile(r"\W{0,3}\d+(?:[.,]\d+)?(?:[.,]\d+|[eE][-+]?\d+)?\W{0,3}")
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
    """The separator, as judged on lines from the middle, away from titles and footnotes."""
    unquoted = re.sub(r'"[^"]*"', "0", text[:_SNIFFED_CHARACTERS])
    every = [line.strip(" ") for line in re.sub("[\"']", "", unquoted).split("\n")]
    lines = [line for line in every if re.search(r"\d", line) and line[0] != "#"] or every
    margin = max((len(lines) - _SNIFFED_LINES) // 2, len(lines) // 5)
    lines = lines[margin : len(lines) - margin][:_SNIFFED_LINES]

    def numbers_parted(separator: str) -> int:
        cells = (cell for line in lines if separator in line for cell in line.split(separator))
        return sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells)

    # Left to itself, the sniffer takes the commas of 1,5;2,5 and the spaces in people's names.
    counts = {separator: numbers_parted(separator) for separator in SEPARATORS}
    sniffer = csv.Sniffer()
    sniffer.preferred = [s for s, count in counts.items() if count >= 0.7 * max(counts.values())]
    if not any(counts.values()):
        sniffer.preferred = [",", ";", "\t", "|"]
    separator = sniffer.preferred[0]
    with suppress(csv.Error):
        sample = re.sub(" +", " ", "\n".join(lines))
        separator = sniffer.sniff(sample, "".join(sniffer.preferred)).delimiter
    if "," not in every[0] and all(re.fullmatch(r"-?\d+,\d+\s*|", line) for line in every[1:-1]):
        separator = ";" if len(every[0].split()) == 1 and len(every) > 3 else separator
    return Dialect(separator, separator == " " and '"' not in text and _is_aligned(lines))


def _is_aligned(lines: list[str]) -> bool:
    widths = {len(_WIDE_GAP.split(line.strip())) for line in lines}
    cells = (cell for line in lines for cell in _WIDE_GAP.split(line.strip()))
    spaced = [cell for cell in cells if " " in cell]
    return (
        len(widths) == 1 < min(widths)
        and bool(spaced)
        and not any(_NUMBER.fullmatch(cell.split()[-1]) for cell in spaced)
    )
