"""A table as it was read, operations on many columns at once, and the limits on its size."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from covey.core.arrays import Mask
from covey.core.errors import CoveyError
from covey.core.words import quoted

MAX_COLUMNS = 25_000
MAX_GRID_CELLS = 60_000_000
MAX_TEXT_BYTES = 32 * 10**9
MAX_WORKBOOK_BYTES = 2 * 10**9
# Real tables shrink 3 to 30 times when compressed. Small ones are not held to this.
MAX_SHRINKAGE = 200
ALWAYS_UNPACKED_BYTES = 32 * 10**6

_MAX_SLICES = 1000
_BATCH_CELLS = 2**20
_DEFAULT_NAME = re.compile(r"column_\d+")


@dataclass(frozen=True)
class AmbiguousColumn:
    """A column whose decimal mark had to be guessed: 1.234 may be a fraction or a thousand."""

    cells: pl.Series
    warnings: list[str]


@dataclass(frozen=True)
class Table:
    """The data rows of a file or frame, with numbers as numbers and missing values as nulls."""

    frame: pl.DataFrame
    # The same rows and columns as they were written, a block of rows at a time.
    cells: Callable[[], Iterator[pl.DataFrame]]
    name: str = "the table"
    path: Path | None = None
    encoding: str | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # The columns whose decimal mark is a comma, or would be if they had fractions.
    decimal_commas: frozenset[str] = frozenset()
    units: Mapping[str, str] = field(default_factory=dict)  # as written beside the numbers
    ambiguous: Mapping[str, AmbiguousColumn] = field(default_factory=dict)
    # For a column of numbers, the `row` and `cell` of whatever else was written in it.
    non_numbers: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    # The columns of numbers in which some cell says more than its number, as <5, 7 kg and 1:30 do.
    annotated: frozenset[str] = frozenset()
    # If `frame` is a random sample of a larger table: runs of that table's adjacent rows.
    runs: pl.DataFrame | None = None

    def find(self, name: object) -> str:
        """The column that the user means by `name`, whatever its case and spacing."""
        if self.frame.get_column(str(name), default=None) is not None:
            return str(name)
        names = self.frame.columns
        alike = [other for other in names if _folded(other) == _folded(str(name))]
        if len(alike) == 1:
            return alike[0]
        close = get_close_matches(str(name), names, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Its columns are {quoted(names, 12)}."
        raise CoveyError(f"There is no column {name!r} in {self.name}. {hint}")

    def as_written(self, name: str) -> pl.Series:
        """One column of `cells`. A large file is read again for it."""
        return pl.concat([block[name] for block in self.cells()])

    def has(self, name: str) -> bool:
        """Whether `find` would find it."""
        return (
            name in self.frame or list(map(_folded, self.frame.columns)).count(_folded(name)) == 1
        )


def kept_rows(frame: pl.DataFrame, kept: Mask) -> pl.DataFrame:
    """As `frame.filter`, but a total row or a few empty ones cost no copy of all the others."""
    dropped = np.flatnonzero(~kept).tolist()
    if len(dropped) > min(_MAX_SLICES, len(kept) // 1000):
        return frame.filter(kept)
    runs = pairwise([-1, *dropped, len(kept)])
    return pl.concat([frame[before + 1 : after] for before, after in runs], rechunk=False)


def text_columns(frame: pl.DataFrame) -> list[pl.Series]:
    return [frame.to_series(i) for i, dtype in enumerate(frame.dtypes) if type(dtype) is pl.String]


def replace_columns(frame: pl.DataFrame, columns: Sequence[pl.Series]) -> pl.DataFrame:
    """As `frame.with_columns`, without planning a query over thousands of them."""
    if not columns:
        return frame
    new = {column.name: column for column in columns}
    names = frame.columns
    return pl.DataFrame([new[name] if name in new else frame.get_column(name) for name in names])


def stacked(columns: Sequence[pl.Series]) -> Iterator[tuple[Sequence[pl.Series], pl.Series]]:
    """Batches of equally long columns, each with its cells end to end in one series.

    A call to Polars costs about as much as a thousand cells do, so a wide table cannot afford
    several for each column.
    """
    size = max(1, _BATCH_CELLS // max(1, len(columns[0]))) if len(columns) else 1
    for start in range(0, len(columns), size):
        batch = columns[start : start + size]
        yield batch, pl.concat(batch, rechunk=True) if len(batch) > 1 else batch[0]


def unstack(cells: pl.Series, names: Sequence[str]) -> list[pl.Series]:
    height = len(cells) // len(names)
    return [cells.slice(index * height, height).alias(name) for index, name in enumerate(names)]


def any_in_column(found: pl.Series, width: int) -> Mask:
    """For each of `width` stacked columns, whether any of its cells is true."""
    if not found.any():
        return np.zeros(width, bool)
    found = found.fill_null(False) if found.has_nulls() else found
    return np.asarray(found.to_numpy().reshape(width, -1).any(axis=1))


def any_cell(columns: Sequence[pl.Series], test: Callable[[pl.Series], pl.Series]) -> list[bool]:
    """For each column, whether `test` holds for any of its cells."""
    batches = (any_in_column(test(cells), len(batch)) for batch, cells in stacked(columns))
    return [found for batch in batches for found in batch.tolist()]


def map_cells(
    columns: Sequence[pl.Series], change: Callable[[pl.Series], pl.Series]
) -> list[pl.Series]:
    """The columns after `change`, which must treat each cell on its own."""
    batches = (unstack(change(cells), [c.name for c in batch]) for batch, cells in stacked(columns))
    return [column for batch in batches for column in batch]


def _tidy(name: str) -> str:
    name = unicodedata.normalize("NFC", " ".join(name.replace("\ufeff", "").split()))
    # Polars would take these for patterns that match other columns.
    return f"({name})" if re.fullmatch(r"\*|\^.*\$", name) else name


def _folded(name: str) -> str:
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def unique_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Blank names become column_1 and so on, and a repeat of `a` becomes a_2."""
    wanted = [_tidy(name) or f"column_{index}" for index, name in enumerate(names, 1)]
    used, reserved = set(taken), set(wanted)
    repeats: dict[str, int] = {}
    unique = []
    for base in wanted:
        name = base
        while name in used or (name != base and name in reserved):
            repeats[base] = repeats.get(base, 1) + 1
            name = f"{base}_{repeats[base]}"
        used.add(name)
        unique.append(name)
    return unique


