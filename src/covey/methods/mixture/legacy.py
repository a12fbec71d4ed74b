"""Gaussian mixtures by EM, along a table's few principal axes."""

import math
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.methods.mixture.assign import Mixture
from covey.methods.mixture.fit import fit_gaussian_mixture

_MOST_AXES = 10
_ROWS_PER_AXIS = 15
_RIDGE = 1e-6


class MixtureFit(NamedTuple):
    mixture: Mixture
    labels: Ints
    likelihood: float  # its logarithm, per row
    penalty: float  # the Bayesian information criterion's, likewise
    shared: bool

    @property
    def score(self) -> float:
        return self.likelihood - self.penalty


class Axes(NamedTuple):
    """Rows along as many of their principal axes as there are rows enough to fit."""

    scores: Floats  # (rows, axes) = (X - origin) @ directions
    origin: Floats
    directions: Floats

    @classmethod
    def of(cls, X: Floats) -> "Axes":
        origin = X.mean(axis=0)
        centred = X - origin
        unit = np.abs(centred).max() or 1.0
        scaled = centred / unit
        directions = np.linalg.eigh(scaled.T @ scaled)[1][:, ::-1]
        directions = directions[:, : np.clip(len(X) // _ROWS_PER_AXIS, 2, _MOST_AXES)]
        return cls(scaled @ directions, origin, directions / unit)

    def lift(self, mixture: Mixture) -> Mixture:
        """A mixture of the scores as a mixture of the original columns."""
        means = self.origin + mixture.means @ np.linalg.pinv(self.directions)
        return Mixture(mixture.weights, means, self.directions @ mixture.whiteners)


def fit_mixture(X: Floats, start: Ints, shared: bool = False) -> MixtureFit:
    """EM from the clusters in `start`. If `shared`, all components have one covariance.

    Otherwise each covariance leans on the pooled one by two rows per column, so that a small
    component cannot collapse. Components that end up with no row are left in.
    """
    ridge = _RIDGE * X.var(axis=0).mean() or 1
    fit = fit_gaussian_mixture(
        X, start, "tied" if shared else "full", prior_rows=2 * X.shape[1], ridge=ridge, max_iter=30
    )
    penalty = fit.components.n_parameters * math.log(len(X)) / len(X) / 2
    return MixtureFit(Mixture.of(fit.components), fit.labels, fit.log_likelihood, penalty, shared)
