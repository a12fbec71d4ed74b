"""Reads lengths of time such as 1:23:45, and tells them from times of day."""

import re

import polars as pl

from covey.tables.words import DURATION

_CLOCK_FACE = r"^(?:([0-9]+):)?([0-9]+):([0-5][0-9](?:[.,][0-9]+)?)$"
_PROBED_CELLS = 50
# Times of day run past this hour, and most races, calls and songs are over before it.
_EARLY_HOUR = 8


def has_clock_faces(cells: pl.Series) -> bool:
    """Whether most of the cells that hold a digit are like 1:23:45 or 23:45."""
    probe = cells.gather_every(len(cells) // _PROBED_CELLS + 1).to_list()
    digits = [cell.strip() for cell in probe if cell and re.search("[0-9]", cell)]
    return 2 * sum(bool(re.match(_CLOCK_FACE, cell)) for cell in digits) > len(digits)


def are_times_of_day(faces: pl.Series) -> bool:
    """Whether clock faces say when rather than how long."""
    latest = faces.str.extract(r"^\s*([0-9]+):").cast(pl.Float64).max()
    spans_a_day = isinstance(latest, float) and _EARLY_HOUR < latest <= 24
    return spans_a_day and not DURATION.occur_in(faces.name)


def read_durations(stripped: pl.Series) -> tuple[pl.Series, str]:
    """The lengths, in units of their last field, and that unit. 23:45 does not say which it is."""
    fields = stripped.str.extract_groups(_CLOCK_FACE).struct.unnest()
    hours, minutes, seconds = fields.select(pl.all().str.replace(",", ".").cast(pl.Float64))
    lengths = (3600 * hours.fill_null(0) + 60 * minutes + seconds).alias(stripped.name)
    is_sure = hours.count() or (seconds % 1 > 0).any()
    bare = stripped.cast(pl.Float64, strict=False)  # 58.3 among 1:02.1
    return lengths.fill_null(bare), "seconds" if is_sure else "minutes or seconds"


def spell_durations(lengths: pl.Series) -> pl.Series:
    """As hours, minutes and seconds, where the hours may pass 24."""
    length = pl.first()
    rest = (pl.datetime(2000, 1, 1) + length).dt.to_string(":%M:%S%.f")
    spelled = length.dt.total_hours().cast(pl.String) + rest
    return lengths.to_frame().select(spelled).to_series()
