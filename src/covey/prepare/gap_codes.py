"""Finds the number that a column uses to mean "missing"."""

import numpy as np

from covey.core.arrays import Floats

_NINES = (99.0, 999.0, 9999.0, 99999.0, 99.9, 999.9, 9999.9)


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
