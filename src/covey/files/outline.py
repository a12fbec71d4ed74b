"""Reduces the rows at either end of a grid to what they look like: data, headings or notes."""

import numpy as np
import polars as pl

from covey.core.arrays import Ints, Mask
from covey.files.numbers import is_gap, is_number
from covey.files.words import NOTE_START

Row = tuple[str | None, ...]

EMPTY, GAP, NUMBER, WORD = range(4)
# An empty cell, a drawn line, a code fence, or the end-of-file mark of DOS.
RULER = r"^(?:[-=_:+]{4,}|:?---:?|```[a-z]*|\x1a)?$"


class Outline:
    """Rows are judged by the `numeric` columns, in which a data row has `usual` numbers."""

    def __init__(self, grid: pl.DataFrame, numeric: Mask | None = None, usual: float = 0) -> None:
        self.grid = grid
        self.kinds = _kinds(grid)
        self.filled = (self.kinds != EMPTY).sum(axis=1)
        self.blank = self.filled == 0
        self.numeric = _numeric_columns(self.kinds) if numeric is None else numeric
        judged = self.kinds[:, : len(self.numeric)][:, self.numeric]
        self.numbers = (judged == NUMBER).sum(axis=1)
        self.words = (judged == WORD).sum(axis=1)
        lead = pl.coalesce(pl.nth(range(min(grid.width, 4))).replace("", None)).str.strip_chars()
        self.noted = grid.select(lead.str.contains(NOTE_START).fill_null(False)).to_numpy()[:, 0]
        mostly_numbers = self.numbers > self.words
        if not usual and mostly_numbers.any():
            usual = float(np.median(self.numbers[mostly_numbers]))
        self.usual = usual
        full = (self.numbers >= self.usual) & (self.numbers > 1)
        self.data = mostly_numbers & (2 * self.numbers >= self.usual) & (full | ~self.noted)
        self.heading = (self.words > self.numbers) & (2 * self.words >= self.usual)

    def texts(self, row: int) -> list[str]:
        cells = zip(self.grid.row(row), self.kinds[row], strict=True)
        return [cell.strip() if kind != EMPTY else "" for cell, kind in cells]

    def numbers_from(self, first: int) -> list[list[str]]:
        """The numbers in row `first`, and the cells under them in the next few data rows."""
        places = np.flatnonzero(self.numeric & (self.kinds[first] == NUMBER))
        rows = first + np.flatnonzero(self.data[first:])[:6]
        return [[texts[place] for place in places] for texts in map(self.texts, rows)]

    def names_every_number(self, heading: int, row: int) -> bool:
        """Whether `heading` has a name of its own over each number in `row`."""
        names = np.array(self.texts(heading), object)[self.kinds[row] == NUMBER]
        return all(names) and len(set(names)) == len(names)

    def table_openings(self) -> list[int]:
        """The heading rows that a blank row parts from the data before them."""
        openings, parted = [], False
        for row in range(len(self.blank)) if self.blank.any() else ():
            if opens := parted and self.heading[row] and self.filled[row] > 1:
                openings.append(row)
            parted = self.blank[row] or (parted and not self.data[row] and not opens)
        return openings


def _kinds(grid: pl.DataFrame) -> Ints:
    cells = pl.concat(grid.get_columns(), rechunk=True).str.strip_chars().fill_null("")
    kinds = np.full(len(cells), NUMBER, np.int8)
    rest = ~cells.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    if len(cells := cells.filter(rest)):
        tests = [cells.str.contains(RULER), is_gap(cells), is_number(cells, with_units=False)]
        found = np.select([test.to_numpy() for test in tests], [EMPTY, GAP, NUMBER], WORD)
        kinds[rest.to_numpy()] = found
    return kinds.reshape(grid.width, grid.height).T


def _numeric_columns(kinds: Ints) -> Mask:
    numbers = (kinds == NUMBER).sum(axis=1)
    if not numbers.any():
        return np.zeros(kinds.shape[1], bool)
    likely_data = kinds[2 * numbers > np.median(numbers[numbers > 0])]
    return (likely_data == NUMBER).sum(axis=0) > (likely_data == WORD).sum(axis=0)
