"""Slow, plain references for the automatic choice."""

import numpy as np


def best_jaccard(labels, others, k):
    def members(values, cluster):
        return set(np.flatnonzero(values == cluster))

    rivals = [members(others, cluster) for cluster in set(others) - {-1}]
    return [
        max((len(own & rival) / len(own | rival) for rival in rivals), default=0) if own else np.nan
        for own in (members(labels, cluster) for cluster in range(k))
    ]


def prominences(X, edges, scale):
    """For each edge of a tree in turn, how far the lesser of its two peaks rises above it."""
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    radii = np.sort(distances, axis=1)[:, scale - 1]
    regions, heights = np.arange(len(X)), []
    for one, other in edges:
        reach = max(distances[one, other], radii[one], radii[other])
        sides = [np.flatnonzero(regions == regions[end]) for end in (one, other)]
        summits = [side[radii[side].argmin()] for side in sides]
        count = min((distances[summit] <= reach * (1 + 1e-12)).sum() for summit in summits)
        heights.append(np.sqrt(count) - np.sqrt(scale) if min(map(len, sides)) >= 3 else -np.inf)
        regions[sides[1]] = regions[one]
    return np.array(heights)
