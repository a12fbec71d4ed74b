"""Judges what each column is for, by its name and its values."""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
import polars as pl

from covey.core.arrays import Floats
from covey.files import words
from covey.files.table import is_default_name
from covey.files.vectors import is_vector
from covey.prepare.columns import extremes, present_values
from covey.prepare.dates import date_format
from covey.prepare.missing import missing_code
from covey.prepare.privacy import is_personal
from covey.prepare.text_terms import looks_like_sentences

MAX_CATEGORIES = 100
MAX_RATING_RANGE = 10
# In a wide table, names count only in the columns at its edges and in those of large numbers.
_WIDE_TABLE, _EDGE_COLUMNS, _LONG_ID = 300, 10, 10_000
_COORDINATE_NAME = re.compile(r"[xyzXYZ]|[xXV]?\d+")
# A spreadsheet counts days from 1900, and shows that count once a format is lost.
_DAY_IN_1927, _DAY_IN_1980, _DAY_IN_2050 = 10_000, 29_300, 55_000
# Sums such as 0.1 + 0.2 miss 0.3 by this much.
_ROUNDING = 4 * math.ulp(1.0)

_CATEGORY = words.Words("""
    -class reg label target category cat type kind group cluster segment species variety cultivar
    region channel gender sex status marital race ethnicity religion occupation country state
    province county city district zone area store branch department dept brand origin season color
    colour team batch site method mode center centre sector industry treatment block classification
    plan tier flag seg grp cls typ rgn chnl ctry prov loc src mkt terr div
    klasse kategorie -typ -gruppe geschlecht bundesland kanal filiale classe categorie groupe sexe
    canal departement clase categoria tipo grupo sexo genero estado provincia regiao regione zona uf
    пол тип класс группа регион категория -구분 -유형 -분류 -등급 -성별 -지역 -채널 -그룹 -종류
    -업종 -직업 -类型 -类别 -性别 -地区 -区域 -渠道 -分类 -等级 -区分 -種別 -性別 -地域
""")
_LIFETIME = words.Words("""
    birth born dob birthday built build construction founded model manufacture remod renovated
    geburtsjahr baujahr naissance nacimiento nascimento рождения 출생연도 출생년도 건축년도 건축연도
    出生年份 出生年
""")
_CALENDAR = words.Words("""
    month mnth day weekday dow doy hour week quarter date timestamp monat tag quartal datum mois
    jour mes dia fecha trimestre месяц дата 월 -분기 -요일 -일자 -날짜 -년월 -연월 月 -月份 -季度
    -日期 -年月 -日付
""")
_BESIDE_EVENT = words.Words("at on date first last account order contract")
_RATED = words.Words("brand color colour store shop product room seat flight variety team site")
# "age" is a measurement, but "age group" is not.
_BAND = words.Words("group class category tier type")
_OUTCOME = words.Words("class label target cluster segment outcome")
_SUBJECT = words.Words("id subject subj participant respondent patient")

# The columns that survey tools add, in lower case with nothing but their letters and digits.
_SURELY_METADATA = re.compile(
    r"durationinseconds|location(latitude|longitude|accuracy)|recordeddate|distributionchannel"
    r"|userlanguage|recipient(first|last)name|externalreference|externaldatareference"
    r"|q(recaptcha|relevantid|totalduration|ballotbox|duplicaterespondent|unanswered|straightlin).*"
    r"|.+(firstclick|lastclick|pagesubmit)|collectorid|customdata\d*|lastmodifiedtime"
    r"|submitdate|lastpage|startlanguage|interviewtime|submissiontime|validationstatus"
)
# These are ordinary names too, unless one of the above stands beside them.
_OFTEN_METADATA = re.compile(
    r"progress|status|finished|responsetype|(start|end|completion)(date|time)|duration|seed"
    r"|datestamp|.+clickcount|(first|last)name"
)
_SURVEY_WEIGHT = re.compile(
    r"(survey|sample|sampling|design|respondent|case|rak(e|ed|ing)|poststrat\w*|population"
    r"|frequency|household|person|analysis|pop|hh|svy)(weights?|wgt|wt)\d*"
    r"|[pdf]weight|fnlwgt|perwt|pspwght|anweight|wtss(all|nr)?|.*가중치|(抽样|样本)?权[重数]"
)
_WEIGHT = re.compile(r"(final)?(weights?|wgt|wt)(final)?\d*")
_MOST_SORTED_COUNTS = 20  # a table may be sorted by a small count, such as `rooms num`
_NOT_ALPHANUMERIC = re.compile(r"[\W_]")


