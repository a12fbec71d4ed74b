"""Tells rows of data from headings and notes, finds the header, and names the columns."""

import re
from itertools import pairwise

import numpy as np
import polars as pl

from covey.core.arrays import Ints, Mask
from covey.core.locks import cached_property
from covey.files.numbers import is_missing, is_number
from covey.files.words import NOTE_START

Row = tuple[str | None, ...]

EMPTY, MISSING, NUMBER, WORD = range(4)
# An empty cell, a drawn line, a code fence, or the end-of-file mark of DOS.
RULER = r"^(?:[-=_:+]{4,}|:?---:?|```[a-z]*|\x1a)?$"

_MAX_HEADER_ROWS = 4
_MAX_LOOSE_ROWS = 10  # of numbers above a header, as in a summary at the top of a sheet
_NOTE_COLUMNS = 4  # a note starts in one of the first few
_YEAR = re.compile(r"(?:1[89]|2[01])\d\d")


class RowSummary:
    """What the rows at one end of a grid look like: data, headings, notes or blanks.

    Rows are judged by the `numeric` columns, in which a data row has `usual` numbers.
    """

    def __init__(self, grid: pl.DataFrame, numeric: Mask | None = None, usual: float = 0) -> None:
        self.grid = grid
        cells = pl.concat(grid.get_columns(), rechunk=True).fill_null("").str.strip_chars()
        self._cells = cells  # column after column
        self.kinds = _kinds(cells).reshape(grid.width, grid.height).T
        self.filled = (self.kinds != EMPTY).sum(axis=1)
        self.blank = self.filled == 0
        self.numeric = _numeric_columns(self.kinds) if numeric is None else numeric
        judged = self.kinds[:, : len(self.numeric)][:, self.numeric]
        self.numbers = (judged == NUMBER).sum(axis=1)
        self.words = (judged == WORD).sum(axis=1)
        self.is_note = _are_notes(cells, grid.height)
        mostly_numbers = self.numbers > self.words
        if not usual and mostly_numbers.any():
            usual = float(np.median(self.numbers[mostly_numbers]))
        self.usual = usual
        full = (self.numbers >= self.usual) & (self.numbers > 1)
        self.data = mostly_numbers & (2 * self.numbers >= self.usual) & (full | ~self.is_note)
        self.heading = (self.words > self.numbers) & (2 * self.words >= self.usual)

    def texts(self, row: int) -> list[str]:
        cells = zip(self._texts[row :: self.grid.height], self.kinds[row].tolist(), strict=True)
        return [cell if kind != EMPTY else "" for cell, kind in cells]

    @cached_property
    def _texts(self) -> list[str]:
        return self._cells.to_list()

    def numbers_from(self, first: int) -> list[list[str]]:
        """The numbers in row `first`, and the cells under them in the next few data rows."""
        indices = np.flatnonzero(self.numeric & (self.kinds[first] == NUMBER)).tolist()
        rows = first + np.flatnonzero(self.data[first:])[:6]
        return [[texts[index] for index in indices] for texts in map(self.texts, rows)]

    def names_every_number(self, heading: int, row: int) -> bool:
        """Whether `heading` has a name of its own over each number in `row`."""
        names = np.array(self.texts(heading), object)[self.kinds[row] == NUMBER]
        return all(names) and len(set(names)) == len(names)

    def table_openings(self) -> list[int]:
        """The heading rows that a blank row separates from the data before them."""
        openings, separated = [], False
        for row in range(len(self.blank)) if self.blank.any() else ():
            if opens := separated and self.heading[row] and self.filled[row] > 1:
                openings.append(row)
            separated = self.blank[row] or (separated and not self.data[row] and not opens)
        return openings


def _kinds(cells: pl.Series) -> Ints:
    kinds = np.full(len(cells), NUMBER, np.int8)
    rest = np.flatnonzero(~np.isfinite(cells.cast(pl.Float64, strict=False).to_numpy()))
    if len(rest):
        cells = cells[rest]
        tests = [cells.str.contains(RULER), is_missing(cells), is_number(cells, with_units=False)]
        found = np.select([test.to_numpy() for test in tests], [EMPTY, MISSING, NUMBER], WORD)
        kinds[rest] = found
    return kinds


def _are_notes(cells: pl.Series, height: int) -> Mask:
    """Whether the first text on each row starts as a note does. `cells` run down the columns."""
    leading = cells[: _NOTE_COLUMNS * height].to_list()
    firsts = [next(filter(None, leading[row::height]), "") for row in range(height)]
    return pl.Series(firsts, dtype=pl.String).str.contains(NOTE_START).to_numpy()


def _numeric_columns(kinds: Ints) -> Mask:
    numbers = (kinds == NUMBER).sum(axis=1)
    filled = (kinds != EMPTY).sum(axis=1)
    # In a table of text, the odd cell that is a number does not make a column of numbers.
    if not numbers.any() or 5 * np.sum(numbers > 0) < np.sum(filled >= filled[numbers > 0].max()):
        return np.zeros(kinds.shape[1], bool)
    likely_data = kinds[2 * numbers > np.median(numbers[numbers > 0])]
    return (likely_data == NUMBER).sum(axis=0) > (likely_data == WORD).sum(axis=0)


