"""Slow, plain references for the automatic choice."""

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree


def best_jaccard(labels, others, k):
    def members(values, cluster):
        return set(np.flatnonzero(values == cluster))

    rivals = [members(others, cluster) for cluster in set(others) - {-1}]
    return [
        max((len(own & rival) / len(own | rival) for rival in rivals), default=0) if own else np.nan
        for own in (members(labels, cluster) for cluster in range(k))
    ]


def measure_border(X, one, other, width):
    """The strength of the border between two sets of rows, and its links. No distances may tie."""
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    radii = np.sort(distances, axis=1)
    listed = (distances > 0) & (distances <= radii[:, [16]])
    tree = minimum_spanning_tree(distances).toarray() > 0
    links = [
        (a, b)
        for table in (listed, tree)
        for a, b in zip(*np.nonzero(table), strict=True)
        if (a in one and b in other) or (a in other and b in one)
    ]

    def log_pass(k):
        return np.log(min(max(distances[a, b], radii[a, k], radii[b, k]) for a, b in links))

    def log_radii(side, k):
        return np.log(radii[list(side), k])

    dimension = sum(1 / np.arange(4, 16)) / np.mean(np.log(radii[:, 16] / radii[:, 4]))
    roughness = np.std(np.log(radii[:, 2] / radii[:, 8])) + 0.02
    gap = log_pass(2) - max(log_radii(side, 2).mean() for side in (one, other))
    depths = [log_pass(k) - max(log_radii(side, k).min() for side in (one, other)) for k in (8, 16)]
    crossings = sum(listed[a, b] and listed[b, a] for a, b in links)
    strength = (
        2 * np.arcsinh(gap / (2 * roughness))
        + 2 * np.arcsinh(dimension * np.array(depths)).mean()
        + 1.25 * np.log((width + 8) / (crossings + 4))
        + np.log(min(len(one), len(other)))
        - (9 + 3 * np.log(roughness) + np.log(len(X)) / 2)
    )
    return strength, len(links)
