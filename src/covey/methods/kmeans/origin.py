"""Where a table's columns lie, and an origin for those that lie far from zero."""

from functools import reduce
from typing import Any

import numpy as np

from covey.core.arrays import Floats
from covey.core.extremes import column_extremes
from covey.engines.rows import Rows
from covey.methods.kmeans.passes import column_range
from covey.methods.kmeans.sparse import SparseRows


def table_range(rows: Rows) -> tuple[Floats, Floats]:
    """Each column's least and greatest values, as float64."""
    lows, highs = zip(*rows.gather(column_range), strict=True)
    return reduce(np.minimum, lows), reduce(np.maximum, highs)


def find_origin(rows: Rows) -> Floats | None:
    """An origin for columns that lie far from zero, such as timestamps, whose means lose digits.

    It is each such column's least value, and subtracting it is exact.
    """

    if isinstance(rows, SparseRows):
        return None

    def is_far(low: Floats, high: Floats) -> Any:
        return (high - low) * 1024 < np.abs(low)

    # A few rows nearly always rule it out, which saves a pass.
    few, _ = rows.take(np.arange(0, rows.shape[0], rows.shape[0] // 16 + 1))
    if not is_far(*column_extremes(few)).any():
        return None
    low, high = table_range(rows)
    far = is_far(low, high)
    return np.where(far, low, 0.0) if (far & (high > low)).any() else None
