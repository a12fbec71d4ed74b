"""Decides which columns hold numbers, and reads them by the table's own convention."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from covey.core.words import count, quoted
from covey.files.compounds import find_compound, only_look_like_durations
from covey.files.numbers import (
    Reading,
    are_missing,
    finite,
    is_code,
    is_number_alone,
    may_hold_numbers,
    plain_columns,
    read_numbers,
    tidy_text,
)
from covey.files.table import AmbiguousColumn, Table, text_columns
from covey.files.vectors import as_json, as_vectors, holds_number_lists, parse_lists
from covey.files.words import SERIAL, TOTAL_LABEL, is_id_name

_MAX_NON_NUMBER_SHARE = 0.2
_SAMPLED_COLUMNS = 50
_RANGE = r"[0-9] ?(?:[-–~]|to) ?\p{Sc}?[0-9]"
_MOST_BANDS = 12
_LEAST_RANGE_SHARE = 0.05  # the odd 3-4 among ratings is only an undecided answer
_TICKED_ANSWERS = r"^[0-9]{1,2}(?:, ?[0-9]{1,2})+$"
_LEAST_LIST_SHARE = 0.01  # fewer lists than this are more likely mistyped numbers
_NO_CELLS = pl.DataFrame(schema={"row": pl.UInt32, "cell": pl.String})


@dataclass(frozen=True)
class Convention:
    """What is known of a table's decimal mark before its cells are read."""

    given: str | None = None  # by the user, or by the first rows of a large file
    separator: str | None = None  # None where numbers are stored as numbers, not as text


class _Column(NamedTuple):
    values: pl.Series
    mark: str | None = None
    unit: str | None = None
    non_numbers: pl.DataFrame | None = None
    ambiguous: AmbiguousColumn | None = None
    warnings: Sequence[str] = ()
    is_annotated: bool = False


def type_columns(cells: pl.DataFrame, convention: Convention) -> Table:
    """A table of `cells`, in which text that spells numbers has become numbers."""
    plain = {column.name: column for column in plain_columns(text_columns(cells))}
    named = zip(cells.columns, cells, strict=True)
    columns = {name: _read_column(column, plain.get(name), convention) for name, column in named}
    shown = convention.given or _majority(column.mark for column in columns.values())
    undecided = {name: read for name, read in columns.items() if isinstance(read, Reading)}
    hints = {name: _hinted_mark(read, convention) for name, read in undecided.items()}
    done = {name: read for name, read in columns.items() if isinstance(read, _Column)}
    for name, read in undecided.items():
        mark = shown or hints[name] or _majority(hints.values()) or _usual_mark(read, convention)
        done[name] = _with_mark(cells[name], read, mark, convention, is_guess=shown is None)
    done = {name: done[name] for name in columns}
    commas = {name for name, column in done.items() if column.mark == ","}
    notes = ["Numbers were read with a decimal comma."] if commas else []
    if shown == ",":
        commas |= {name for name, column in done.items() if column.values.dtype.is_integer()}
    units = {name: column.unit for name, column in done.items() if column.unit}
    notes += [f"{name!r} is in {unit!r}." for name, unit in units.items()]
    return Table(
        pl.DataFrame([column.values for column in done.values()]),
        partial(iter, [cells]),
        notes=tuple(notes),
        warnings=tuple(warning for column in done.values() for warning in column.warnings),
        decimal_commas=frozenset(commas),
        units=units,
        ambiguous={name: column.ambiguous for name, column in done.items() if column.ambiguous},
        non_numbers={
            name: column.non_numbers
            for name, column in done.items()
            if column.non_numbers is not None
        },
        annotated=frozenset(name for name, column in done.items() if column.is_annotated),
    )


