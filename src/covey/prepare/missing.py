"""Finds the numbers that stand for no real value: codes such as -999, and typing errors."""

import numpy as np
import polars as pl

from covey.core.arrays import LARGEST_VALUE, Floats, Ints
from covey.prepare.columns import extremes, map_sorted, present_values
from covey.prepare.scaling import nonzero_quantile, quantile

Limits = tuple[float, float]

_NINES = (99.0, 999.0, 9999.0, 99999.0, 99.9, 999.9, 9999.9)
_MIN_ROWS, _ENOUGH_ROWS = 20, 200
_SCREENED_ROWS = 500
# A typing error is this many times as far from the median as any other value is.
_MIN_FACTOR, _MAX_FACTOR = 20, 10_000


def missing_code(column: pl.Series) -> float | None:
    """The -999, 99 or the like that means "missing" in a numeric column, far from real values."""
    least, most = extremes(column)
    if not (-least in _NINES or most in _NINES or least < min(-2 * most, -98) < 0 < most):
        return None
    values = present_values(column)
    real = values[values != least]
    if least <= -99 and len(real) > 1 and np.ptp(real) > 0:
        is_far = real.min() >= min(0, least + 3 * np.ptp(real))
        # A file's own code, such as -200, is its only negative value.
        is_own = real.min() >= 0 and len(values) - len(real) >= 3 and len(np.unique(real)) > 10
        if is_far and (-least in _NINES or is_own):
            return least
    if most in _NINES and 3 <= np.count_nonzero(values == most) < len(values) / 3:
        levels = np.unique(values[values != most])
        # Beside a few prices such as 9 and 19, a 99 is one more price.
        is_scale = len(levels) > 10 or (len(levels) > 2 and (np.diff(levels) == 1).all())
        if is_scale and levels[-1] + 3 * np.ptp(levels) <= most:
            return most
    return None


def find_typing_errors(numbers: pl.DataFrame) -> dict[str, Limits]:
    """For each column that holds typing errors, the limits within which its other values lie."""
    columns = numbers.get_columns()
    found = {}
    for column, (low, high) in zip(columns, _screening_limits(numbers), strict=True):
        least, most = extremes(column)
        if (least < low or most > high) and (limits := plausible_limits(present_values(column))):
            found[column.name] = limits
    beyond = {name: rows_beyond(numbers[name], limits) for name, limits in found.items()}
    # A row that is extreme in most of its columns was not mistyped: it is a real outlier.
    rows, counts = np.unique(np.concatenate([[], *beyond.values()]), return_counts=True)
    outliers = rows[counts >= max(2, len(columns) / 2)]
    return {name: found[name] for name in found if not np.isin(beyond[name], outliers).all()}


def rows_beyond(column: pl.Series, limits: Limits) -> Ints:
    values = column.cast(pl.Float64).to_numpy()
    return np.flatnonzero((values < limits[0]) | (values > limits[1]))


def plausible_limits(values: Floats) -> Limits | None:
    """Limits that leave out a few values far beyond all the rest, if there are such values."""
    ordered = np.sort(values)
    if len(ordered) < _MIN_ROWS or max(-ordered[0], ordered[-1]) > LARGEST_VALUE:
        return None
    low, high = -_upper_limit(-ordered[::-1]), _upper_limit(ordered)
    return None if (low, high) == (-LARGEST_VALUE, LARGEST_VALUE) else (low, high)


@np.errstate(over="ignore")
def _upper_limit(ordered: Floats) -> float:
    median, spread = quantile(ordered, 0.5), quantile(ordered, 0.75) - quantile(ordered, 0.25)
    if spread == 0:  # among values that are mostly equal, nothing says what is too far
        return LARGEST_VALUE
    # At most one value in 200 is an error. Each of these could be the greatest real value.
    tops = ordered[-(len(ordered) // 200) - 2 :]
    limits = median + _factors(ordered[None], tops) * np.maximum(tops - median, spread)
    return float(limits[:-1][tops[1:] > limits[:-1]].min(initial=LARGEST_VALUE))


def _factors(ordered: Floats, tops: Floats) -> Floats:
    """How many times as far from the median as its greatest real value a typing error lies."""
    # Values that already span orders of magnitude, as incomes and populations do, may go further.
    spans = np.maximum(np.abs(tops), np.abs(quantile(ordered, 0.5))) / nonzero_quantile(
        ordered, 0.25
    )
    caution = max(1, _ENOUGH_ROWS / ordered.shape[1])  # a few rows say little about a tail
    return np.clip(5 * spans**2 * caution, _MIN_FACTOR, _MAX_FACTOR)


@np.errstate(over="ignore", invalid="ignore")
def _screening_limits(numbers: pl.DataFrame) -> list[Limits]:
    """From a few rows, limits far narrower than a typing error's, which clear most columns."""

    def limits(_: Ints, ordered: Floats) -> list[Limits]:
        if ordered.shape[1] < _MIN_ROWS:
            return [(0.0, 0.0)] * len(ordered)
        trimmed, median = ordered.shape[1] // 50 + 1, ordered[:, ordered.shape[1] // 2]
        low, high = ordered[:, trimmed], ordered[:, -1 - trimmed]
        spread = quantile(ordered, 0.75) - quantile(ordered, 0.25)
        spread[spread == 0] = np.inf
        below, above = _MIN_FACTOR / 2 * np.maximum([median - low, high - median], spread)
        is_amount = (ordered[:, 0] >= 0) & (high > 0) & (ordered.shape[1] >= _ENOUGH_ROWS)
        if is_amount.any():
            above[is_amount] *= _factors(ordered[is_amount], high[is_amount]) / _MIN_FACTOR
        return list(zip((median - below).tolist(), (median + above).tolist(), strict=True))

    step = numbers.height // _SCREENED_ROWS  # picking rows pays only if it leaves out most of them
    return map_sorted(limits, numbers[np.arange(0, numbers.height, step)] if step > 2 else numbers)
