"""Finds the table in a grid of cells: below the titles and the header, above the footnotes."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from covey.arrays import Ints, Mask
from covey.tables.numbers import is_gap, is_number
from covey.tables.table import counted, quoted, unique_names
from covey.tables.words import NOTE_START

Row = tuple[str | None, ...]

_EMPTY, _GAP, _NUMBER, _WORD = range(4)
_RULER = r"^(?:[-=_:+]{4,}|:?---:?|```[a-z]*|\x1a)?$"
_NO_ROWS = np.empty(0, np.int64)
_MOST_HEADER_ROWS = 4
_MOST_LOOSE_ROWS = 10
_YEAR = re.compile(r"(?:1[89]|2[01])\d\d")


@dataclass(frozen=True, kw_only=True)
class Remarks:
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout(Remarks):
    names: list[str]  # one for each column of the grid
    header: Row | None  # the row that gave most of the names
    start: int  # the first row below the header
    numeric: Mask  # the columns that hold mostly numbers
    usual_numbers: float  # how many numbers a data row has


class _Rows:
    """What each of some rows looks like, judged by the columns that hold numbers."""

    def __init__(self, grid: pl.DataFrame, layout: Layout | None = None) -> None:
        self.grid = grid
        self.kinds = _kinds(grid)
        self.filled = (self.kinds != _EMPTY).sum(axis=1)
        self.blank = self.filled == 0
        self.numeric = _numeric_columns(self.kinds) if layout is None else layout.numeric
        judged = self.kinds[:, : len(self.numeric)][:, self.numeric]
        self.numbers = (judged == _NUMBER).sum(axis=1)
        self.words = (judged == _WORD).sum(axis=1)
        lead = pl.coalesce(pl.nth(range(min(grid.width, 4))).replace("", None)).str.strip_chars()
        self.noted = grid.select(lead.str.contains(NOTE_START).fill_null(False)).to_numpy()[:, 0]
        mostly_numbers = self.numbers > self.words
        if layout is not None:
            self.usual = layout.usual_numbers
        else:
            self.usual = (
                float(np.median(self.numbers[mostly_numbers])) if mostly_numbers.any() else 0
            )
        full = (self.numbers >= self.usual) & (self.numbers > 1)
        self.data = mostly_numbers & (2 * self.numbers >= self.usual) & (full | ~self.noted)
        self.heading = (self.words > self.numbers) & (2 * self.words >= self.usual)

    def texts(self, row: int) -> list[str]:
        cells = zip(self.grid.row(row), self.kinds[row], strict=True)
        return [cell.strip() if kind != _EMPTY else "" for cell, kind in cells]

    def numbers_from(self, first: int) -> list[list[str]]:
        """The numbers in row `first`, and the cells under them in the next few data rows."""
        places = np.flatnonzero(self.numeric & (self.kinds[first] == _NUMBER))
        rows = first + np.flatnonzero(self.data[first:])[:6]
        return [[texts[place] for place in places] for texts in map(self.texts, rows)]

    def names_every_number(self, heading: int, row: int) -> bool:
        """Whether `heading` has a name of its own over each number in `row`."""
        names = np.array(self.texts(heading), object)[self.kinds[row] == _NUMBER]
        return all(names) and len(set(names)) == len(names)


def find_layout(grid: pl.DataFrame) -> Layout:
    """Where the data starts in `grid`, and what its columns are called."""
    rows = _Rows(grid.head(_window(grid)))
    if rows.data.any():
        header_rows, start = _find_header(rows, _first_data_row(rows))
    else:
        start = int(np.argmax(2 * rows.filled > rows.filled.max())) + 1
        header_rows = [start - 1]
    if header_rows:
        names, main = _name_columns(rows, header_rows, start)
        header, notes = grid.row(main), []
    else:
        names, header = [""] * grid.width, None
        notes = ["There is no header, so columns are named by position."]
    above = np.flatnonzero(~rows.blank[: min(header_rows, default=start)])
    if len(above):
        notes.append(f"Skipped {_describe(rows, above)} above the table.")
    warnings = _second_table(rows, above, "above")
    return Layout(
        unique_names(names),
        header,
        start,
        rows.numeric,
        rows.usual,
        notes=tuple(notes),
        warnings=warnings,
    )


def drop_footer(body: pl.DataFrame, layout: Layout) -> tuple[pl.DataFrame, Remarks]:
    """The last rows of a table without what is written below them."""
    offset = max(0, body.height - _window(body))
    if body.is_empty() or not layout.numeric.any():
        return body, Remarks()
    rows = _Rows(body.slice(offset), layout)
    data = np.flatnonzero(rows.data)
    if not len(data):
        return body, Remarks()
    for row in _table_openings(rows):
        if row > data[0] and rows.grid.row(row) != layout.header:
            data = data[data < row]
            break
    lead = rows.grid.to_series().str.len_chars().fill_null(0).to_numpy()
    long = (lead > max(20, 1.5 * lead[data].max())) & (rows.numbers == 0)
    # A row with few numbers or none is still data, until something marks the end of the table.
    usual = rows.filled[data].max()
    misshapen = (rows.words > rows.numbers) & ((2 * rows.filled <= usual) | (rows.filled > usual))
    ends = rows.blank | rows.noted | long | misshapen
    end = next((row for row in range(data[-1] + 1, len(ends)) if ends[row]), len(ends))
    below = end + np.flatnonzero(~rows.blank[end:])
    notes = (f"Skipped {_describe(rows, below)} below the table.",) if len(below) else ()
    return body.head(offset + end), Remarks(
        notes=notes, warnings=_second_table(rows, below, "below")
    )


def drop_filler(body: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """`body` without its blank rows and repeats of the header, whether or not it is parsed yet."""
    filler = np.concatenate([_blank_rows(body), _header_repeats(body, layout.header or ())])
    return body.filter(~np.isin(np.arange(body.height), filler)) if len(filler) else body


def _blank_rows(body: pl.DataFrame) -> Ints:
    if any(column.dtype != pl.String and not column.has_nulls() for column in body):
        return _NO_ROWS
    rows = np.arange(body.height)
    for column in sorted(body, key=lambda column: column.dtype == pl.String):
        if not len(rows):
            break
        cells = column[rows]
        is_text = cells.dtype == pl.String
        blank = cells.str.strip_chars().str.contains(_RULER) if is_text else cells.is_null()
        rows = rows[blank.fill_null(True).to_numpy()]
    return rows


def _header_repeats(body: pl.DataFrame, header: Row) -> Ints:
    titles = pl.Series(header[: body.width], dtype=pl.String)
    pairs = list(zip(body, titles, titles.cast(pl.Float64, strict=False), strict=False))
    worded = [(column, title) for column, title, number in pairs if title and number is None]
    if not worded or any(column.dtype != pl.String for column, _ in worded):
        return _NO_ROWS
    rows = np.arange(body.height)
    numbered = [(column, number) for column, _, number in pairs if number is not None]
    for column, title in [*worded, *numbered]:
        if not len(rows):
            break
        cells = column[rows]
        if cells.dtype == pl.String:
            cells = cells.str.strip_chars_start()
        same = cells.cast(type(title), strict=False) == title
        rows = rows[same.fill_null(False).to_numpy()]
    return rows


def _window(grid: pl.DataFrame) -> int:
    """How many rows to examine at either end."""
    return min(500, max(40, 20_000 // grid.width))


def _kinds(grid: pl.DataFrame) -> Ints:
    cells = pl.concat(grid.get_columns(), rechunk=True).str.strip_chars().fill_null("")
    kinds = np.full(len(cells), _NUMBER, np.int8)
    rest = ~cells.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    cells = cells.filter(rest)
    tests = [cells.str.contains(_RULER), is_gap(cells), is_number(cells, with_units=False)]
    kinds[rest.to_numpy()] = np.select(
        [t.to_numpy() for t in tests], [_EMPTY, _GAP, _NUMBER], _WORD
    )
    return kinds.reshape(grid.width, grid.height).T


def _numeric_columns(kinds: Ints) -> Mask:
    numbers = (kinds == _NUMBER).sum(axis=1)
    if not numbers.any():
        return np.zeros(kinds.shape[1], bool)
    likely_data = kinds[2 * numbers > np.median(numbers[numbers > 0])]
    return (likely_data == _NUMBER).sum(axis=0) > (likely_data == _WORD).sum(axis=0)


def _table_openings(rows: _Rows) -> list[int]:
    """The heading rows that a blank row parts from the data before them."""
    openings, parted = [], False
    for row in range(len(rows.blank)):
        if rows.heading[row] and parted and rows.filled[row] > 1:
            openings.append(row)
        parted = rows.blank[row] or (parted and not rows.data[row] and row not in openings[-1:])
    return openings


def _first_data_row(rows: _Rows) -> int:
    """Where the longest of the tables in view starts."""
    headings = np.flatnonzero(rows.heading)
    fullest = headings[rows.words[headings] == rows.words[headings].max(initial=0)][:1]
    openings = [0]
    seen: set[Row] = set()
    for row in sorted({*fullest, *_table_openings(rows)}):
        loose = rows.data[:row].sum()
        is_header = seen or loose <= min(_MOST_LOOSE_ROWS, rows.data[row:].sum())
        if is_header and rows.grid.row(row) not in seen:
            openings.append(int(row))
        seen.add(rows.grid.row(row))
    spans = pairwise([*openings, len(rows.data)])
    start, _ = max(reversed(list(spans)), key=lambda span: rows.data[slice(*span)].sum())
    return start + int(np.argmax(rows.data[start:]))


def _find_header(rows: _Rows, first: int) -> tuple[list[int], int]:
    """The header's rows and the row where the body starts, given the first full row of numbers."""
    worded = (rows.words > rows.numbers) & ~(rows.noted & ~rows.heading)
    lone = rows.filled == 1
    if rows.filled[first] > 1:
        worded &= ~(lone & (rows.kinds[:, np.argmax(rows.kinds[first] != _EMPTY)] != _EMPTY))
    above = np.flatnonzero(worded[:first])
    is_named = len(above) > 0 and bool(rows.heading[above].any())
    if is_named and _numbers_the_columns(rows, first):
        return _header_ending_at(rows, int(above[-1])), first + 1
    if _numbers_are_names(rows, first, int(above[-1]) if is_named else None):
        last = first
    elif is_named:
        last = int(above[-1])
    else:
        while first and rows.numbers[first - 1] and not rows.noted[first - 1]:
            first -= 1
        return [], first
    return _header_ending_at(rows, last), last + 1


