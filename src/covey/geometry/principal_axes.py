"""Principal components, for tall and for very wide tables."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats

_LARGEST_EXACT = 1000  # an eigendecomposition of this order takes a fraction of a second
_EXTRA_AXES = 12  # iterating on more axes than are wanted makes the wanted ones converge sooner
_ITERATIONS = 8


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
        return (X - self.origin) @ self.directions


def principal_axes(X: Floats, count: int | None = None) -> PrincipalAxes:
    """The first `count` axes, or as many as the smaller side of `X` allows.

    They are exact unless both sides exceed 1,000. Then a few axes are found by seeded subspace
    iteration. Either way, the work needs one float64 copy of `X`.
    """
    side = min(X.shape)
    count = side if count is None else min(count, side)
    origin = X.mean(axis=0, dtype=np.float64)
    centred = X - origin
    unit = max(centred.max(), -centred.min()) or 1.0
    centred /= unit  # so that squares neither overflow nor underflow
    if side <= max(_LARGEST_EXACT, 10 * count):
        directions, squares = _exact_axes(centred, count)
    else:
        basis = _leading_subspace(centred, count + _EXTRA_AXES)
        rotation, squares = _exact_axes(centred @ basis, count)
        directions = basis @ rotation
    directions = directions * np.sign(directions[np.abs(directions).argmax(axis=0), range(count)])
    deviations = unit * np.sqrt(squares / max(len(X) - 1, 1))
    total = np.einsum("rc,rc->", centred, centred) or 1.0
    return PrincipalAxes(origin, directions, deviations, np.minimum(squares / total, 1))


def _exact_axes(centred: Floats, count: int) -> tuple[Floats, Floats]:
    """The directions and their sums of squares, from the smaller of the two Gram matrices."""
    is_tall = len(centred) >= centred.shape[1]
    squares, vectors = np.linalg.eigh(centred.T @ centred if is_tall else centred @ centred.T)
    squares, vectors = np.maximum(squares[::-1][:count], 0), vectors[:, ::-1][:, :count]
    # QR scales each direction to length 1, and stays orthogonal where the variance is 0.
    return (vectors if is_tall else np.linalg.qr(centred.T @ vectors).Q), squares


def _leading_subspace(centred: Floats, size: int) -> Floats:
    basis = np.random.default_rng(0).normal(size=(centred.shape[1], size))
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    return basis
