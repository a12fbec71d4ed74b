"""Types, special labels and limits for the arrays that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

NOISE = -1  # the label of a row that is in no cluster
SET_ASIDE = -2  # the label of a row that was not clustered

# Squared distances between such values, and sums of very many of them, are still finite.
LARGEST_VALUE = 1e151
SMALLEST_SCALE = 1e-155

# Sums that differ by a smaller share count as equal, so that the order of the rows cannot matter.
SUM_ROUNDING = 1e-12