def _header_ending_at(rows: _Rows, last: int) -> list[int]:
    top = last
    while top and last - top + 1 < _MOST_HEADER_ROWS:
        is_title = rows.filled[top - 1] == 1 and rows.kinds[top - 1, 0] != _EMPTY
        if is_title or rows.blank[top - 1] or rows.noted[top - 1]:
            break
        top -= 1
    return list(range(top, last + 1))


def _numbers_the_columns(rows: _Rows, first: int) -> bool:
    """Whether the row is the (1), (2), (3) that official tables print under their headings."""
    head, *others = rows.numbers_from(first)
    places = [cell.strip("()") for cell in head]
    if len(places) < 3 or places != [str(place + 1) for place in range(len(places))]:
        return False
    small = all(re.fullmatch(r"\d\d?", cell) for other in others for cell in other)
    return places != head or (len(places) > 4 and not small)


def _numbers_are_names(rows: _Rows, first: int, heading: int | None) -> bool:
    """Whether the first row of numbers is a header, of years or wavelengths for example."""
    head, *others = rows.numbers_from(first)
    if not others or (heading is not None and rows.names_every_number(heading, first)):
        return False
    if all(map(_YEAR.fullmatch, head)) and not any(all(map(_YEAR.fullmatch, o)) for o in others):
        return True
    if heading is not None:
        return False
    below = rows.kinds[first + 1 :][rows.data[first + 1 :]]
    always_numbers = rows.numeric & ~(below == _WORD).any(axis=0)
    if (rows.kinds[first, always_numbers] == _WORD).any():
        return True
    if len(head) > 1 and head == [str(place) for place in range(len(head))]:  # as pandas writes
        all_whole = all(cell.isdecimal() for other in others for cell in other)
        return not all_whole or rows.kinds[first, 0] == _EMPTY
    return _is_scale(head) and not any(map(_is_scale, others))