def _read_column(
    cells: pl.Series, plain: pl.Series | None, convention: Convention
) -> _Column | Reading:
    """The finished column, or its readings if it needs a decimal mark."""
    values: pl.Series | Reading = cells if plain is None else plain
    is_text = type(dtype := cells.dtype) is pl.String
    if dtype.is_nested() and holds_number_lists(dtype):
        return _read_lists(cells, cells)
    if plain is None and is_text:
        text = tidy_text(cells)
        if (lists := parse_lists(text)) is not None:
            return _read_lists(text, lists)
        values = _read_text(cells, text, convention)
    if isinstance(values, Reading):
        return _with_mark(cells, values, values.mark, convention) if values.mark else values
    if not values.dtype.is_float():
        return _Column(values)
    mark = "." if convention.separator else None
    if mark and not is_text:  # already parsed, with the mark that was settled then
        mark = convention.given or mark
    if (numbers := finite(values)) is values:
        return _Column(values, mark)
    non_numbers = non_number_cells(cells, values.is_infinite())
    warnings = non_number_warning(cells.name, non_numbers)
    return _Column(
        numbers, mark, non_numbers=non_numbers, warnings=warnings, is_annotated=len(non_numbers) > 0
    )


def _read_lists(cells: pl.Series, lists: pl.Series) -> _Column:
    vectors, warnings = as_vectors(lists)
    if vectors is None:
        return _Column(cells if cells.dtype == pl.String else as_json(lists), warnings=warnings)
    return _Column(vectors, warnings=warnings)


def _with_mark(
    cells: pl.Series, reading: Reading, mark: str, convention: Convention, *, is_guess: bool = False
) -> _Column:
    """The column as read with this decimal mark, or as text if too few cells are numbers."""
    values = reading.values(mark)
    non_numbers = non_number_cells(cells, reading.written & values.is_null())
    warnings, ambiguous = non_number_warning(cells.name, non_numbers), None
    if warnings and _are_codes(cells.name, non_numbers) and _narrowed(values).dtype.is_integer():
        return _Column(tidy_text(cells))  # codes such as 21286A, which are not missing
    if _are_bands(cells, values, reading.limits, non_numbers["cell"]):
        return _Column(tidy_text(cells))
    if reason := _why_text(values, non_numbers, reading.units):
        warning = f"{cells.name!r} was read as text, because {reason}."
        return _Column(
            tidy_text(cells), warnings=[warning] if values.count() >= len(non_numbers) else []
        )
    if reading.limits:
        warnings.append(
            f"In {cells.name!r}, cells such as {quoted(reading.limits[:3])} give only a limit. "
            "Each was read as that limit."
        )
    if is_guess and reading.is_ambiguous:
        ambiguous = AmbiguousColumn(cells, _ambiguity_warnings(cells, reading, mark, convention))
        warnings += ambiguous.warnings
    unit = reading.units[0] if reading.units else None
    is_annotated = len(non_numbers) > 0 or not is_number_alone(cells.filter(reading.written)).all()
    found = non_numbers if len(non_numbers) else None
    return _Column(_narrowed(values), mark, unit, found, ambiguous, warnings, is_annotated)


def _are_codes(name: str, non_numbers: pl.DataFrame) -> bool:
    """Whether the column holds IDs, some of which have letters, as invoice C536379 does."""
    is_serial = SERIAL.end(name) and non_numbers["cell"].str.contains("[0-9]{3}").all()
    return is_serial or is_id_name(name)


def _are_bands(cells: pl.Series, values: pl.Series, limits: list[str], others: pl.Series) -> bool:
    """Whether the cells are categories of a quantity, as <=50K and >50K are, or 0, 1 and 2-5."""
    has_ranges = others.str.contains(_RANGE).sum() > _LEAST_RANGE_SHARE * values.count()
    if has_ranges and cells.n_unique() <= _MOST_BANDS:
        return True
    if not limits:
        return False
    is_exact = values.is_not_null() & ~cells.str.strip_chars().is_in(limits)
    return not is_exact.any() or values.min() == values.max()