def find_header(rows: RowSummary) -> tuple[list[int], int]:
    """The header's rows, and the row where the body starts."""
    if not rows.data.any():
        row = int(np.argmax(2 * rows.filled > rows.filled.max()))
        return [row], row + 1
    first = _first_data_row(rows)
    worded = (rows.words > rows.numbers) & ~(rows.is_note & ~rows.heading)
    lone = rows.filled == 1
    if rows.filled[first] > 1:
        worded &= ~(lone & (rows.kinds[:, np.argmax(rows.kinds[first] != EMPTY)] != EMPTY))
    above = np.flatnonzero(worded[:first])
    is_named = len(above) > 0 and bool(rows.heading[above].any())
    if is_named and _numbers_the_columns(rows, first):
        return _header_ending_at(rows, int(above[-1])), first + 1
    if _numbers_are_names(rows, first, int(above[-1]) if is_named else None):
        last = first
    elif is_named:
        last = int(above[-1])
    elif named_x := [row for row in range(first) if {"x", "X"} & set(rows.texts(row))]:
        last = named_x[0]  # lower down, x marks a missing value
    else:
        while first and rows.numbers[first - 1] and not rows.is_note[first - 1]:
            first -= 1
        return [], first
    return _header_ending_at(rows, last), last + 1


def _first_data_row(rows: RowSummary) -> int:
    """Where the longest of the tables in view starts."""
    headings = np.flatnonzero(rows.heading)
    fullest = headings[rows.words[headings] == rows.words[headings].max(initial=0)][:1]
    openings = [0]
    seen: set[Row] = set()
    for row in sorted({*fullest, *rows.table_openings()}):
        loose = rows.data[:row].sum()
        is_header = seen or loose <= min(_MAX_LOOSE_ROWS, rows.data[row:].sum())
        if is_header and rows.grid.row(row) not in seen:
            openings.append(int(row))
        seen.add(rows.grid.row(row))
    spans = pairwise([*openings, len(rows.data)])
    start, _ = max(reversed(list(spans)), key=lambda span: rows.data[slice(*span)].sum())
    return start + int(np.argmax(rows.data[start:]))


def _header_ending_at(rows: RowSummary, last: int) -> list[int]:
    top = last
    while top and last - top + 1 < _MAX_HEADER_ROWS:
        is_title = rows.filled[top - 1] == 1 and rows.kinds[top - 1, 0] != EMPTY
        if is_title or rows.blank[top - 1] or rows.is_note[top - 1]:
            break
        top -= 1
    return list(range(top, last + 1))


def _numbers_the_columns(rows: RowSummary, first: int) -> bool:
    """Whether the row is the (1), (2), (3) that official tables print under their headings."""
    head, *others = rows.numbers_from(first)
    indices = [cell.strip("()") for cell in head]
    if len(indices) < 3 or indices != [str(index + 1) for index in range(len(indices))]:
        return False
    small = all(re.fullmatch(r"\d\d?", cell) for other in others for cell in other)
    return indices != head or (len(indices) > 4 and not small)


def _numbers_are_names(rows: RowSummary, first: int, heading: int | None) -> bool:
    """Whether the first row of numbers is a header, of years or wavelengths for example."""
    head, *others = rows.numbers_from(first)
    if not others or (heading is not None and rows.names_every_number(heading, first)):
        return False
    if all(map(_YEAR.fullmatch, head)) and not any(all(map(_YEAR.fullmatch, o)) for o in others):
        return True
    if heading is not None:
        return False
    below = rows.kinds[first + 1 :][rows.data[first + 1 :]]
    always_numbers = rows.numeric & ~(below == WORD).any(axis=0)
    if (rows.kinds[first, always_numbers] == WORD).any():
        return True
    if len(head) > 1 and head == [str(index) for index in range(len(head))]:  # as pandas writes
        all_whole = all(cell.isdecimal() for other in others for cell in other)
        return not all_whole or rows.kinds[first, 0] == EMPTY
    return _is_axis(head) and not any(map(_is_axis, others))


def _is_axis(cells: list[str]) -> bool:
    """Whether the cells rise in even steps, or keep rising, as the wavelengths of a spectrum do."""
    values = pl.Series(cells, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
    if len(values) < 4 or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    return bool((steps > 0).all() and (len(values) > 7 or np.allclose(steps, steps[0], atol=0)))


def name_columns(rows: RowSummary, header_rows: list[int], start: int) -> tuple[list[str], int]:
    """The columns' names, and the row that gave the most of them."""
    texts = {row: rows.texts(row) for row in header_rows}
    main = max(header_rows, key=lambda row: (len({*texts[row]} - {""}), not rows.data[row]))
    names = texts[main]
    in_use = (
        2 * (rows.kinds[start:][rows.data[start:]] != EMPTY).sum(axis=0) > rows.data[start:].sum()
    )
    if len(header_rows) == 1:
        return _align(names, rows.grid.row(main), in_use), main
    measured = [name for name, is_numeric in zip(names, rows.numeric, strict=True) if is_numeric]
    if not all(measured[1:]) or len(set(measured)) < len(measured):
        return _join_levels(list(texts.values())), main
    # The other rows hold units or groups, and are needed only where a name is missing.
    columns = zip(names, *texts.values(), strict=True)
    return [next(filter(None, column), "") for column in columns], main


def _align(names: list[str], header: Row, in_use: Mask) -> list[str]:
    """Corrects the headers that NumPy and R write, with a cell too many or too few."""
    if names[0] == "#" and not in_use[-1] and names[-1]:
        return [*names[1:], ""]
    if names[0].startswith("# ") and not names[0].startswith("# of"):
        return [names[0][2:], *names[1:]]
    if in_use.any():
        last = int(np.flatnonzero(in_use)[-1])
        if last and header[last] is None and all(names[:last]):
            return ["", *names[:-1]]
    return names


def _join_levels(levels: list[list[str]]) -> list[str]:
    """Names such as "2020 Men", where a merged cell covers the blank ones to its right."""
    names, groups = [], [""] * len(levels)
    for column in zip(*levels, strict=True):
        opened = next((level for level, text in enumerate(column) if text), 0)
        groups[opened:] = column[opened:]
        names.append(" ".join(dict.fromkeys(filter(None, groups))))
    return names
