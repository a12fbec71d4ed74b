"""Finds a table's header, which may take several rows or none, and names the columns."""

import re
from itertools import pairwise

import numpy as np
import polars as pl

from covey.core.arrays import Mask
from covey.files.outline import EMPTY, WORD, Outline, Row

_MOST_HEADER_ROWS = 4
_MOST_LOOSE_ROWS = 10
_YEAR = re.compile(r"(?:1[89]|2[01])\d\d")


def find_header(rows: Outline) -> tuple[list[int], int]:
    """The header's rows, and the row where the body starts."""
    if not rows.data.any():
        row = int(np.argmax(2 * rows.filled > rows.filled.max()))
        return [row], row + 1
    first = _first_data_row(rows)
    worded = (rows.words > rows.numbers) & ~(rows.noted & ~rows.heading)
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
    else:
        while first and rows.numbers[first - 1] and not rows.noted[first - 1]:
            first -= 1
        return [], first
    return _header_ending_at(rows, last), last + 1


def _first_data_row(rows: Outline) -> int:
    """Where the longest of the tables in view starts."""
    headings = np.flatnonzero(rows.heading)
    fullest = headings[rows.words[headings] == rows.words[headings].max(initial=0)][:1]
    openings = [0]
    seen: set[Row] = set()
    for row in sorted({*fullest, *rows.table_openings()}):
        loose = rows.data[:row].sum()
        is_header = seen or loose <= min(_MOST_LOOSE_ROWS, rows.data[row:].sum())
        if is_header and rows.grid.row(row) not in seen:
            openings.append(int(row))
        seen.add(rows.grid.row(row))
    spans = pairwise([*openings, len(rows.data)])
    start, _ = max(reversed(list(spans)), key=lambda span: rows.data[slice(*span)].sum())
    return start + int(np.argmax(rows.data[start:]))


def _header_ending_at(rows: Outline, last: int) -> list[int]:
    top = last
    while top and last - top + 1 < _MOST_HEADER_ROWS:
        is_title = rows.filled[top - 1] == 1 and rows.kinds[top - 1, 0] != EMPTY
        if is_title or rows.blank[top - 1] or rows.noted[top - 1]:
            break
        top -= 1
    return list(range(top, last + 1))


def _numbers_the_columns(rows: Outline, first: int) -> bool:
    """Whether the row is the (1), (2), (3) that official tables print under their headings."""
    head, *others = rows.numbers_from(first)
    places = [cell.strip("()") for cell in head]
    if len(places) < 3 or places != [str(place + 1) for place in range(len(places))]:
        return False
    small = all(re.fullmatch(r"\d\d?", cell) for other in others for cell in other)
    return places != head or (len(places) > 4 and not small)


def _numbers_are_names(rows: Outline, first: int, heading: int | None) -> bool:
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
    if len(head) > 1 and head == [str(place) for place in range(len(head))]:  # as pandas writes
        all_whole = all(cell.isdecimal() for other in others for cell in other)
        return not all_whole or rows.kinds[first, 0] == EMPTY
    return _is_scale(head) and not any(map(_is_scale, others))


def _is_scale(cells: list[str]) -> bool:
    """Whether the cells rise in even steps, or rise for long."""
    values = pl.Series(cells, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
    if len(values) < 4 or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    return bool((steps > 0).all() and (len(values) > 7 or np.allclose(steps, steps[0], atol=0)))


def name_columns(rows: Outline, header_rows: list[int], start: int) -> tuple[list[str], int]:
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
