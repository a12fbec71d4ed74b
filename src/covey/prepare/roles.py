"""Judges what each column is for, by its name and its values."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import polars as pl

from covey.core.arrays import Floats
from covey.files import words
from covey.files.table import is_made_up, present_values
from covey.prepare.dates import date_format
from covey.prepare.gap_codes import gap_code

MOST_CATEGORIES = 100
_COORDINATE_NAME = re.compile(r"[xyzXYZ]|[xXV]?\d+")
# A spreadsheet counts days from 1900, and shows that count once a format is lost.
_DAY_IN_1927, _DAY_IN_1980, _DAY_IN_2050 = 10_000, 29_300, 55_000


class Kind(Enum):
    MEASUREMENT = auto()
    CATEGORY = auto()  # describes the clusters, as a DATE does
    DATE = auto()
    IDENTIFIER = auto()  # may name the rows
    UNUSABLE = auto()


@dataclass(frozen=True)
class Role:
    kind: Kind
    reason: str = ""
    # Whether it rests on the values alone, and so gives way when little else is left.
    is_guess: bool = False


MEASUREMENT = Role(Kind.MEASUREMENT)
_LIKE_IDS = Role(Kind.IDENTIFIER, "its values look like IDs", True)


def judge_columns(sample: pl.DataFrame) -> dict[str, Role]:
    """The role of each column, given rows in their order and no column that is constant."""
    numeric = [column for column in sample if column.dtype.is_numeric()]
    values = {column.name: _real_values(column) for column in numeric}
    tops = Counter(v.max() for v in values.values() if len(v) and _is_whole(v) and np.ptp(v) <= 10)
    # In a questionnaire, short runs of whole numbers are the measurements.
    flags = tops[1]
    codes_stand_out = 2 * (tops.total() - flags) <= len(values) - flags
    roles = {}
    for place, column in enumerate(sample):
        if column.name not in values:
            roles[column.name] = _text_role(column)
        elif 2 * column.null_count() > len(column):
            share = column.null_count() / len(column)
            roles[column.name] = Role(Kind.UNUSABLE, f"{share:.0%} of it is missing", True)
        elif _is_clock(column.name, values[column.name]):
            roles[column.name] = Role(Kind.UNUSABLE, "it says when the row was recorded", True)
        elif not _is_whole(values[column.name]):
            roles[column.name] = MEASUREMENT
        else:
            whole = _WholeNumbers(column.name, values[column.name], place, sample.width)
            role = whole.as_time() or whole.as_identifier()
            # "I like the brand" rates a brand, on the scale of its neighbours.
            is_rating = (
                whole.high > 3 and tops[whole.high] > 2 and len(words.tokens(column.name)) > 3
            )
            if role is None and not is_rating:
                role = whole.as_category(codes_stand_out)
            roles[column.name] = role or MEASUREMENT
    ids = [name for name, role in roles.items() if role == _LIKE_IDS]
    # Several columns of distinct whole numbers are rankings.
    return roles | dict.fromkeys(ids if len(ids) > 2 else [], MEASUREMENT)


def is_coordinate_name(name: str) -> bool:
    """Whether it is x, y, x1 or the like, which says "measurement" and no more."""
    return _COORDINATE_NAME.fullmatch(name) is not None


def choose_label(sample: pl.DataFrame, roles: dict[str, Role]) -> str | None:
    """The column that best names the rows: names before IDs, and the first of equals."""

    def merit(name: str) -> tuple[bool, bool, bool]:
        cells = sample[name].drop_nulls().head(200)
        if cells.dtype != pl.String:
            return False, False, False
        is_short = np.median(cells.str.len_chars().to_numpy()) <= 50
        is_wordy = 2 * cells.str.contains("[0-9]{2}").sum() < len(cells)
        return bool(is_short), is_wordy, words.NAME.occur_in(name)

    named = [name for name, role in roles.items() if role.kind is Kind.IDENTIFIER]
    full = [name for name in named if 2 * sample[name].n_unique() > sample.height]
    return max(full, key=merit, default=None)


def _text_role(column: pl.Series) -> Role:
    if column.dtype == pl.Boolean:
        return Role(Kind.CATEGORY, "it is yes/no")
    if date_format(column):
        return Role(Kind.DATE, "it holds dates")
    distinct = column.drop_nulls().n_unique()
    if distinct > 0.6 * len(column):
        is_id = words.is_id_name(column.name) and not words.ENTITY.make_up(column.name)
        return Role(Kind.IDENTIFIER, "it is an ID" if is_id else "it is text that differs by row")
    if distinct > MOST_CATEGORIES:
        return Role(Kind.IDENTIFIER, "it is text with too many different values")
    return Role(Kind.CATEGORY, "it is text")


class _WholeNumbers:
    """A column of whole numbers, which may measure, or count rows, or stand for something."""

    def __init__(self, name: str, values: Floats, place: int, width: int) -> None:
        self.name, self.values = name, values
        self.is_first, self.is_last = place == 0, place == width - 1
        self.levels, self.counts = np.unique(values, return_counts=True)
        self.low, self.high = self.levels[0], self.levels[-1]
        self.is_measure = words.MEASURE.occur_in(name)

    def as_time(self) -> Role | None:
        if words.LIFETIME.occur_in(self.name) and self.high <= 2100:
            return None  # the year of a birth or a building is an age
        if words.YEAR.make_up(self.name):
            return Role(self._category_kind(), "it is a year")
        if 1800 <= self.low <= self.high <= 2100:
            if words.YEAR.occur_in(self.name):
                return Role(Kind.CATEGORY, "it is a year")
            recent = self.low >= 1990 and self.high <= 2040 and self.counts.mean() >= 3
            if recent and not self.is_measure and not is_coordinate_name(self.name):
                return Role(Kind.CATEGORY, "its values look like years", True)
        if 19000101 <= self.low <= self.high <= 21001231 and not self.is_measure:
            days = pl.Series(self.values.astype(np.int64))
            if date_format(days):
                return Role(Kind.DATE, "it holds dates")
        earliest = _DAY_IN_1927 if words.LIFETIME.occur_in(self.name) else _DAY_IN_1980
        if words.is_event_name(self.name) and earliest < self.low <= self.high < _DAY_IN_2050:
            return Role(Kind.UNUSABLE, "its values look like a spreadsheet's dates", True)
        if self.low >= 0 and words.CALENDAR.end(self.name) and not self.is_measure:
            is_unit = len(words.tokens(self.name)) == 1 or self.low > 20_000
            if is_unit or (self.low == 1 and self.high in (4, 7, 12, 31)):
                return Role(self._category_kind(), "it is a date or a part of one")
        return None

    def as_identifier(self) -> Role | None:
        count, distinct = len(self.values), len(self.levels)
        if self.low >= 0 and words.is_id_name(self.name):
            if distinct <= min(MOST_CATEGORIES, count / 2):
                return Role(Kind.CATEGORY, "it is a code")
            return Role(Kind.IDENTIFIER, "it is an ID or a code")
        if self.low < 0:
            return None
        steps = np.diff(self.values)
        serial = words.SERIAL.end(self.name) and not self.is_measure
        counts_up = np.mean(steps == 1) >= 0.9 and count >= (3 if self.is_first else 8)
        if counts_up and (self.low <= 1 or not self.is_measure) and distinct > 5 * (count > 10):
            is_sure = serial or (self.is_first and not is_coordinate_name(self.name))
            return Role(Kind.IDENTIFIER, "it is a row number", not is_sure)
        if serial and (distinct >= 0.9 * count or self._is_long_and_level(4)):
            return Role(Kind.IDENTIFIER, "it is an ID or a rank")
        if self.is_measure or is_coordinate_name(self.name) or count < 10:
            return None
        if self._never_collides() or self._is_long_and_level(9):
            return _LIKE_IDS
        in_order = count >= 15 and (steps > 0).all() and self.high < 20 * max(self.low, count)
        if self.is_first and distinct == count and (in_order or self._is_long_and_level(7)):
            return _LIKE_IDS
        return None

    def as_category(self, codes_stand_out: bool) -> Role | None:
        distinct = len(self.levels)
        repeats = distinct <= min(MOST_CATEGORIES, len(self.values) / 2)
        if distinct == 2 and self.low in (-1, 0) and self.high == 1:
            return Role(Kind.CATEGORY, "it is yes/no", True)
        if self.is_measure or not repeats:
            return None
        is_run = self.low in (0, 1) and self.high - self.low + 1 == distinct
        may_be_code = is_run or (distinct <= 20 and self.counts.mean() >= 5)
        if (may_be_code and words.CATEGORY.end(self.name)) or (
            is_run and words.CATEGORY.start(self.name)
        ):
            return Role(Kind.CATEGORY, "it is a category code")
        like_codes = self._is_run_of_codes() if is_run else self._is_numbered_in_hundreds()
        if like_codes and codes_stand_out and self.counts.mean() >= 4:
            reason = f"its values, {self.low:g} to {self.high:g}, look like category codes"
            return Role(Kind.CATEGORY, reason, True)
        return None

    def _is_run_of_codes(self) -> bool:
        """For the numbers from 0 or 1 up, which may also be counts or ratings."""
        distinct = len(self.levels)
        in_blocks = np.count_nonzero(np.diff(self.values)) < distinct
        # Counts start at 0 and ratings go to 5. A bare 1, 2, 3 is more often a code.
        if in_blocks or (self.low == 1 and distinct <= 4):
            return True
        if is_made_up(self.name):
            return (self.is_last or self.is_first) and distinct <= 10
        return distinct <= 4 and _is_terse(self.name) and not self._tails_off()

    def _is_numbered_in_hundreds(self) -> bool:
        """As 101, 102, 201, 202 are. Within a single hundred, 101 to 110 may well be measured."""
        hundreds, within = np.divmod(self.levels, 100)
        starts = np.diff(hundreds, prepend=0) != 0
        counts_up = (within == np.where(starts, 1, np.roll(within, 1) + 1)).all()
        return bool(self.low > 100 and 1 < starts.sum() < len(starts) and counts_up)

    def _tails_off(self) -> bool:
        """Past its commonest value, a count grows ever rarer. Codes come in any proportions."""
        tail = self.counts[self.counts.argmax() :]
        rises = np.diff(tail) > 2 * np.sqrt(tail[1:] + tail[:-1])
        return bool(2 * tail[-1] < tail[0] and not rises.any())

    def _category_kind(self) -> Kind:
        return Kind.CATEGORY if len(self.levels) <= MOST_CATEGORIES else Kind.UNUSABLE

    def _never_collides(self) -> bool:
        """Measurements packed this closely would often be equal."""
        lower, upper = np.quantile(self.values, [0.25, 0.75])
        count, slots = len(self.values), 2 * (upper - lower) + 1
        expected_repeats = count + slots * np.expm1(-count / slots)
        return bool(expected_repeats >= 6 and count - len(self.levels) <= expected_repeats / 20)

    def _is_long_and_level(self, digits: int) -> bool:
        """Whether all have the same number of digits, at least `digits`, and are not rounded."""
        length = len(f"{self.low:.0f}")
        rounded = not np.any(self.values % 10)
        return digits <= length == len(f"{self.high:.0f}") and not rounded


def _is_terse(name: str) -> bool:
    """Whether it is one word, such as `cp` or `slope`, and not a plural, as a count's name is."""
    is_word = name.isascii() and name.isalpha() and len(words.tokens(name)) == 1
    return is_word and not name.lower().endswith("s") and not is_coordinate_name(name)


def _real_values(column: pl.Series) -> Floats:
    values = present_values(column)
    code = gap_code(values) if len(values) else None
    return values if code is None else values[values != code]


def _is_clock(name: str, values: Floats) -> bool:
    """Whether a column named for time holds Unix times, or ticks evenly from row to row."""
    if len(values) < 10 or not words.CLOCK.occur_in(name):
        return False
    low, high = values.min(), values.max()
    if any(8e8 * unit < low and high < 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return True
    steps = np.diff(values)
    tick = np.median(steps)
    return bool(tick > 0 and np.mean(np.abs(steps - tick) <= tick / 10) >= 0.9)


def _is_whole(values: Floats) -> bool:
    return bool(np.all(values == np.floor(values)) and np.all(np.abs(values) < 2**63))
