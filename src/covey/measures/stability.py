"""How well each cluster survives resampling (Hennig, 2007; R's clusterboot)."""

from collections.abc import Callable

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.threads import map_threads

Recluster = Callable[[Floats, float], Ints]

STABLE = 0.75  # Hennig's guideline
RESAMPLES = 16
MOST_ROWS = 2000
_LEAST_CLUSTER_ROWS = 30


def stability(
    X: Floats,
    labels: Ints,
    recluster: Recluster,
    seed: int = 0,
    most_rows: int = MOST_ROWS,
    resamples: int = RESAMPLES,
) -> Floats:
    """Each cluster's mean Jaccard similarity to its best match among a resample's clusters.

    `recluster(rows, share)` labels the distinct rows of one bootstrap resample, which are `share`
    of all the rows. Noise is no cluster. A cluster counts only in resamples that drew from it.
    """
    rng = np.random.default_rng(seed)
    k = int(labels.max()) + 1
    pool = draw_from_each(labels, most_rows, rng)
    draws = [np.unique(rng.choice(pool, len(pool))) for _ in range(resamples)]

    def match(drawn: Ints) -> Floats:
        return best_jaccard(labels[drawn], recluster(X[drawn], len(drawn) / len(X)), k)

    return mean_jaccard(map_threads(match, draws))


def mean_jaccard(matches: list[Floats]) -> Floats:
    """Each cluster's mean `best_jaccard`, over the resamples that drew from it."""
    return np.nansum(matches, axis=0) / np.maximum(np.isfinite(matches).sum(axis=0), 1)


def best_jaccard(labels: Ints, others: Ints, k: int) -> Floats:
    """For each of k clusters, its greatest overlap with one of the others. NaN if it is empty."""
    width = max(int(others.max()), 0) + 2
    cells, shared = np.unique((labels + np.int64(1)) * width + others + 1, return_counts=True)
    own, other = np.divmod(cells, width)
    sizes, other_sizes = np.bincount(labels + 1, minlength=k + 1), np.bincount(others + 1)
    overlaps = np.where(other > 0, shared / (sizes[own] + other_sizes[other] - shared), 0)
    best = np.full(k + 1, np.nan)
    np.fmax.at(best, own, overlaps)
    return best[1:]


def draw_from_each(labels: Ints, size: int, rng: np.random.Generator) -> Ints:
    """About `size` positions, ascending, with more from any cluster that would get too few."""
    if len(labels) <= size:
        return np.arange(len(labels))
    sizes = np.maximum(np.bincount(labels + 1), 1)
    least = min(_LEAST_CLUSTER_ROWS, max(size / len(sizes), 1))
    chances = np.maximum(size / len(labels), least / sizes)
    return np.flatnonzero(rng.random(len(labels)) < chances[labels + 1])
