"""A mixture as a saved model holds it, and the component to which it assigns new rows."""

from dataclasses import dataclass

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.threads import map_blocks
from covey.geometry.principal_axes import PrincipalAxes
from covey.methods.mixture.steps import Components

_BLOCK_VALUES = 2**15
_LEAST_LOG_WEIGHT = -700  # its exponential is still above 0


@dataclass(frozen=True, eq=False)
class Mixture:
    """The components may lie in a subspace of the columns, so whiteners need not be square."""

    weights: Floats  # (k,) in proportion to each component's weighted density at its own mean
    means: Floats  # (k, columns)
    whiteners: Floats  # (k, columns, axes) each turns offsets from a mean into standard normals

    @classmethod
    def of(cls, components: Components, axes: PrincipalAxes | None = None) -> "Mixture":
        """For the original columns, if `components` were fitted to `axes.project(X)`."""
        peaks = components.log_peaks()
        weights = np.exp(np.maximum(peaks - peaks.max(), _LEAST_LOG_WEIGHT))
        means, whiteners = components.means, components.whitening_matrices()
        if axes is None:
            return cls(weights, means, whiteners.copy())
        return cls(weights, axes.origin + means @ axes.directions.T, axes.directions @ whiteners)


def likeliest(X: Floats, mixture: Mixture) -> Ints:
    """Each row's most probable component."""
    labels = np.empty(len(X), np.int64)
    k, columns, axes = mixture.whiteners.shape
    origin = mixture.means.mean(axis=0)
    whiten = mixture.whiteners.mT.reshape(k * axes, columns)
    shifts = np.einsum("kc,kca->ka", mixture.means - origin, mixture.whiteners).reshape(-1, 1)
    costs = -2 * np.log(mixture.weights)[:, None]

    def label(start: int, stop: int) -> None:
        normals = (whiten @ (X[start:stop] - origin).T - shifts).reshape(k, axes, -1)
        labels[start:stop] = (np.einsum("kar,kar->kr", normals, normals) + costs).argmin(axis=0)

    map_blocks(label, len(X), _BLOCK_VALUES // (k * axes) + 256)
    return labels
