"""Gaussian mixtures by expectation-maximisation (EM)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.methods.mixture.steps import Components, CovarianceModel, Panels


class EMRun(NamedTuple):
    components: Components
    history: list[float]  # the mean log-likelihood at the start of each iteration
    converged: bool


@dataclass(frozen=True, eq=False)
class GaussianMixtureFit:
    components: Components
    labels: Ints  # each row's most probable component; a component may have no row
    log_likelihood: float  # the mean over the rows
    bic: float  # the Bayesian information criterion, as in scikit-learn: lower is better
    n_iter: int
    converged: bool


def fit_gaussian_mixture(
    X: Floats,
    start: Ints,
    covariance_type: str = "full",
    *,
    prior_rows: float = 0,
    ridge: float = 1e-6,
    tol: float = 1e-3,
    max_iter: int = 100,
    weights: Floats | None = None,
) -> GaussianMixtureFit:
    """EM from the clusters in `start`. Rows with a negative label join in after the first M step.

    prior_rows: each covariance is shrunk towards the pooled one, as if its component had this
        many more rows. That keeps a small component from collapsing.
    ridge: added to every variance, in the units of `X` squared.
    weights: a row counts as this many copies of it.
    """
    model = CovarianceModel(covariance_type, ridge, prior_rows)
    panels = Panels(X, X.mean(axis=0, dtype=np.float64), weights)
    run = run_em(panels, panels.start(start, int(start.max()) + 1, model), model, tol, max_iter)
    labels, likelihoods = panels.label(run.components)
    likelihood, size = float(np.average(likelihoods, weights=weights)), panels.total_weight
    bic = run.components.n_parameters * math.log(size) - 2 * size * likelihood
    return GaussianMixtureFit(
        run.components, labels, likelihood, bic, len(run.history), run.converged
    )


def run_em(
    panels: Panels,
    components: Components,
    model: CovarianceModel,
    tol: float,
    max_iter: int,
    likelihood: float = -math.inf,
) -> EMRun:
    """Iterate until the mean log-likelihood, at first `likelihood`, changes by less than `tol`."""
    history: list[float] = []
    for _ in range(max_iter):
        previous = likelihood
        likelihood, components = panels.iterate(components, model)
        history.append(likelihood)
        if abs(likelihood - previous) < tol:
            return EMRun(components, history, True)
    return EMRun(components, history, False)
