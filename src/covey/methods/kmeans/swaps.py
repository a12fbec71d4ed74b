"""The local search for few centres: swap one centre at a time, and keep each swap that gains.

A trial removes a centre whose cluster is cheap to merge, puts it in a cluster with a large sum of
squares, and runs Hartigan's method from there.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats
from covey.core.kernel import kernel
from covey.core.vector import load, select, splat, store
from covey.geometry.tiles import row_squared_distance
from covey.methods.kmeans.hartigan import (
    LONGEST_CALL,
    UNASSIGNED,
    SampleClusters,
    converge,
    converge_from_centres,
    move_rows,
    start_clusters,
)
from covey.methods.kmeans.starts import LANES, TiledSample, pick_row

_WORTHWHILE = 0.02  # a swap that gains less of a cluster's mean sum of squares counts as a failure
_PATIENCE = 24  # consecutive failed swaps before the search may stop
_LEAST_WORK = 600_000  # times k + 10: the least search, in multiplications (a millisecond or two)
_TRIALS_PER_CALL = 128
_DECAY = 0.85  # of a cluster's odds, each time that it is tried
_NO_DRAWS = np.empty((0, 3))


class _Odds(NamedTuple):
    """Relative chances of being drawn for a swap, padded to whole tiles."""

    split: Floats  # (k,)
    removal: Floats  # (k,)
    rows: Floats


class _Limits(NamedTuple):
    """The search stops when it reaches either `most` limit, or both `least` limits."""

    least_failures: int
    most_failures: int
    least_work: int
    most_work: float


def swap_centres(
    sample: TiledSample, centres: Floats, rng: np.random.Generator, budget: float
) -> tuple[Floats, float]:
    """Better centres and their sum of squares, found within about `budget` multiplications."""
    k = len(centres)
    clusters, state = start_clusters(sample, centres)
    odds = _Odds(np.zeros(k + -k % LANES), np.zeros(k + -k % LANES), np.empty(len(sample.weights)))
    # Few clusters have few ways to go wrong.
    patience = min(2 * k, _PATIENCE), 2 * k + k**3 * 5 // 8
    limits = _Limits(*patience, (k + 10) * _LEAST_WORK, float(budget))
    search = clusters, state, np.empty(len(state)), odds, limits
    cost, failures, work, _ = _try_swaps(sample, *search, _NO_DRAWS, np.inf, 0, 0)
    is_done = k == 1 or work >= budget
    while not is_done:
        sample, draws = _sort_by_cluster(sample, clusters), rng.random((_TRIALS_PER_CALL, 3))
        cost, failures, work, is_done = _try_swaps(sample, *search, draws, cost, failures, work)
    return clusters.centres.copy(), cost


def _sort_by_cluster(sample: TiledSample, clusters: SampleClusters) -> TiledSample:
    """With each tile's rows in one cluster, a swap leaves most tiles as they were."""
    order = clusters.labels[: len(sample.points)].astype(np.uint16).argsort(kind="stable")
    for per_row in (clusters.labels, clusters.costs):
        per_row[: len(order)] = per_row[order]
    return TiledSample.of(sample.points.take(order, axis=0), sample.weights[order])


@kernel
def _try_swaps(
    sample: TiledSample,
    clusters: SampleClusters,
    state: Floats,  # holds `clusters`
    best: Floats,  # scratch, for the state to return to when a trial fails
    odds: _Odds,
    limits: _Limits,
    draws: Floats,
    cost: float,
    failures: int,
    work: int,
) -> tuple[float, int, int, bool]:
    """A trial for each row of uniform `draws`. Returns the new totals, and whether to stop.

    With no draws it only makes the first clustering. A separate kernel for that would compile
    Hartigan's method a second time.
    """
    if len(draws) == 0:
        cost, work = converge_from_centres(sample, clusters)
        return cost, failures, work, False
    n_rows, centres = len(sample.points), clusters.centres
    k, columns = centres.shape
    pause, is_best, can_gain = work + LONGEST_CALL, True, True
    for turn in range(len(draws)):
        if is_best:
            _copy(state, best)
            can_gain = _set_odds(
                centres, clusters.weights, clusters.within, odds.split, odds.removal
            )
        is_over_budget = failures >= limits.most_failures or work >= limits.most_work
        has_stalled = failures >= limits.least_failures and work >= limits.least_work
        if is_over_budget or has_stalled or not can_gain:
            return cost, failures, work, True
        _swap(sample, clusters, odds, draws[turn])
        trial_cost, spent = converge(sample, clusters, cost)
        failures, work = failures + 1, work + spent + 4 * len(state)
        is_best = trial_cost < cost
        if is_best:
            if cost - trial_cost > _WORTHWHILE * cost / k:
                failures = 0
            cost, work = trial_cost, work + (4 * n_rows + k * k) * (columns + 32)
        else:
            _copy(best, state)
        if work > pause:
            break
    return cost, failures, work, False


@kernel
def _set_odds(
    centres: Floats, weights: Floats, within: Floats, split_odds: Floats, removal_odds: Floats
) -> bool:
    """Favour large sums of squares for splitting, and cheap merges (Ward's formula) for removal.

    Returns False if no swap can gain, because every merge costs over twice any cluster's sum.
    """
    greatest_within, least_merge = 0.0, np.inf
    for centre in range(len(centres)):
        own, merge = weights[centre], np.inf if weights[centre] > 0 else 0.0
        for other in range(len(centres)):
            if other != centre and weights[other] > 0:
                square = row_squared_distance(centres, other, centres[centre])
                merge = min(merge, square * (own * weights[other] / (own + weights[other])))
        removal_odds[centre] = merge
        greatest_within, least_merge = max(greatest_within, within[centre]), min(least_merge, merge)
    floor = greatest_within * 1e-9  # merging an empty cluster costs 0
    for centre in range(len(centres)):
        removal_odds[centre] = _sharpen((least_merge + floor) / (removal_odds[centre] + floor))
        split_odds[centre] = _sharpen(within[centre] / greatest_within)
    return least_merge < 2 * greatest_within


@kernel(inline=True)
def _sharpen(ratio: float) -> float:
    """The fourth power, so that the likeliest clusters are much preferred."""
    return (ratio * ratio) * (ratio * ratio)


@kernel
def _swap(sample: TiledSample, clusters: SampleClusters, odds: _Odds, draws: Floats) -> None:
    """Start a trial: empty one cluster, and start it again at a far row of another."""
    _, weights, sizes, within, labels, costs, moved = clusters
    split_odds, removal_odds, row_odds = odds
    split = pick_row(split_odds, draws[0])
    excluded, removal_odds[split] = removal_odds[split], 0.0
    removed = pick_row(removal_odds, draws[1])
    removal_odds[split] = excluded
    split_odds[split] *= _DECAY
    removal_odds[removed] *= _DECAY

    for first in range(0, len(labels), LANES):
        old = load(labels, first, LANES)
        shares = load(costs, first, LANES) * load(sample.weights, first, LANES)
        store(row_odds, first, select(old != split, 0.0, shares))
        store(labels, first, select(old == removed, UNASSIGNED, old))
    weights[removed] = sizes[removed] = within[removed] = 0
    for centre in range(len(weights)):
        moved[0, centre] = 0
    row = pick_row(row_odds, draws[2])
    move_rows(sample, clusters, row & -LANES, 1 << row % LANES, splat(float(removed), LANES))


@kernel(inline=True)
def _copy(source: Floats, target: Floats) -> None:
    for position in range(np.uint64(len(source))):
        target[position] = source[position]
