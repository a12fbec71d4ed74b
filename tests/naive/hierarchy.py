"""Hierarchical clustering from its definitions: no update formula, index or chain."""

import numpy as np


def point_distances(X, metric):
    if metric == "cosine":
        directions = X / np.linalg.norm(X, axis=1, keepdims=True)
        return 1 - directions @ directions.T
    gaps = X[:, None] - X[None]
    if metric == "haversine":
        rings = np.outer(np.cos(X[:, 0]), np.cos(X[:, 0]))
        halves = np.sin(gaps / 2) ** 2
        return 2 * np.arcsin(np.sqrt(np.minimum(halves[..., 0] + rings * halves[..., 1], 1)))
    return np.abs(gaps).sum(axis=2) if metric == "manhattan" else np.linalg.norm(gaps, axis=2)


def distances_from(members, owners, X, distances, method):
    """From the cluster of `members` to each cluster number; infinite to itself and the unused."""
    sizes = np.bincount(owners, minlength=2 * len(X))
    result = np.full(len(sizes), np.inf)
    if method == "single":
        np.minimum.at(result, owners, distances[members].min(axis=0))
    elif method == "complete":
        result[:] = 0
        np.maximum.at(result, owners, distances[members].max(axis=0))
    elif method == "average":
        sums = np.bincount(owners, distances[members].mean(axis=0), len(sizes))
        result = sums / np.maximum(sizes, 1)
    else:
        nearby = X - X[members][0]
        sums = np.zeros((len(sizes), X.shape[1]))
        np.add.at(sums, owners, nearby - nearby[members].mean(axis=0))
        result = np.linalg.norm(sums, axis=1) / np.maximum(sizes, 1)
        if method == "ward":
            result *= np.sqrt(2 * sizes * members.sum() / (sizes + members.sum()))
    result[sizes == 0] = result[owners[members][0]] = np.inf
    return result


def assert_merges_closest_pairs(Z, X, method, metric="euclidean"):
    """Each row of Z joins a closest pair at its true distance, whichever way ties were broken."""
    n = len(X)
    distances = point_distances(X, metric)
    owners = np.arange(n)
    between = np.full((2 * n, 2 * n), np.inf)
    between[:n, :n] = distances + np.diag(np.full(n, np.inf))
    noise = 1e-14 * (1 if metric == "cosine" else np.median(distances))
    assert Z.shape == (n - 1, 4)
    for step, (a, b, height, size) in enumerate(Z):
        a, b = int(a), int(b)
        assert a < b
        for expected in (between[a, b], between.min()):
            assert abs(height - expected) <= 1e-10 * height + noise, (step, height, expected)
        members = (owners == a) | (owners == b)
        assert members.sum() == size
        owners[members] = n + step
        between[[a, b]] = between[:, [a, b]] = np.inf
        between[n + step] = distances_from(members, owners, X, distances, method)
        between[:, n + step] = between[n + step]
