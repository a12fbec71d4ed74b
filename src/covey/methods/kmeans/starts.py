"""Starting centres, and the weighted sample of a large table on which they are chosen."""

import math
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.checks import is_sparse
from covey.core.kernel import kernel
from covey.core.vector import Vector, fma, load, minimum, splat, store, total
from covey.engines.rows import LocalRows, Rows
from covey.geometry.tiles import tiled_weights, to_tiles
from covey.methods.kmeans import passes
from covey.methods.kmeans.passes import CentreSpace, row_weights
from covey.methods.kmeans.sparse import SparseRows, to_dense

LARGE_PASS = 2**27  # multiplications in one pass of a sample over all the centres
# Rows in a tile of the sample. The local search moves rows a tile at a time, so this must not
# depend on the processor, or a seed would lead to other centres on another machine.
LANES = 16

_LEAST_SAMPLE_ROWS = 4096
_MOST_SAMPLE_VALUES = 2**21
_MOST_ROUGH_CENTRES = 192
_LEAST_DRAWS = 8  # expected from each rough cluster, so that hardly any is missed
_SMALLEST_BATCH = 1 / 32  # as a share of the centres
_BATCH_TRIALS = 3  # candidates for each centre of a batch


class TiledSample(NamedTuple):
    """Weighted rows, also laid out in tiles. Weights are at most 1, and 0 in the padding."""

    points: Floats
    tiles: Floats
    weights: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats | None) -> "TiledSample":
        scaled = None if weights is None else weights / weights.max()
        tiles, padded = to_tiles(values, 0.0, LANES), tiled_weights(scaled, len(values), LANES)
        return cls(np.ascontiguousarray(values, np.float64), tiles, padded)


def tile_sample(rows: LocalRows) -> TiledSample:
    return TiledSample.of(rows.part.values, rows.part.weights)


