"""The distances that Covey knows. Cosine and haversine become Euclidean on a unit sphere."""

import math
from typing import Any

import numpy as np

from covey.core.arrays import Floats
from covey.core.checks import check_rows
from covey.core.errors import CoveyError
from covey.core.parameters import check_choice
from covey.core.threads import map_blocks

METRICS = ("euclidean", "manhattan", "cosine", "haversine", "precomputed")
EARTH_RADIUS_KM = 6371.0088

_NAMES = {name: name for name in METRICS} | {
    "l2": "euclidean",
    "minkowski": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
}
_MATRIX_ROUNDING = 1e-5  # as a share of the largest distance; float32 matrices need this much
_MATRIX_BLOCK = 128
_BEYOND_ANY_DISTANCE = 1e154  # and its square is still finite


def check_metric(metric: Any) -> str:
    """One of METRICS, from any of scikit-learn's or SciPy's names for it."""
    return _NAMES[check_choice(metric, "metric", _NAMES)]


def check_square(X: Any, name: str = "X") -> Floats:
    """A square matrix of distances whose diagonal is 0 but for rounding."""
    matrix = check_rows(X, name)
    if matrix.shape[0] != matrix.shape[1]:
        raise CoveyError(
            f"Precomputed distances must be a square matrix, but {name} has shape {matrix.shape}."
        )
    matrix = check_not_negative(matrix, name)
    i = matrix.diagonal().argmax()
    if matrix[i, i] > _MATRIX_ROUNDING * matrix[i].max():
        raise CoveyError(
            f"{name}[{i}, {i}] is {matrix[i, i]:g}, but a row's distance to itself is 0. "
            "If these are similarities, turn them into distances first."
        )
    return matrix


def check_distances(X: Any, name: str = "X") -> Floats:
    """A square, symmetric float64 matrix of distances, with zeros on its diagonal."""
    matrix = check_square(X, name).astype(np.float64, copy=False)

    def asymmetry(start: int, stop: int) -> float:
        return float(np.abs(matrix[start:, start:stop] - matrix[start:stop, start:].T).max())

    worst = max(map_blocks(asymmetry, len(matrix), _MATRIX_BLOCK))
    if worst == 0 and not matrix.diagonal().any():
        return matrix
    if worst > _MATRIX_ROUNDING * matrix.max():
        i, j = np.unravel_index((matrix - matrix.T).argmax(), matrix.shape)
        raise CoveyError(
            f"Precomputed distances must be symmetric, but {name}[{i}, {j}] is {matrix[i, j]:g} "
            f"and {name}[{j}, {i}] is {matrix[j, i]:g}."
        )
    mended = np.minimum(matrix, matrix.T, order="C")
    np.fill_diagonal(mended, 0)
    return mended


def check_not_negative(distances: Floats, name: str) -> Floats:
    """The distances, with 0 for any that rounding took below it, as in 1 - similarity."""
    if not distances.size or (least := distances.flat[position := distances.argmin()]) >= 0:
        return distances
    if least < -_MATRIX_ROUNDING * min(distances.max(), 1):
        place = ", ".join(map(str, np.unravel_index(position, distances.shape)))
        raise CoveyError(
            f"Negative values in data cannot be distances: {name}[{place}] is {least:g}."
        )
    return np.maximum(distances, 0)


def embed(rows: Floats, metric: str) -> Floats:
    """Points whose Euclidean distances (Manhattan, for that metric) rank as the metric's do."""
    if metric == "cosine":
        return _directions(rows.astype(np.float64, copy=False))
    if metric == "haversine":
        return _places_on_sphere(rows.astype(np.float64, copy=False))
    return rows


def from_embedded(distances: Any, metric: str) -> Any:
    """The metric's distance, from the distance between embedded points."""
    if metric == "cosine":
        return distances * distances / 2
    if metric == "haversine":
        return 2 * np.arcsin(np.minimum(distances / 2, 1))
    return distances


def to_embedded(distance: float, metric: str) -> float:
    """The distance between embedded points, from the metric's distance."""
    if metric == "cosine":
        return float(np.sqrt(2 * distance))
    if metric == "haversine":
        return float(2 * np.sin(distance / 2)) if distance < np.pi else distance
    return distance


def from_reduced(reduced: Any, metric: str) -> Any:
    """The metric's distance, from the sum over columns that a search compares."""
    if metric in ("manhattan", "precomputed"):
        return reduced
    return reduced / 2 if metric == "cosine" else from_embedded(np.sqrt(reduced), metric)


def to_reduced(distances: Any, metric: str) -> Any:
    """The inverse of `from_reduced`, but for rounding."""
    if metric == "cosine":
        return 2 * distances
    if metric == "haversine":
        return (2 * np.sin(np.minimum(distances, np.pi) / 2)) ** 2
    return distances * distances if metric == "euclidean" else distances


def reduced_radius(radius: float, metric: str) -> float:
    """The greatest reduced distance that lies within `radius`, the boundary included."""
    radius = min(radius, _BEYOND_ANY_DISTANCE)
    reduced = float(to_reduced(radius, metric))
    if metric == "euclidean":
        while math.sqrt(following := math.nextafter(reduced, math.inf)) <= radius:
            reduced = following
    elif metric in ("cosine", "haversine"):
        # Each coordinate on the unit sphere was rounded, which moves a chord by this much.
        reduced = (math.sqrt(reduced) + 2.0**-50) ** 2
    return reduced


def _directions(rows: Floats) -> Floats:
    # A row of zeros has no direction. An axis of its own puts it 1 from every other row.
    largest = np.abs(rows).max(axis=1, keepdims=True)
    points = np.hstack([rows / np.where(largest > 0, largest, 1), largest == 0])
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _places_on_sphere(rows: Floats) -> Floats:
    if rows.shape[1] != 2:
        raise CoveyError(f"haversine takes 2 columns, latitude and longitude, not {rows.shape[1]}.")
    latitude, longitude = rows.T
    for name, angles, limit in (("latitude", latitude, 0.5), ("longitude", longitude, 2)):
        if abs(worst := angles[np.abs(angles).argmax()]) > limit * np.pi * (1 + 1e-6):
            raise CoveyError(
                f"haversine takes radians, but a {name} of {worst:g} can only be degrees. "
                "Pass np.radians(X), latitude first."
            )
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
