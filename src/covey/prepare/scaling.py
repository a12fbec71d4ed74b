"""Fits the transform of columns of numbers, many columns at a time."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import SMALLEST_SCALE, Floats, Mask

SCALES = ("auto", "standard", "minmax", "robust", "shares", "none")
QUARTILES = (0.25, 0.5, 0.75)
CLIP = 4.0
_MAX_SKEW = 1.0
_MAX_SIGNED_SKEW = 3.0


@dataclass(frozen=True)
class Scaling:
    """Logs are taken if there is a `log_unit`. Then comes (value - centre) / spread."""

    fill: float = 0.0  # replaces a missing value where no similar rows are known
    centre: float = 0.0
    spread: float = 1.0
    log_unit: float | None = None


class Summary(NamedTuple):
    """Of the values that a column has."""

    size: int
    mean: float
    deviation: float
    least: float
    most: float


def summarise(values: Floats) -> Summary:
    if not len(values):
        return Summary(0, 0.0, 0.0, np.inf, -np.inf)
    figures = (*mean_and_deviation(values), values.min(), values.max())
    return Summary(len(values), *map(float, figures))


def fit_scalings(ordered: Floats, scale: str, may_log: Callable[[int], bool]) -> list[Scaling]:
    """Each row of `ordered` holds one column's values, ascending and not all equal."""
    if scale == "auto":
        return _fit_auto(ordered, may_log)
    figures = np.column_stack([*mean_and_deviation(ordered), ordered[:, 0], ordered[:, -1]])
    quartiles = np.column_stack([quantile(ordered, level) for level in QUARTILES])
    return [
        plain_scaling(scale, Summary(ordered.shape[1], *own), own_quartiles)
        for own, own_quartiles in zip(figures.tolist(), quartiles, strict=True)
    ]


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


def quantile(ordered: Floats, level: float) -> Floats:
    """As np.quantile along the last axis, for values that are sorted already."""
    index = level * (ordered.shape[-1] - 1)
    lower, upper = ordered[..., int(index)], ordered[..., int(np.ceil(index))]
    return lower + (upper - lower) * (index - int(index))


def signed_log(values: Floats, unit: float | Floats) -> Floats:
    """Takes zeros, and gives the same result in any unit of measurement."""
    logs = np.abs(values)
    logs /= unit
    logs += 1
    np.log(logs, out=logs)  # twice as fast as log1p, whose extra digits no distance needs
    return np.copysign(logs, values, out=logs)


def undo_signed_log(logs: Floats, unit: float | Floats) -> Floats:
    return np.copysign(np.expm1(np.abs(logs)) * unit, logs)


def mean_and_deviation(values: Floats, where: Any = True) -> tuple[Floats, Floats]:
    """Along the last axis, of the values that `where` selects. The deviation divides by n - 1."""
    mean, deviation, _ = _moments(values, where)
    return mean, deviation


def _moments(values: Floats, where: Any) -> tuple[Floats, Floats, Floats]:
    """The mean, the standard deviation and the skewness."""
    if is_all := np.all(where):
        sizes = values.shape[-1]
    else:
        sizes, values = np.count_nonzero(where, axis=-1), values * where
    means = values.sum(axis=-1) / sizes
    centred = values - means[..., None]
    if not is_all:
        centred *= where
    # Squares of 1e-170 or 1e170 are not floats, so the largest difference is divided out first.
    reach = np.maximum(centred.max(axis=-1), -centred.min(axis=-1))
    centred /= np.where(reach > 0, reach, 1)[..., None]
    powers = centred * centred
    squares = np.maximum(powers.sum(axis=-1), 1)
    powers *= centred
    deviations = np.maximum(reach * np.sqrt(squares / np.maximum(sizes - 1, 1)), sys.float_info.min)
    return means, deviations * (reach > 0), powers.sum(axis=-1) / squares**1.5 * np.sqrt(sizes)


def _fit_auto(ordered: Floats, may_log: Callable[[int], bool]) -> list[Scaling]:
    usual = _are_usual(ordered)
    centres, spreads, skews = _moments(ordered, usual)
    has_negatives = ordered[np.arange(len(ordered)), usual.argmax(axis=1)] < 0
    is_skewed = np.where(has_negatives, np.abs(skews) > _MAX_SIGNED_SKEW, skews > _MAX_SKEW)
    units = np.zeros(len(ordered))
    if logged := list(filter(may_log, np.flatnonzero(is_skewed).tolist())):
        skewed = ordered[logged]
        units[logged] = np.maximum(nonzero_quantile(skewed, 0.5), SMALLEST_SCALE)
        logs = signed_log(skewed, units[logged, None])
        centres[logged], spreads[logged] = mean_and_deviation(logs, _are_usual(logs))
    figures = np.column_stack([quantile(ordered, 0.5), centres, spreads, units]).tolist()
    return [
        Scaling(median, centre, spread, unit or None) for median, centre, spread, unit in figures
    ]


def nonzero_quantile(ordered: Floats, level: float) -> Floats:
    """For each row, a quantile of the magnitudes of its values other than 0."""
    sizes = ordered if ordered[:, 0].min() >= 0 else np.sort(np.abs(ordered))
    zeros, rows = np.count_nonzero(sizes == 0, axis=1), np.arange(len(sizes))
    ranks = zeros + level * (sizes.shape[1] - 1 - zeros)
    lower, upper = (sizes[rows, each(ranks).astype(np.int64)] for each in (np.floor, np.ceil))
    return lower + (upper - lower) * (ranks % 1)


def _are_usual(ordered: Floats) -> Mask:
    """A few values far beyond the rest must not set the spread, which would flatten the rest."""
    if ordered.shape[1] < 10:
        return np.ones(ordered.shape, bool)
    trimmed = ordered.shape[1] // 200 + 1
    low, high = ordered[:, [trimmed]], ordered[:, [-1 - trimmed]]
    reach = np.where(high > low, 3 * (high - low), np.inf)
    return (ordered >= low - reach) & (ordered <= high + reach)
