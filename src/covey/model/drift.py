"""Whether new rows are like the ones that were clustered: one by one, and as a batch."""

from dataclasses import dataclass

import numpy as np

from covey.analysis.clustering import Clustering
from covey.core.arrays import Floats, Ints, Mask
from covey.core.words import amount, short
from covey.geometry.neighbours import nearest_neighbours
from covey.measures.members import Members
from covey.model.rules import NearestRow
from covey.model.space import lengths, some_rows
from covey.prepare.preparation import Preparation

_EDGE_QUANTILE = 0.99
_MARGIN = 1.5
_FEW_ROWS = 20
_LANDMARKS = 2000
_LANDMARK_MARGIN = 3  # times the widest gap between a landmark and the next

_LEVELS = np.linspace(0.05, 0.95, 19)
DRIFT_ROWS = 10_000
_LEAST_SHIFT = 0.2  # in the share of rows below some value: about half a standard deviation
_CHANCE = 1.5  # Kolmogorov and Smirnov's critical value, which makes room for small batches
_MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class Extent:
    """A ball round each cluster. A row outside them all is far."""

    centres: Floats  # (k, columns)
    radii: Floats  # (k,)
    noise: float = 0.0  # the share of rows in no cluster, which could be far with nothing amiss

    @classmethod
    def of(cls, centres: Floats, labels: Ints, distances: Floats) -> "Extent":
        members = Members.of(labels, len(centres))
        ranks = np.ceil((members.sizes - 1) * _EDGE_QUANTILE).astype(np.int64).tolist()
        edges = np.array(
            [np.partition(distances[members[c]], rank)[rank] for c, rank in enumerate(ranks)]
        )
        # A few rows say little of how far their cluster reaches, so it borrows from the rest.
        usual = edges @ members.sizes / max(len(members.positions), 1)
        radii = _MARGIN * np.maximum(edges, usual * (members.sizes < _FEW_ROWS))
        return cls(centres, radii, 1 - len(members.positions) / len(labels))

    def are_far_from(self, points: Floats, labels: Ints, distances: Floats) -> Mask:
        """`distances`, to each row's own centre, settle most rows."""
        far = np.zeros(len(points), bool)
        if len(self.centres):
            outside = np.flatnonzero(~(distances <= self.radii[labels]))  # NaN for noise
            for centre, radius in zip(self.centres, self.radii, strict=True):
                outside = outside[lengths(points[outside] - centre) > radius]
            far[outside] = True
        return far


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Rows from every cluster. They trace a ring or a coastline, which a ball cannot."""

    rows: Floats  # (landmarks, columns); none for clusters that are round
    reach: float  # a row further than this from them all is far

    @classmethod
    def of(cls, points: Floats, clustering: Clustering) -> "Landmarks":
        if isinstance(clustering.rule, NearestRow) and clustering.k:
            members = Members.of(clustering.labels, clustering.k)
            sizes = members.shares(_LANDMARKS, _FEW_ROWS)
            drawn = members.draw(sizes, np.random.default_rng(0))
            if len(rows := np.unique(points[drawn.positions], axis=0)) >= _FEW_ROWS:
                widest = nearest_neighbours(rows, 2).distances[:, 1].max()
                return cls(rows, _LANDMARK_MARGIN * float(widest))
        return cls(np.empty((0, points.shape[1])), 0.0)

    def are_far_from(self, points: Floats) -> Mask:
        if not len(self.rows):
            return np.zeros(len(points), bool)
        return nearest_neighbours(self.rows, 1, points).distances[:, 0] > self.reach


@dataclass(frozen=True, eq=False)
class Marginals:
    """How each prepared column was distributed."""

    quantiles: Floats  # (levels, columns)
    shares: Floats  # (levels, columns) of rows at or below each quantile, which ties can raise
    rows: int  # how many these were measured on

    @classmethod
    def of(cls, values: Floats) -> "Marginals":
        ordered = np.sort(some_rows(values, DRIFT_ROWS), axis=0)
        quantiles = ordered[(_LEVELS * len(ordered)).astype(np.int64)]
        return cls(quantiles, _shares_below(ordered, quantiles), len(ordered))

    def drift(self, values: Floats, preparation: Preparation) -> list[str]:
        """A warning that names the columns which have shifted by more than chance explains.

        `values` are a sample of the batch, prepared but not clipped.
        """
        if not len(values):
            return []
        ordered = np.sort(values, axis=0)
        shifts = np.abs(_shares_below(ordered, self.quantiles) - self.shares)
        limit = _LEAST_SHIFT + _CHANCE * np.sqrt(1 / len(ordered) + 1 / self.rows)
        worst = shifts.max(axis=0)
        drifted = np.argsort(-worst, kind="stable")[: np.count_nonzero(worst > limit)]
        if not len(drifted):
            return []
        middle = len(self.quantiles) // 2
        then, now = preparation.to_original(
            np.stack([self.quantiles[middle], ordered[len(ordered) // 2]])
        )
        changes = [
            f"{short(preparation.feature_names[column])!r} (median {amount(now[column])}, "
            f"was {amount(then[column])})"
            for column in drifted[:_MOST_NAMED]
        ]
        more = f" and {len(drifted) - _MOST_NAMED} more" if len(drifted) > _MOST_NAMED else ""
        return [
            f"These rows have drifted from the ones that were clustered, in {', '.join(changes)}"
            f"{more}. Check the units, or analyse them afresh."
        ]


def _shares_below(ordered: Floats, limits: Floats) -> Floats:
    counts = [np.searchsorted(*pair, "right") for pair in zip(ordered.T, limits.T, strict=True)]
    return np.column_stack(counts) / len(ordered)
