"""Hierarchical clustering from its definitions: no update formula, index or chain."""

import numpy as np
from scipy.spatial.distance import cdist


def point_distances(X, metric):
    if metric in ("correlation", "sqeuclidean", "chebyshev"):
        return cdist(X, X, metric)
    if metric == "cosine":
        directions = X / np.linalg.norm(X, axis=1, keepdims=True)
        return 1 - directions @ directions.T
    differences = X[:, None] - X[None]
    if metric == "haversine":
        rings = np.outer(np.cos(X[:, 0]), np.cos(X[:, 0]))
        halves = np.sin(differences / 2) ** 2
        return 2 * np.arcsin(np.sqrt(np.minimum(halves[..., 0] + rings * halves[..., 1], 1)))
    return (
        np.abs(differences).sum(axis=2)
        if metric == "manhattan"
        else np.linalg.norm(differences, axis=2)
    )


def distances_from(members, owners, weights, X, distances, method):
    """From the cluster of `members` to each cluster number; infinite to itself and the unused.

    `weights` are the rows' shares of their clusters.
    """
    sizes = np.bincount(owners, minlength=2 * len(X))
    result = np.full(len(sizes), np.inf)
    if method == "single":
        np.minimum.at(result, owners, distances[members].min(axis=0))
    elif method == "complete":
        result[:] = 0
        np.maximum.at(result, owners, distances[members].max(axis=0))
    elif method in ("average", "weighted"):
        result = np.bincount(owners, weights[members] @ distances[members] * weights, len(sizes))
    else:
        nearby = X - X[members][0]
        sums = np.zeros((len(sizes), X.shape[1]))
        np.add.at(sums, owners, (nearby - weights[members] @ nearby[members]) * weights[:, None])
        result = np.linalg.norm(sums, axis=1)
        if method == "ward":
            result *= np.sqrt(2 * sizes * members.sum() / (sizes + members.sum()))
    result[sizes == 0] = result[owners[members][0]] = np.inf
    return result


def assert_merges_closest_pairs(Z, X, method, metric="euclidean"):
    """Each row of Z joins a closest pair at its true distance, whichever way ties were broken."""
    n = len(X)
    distances = point_distances(X, metric)
    owners, weights = np.arange(n), np.ones(n)
    between = np.full((2 * n, 2 * n), np.inf)
    between[:n, :n] = distances + np.diag(np.full(n, np.inf))
    noise = 1e-14 * (1 if metric in ("cosine", "correlation") else np.median(distances))
    assert Z.shape == (n - 1, 4)
    for step, (a, b, height, size) in enumerate(Z):
        a, b = int(a), int(b)
        assert a < b
        for expected in (between[a, b], between.min()):
            assert abs(height - expected) <= 1e-10 * height + noise, (step, height, expected)
        members = (owners == a) | (owners == b)
        assert members.sum() == size
        owners[members] = n + step
        weights[members] = weights[members] / 2 if method in ("weighted", "median") else 1 / size
        between[[a, b]] = between[:, [a, b]] = np.inf
        between[n + step] = distances_from(members, owners, weights, X, distances, method)
        between[:, n + step] = between[n + step]