def renamed_apart(added: pl.DataFrame, taken: Iterable[str]) -> pl.DataFrame:
    """`added`, with a number after each name that is `taken` already."""
    return added.rename(dict(zip(added.columns, unique_names(added.columns, taken), strict=True)))


def is_default_name(name: str) -> bool:
    """Whether it is one that `unique_names` gives to a column that has no name."""
    return _DEFAULT_NAME.fullmatch(name) is not None


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise CoveyError(f"{name} has {columns:,} columns, past the limit of {MAX_COLUMNS:,}.")


def check_extent(rows: int, columns: int, name: str) -> None:
    """Refuse a grid that would be mostly padding around a few far cells."""
    check_width(columns, name)
    if rows * columns > MAX_GRID_CELLS:
        raise CoveyError(
            f"{name} spans {rows:,} rows by {columns:,} columns, past the limit of "
            f"{MAX_GRID_CELLS:,} cells. Delete any cells that lie far from the table."
        )


def check_unpacked(size: int, packed: int, limit: int, name: str) -> None:
    if size > limit:
        raise CoveyError(f"{name} holds more than the limit of {limit / 1e9:g} GB, unpacked.")
    if size > max(ALWAYS_UNPACKED_BYTES, packed * MAX_SHRINKAGE):
        raise CoveyError(
            f"{name} unpacks to over {MAX_SHRINKAGE} times its size, which is the limit. If it "
            "really is a table, save it as plain CSV."
        )
