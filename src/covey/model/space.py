"""Where distances are measured: among the prepared columns, or on the globe."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl

from covey.core.arrays import NOISE, Floats, Ints
from covey.core.locks import cached_property
from covey.geometry.metrics import EARTH_RADIUS_KM, embed, from_embedded, to_embedded
from covey.geometry.moments import own_centre_distances
from covey.geometry.principal_axes import Centred
from covey.measures.members import Members

Rows = TypeVar("Rows", np.ndarray, pl.DataFrame)

_ON_UNIT_SPHERE = ("haversine", "cosine")
_BLOCK_VALUES = 2**20
_MOST_FACTORED_ROWS = 2000  # the work grows with the square of the rows
_RIDGE = 1e-10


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

    @property
    def point_metric(self) -> str:
        """The metric between `points` that ranks rows as `metric` does."""
        return "euclidean" if self.metric in _ON_UNIT_SPHERE else self.metric

    @cached_property
    def points(self) -> Floats:
        """What the methods see. For the cosine metric, the rows already have unit length."""
        return embed(self.values, self.metric) if self.is_globe else self.values

    def to_user(self, distances: Any) -> Any:
        """Distances by `point_metric`, as distances by `metric` in the user's unit."""
        if self.metric not in _ON_UNIT_SPHERE:
            return distances
        return from_embedded(distances, self.metric) * self.unit

    def from_user(self, distance: float) -> float:
        if self.metric not in _ON_UNIT_SPHERE:
            return distance
        return to_embedded(distance / self.unit, self.metric)

    def centre_distance_to_user(self, distances: Floats) -> Floats:
        """A distance to a centre is Euclidean whatever the metric, but in km on the globe."""
        return self.to_user(distances) if self.is_globe else distances


def lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def centre_distances(points: Floats, labels: Ints, centres: Floats) -> Floats:
    """Each row's distance from its own cluster's centre. Noise gets NaN."""
    distances = own_centre_distances(points, labels, centres)
    distances[labels == NOISE] = np.nan
    return distances


def cluster_means(rows: Floats, labels: Ints, weights: Floats | None = None) -> Floats:
    """The mean row of each cluster number, or NaN for a number that no row has."""
    members = Members.of(labels, int(labels.max()) + 1)
    means = np.full((len(members.sizes), rows.shape[1]), np.nan)
    step = 1 + _BLOCK_VALUES // rows.shape[1]
    for cluster in np.flatnonzero(members.sizes).tolist():
        own = members[cluster]
        shares = np.ones(len(own)) if weights is None else weights[own]
        blocks = (slice(start, start + step) for start in range(0, len(own), step))
        means[cluster] = sum(np.einsum("i,ij", shares[b], rows[own[b]]) for b in blocks)
        means[cluster] /= shares.sum()
    return means


def in_fewer_columns(points: Floats) -> Floats:
    """Few rows with very many columns, as points at the same distances with a column for each row.

    These are the Cholesky factor of the rows' inner products. Any other table comes back as it is.
    """
    rows, columns = points.shape
    if rows > min(_MOST_FACTORED_ROWS, columns // 2) or points.size <= _BLOCK_VALUES:
        return points
    centred = Centred.of(points)
    products = centred.gram()
    # Centred rows are linearly dependent, but only a positive definite matrix has this factor.
    products[np.diag_indices(rows)] += _RIDGE * products.diagonal() + _RIDGE**4
    return centred.unit * np.linalg.cholesky(products)


def some_rows(rows: Rows, most: int, seed: int = 0) -> Rows:
    """All the rows, or `most` of them at random."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(seed).choice(len(rows), most, replace=False))]
