"""Quick k-means fits, for searches that make hundreds of them."""

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.methods.kmeans import nearest_centres
from covey.methods.kmeans.starts import TiledSample, greedy_centres
from covey.methods.kmeans.swaps import swap_centres

_BUDGET = 2e6  # multiplications, for the local search


def quick_centres(
    scores: Floats, k: int, rng: np.random.Generator, budget: float = _BUDGET
) -> tuple[Floats, float]:
    """k-means centres and their sum of squares, for rows that lie around the origin."""
    sample = TiledSample.of(np.ascontiguousarray(scores), None)
    return swap_centres(sample, greedy_centres(sample, k, rng), rng, budget)


def quick_kmeans(scores: Floats, k: int, rng: np.random.Generator, budget: float = _BUDGET) -> Ints:
    return nearest_centres(scores, quick_centres(scores, k, rng, budget)[0]).astype(np.int64)
