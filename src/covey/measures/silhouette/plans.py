"""Ways to find each row's exact mean distances to its own cluster and to the nearest other.

A row's mean squared distance to a cluster is its squared distance to the centre, plus the cluster's
variance. That gives the squared metrics, such as cosine, directly. It also bounds the mean
Euclidean distance closely enough to rule out most clusters as a row's nearest.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints, Mask
from covey.core.threads import map_blocks, map_threads
from covey.geometry.metrics import Metric
from covey.measures.members import Members
from covey.measures.silhouette.kernels import (
    BOUND_MARGIN,
    SQUARED_METRICS,
    Balls,
    PrunedSearch,
    from_all_pairs,
    sums_to_runs,
)

_LEAST_ROWS_TO_PLAN = 4000  # for fewer, comparing the plans takes longer than it saves
_LEAST_ROWS_PER_CLUSTER = 150  # for `_MomentBounds` to pay
_LEAST_CLUSTERS_TO_PRUNE = 16
_TRIAL_ROWS = 128  # from which a plan's cost is estimated


class Plan(NamedTuple):
    """An algorithm that is ready to run, and its cost."""

    distances: float  # about how many it computes
    own_and_nearest: Callable[[], tuple[Floats, Floats]]


def plan_exact(points: Floats, members: Members, metric: Metric) -> Plan:
    """The quickest way for embedded float64 `points`, in the order of `members`. All are exact."""
    (n, columns), k = points.shape, len(members.sizes)
    if metric in SQUARED_METRICS:
        return Plan(n * k, partial(_by_blocks, _Moments(points, members).squares, points, members))
    plans = [Plan(n * n / 2, partial(from_all_pairs, points, members, metric))]
    if n < _LEAST_ROWS_TO_PLAN:
        return plans[0]
    is_worth_moments = n >= max(_LEAST_ROWS_PER_CLUSTER * k, 10 * k**0.5 * columns)
    if metric == "euclidean" and k > 2 and is_worth_moments:
        plans.append(_MomentBounds(points, members).plan())
    elif k >= _LEAST_CLUSTERS_TO_PRUNE:
        plans.append(plan_pruned(points, members, points, members, metric))
    return min(plans, key=lambda plan: plan.distances)


def plan_pruned(
    points: Floats, members: Members, others: Floats, drawn: Members, metric: Metric
) -> Plan:
    """Means over `others`, the rows `drawn` from each cluster, skipping the far clusters."""
    near = PrunedSearch(points, members, _balls(others, drawn, metric), metric)
    return Plan(len(points) * near.distances_per_row(), near.own_and_nearest)


def split_means(means: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """Each row's own mean, and the least other one, from `means` (k, rows). It overwrites them."""
    at_own = labels, np.arange(len(labels))
    own = means[at_own]
    means[at_own] = np.inf
    return own, means.min(axis=0)


def from_means(own: Floats, nearest: Floats, sizes: Ints) -> Floats:
    """Silhouettes, from means in which a row's own cluster, of `sizes` rows, counts the row too."""
    rest = own * (sizes / np.maximum(sizes - 1, 1))
    larger = np.maximum(rest, nearest)
    is_defined = (sizes > 1) & (larger > 0)
    with np.errstate(invalid="ignore"):  # callers refuse the NaN that infinite distances give
        return np.divide(nearest - rest, larger, out=np.zeros(len(own)), where=is_defined)


