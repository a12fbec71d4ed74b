"""Figures and names as a reader wants to see them."""

import math
import re
from collections.abc import Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING

import numpy as np

from covey.core.arrays import Floats
from covey.core.words import percent, printable, short

if TYPE_CHECKING:  # `covey assign` has no use for that module, which is slow to import
    from covey.analysis.result import Kind

DAYS_IN_YEAR = 365.2425
_EPOCH = date(1970, 1, 1)
MISSING = "–"
_WORD = re.compile(r"[^ _]+")


def format_values(values: Sequence[float] | Floats, kind: "Kind", spread: float = 0) -> list[str]:
    """Figures that are read side by side, all with the digits that it takes to compare them.

    A difference that is slight beside the column's `spread` gets no extra digits.
    """
    listed = [float(value) for value in values]
    digits = decimals(listed, kind, spread)

    def format_one(value: float) -> str:
        if math.isnan(value):
            return MISSING
        if kind == "date":
            return str(to_date(value))[: None if digits else len("yyyy-mm")]
        if digits is None:
            return f"{value:.3g}"
        if is_percentage(kind):
            return f"{value:.{digits}%}" if digits else percent(value)
        return f"{value:z{',' * (kind != 'year')}.{digits}f}"

    return [format_one(value) for value in listed]


def decimals(values: Sequence[float], kind: "Kind", spread: float = 0) -> int | None:
    """How many digits to put after the point, or None if the values need an exponent."""
    known = [value for value in values if not math.isnan(value)] or [0.0]
    largest, span = max(map(abs, known)), max(known) - min(known)
    if is_percentage(kind):
        return int(kind == "share" or 0 < largest < 0.1)
    if kind == "date":  # whether to give the day
        return int(span < 0.1)
    if kind == "scale":
        return 2
    if kind == "year":
        return int(0 < span < 3)
    if not 1e-5 < largest < 1e15:
        return None if largest else 0
    digits = 2 - math.floor(math.log10(largest))
    if span > max(1e-9 * largest, 0.3 * spread):  # 37.512 and 37.548 need more than three digits
        digits = max(digits, 1 - math.floor(math.log10(span)))
    return max(digits, 0)


def is_percentage(kind: "Kind") -> bool:
    return kind in ("share", "flag", "category")


def to_date(year: float) -> date:
    return _EPOCH + timedelta(round((year - _EPOCH.year) * DAYS_IN_YEAR))


def format_shares(shares: Sequence[float] | Floats) -> list[str]:
    """Percentages that add up as the shares do, with equal shares shown as equal."""
    parts = np.array([*shares, max(1 - sum(shares), 0.0)])
    if parts.min() < 0:  # a loss among profits
        return [f"{share:z.0%}" for share in shares]
    units, digits = np.round(1000 * parts), 1
    for tried in (1,) if any(0 < share < 0.01 for share in shares) else (0, 1):
        rounded = _largest_remainders(parts * 100 * 10**tried)
        if len(set(zip(parts.round(12), rounded, strict=True))) == len(set(parts.round(12))):
            units, digits = rounded, tried
            break
    return [
        f"{unit / 10**digits:.{digits}f}%" if unit or not share else "<0.1%"
        for unit, share in zip(units.tolist(), shares, strict=False)
    ]


def _largest_remainders(values: Floats) -> Floats:
    """Whole numbers near the values, with the same sum."""
    whole = np.floor(values + 1e-9)
    whole[np.argsort(whole - values, kind="stable")[: round(values.sum() - whole.sum())]] += 1
    return whole


def abridged(name: str, most: int) -> str:
    """As `short`, but cut between words. It keeps the end, which often sets a long name apart."""
    name = printable(name)
    words = list(_WORD.finditer(name)) if len(name) > most else []
    for word in words[1:]:
        if len(cut := f"{name[: words[0].end()]} … {name[word.start() :]}") <= most:
            return cut
    return short(name, most)
