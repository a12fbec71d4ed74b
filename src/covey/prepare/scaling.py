"""Fits the transform of one column."""

import sys
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covey.core.arrays import SMALLEST_SCALE, Floats

SCALES = ("auto", "standard", "minmax", "robust", "shares", "none")
QUARTILES = (0.25, 0.5, 0.75)
CLIP = 4.0
_MOST_SKEW = 1.0
_MOST_SIGNED_SKEW = 3.0


@dataclass(frozen=True)
class Scaling:
    """A gap becomes `fill`; logs are taken if there is a `log_unit`; then centre and spread."""

    fill: float = 0.0
    centre: float = 0.0
    spread: float = 1.0
    log_unit: float | None = None


class Summary(NamedTuple):
    """Of a column's values, without its gaps."""

    size: int
    mean: float
    deviation: float
    least: float
    most: float


def summarise(values: Floats) -> Summary:
    if not len(values):
        return Summary(0, 0.0, 0.0, np.inf, -np.inf)
    return Summary(
        len(values), *mean_and_deviation(values), float(values.min()), float(values.max())
    )


def fit_scaling(values: Floats, scale: str, *, may_log: bool = True) -> Scaling:
    """`values` are a column's values without its gaps, and are not all equal."""
    if scale == "auto":
        return _fit_auto(values, may_log)
    return plain_scaling(scale, summarise(values), np.quantile(values, QUARTILES))


def plain_scaling(scale: str, summary: Summary, quartiles: Floats) -> Scaling:
    """A scaling without logs, for which a column need not be in one place."""
    lower, median, upper = quartiles.tolist()
    if scale in ("auto", "standard"):
        return Scaling(median, summary.mean, summary.deviation)
    if scale == "minmax":
        return Scaling(median, summary.least, summary.most - summary.least)
    if scale == "robust":
        return Scaling(median, median, upper - lower or summary.deviation)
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


def _fit_auto(values: Floats, may_log: bool) -> Scaling:
    median, usual = float(np.median(values)), _without_strays(values)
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
