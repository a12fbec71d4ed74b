"""Fits the transform of one column."""

import sys
from dataclasses import dataclass

import numpy as np

from covey.arrays import Floats
from covey.compute.checks import SMALLEST_SCALE

SCALES = ("auto", "standard", "minmax", "robust", "shares", "none")
CLIP = 4.0
_MOST_SKEW = 1.0
_MOST_SIGNED_SKEW = 3.0
_NINES = (99.0, 999.0, 9999.0, 99999.0, 99.9, 999.9, 9999.9)


@dataclass(frozen=True)
class Scaling:
    """A gap becomes `fill`; logs are taken if there is a `log_unit`; then centre and spread."""

    fill: float = 0.0
    centre: float = 0.0
    spread: float = 1.0
    log_unit: float | None = None


def fit_scaling(values: Floats, scale: str, *, may_log: bool = True) -> Scaling:
    """`values` are a column's values without its gaps, and are not all equal."""
    median = float(np.median(values))
    if scale == "auto":
        return _fit_auto(values, median, may_log)
    if scale == "standard":
        return Scaling(median, *mean_and_deviation(values))
    if scale == "minmax":
        return Scaling(median, float(values.min()), float(np.ptp(values)))
    if scale == "robust":
        lower, upper = np.quantile(values, [0.25, 0.75])
        return Scaling(median, median, float(upper - lower) or mean_and_deviation(values)[1])
    return Scaling(median)


def signed_log(values: Floats, unit: float) -> Floats:
    """Takes zeros, and gives the same result in any unit of measurement."""
    logs = np.abs(values)
    logs /= unit
    logs += 1
    np.log(logs, out=logs)  # twice as fast as log1p, whose extra digits no distance needs
    return np.copysign(logs, values, out=logs) if values.min(initial=0) < 0 else logs


def undo_signed_log(logs: Floats, unit: float) -> Floats:
    return np.copysign(np.expm1(np.abs(logs)) * unit, logs)


def mean_and_deviation(values: Floats) -> tuple[float, float]:
    mean = float(values.mean())
    centred = values - mean
    size = float(np.abs(centred).max())  # squares of 1e-170 or 1e170 are not floats
    if size == 0:
        return mean, 0.0
    centred /= size
    return mean, max(size * float(centred.std(ddof=1)), sys.float_info.min)


def may_have_gap_code(least: float, most: float) -> bool:
    return -least in _NINES or most in _NINES or least < -2 * most < 0


def gap_code(values: Floats) -> float | None:
    """The -999, 99 or the like that stands for a gap, far from all the real values."""
    least, most = float(values.min()), float(values.max())
    if not may_have_gap_code(least, most):
        return None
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


def _fit_auto(values: Floats, median: float, may_log: bool) -> Scaling:
    usual = _without_strays(values)
    skew = _skew(usual)
    is_skewed = skew > _MOST_SKEW if usual.min() >= 0 else abs(skew) > _MOST_SIGNED_SKEW
    if not (may_log and is_skewed):
        return Scaling(median, *mean_and_deviation(usual))
    unit = max(float(np.median(np.abs(values[values != 0]))), SMALLEST_SCALE)
    return Scaling(median, *mean_and_deviation(_without_strays(signed_log(values, unit))), unit)


def _without_strays(values: Floats) -> Floats:
    """A mistyped 1,000,000 among ages must not set the spread, or it would flatten the rest."""
    trimmed = len(values) // 200 + 1
    if len(values) < 10:
        return values
    low, high = np.partition(values, [trimmed, -1 - trimmed])[[trimmed, -1 - trimmed]]
    reach = 3 * (high - low)
    return values[(values >= low - reach) & (values <= high + reach)] if reach > 0 else values


def _skew(values: Floats) -> float:
    mean, deviation = mean_and_deviation(values)
    scores = (values - mean) / deviation
    return float(np.mean(scores * scores * scores) / np.mean(scores * scores) ** 1.5)
