"""EM for Gaussian mixtures, one component at a time, with a full matrix for every kind."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal


def m_step(X, shares, kind, ridge, prior_rows):
    sizes = shares.sum(axis=0)
    means = shares.T @ X / sizes[:, None]
    scatters = [(X - m).T * share @ (X - m) for m, share in zip(means, shares.T, strict=True)]
    pooled, unit, covariances = sum(scatters) / sizes.sum(), np.eye(X.shape[1]), []
    for scatter, size in zip(scatters, sizes, strict=True):
        full = (scatter + prior_rows * pooled) / (size + prior_rows)
        forms = {"full": full, "tied": pooled, "diag": full * unit}
        covariances.append(forms.get(kind, full.diagonal().mean() * unit) + ridge * unit)
    return sizes / sizes.sum(), means, covariances


def log_densities(X, weights, means, covariances):
    parts = zip(weights, means, covariances, strict=True)
    return np.transpose([np.log(w) + multivariate_normal(m, c).logpdf(X) for w, m, c in parts])


def em(X, labels, kind, iterations, ridge=1e-6, prior_rows=0):
    """The means, each row's label, and the mean log-likelihood."""
    shares = labels[:, None] == np.arange(labels.max() + 1)
    for _ in range(iterations + 1):
        parameters = m_step(X, shares, kind, ridge, prior_rows)
        logs = log_densities(X, *parameters)
        likelihoods = logsumexp(logs, axis=1)
        shares = np.exp(logs - likelihoods[:, None])
    return parameters[1], logs.argmax(axis=1), likelihoods.mean()
