"""Which rows lie far outside their cluster."""

from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import NOISE, SUM_ROUNDING, Floats, Ints, Mask
from covey.core.checks import check_labels, check_rows
from covey.core.parameters import check_number
from covey.core.threads import map_threads
from covey.geometry.moments import own_centre_distances
from covey.measures.members import Members

_BLOCK_VALUES = 2**20
_MAD_TO_DEVIATION = 1.4826


class OutlierLimits(NamedTuple):
    """Each cluster's median, and the distance from it beyond which a row is an outlier."""

    anchors: Floats  # (k, columns) one row of each cluster
    offsets: Floats  # (k, columns) from there to the median, which far from 0 would lose digits
    limits: Floats  # (k,) infinite for a cluster of one or two rows

    def mark(self, X: Floats, labels: Ints) -> Mask:
        """The outliers among any checked rows, labelled from 0 to k - 1, or negative for none."""
        distances = own_centre_distances(X, labels, self.anchors, self.offsets)
        return distances > np.append(self.limits, np.inf)[np.maximum(labels, NOISE)]


def outliers(X: Any, labels: Any, factor: float = 5.0) -> Mask:
    """Mark the rows that lie far outside their cluster. Noise (-1) is in none, and is not marked.

    Distances are from the cluster's median, column by column. A row is marked when its distance
    exceeds the median distance by `factor` robust standard deviations. Only medians set that
    limit, so outliers cannot hide by moving it unless they are about half of the cluster.
    """
    factor = check_number(factor, "factor")
    values = check_rows(X)
    codes, k = check_labels(labels, len(values))
    marks = np.zeros(len(values), bool)
    outlier_limits(values, codes, k, factor, marks)
    return marks


def outlier_limits(
    X: Floats, labels: Ints, k: int, factor: float = 5.0, marks: Mask | None = None
) -> OutlierLimits:
    """From checked rows, labelled from 0 to k - 1 or as noise. Sets their outliers in `marks`."""
    members = Members.of(labels, k)
    found = OutlierLimits(np.zeros((k, X.shape[1])), np.zeros((k, X.shape[1])), np.full(k, np.inf))

    def measure(cluster: int) -> None:
        positions = members[cluster]
        columns = np.empty((X.shape[1], len(positions)))
        rows = 1 + _BLOCK_VALUES // len(columns)  # so that a large cluster is copied only once
        for start in range(0, len(positions), rows):
            columns[:, start : start + rows] = X.take(positions[start : start + rows], axis=0).T
        found.anchors[cluster] = columns[:, 0]
        columns -= found.anchors[cluster, :, None]
        width = 1 + _BLOCK_VALUES // len(positions)
        for first in range(0, len(columns), width):
            found.offsets[cluster, first : first + width] = _median(columns[first : first + width])
        columns -= found.offsets[cluster, :, None]
        distances = np.sqrt(np.square(columns, out=columns).sum(axis=0))
        found.limits[cluster] = _outlier_limit(distances, factor) * (1 + SUM_ROUNDING)
        if marks is not None:
            marks[positions] = distances > found.limits[cluster]

    map_threads(measure, (members.sizes > 2).nonzero()[0].tolist())
    return found


def _outlier_limit(distances: Floats, factor: float) -> float:
    typical = _median(distances)
    if typical == 0:  # most rows are copies of one, so only the rest can give a scale
        ninth_decile = (len(distances) - 1) * 9 // 10
        return factor * float(np.partition(distances, ninth_decile)[ninth_decile])
    deviation = _MAD_TO_DEVIATION * _median(np.abs(distances - typical))
    # The deviation needs a floor: distances tie on a grid, and in a small cluster agree by chance.
    least = typical * max(0.1, 6 / len(distances))
    return float(typical + factor * max(deviation, least))


def _median(values: Floats) -> Floats:
    """Along the last axis. One selection is several times faster than np.median's two."""
    half, is_odd = divmod(values.shape[-1], 2)
    parted = values.copy()
    parted.partition(half)
    upper = parted[..., half]
    return upper if is_odd else (parted[..., :half].max(axis=-1) + upper) / 2
