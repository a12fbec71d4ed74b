"""Principal components, for tall and for very wide tables."""

from collections.abc import Iterator
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats

_LARGEST_EXACT = 1000  # an eigendecomposition of this order takes a fraction of a second
_EXTRA_AXES = 12  # iterating on more axes than are wanted makes the wanted ones converge sooner
_ITERATIONS = 8
_BLOCK_VALUES = 2**21


class PrincipalAxes(NamedTuple):
    origin: Floats  # (columns,) the mean row
    directions: Floats  # (columns, axes) orthonormal; in each, the largest loading is positive
    deviations: Floats  # (axes,) the rows' standard deviation along each axis, largest first
    shares: Floats  # (axes,) of the total variance

    @property
    def variances(self) -> Floats:
        return self.deviations**2

    def project(self, X: Floats) -> Floats:
        """The rows' coordinates along the axes."""
        blocks = np.array_split(X, X.size // _BLOCK_VALUES + 1)
        return np.concatenate([(block - self.origin) @ self.directions for block in blocks])


def principal_axes(X: Floats, count: int | None = None) -> PrincipalAxes:
    """The first `count` axes, or as many as the smaller side of `X` allows.

    They are exact unless both sides exceed 1,000. Then a few axes are found by seeded subspace
    iteration, in a float64 copy of `X`.
    """
    side, centred = min(X.shape), Centred.of(X)
    count = side if count is None else min(count, side)
    if side <= max(_LARGEST_EXACT, 10 * count):
        gram = centred.gram()
        (directions, squares), total = _leading_eigenvectors(gram, count), gram.trace()
        if not centred.is_tall:  # QR gives lengths of 1, and stays orthogonal at a variance of 0
            directions = np.linalg.qr(np.vstack([each @ directions for each in centred.blocks()])).Q
    else:
        rows = X - centred.origin
        rows /= centred.unit
        basis = _leading_subspace(rows, count + _EXTRA_AXES)
        scores, total = rows @ basis, np.einsum("rc,rc->", rows, rows)
        rotation, squares = _leading_eigenvectors(scores.T @ scores, count)
        directions = basis @ rotation
    directions = directions * np.sign(directions[np.abs(directions).argmax(axis=0), range(count)])
    deviations = centred.unit * np.sqrt(squares / max(len(X) - 1, 1))
    shares = np.minimum(squares / (total or 1.0), 1)
    return PrincipalAxes(centred.origin, directions, deviations, shares)


class Centred(NamedTuple):
    """`(X - origin) / unit`, which is worked out a block at a time to spare a copy."""

    X: Floats
    origin: Floats  # the mean row
    unit: float  # the largest offset from it, so that squares neither overflow nor underflow

    @classmethod
    def of(cls, X: Floats) -> "Centred":
        origin = X.mean(axis=0, dtype=np.float64)
        largest = np.maximum(X.max(axis=0) - origin, origin - X.min(axis=0)).max()
        return cls(X, origin, float(largest) or 1.0)

    @property
    def is_tall(self) -> bool:
        return len(self.X) >= self.X.shape[1]

    def blocks(self) -> Iterator[Floats]:
        """Runs of a tall table's rows, or of a wide table's columns, transposed."""
        X, origin, step = self.X, self.origin, _BLOCK_VALUES // min(self.X.shape) + 1
        for start in range(0, max(X.shape), step):
            run = slice(start, start + step)
            block = X[run] - origin if self.is_tall else (X[:, run] - origin[run]).T
            block /= self.unit
            yield block

    def gram(self) -> Floats:
        """The inner products of a tall table's columns, or of a wide table's rows."""
        return reduce(iadd, (block.T @ block for block in self.blocks()))


def _leading_eigenvectors(gram: Floats, count: int) -> tuple[Floats, Floats]:
    """The eigenvectors and their eigenvalues, largest first."""
    values, vectors = np.linalg.eigh(gram)
    return vectors[:, ::-1][:, :count], np.maximum(values[::-1][:count], 0)


def _leading_subspace(centred: Floats, size: int) -> Floats:
    basis = np.random.default_rng(0).normal(size=(centred.shape[1], size))
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    return basis
