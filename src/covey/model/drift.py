"""Whether new rows are like the ones that were clustered: one by one, and as a batch."""

from dataclasses import dataclass

import numpy as np

from covey.core.arrays import Floats, Ints, Mask
from covey.core.errors import collect_warnings
from covey.core.threads import map_blocks
from covey.core.words import amount, count, percent, short
from covey.geometry.neighbours import nearest_neighbours
from covey.measures.members import Members
from covey.methods.kmeans import kmeans
from covey.model.rules import Rule
from covey.model.space import lengths, some_rows
from covey.prepare.feature_info import FeatureInfo
from covey.prepare.preparation import Preparation

_EDGE_QUANTILE = 0.99
_MARGIN = 1.5
_FEW_ROWS = 20
_LANDMARK_ROWS, _ROWS_PER_LANDMARK = 3000, 8
LEAST_AVERAGED = 3  # rows behind any average that a model saves, so that it gives none away
_LANDMARK_MARGIN = 2  # times the greatest distance from a clustered row to its nearest landmark
_MOST_LANDMARK_COLUMNS = 12  # in more, that margin is wider than the clusters' own radii
_MANY_FAR, _FEW_FAR = 0.1, 3  # as a share of a batch, and as a count

_PROBABILITIES = np.linspace(0.05, 0.95, 19)
DRIFT_ROWS = 10_000
_LEAST_SHIFT = 0.2  # in the share of rows below some value: about half a standard deviation
_CRITICAL_VALUE = 1.5  # of the Kolmogorov-Smirnov test, which allows for a small batch
_MOST_NAMED = 3
_BLOCK_VALUES = 2**19


@dataclass(frozen=True, eq=False)
class Extent:
    """A ball round each cluster. A row outside them all is far."""

    centres: Floats  # (k, columns)
    radii: Floats  # (k,)
    noise: float = 0.0  # the share of rows in no cluster, which is the expected share of far rows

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
    """Averages of small groups of rows. They trace a ring or a coastline, which a ball cannot."""

    rows: Floats  # (landmarks, columns); none for clusters that are round
    reach: float  # a row further than this from them all is far

    @classmethod
    def of(cls, rule: Rule, points: Floats, labels: Ints) -> "Landmarks":
        none = cls(np.empty((0, points.shape[1])), 0.0)
        if not rule.follows_shapes or points.shape[1] > _MOST_LANDMARK_COLUMNS:
            return none
        members = Members.of(labels, int(labels.max()) + 1)
        if members.count < _ROWS_PER_LANDMARK * _FEW_ROWS:
            return none
        drawn = members.draw(members.shares(_LANDMARK_ROWS, _FEW_ROWS), np.random.default_rng(0))
        rows = points[drawn.positions]
        with collect_warnings():  # such as that few rows are distinct
            groups = kmeans(rows, len(rows) // _ROWS_PER_LANDMARK, local_search=False, max_iter=5)
        averages = groups.centres[groups.sizes >= LEAST_AVERAGED].astype(np.float64)
        farthest = nearest_neighbours(averages, 1, rows).distances.max()
        return cls(averages, _LANDMARK_MARGIN * float(farthest)) if farthest else none

    def are_far_from(self, points: Floats) -> Mask:
        if not len(self.rows):
            return np.zeros(len(points), bool)
        return nearest_neighbours(self.rows, 1, points).distances[:, 0] > self.reach


@dataclass(frozen=True)
class Drift:
    # For each column, the greatest change in the share of rows below any value, from 0 to 1.
    shifts: dict[str, float]
    columns: list[str]  # those that have shifted by more than chance explains, worst first
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Marginals:
    """How each prepared column was distributed."""

    quantiles: Floats  # (probabilities, columns)
    shares: Floats  # of rows at or below each quantile, which ties can raise
    rows: int  # how many these were measured on

    @classmethod
    def of(cls, values: Floats) -> "Marginals":
        rows = some_rows(np.arange(len(values)), DRIFT_ROWS)

        def of_columns(first: int, last: int) -> tuple[Floats, Floats]:
            ordered = _sorted_columns(values[rows, first:last])
            quantiles = ordered[(_PROBABILITIES * len(rows)).astype(np.int64)]
            return quantiles, _shares_below(ordered, quantiles)

        blocks = map_blocks(of_columns, values.shape[1], 1 + _BLOCK_VALUES // len(rows))
        quantiles, shares = map(np.hstack, zip(*blocks, strict=True))
        return cls(quantiles, shares, len(rows))

    def drift(self, values: Floats, preparation: Preparation) -> Drift:
        """`values` are a sample of the batch, prepared but not clipped."""
        if not len(values):
            return Drift({}, [], [])
        ordered, features = _sorted_columns(values), FeatureInfo.of(preparation)
        shifts = np.abs(_shares_below(ordered, self.quantiles) - self.shares).max(axis=0)
        worst: dict[str, int] = {}  # each column's most shifted feature
        for feature in np.argsort(-shifts, kind="stable").tolist():
            worst.setdefault(features.names[features.columns[feature]], feature)
        limit = _LEAST_SHIFT + _CRITICAL_VALUE * np.sqrt(1 / len(ordered) + 1 / self.rows)
        drifted = [name for name, feature in worst.items() if shifts[feature] > limit]
        by_column = {name: float(shifts[worst[name]]) for name in features.names}
        if not drifted:
            return Drift(by_column, [], [])
        medians = [self.quantiles[len(self.quantiles) // 2], ordered[len(ordered) // 2]]
        then, now = preparation.to_original(np.stack(medians))
        is_plain = is_plain_number(features)
        changes = [
            f"{short(name)!r}"
            + (f" (median {amount(now[f])}, was {amount(then[f])})" if is_plain[f] else "")
            for name, f in list(worst.items())[: min(len(drifted), _MOST_NAMED)]
        ]
        more = f" and {len(drifted) - _MOST_NAMED} more" if len(drifted) > _MOST_NAMED else ""
        warning = (
            f"These rows have drifted from the ones that were clustered, in {', '.join(changes)}"
            f"{more}. Check the units, or analyse them afresh."
        )
        return Drift(by_column, drifted, [warning])


def is_plain_number(features: FeatureInfo) -> Mask:
    """The features that are neither a category's indicator nor a vector's component."""
    return ~features.is_indicator & (np.bincount(features.columns) == 1)[features.columns]


def far_row_warnings(far: int, total: int, usual_share: float) -> list[str]:
    message = f"{count(far, 'row')} of {total:,} {'is' if far == 1 else 'are'} far from"
    if far > max(_FEW_FAR, (_MANY_FAR + usual_share) * total):
        return [
            f"{message} every cluster ({percent(far / total)}), so the batch as a whole has "
            "drifted. Check its units, or analyse it afresh."
        ]
    return [f"{message} every cluster."] if far else []


def _sorted_columns(values: Floats) -> Floats:
    """Each column is contiguous, which makes sorting and searching it quicker."""
    ordered = np.array(values, order="F")
    ordered.sort(axis=0)
    return ordered


def _shares_below(ordered: Floats, limits: Floats) -> Floats:
    counts = [own.searchsorted(at, "right") for own, at in zip(ordered.T, limits.T, strict=True)]
    return np.array(counts).T / len(ordered)
