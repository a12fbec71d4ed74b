"""Fills missing values from the most similar of a few dozen small groups of rows.

A median would put every incomplete row in the middle of its column, where such rows then look like
a cluster. Only the groups' averages are kept, so a saved model holds no row of the data.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.core.arrays import Floats, Ints, Mask
from covey.core.kernel import kernel

MAX_GROUPS = 32
_SORTED_COLUMNS = 32
_MIN_AVERAGED = 3  # a saved average rests on at least this many values
_SAMPLE_ROWS, _MIN_SAMPLE_ROWS, _SAMPLE_CELLS = 4000, 128, 1_000_000
_POWER_ITERATIONS = 4
_REFINEMENTS = 3
_MANY_COLUMNS = 50


@dataclass(frozen=True, eq=False)
class RowSample:
    """The distinct rows whose contents have the least hashes, and how often each occurs.

    It is therefore the same in any order of rows and columns, and however a table is partitioned.
    """

    rows: pl.DataFrame
    hashes: Ints  # ascending
    counts: Ints

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "RowSample":
        return cls._least(rows, _row_hashes(rows), np.ones(rows.height))

    @classmethod
    def merged(cls, parts: list["RowSample"]) -> "RowSample":
        rows = pl.concat([part.rows for part in parts], how="vertical_relaxed")
        hashes = np.concatenate([part.hashes for part in parts])
        return cls._least(rows, hashes, np.concatenate([part.counts for part in parts]))

    @classmethod
    def _least(cls, rows: pl.DataFrame, hashes: Ints, counts: Floats) -> "RowSample":
        ordered = np.sort(hashes)
        least = np.r_[ordered[:1], ordered[1:][ordered[1:] > ordered[:-1]][: _size(rows) - 1]]
        chosen = np.flatnonzero(hashes <= least.max(initial=0))
        places, positions = least.searchsorted(hashes[chosen]), np.empty(len(least), np.int64)
        positions[places] = chosen
        return cls(rows[positions], least, np.bincount(places, counts[chosen]).astype(np.int64))

    def with_repeats(self) -> pl.DataFrame:
        """The rows, each repeated in proportion to its count."""
        repeats = np.ceil(self.counts * min(1, _size(self.rows) / self.counts.sum()))
        order = content_order(self.rows)
        return self.rows[np.repeat(order, repeats[order].astype(np.int64))]


def content_order(rows: pl.DataFrame) -> Ints:
    """Positions that sort the rows alike in any order of rows and columns.

    Hashes only break ties, since they differ between versions of Polars.
    """
    keys = [*rows[sorted(rows.columns)[:_SORTED_COLUMNS]], pl.Series(_row_hashes(rows))]
    named = pl.DataFrame({str(place): key for place, key in enumerate(keys)})
    return named.select(pl.arg_sort_by(named.columns)).to_series().to_numpy()


def _row_hashes(rows: pl.DataFrame) -> Ints:
    """The same in any order of the columns, and whether or not whole numbers are held as floats."""
    floats = rows[sorted(rows.columns)].cast({pl.Int64: pl.Float64, pl.Int8: pl.Float64})
    return floats.hash_rows().to_numpy()


def _size(rows: pl.DataFrame) -> int:
    return int(np.clip(_SAMPLE_CELLS // rows.width, _MIN_SAMPLE_ROWS, _SAMPLE_ROWS))


@dataclass(frozen=True, eq=False)
class Columns:
    """What is known of each column of the scaled rows."""

    owners: Ints  # ascending: the table's column that it comes from, and is missing along with
    weights: Floats
    medians: Floats
    is_indicator: Mask


@dataclass(frozen=True, eq=False)
class FillGroups:
    centres: Floats  # (groups, columns), by which a row finds its group
    # (groups, columns): the typical value of the rows that the other columns lead to that group.
    # A centre's own value would be arbitrary in a column that the others say nothing of.
    values: Floats

    def fill(self, rows: Floats, weights: Floats) -> Floats:
        """Each row with its NaNs filled from the group that is nearest on its other columns."""
        return np.where(np.isnan(rows), self.values[_nearest(rows, self.centres, weights)], rows)

    def fill_at_random(
        self, rows: Floats, donors: Floats, columns: Columns, draw: Callable[[int], Floats]
    ) -> Floats:
        """As `fill`, but each value is that of a random donor that would be led to the same group.

        Typical values lie on a few planes, which a search for clusters would find. These values
        are spread as real ones are. `draw(owner)` gives a uniform number for each row.
        """
        groups, donors = _nearest(rows, self.centres, columns.weights), _fuller(donors, columns)
        filled = np.where(np.isnan(rows), self.values[groups], rows)
        led_to = _groups_by_other_columns(donors, self.centres, columns)
        edges = columns.owners.searchsorted(np.arange(columns.owners[-1] + 2))
        for owner in np.flatnonzero(np.isnan(rows[:, edges[:-1]]).any(axis=0)).tolist():
            first, stop = edges[owner : owner + 2]
            pool = np.flatnonzero(~np.isnan(donors[:, first]))
            pool = pool[led_to[pool, first].argsort(kind="stable")]
            sizes = np.bincount(led_to[pool, first], minlength=len(self.centres))
            lacking = np.flatnonzero(np.isnan(rows[:, first]) & (sizes[groups] > 0))
            own = groups[lacking]
            places = (np.cumsum(sizes) - sizes)[own] + (draw(owner)[lacking] * sizes[own]).astype(
                int
            )
            filled[lacking, first:stop] = donors[pool[places], first:stop]
        return filled


def fit_groups(rows: Floats, columns: Columns) -> FillGroups | None:
    """From scaled rows with NaN for missing values. None if the rows are too few."""
    rows, weights = _fuller(rows, columns), columns.weights
    points = (rows - columns.medians) * np.sqrt(weights / weights.max())
    points /= np.nanmax(np.abs(points), initial=np.finfo(float).tiny)
    members = _divide(points, min(MAX_GROUPS, len(rows) // (_MIN_AVERAGED + 1)))
    if len(members) < 2:
        return None
    # Dividing took each missing value for an average one. These passes go by observed values only.
    for _ in range(_REFINEMENTS if np.isnan(rows).any() else 0):
        labels = _nearest(rows, _centres(rows, members, columns), weights)
        members = [np.flatnonzero(labels == label) for label in range(len(members))]
        members = [each for each in members if len(each) >= _MIN_AVERAGED]
    centres = _centres(rows, sorted(members, key=len, reverse=True), columns)
    if columns.owners[-1] >= _MANY_COLUMNS:
        return FillGroups(centres, centres)
    values, led_to = centres.copy(), _groups_by_other_columns(rows, centres, columns)
    for group, own in enumerate(values):
        is_led = (led_to == group) & ~np.isnan(rows)
        if (is_enough := is_led.sum(axis=0) >= 2 * _MIN_AVERAGED).any():
            pooled = np.where(is_led, rows, np.nan)[is_led.any(axis=1)]
            own[is_enough] = _central_average(pooled, columns.is_indicator)[is_enough]
    return FillGroups(centres, values)


def _fuller(rows: Floats, columns: Columns) -> Floats:
    """Two rows that each have most columns share one, so they are not grouped by mere chance."""
    is_fuller = 2 * (np.isnan(rows) @ columns.weights) < columns.weights.sum()
    return rows[is_fuller] if 4 * is_fuller.sum() >= len(rows) else rows


@np.errstate(over="ignore", invalid="ignore")
def _groups_by_other_columns(rows: Floats, centres: Floats, columns: Columns) -> Ints:
    """(rows, columns): the group that a row would be nearest to if that column were missing."""
    if columns.owners[-1] >= _MANY_COLUMNS:  # of which one hardly matters
        return np.broadcast_to(_nearest(rows, centres, columns.weights)[:, None], rows.shape)
    firsts = np.unique(columns.owners, return_index=True)[1]
    least, groups = (
        np.full((len(rows), len(firsts)), np.inf),
        np.zeros((len(rows), len(firsts)), int),
    )
    for group, centre in enumerate(centres):
        squares = np.add.reduceat(
            np.fmax(columns.weights * (rows - centre) ** 2, 0), firsts, axis=1
        )
        totals = squares.sum(axis=1, keepdims=True)
        is_nearer = totals * (1 + 1e-12) - squares < least  # a tie goes to the first group
        groups[is_nearer] = group
        np.copyto(least, totals * (1 - 1e-12) - squares, where=is_nearer)
    return groups[:, columns.owners]


def _divide(points: Floats, count: int) -> list[Ints]:
    """Split the widest group across its first principal component, until there are `count`."""
    members: list[Ints] = [np.arange(len(points))]
    splits = [_bisect(points)]
    while len(members) < count:
        widest = int(np.argmax([scatter for scatter, _ in splits]))
        if splits[widest][0] == 0:
            break
        rows, (_, is_above) = members.pop(widest), splits.pop(widest)
        members += [rows[is_above], rows[~is_above]]
        splits += [_bisect(points[half]) for half in members[-2:]]
    return members


def _bisect(points: Floats) -> tuple[float, Mask]:
    """The group's sum of squares, or 0 if it cannot be split; and the rows on one side."""
    present = ~np.isnan(points)
    centred = np.where(present, points, 0)
    centred -= present * (centred.sum(axis=0) / np.maximum(present.sum(axis=0), 1))
    squares = np.einsum("ij,ij->i", centred, centred)
    scores = centred @ centred[squares.argmax()]
    for _ in range(_POWER_ITERATIONS):
        scores = centred @ ((scores / (np.abs(scores).max() or 1)) @ centred)
    for cut in (0, np.median(scores)):
        is_above = scores > cut + 1e-9 * np.abs(scores).max()  # equal rows stay together
        if _MIN_AVERAGED <= is_above.sum() <= len(points) - _MIN_AVERAGED:
            return float(squares.sum()), is_above
    return 0.0, is_above


