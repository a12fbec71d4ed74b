"""Gaussian mixtures by EM, along a table's few principal axes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.threads import map_blocks

_MOST_AXES = 10
_ROWS_PER_AXIS = 15
_MOST_STEPS = 30
_SETTLED = 1e-3  # in log-likelihood per row
_RIDGE = 1e-6
_BLOCK_VALUES = 2**15


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Floats  # (k,) in proportion to each component's density at its own mean
    means: Floats  # (k, columns)
    whiteners: Floats  # (k, columns, axes) each turns offsets from a mean into unit normals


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
    n_rows, columns = X.shape
    k = int(start.max()) + 1
    across = np.ascontiguousarray(X.T)
    ridge = np.eye(columns) * (_RIDGE * X.var(axis=0).mean() or 1)
    shares, likelihood = np.eye(k)[:, start], -np.inf
    for _ in range(_MOST_STEPS):
        sizes = shares.sum(axis=1) + 1e-9
        means = shares @ X / sizes[:, None]
        offsets = across - means[:, :, None]  # (k, columns, rows)
        scatter = (offsets * shares[:, None]) @ offsets.mT
        pooled = scatter.sum(axis=0) / n_rows
        leaning = (scatter + 2 * columns * pooled) / (sizes + 2 * columns)[:, None, None]
        covariances = np.broadcast_to(pooled, scatter.shape) if shared else leaning
        roots = np.linalg.inv(np.linalg.cholesky(covariances + ridge))
        heights = np.log(sizes / n_rows) + np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)

        normals = roots @ offsets
        logs = heights[:, None] - np.einsum("kcr,kcr->kr", normals, normals) / 2
        highest = logs.max(axis=0)
        shares = np.exp(np.maximum(logs - highest, -50))  # smaller ones are slow, and add nothing
        totals = shares.sum(axis=0)
        shares /= totals
        previous, likelihood = likelihood, float(np.mean(highest + np.log(totals)))
        if abs(likelihood - previous) < _SETTLED:
            break
    parameters = k * (columns + 1) - 1 + (1 if shared else k) * columns * (columns + 1) / 2
    likelihood -= columns * math.log(math.tau) / 2
    penalty = parameters * math.log(n_rows) / n_rows / 2
    mixture = Mixture(
        np.exp(np.maximum(heights - heights.max(), -700)), means, np.ascontiguousarray(roots.mT)
    )
    return MixtureFit(mixture, logs.argmax(axis=0), likelihood, penalty, shared)


def likeliest(X: Floats, mixture: Mixture) -> Ints:
    """The component under which each row is likeliest."""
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
