"""How new rows get a cluster. Each rule is a few plain arrays, so that a file can hold it."""

from dataclasses import dataclass

import numpy as np

from covey.core.arrays import NOISE, Floats, Ints
from covey.core.errors import CoveyError
from covey.methods.hdbscan import assign_hdbscan
from covey.methods.hierarchy import assign_rows
from covey.methods.kmeans import nearest_centres
from covey.methods.mixture import Mixture, likeliest

_MOST_DEVIATIONS = 1e140  # sums of their squares are still finite


@dataclass(frozen=True, eq=False)
class NearestCentre:
    """A row joins its nearest centre."""

    centres: Floats  # (k, columns)
    labels: Ints  # (k,) the cluster of each centre
    metric: str = "euclidean"

    def assign(self, points: Floats) -> Ints:
        return self.labels[nearest_centres(points, self.centres, self.metric)]


@dataclass(frozen=True, eq=False)
class NearestRow:
    """A row joins its nearest kept row, or is noise if that lies beyond the kept row's reach."""

    rows: Floats  # (kept, columns)
    labels: Ints  # (kept,) the cluster of each row, or noise
    reaches: Floats | None = None  # (kept,) or None for no limit

    def assign(self, points: Floats) -> Ints:
        if not len(self.rows):
            return np.full(len(points), NOISE)
        if self.reaches is None:
            return assign_rows(points, self.rows, self.labels)
        return assign_hdbscan(self.rows, self.labels, self.reaches, points)


@dataclass(frozen=True, eq=False)
class LikeliestComponent:
    """A row joins the component of a Gaussian mixture that makes it likeliest."""

    weights: Floats  # (k,)
    means: Floats  # (k, columns)
    whiteners: Floats  # (k, columns, axes)
    labels: Ints  # (k,) the cluster of each component

    def assign(self, points: Floats) -> Ints:
        largest = max(points.max(), -points.min(), np.abs(self.means).max())
        if float(largest) * float(np.abs(self.whiteners).max()) > _MOST_DEVIATIONS:
            raise CoveyError(
                f"A value of {largest:g}, once scaled, is too many of the model's standard "
                "deviations away to measure. Check the rows' units, and that the model is sound."
            )
        return self.labels[likeliest(points, Mixture(self.weights, self.means, self.whiteners))]


Rule = NearestCentre | NearestRow | LikeliestComponent
