"""Whether the rows thin out between one cluster and the next, and towards each one's ends."""

import math
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints

_NEIGHBOURS = 3
LEAST_ROWS = 3  # in a cluster, for it to show a valley
_WIDTHS = np.array([[1 / 2], [1 / 3], [1 / 5]])  # of a window, where the two means are 1 apart
_STOPS = np.linspace(0, 1, 13)
_UNMISTAKABLE = 8  # standard deviations between two means
_BELL_BODY = 0.95  # the share of a cluster's rows that counts, so that strays fake no tail
_BELL_KURTOSIS = 2.12  # of that body: a flat spread has 1.8, and a Gaussian 2.3


class Valleys(NamedTuple):
    """For each cluster, the worst of its valleys to the clusters nearest to it."""

    evidence: Floats  # standard errors by which the valley holds fewer rows than the lesser peak
    floors: Floats  # the valley's rows over the lesser peak's


def measure_valleys(X: Floats, labels: Ints, k: int) -> Valleys:
    valleys = Valleys(np.zeros(k), np.ones(k))
    present = np.flatnonzero(np.bincount(labels, minlength=k) >= LEAST_ROWS)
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
    if spread * _UNMISTAKABLE < 1 and len(offsets) >= LEAST_ROWS * len(way):
        return np.inf, floor
    # Each further axis lets the direction dodge about one row that belongs in the valley.
    lows += len(way) - 1
    return float(np.max((peaks - lows) / np.sqrt(peaks + lows + 1))), floor


def are_bells(X: Floats, labels: Ints, coarse: Ints) -> bool:
    """Whether clusters taper lengthwise, as pieces of a shape would not.

    If some of them split a `coarse` cluster, only those are in question.
    """
    clusters = [labels == cluster for cluster in np.unique(labels)]
    parents = [np.bincount(coarse[inside]).argmax() for inside in clusters]
    new = [inside for inside, of in zip(clusters, parents, strict=True) if parents.count(of) > 1]
    bodies = [_lengthwise_body(X[inside]) for inside in new or clusters]
    return bool(np.mean(np.concatenate(bodies) ** 4) > _BELL_KURTOSIS)


def _lengthwise_body(rows: Floats) -> Floats:
    """How far all but the farthest rows lie along their longest axis, in their own deviations."""
    along = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[0][:, 0]
    body = np.sort(np.abs(along))[: math.ceil(_BELL_BODY * len(along))]
    return body / (np.sqrt(np.mean(body**2)) or 1)
