"""Reads the columns of a log's lines: customers, orders, days and what became of each line."""

import polars as pl

from covey.files.table import Table
from covey.prepare.dates import date_format, to_dates
from covey.prepare.rollup import vocabulary as names
from covey.prepare.rollup.vocabulary import matches

# The units in one day of each kind of Unix time.
UNIX_FORMATS = {"Unix seconds": 86_400, "Unix milliseconds": 86_400_000}
_UNIX_DAYS = 9_000, 25_000  # from 1994 to 2038
_PROBED_CELLS = 2000


def as_keys(column: pl.Series) -> pl.Series:
    """Integers or text, whether a file held 17850 or 17850.0."""
    if column.dtype.is_float() and (column.cast(pl.Int64, strict=False) == column).all():
        return column.cast(pl.Int64, strict=False)
    return column if column.dtype == pl.Int64 else column.cast(pl.String)


def read_keys(table: Table, name: str) -> pl.Series:
    """A column of IDs, with those that the reader took for bad numbers put back."""
    keys = as_keys(table.frame[name := table.find(name)])
    if (others := table.non_numbers.get(name)) is None:
        return keys
    return keys.cast(pl.String).clone().scatter(others["row"], others["cell"].str.strip_chars())


def is_no_customer(keys: pl.Series, zero_is_missing: bool) -> pl.Series:
    """Which keys are missing, or stand for a missing one as "guest" does."""
    words = [*names.NO_CUSTOMER, *["0"] * zero_is_missing]
    return keys.cast(pl.String).str.to_lowercase().is_in(words).fill_null(True)


def as_codes(column: pl.Series) -> pl.Series:
    """A 64-bit number for each ID, which is the same in a partition that read the IDs as text."""
    keys = as_keys(column)
    if keys.dtype == pl.Int64:
        return keys
    hashes = pl.first().hash(seed=0).reinterpret(signed=True)
    codes = pl.first().cast(pl.Int64, strict=False).fill_null(hashes)
    return keys.to_frame().select(pl.when(pl.first().is_not_null()).then(codes)).to_series()


def day_format(column: pl.Series) -> str | None:
    """The format of a column of dates or Unix times, or None if it is something else."""
    if column.dtype.is_nested() or column.dtype == pl.Boolean:
        return None
    if column.dtype.is_numeric():
        if not column.count() or not column.dtype.is_integer():
            return None
        for name, unit in UNIX_FORMATS.items():
            if matches(names.TIME, column.name) and (column / unit).is_between(*_UNIX_DAYS).all():
                return name
    # Distinct values show best whether the day or the month comes first.
    return date_format(column.unique(maintain_order=True))


def as_days(column: pl.Series, form: str) -> pl.Series:
    """Days since 1970, with null for a cell that is no date."""
    if column.dtype.is_temporal():
        return column.cast(pl.Date).to_physical()
    if form in UNIX_FORMATS:
        days = column.cast(pl.Int64, strict=False) // UNIX_FORMATS[form]
        return days.set(~days.is_between(*_UNIX_DAYS).fill_null(True), None).cast(pl.Int32)
    probe = column.head(_PROBED_CELLS)
    if column.dtype == pl.String and probe.str.contains(r"^[0-9./-]{10}[ T]").all():
        # Cutting off the times leaves few distinct cells to parse.
        is_cut = column.str.slice(10, 1).is_in([" ", "T"]).fill_null(False)
        column = (
            column.str.head(10) if is_cut.all() else column.str.head(10).zip_with(is_cut, column)
        )
    distinct = column.unique()
    days = to_dates(distinct, form).to_physical()
    return column.replace_strict(distinct, days, default=None, return_dtype=pl.Int32)


def has_value(column: pl.Series, pattern: str) -> pl.Series:
    """Which cells of a column of few distinct values match one of the vocabulary's patterns."""
    text = as_keys(column).cast(pl.String)
    found = [value for value in text.unique().drop_nulls() if matches(pattern, value)]
    return text.is_in(found).fill_null(False)


def is_cancelled(column: pl.Series) -> pl.Series:
    """Which lines a status column, or a yes/no column such as `returned`, marks as undone."""
    is_flag = matches(names.UNDONE_FLAG, column.name)
    return has_value(column, f"{names.YES}|{names.UNDONE}" if is_flag else names.UNDONE)
