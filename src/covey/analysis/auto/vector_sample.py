"""The sample of vectors that the graph is built on, and the space in which they are compared."""

from dataclasses import dataclass

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.threads import map_blocks
from covey.geometry.principal_axes import principal_axes
from covey.prepare.vectors import unit_rows

_COMPONENTS = 128
# With fewer effective dimensions than this, a row's distance from the mean is information.
_MANY_DIMENSIONS = 10
# A vector counts once, unless it is as common as a whole cluster, like the answer "none".
_COMMON_COPIES, _COMMON_SHARE = 10, 0.005
_MATCHING_STEPS = 8
_BLOCK_VALUES = 2**18


def draw_distinct(points: Floats, size: int, rng: np.random.Generator) -> Ints:
    """The positions of about `size` different rows, in random order.

    The rows are ordered by a hash of their values, so their order in `points` does not matter.
    """
    multipliers = rng.integers(2**64, size=points.shape[1], dtype=np.uint64) | np.uint64(1)

    def hash_rows(start: int, stop: int) -> np.ndarray:
        bits = (points[start:stop].astype(np.float32) + np.float32(0)).view(np.uint32)  # no -0.0
        # Without the shift, rows that differ only in their signs would often share a hash.
        return np.einsum("rc,c->r", bits ^ (bits >> 16), multipliers)

    hashes = np.concatenate(
        map_blocks(hash_rows, len(points), _BLOCK_VALUES // points.shape[1] + 1)
    )
    _, rows, copies = np.unique(hashes, return_index=True, return_counts=True)
    is_common = copies >= max(_COMMON_COPIES, _COMMON_SHARE * len(points))
    return np.concatenate([rows[~is_common][:size], rows[is_common].repeat(_COMMON_COPIES)])


@dataclass(frozen=True, eq=False)
class VectorSpace:
    """The leading principal components of the vectors.

    In many dimensions, rows that lie near the mean become every row's neighbours ("hubs"). There,
    rows are compared by their direction from the mean.
    """

    origin: Floats  # (columns,)
    directions: Floats  # (columns, components)
    deviations: Floats  # (components,)
    is_spherical: bool

    @classmethod
    def fit(cls, rows: Floats) -> "VectorSpace":
        axes = principal_axes(rows, _COMPONENTS)
        is_spherical = axes.shares.sum() ** 2 > _MANY_DIMENSIONS * (axes.shares**2).sum()
        return cls(axes.origin, axes.directions, axes.deviations, bool(is_spherical))

    @property
    def radius(self) -> float:
        """The root mean square distance of the rows from their mean. It is the unit of length."""
        return float(np.linalg.norm(self.deviations)) or 1.0

    def project(self, rows: Floats) -> Floats:
        centred = (rows - self.origin.astype(rows.dtype)).astype(np.float32, copy=False)
        return self.normalise(centred @ (self.directions / self.radius).astype(np.float32))

    def normalise(self, coordinates: Floats) -> Floats:
        """Give the rows length 1 if the space is spherical. They are changed in place."""
        if self.is_spherical:
            unit_rows(coordinates)
        return coordinates

    def restore(self, centres: Floats) -> Floats:
        """Normalised centres in the rows' own columns. Each row keeps its nearest centre."""
        return self.origin + self.radius * (centres @ self.directions.T)

    def draw_gaussian(self, count: int, rng: np.random.Generator) -> Floats:
        """Coordinates of one Gaussian cloud that has the rows' mean and covariance at length 1.

        Scaling a long cloud to length 1 crowds its rows at the two ends, which resembles clusters.
        So the cloud is adjusted until its moments match after that scaling.
        """
        draws = rng.standard_normal((count, len(self.deviations)))
        target = self.origin @ self.directions
        other_squares = max(1 - target @ target - self.deviations @ self.deviations, 1e-12)
        mean, deviations = target, self.deviations
        for _ in range(_MATCHING_STEPS):
            rows = mean + deviations * draws
            rows /= np.sqrt(np.einsum("rc,rc->r", rows, rows) + other_squares)[:, None]
            mean = mean + target - rows.mean(axis=0)
            deviations = deviations * self.deviations / np.maximum(rows.std(axis=0), 1e-12)
        return self.normalise(((rows - target) / self.radius).astype(np.float32))
