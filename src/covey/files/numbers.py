"""Reads one column of cells as numbers, however people write them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from covey.files.compounds import find_compound
from covey.files.table import any_cell, any_in_column, stacked

_MISSING_TEXT = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "?"]
# These could be real categories, so they mean a missing value only among numbers.
_MISSING_NUMBER_WORDS = """
    n.a. n.a n/d n.d. nd n/c n.c. nil none nat missing unknown (na) (null) (blank) k.a. n.v. s/d
    s.d. н/д . .. ... … - -- --- – — − － _ : / x (x) * ** *** ?? #div/0! #value! #ref! #name? #num!
    #null! #nv #wert! 없음 미상 결측 无 缺失 不明
"""
_MISSING_NUMBER = {
    *(word.lower() for word in _MISSING_TEXT),
    *_MISSING_NUMBER_WORDS.split(),
    *("not available", "no data", ": c", ": u", ": z"),
}
_CURRENCY = (
    r"(?:US|R|A|C|HK|NT)?\$|[€£¥￥₩￦₹₽₺₫฿₪₱\\]|USD|EUR|GBP|CHF|JPY|KRW|CNY|RMB|Rp|Rs\.?|kr\.?"
)
_UNIT = (
    r"[%％‰]|[kmµ]?g|[kcm]?m[²³2]?|m?[lL]|[kM]?Wh?|[KMGT]B|°[CF]?|[℃㎡]|lbs?|oz|ft|sq ?ft|mi|ha|t"
    r"|km/h|mph|kcal|cc|b?hp|m?s|sec|min|h|hrs|hours?|days?|months?|years?|yrs|pcs|zł|Kč|Ft|TL"
    r"|руб\.?|원|명|개|건|회|세|점|元|円|人|个|件|次|岁|歳"
)
_POWERS = {
    **dict.fromkeys(["k", "K", "천", "千"], "e3"),
    **dict.fromkeys(["만", "万", "萬"], "e4"),
    **dict.fromkeys(["M", "mn", " million"], "e6"),
    **dict.fromkeys(["억", "亿", "億"], "e8"),
    **dict.fromkeys(["B", "bn", " billion"], "e9"),
    **dict.fromkeys(["T", "tn", " trillion"], "e12"),
}
_NUMBER_PARTS = (
    rf"^(?:[<>≤≥]=? ?)?(?<open>\()?(?<sign>[-+])? ?(?<currency>{_CURRENCY})? *(?<inner>[-+(])? ?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?(?:[eE][-+]?[0-9]+)?)"
    # The power is tried last, so that the k of kg stays in its unit.
    rf"(?<power>{'|'.join(_POWERS)})??(?: ?(?<unit>{_CURRENCY}|{_UNIT}))?(?<close>[-)+])?"
    # An error, or footnote marks. Eurostat's are letters, such as p for provisional.
    r"(?: ?(?:± ?[0-9.,]+|\*+|[†‡¹²³]|\[[0-9a-z]+\])| \(?[bdefpru]{1,3}\)?)?$"
)
_WORD_AFTER_NUMBER = r"^[^\p{L}]*[0-9] (\p{L}[\p{L}/²³]*?)s?$"
_SURE_BILLION = rf"(?:{_CURRENCY}|[.,]) ?[0-9]+B"
# The ends of a scale whose middle is bare: "1 - Poor", 2, 3.
_LABELLED_RATING = (
    r"^([0-9]|10)(?: ?[-–=:(] ?\p{L}{3}|\.? ?\(?"
    r"(?i:not |very |extremely|strongly|completely|neutral|neither"
    r"|전혀|매우|보통|非常|完全|一般))[^0-9]*$"
)
_LIMIT = r"^[<>≤≥]|\+$"
# Only the number and its unit are kept, so one sign stands for both directions.
_WORDED_LIMIT = (
    r"(?i)^(?:(?:(?:less|fewer|more|greater) than|under|below|over|above|up to|at least|at most)"
    r" (\S?[0-9].*)"
    r"|(\S?[0-9].*?) (?:or|and|&) (?:less|fewer|more|under|over|below|above|lower|higher|younger"
    r"|older|up)( .*)?"
    r"|([0-9].*?) ?(?:이상|이하|미만|초과|以上|以下|未満)"
    r"|([0-9][0-9.,]*)\+( ?\p{L}+))$"
)
# A spreadsheet's accounting format shows zero as a dash beside the currency.
_ACCOUNTING_ZERO = rf"^(?:(?:{_CURRENCY}) *-+|-+ *(?:{_CURRENCY}))$"
_BARE = r"^-?[0-9][0-9.,]*$"
_NUMBER_ALONE = (
    r"^[-+−(\s]*\p{Sc}?[-+−(\s]*[0-9.,'’\s]+(?:[eE][-+]?[0-9]+)?\s*[\p{Sc}%원元円]?[-)\s]*$"
)
_LOOK_ALIKES = dict(
    zip("０１２３４５６７８９．，－−–△▲’\xa0\u202f\u2009", "0123456789.,-----'   ", strict=True)
)
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?$"
_WRITTEN_WITH = {
    # The last way of grouping is the Indian one: 12,34,567.
    ".": r"^-?(?:[0-9]*|[1-9][0-9]{0,2}(?:[,' ][0-9]{3})+|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})"
    rf"(?:\.[0-9]*)?{_EXPONENT}",
    ",": rf"^-?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[.' ][0-9]{{3}})+)(?:,[0-9]+)?{_EXPONENT}",
}
# A point that cannot be separating thousands.
_SURE_POINT = r"(?:^[-+]?0*|[0-9]{4})\.|\.(?:[0-9]{0,2}$|[0-9]{4}|[0-9]*[eE])"
_PADDED_OR_LONG = r"^ *(?:0[0-9]+|[0-9]{16,}) *$"
_NUMBER_LIKE = (
    rf"^[^A-Za-z0-9]*(?:{_CURRENCY})?[^A-Za-z0-9]*[0-9０-９][^-/:A-Za-z]*"
    r"(?:[eE][-+]?[0-9]+)?[^0-9]{0,12}$"
)
# Space at either end, or a letter in parts, as macOS may store é and Hangul.
_UNTIDY = r"^\s|\s$|[\p{M}\u1100-\u11ff]"
_PROBED_CELLS = 500
_FIRST_CELLS = 20
_LONG_COLUMN = 5000


@dataclass(frozen=True)
class Reading:
    """A column's values under each decimal mark: null where a cell cannot be read that way."""

    point: pl.Series
    comma: pl.Series
    written: pl.Series  # which cells are not missing
    units: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)  # cells such as <0.5 and 10+

    @property
    def mark(self) -> str | None:
        """The decimal mark that the cells prove, if they prove one."""
        lead = self.point.count() - self.comma.count()
        if 2 * max(self.point.count(), self.comma.count()) < self.written.sum():
            return None  # a few cells of a text column prove nothing
        return "." if lead > 0 else "," if lead < 0 else None

    @property
    def is_ambiguous(self) -> bool:
        return self.mark is None and bool((self.point != self.comma).any())

    @property
    def has_commas(self) -> bool:
        """Whether the ambiguous cells are like 1,234 rather than 1.234."""
        return bool((self.point.abs() > self.comma.abs()).any())

    def values(self, mark: str) -> pl.Series:
        first, second = (self.point, self.comma) if mark == "." else (self.comma, self.point)
        return finite(first.fill_null(second) if first.has_nulls() and second.count() else first)


