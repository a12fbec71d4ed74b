"""How new rows get a cluster. Each rule is a few plain arrays, so that a file can hold it."""

from dataclasses import dataclass

import numpy as np

from covey.arrays import NOISE, Floats, Ints


@dataclass(frozen=True, eq=False)
class NearestCentre:
    """A row joins its nearest centre."""

    centres: Floats  # (k, columns)
    labels: Ints  # (k,) the cluster of each centre
    metric: str = "euclidean"

    def assign(self, points: Floats) -> Ints:
        from covey.methods.kmeans import nearest_centres

        return self.labels[nearest_centres(points, self.centres, self.metric)]


@dataclass(frozen=True, eq=False)
class NearestRow:
    """A row joins its nearest kept row, or is noise if that lies further off than `reach`."""

    rows: Floats  # (kept, columns)
    labels: Ints  # (kept,) the cluster of each row, or noise
    reach: float = np.inf

    def assign(self, points: Floats) -> Ints:
        from covey.compute.neighbours import nearest

        distances, positions = nearest(self.rows, points)
        return np.where(distances <= self.reach, self.labels[positions], NOISE)


@dataclass(frozen=True, eq=False)
class LikeliestComponent:
    """A row joins the component of a Gaussian mixture that makes it likeliest."""

    weights: Floats  # (k,)
    means: Floats  # (k, columns)
    whiteners: Floats  # (k, columns, columns)
    labels: Ints  # (k,) the cluster of each component

    def assign(self, points: Floats) -> Ints:
        from covey.methods.mixture import Mixture, likeliest

        return self.labels[likeliest(points, Mixture(self.weights, self.means, self.whiteners))]


Rule = NearestCentre | NearestRow | LikeliestComponent
