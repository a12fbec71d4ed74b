"""What the methods allow for rounding, and the point that narrow arithmetic is centred on."""

import numpy as np

from covey.core.arrays import Floats

# Sums that differ by a smaller share count as equal: the order of the rows must not decide.
SUM_ROUNDING = 1e-12

_MIDDLE_SAMPLE = 64


def rough_middle(values: Floats) -> Floats:
    """Each column's median among a few rows. Unlike a mean, stray rows cannot drag it away."""
    sample = np.sort(values[:: len(values) // _MIDDLE_SAMPLE + 1], axis=0)
    return sample[len(sample) // 2]