def read_numbers(cells: pl.Series) -> Reading:
    if (values := _with_plain_commas(cells)) is not None:
        return Reading(values.clear(len(values)), values, values.is_not_null())
    cells = cells.str.strip_chars()
    written = ~is_missing(cells)
    if (cells.str.contains(_BARE) | ~written).all():
        return Reading(_parse(cells, "."), _parse(cells, ","), written)
    if compound := find_compound(cells):
        values, unit = compound.read(cells)
        return Reading(values, values, written, [unit])
    if cells.str.contains("^[0-9]+$").any():
        cells = cells.str.replace(_LABELLED_RATING, "$1")
    as_written = cells
    if cells.str.contains(_WORDED_LIMIT).any():
        cells = cells.str.replace(_WORDED_LIMIT, "<$1$2$3$4$5$6")
    cells, units = _strip_usual_word(cells, written)
    parts = _split_number(cells)
    negative = (
        (pl.col("sign") == "-")
        | pl.col("inner").is_in(["-", "("])
        | pl.col("open").is_not_null()
        | (pl.col("close") == "-")
    )
    size = pl.col("digits") + pl.col("power").replace(_POWERS).fill_null("")
    if not cells.str.contains(_SURE_BILLION).any():  # 12B is more often a seat, 2.0T an engine
        size = pl.when(~pl.col("power").fill_null("").is_in(["B", "T"])).then(size)
    signed = pl.when(negative).then("-" + size).otherwise(size)
    digits = parts.select(signed.alias(cells.name)).to_series()
    signs = parts["currency"].fill_null(parts["unit"]).drop_nulls().str.replace("(..)s$", "$1")
    units += signs.unique(maintain_order=True).to_list()
    limits = as_written.filter(cells.str.contains(_LIMIT) & digits.is_not_null())
    examples = limits.unique(maintain_order=True).to_list()
    return Reading(_parse(digits, "."), _parse(digits, ","), written, units, examples)


