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
from covey.core.threads import map_blocks

MAX_GROUPS = 32
_SORTED_COLUMNS = 32
_MIN_AVERAGED = 3  # a saved average rests on at least this many values
_SAMPLE_ROWS, _MIN_SAMPLE_ROWS, _SAMPLE_CELLS = 4000, 128, 1_000_000
_POWER_ITERATIONS = 4
_REFINEMENTS = 3
_MANY_COLUMNS = 50  # among which a single one hardly changes the nearest group
_HASHED_ROWS = 2**17
_AVERAGED_CELLS = 2**16  # at a time, so that they stay in the processor's cache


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
        return cls._least(rows, _row_hashes(rows), np.broadcast_to(1.0, rows.height))

    @classmethod
    def merged(cls, parts: list["RowSample"]) -> "RowSample":
        rows = pl.concat([part.rows for part in parts], how="vertical_relaxed")
        hashes = np.concatenate([part.hashes for part in parts])
        return cls._least(rows, hashes, np.concatenate([part.counts for part in parts]))

    @classmethod
    def _least(cls, rows: pl.DataFrame, hashes: Ints, counts: Floats) -> "RowSample":
        size = _sample_size(rows)
        # Hashes are uniform, so the least are nearly always among these, unless many rows repeat.
        low = hashes[hashes <= (2**64 - 1) // max(1, len(hashes) // (4 * size))]
        if len(least := _distinct(low)[:size]) < size and len(low) < len(hashes):
            least = _distinct(hashes)[:size]
        chosen = np.flatnonzero(hashes <= least.max(initial=0))
        indices, positions = least.searchsorted(hashes[chosen]), np.empty(len(least), np.int64)
        positions[indices] = chosen
        return cls(rows[positions], least, np.bincount(indices, counts[chosen]).astype(np.int64))

    def with_repeats(self) -> pl.DataFrame:
        """The rows, each repeated in proportion to its count."""
        repeats = np.ceil(self.counts * min(1, _sample_size(self.rows) / self.counts.sum()))
        order = content_order(self.rows, self.hashes)
        return self.rows[np.repeat(order, repeats[order].astype(np.int64))]


def _distinct(hashes: Ints) -> Ints:
    """As np.unique, which in recent versions of NumPy is far slower than sorting."""
    ordered = np.sort(hashes)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] > ordered[:-1]]])


def content_order(rows: pl.DataFrame, hashes: Ints | None = None) -> Ints:
    """Positions that sort the rows alike in any order of rows and columns.

    Hashes only break ties, since they differ between versions of Polars.
    """
    hashes = _row_hashes(rows) if hashes is None else hashes
    keys = [*rows[sorted(rows.columns)[:_SORTED_COLUMNS]], pl.Series(hashes)]
    named = pl.DataFrame({str(index): key for index, key in enumerate(keys)})
    return named.select(pl.arg_sort_by(named.columns)).to_series().to_numpy()


def _row_hashes(rows: pl.DataFrame) -> Ints:
    """The same in any order of the columns, and whether or not whole numbers are held as floats."""
    rows, hashes = rows[sorted(rows.columns)], np.empty(rows.height, np.uint64)

    def hash_block(start: int, stop: int) -> None:
        floats = rows[start:stop].cast({pl.Int64: pl.Float64, pl.Int8: pl.Float64})
        hashes[start:stop] = floats.hash_rows().to_numpy()

    map_blocks(hash_block, rows.height, _HASHED_ROWS)
    return hashes


