"""Recognises columns of dates."""

import polars as pl

_PROBED_CELLS = 200
_MIN_SHARE = 0.9
# Where two formats fit equally well, the earlier one is taken.
FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y. %m. %d", "%Y년 %m월 %d일", "%Y年%m月%d日"),
    *("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%b-%y"),
    *("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %B %Y", "%d-%b-%Y", "%B %d, %Y", "%B %d %Y", "%Y-%m", "%Y%m%d"),
)
_DATE_LIKE = r"^(?:[0-9]{1,4}[-/. 년年]|[A-Z][a-z]+ [0-9]|[12][0-9]{7}(?:T|$))"
# With the full stop that may end a Korean date, and the Korean and Chinese words for AM and PM.
_TIME_OF_DAY = r"(?:[.,]?[T ](?:(?:오[전후]|[上下]午) ?)?[0-9]{1,2}:[0-9]{2}|T[0-9]{6}).*$|\.$"
_LAST_DAY = 120_000  # since 1970, either way; a four-digit year that is farther is a misreading


def date_format(column: pl.Series) -> str | None:
    """The format of a column of dates, or None if it is something else."""
    if column.dtype.is_temporal():
        return FORMATS[0]
    present = column.drop_nulls()
    probe = present.gather_every(len(present) // _PROBED_CELLS + 1).cast(pl.String)
    if probe.is_empty() or probe.str.contains(_DATE_LIKE).sum() < _MIN_SHARE * len(probe):
        return None
    days = probe.str.replace(_TIME_OF_DAY, "")
    parsed = days.to_frame().select(**{form: _parsed(form) for form in FORMATS})
    best = max(parsed, key=pl.Series.count)
    return best.name if best.count() >= _MIN_SHARE * len(probe) else None


def to_dates(column: pl.Series, form: str) -> pl.Series:
    """Dates, with null for a cell that is neither in `form` nor in ISO's."""
    if column.dtype.is_temporal():
        return column.cast(pl.Date)
    days = column.cast(pl.String).str.replace(_TIME_OF_DAY, "")
    dates = days.to_frame().select(_parsed(form)).to_series()
    if dates.has_nulls():
        dates = dates.fill_null(days.to_frame().select(_parsed(FORMATS[0])).to_series())
    return dates


def _parsed(form: str) -> pl.Expr:
    dates = pl.first().str.to_date(form, strict=False)
    return pl.when(dates.to_physical().abs() <= _LAST_DAY).then(dates)
