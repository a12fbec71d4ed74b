"""What the methods allow for rounding, and the point on which low-precision copies are centred."""

import numpy as np

from covey.core.arrays import Floats

# Sums that differ by a smaller share count as equal: the order of the rows must not decide.
SUM_ROUNDING = 1e-12

_MEDIAN_SAMPLE = 64


def approximate_median(values: Floats) -> Floats:
    """Each column's median among a few rows, as float64. Outliers would drag a mean away."""
    sample = np.sort(values[:: len(values) // _MEDIAN_SAMPLE + 1], axis=0)
    return sample[len(sample) // 2].astype(np.float64)
