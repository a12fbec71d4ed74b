"""A test for structure without valleys: is the table lumpier than tables made to have no groups?"""

from statistics import NormalDist

import numpy as np

from covey.analysis.structure.fits import quick_kmeans
from covey.core.arrays import Floats, Ints
from covey.core.threads import map_threads

_MOST_ROWS, _MOST_COLUMNS = 1000, 30
_REFERENCES = 8
_KS = (2, 3, 4, 6)
_BUDGET = 5e5
_LEAST_GAIN = 0.05
_STANDARD_ERRORS = 4


def lumpiness(X: Floats, rng: np.random.Generator) -> float:
    """The share by which k-means fits the rows better than references, or 0 if chance could do it.

    Each reference has the rows' own spread in every column, and their correlations. All are
    compared by rank, so skew and heavy tails count for nothing.
    """
    rows = X[rng.permutation(len(X))[:_MOST_ROWS]]
    spreads = np.ptp(rows, axis=0)
    widest = np.argsort(-spreads, kind="stable")[: np.count_nonzero(spreads)]
    rows = rows[:, widest[:_MOST_COLUMNS]]
    n_rows, columns = rows.shape
    if columns < 2 or n_rows <= 2 * max(columns, *_KS):
        return 0.0
    ranks = _ranks(rows)
    normals = np.array([NormalDist().inv_cdf((rank + 0.5) / n_rows) for rank in range(n_rows)])
    _, lengths, directions = np.linalg.svd(normals[ranks], full_matrices=False)

    def reference(rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal(rows.shape)
        uncorrelated = np.linalg.qr(noise - noise.mean(axis=0))[0]
        return _misfits(_ranks(uncorrelated * lengths @ directions), rng)

    references = np.array(map_threads(reference, rng.spawn(_REFERENCES)))
    gains = references.mean(axis=0) - _misfits(ranks, rng)
    clear = gains > _LEAST_GAIN + _STANDARD_ERRORS * references.std(axis=0, ddof=1)
    return float(-np.expm1(-gains[clear].max(initial=0)))


def _ranks(X: Floats) -> Ints:
    return X.argsort(axis=0, kind="stable").argsort(axis=0)


def _misfits(ranks: Ints, rng: np.random.Generator) -> Floats:
    points = ranks.astype(np.float64)
    return np.log([quick_kmeans(points, k, rng, _BUDGET)[1] for k in _KS])
