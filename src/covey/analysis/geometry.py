"""Where distances are measured: among the prepared columns, or on the globe."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from covey.arrays import Floats
from covey.compute.metrics import EARTH_RADIUS_KM, embed, from_embedded, to_embedded


@dataclass(frozen=True, eq=False)
class Geometry:
    values: Floats  # prepared rows; on the globe, latitude and longitude in radians
    geo: bool

    @property
    def metric(self) -> str:
        return "haversine" if self.geo else "euclidean"

    @property
    def unit(self) -> float:
        """What the user is told of a distance of 1 by `metric`: kilometres, on the globe."""
        return EARTH_RADIUS_KM if self.geo else 1.0

    @cached_property
    def points(self) -> Floats:
        """The rows where every method can treat them as Euclidean."""
        return embed(self.values, self.metric)

    def to_user(self, distances: Any) -> Any:
        """Distances between `points`, in the user's unit."""
        return from_embedded(distances, self.metric) * self.unit if self.geo else distances

    def from_user(self, distance: float) -> float:
        return to_embedded(distance / self.unit, self.metric)


def some_rows(rows: Floats, most: int, seed: int = 0) -> Floats:
    """All the rows, or `most` of them at random."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(seed).choice(len(rows), most, replace=False))]
