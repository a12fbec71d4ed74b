"""A picture of a neighbour graph in two dimensions, in the manner of LargeVis and UMAP."""

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.geometry.neighbours import nearest_neighbours
from covey.geometry.principal_axes import principal_axes

_COMPONENTS = 64
_NEIGHBOURS = 12
_EPOCHS = 120
_NEGATIVE_SAMPLES = 5  # random rows that repel a row, for each neighbour that attracts it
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
    if X.shape[1] > _COMPONENTS:  # or rows that the axes capture poorly would be near all others
        scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), np.finfo(float).tiny)
    neighbours = nearest_neighbours(scores, _NEIGHBOURS + 1).rows[:, 1:].astype(np.int64)
    rng = np.random.default_rng(seed)
    positions += rng.normal(0, 1e-3, positions.shape)  # so that duplicate rows can move apart
    chances = 3 / (3 + np.arange(_NEIGHBOURS))  # nearer neighbours pull more often
    for epoch in range(_EPOCHS):
        pulling = np.flatnonzero(rng.random(_NEIGHBOURS) < chances)
        pairs = np.ascontiguousarray(neighbours[:, pulling])
        negatives = rng.integers(len(X), size=len(X) + len(pulling) * _NEGATIVE_SAMPLES)
        _descend(positions, pairs, negatives, 1 - epoch / _EPOCHS)
    return positions


@kernel
def _descend(positions: Floats, neighbours: Ints, negatives: Ints, rate: float) -> None:
    """One epoch of stochastic gradient descent.

    `negatives` are random rows. Each row reads its own from a different offset, so that one draw
    serves them all.
    """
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
            for draw in range(_NEGATIVE_SAMPLES):
                other = negatives[row + place * _NEGATIVE_SAMPLES + draw]
                dx, dy = x - positions[other, 0], y - positions[other, 1]
                squared = dx * dx + dy * dy
                push = 2 / ((1 / _LONGEST_STEP**2 + squared) * (1 + squared))
                step_x += push * dx
                step_y += push * dy
            positions[row, 0], positions[row, 1] = x + rate * step_x, y + rate * step_y