def _by_blocks(
    means_of: Callable[[Floats, Ints], Floats], points: Floats, members: Members
) -> tuple[Floats, Floats]:
    """`split_means` of `means_of(points, labels)`, a block of rows at a time."""
    (n, columns), labels = points.shape, members.labels

    def measure(start: int, stop: int) -> tuple[Floats, Floats]:
        return split_means(means_of(points[start:stop], labels[start:stop]), labels[start:stop])

    # Enough blocks to share out, each short enough for Ctrl-C and with few means to hold.
    block = min(max(n // 16, 1250), 2**33 // (n * (columns + 16)), 2**18 // len(members.sizes))
    own, nearest = zip(*map_blocks(measure, n, max(block, 64)), strict=True)
    return np.concatenate(own), np.concatenate(nearest)


class _Moments:
    """Each cluster's centre and variance, and each row's offset from its centre."""

    def __init__(self, points: Floats, members: Members) -> None:
        self.centres = members.means(points)
        self.offsets = points - self.centres.repeat(members.sizes, axis=0)
        # Far from the origin a centre is rounded. The moments are those of a cluster moved onto it.
        rounding = members.means(self.offsets)
        self.centre_errors = np.abs(rounding).sum(axis=1)
        self.offsets -= rounding.repeat(members.sizes, axis=0)
        self.radii_squared = np.einsum("ij,ij->i", self.offsets, self.offsets)
        self.variances = members.means(self.radii_squared)[:, None]

    def squares_to_centres(self, points: Floats) -> Floats:
        return sums_to_runs(points, self.centres, np.arange(len(self.centres) + 1), "sqeuclidean")

    def squares(self, points: Floats, _: Ints) -> Floats:
        """(k, rows): the mean squared distance to each cluster."""
        return self.squares_to_centres(points) + self.variances


def _balls(points: Floats, members: Members, metric: Metric) -> Balls:
    """No mean distance is less than that to the centre, nor more than that to the farthest row."""
    moments = _Moments(points, members)
    radii = np.sqrt(moments.radii_squared)
    if metric == "manhattan":
        radii = np.abs(moments.offsets).sum(axis=1)
    greatest = np.maximum.reduceat(radii, members.bounds[:-1])
    errors = moments.centre_errors
    return Balls(points, members.bounds, moments.centres, errors, greatest + errors)


class _MomentBounds:
    """Measures each row against only the clusters that bounds on the mean distance leave open.

    With S the mean of the squared distances and V their variance, the mean distance lies between
    sqrt(S / (1 + V / S**2)) and sqrt(S), by Hölder's inequality.
    """

    def __init__(self, points: Floats, members: Members) -> None:
        self._points, self._members, self._bounds = points, members, members.bounds
        self._moments = moments = _Moments(points, members)
        self._slack = moments.centre_errors[:, None]
        # Standard deviations: along the first principal axis, and of the squared radii.
        self._axis_deviation, self._radius_deviation = np.zeros((2, *moments.variances.shape))
        for cluster in np.flatnonzero(moments.variances):
            rows, variance = slice(*self._bounds[cluster : cluster + 2]), moments.variances[cluster]
            scaled = moments.offsets[rows] / np.sqrt(variance)  # fourth powers could overflow
            longest = np.linalg.eigvalsh(scaled.T @ scaled)[-1] / len(scaled)
            self._axis_deviation[cluster] = np.sqrt(longest * variance)
            scaled_squares = moments.radii_squared[rows] / variance
            self._radius_deviation[cluster] = scaled_squares.std() * variance

    def plan(self) -> Plan:
        n, sizes = len(self._points), self._members.sizes
        trial = slice(None, None, n // _TRIAL_ROWS)
        needed = self._needed(self._points[trial], self._members.labels[trial])
        return Plan(n * needed.mean(axis=1) @ sizes + sizes @ sizes / 2, self._own_and_nearest)

    def _own_and_nearest(self) -> tuple[Floats, Floats]:
        (n, columns), sizes = self._points.shape, self._members.sizes
        own, nearest = _by_blocks(self._needed_means, self._points, self._members)

        def fill_own(cluster: int) -> None:
            rows = slice(*self._bounds[cluster : cluster + 2])
            alone = Members(self._members[cluster], sizes[cluster : cluster + 1])
            own[rows], _ = from_all_pairs(self._points[rows], alone, "euclidean")

        # Each small cluster gets one thread, and each large one gets them all.
        is_small = sizes <= min(n // 4, (2**33 / (columns + 16)) ** 0.5)
        map_threads(fill_own, np.flatnonzero(is_small).tolist())
        for cluster in np.flatnonzero(~is_small).tolist():
            fill_own(cluster)
        return own, nearest

    def _needed(self, points: Floats, labels: Ints) -> Mask:
        """(k, rows): every other cluster that may be a row's nearest."""
        squares = self._moments.squares_to_centres(points)
        mean_squares = squares + self._moments.variances
        # An upper bound on sqrt(V).
        deviations = self._radius_deviation + 2 * self._axis_deviation * np.sqrt(squares)
        spreads = deviations / np.maximum(mean_squares, np.finfo(float).tiny)
        lower_bounds = np.sqrt(np.maximum(mean_squares / (1 + spreads**2), squares)) - self._slack
        _, upper_bound = split_means(np.sqrt(mean_squares) + self._slack, labels)
        needed = lower_bounds <= upper_bound * (1 + BOUND_MARGIN)
        needed[labels, np.arange(len(labels))] = False
        return needed

    def _needed_means(self, points: Floats, labels: Ints) -> Floats:
        """(k, rows): the mean distances that are needed. The rest are infinite."""
        needed = self._needed(points, labels)
        means = np.full(needed.shape, np.inf)
        for cluster in np.flatnonzero(needed.any(axis=1)):
            rows, run = np.flatnonzero(needed[cluster]), self._bounds[cluster : cluster + 2]
            (sums,) = sums_to_runs(points[rows], self._points, run, "euclidean")
            means[cluster, rows] = sums / (run[1] - run[0])
        return means