class Kind(Enum):
    MEASUREMENT = auto()
    SPARSE = auto()  # a measurement that most rows lack
    REDUNDANT = auto()  # a measurement that repeats or sums others
    CATEGORY = auto()  # forms the clusters if many columns are like it, and otherwise describes
    CONTEXT = auto()  # a category that only ever describes, such as a year or a known class
    DATE = auto()
    VECTOR = auto()
    IDENTIFIER = auto()  # may name the rows
    PERSONAL = auto()  # is shown nowhere
    CONSTANT = auto()  # or empty
    UNUSABLE = auto()


@dataclass(frozen=True)
class Role:
    kind: Kind
    reason: str = ""
    # Whether it is based on the values alone, and so is overruled when few columns are left.
    is_guess: bool = False
    is_prose: bool = False


MEASUREMENT = Role(Kind.MEASUREMENT)
SURVEY_WEIGHT = Role(Kind.UNUSABLE, "it is a survey weight", True)
_PERSONAL = Role(Kind.PERSONAL, "it holds contact details or personal ID numbers")
_YES_NO = Role(Kind.CATEGORY, "it is yes/no", True)
_LIKE_IDS = Role(Kind.IDENTIFIER, "its values look like IDs", True)


def judge_columns(sample: pl.DataFrame, frame: pl.DataFrame) -> dict[str, Role]:
    """The role of each column of `sample`, which holds runs of adjacent rows of `frame`.

    In the sample, worded answers are already their codes, so that both are judged alike.
    """
    roles: dict[str, Role] = {}
    numeric = []
    for column in sample:
        name = column.name
        if column.dtype.is_nested():
            is_usable = is_vector(column.dtype) and column.count()
            roles[name] = Role(Kind.VECTOR if is_usable else Kind.UNUSABLE, "it holds vectors")
        elif is_constant(column) and is_constant(whole := frame[name]):
            roles[name] = _constant_role(whole)
        elif column.dtype.is_numeric():
            numeric.append(column)
        else:
            roles[name] = _text_role(column)
    roles |= _numeric_roles(numeric, sample.columns)
    for name in _survey_metadata(sample):
        if roles[name].kind not in (Kind.PERSONAL, Kind.CONSTANT):
            roles[name] = Role(Kind.UNUSABLE, "it is a survey tool's own record", True)
    for name, role in roles.items():
        if role.kind is Kind.CATEGORY and (
            _OUTCOME.equal(name.removesuffix("_name")) or _SUBJECT.equal(name)
        ):
            roles[name] = replace(role, kind=Kind.CONTEXT)
    return {name: roles[name] for name in sample.columns}


def is_coordinate_name(name: str) -> bool:
    """Whether it is x, y, x1 or the like, which says "measurement" and no more."""
    return _COORDINATE_NAME.fullmatch(name) is not None


def is_constant(column: pl.Series) -> bool:
    least, most = column.min(), column.max()
    if isinstance(least, float) and isinstance(most, float):
        return most - least <= _ROUNDING * abs(most)
    return least == most


def _constant_role(column: pl.Series) -> Role:
    if column.dtype == pl.String and 0 < column.null_count() < len(column):
        return Role(Kind.CONSTANT, "it holds only one value")
    return Role(Kind.CONSTANT, "it is constant" if column.count() else "it is empty")


def _text_role(column: pl.Series) -> Role:
    if date_format(column):
        return Role(Kind.DATE, "it holds dates")
    name, values = column.name, column.drop_nulls().cast(pl.String).unique(maintain_order=True)
    is_long = (values.head(200).str.len_bytes() > 12).sum() > min(len(values), 200) / 2
    is_prose = is_long and len(values) > 10 and looks_like_sentences(column)
    if is_personal(name, values, is_prose=is_prose):
        return _PERSONAL
    if len(values) > 0.6 * len(column):
        is_id = words.is_id_name(name) and not words.ENTITY.equal(name)
        role = Role(Kind.IDENTIFIER, "it is an ID" if is_id else "it is text that differs by row")
    elif len(values) > MAX_CATEGORIES:
        role = Role(Kind.IDENTIFIER, "it is text with too many different values")
    else:
        role = Role(Kind.CATEGORY, "it is text")
    return replace(role, is_prose=is_prose)


