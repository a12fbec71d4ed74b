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
) -> GaussianMixtureFit:
    """EM from the clusters in `start`. Rows with a negative label join in after the first M step.

    prior_rows: each covariance is shrunk towards the pooled one, as if its component had this
        many more rows. That keeps a small component from collapsing.
    ridge: added to every variance, in the units of `X` squared.
    """
    model = CovarianceModel(covariance_type, ridge, prior_rows)
    panels = Panels(X, X.mean(axis=0, dtype=np.float64))
    run = run_em(panels, panels.start(start, int(start.max()) + 1, model), model, tol, max_iter)
    labels, likelihoods = panels.label(run.components)
    likelihood = float(likelihoods.mean())
    bic = run.components.n_parameters * math.log(len(X)) - 2 * len(X) * likelihood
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
