"""The distances that Covey knows. Cosine and haversine become Euclidean on a unit sphere."""

from typing import Any

import numpy as np

from covey.arrays import Floats
from covey.compute.checks import check_choice
from covey.errors import CoveyError

METRICS = ("euclidean", "manhattan", "cosine", "haversine", "precomputed")
EARTH_RADIUS_KM = 6371.0088

_SYNONYMS = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


def check_metric(metric: Any) -> str:
    """One of METRICS, from any of scikit-learn's or SciPy's names for it."""
    name = check_choice(metric, "metric", (*METRICS, *_SYNONYMS))
    return _SYNONYMS.get(name, name)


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
