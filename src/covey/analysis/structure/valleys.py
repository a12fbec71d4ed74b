"""Whether the rows thin out on the straight way from one cluster to the next."""

from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints

_NEIGHBOURS = 3
_LEAST_ROWS = 3
_WIDTHS = np.array([[1 / 2], [1 / 3], [1 / 5]])  # of a window, where the two means are 1 apart
_STOPS = np.linspace(0, 1, 13)
_UNMISTAKABLE = 8  # standard deviations between two means


class Valleys(NamedTuple):
    """For each cluster, the worst of its valleys to the clusters nearest to it."""

    evidence: Floats  # standard errors by which the valley holds fewer rows than the lesser peak
    floors: Floats  # the valley's rows over the lesser peak's


def measure_valleys(X: Floats, labels: Ints, k: int) -> Valleys:
    valleys = Valleys(np.zeros(k), np.ones(k))
    present = np.flatnonzero(np.bincount(labels, minlength=k) >= _LEAST_ROWS)
    if len(present) < 2:
        return valleys
    valleys.evidence[present], valleys.floors[present] = np.inf, 0
    members = [X[labels == cluster] for cluster in present]
    means = np.array([rows.mean(axis=0) for rows in members])
    nearest = np.linalg.norm(means[:, None] - means, axis=2).argsort(axis=1)[:, : _NEIGHBOURS + 1]
    for one, other in {(min(i, j), max(i, j)) for i, row in enumerate(nearest) for j in row}:
        if one != other:
            evidence, floor = _valley(members[one], members[other])
            pair = present[[one, other]]
            valleys.evidence[pair] = np.minimum(valleys.evidence[pair], evidence)
            valleys.floors[pair] = np.maximum(valleys.floors[pair], floor)
    return valleys


def _valley(one: Floats, other: Floats) -> tuple[float, float]:
    """Count rows in windows that slide along the direction that best tells the two apart."""
    start, end = one.mean(axis=0), other.mean(axis=0)
    offsets, way = np.concatenate([one - start, other - end]), end - start
    if not way.any():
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
    if spread * _UNMISTAKABLE < 1 and len(offsets) >= _LEAST_ROWS * len(way):
        return np.inf, floor
    # Each further axis lets the direction dodge about one row that belongs in the valley.
    lows += len(way) - 1
    return float(np.max((peaks - lows) / np.sqrt(peaks + lows + 1))), floor
