"""Random noise that separates tied values, so that ratings and prices do not pass for clusters."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints, Mask

# With this much noise for each unit between them, two categories merge into one peak.
_CATEGORY_NOISE = 0.5**0.5
_MOST_RATIO = 1.6  # between a value's count and its neighbours', in a smooth distribution
_STANDARD_ERRORS = 2.5
_MOST_DISPERSION = 0.4  # the mean squared error that chance alone can cause


class Noise(NamedTuple):
    """Two alternative amounts to add to each value of a column."""

    rounding: Floats  # spreads a tied value over the values that would round to it
    smoothing: Floats  # also flattens categories and values that are repeated too often
    is_repeated: Mask  # the rows that hold such values


def tie_noise(column: Floats, rng: np.random.Generator, is_indicator: bool = False) -> Noise:
    values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    if not 1 < len(values) < len(column):
        return Noise(np.zeros(len(column)), np.zeros(len(column)), np.zeros(len(column), bool))
    span = values[-1] - values[0]
    if is_indicator or len(values) == 2:
        noise = rng.normal(0, _CATEGORY_NOISE * span, len(column))
        return Noise(noise / 4, noise, np.ones(len(column), bool))

    below, above = _rounding_intervals(values)
    rounding = rng.uniform(-below[codes], above[codes]) * (counts[codes] > 1)
    # Silverman's bandwidth, where copies of one value count as a single observation.
    observations = counts.sum() ** 2 / (counts @ counts)
    bandwidth = 1.06 * span * np.std((column - values[0]) / span) * observations**-0.2
    bandwidth = max(bandwidth, _CATEGORY_NOISE * float(np.median(np.diff(values))))
    is_repeated = _are_repeated(counts, (below + above) / span)[codes]
    if counts.max() > len(column) / 2:  # such as zero or not, which is a category in effect
        is_usual = codes == counts.argmax()
        distance = abs(np.mean(column[~is_usual] - values[counts.argmax()]))
        noise = rng.normal(0, max(bandwidth, _CATEGORY_NOISE * distance), len(column))
        return Noise(rounding, noise, is_repeated | is_usual)
    smoothing = np.where(is_repeated, rng.normal(0, bandwidth, len(column)), rounding)
    return Noise(rounding, smoothing, is_repeated)


def _rounding_intervals(values: Floats) -> tuple[Floats, Floats]:
    """How far each of three or more distinct values reaches below and above.

    A step over twice as wide as those beside it is empty space rather than rounding, and stays so.
    """
    steps = np.diff(values)
    beside = np.pad(steps, 1)
    halves = np.pad(np.minimum(steps, 2 * np.maximum(beside[:-2], beside[2:])), 1, "edge") / 2
    return halves[:-1], halves[1:]


def _are_repeated(counts: Ints, widths: Floats) -> Mask:
    """Which values occur more often than rounding explains, given their neighbours' counts.

    If the counts are erratic throughout, as those of a price list are, that is every tied value.
    """
    near_counts, near_widths = np.pad(counts, 1), np.pad(widths, 1)
    expected = widths * (near_counts[:-2] + near_counts[2:]) / (near_widths[:-2] + near_widths[2:])
    plausible = np.clip(counts, expected / _MOST_RATIO, expected * _MOST_RATIO)
    errors = (counts - plausible) / np.sqrt(counts + plausible)
    dispersion = np.minimum(errors**2, _STANDARD_ERRORS**2).mean()
    is_erratic = dispersion > _MOST_DISPERSION + _STANDARD_ERRORS / np.sqrt(len(counts))
    return counts > 1 if is_erratic else errors > _STANDARD_ERRORS