def shown_decimal_mark(cells: pl.DataFrame, convention: Convention) -> str | None:
    """The decimal mark that these first rows of a file show all of it to use, if any."""
    sample = cells.get_columns()[:: cells.width // _SAMPLED_COLUMNS + 1]
    table = type_columns(pl.DataFrame(sample), convention)
    if table.decimal_commas:
        return ","
    in_doubt = any(column.warnings for column in table.ambiguous.values())
    return "." if not in_doubt and any(dtype.is_float() for dtype in table.frame.dtypes) else None


def non_number_cells(cells: pl.Series, is_non_number: pl.Series) -> pl.DataFrame:
    if not is_non_number.any():
        return _NO_CELLS
    rows = is_non_number.arg_true()
    return pl.DataFrame({"row": rows, "cell": cells.gather(rows).cast(pl.String)})


def non_number_warning(name: str, non_numbers: pl.DataFrame) -> list[str]:
    """Names the cells that are not numbers, unless they only label total rows."""
    if len(non_numbers):
        non_numbers = non_numbers.filter(~pl.col("cell").str.contains(TOTAL_LABEL))
    if non_numbers.is_empty():
        return []
    return [f"In {name!r}, {_list_non_numbers(non_numbers)}. Such cells count as missing values."]


def _list_non_numbers(non_numbers: pl.DataFrame) -> str:
    firsts = non_numbers.unique("cell", keep="first", maintain_order=True).head(5)
    shown = [f"{quoted([cell])} in row {row + 1:,}" for row, cell in firsts.iter_rows()]
    verb = "is not a number" if len(non_numbers) == 1 else "are not numbers"
    more = f" and {len(non_numbers) - len(shown):,} more" if len(non_numbers) > len(shown) else ""
    return f"{count(len(non_numbers), 'cell')} {verb}: {', '.join(shown)}{more}"


def _read_text(cells: pl.Series, text: pl.Series, convention: Convention) -> pl.Series | Reading:
    """Reads cells that are not plain numbers. `text` is the result if they are no numbers."""
    if find_compound(cells):
        return text if only_look_like_durations(cells) else read_numbers(cells)
    if not may_hold_numbers(cells) or is_code(cells):
        return text
    if convention.separator is None and convention.given is None:
        # A number that a sheet stores is spelled with a decimal point, whatever its other columns
        # hold. But 1.200 must have been typed as text, and so most likely was 1.234 beside 987.
        stored = cells.cast(pl.Float64, strict=False)
        is_typed = cells.str.contains(r"\.[0-9]*0$|^[0-9]{3}$").any()
        if stored.count() and not is_typed and are_missing(cells.filter(stored.is_null())):
            return stored
    return read_numbers(cells)


def _majority(marks: Iterable[str | None]) -> str | None:
    """The decimal mark that most of the columns which have one agree on."""
    votes = Counter(marks)
    lead = votes["."] - votes[","]
    return "." if lead > 0 else "," if lead < 0 else None


def _hinted_mark(reading: Reading, convention: Convention) -> str | None:
    """For a column in which every mark has three digits after it, as in 1.234 or 1,234."""
    if not reading.is_ambiguous:
        return None
    unmarked = reading.point.filter(reading.point == reading.comma).abs().to_numpy()
    as_decimal, as_thousands = (",", ".") if reading.has_commas else (".", ",")
    if convention.separator == "," and reading.has_commas:
        return as_thousands
    if np.any(unmarked >= 1000):
        return as_decimal
    if np.any(unmarked >= 10) and convention.separator in (";", "\t"):
        return as_thousands  # 987 beside 1.234: three fixed decimals would have made it 987.000
    return None


def _usual_mark(reading: Reading, convention: Convention) -> str:
    return "," if convention.separator == ";" and reading.has_commas else "."


def _ambiguity_warnings(
    cells: pl.Series, reading: Reading, mark: str, convention: Convention
) -> list[str]:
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


def _why_text(values: pl.Series, non_numbers: pl.DataFrame, units: list[str]) -> str | None:
    """Why a column that holds some numbers is not a column of numbers."""
    if len(units) > 1:
        return f"it mixes the units {quoted(units)}"
    lists = non_numbers["cell"].str.contains(_TICKED_ANSWERS)
    if lists.all() and len(lists) > max(1, _LEAST_LIST_SHARE * values.count()):
        return f"cells such as {non_numbers['cell'][0]!r} list several numbers"
    few = len(non_numbers) <= max(1, _MAX_NON_NUMBER_SHARE * (len(non_numbers) + values.count()))
    if few and values.count() > len(non_numbers):
        return None
    # One word again and again among varied numbers is this file's way to say "missing".
    if non_numbers["cell"].n_unique() == 1 and values.n_unique() > 10:
        return None
    return _list_non_numbers(non_numbers)


def _narrowed(values: pl.Series) -> pl.Series:
    """As integers, if that loses nothing."""
    whole = values.cast(pl.Int64, strict=False)
    return whole if whole.equals(values) and (values.abs() < 2**53).all() else values
