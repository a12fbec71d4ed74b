"""Which rows lie far outside their cluster."""

from typing import Any

import numpy as np

from covey.core.arrays import Floats, Mask
from covey.core.checks import check_labels, check_rows
from covey.core.parameters import check_number
from covey.core.threads import limit_threads, map_threads
from covey.geometry.rounding import SUM_ROUNDING
from covey.measures.members import Members

_BLOCK_VALUES = 2**20
_THREADED_VALUES = 2**15
_MAD_TO_DEVIATION = 1.4826


def outliers(X: Any, labels: Any, factor: float = 5.0) -> Mask:
    """Mark the rows that lie far outside their cluster. Noise (-1) is in none, and is not marked.

    Distances are from the cluster's median, column by column. A row is marked when its distance
    exceeds the median distance by `factor` robust standard deviations. Only medians set that
    limit, so outliers cannot hide by moving it unless they are about half of the cluster.
    """
    factor = check_number(factor, "factor")
    values = check_rows(X)
    codes, k = check_labels(labels, len(values))
    members = Members.of(codes, k)
    marks = np.zeros(len(values), bool)

    def mark(cluster: int) -> None:
        positions = members[cluster]
        columns = np.empty((values.shape[1], len(positions)))
        run = 1 + _BLOCK_VALUES // len(columns)  # so that a large cluster is copied only once
        for start in range(0, len(positions), run):
            columns[:, start : start + run] = values.take(positions[start : start + run], axis=0).T
        columns -= columns[:, :1].copy()  # so that a large common offset costs no digits
        band = 1 + _BLOCK_VALUES // len(positions)
        for first in range(0, len(columns), band):
            some = columns[first : first + band]
            some -= _median(some)[:, None]
        distances = np.sqrt(np.square(columns, out=columns).sum(axis=0))
        marks[positions] = distances > _outlier_limit(distances, factor) * (1 + SUM_ROUNDING)

    with limit_threads(None if values.size > _THREADED_VALUES else 1):
        map_threads(mark, (members.sizes > 2).nonzero()[0].tolist())
    return marks


def _outlier_limit(distances: Floats, factor: float) -> float:
    typical = _median(distances)
    if typical == 0:  # most rows are copies of one, so only the rest can give a scale
        ninth_decile = (len(distances) - 1) * 9 // 10
        return factor * float(np.partition(distances, ninth_decile)[ninth_decile])
    deviation = _MAD_TO_DEVIATION * _median(np.abs(distances - typical))
    # On a grid most distances are equal. In a small cluster they are often close by chance.
    least = typical * max(0.1, 6 / len(distances))
    return float(typical + factor * max(deviation, least))


def _median(values: Floats) -> Floats:
    """Along the last axis. One selection is several times faster than np.median's two."""
    half, is_odd = divmod(values.shape[-1], 2)
    parted = values.copy()
    parted.partition(half)
    upper = parted[..., half]
    return upper if is_odd else (parted[..., :half].max(axis=-1) + upper) / 2
