"""Gaussian mixtures: fitting by EM, and assigning new rows."""

from covey.methods.mixture.assign import Mixture, likeliest
from covey.methods.mixture.fit import GaussianMixtureFit, fit_gaussian_mixture
from covey.methods.mixture.steps import Components

__all__ = ["Components", "GaussianMixtureFit", "Mixture", "fit_gaussian_mixture", "likeliest"]
