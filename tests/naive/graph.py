import numpy as np


def modularity(weights, labels, resolution):
    """Of a dense symmetric matrix, straight from the definition."""
    degrees = weights.sum(axis=1)
    excess = weights - resolution * np.outer(degrees, degrees) / degrees.sum()
    return excess[labels[:, None] == labels].sum() / degrees.sum()
