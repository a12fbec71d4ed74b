"""The silhouette and inner points, straight from their definitions."""

import numpy as np


def distance_matrix(X, metric):
    X = np.asarray(X, np.float64)
    differences = X[:, None] - X[None]
    if metric == "manhattan":
        return np.abs(differences).sum(axis=2)
    if metric == "cosine":
        directions = X / np.linalg.norm(X, axis=1, keepdims=True)
        return np.maximum(1 - directions @ directions.T, 0) * (1 - np.eye(len(X)))
    if metric == "haversine":
        across, along = np.sin(differences.transpose(2, 0, 1) / 2) ** 2
        return 2 * np.arcsin(np.sqrt(across + np.outer(*[np.cos(X[:, 0])] * 2) * along))
    return np.sqrt((differences**2).sum(axis=2))


def silhouettes(X, labels, metric="euclidean"):
    labels = np.asarray(labels)
    values = np.zeros(len(labels))
    for row, distances in enumerate(distance_matrix(X, metric)):
        own = labels == labels[row]
        if labels[row] == -1 or own.sum() == 1:
            continue
        a = distances[own].sum() / (own.sum() - 1)
        b = min(distances[labels == other].mean() for other in set(labels) - {-1, labels[row]})
        values[row] = (b - a) / max(a, b) if max(a, b) > 0 else 0
    return values


def inner_points(X, labels, factor=1.2):
    inner = np.zeros(len(X), bool)
    for cluster in set(labels) - {-1}:
        rows = X[labels == cluster]
        distances = np.linalg.norm(rows - rows.mean(axis=0), axis=1)
        inner[labels == cluster] = distances <= factor * distances.mean()
    return inner
