"""A picture of a neighbour graph in two dimensions, in the manner of LargeVis and UMAP."""

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.geometry.neighbours import nearest_neighbours
from covey.geometry.principal_axes import principal_axes

_COMPONENTS = 64
_NEIGHBOURS = 12
_EPOCHS = 120
_REPULSIONS = 5  # random rows that push a row away, for each neighbour that pulls it
_START_WIDTH = 4.0
_LONGEST_STEP = 4.0


def layout(X: Floats, seed: int = 0) -> Floats:
    """Coordinates (rows, 2) at which similar rows lie together, for a few thousand unit vectors.

    Only nearness has a meaning: the axes and the long distances do not.
    """
    axes = principal_axes(X, _COMPONENTS)
    scores = axes.project(X)
    positions = np.zeros((len(X), 2))
    positions[:, : scores.shape[1]] = scores[:, :2] * (_START_WIDTH / (axes.deviations[0] or 1))
    if len(X) <= _NEIGHBOURS:
        return positions
    if X.shape[1] > _COMPONENTS:  # rows that lost the most would be near to every other row
        scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), np.finfo(float).tiny)
    neighbours = nearest_neighbours(scores, _NEIGHBOURS + 1).rows[:, 1:].astype(np.int64)
    rng = np.random.default_rng(seed)
    positions += rng.normal(0, 1e-3, positions.shape)  # so that copies of a row can part
    chances = 3 / (3 + np.arange(_NEIGHBOURS))  # nearer neighbours pull more often
    for epoch in range(_EPOCHS):
        pulling = np.flatnonzero(rng.random(_NEIGHBOURS) < chances)
        pairs = np.ascontiguousarray(neighbours[:, pulling])
        strangers = rng.integers(len(X), size=len(X) + len(pulling) * _REPULSIONS)
        _descend(positions, pairs, strangers, 1 - epoch / _EPOCHS)
    return positions


@kernel
def _descend(positions: Floats, neighbours: Ints, strangers: Ints, rate: float) -> None:
    """One pass of stochastic gradient descent. Each row reads `strangers` from its own place on."""
    for place in range(neighbours.shape[1]):
        for row in range(len(positions)):
            other = neighbours[row, place]
            dx = positions[row, 0] - positions[other, 0]
            dy = positions[row, 1] - positions[other, 1]
            pull = rate / (1 + dx * dx + dy * dy)
            positions[other, 0] += pull * dx
            positions[other, 1] += pull * dy
            x, y = positions[row, 0] - pull * dx, positions[row, 1] - pull * dy
            step_x = step_y = 0.0
            for draw in range(_REPULSIONS):
                other = strangers[row + place * _REPULSIONS + draw]
                dx, dy = x - positions[other, 0], y - positions[other, 1]
                squared = dx * dx + dy * dy
                push = 2 / ((1 / _LONGEST_STEP**2 + squared) * (1 + squared))
                step_x += push * dx
                step_y += push * dy
            positions[row, 0], positions[row, 1] = x + rate * step_x, y + rate * step_y