def _centres(rows: Floats, members: list[Ints], columns: Columns) -> Floats:
    """A group with too few values in a column borrows the average of the most similar group."""
    own = np.array([_central_average(rows[each], columns.is_indicator) for each in members])
    groups, weights = own.copy(), columns.weights
    for group in groups if np.isnan(own).any() else ():
        squares = (own - group) ** 2 * weights
        shared = ~np.isnan(squares) @ weights
        distances = np.where(shared > 0, np.nansum(squares, axis=1), np.inf) / (shared + 1e-300)
        lenders = own[distances.argsort(kind="stable")][:, lacking := np.isnan(group)]
        group[lacking] = lenders[np.isnan(lenders).argmin(axis=0), np.arange(lacking.sum())]
    return np.where(np.isnan(groups), columns.medians, groups)


def _central_average(rows: Floats, is_indicator: Mask) -> Floats:
    """In each column, the mean of the half of the values that is nearest to their median.

    If a group straddles two clusters, this lies in one of them, where the plain mean lies between.
    An indicator keeps its plain mean, which is the category's share of the group.
    """
    counts, columns = np.count_nonzero(~np.isnan(rows), axis=0), np.arange(rows.shape[1])
    middle = np.sort(rows, axis=0)[(counts - 1) // 2, columns]
    offsets = rows - middle
    sizes = np.where(is_indicator, counts, np.maximum((counts + 1) // 2, _MIN_AVERAGED))
    central = np.abs(offsets) <= np.sort(np.abs(offsets), axis=0)[sizes - 1, columns] * (1 + 1e-9)
    averages = middle + np.where(central, offsets, 0).sum(axis=0) / np.maximum(
        central.sum(axis=0), 1
    )
    return np.where(counts >= _MIN_AVERAGED, averages, np.nan)


def _nearest(rows: Floats, groups: Floats, weights: Floats) -> Ints:
    nearest = np.empty(len(rows), np.int64)
    by_column, totals = groups.T.copy(), np.empty(len(groups))
    _find_nearest(np.ascontiguousarray(rows), by_column, weights, totals, nearest)
    return nearest


@kernel
def _find_nearest(
    rows: Floats, by_column: Floats, weights: Floats, totals: Floats, nearest: Ints
) -> None:
    for row in range(len(rows)):
        for group in range(len(totals)):
            totals[group] = 0.0
        for column in range(len(weights)):
            value, weight = rows[row, column], weights[column]
            if value == value:  # not NaN
                for group in range(len(totals)):
                    difference = value - by_column[column, group]
                    totals[group] += weight * (difference * difference)
        best = 0
        for group in range(1, len(totals)):
            if totals[group] < totals[best]:
                best = group
        nearest[row] = best
