"""The local search for few centres: swap one centre at a time, and keep each swap that gains.

A trial removes a centre whose cluster is cheap to merge, puts it in a cluster with a large sum of
squares, and runs Hartigan's method from there.
"""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats
from covey.core.kernel import kernel
from covey.core.vector import load, select, store
from covey.geometry.tiles import TILE, row_squared_distance
from covey.methods.kmeans.hartigan import (
    LONGEST_CALL,
    UNASSIGNED,
    MovedCentres,
    SampleClusters,
    converge,
    converge_from_centres,
    move,
    recount,
    total_within,
)
from covey.methods.kmeans.starts import TiledSample, pick_row

_WORTHWHILE = 0.02  # a swap that gains less of a cluster's mean sum of squares counts as a failure
_PATIENCE = 24  # consecutive failed swaps before the search may stop
_LEAST_WORK = 600_000  # multiplications, times k + 10: a millisecond or two, even for few rows
_TRIALS_PER_CALL = 128
_PREFERENCE = 4  # the power to which the likeliest clusters are preferred
_DECAY = 0.85  # of a cluster's odds, each time that it is tried


class _Search(NamedTuple):
    best: SampleClusters
    trial: SampleClusters
    moved: MovedCentres
    split_odds: Floats  # (k,), padded to whole tiles
    removal_odds: Floats  # likewise
    row_odds: Floats


class _Limits(NamedTuple):
    """The search stops when it reaches either upper limit, or both of the lower ones."""

    least_failures: int
    most_failures: int
    least_work: int
    most_work: float


def swap_centres(
    sample: TiledSample, centres: Floats, rng: np.random.Generator, budget: float
) -> tuple[Floats, float]:
    """Better centres and their sum of squares, found within about `budget` multiplications."""
    k = len(centres)
    best = SampleClusters.blank(sample, k)
    moved = MovedCentres(np.empty(k, np.int64), np.empty(k, np.int64))
    best.centres[:] = centres
    cost, work = converge_from_centres(sample, best, moved)
    if k > 1 and work < budget:
        odds = np.zeros(k + -k % TILE), np.zeros(k + -k % TILE), np.empty(len(sample.weights))
        search = _Search(best, SampleClusters.blank(sample, k), moved, *odds)
        # Few clusters have few ways to go wrong.
        failures = min(2 * k, _PATIENCE), 2 * k + k**3 * 5 // 8
        limits = _Limits(*failures, (k + 10) * _LEAST_WORK, float(budget))
        state, is_done = (cost, 0, work), False
        while not is_done:
            sample, draws = _sort_by_cluster(sample, best), rng.random((_TRIALS_PER_CALL, 3))
            state, is_done = _try_swaps(sample, search, limits, draws, *state)
        cost = state[0]
    return best.centres.copy(), cost


def _sort_by_cluster(sample: TiledSample, clusters: SampleClusters) -> TiledSample:
    """With each tile's rows in one cluster, a swap leaves most tiles as they were."""
    order = clusters.labels[: len(sample.points)].astype(np.uint16).argsort(kind="stable")
    for per_row in (clusters.labels, clusters.costs):
        per_row[: len(order)] = per_row[order]
    return TiledSample.of(sample.points.take(order, axis=0), sample.weights[order])


@kernel
def _try_swaps(
    sample: TiledSample,
    search: _Search,
    limits: _Limits,
    draws: Floats,
    cost: float,
    failures: int,
    work: int,
) -> tuple[tuple[float, int, int], bool]:
    """A trial for each row of uniform `draws`. Returns the new totals, and whether to stop."""
    best, trial, pause = search.best, search.trial, work + LONGEST_CALL
    can_gain = _set_odds(search)
    for turn in range(len(draws)):
        is_spent = failures >= limits.most_failures or work >= limits.most_work
        is_stuck = failures >= limits.least_failures and work >= limits.least_work
        if is_spent or is_stuck or not can_gain:
            return (cost, failures, work), True
        _swap(sample, search, draws[turn])
        trial_cost, spent = converge(sample, trial, search.moved, cost)
        failures, work = failures + 1, work + spent + 4 * len(best.buffer)
        if trial_cost < cost * (1 - 1e-9) and recount(sample, trial) < cost:
            before, cost = cost, total_within(trial)
            if before - cost > _WORTHWHILE * before / len(best.centres):
                failures = 0
            _copy(trial.buffer, best.buffer)
            can_gain = _set_odds(search)
            n_rows, columns = sample.points.shape
            work += (4 * n_rows + len(best.centres) ** 2) * (columns + 32)
        if work > pause:
            break
    return (cost, failures, work), False


@kernel
def _set_odds(search: _Search) -> bool:
    """Favour large sums of squares for splitting, and cheap merges (Ward's formula) for removal.

    Returns False if no swap can gain, because every merge costs over twice any cluster's sum.
    """
    centres, weights, within = search.best.centres, search.best.weights, search.best.within
    greatest_within, least_merge = 0.0, np.inf
    for centre in range(len(centres)):
        own, merge = weights[centre], np.inf if weights[centre] > 0 else 0.0
        for other in range(len(centres)):
            if other != centre and weights[other] > 0:
                square = row_squared_distance(centres, other, centres[centre])
                merge = min(merge, square * (own * weights[other] / (own + weights[other])))
        search.removal_odds[centre] = merge
        greatest_within, least_merge = max(greatest_within, within[centre]), min(least_merge, merge)
    floor = greatest_within * 1e-9  # merging an empty cluster costs 0
    for centre in range(len(centres)):
        cheapness = (least_merge + floor) / (search.removal_odds[centre] + floor)
        search.removal_odds[centre] = cheapness**_PREFERENCE
        search.split_odds[centre] = (within[centre] / greatest_within) ** _PREFERENCE
    return least_merge < 2 * greatest_within


@kernel(inline=True)
def _swap(sample: TiledSample, search: _Search, draws: Floats) -> None:
    """Start a trial: empty one cluster, and start it again at a far row of another."""
    best, trial, removal_odds = search.best, search.trial, search.removal_odds
    split = pick_row(search.split_odds, draws[0])
    excluded, removal_odds[split] = removal_odds[split], 0.0
    removed = pick_row(removal_odds, draws[1])
    removal_odds[split] = excluded
    search.split_odds[split] *= _DECAY
    removal_odds[removed] *= _DECAY

    _copy(best.buffer, trial.buffer)
    for first in range(0, len(best.labels), TILE):
        labels = load(best.labels, first, TILE)
        shares = load(best.costs, first, TILE) * load(sample.weights, first, TILE)
        store(search.row_odds, first, select(labels != split, 0.0, shares))
        store(trial.labels, first, select(labels == removed, UNASSIGNED, labels))
    trial.weights[removed] = trial.sizes[removed] = trial.within[removed] = 0
    for centre in range(len(best.centres)):
        search.moved.flags[centre] = 0
    move(sample, trial, search.moved, pick_row(search.row_odds, draws[2]), removed)


@kernel(inline=True)
def _copy(source: Floats, target: Floats) -> None:
    for position in range(len(source)):
        target[position] = source[position]
