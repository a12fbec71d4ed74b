"""Quick k-means and mixture fits, for searches that make hundreds of them."""

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.methods.kmeans import nearest_centres
from covey.methods.kmeans.starts import Sample, spread_centres
from covey.methods.kmeans.swaps import improve
from covey.methods.mixture import MixtureFit, fit_mixture

_BUDGET = 2e6
_MOST_WHITENED = 4


def quick_kmeans(
    X: Floats, k: int, rng: np.random.Generator, budget: float = _BUDGET
) -> tuple[Floats, float]:
    """Centres and their sum of squares, after a local search of about `budget` multiplications."""
    sample = Sample.of(X - X[0], None)
    offsets, cost = improve(sample, spread_centres(sample, k, rng), rng, budget)
    return X[0] + offsets, cost


def best_mixture(
    scores: Floats, k: int, rng: np.random.Generator, guess: Ints | None = None
) -> MixtureFit:
    """The best of a few mixtures of k components, for rows along their principal axes.

    They start from k-means, and also from the clusters in `guess`.
    """
    start = nearest_centres(scores, quick_kmeans(scores, k, rng)[0])
    fits = [fit_mixture(scores, start, shared=True)]
    if k > 1:
        fits.append(fit_mixture(scores, start))
    if 1 < k <= _MOST_WHITENED:  # k-means cuts long clusters that lie side by side the wrong way
        whitened = scores / (scores.std(axis=0) + 1e-9)
        start = nearest_centres(whitened, quick_kmeans(whitened, k, rng)[0])
        fits.append(fit_mixture(scores, start, shared=True))
    if guess is not None:
        fits.append(fit_mixture(scores, guess))
    return max(fits, key=lambda fit: fit.score)
