"""Where distances are measured: among the prepared columns, or on the globe."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl

from covey.core.arrays import NOISE, Floats, Ints
from covey.core.locks import cached_property
from covey.core.threads import map_blocks
from covey.geometry.metrics import EARTH_RADIUS_KM, embed, from_embedded, to_embedded

Rows = TypeVar("Rows", np.ndarray, pl.DataFrame)

_BLOCK_VALUES = 2**17


@dataclass(frozen=True, eq=False)
class Space:
    values: Floats  # prepared rows; on the globe, latitude and longitude in radians
    metric: str

    @property
    def is_globe(self) -> bool:
        return self.metric == "haversine"

    @property
    def unit(self) -> float:
        """What the user is told of a distance of 1 by `metric`: kilometres, on the globe."""
        return EARTH_RADIUS_KM if self.is_globe else 1.0

    @cached_property
    def points(self) -> Floats:
        """The rows where every method can treat them as Euclidean."""
        return embed(self.values, self.metric)

    def to_user(self, distances: Any) -> Any:
        """Distances between `points`, in the user's unit."""
        return from_embedded(distances, self.metric) * self.unit if self.is_globe else distances

    def from_user(self, distance: float) -> float:
        return to_embedded(distance / self.unit, self.metric)


def lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def centre_distances(points: Floats, labels: Ints, centres: Floats) -> Floats:
    """Each row's distance from its own cluster's centre. Noise gets NaN."""
    distances = np.empty(len(points))
    own = np.vstack([centres, np.full(points.shape[1], np.nan)])  # noise reads the last

    def measure(start: int, stop: int) -> None:
        distances[start:stop] = lengths(points[start:stop] - own.take(labels[start:stop], axis=0))

    map_blocks(measure, len(points), 1 + _BLOCK_VALUES // points.shape[1])
    return distances


def cluster_means(rows: Floats, labels: Ints) -> Floats:
    """The mean row of each cluster number, or NaN for a number that no row has."""
    bins = labels - NOISE
    sums = np.column_stack([np.bincount(bins, column) for column in rows.T])
    with np.errstate(invalid="ignore"):
        return (sums / np.bincount(bins)[:, None])[1:]


def some_rows(rows: Rows, most: int, seed: int = 0) -> Rows:
    """All the rows, or `most` of them at random."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(seed).choice(len(rows), most, replace=False))]
