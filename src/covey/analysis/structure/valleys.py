"""Whether the rows thin out between one cluster and the next."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covey.analysis.structure.sample import leading
from covey.core.arrays import Floats, Ints

LEAST_ROWS = 3  # in a cluster, for it to show a valley
_NEIGHBOURS = 3
_WIDTHS = np.array([[1 / 2], [1 / 3], [1 / 5]])  # of a window, where the two means are 1 apart
_STOPS = np.linspace(0, 1, 13)
_UNMISTAKABLE = 8  # standard deviations between two means


class Valley(NamedTuple):
    clusters: list[int]  # the two on either side
    evidence: float  # standard errors by which it holds fewer rows than the lower peak
    floor: float  # its density over that of the lower peak


def valleys(scores: Floats, labels: Ints) -> Iterator[Valley]:
    """Between each cluster and those nearest to it, closest pair first. None may be empty."""
    X = leading(scores)[: len(labels)]
    members = np.split(X[labels.argsort(kind="stable")], np.cumsum(np.bincount(labels))[:-1])
    means = np.array([rows.mean(axis=0) for rows in members])
    distances = np.linalg.norm(means[:, None] - means, axis=2)
    nearest = distances.argsort(axis=1)[:, : _NEIGHBOURS + 1].tolist()
    pairs = {(min(i, j), max(i, j)) for i, row in enumerate(nearest) for j in row if i != j}
    for one, other in sorted(pairs, key=lambda pair: distances[pair]):
        yield Valley([one, other], *_valley(members[one], members[other]))


def _valley(one: Floats, other: Floats) -> tuple[float, float]:
    """Count rows in windows that slide along the linear discriminant of the two clusters."""
    start, end = one.mean(axis=0), other.mean(axis=0)
    offsets, way = np.concatenate([one - start, other - end]), end - start
    if min(len(one), len(other)) < LEAST_ROWS or not way.any():
        return 0, 1
    scatter = offsets.T @ offsets
    ridge = 1e-6 * (scatter.trace() + way @ way) * np.eye(len(way))
    direction = np.linalg.solve(scatter + ridge, way)
    along = offsets @ direction / (way @ direction)
    spread = max(along[: len(one)].std(), along[len(one) :].std())
    along[len(one) :] += 1
    along.sort()

    counts = along.searchsorted(_STOPS + _WIDTHS / 2) - along.searchsorted(_STOPS - _WIDTHS / 2)
    peaks = np.minimum(counts[:, :2].max(axis=1), counts[:, -2:].max(axis=1))
    lows = counts[:, 2:-2].min(axis=1)
    floor = float(np.min((lows + 1e-9) / (peaks + 1e-9)))
    if spread * _UNMISTAKABLE < 1 and len(offsets) >= LEAST_ROWS * len(way):
        return np.inf, floor
    # Each further axis lets the direction avoid about one row that belongs in the valley.
    lows += len(way) - 1
    return float(np.max((peaks - lows) / np.sqrt(peaks + lows + 1))), floor


def has_two_peaks(values: Floats, standard_errors: float) -> bool:
    """Whether a histogram of the values has a bin that is clearly lower than one on each side."""
    for bins in (6, 12, 24, 48):
        counts = np.histogram(values - values.min(), bins)[0]
        rising, falling = np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1]
        peaks = np.minimum(rising, falling)
        if np.any(peaks - counts > standard_errors * np.sqrt(peaks + counts + 1)):
            return True
    return False