def _is_scale(cells: list[str]) -> bool:
    """Whether the cells rise in even steps, or rise for long."""
    values = pl.Series(cells, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
    if len(values) < 4 or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    return bool((steps > 0).all() and (len(values) > 7 or np.allclose(steps, steps[0], atol=0)))


def _name_columns(rows: _Rows, header_rows: list[int], start: int) -> tuple[list[str], int]:
    """The columns' names, and the row that gave the most of them."""
    texts = {row: rows.texts(row) for row in header_rows}
    main = max(header_rows, key=lambda row: (len({*texts[row]} - {""}), not rows.data[row]))
    names = texts[main]
    in_use = (
        2 * (rows.kinds[start:][rows.data[start:]] != _EMPTY).sum(axis=0) > rows.data[start:].sum()
    )
    if len(header_rows) == 1 or rows.grid.row(main)[-1] is None:
        names = _align(names, rows.grid.row(main), in_use)
    measured = [name for name, is_numeric in zip(names, rows.numeric, strict=True) if is_numeric]
    if len(header_rows) == 1 or (all(measured[1:]) and len({*measured}) == len(measured)):
        # The other rows hold units or groups, and are needed only where a name is missing.
        spare = [next(filter(None, column), "") for column in zip(*texts.values(), strict=True)]
        return [a or b for a, b in zip(names, spare, strict=True)] if len(
            texts
        ) > 1 else names, main
    return _join_levels(list(texts.values())), main


def _align(names: list[str], header: Row, in_use: Mask) -> list[str]:
    """Mends the headers that NumPy and R write, with a cell too many or too few."""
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


def _describe(rows: _Rows, skipped: Ints) -> str:
    opening = " ".join(filter(None, rows.texts(int(skipped[0]))))
    return f"{counted(len(skipped), 'line')} (from {quoted([opening])})"


def _second_table(rows: _Rows, skipped: Ints, where: str) -> tuple[str, ...]:
    numbers = skipped[rows.data[skipped] & (rows.numbers[skipped] >= rows.usual)]
    if len(numbers) < 2:
        return ()
    return (
        f"There seems to be another table {where} the one that was read: "
        f"{_describe(rows, numbers)}. To analyse it, save it as a file of its own.",
    )