def draw_sample(rows: Rows, space: CentreSpace, k: int, rng: np.random.Generator) -> LocalRows:
    """A small table itself, or a sample of a large one that keeps its small, far clusters.

    Half the draws go by weight and half by squared distance to rough centres, as in a coreset.
    """
    n_rows, columns = rows.shape
    size = max(min(max(_LEAST_SAMPLE_ROWS, 100 * k), _MOST_SAMPLE_VALUES // columns), 16 * k, 256)
    if isinstance(rows, SparseRows):
        size = 4 * max(_LEAST_SAMPLE_ROWS, 100 * k)  # each row shows few of its centre's columns
    if n_rows <= 2 * size:
        return _as_sample(space, *rows.take(np.arange(n_rows)))
    rough_k = min(k, _MOST_ROUGH_CENTRES)
    positions = np.sort(rng.choice(n_rows, size * rough_k // (2 * k), replace=False))
    rough = seed_centres(rows, _as_sample(space, rows.take(positions)[0]), rough_k, rng)
    rates = _sampling_rates(rows, space, rough, size)
    drawn = rows.gather(passes.importance_sample, space, rough, *rates, int(rng.integers(2**63)))
    positions, weights = (np.concatenate(parts) for parts in zip(*drawn, strict=True))
    return _as_sample(space, rows.take(positions)[0], weights)


def _sampling_rates(
    rows: Rows, space: CentreSpace, rough: Floats, size: int
) -> tuple[Floats, float]:
    """Draws per unit of weight in each rough cluster, and per unit of squared distance."""
    measured = zip(*rows.gather(passes.measure, space, rough), strict=True)
    sizes, within = (np.sum(each, axis=0) for each in measured)
    parts = rows.gather(passes.cluster_weights, space, rough)
    weights = [part for part in parts if part is not None]
    totals = np.sum(weights, axis=0) if weights else sizes
    # A small cluster with a rough centre of its own has little weight and small distances too.
    least_rates = _LEAST_DRAWS / np.where(totals > 1e-300, totals, np.inf)
    return np.maximum(size / 2 / totals.sum(), least_rates), size / 2 / max(within.sum(), 1e-300)


def _as_sample(space: CentreSpace, values: Any, weights: Floats | None = None) -> LocalRows:
    """Offsets in `space`, with weights of at most 1. A small sparse sample is made dense."""
    weights = None if weights is None else weights / weights.max()
    if not is_sparse(values):
        return LocalRows(space.relative(values), weights)
    if math.prod(values.shape) > _MOST_SAMPLE_VALUES:
        return SparseRows(values, weights)
    return LocalRows(values.toarray(), weights)


def is_large(sample: LocalRows, k: int) -> bool:
    """Whether the methods that add or swap one centre at a time would be too slow."""
    n_rows, columns = sample.shape
    return isinstance(sample, SparseRows) or n_rows * k * (columns + 4) > LARGE_PASS


def random_centres(sample: LocalRows, k: int, rng: np.random.Generator) -> Floats:
    """k rows drawn by weight."""
    return to_dense(sample.part.values[_draw(row_weights(sample.part), k, rng)])


@passes.on_gpu
def seed_centres(rows: Rows, sample: LocalRows, k: int, rng: np.random.Generator) -> Floats:
    """k-means++ on a sample of `rows`. The rows only choose the engine that runs it."""
    return kmeans_plusplus(sample, k, rng)


def kmeans_plusplus(sample: LocalRows, k: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++: each centre is the best of a few rows drawn by squared distance."""
    if is_large(sample, k):
        return _greedy_in_batches(sample, k, rng)
    return greedy_centres(tile_sample(sample), k, rng)


def greedy_trials(k: int) -> int:
    return 2 + int(math.log(k))


def _greedy_in_batches(sample: LocalRows, k: int, rng: np.random.Generator) -> Floats:
    """k-means++ in about ten passes, each of which draws many candidates and keeps the best.

    A batch's centres may duplicate each other, so the first and last batches are small.
    """
    values, weights = sample.part.values, row_weights(sample.part)
    tracker = passes.new_tracker(sample.part, CentreSpace())

    def nearest_of(rows: Ints) -> tuple[Ints, Floats]:
        tracker.assign(to_dense(values[rows]))
        return tracker.squared_distances()

    chosen = _draw(weights, 1, rng)
    _, squares = nearest_of(chosen)
    while missing := k - len(chosen):
        count = min(max(min(len(chosen), missing // 2), math.ceil(k * _SMALLEST_BATCH)), missing)
        chances = squares * weights
        candidates = _draw(chances if chances.any() else weights, count * _BATCH_TRIALS, rng)
        labels, after = nearest_of(candidates)
        gains = np.bincount(labels, weights * np.maximum(squares - after, 0), len(candidates))
        best = candidates[np.argsort(-gains, kind="stable")[:count]]
        chosen = np.r_[chosen, best]
        if count < missing:
            squares = np.minimum(squares, nearest_of(best)[1])
    return to_dense(values[chosen])


def _draw(chances: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Positions drawn in proportion to `chances`, without replacement if enough are above 0."""
    shares = chances / chances.sum()
    return rng.choice(len(shares), count, replace=int(np.count_nonzero(shares)) < count, p=shares)


def greedy_centres(sample: TiledSample, k: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++, one centre at a time."""
    return greedy_centres_from(sample, rng.random((k, greedy_trials(k))))


def greedy_centres_from(sample: TiledSample, draws: Floats) -> Floats:
    """As `greedy_centres`, from uniform `draws` (k, trials). The first centre uses only one."""
    k, trials = draws.shape
    squares, chances = np.full(len(sample.weights), np.inf), sample.weights.copy()
    scratch = np.empty(trials, np.int64), np.empty((trials, LANES))
    chosen = [
        _add_centre(sample, draws[centre] if centre else draws[0, :1], squares, chances, *scratch)
        for centre in range(k)
    ]
    return sample.points[chosen]


@kernel(inline=True)
def sample_distances(tiles: Floats, tile: int, points: Floats, point: int) -> Vector:
    """Squared distances from one tile of a sample to `points[point]`.

    Two sums take the columns in turn, since one sum of so few lanes would wait on itself.
    """
    sums = other_sums = splat(0.0, LANES)
    for column in range(tiles.shape[1]):
        differences = load(tiles, (tile, column, 0), LANES) - points[point, column]
        sums, other_sums = other_sums, fma(differences, differences, sums)
    return sums + other_sums


@kernel
def pick_row(chances: Floats, draw: float) -> int:
    """The row that a uniform `draw` lands on. `chances` fills whole tiles."""
    sums = splat(0.0, LANES)
    for first in range(0, len(chances), LANES):
        sums += load(chances, first, LANES)
    remaining = draw * total(sums)
    for first in range(0, len(chances), LANES):
        in_tile = total(load(chances, first, LANES))
        if remaining < in_tile:
            for row in range(first, first + LANES):
                if remaining < chances[row]:
                    return row
                remaining -= chances[row]
        else:
            remaining -= in_tile
    return 0


@kernel
def _add_centre(
    sample: TiledSample, draws: Floats, squares: Floats, chances: Floats, picks: Ints, costs: Floats
) -> int:
    """Choose a centre, and update each row's squared distance and chance of being the next."""
    points, tiles, weights = sample
    for trial in range(len(draws)):
        picks[trial] = pick_row(chances, draws[trial])
        store(costs, (trial, 0), splat(0.0, LANES))
    for tile in range(len(tiles)):
        before, weight = load(squares, tile * LANES, LANES), load(weights, tile * LANES, LANES)
        for trial in range(len(draws)):
            after = minimum(before, sample_distances(tiles, tile, points, picks[trial]))
            store(costs, (trial, 0), fma(after, weight, load(costs, (trial, 0), LANES)))
    best, least = picks[0], np.inf
    for trial in range(len(draws)):
        cost = total(load(costs, (trial, 0), LANES))
        if cost < least:
            best, least = picks[trial], cost
    for tile in range(len(tiles)):
        before = load(squares, tile * LANES, LANES)
        after = minimum(before, sample_distances(tiles, tile, points, best))
        store(squares, tile * LANES, after)
        store(chances, tile * LANES, after * load(weights, tile * LANES, LANES))
    return best