def _sample_size(rows: pl.DataFrame) -> int:
    return int(np.clip(_SAMPLE_CELLS // rows.width, _MIN_SAMPLE_ROWS, _SAMPLE_ROWS))


@dataclass(frozen=True, eq=False)
class FillColumns:
    """What is known of each column of the scaled rows."""

    owners: Ints  # ascending: the table's column that it comes from, and is missing along with
    weights: Floats
    medians: Floats
    is_indicator: Mask


@dataclass(frozen=True, eq=False)
class FillGroups:
    centres: Floats  # (groups, columns), by which a row finds its group
    # (groups, columns): the typical value of the rows that are nearest on their other columns.
    # A centre's own value would be arbitrary in a column that the others say nothing of.
    values: Floats

    def fill(self, rows: Floats, weights: Floats) -> Floats:
        """Each row with its NaNs filled from the group that is nearest on its other columns."""
        return np.where(np.isnan(rows), self.values[_nearest(rows, self.centres, weights)], rows)

    def fill_at_random(
        self, rows: Floats, donors: Floats, columns: FillColumns, draw: Callable[[int], Floats]
    ) -> Floats:
        """As `fill`, but each value is that of a random donor, whose other columns match the group.

        Typical values lie on a few planes, which a search for clusters would find. These values
        are spread as real ones are. `draw(owner)` gives a uniform number for each row.
        """
        groups, donors = (
            _nearest(rows, self.centres, columns.weights),
            _mostly_complete(donors, columns),
        )
        filled = np.where(np.isnan(rows), self.values[groups], rows)
        other_groups = _groups_by_other_columns(donors, self.centres, columns)
        edges = columns.owners.searchsorted(np.arange(columns.owners[-1] + 2))
        for owner in np.flatnonzero(np.isnan(rows[:, edges[:-1]]).any(axis=0)).tolist():
            first, stop = edges[owner : owner + 2]
            pool = np.flatnonzero(~np.isnan(donors[:, first]))
            pool = pool[other_groups[pool, first].argsort(kind="stable")]
            sizes = np.bincount(other_groups[pool, first], minlength=len(self.centres))
            lacking = np.flatnonzero(np.isnan(rows[:, first]) & (sizes[groups] > 0))
            own = groups[lacking]
            starts = np.cumsum(sizes) - sizes
            indices = starts[own] + (draw(owner)[lacking] * sizes[own]).astype(int)
            filled[lacking, first:stop] = donors[pool[indices], first:stop]
        return filled


def fit_groups(rows: Floats, columns: FillColumns) -> FillGroups | None:
    """From scaled rows with NaN for missing values. None if the rows are too few."""
    rows, weights = _mostly_complete(rows, columns), columns.weights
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
    other_groups = _groups_by_other_columns(rows, centres, columns)
    values = _central_averages(rows, other_groups, len(centres), columns, 2 * _MIN_AVERAGED)
    return FillGroups(centres, np.where(np.isnan(values), centres, values))


def _mostly_complete(rows: Floats, columns: FillColumns) -> Floats:
    """The rows that have most columns, if they are not too few. Any two of them share a column."""
    is_complete = 2 * (np.isnan(rows) @ columns.weights) < columns.weights.sum()
    return rows[is_complete] if 4 * is_complete.sum() >= len(rows) else rows


@np.errstate(over="ignore", invalid="ignore")
def _groups_by_other_columns(rows: Floats, centres: Floats, columns: FillColumns) -> Ints:
    """(rows, columns): the group that a row would be nearest to if that column were missing."""
    if columns.owners[-1] >= _MANY_COLUMNS:
        return np.broadcast_to(_nearest(rows, centres, columns.weights)[:, None], rows.shape)
    firsts = np.unique(columns.owners, return_index=True)[1]
    by_column, weights = rows.T.copy(), columns.weights[:, None]
    missing = np.flatnonzero(np.isnan(by_column))
    least = np.full((len(firsts), len(rows)), np.inf)
    groups = np.zeros(least.shape, np.uint8)
    for group, centre in enumerate(centres):
        squares = by_column - centre[:, None]
        squares *= squares
        squares *= weights
        squares.ravel()[missing] = 0
        if len(firsts) < len(squares):  # a category's indicators are missing together
            squares = np.add.reduceat(squares, firsts)
        totals = squares.sum(axis=0)
        is_nearer = totals * (1 + 1e-12) - squares < least  # a tie goes to the first group
        np.maximum(groups, is_nearer * np.uint8(group), out=groups)
        np.fmin(least, totals * (1 - 1e-12) - squares, out=least)
    return groups[columns.owners].T


def _divide(points: Floats, count: int) -> list[Ints]:
    """Split the widest group across its first principal component, until there are `count`."""
    groups = [_Group(points, np.arange(len(points)))]
    while len(groups) < count:
        widest = max(groups, key=lambda group: group.sum_of_squares)
        if widest.sum_of_squares == 0:
            break
        if (is_above := widest.bisect()) is None:
            widest.sum_of_squares = 0
            continue
        groups.remove(widest)
        groups += [_Group(points, widest.members[half]) for half in (is_above, ~is_above)]
    return [group.members for group in groups]


class _Group:
    """Some of the points, centred on their mean, with 0 for a missing value."""

    def __init__(self, points: Floats, members: Ints) -> None:
        self.members, self.centred = members, points[members]
        if np.isnan(sums := self.centred.sum(axis=0)).any():
            present = ~np.isnan(self.centred)
            self.centred[~present] = 0
            self.centred -= present * (
                self.centred.sum(axis=0) / np.maximum(present.sum(axis=0), 1)
            )
        else:
            self.centred -= sums / max(len(members), 1)
        self.squares = np.einsum("ij,ij->i", self.centred, self.centred)
        self.sum_of_squares = float(self.squares.sum())

    def bisect(self) -> Mask | None:
        """The members on one side, or None if either side would be too small."""
        centred = self.centred
        scores = centred @ centred[self.squares.argmax()]
        for _ in range(_POWER_ITERATIONS):
            scores = centred @ ((scores / (np.abs(scores).max() or 1)) @ centred)
        margin = 1e-9 * np.abs(scores).max()  # so that equal rows stay together
        for at_median in (False, True):
            is_above = scores > (np.median(scores) if at_median else 0) + margin
            if _MIN_AVERAGED <= np.count_nonzero(is_above) <= len(scores) - _MIN_AVERAGED:
                return is_above
        return None


def _centres(rows: Floats, members: list[Ints], columns: FillColumns) -> Floats:
    """A group with too few values in a column borrows the average of the most similar group."""
    labels = np.full((len(rows), 1), len(members), np.uint8)
    for label, each in enumerate(members):
        labels[each] = label
    own = _central_averages(rows, np.broadcast_to(labels, rows.shape), len(members), columns)
    groups, weights = own.copy(), columns.weights
    for group in groups if np.isnan(own).any() else ():
        squares = (own - group) ** 2 * weights
        shared = ~np.isnan(squares) @ weights
        distances = np.where(shared > 0, np.nansum(squares, axis=1), np.inf) / (shared + 1e-300)
        lenders = own[distances.argsort(kind="stable")][:, lacking := np.isnan(group)]
        group[lacking] = lenders[np.isnan(lenders).argmin(axis=0), np.arange(lacking.sum())]
    return np.where(np.isnan(groups), columns.medians, groups)


def _central_averages(
    rows: Floats, groups: Ints, count: int, columns: FillColumns, min_values: int = _MIN_AVERAGED
) -> Floats:
    """(count, columns): the mean of the half of each group's values that is nearest their median.

    If a group straddles two clusters, this lies in one of them, where the plain mean lies between.
    An indicator keeps its plain mean, which is the category's share of the group. `groups` has an
    entry for each value, and `count` there means no group. Too few values give NaN.
    """
    averages = np.full((rows.shape[1], count), np.nan)

    def average_block(start: int, stop: int) -> None:
        values, sizes = _sorted_runs(rows[:, start:stop].T, groups[:, start:stop].T, count)
        is_plain = np.broadcast_to(columns.is_indicator[start:stop, None], sizes.shape)[sizes > 0]
        own, lengths = averages[start:stop], sizes[sizes > 0]
        taken = np.where(is_plain, lengths, np.clip((lengths + 1) // 2, _MIN_AVERAGED, lengths))
        if len(values):
            own[sizes > 0] = _means_near_medians(values, lengths, taken)
        own[sizes < min_values] = np.nan

    map_blocks(average_block, rows.shape[1], _AVERAGED_CELLS // len(rows) + 1)
    return averages.T.copy()


def _sorted_runs(by_column: Floats, groups: Ints, count: int) -> tuple[Floats, Ints]:
    """The values sorted by column, group and size; and how many each (column, group) has."""
    width, height = by_column.shape
    values = by_column.ravel()
    order = (by_column.argsort() + height * np.arange(width)[:, None]).ravel()
    is_kept = (groups.ravel() < count) & ~np.isnan(values)
    order = order[is_kept[order]]
    runs = (groups + count * np.arange(width)[:, None]).ravel()[order]
    # NumPy sorts short integers in linear time.
    order = order[runs.astype(np.min_scalar_type(count * width)).argsort(kind="stable")]
    return values[order], np.bincount(runs, minlength=count * width).reshape(width, count)


def _means_near_medians(values: Floats, lengths: Ints, taken: Ints) -> Floats:
    """For each ascending run of `values`, the mean of the `taken` that are nearest its median."""
    stops = np.cumsum(lengths)
    starts = stops - lengths
    medians = values[starts + (lengths - 1) // 2]
    offsets = values - np.repeat(medians, lengths)
    distances = np.abs(offsets)
    # The nearest values are adjacent, so they are the window whose farther end is nearest.
    lasts = np.arange(len(values)) + np.repeat(taken - 1, lengths)
    radii = np.maximum(distances, distances.take(lasts, mode="clip"))
    radii[lasts >= np.repeat(stops, lengths)] = np.inf
    is_near = distances <= np.repeat(np.minimum.reduceat(radii, starts) * (1 + 1e-9), lengths)
    sums = np.add.reduceat(offsets * is_near, starts)
    return medians + sums / np.add.reduceat(is_near, starts, dtype=np.int64)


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