def _with_plain_commas(cells: pl.Series) -> pl.Series | None:
    """The quick way to read a column of 1,5 and its like."""
    if cells.str.contains(".", literal=True).any():
        return None
    pointed = cells.str.replace(",", ".", literal=True)
    values = None if pointed.equals(cells) else plain_numbers(pointed)
    return finite(values) if values is not None and values.dtype.is_float() else None


def _strip_usual_word(cells: pl.Series, written: pl.Series) -> tuple[pl.Series, list[str]]:
    """Any word that follows most of a column's numbers is its unit, as in 19.5 kmpl."""
    words = cells.str.extract(_WORD_AFTER_NUMBER)
    for word in words.drop_nulls().mode().head(1):
        has_word = (words == word).fill_null(False)
        if 2 * has_word.sum() > written.sum() and not is_number(cells.filter(has_word)).any():
            return cells.str.replace(r" \S+$", "").zip_with(has_word, cells), [word]
    return cells, []


def plain_numbers(cells: pl.Series, *, point_is_settled: bool = False) -> pl.Series | None:
    """The column as numbers, if `plain_columns` accepts it."""
    return next(iter(plain_columns([cells], point_is_settled=point_is_settled)), None)


def plain_columns(
    columns: Sequence[pl.Series], *, point_is_settled: bool = False
) -> list[pl.Series]:
    """Those that hold only missing values and numbers that any program would read alike, parsed.

    Unless `point_is_settled`, a column needs a cell that proves 1.234 to be a fraction.
    """
    if len(columns) and len(columns[0]) > _LONG_COLUMN:  # the first cells rule most text out
        heads = [column.head(_FIRST_CELLS) for column in columns]
        has_words = any_cell(heads, lambda cells: _parse_floats(cells)[2])
        columns = [column for column, found in zip(columns, has_words, strict=True) if not found]
    batches = (_plain_batch(batch, cells, point_is_settled) for batch, cells in stacked(columns))
    return [column for batch in batches for column in batch]


def _plain_batch(
    batch: Sequence[pl.Series], cells: pl.Series, point_is_settled: bool
) -> list[pl.Series]:
    def has(found: pl.Series) -> np.ndarray:
        return any_in_column(found, len(batch))

    cells, values, is_word = _parse_floats(cells)
    is_number = values.is_not_null()
    # With no number beside it, "x" or "None" is a word too.
    is_plain = ~has(is_word) & (has(is_number) | ~has(cells != ""))
    if not is_plain.any():
        return []
    whole = cells.cast(pl.Int64, strict=False)
    is_whole = ~has(whole.is_null() & is_number)
    has_point = has(cells.str.contains(".", literal=True) & is_number)
    if has_point.any() and not point_is_settled:
        is_plain &= ~has_point | has(cells.str.contains(_SURE_POINT) & is_number)
    may_be_code = ~has_point
    if may_be_code.any():
        lengths = cells.str.len_bytes()
        may_be_code &= has((cells.str.starts_with("0") & (lengths > 1)) | (lengths >= 16))
    height = len(batch[0])
    return [
        (whole if is_whole[index] else values).slice(index * height, height).alias(column.name)
        for index, column in enumerate(batch)
        if is_plain[index] and not (may_be_code[index] and is_code(column))
    ]


