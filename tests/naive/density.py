"""Slow, obvious DBSCAN, HDBSCAN and spanning trees, straight from their definitions."""

import numpy as np
from scipy.sparse.csgraph import connected_components


def distances(X, Y=None, metric="euclidean"):
    X = np.asarray(X, np.float64)
    Y = X if Y is None else np.asarray(Y, np.float64)
    if metric == "cosine":
        cosines = X @ Y.T / np.outer(np.linalg.norm(X, axis=1), np.linalg.norm(Y, axis=1))
        return np.where((X[:, None] == Y).all(axis=2), 0, np.maximum(1 - cosines, 0))
    if metric == "haversine":
        north, east = (np.sin((X[:, None, i] - Y[:, i]) / 2) ** 2 for i in (0, 1))
        return 2 * np.arcsin(np.sqrt(north + np.outer(np.cos(X[:, 0]), np.cos(Y[:, 0])) * east))
    if metric == "chebyshev":
        return np.abs(X[:, None] - Y).max(axis=2)
    sums = np.zeros((len(X), len(Y)))
    for column in range(X.shape[1]):
        differences = X[:, None, column] - Y[:, column]
        sums += np.abs(differences) if metric == "manhattan" else differences * differences
    return sums if metric == "manhattan" else np.sqrt(sums)


def in_order(labels):
    """Labels renumbered by first appearance, so that equal partitions compare equal."""
    names = {-1: -1}
    return [names.setdefault(label, len(names) - 1) for label in np.asarray(labels).tolist()]


def dbscan(X, eps, min_samples, weights=None, metric="euclidean"):
    D = distances(X, metric=metric)
    near = eps >= D
    core = near @ (np.ones(len(X)) if weights is None else weights) >= min_samples
    labels = np.full(len(X), -1)
    labels[core] = connected_components(near[core][:, core])[1]
    for row in np.flatnonzero(~core):
        if len(cores := np.flatnonzero(near[row] & core)):
            labels[row] = labels[min(cores, key=lambda c: (D[row, c], tuple(X[c])))]
    return labels, core


def reachability(D, min_samples, alpha=1.0):
    core = np.sort(D)[:, min_samples - 1]
    return np.maximum(D / alpha, np.maximum.outer(core, core)), core


def tree_lengths(weights):
    """The ascending edge lengths of a minimum spanning tree, by Prim's method."""
    inside = np.arange(len(weights)) == 0
    best, lengths = weights[0], []
    while not inside.all():
        row = np.where(inside, np.inf, best).argmin()
        lengths.append(best[row])
        inside[row], best = True, np.minimum(best, weights[row])
    return np.sort(lengths)


class Cluster:
    """Follows a set of rows down through the levels until it splits or vanishes."""

    def __init__(self, rows, birth, reach, levels, smallest):
        self.rows, self.birth, self.children, self.exits = rows, birth, [], {}
        for level in levels[levels < birth]:
            count, parts = connected_components(reach[np.ix_(rows, rows)] < level)
            large = [rows[parts == p] for p in range(count) if (parts == p).sum() >= smallest]
            staying = large[0] if len(large) == 1 else []
            self.exits |= dict.fromkeys(np.setdiff1d(rows, staying), level)
            if len(large) != 1:
                self.children = [Cluster(part, level, reach, levels, smallest) for part in large]
                break
            rows = staying
        self.death = min(self.exits.values())
        self.stability = sum(1 / level - 1 / birth for level in self.exits.values())
        for child in self.children:
            child.parent = self

    def family(self):
        return [self] + [cluster for child in self.children for cluster in child.family()]

    def most_stable(self, allowed, largest):
        below = [child.most_stable(True, largest) for child in self.children]
        mass = sum(mass for mass, _ in below)
        if allowed and len(self.rows) <= largest and self.stability >= mass * (1 - 1e-12):
            return self.stability, [self]
        return mass, [cluster for _, chosen in below for cluster in chosen]


def hdbscan(D, smallest, min_samples, method="eom", epsilon=0, single=False, largest=None):
    """Labels, strengths and GLOSH scores."""
    reach, _ = reachability(D, min_samples)
    lengths = tree_lengths(reach)
    zero = lengths[lengths > 0][0] / 2 if lengths.any() else 1.0
    levels = np.unique(np.maximum(lengths, zero))[::-1]
    root = Cluster(np.arange(len(D)), np.inf, np.maximum(reach, zero), levels, smallest)
    if method == "eom":
        chosen = root.most_stable(single, largest or np.inf)[1]
    else:
        chosen = [cluster for cluster in root.family()[1:] if not cluster.children]
    for position, cluster in enumerate(chosen):
        while cluster.birth < epsilon and (single or cluster.parent is not root):
            chosen[position] = cluster = cluster.parent
    labels, (strengths, scores, exits) = np.full(len(D), -1), np.zeros((3, len(D)))
    for cluster in root.family():
        densest = min(member.death for member in cluster.family())
        for row, level in cluster.exits.items():
            exits[row], scores[row] = level, 1 - densest / level
    for label, cluster in enumerate(sorted(chosen, key=lambda cluster: len(cluster.rows))):
        rows = cluster.rows
        if cluster is root:
            rows = rows[(exits <= (epsilon or root.death)) | (exits == zero)]
        labels[cluster.rows], strengths[cluster.rows] = -1, 0
        labels[rows], strengths[rows] = label, np.minimum(cluster.death / exits[rows], 1)
    return labels, strengths, scores
