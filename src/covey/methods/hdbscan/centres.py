"""The centres of HDBSCAN's clusters, with each row weighted by its strength of membership."""

from collections.abc import Iterator

import numpy as np

from covey.core.arrays import Floats
from covey.core.threads import map_blocks
from covey.geometry.metrics import from_reduced
from covey.geometry.neighbours import search_points
from covey.geometry.neighbours.pairs import reduced_distances
from covey.methods.hdbscan.fit import HDBSCANFit

_BLOCK_PAIRS = 2**20


def centroids(X: Floats, fit: HDBSCANFit) -> Floats:
    means = [np.average(rows, axis=0, weights=strengths) for rows, strengths in _clusters(X, fit)]
    return np.reshape(means, (-1, X.shape[1]))


def medoids(X: Floats, fit: HDBSCANFit, metric: str) -> Floats:
    """Each cluster's row with the least total distance to the others."""
    chosen = [_medoid(rows, strengths, metric) for rows, strengths in _clusters(X, fit)]
    return np.reshape(chosen, (-1, X.shape[1]))


def _clusters(X: Floats, fit: HDBSCANFit) -> Iterator[tuple[Floats, Floats]]:
    ends = np.bincount(fit.labels + 1).cumsum()
    for members in np.split(fit.labels.argsort(kind="stable"), ends)[1:-1]:
        yield X[members].astype(np.float64, copy=False), fit.strengths[members]


def _medoid(rows: Floats, strengths: Floats, metric: str) -> Floats:
    points = search_points(rows, metric)

    def totals(start: int, stop: int) -> Floats:
        reduced = reduced_distances(points[start:stop], points, metric == "manhattan")
        return np.einsum("ij,j->i", from_reduced(reduced[:, : len(rows)], metric), strengths)

    blocks = map_blocks(totals, len(rows), _BLOCK_PAIRS // len(rows) + 1)
    return rows[np.concatenate(blocks).argmin()]
