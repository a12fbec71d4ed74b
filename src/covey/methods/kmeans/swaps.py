"""The local search: take a centre that is little missed, split a cluster with it, and keep the
swap if the sample's sum of squares falls."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats
from covey.core.kernel import kernel
from covey.core.vector import load, select, store
from covey.geometry.tiles import TILE, row_squared_distance
from covey.methods.kmeans.hartigan import (
    HOMELESS,
    LONGEST_CALL,
    Movers,
    Partition,
    move,
    recount,
    settle,
    settle_from_centres,
    total_error,
)
from covey.methods.kmeans.starts import Sample, pick_row

_WORTHWHILE = 0.02  # a swap that gains less of a cluster's mean error counts as a failure
_PATIENCE = 24  # failures in a row
_EASY_WORK = 600_000  # for each centre and ten more: small tables get a millisecond or two anyway
_TRIALS_PER_CALL = 128
_FAVOUR = 4  # the power to which the likeliest clusters are preferred
_FADING = 0.85  # of a cluster's odds, each time that it is tried


class _Search(NamedTuple):
    best: Partition
    trial: Partition
    movers: Movers
    split_odds: Floats  # (k,), padded to whole tiles
    removal_odds: Floats  # likewise
    row_odds: Floats


class _Limits(NamedTuple):
    """The search ends at either `most`, or once both `least` are reached."""

    least_failures: int
    most_failures: int
    least_work: int
    most_work: float


def improve(
    sample: Sample, centres: Floats, rng: np.random.Generator, budget: float
) -> tuple[Floats, float]:
    """Better centres and their sum of squares, found within about `budget` multiplications."""
    k = len(centres)
    best, movers = Partition.blank(sample, k), Movers(np.empty(k, np.int64), np.empty(k, np.int64))
    best.centres[:] = centres
    cost, work = settle_from_centres(sample, best, movers)
    if k > 1 and work < budget:
        odds = np.zeros(k + -k % TILE), np.zeros(k + -k % TILE), np.empty(len(sample.weights))
        search = _Search(best, Partition.blank(sample, k), movers, *odds)
        # Few clusters have few ways to go wrong.
        failures = min(2 * k, _PATIENCE), 2 * k + k**3 * 5 // 8
        limits = _Limits(*failures, (k + 10) * _EASY_WORK, float(budget))
        state, is_done = (cost, 0, work), False
        while not is_done:
            sample, draws = _sort_by_cluster(sample, best), rng.random((_TRIALS_PER_CALL, 3))
            state, is_done = _try_swaps(sample, search, limits, draws, *state)
        cost = state[0]
    return best.centres.copy(), cost


def _sort_by_cluster(sample: Sample, partition: Partition) -> Sample:
    """With each tile's rows in one cluster, a swap leaves most tiles as they were."""
    order = partition.labels[: len(sample.points)].astype(np.uint16).argsort(kind="stable")
    for per_row in (partition.labels, partition.prices):
        per_row[: len(order)] = per_row[order]
    return Sample.of(sample.points.take(order, axis=0), sample.weights[order])


@kernel
def _try_swaps(
    sample: Sample,
    search: _Search,
    limits: _Limits,
    draws: Floats,
    cost: float,
    failures: int,
    work: int,
) -> tuple[tuple[float, int, int], bool]:
    """A trial for each row of uniform `draws`. Returns the new tallies, and whether to stop."""
    best, trial, pause = search.best, search.trial, work + LONGEST_CALL
    has_hope = _set_odds(search)
    for turn in range(len(draws)):
        is_spent = failures >= limits.most_failures or work >= limits.most_work
        is_stuck = failures >= limits.least_failures and work >= limits.least_work
        if is_spent or is_stuck or not has_hope:
            return (cost, failures, work), True
        _swap(sample, search, draws[turn])
        trial_cost, spent = settle(sample, trial, search.movers, cost)
        failures, work = failures + 1, work + spent + 4 * len(best.whole)
        if trial_cost < cost * (1 - 1e-9) and recount(sample, trial) < cost:
            before, cost = cost, total_error(trial)
            if before - cost > _WORTHWHILE * before / len(best.centres):
                failures = 0
            _copy(trial.whole, best.whole)
            has_hope = _set_odds(search)
            work += (4 * len(sample.points) + len(best.centres) ** 2) * (
                sample.points.shape[1] + 32
            )
        if work > pause:
            break
    return (cost, failures, work), False


@kernel
def _set_odds(search: _Search) -> bool:
    """Favour great errors for splitting, and cheap merges (by Ward's formula) for removal.

    Returns False where no swap can gain: any merge costs over twice the whole error of any cluster.
    """
    centres, weights, errors = search.best.centres, search.best.weights, search.best.errors
    greatest_error, least_price = 0.0, np.inf
    for centre in range(len(centres)):
        own, price = weights[centre], np.inf if weights[centre] > 0 else 0.0
        for other in range(len(centres)):
            if other != centre and weights[other] > 0:
                gap = row_squared_distance(centres, other, centres[centre])
                price = min(price, gap * (own * weights[other] / (own + weights[other])))
        search.removal_odds[centre] = price
        greatest_error, least_price = max(greatest_error, errors[centre]), min(least_price, price)
    floor = greatest_error * 1e-9  # an empty cluster's price is 0
    for centre in range(len(centres)):
        cheapness = (least_price + floor) / (search.removal_odds[centre] + floor)
        search.removal_odds[centre] = cheapness**_FAVOUR
        search.split_odds[centre] = (errors[centre] / greatest_error) ** _FAVOUR
    return least_price < 2 * greatest_error


@kernel(inline=True)
def _swap(sample: Sample, search: _Search, draws: Floats) -> None:
    """Start a trial: dissolve one cluster, and refound it on a far row of another."""
    best, trial, removal_odds = search.best, search.trial, search.removal_odds
    split = pick_row(search.split_odds, draws[0])
    set_aside, removal_odds[split] = removal_odds[split], 0.0
    removed = pick_row(removal_odds, draws[1])
    removal_odds[split] = set_aside
    search.split_odds[split] *= _FADING
    removal_odds[removed] *= _FADING

    _copy(best.whole, trial.whole)
    for first in range(0, len(best.labels), TILE):
        labels = load(best.labels, first, TILE)
        errors = load(best.prices, first, TILE) * load(sample.weights, first, TILE)
        store(search.row_odds, first, select(labels != split, 0.0, errors))
        store(trial.labels, first, select(labels == removed, HOMELESS, labels))
    trial.weights[removed] = trial.sizes[removed] = trial.errors[removed] = 0
    for centre in range(len(best.centres)):
        search.movers.flags[centre] = 0
    move(sample, trial, search.movers, pick_row(search.row_odds, draws[2]), removed)


@kernel(inline=True)
def _copy(source: Floats, target: Floats) -> None:
    for position in range(len(source)):
        target[position] = source[position]
