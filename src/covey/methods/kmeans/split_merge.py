"""The local search for many centres: merge close pairs of clusters, and split others in two.

The cost of a merge and the gain of a split are both known exactly, by Ward's formula. So one round
can make any number of such swaps among different clusters, and each lowers the sum of squares.
"""

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import load, minimum, select, splat, store
from covey.engines.rows import LocalRows
from covey.geometry.tiles import GROUP, TILE, store_group_distances, tiled_weights, to_tiles
from covey.methods.kmeans.passes import CentreSpace, cluster_means, new_tracker
from covey.methods.kmeans.sparse import to_dense
from covey.methods.kmeans.tracker import LocalTracker

_MOST_ROUNDS = 8
_SPLIT_ITERATIONS = 3
_WORTHWHILE = 0.02  # a swap must gain this share of a cluster's mean sum of squares
_BLOCK_WORK = 2**24


def split_and_merge(sample: LocalRows, centres: Floats, rng: np.random.Generator) -> Floats:
    """Better centres for the sample. Each round is also one of Lloyd's iterations."""
    tracker, k = new_tracker(sample.part, CentreSpace()), len(centres)
    for _ in range(_MOST_ROUNDS):
        tracker.assign(centres)
        centres, weights = _means(tracker.sums(fresh=False), centres)
        squares = np.empty(sample.shape[0])
        least_gain = tracker.measure_by(tracker.labels, centres, squares)[1].mean() * _WORTHWHILE
        seeds = _draw_from_each(sample, tracker.labels, squares, k, rng)
        halves, gains = _split_each(tracker, centres, seeds)
        swaps = _choose_swaps(*_cheapest_merges(centres, weights), gains - least_gain)
        for removed, kept, split in swaps:
            share = weights[removed] and weights[removed] / (weights[removed] + weights[kept])
            centres[kept] += (centres[removed] - centres[kept]) * share
            centres[removed], centres[split] = halves[split], halves[k + split]
        if not swaps:
            break
    return centres


def _means(sums: Floats, fallback: Floats) -> tuple[Floats, Floats]:
    """The clusters' means, or `fallback` for the empty ones, and their weights."""
    return cluster_means(sums, fallback), sums[:, -1].copy()


def _draw_from_each(
    sample: LocalRows, labels: Ints, squares: Floats, k: int, rng: np.random.Generator
) -> Floats:
    """A row of each cluster, drawn by weight and squared distance from its centre."""
    values, weights = sample.part.values, sample.part.weights
    keys = squares * (1 if weights is None else weights) / rng.exponential(size=len(squares))
    greatest, drawn = np.zeros(k), np.zeros(k, np.int64)
    np.maximum.at(greatest, labels, keys)
    winners = np.flatnonzero(keys == greatest[labels])
    drawn[labels[winners]] = winners
    return to_dense(values[drawn])


def _split_each(tracker: LocalTracker, centres: Floats, seeds: Floats) -> tuple[Floats, Floats]:
    """2-means within every cluster at once: the centres of halves c and k + c, and the gains."""
    labels, k = tracker.labels, len(centres)
    halves, squares = np.r_[seeds, 2 * centres - seeds], np.empty((2, len(labels)))
    for _ in range(_SPLIT_ITERATIONS):
        tracker.measure_by(labels, halves[:k], squares[0])
        tracker.measure_by(labels, halves[k:], squares[1])
        sides = np.where(squares[1] < squares[0], labels + k, labels)
        halves, weights = _means(tracker.sums_by(sides, 2 * k), halves)
    both, differences = weights[:k] + weights[k:], halves[:k] - halves[k:]
    factors = weights[:k] * (weights[k:] / np.where(both > 0, both, 1))
    return halves, factors * np.einsum("ij,ij->i", differences, differences)


def _choose_swaps(partners: Ints, costs: Floats, gains: Floats) -> list[tuple[int, int, int]]:
    """Pair the cheapest merges with the best splits. Each is (removed, kept, split)."""
    swaps: list[tuple[int, int, int]] = []
    used: set[int] = set()
    splits = np.argsort(gains, kind="stable").tolist()
    for removed in np.argsort(costs, kind="stable").tolist():
        pair = removed, int(partners[removed])
        if used.isdisjoint(pair):
            while splits and (splits[-1] in used or splits[-1] in pair):
                splits.pop()
            if not splits or gains[splits[-1]] <= costs[removed]:
                break
            swaps.append((*pair, splits.pop()))
            used.update(swaps[-1])
    return swaps


def _cheapest_merges(centres: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """Each cluster's cheapest partner to merge with, and the rise in the sum of squares.

    An empty cluster is its own partner, at no cost.
    """
    k, tiles = len(centres), to_tiles(centres, padding=0.0)
    with np.errstate(divide="ignore", over="ignore"):
        inverses = 1 / weights
    padded = tiled_weights(inverses, k)
    partners, costs = np.empty(len(padded), np.int64), np.empty(len(padded))

    def search(start: int, stop: int) -> None:
        _find_merges(tiles, start, stop, centres, padded, np.empty((GROUP, TILE)), partners, costs)

    map_blocks(search, len(tiles), _BLOCK_WORK // (centres.size * TILE) + 1)
    return np.where(weights > 0, partners[:k], np.arange(k)), costs[:k]


@kernel
def _find_merges(
    tiles: Floats,
    start: int,
    stop: int,
    centres: Floats,
    inverse_weights: Floats,
    squares: Floats,
    partners: Ints,
    costs: Floats,
) -> None:
    for tile in range(start, stop):
        own = load(inverse_weights, tile * TILE, TILE)
        best, partner = splat(np.inf, TILE), splat(0, TILE)
        for first in range(0, len(centres), GROUP):
            store_group_distances(tiles[tile], centres, first, False, squares, (0, 0))
            for other in range(first, min(first + GROUP, len(centres))):
                if other // TILE == tile:
                    squares[other - first, other % TILE] = np.inf
                if inverse_weights[other] < np.inf:
                    cost = load(squares, (other - first, 0), TILE) / (own + inverse_weights[other])
                    partner, best = select(cost < best, other, partner), minimum(cost, best)
        store(partners, tile * TILE, partner)
        store(costs, tile * TILE, best)
