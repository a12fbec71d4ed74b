"""Decides which columns hold numbers, and reads them by the table's own convention."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.tables.numbers import (
    Reading,
    is_code,
    is_gap,
    is_number,
    plain_numbers,
    read_numbers,
    tidy_text,
)
from covey.tables.table import Table, counted, quoted
from covey.tables.words import TOTAL_LABEL

_PROBED_CELLS = 300
_MOST_STRAY_SHARE = 0.2


@dataclass(frozen=True)
class Convention:
    """What is known of a table's decimal mark before its cells are looked at."""

    given: str | None = None  # by the user
    separator: str | None = None  # None where numbers are stored as numbers, not as text


def type_columns(cells: pl.DataFrame, convention: Convention) -> Table:
    """A table of `cells`, in which text that spells numbers has become numbers."""
    columns = {column.name: column for column in cells}
    readings = {}
    for name, column in columns.items():
        if column.dtype == pl.String:
            columns[name], reading = _read_text(column, convention)
            if reading is not None:
                readings[name] = reading
    shown = _shown_mark(list(readings.values()), list(columns.values()), convention)
    notes, warnings, commas, unsettled, strays = [], [], set(), {}, {}
    for name, reading in readings.items():
        mark = reading.mark or convention.given or shown or _likelier_mark(reading, convention)
        values = reading.values(mark)
        found = stray_cells(cells[name], reading.written & values.is_null())
        if obstacle := _obstacle(values, found, reading.units):
            columns[name] = tidy_text(cells[name])
            if values.count() >= len(found):
                warnings.append(f"{name!r} was read as text, because {obstacle}.")
            continue
        columns[name], strays[name] = _narrowed(values), found
        if mark == ",":
            commas.add(name)
        if reading.is_ambiguous and not (convention.given or shown):
            unsettled[name] = cells[name]
            warnings += _doubt(cells[name], reading, mark, convention)
        if reading.units:
            notes.append(f"{name!r} is in {reading.units[0]!r}.")
    for name, column in columns.items():
        if column.dtype.is_float() and not column.is_finite().all():
            endless = stray_cells(column, column.is_infinite())
            strays[name] = pl.concat([strays[name], endless]) if name in strays else endless
            columns[name] = column.set(~column.is_finite().fill_null(True), None)
    if commas:
        notes.insert(0, "Numbers were read with a decimal comma.")
    strays = {name: found for name, found in strays.items() if len(found)}
    warnings += [text for name, found in strays.items() for text in stray_warning(name, found)]
    return Table(
        pl.DataFrame(columns),
        lambda: iter([cells]),
        notes=tuple(notes),
        warnings=tuple(warnings),
        decimal_commas=frozenset(commas),
        unsettled=unsettled,
        strays=strays,
    )


def stray_cells(cells: pl.Series, is_stray: pl.Series) -> pl.DataFrame:
    rows = is_stray.arg_true()
    return pl.DataFrame({"row": rows, "cell": cells.gather(rows).cast(pl.String)})


def stray_warning(name: str, strays: pl.DataFrame) -> list[str]:
    """Names the cells that are not numbers, unless they only label total rows."""
    strays = strays.filter(~pl.col("cell").str.contains(TOTAL_LABEL))
    if strays.is_empty():
        return []
    return [f"In {name!r}, {_list_strays(strays)}. Such cells count as gaps."]


def _list_strays(strays: pl.DataFrame) -> str:
    shown = [f"{quoted([cell])} in row {row + 1:,}" for row, cell in strays.head(5).iter_rows()]
    verb = "is not a number" if len(strays) == 1 else "are not numbers"
    more = ", ..." if len(strays) > len(shown) else ""
    return f"{counted(len(strays), 'cell')} {verb}: {', '.join(shown)}{more}"


def _read_text(cells: pl.Series, convention: Convention) -> tuple[pl.Series, Reading | None]:
    """The finished column, or the cells and their readings if they need a decimal mark."""
    present = cells.drop_nulls()
    probe = present.gather_every(len(present) // _PROBED_CELLS + 1).str.strip_chars()
    if plain_numbers(probe) is not None and (plain := plain_numbers(cells)) is not None:
        return plain, None
    if convention.separator is None and convention.given is None:
        # A sheet's own 1.234 is no thousand, whatever is typed in its other columns.
        stored = cells.cast(pl.Float64, strict=False)
        if stored.count() == len(present) and not is_code(cells):
            return stored, None
    probe = probe.filter(~is_gap(probe))
    if 10 * is_number(probe).sum() < len(probe) or is_code(cells.str.strip_chars()):
        return tidy_text(cells), None
    return cells, read_numbers(cells)


def _shown_mark(
    readings: list[Reading], columns: list[pl.Series], convention: Convention
) -> str | None:
    """The decimal mark that most of the columns which prove one agree on."""
    marks = [reading.mark for reading in readings]
    points = marks.count(".")
    if convention.separator is not None:
        points += sum(column.dtype.is_float() for column in columns)
    return None if points == marks.count(",") else "." if points > marks.count(",") else ","


def _likelier_mark(reading: Reading, convention: Convention) -> str:
    """For a column in which every mark has three digits after it, as in 1.234 or 1,234."""
    if not reading.is_ambiguous:
        return "."
    unmarked = reading.point.filter(reading.point == reading.comma).abs().to_numpy()
    has_commas = bool((reading.point.abs() > reading.comma.abs()).any())
    as_decimal, as_thousands = (",", ".") if has_commas else (".", ",")
    if convention.separator == "," and has_commas:
        return as_thousands
    if np.any(unmarked >= 1000):
        return as_decimal
    if np.any(unmarked >= 10) and convention.separator in (";", "\t"):
        return as_thousands  # 987 beside 1.234: three fixed decimals would have made it 987.000
    return as_decimal if convention.separator == ";" else "."


def _doubt(cells: pl.Series, reading: Reading, mark: str, convention: Convention) -> list[str]:
    row = (reading.point != reading.comma).arg_true()[0]
    if mark == "." and convention.separator != ";" and "," not in cells[row]:
        return []
    if mark == "." and convention.separator in (",", None):
        return []
    other, word = (",", "comma") if mark == "." else (".", "point")
    return [
        f"In {cells.name!r}, {cells[row]!r} was read as {reading.values(mark)[row]:g}, though it "
        f"could be {reading.values(other)[row]:g}. If it is, pass --decimal {word}."
    ]


def _obstacle(values: pl.Series, strays: pl.DataFrame, units: list[str]) -> str | None:
    """Why a column that holds some numbers is not a column of numbers."""
    if len(units) > 1:
        return f"it mixes the units {quoted(units)}"
    few = len(strays) <= max(1, _MOST_STRAY_SHARE * (len(strays) + values.count()))
    if few and values.count() > len(strays):
        return None
    # One word again and again among varied numbers is this file's way to say "missing".
    if strays["cell"].n_unique() == 1 and values.n_unique() > 10:
        return None
    return _list_strays(strays)


def _narrowed(values: pl.Series) -> pl.Series:
    whole = (values == values.floor()) & (values.abs() < 2**53)
    return values.cast(pl.Int64) if whole.all() else values
