"""What sets each cluster apart from the other rows."""

import math
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from covey.analysis.profiles.moments import Moments, moments
from covey.analysis.result import Trait
from covey.core.arrays import Floats, Ints, Mask
from covey.core.words import amount, percent, short

_LEAST_STRENGTH = 0.35
_LEAST_STANDARD_ERRORS = 3  # an unused column can differ by chance, most of all in a small cluster
_MOST_CATEGORIES = 250
_LEAST_EXTRA_SHARE = 0.1
_HALLMARK_SHARE = 0.8
_EPOCH = date(1970, 1, 1)


class Mark(NamedTuple):
    """A trait of one cluster, and the pieces from which a name can be made."""

    cluster: int
    trait: Trait
    level: str = ""  # "high" or "low", for a number
    suffix: str = ""  # what follows the column's name
    category: str = ""  # set where the category and the cluster nearly coincide


def _amounts(first: float, second: float) -> tuple[str, str]:
    """With digits enough to show how two numbers differ, as 37.512 and 37.548 need."""
    if abs(first - second) > 0.02 * abs(second) or not 1e-6 < abs(second) < 1e15:
        return amount(first), amount(second)
    decimals = max(0, 1 - math.floor(math.log10(abs(first - second))))
    return f"{first:,.{decimals}f}", f"{second:,.{decimals}f}"


class _Wording(NamedTuple):
    spell: Callable[[float, float], tuple[str, str]] = _amounts
    levels: tuple[str, str] = ("low", "high")
    suffix: str = ""


_AMOUNTS = _Wording()


def number_marks(
    name: str, shown: Moments, leads: Floats, *, used: bool, wording: _Wording = _AMOUNTS
) -> Iterator[Mark]:
    """`leads` are of the column as it was clustered, and `shown` of its original values."""
    spell, levels, suffix = wording
    telling = _telling(np.abs(leads), shown.counts, shown.table_count, used)
    # After a logarithm the two can point different ways, and then neither word would be fair.
    for cluster in np.flatnonzero(telling & (leads * shown.leads > 0)).tolist():
        level = levels[bool(leads[cluster] > 0)]
        detail = "average {}, against {} overall".format(
            *spell(float(shown.means[cluster]), shown.table_mean)
        )
        phrase, strength = f"{level} {name}{suffix}", float(abs(leads[cluster]))
        yield Mark(cluster, Trait(name, phrase, detail, strength, used), level, suffix)


def share_marks(name: str, shares: Moments) -> Iterator[Mark]:
    wording = _Wording(_percents, suffix=" share")
    return number_marks(name, shares, shares.leads, used=True, wording=wording)


def other_marks(column: pl.Series, labels: Ints, k: int, *, used: bool) -> Iterator[Mark]:
    """Traits from a column of categories, dates or numbers that has no profile of its own."""
    if column.dtype in (pl.String, pl.Enum):
        return _category_marks(column.cast(pl.String), labels, k, used)
    shown = moments(column.to_physical().cast(pl.Float64), labels, k)
    wording = _Wording(_days, ("early", "late")) if column.dtype == pl.Date else _AMOUNTS
    return number_marks(column.name, shown, shown.leads, used=used, wording=wording)


def _category_marks(column: pl.Series, labels: Ints, k: int, used: bool) -> Iterator[Mark]:
    """The category that each cluster most overstates."""
    tally = column.drop_nulls().rename("value").value_counts()
    categories = tally.sort("count", "value", descending=[True, False])["value"][:_MOST_CATEGORIES]
    if not len(categories):
        return
    width = len(categories) + 1  # the last place is for gaps and rare categories
    codes = column.cast(pl.Enum(categories), strict=False).to_physical().fill_null(width - 1)
    counts = np.bincount((labels + 1) * width + codes.to_numpy(), minlength=(k + 1) * width)
    counts = counts.reshape(k + 1, width)
    sizes, totals = counts[1:].sum(axis=1), counts.sum(axis=0)[:-1]
    shares, overall = counts[1:, :-1] / sizes[:, None], totals / len(labels)
    elsewhere = (totals - counts[1:, :-1]) / np.maximum(len(labels) - sizes, 1)[:, None]
    # Cohen's h: a difference of shares on the same footing as one in standard deviations.
    effects = 2 * (np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(elsewhere)))
    effects[(counts[1:, :-1] < 2) | (shares < overall + _LEAST_EXTRA_SHARE)] = 0
    for cluster in np.flatnonzero(_telling(effects.max(axis=1), sizes, len(labels), used)).tolist():
        code = int(effects[cluster].argmax())
        share = shares[cluster, code]
        value = _category_label(column.name, categories[code])
        extent = "all" if share == 1 else "mostly" if share > 0.5 else "more often"
        detail = f"{percent(share)} of its rows, against {percent(overall[code])} overall"
        trait = Trait(column.name, f"{extent} {value}", detail, float(effects[cluster, code]), used)
        coincide = min(share, counts[cluster + 1, code] / totals[code]) >= _HALLMARK_SHARE
        yield Mark(cluster, trait, category=value if coincide else "")


def _telling(strengths: Floats, counts: Ints, total: int, used: bool) -> Mask:
    errors = strengths * np.sqrt(counts * (1 - counts / max(total, 1)))
    return (strengths >= _LEAST_STRENGTH) & (used | (errors >= _LEAST_STANDARD_ERRORS))


def _category_label(column: str, value: str) -> str:
    """A code or a yes means nothing without its column."""
    is_word = any(letter.isalpha() for letter in value) and len(value.encode()) > 3
    if is_word and value.lower() not in ("true", "false", "none", "other"):
        return short(value, 40)
    return f"{short(column, 40)} = {short(value, 40)}"


def _percents(first: float, second: float) -> tuple[str, str]:
    return f"{first:.1%}", f"{second:.1%}"


def _days(first: float, second: float) -> tuple[str, str]:
    return str(_EPOCH + timedelta(round(first))), str(_EPOCH + timedelta(round(second)))
