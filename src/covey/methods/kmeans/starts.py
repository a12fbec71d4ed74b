"""Starting centres, and the weighted sample that a large table's are chosen on."""

import math
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats
from covey.core.kernel import kernel
from covey.core.vector import fma, load, minimum, splat, store, total
from covey.engines.rows import LocalRows, Rows
from covey.geometry.tiles import TILE, squared_distances, tiled_weights, to_tiles
from covey.methods.kmeans import passes
from covey.methods.kmeans.passes import Space

_LEAST_SAMPLE_ROWS = 4096
_MOST_SAMPLE_VALUES = 2**21
_LEAST_VALUES_FOR_GPU = 2**18  # in a smaller sample, a centre takes less time than its launches


class Sample(NamedTuple):
    """Weighted rows in memory. Weights are at most 1, and 0 in the last tile's spare lanes."""

    points: Floats
    tiles: Floats
    weights: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats | None) -> "Sample":
        padded = tiled_weights(None if weights is None else weights / weights.max(), len(values))
        return cls(np.ascontiguousarray(values, np.float64), to_tiles(values, padding=0.0), padded)

    def as_rows(self) -> LocalRows:
        return LocalRows(self.points, self.weights[: len(self.points)])


def summarise(rows: Rows, space: Space, k: int, rng: np.random.Generator) -> Sample:
    """A small table itself, or a sample of a large one that keeps its small, far clusters.

    Half the draws go by weight and half by squared distance to rough centres.
    """
    n_rows, columns = rows.shape
    size = max(min(max(_LEAST_SAMPLE_ROWS, 100 * k), _MOST_SAMPLE_VALUES // columns), 16 * k, 256)
    if n_rows <= 2 * size:
        values, weights = rows.take(np.arange(n_rows))
        return Sample.of(space.relative(values), weights)
    even, _ = rows.take(np.sort(rng.choice(n_rows, size // 2, replace=False)))
    rough = spread_centres(Sample.of(space.relative(even), None), k, rng, rows.device)
    weight = sum(sums[:, -1].sum() for sums in rows.gather(passes.fresh_sums, space, rough))
    squares = sum(within.sum() for _, within in rows.gather(passes.measure, space, rough))
    rates = size / 2 / weight, size / 2 / max(squares, 1e-300)
    drawn = rows.gather(passes.draw, space, rough, *rates, int(rng.integers(2**63)))
    positions, weights = (np.concatenate(parts) for parts in zip(*drawn, strict=True))
    return Sample.of(space.relative(rows.take(positions)[0]), weights)


def random_centres(sample: Sample, k: int, rng: np.random.Generator) -> Floats:
    """k rows drawn by weight."""
    chances = sample.weights[: len(sample.points)]
    too_few = int(np.count_nonzero(chances)) < k
    return sample.points[rng.choice(len(chances), k, replace=too_few, p=chances / chances.sum())]


def spread_centres(sample: Sample, k: int, rng: np.random.Generator, device: Any = None) -> Floats:
    """Greedy k-means++: each centre is the best of a few rows drawn by squared distance."""
    trials = 2 + int(math.log(k))
    if device is not None and sample.points.size >= _LEAST_VALUES_FOR_GPU:
        from covey.methods.kmeans.gpu.starts import spread_rows

        return sample.points[spread_rows(sample, (k, trials), rng, device)]
    draws = rng.random((k, trials))
    squares = np.full(len(sample.weights), np.inf)
    chances, gains = sample.weights.copy(), np.empty((draws.shape[1], TILE))
    picks = np.empty(draws.shape[1], np.int64)
    chosen = [
        _add_centre(
            sample, draws[centre] if centre else draws[0, :1], squares, chances, picks, gains
        )
        for centre in range(k)
    ]
    return sample.points[chosen]


@kernel(inline=True)
def pick_row(chances: Floats, draw: float) -> int:
    """The row that a uniform `draw` lands on. `chances` fills whole tiles."""
    sums = splat(0.0, TILE)
    for first in range(0, len(chances), TILE):
        sums += load(chances, first, TILE)
    remaining = draw * total(sums)
    for first in range(0, len(chances), TILE):
        in_tile = total(load(chances, first, TILE))
        if remaining < in_tile:
            for row in range(first, first + TILE):
                if remaining < chances[row]:
                    return row
                remaining -= chances[row]
        else:
            remaining -= in_tile
    return 0


@kernel
def _add_centre(
    sample: Sample,
    draws: Floats,
    squares: Floats,
    chances: Floats,
    picks: np.ndarray,
    costs: Floats,
) -> int:
    """Choose a centre, and update each row's squared distance and chance of being the next."""
    points, tiles, weights = sample
    for trial, draw in enumerate(draws):
        picks[trial] = pick_row(chances, draw)
        store(costs, (trial, 0), splat(0.0, TILE))
    for tile in range(len(tiles)):
        before, weight = load(squares, tile * TILE, TILE), load(weights, tile * TILE, TILE)
        for trial in range(len(draws)):
            after = minimum(before, squared_distances(tiles, tile, points, picks[trial]))
            store(costs, (trial, 0), fma(after, weight, load(costs, (trial, 0), TILE)))
    best = 0
    for trial in range(1, len(draws)):
        if total(load(costs, (trial, 0), TILE)) < total(load(costs, (best, 0), TILE)):
            best = trial
    for tile in range(len(tiles)):
        before = load(squares, tile * TILE, TILE)
        after = minimum(before, squared_distances(tiles, tile, points, picks[best]))
        store(squares, tile * TILE, after)
        store(chances, tile * TILE, after * load(weights, tile * TILE, TILE))
    return picks[best]
