"""Mean distances to clusters, with the work that the clusters' moments make needless left out.

A row's mean squared distance to a cluster is its squared distance to the centre, plus the
cluster's variance. That gives the mean cosine distance outright. It also brackets the mean
Euclidean distance, closely enough to rule out most clusters as a row's nearest.
"""

from collections.abc import Callable

import numpy as np

from covey.arrays import Floats, Ints, Mask
from covey.compute.threads import map_blocks
from covey.measures.cluster_distances import from_all_pairs, sums_to_runs
from covey.measures.members import Members

_SAFETY = 1e-9  # widens each bracket by more than rounding can move it
_LEAST_ROWS_TO_BRACKET = 4000
_LEAST_ROWS_PER_CLUSTER = 150
_TRIAL_ROWS = 128


def own_and_nearest(points: Floats, members: Members, metric: str) -> tuple[Floats, Floats]:
    """Each point's mean distance to its cluster, itself included, and to the nearest other one.

    `points` are embedded float64 rows, in the order of `members`.
    """
    n, columns = points.shape
    k = len(members.sizes)
    if metric == "cosine":
        return _by_blocks(_Moments(points, members).cosine_means, points, members)
    least_rows = max(_LEAST_ROWS_TO_BRACKET, _LEAST_ROWS_PER_CLUSTER * k, 10 * k**0.5 * columns)
    if metric == "euclidean" and k > 4 and n >= least_rows:
        brackets = _Brackets(points, members)
        trial = slice(None, None, n // _TRIAL_ROWS)
        needed = brackets.needed(points[trial], members.labels[trial])
        if needed.mean(axis=1) @ members.sizes < n / 2:  # what measuring each pair once costs
            return _by_blocks(brackets.needed_means, points, members)
    return from_all_pairs(points, members, metric)


def split_means(means: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """Each row's own mean, and the least other one, from `means` (k, rows). It overwrites them."""
    at_own = labels, np.arange(len(labels))
    own = means[at_own]
    means[at_own] = np.inf
    return own, means.min(axis=0)


def _by_blocks(
    means_of: Callable[[Floats, Ints], Floats], points: Floats, members: Members
) -> tuple[Floats, Floats]:
    (n, columns), labels = points.shape, members.labels

    def measure(start: int, stop: int) -> tuple[Floats, Floats]:
        return split_means(means_of(points[start:stop], labels[start:stop]), labels[start:stop])

    # Enough blocks to share out, each short enough for Ctrl-C and with few means to hold.
    block = min(max(n // 16, 1250), 2**33 // (n * (columns + 16)), 2**18 // len(members.sizes))
    own, nearest = zip(*map_blocks(measure, n, max(block, 64)), strict=True)
    return np.concatenate(own), np.concatenate(nearest)


class _Moments:
    def __init__(self, points: Floats, members: Members) -> None:
        self.centres = members.means(points)
        self.offsets = points - self.centres.repeat(members.sizes, axis=0)
        # Far from the origin a centre is rounded. The moments are those of a cluster moved onto it.
        self.slips = members.means(self.offsets)
        self.offsets -= self.slips.repeat(members.sizes, axis=0)
        self.radii_squared = np.einsum("ij,ij->i", self.offsets, self.offsets)
        self.variances = members.means(self.radii_squared)[:, None]

    def squares_to_centres(self, points: Floats) -> Floats:
        # The cosine distance between embedded points is half their squared distance.
        return 2 * sums_to_runs(points, self.centres, np.arange(len(self.centres) + 1), "cosine")

    def cosine_means(self, points: Floats, _: Ints) -> Floats:
        return (self.squares_to_centres(points) + self.variances) / 2


class _Brackets:
    """With S the mean of squared distances and V their variance, the mean distance lies between
    sqrt(S / (1 + V / S**2)) and sqrt(S), by Hölder's inequality."""

    def __init__(self, points: Floats, members: Members) -> None:
        self._points, self._bounds = points, members.bounds
        self._moments = moments = _Moments(points, members)
        self._slack = np.abs(moments.slips).sum(axis=1, keepdims=True)
        self._widest = np.zeros_like(moments.variances)  # the deviation along the longest axis
        self._unevenness = np.zeros_like(moments.variances)  # the deviation of the squared radii
        for cluster in np.flatnonzero(moments.variances):
            rows, variance = slice(*self._bounds[cluster : cluster + 2]), moments.variances[cluster]
            scaled = moments.offsets[rows] / np.sqrt(variance)  # fourth powers could overflow
            longest = np.linalg.eigvalsh(scaled.T @ scaled)[-1] / len(scaled)
            self._widest[cluster] = np.sqrt(longest * variance)
            self._unevenness[cluster] = (moments.radii_squared[rows] / variance).std() * variance

    def needed(self, points: Floats, labels: Ints) -> Mask:
        """(k, rows): each row's own cluster, and every one that may be its nearest other."""
        squares = self._moments.squares_to_centres(points)
        mean_squares = squares + self._moments.variances
        deviations = self._unevenness + 2 * self._widest * np.sqrt(squares)  # at least sqrt(V)
        spreads = deviations / np.maximum(mean_squares, np.finfo(float).tiny)
        floors = np.sqrt(np.maximum(mean_squares / (1 + spreads**2), squares)) - self._slack
        _, ceiling = split_means(np.sqrt(mean_squares) + self._slack, labels)
        needed = floors <= ceiling * (1 + _SAFETY)
        needed[labels, np.arange(len(labels))] = True
        return needed

    def needed_means(self, points: Floats, labels: Ints) -> Floats:
        """(k, rows): the mean distances that are needed. The rest are infinite."""
        needed = self.needed(points, labels)
        means = np.full(needed.shape, np.inf)
        for cluster in np.flatnonzero(needed.any(axis=1)):
            rows, run = np.flatnonzero(needed[cluster]), self._bounds[cluster : cluster + 2]
            (sums,) = sums_to_runs(points[rows], self._points, run, "euclidean")
            means[cluster, rows] = sums / (run[1] - run[0])
        return means