def _numeric_roles(columns: list[pl.Series], names: list[str]) -> dict[str, Role]:
    roles, values = {}, {}
    # Among thousands of genes or pixels, a name such as CD4 or ID1 is a mere coincidence.
    inner = range(_EDGE_COLUMNS, len(columns) - _EDGE_COLUMNS) if len(columns) > _WIDE_TABLE else ()
    for index, column in enumerate(columns):
        if index in inner and (ends := extremes(column))[0] < _LONG_ID:
            is_yes_no = ends == (0, 1) and _is_whole(present_values(column))
            roles[column.name] = _YES_NO if is_yes_no else MEASUREMENT
        else:
            values[column.name] = _real_values(column)
    rating_maxima = Counter(
        own.max()
        for own in values.values()
        if len(own) and own.max() <= own.min() + MAX_RATING_RANGE and _is_whole(own)
    )
    for name, own in values.items():
        ends_of_table = (name == names[0], name == names[-1])
        roles[name] = _numeric_role(name, own, ends_of_table, rating_maxima, len(values))
    ids = [name for name, role in roles.items() if role == _LIKE_IDS]
    # Several columns of distinct whole numbers are rankings.
    roles |= dict.fromkeys(ids if len(ids) > 2 else [], MEASUREMENT)
    for column in columns:
        if 2 * column.null_count() > len(column) and roles[column.name] == MEASUREMENT:
            share = column.null_count() / len(column)
            roles[column.name] = Role(Kind.SPARSE, f"{share:.0%} of it is missing", True)
    return roles


def _numeric_role(
    name: str,
    values: Floats,
    ends_of_table: tuple[bool, bool],
    rating_maxima: Counter[float],
    width: int,
) -> Role:
    """`rating_maxima` counts those of `width` columns that could be ratings, by greatest value."""
    if not len(values):
        return MEASUREMENT
    if _is_survey_weight(name, values):
        return SURVEY_WEIGHT
    is_whole = _is_whole(values)
    if _is_clock(name, values):
        return Role(Kind.UNUSABLE, "it says when the row was recorded", True)
    if not is_whole:
        return MEASUREMENT
    whole = _WholeNumbers(name, values, *ends_of_table)
    if whole.high >= 10**6 and is_personal(name, pl.Series(whole.levels.astype(np.int64))):
        return _PERSONAL
    # Three columns on one short scale are ratings. "I like the brand" rates a brand.
    is_rating = whole.low >= 0 and whole.high > 2 and rating_maxima[whole.high] > 2
    is_question = len(words.tokens(name)) > 3 and not words.ID.end(name)
    if is_rating and whole.high > 3 and (is_question or _RATED.end(name)):
        return MEASUREMENT
    # In a questionnaire, short runs of whole numbers are the measurements.
    codes_stand_out = 2 * (rating_maxima.total() - rating_maxima[1]) <= width - rating_maxima[1]
    role = whole.as_time() or whole.as_identifier()
    return role or whole.as_category(codes_stand_out and not is_rating) or MEASUREMENT


