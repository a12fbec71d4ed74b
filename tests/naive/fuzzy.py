"""Fuzzy c-means, straight from its definition. It works in logarithms, so any m is safe."""

import numpy as np
from scipy.special import log_softmax, softmax


def squared_distances(X, centres):
    return ((X[:, None] - centres[None]) ** 2).sum(axis=2)


def log_memberships(X, centres, m):
    return log_softmax(-np.log(squared_distances(X, centres)) / (m - 1), axis=1)


def cmeans(X, centres, m, max_iter, tol=0.0):
    """The centres, memberships and number of iterations. No row may lie on a centre."""
    logs, n_iter, change = log_memberships(X, centres, m), 0, np.inf
    while n_iter < max_iter and change > tol:
        centres = softmax(m * logs, axis=0).T @ X
        before, logs = logs, log_memberships(X, centres, m)
        n_iter, change = n_iter + 1, np.abs(np.exp(logs) - np.exp(before)).max()
    return centres, np.exp(logs), n_iter
