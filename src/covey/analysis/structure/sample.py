"""The rows that the search for groups looks at: few enough, and with rounding undone."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.threads import map_blocks
from covey.geometry.neighbours import nearest_neighbours
from covey.geometry.union_find import connected_groups
from covey.methods.kmeans import nearest_centres

_SAMPLE_VALUES = 30_000
_LEAST_ROWS, _MOST_ROWS = 2500, 10_000
_MOST_COLUMNS = 64
_LANDMARKS = 48
_FARTHEST_ROWS = 400
_FAR_SHARE = 0.02
_LEAST_ISLAND_ROWS, _MOST_ISLAND_ROWS = 10, 50
_BLOCK_VALUES = 2**18


class Sample(NamedTuple):
    positions: Ints  # ascending, among all the rows
    rows: Floats
    smoothed: Floats  # the same rows, each tied value spread over what would round to it
    origin: Floats
    basis: Floats | None  # a wide table's rows are (row - origin) @ basis


def draw_sample(X: Floats, rng: np.random.Generator) -> Sample:
    """A small table whole, or random rows of a large one plus rows of its small, far clusters."""
    size = int(np.clip(_SAMPLE_VALUES // X.shape[1], _LEAST_ROWS, _MOST_ROWS))
    positions = np.arange(len(X))
    if len(X) > size:
        positions = rng.choice(len(X), size, replace=False)
        positions = np.union1d(positions, _island_rows(X, positions, rng))
    rows = X[positions]
    smoothed, origin = unround(rows, rng), rows.mean(axis=0)
    if X.shape[1] <= _MOST_COLUMNS:
        return Sample(positions, rows, smoothed, origin, None)
    basis = _widest_directions(rows - origin, rng)
    return Sample(positions, (rows - origin) @ basis, (smoothed - origin) @ basis, origin, basis)


def unround(X: Floats, rng: np.random.Generator) -> Floats:
    """Spread tied values over what would round to them, or every integer would be a cluster."""
    smoothed = X.copy()
    for column in smoothed.T:
        values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        if not 1 < len(values) < len(column):
            continue
        below, above = _rounding_intervals(values)
        column += rng.uniform(-below[codes], above[codes]) * (counts[codes] > 1)
    return smoothed


def _rounding_intervals(values: Floats) -> tuple[Floats, Floats]:
    """How far each of a column's distinct values reaches below and above.

    A step over twice as wide as those beside it is a gap rather than rounding, and stays open.
    """
    steps = np.diff(values)
    if len(steps) > 1:
        beside = np.pad(steps, 1)
        steps = np.minimum(steps, 2 * np.maximum(beside[:-2], beside[2:]))
    halves = np.pad(steps, 1, mode="edge") / 2
    return halves[:-1], halves[1:]


def _widest_directions(centred: Floats, rng: np.random.Generator) -> Floats:
    """Orthonormal directions that span most of the spread, by a few rounds of power iteration."""
    centred = centred / (np.abs(centred).max() or 1)
    basis = rng.standard_normal((centred.shape[1], _MOST_COLUMNS))
    for _ in range(3):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    return basis


def _island_rows(X: Floats, drawn: Ints, rng: np.random.Generator) -> Ints:
    """Rows of small clusters that lie apart from everything else.

    Adding every far row would pile them up in the tails, where they would pass for clusters.
    """
    remoteness = _remoteness(X, X[drawn])
    count = max(int(_FAR_SHARE * len(X)), _FARTHEST_ROWS)
    far = np.flatnonzero(remoteness >= np.partition(remoteness, -count)[-count])
    far = far[np.argsort(-remoteness[far], kind="stable")[:count]]
    far = far[rng.random(count) * np.arange(count) < _FARTHEST_ROWS]  # thinned by rank
    points = np.concatenate([X[far], X[drawn[remoteness[drawn] < remoteness[far[-1]]]]])

    nearest = nearest_neighbours(points, _LEAST_ISLAND_ROWS, points[: len(far)]).rows
    links = np.column_stack([np.arange(len(far)).repeat(_LEAST_ISLAND_ROWS), nearest.ravel()])
    groups = connected_groups(links, len(points))
    islands = [np.empty(0, np.int64)]
    for group in np.setdiff1d(groups[: len(far)], groups[len(far) :]):
        inside = groups == group
        distances = np.linalg.norm(points - points[inside].mean(axis=0), axis=1)
        if distances[~inside].min(initial=np.inf) > 2 * np.quantile(distances[inside], 0.9):
            islands.append(rng.permutation(far[inside[: len(far)]])[:_MOST_ISLAND_ROWS])
    return np.concatenate(islands)


def _remoteness(X: Floats, drawn: Floats) -> Floats:
    """Each row's squared distance to the nearest of a few random rows that have company."""
    landmarks = drawn[:_LANDMARKS]
    company = np.bincount(nearest_centres(drawn, landmarks), minlength=_LANDMARKS)
    landmarks = landmarks[company >= len(drawn) / _LANDMARKS / 4]
    remoteness = np.empty(len(X))

    def measure(start: int, stop: int) -> None:
        offsets = X[start:stop] - landmarks.take(nearest_centres(X[start:stop], landmarks), axis=0)
        remoteness[start:stop] = np.einsum("rc,rc->r", offsets, offsets)

    map_blocks(measure, len(X), _BLOCK_VALUES // X.shape[1] + 1)
    return remoteness