class _WholeNumbers:
    """A column of whole numbers, which may measure, or count rows, or stand for something."""

    def __init__(self, name: str, values: Floats, is_first: bool, is_last: bool) -> None:
        self.name, self.values = name, values
        self.is_first, self.is_last = is_first, is_last
        self.levels, self.counts = np.unique(values, return_counts=True)
        self.low, self.high = self.levels[0], self.levels[-1]
        self.is_measure = words.MEASURE.occur_in(name)

    def as_time(self) -> Role | None:
        if _LIFETIME.occur_in(self.name) and self.high <= 2100:
            return None  # the year of a birth or a building is an age
        if words.YEAR.equal(self.name):
            return self._period("it is a year")
        if 1800 <= self.low <= self.high <= 2100:
            if words.YEAR.occur_in(self.name):
                return self._period("it is a year")
            recent = self.low >= 1990 and self.high <= 2040 and self.counts.mean() >= 3
            if recent and not self.is_measure and not is_coordinate_name(self.name):
                return Role(Kind.CONTEXT, "its values look like years", True)
        if 19000101 <= self.low <= self.high <= 21001231 and not self.is_measure:
            days = pl.Series(self.values.astype(np.int64))
            if date_format(days):
                return Role(Kind.DATE, "it holds dates")
        earliest = _DAY_IN_1927 if _LIFETIME.occur_in(self.name) else _DAY_IN_1980
        if _is_event_name(self.name) and earliest < self.low <= self.high < _DAY_IN_2050:
            return Role(Kind.UNUSABLE, "its values look like a spreadsheet's dates", True)
        if self.low >= 0 and _CALENDAR.end(self.name) and not self.is_measure:
            is_unit = len(words.tokens(self.name)) == 1 or self.low > 20_000
            if is_unit or (self.low == 1 and self.high in (4, 7, 12, 31)):
                return self._period("it is a date or a part of one")
        return None

    def as_identifier(self) -> Role | None:
        count, distinct = len(self.values), len(self.levels)
        if self.low >= 0 and words.is_id_name(self.name):
            if distinct <= min(MAX_CATEGORIES, count / 2):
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
        if serial and (distinct >= 0.9 * count or self._are_equally_long(4)):
            return Role(Kind.IDENTIFIER, "it is an ID or a rank")
        if serial and distinct > _MOST_SORTED_COUNTS and (steps >= 0).all():
            return _LIKE_IDS  # such as childid, in a table with several rows for each child
        if self.is_measure or is_coordinate_name(self.name) or count < 10:
            return None
        if self._never_collides() or self._are_equally_long(9):
            return _LIKE_IDS
        in_order = count >= 15 and (steps > 0).all() and self.high < 20 * max(self.low, count)
        if self.is_first and distinct == count and (in_order or self._are_equally_long(7)):
            return _LIKE_IDS
        return None

    def as_category(self, may_guess: bool) -> Role | None:
        distinct = len(self.levels)
        repeats = distinct <= min(MAX_CATEGORIES, len(self.values) / 2)
        if distinct == 2 and self.low in (-1, 0) and self.high == 1:
            return _YES_NO
        if distinct == 2 and repeats and self.high - self.low == 1:
            return Role(Kind.CATEGORY, "it has only two values", True)
        if (self.is_measure and not _BAND.end(self.name)) or not repeats:
            return None
        is_run = self.low in (0, 1) and self.high - self.low + 1 == distinct
        may_be_code = is_run or (distinct <= 20 and self.counts.mean() >= 5)
        if (may_be_code and _CATEGORY.end(self.name)) or (is_run and _CATEGORY.start(self.name)):
            return Role(Kind.CATEGORY, "it is a category code")
        like_codes = self._is_run_of_codes() if is_run else self._is_numbered_in_hundreds()
        if like_codes and may_guess and self.counts.mean() >= 4:
            reason = f"its values, {self.low:g} to {self.high:g}, look like category codes"
            return Role(Kind.CATEGORY, reason, True)
        return None

    def _is_run_of_codes(self) -> bool:
        """For the numbers from 0 or 1 up, which may also be counts or ratings."""
        distinct = len(self.levels)
        # Counts start at 0 and ratings go to 5. A bare 1, 2, 3 is more often a code.
        if self.low == 1 and distinct <= 4:
            return True
        return is_default_name(self.name) and (self.is_last or self.is_first) and distinct <= 10

    def _is_numbered_in_hundreds(self) -> bool:
        """As 101, 102, 201, 202 are. Within a single hundred, 101 to 110 may well be measured."""
        hundreds, within = np.divmod(self.levels, 100)
        starts = np.diff(hundreds, prepend=0) != 0
        counts_up = (within == np.where(starts, 1, np.roll(within, 1) + 1)).all()
        return bool(self.low > 100 and 1 < starts.sum() < len(starts) and counts_up)

    def _period(self, reason: str) -> Role:
        return Role(Kind.CONTEXT if len(self.levels) <= MAX_CATEGORIES else Kind.UNUSABLE, reason)

    def _never_collides(self) -> bool:
        """Measurements packed this closely would often be equal."""
        lower, upper = np.quantile(self.values, [0.25, 0.75])
        count, slots = len(self.values), 2 * (upper - lower) + 1
        expected_repeats = count + slots * np.expm1(-count / slots)
        return bool(expected_repeats >= 6 and count - len(self.levels) <= expected_repeats / 20)

    def _are_equally_long(self, digits: int) -> bool:
        """Whether all have the same number of digits, at least `digits`, and are not rounded."""
        length = len(f"{self.low:.0f}")
        rounded = not np.any(self.values % 10)
        return digits <= length == len(f"{self.high:.0f}") and not rounded


def _real_values(column: pl.Series) -> Floats:
    values, code = present_values(column), missing_code(column)
    return values if code is None else values[values != code]


def _is_event_name(name: str) -> bool:
    """Whether it is like `created_at` or `Member since`, and not `Units shipped`."""
    others = [token for token in words.tokens(name) if token not in words.EVENT]
    is_bare = all(token in _BESIDE_EVENT or token in words.ENTITY for token in others)
    return "dt" in words.tokens(name) or (is_bare and words.EVENT.occur_in(name))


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


def _survey_metadata(sample: pl.DataFrame) -> list[str]:
    """The columns in which Qualtrics, SurveyMonkey and the like record how an answer came in."""
    names = {name: _alphanumeric(name) for name in sample.columns}
    found = [name for name, own in names.items() if _SURELY_METADATA.fullmatch(own)]
    if found or {"starttime", "completiontime"} <= set(names.values()):
        return found + [name for name, own in names.items() if _OFTEN_METADATA.fullmatch(own)]
    progress = (sample[name] for name, own in names.items() if own == "progress")
    return [c.name for c in progress if c.dtype.is_numeric() and c.median() == c.max() == 100]


def _is_survey_weight(name: str, values: Floats) -> bool:
    """A bare "weight" is a survey's only if it averages 1, as such weights are made to."""
    own = _alphanumeric(name)
    if _SURVEY_WEIGHT.fullmatch(own):
        return True
    return bool(_WEIGHT.fullmatch(own) and values.min() >= 0 and abs(np.mean(values) - 1) < 0.02)


def _alphanumeric(name: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", name.lower())
