"""Spectral clustering's embedding: the leading eigenvectors of a graph of nearest neighbours."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel

NEIGHBOURS = 10
# Every pair of rows also gets a weak edge, in all this share of the mean degree (Amini and others,
# 2013). Otherwise each handful of outliers would get an eigenvector of its own.
REGULARISATION = 0.01
_MOST_EXACT_ROWS = 400
_EXTRA_VECTORS = 12  # iterating on more vectors than are wanted makes those converge sooner
_NEGLIGIBLE_WEIGHT = 0.01
_ROUNDS, _CHEBYSHEV_DEGREE = 3, 16


class Spectrum(NamedTuple):
    """Of the adjacency matrix, divided on both sides by the square roots of the degrees."""

    values: Floats  # (count,) descending from 1
    vectors: Floats  # (rows, count)

    def embedding(self, k: int) -> Floats:
        """Rows in which k-means finds k clusters (Ng, Jordan and Weiss, 2002)."""
        return _unit_rows(self.vectors[:, :k])

    def diffusion(self, steps: int) -> Floats:
        """Rows that are close if random walks of that many steps from them end up alike."""
        weights = np.maximum(self.values, 0) ** steps
        return _unit_rows((self.vectors * weights)[:, weights > _NEGLIGIBLE_WEIGHT])

    def eigengap(self, k: int) -> float:
        """How much better the graph splits into k parts than into more, as a logarithm."""
        if k >= len(self.values):
            return 0.0
        costs = 1 - self.values[k - 1 : k + 1] + REGULARISATION / 2
        return float(np.log(costs[1] / costs[0]))


def spectrum(nearest: Ints, count: int, rng: np.random.Generator) -> Spectrum:
    """Up to `count` eigenvectors, which are exact for a small table.

    `nearest` lists each row's nearest rows in order, starting with itself.
    """
    nearest, n_rows = np.ascontiguousarray(nearest[:, 1 : NEIGHBOURS + 1]), len(nearest)
    degrees = np.bincount(nearest.ravel(), minlength=n_rows) + nearest.shape[1]
    added_degree = REGULARISATION * degrees.mean()
    scales = 1 / np.sqrt(degrees + added_degree)

    def multiply(vectors: Floats) -> Floats:
        sums = np.tile(added_degree / n_rows * (scales @ vectors), (n_rows, 1))
        _add_neighbours(nearest, np.ascontiguousarray(vectors * scales[:, None]), sums)
        sums *= scales[:, None]
        return sums

    if n_rows <= max(_MOST_EXACT_ROWS, 4 * count):
        values, vectors = np.linalg.eigh(multiply(np.eye(n_rows)))
        return Spectrum(values[::-1][:count], vectors[:, ::-1][:, :count])

    # Subspace iteration, with a Chebyshev polynomial that damps eigenvalues from -1 to `cutoff`.
    # Unlike Lanczos' method, it finds every copy of the repeated eigenvalue of separate clusters.
    vectors, cutoff = rng.normal(size=(n_rows, count + _EXTRA_VECTORS)), 0.6
    for _ in range(_ROUNDS):
        middle, radius = (cutoff - 1) / 2, (cutoff + 1) / 2
        before, vectors = vectors, (multiply(vectors) - middle * vectors) / radius
        for _ in range(_CHEBYSHEV_DEGREE - 1):
            after = (multiply(vectors) - middle * vectors) * (2 / radius) - before
            before, vectors = vectors, after
        basis = np.linalg.qr(vectors).Q
        values, rotation = np.linalg.eigh(basis.T @ multiply(basis))
        vectors, cutoff = basis @ rotation, max(values[0], 0.2)
    return Spectrum(values[::-1][:count], vectors[:, ::-1][:, :count])


@kernel
def _add_neighbours(nearest: Ints, vectors: Floats, sums: Floats) -> None:
    """Add each row of `vectors` to the sums of the rows that it is linked with, either way."""
    for row in range(len(nearest)):
        for other in nearest[row]:
            for column in range(vectors.shape[1]):
                sums[row, column] += vectors[other, column]
            for column in range(vectors.shape[1]):
                sums[other, column] += vectors[row, column]


def _unit_rows(vectors: Floats) -> Floats:
    return np.ascontiguousarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