def _parse_floats(cells: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
    """The trimmed cells, their values, and which are neither plain numbers nor missing."""
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() == cells.null_count():
        return cells, values, pl.Series(np.zeros(len(cells), bool))
    cells = cells.str.strip_chars()
    values = cells.cast(pl.Float64, strict=False)
    others = cells.filter(values.is_null()).unique()
    is_written = ~cells.is_in(others.filter(is_missing(others)).to_list()) & cells.is_not_null()
    return cells, values, values.is_null() & is_written


def is_code(cells: pl.Series) -> bool:
    """Whether reading these digits as numbers would lose a leading zero or the end of an ID."""
    suspects = cells.filter(cells.str.contains(_PADDED_OR_LONG))
    if suspects.is_empty() or cells.str.contains("[.,][0-9]").any():
        return False
    return 2 * len(suspects) > cells.count() or bool(suspects.str.contains("^ *0").any())


def may_hold_numbers(cells: pl.Series) -> bool:
    """A quick look that spares most columns of text a full reading."""
    if 2 * cells.head(_FIRST_CELLS).cast(pl.Float64, strict=False).count() > _FIRST_CELLS:
        return True
    probe = cells.gather_every(len(cells) // _PROBED_CELLS + 1)
    return 50 * probe.str.contains(_NUMBER_LIKE).sum() >= (probe != "").sum()


def finite(values: pl.Series) -> pl.Series:
    if math.isfinite(values.sum()):  # the quickest proof that every value is
        return values
    return values.set(~values.is_finite().fill_null(True), None)


def has_content(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.count() > 0
    return bool((column.str.strip_chars() != "").any())


def is_missing(stripped: pl.Series) -> pl.Series:
    return stripped.str.to_lowercase().is_in(list(_MISSING_NUMBER)).fill_null(True)


def are_missing(stripped: pl.Series) -> bool:
    def all_are(cells: pl.Series) -> bool:
        return all(cell.lower() in _MISSING_NUMBER for cell in cells.to_list() if cell)

    return all_are(stripped.head(_FIRST_CELLS)) and all_are(stripped.unique())


def is_number(stripped: pl.Series, *, with_units: bool = True) -> pl.Series:
    parts = _split_number(stripped)
    found = parts["digits"].str.contains("|".join(_WRITTEN_WITH.values())).fill_null(False)
    if with_units:
        return found
    # Without this, headings such as 65세, 12 months, 10K and 65+ would pass for data.
    found &= parts["power"].is_null() & ~stripped.str.contains(_LIMIT)
    return found & parts["unit"].str.contains(f"^(?:[%％]|{_CURRENCY})$").fill_null(True)


def is_number_alone(cells: pl.Series) -> pl.Series:
    """Which cells say no more than their number, apart from a currency or a percent sign."""
    return cells.str.contains(_NUMBER_ALONE).fill_null(False)


def tidy_text(cells: pl.Series) -> pl.Series:
    """Trimmed, and with nulls for missing values. Text that is tidy already is not copied."""
    if _is_untidy(cells):
        cells = cells.str.strip_chars().str.normalize("NFC")
    missing = cells.is_in(_MISSING_TEXT, nulls_equal=True)
    return cells.set(missing, None) if missing.any() else cells


def _is_untidy(cells: pl.Series) -> bool:
    cell = pl.first()
    # For ASCII, these tests are several times faster than the pattern.
    quick = (
        cells.to_frame()
        .lazy()
        .select(
            other_script=(cell.str.len_chars() < cell.str.len_bytes()).any(),
            space_first=(cell < "!").any(),
            **{space: cell.str.ends_with(space).any() for space in " \t\n"},
        )
    )
    return any(quick.collect().row(0)) and cells.str.contains(_UNTIDY).any()


def _split_number(stripped: pl.Series) -> pl.DataFrame:
    cells = stripped.str.replace_many(_LOOK_ALIKES).str.replace(_ACCOUNTING_ZERO, "0")
    return cells.str.extract_groups(_NUMBER_PARTS).struct.unnest()


def _parse(digits: pl.Series, mark: str) -> pl.Series:
    cells = pl.first()
    plain = cells.str.replace_many(dict.fromkeys(".,' ", "") | {mark: "."})
    values = pl.when(cells.str.contains(_WRITTEN_WITH[mark])).then(plain)
    return digits.to_frame().select(values).to_series().cast(pl.Float64, strict=False)
