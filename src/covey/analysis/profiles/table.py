"""The profile table, which gives every column by cluster, and the columns that drive the split."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from covey.analysis.profiles.columns import Column, DescribedRows, Groups
from covey.analysis.result import Line, ProfileTable
from covey.core.arrays import Floats
from covey.core.threads import map_blocks
from covey.files.words import Words
from covey.geometry.moments import Moments, cluster_moments

_BLOCK_VALUES, _BLOCK_COLUMNS = 2**17, 128
_MOST_AMOUNTS = 50
_MONEY = Words("""
    spend spending spent sales revenue revenues turnover amount amounts mnt profit purchases
    umsatz ventas -매출 -매출액 -금액 -销售额 -金额 -売上
""")
_COUNTS = Words(
    "total orders quantity qty units visits transactions count cost costs -수량 -판매량"
)
# Adding these up gives nothing that a reader would want a share of.
_NOT_ADDITIVE = Words("""
    mean average avg median min max rate ratio per percent percentage pct prc share frequency freq
    score index price age year years month months days since recency tenure distance limit level
    length width height depth size 평균 -율 -률 -率 平均
""")
_LARGEST_RATING = 10
_SKEWED = 0.9  # the standard deviation, as a multiple of the mean


def moments_in_blocks(
    read: Callable[[slice, slice], Floats], width: int, groups: Groups
) -> Moments:
    """(k + 1, width), with the noise first. `read` gives a block of rows and columns."""

    def of_columns(first: int, last: int) -> Moments:
        def of_rows(start: int, stop: int) -> Moments:
            rows = slice(start, stop)
            weights = None if groups.weights is None else groups.weights[rows]
            return cluster_moments(
                read(rows, slice(first, last)), bins[rows], groups.k + 1, weights
            )

        height = max(_BLOCK_VALUES // (last - first), 16 * groups.k)
        parts = map_blocks(of_rows, len(bins), height)
        return parts[0] if len(parts) == 1 else Moments.stack(parts).pooled()

    bins = groups.bins
    return _side_by_side(map_blocks(of_columns, width, _BLOCK_COLUMNS), groups.k)


def column_moments(columns: list[Column], groups: Groups) -> Moments:
    def read(rows: slice, indices: slice) -> Floats:
        block = [c.values.slice(rows.start, rows.stop - rows.start) for c in columns[indices]]
        return np.array([values.to_numpy() for values in block], np.float64).T

    return moments_in_blocks(read, len(columns), groups)


def profile_table(columns: list[Column], groups: Groups) -> ProfileTable:
    numbers = [column for column in columns if column.kind != "category"]
    categorical = [column for column in columns if column.categories]
    lines = [Line(c.name, c.kind, c.role, answers=c.categories) for c in numbers]
    lines += [Line(c.name, "category", c.role, each) for c in categorical for each in c.categories]
    parts = [column_moments(numbers, groups), *(_category_moments(c, groups) for c in categorical)]

    indices = {column.name: index for index, column in enumerate(columns)}
    order = np.argsort([indices[line.column] for line in lines], kind="stable")
    moments = Moments(*(field[:, order] for field in _side_by_side(parts, groups.k)))
    overall = moments.pooled()
    counts = moments.sizes * (groups.counts / np.where(groups.totals, groups.totals, 1))[:, None]
    return ProfileTable(
        lines=tuple(lines[index] for index in order.tolist()),
        values=np.where(moments.sizes > 0, moments.means, np.nan)[1:].T,
        spreads=moments.deviations()[1:].T,
        counts=counts[1:].T,
        overall=np.where(overall.sizes > 0, overall.means, np.nan),
        overall_spreads=overall.deviations(),
        overall_counts=counts.sum(axis=0),
    )


def _category_moments(column: Column, groups: Groups) -> Moments:
    """The moments of each category's 0/1 indicator, among the rows that have a value."""
    width = len(column.categories) + 2  # 0 is a rare category, and the last is a missing value
    codes = column.values.cast(int).fill_null(width - 1).to_numpy()
    counts = np.bincount(groups.bins * width + codes, groups.weights, (groups.k + 1) * width)
    counts = counts.reshape(-1, width)[:, :-1].astype(np.float64)
    sizes = counts.sum(axis=1, keepdims=True)
    shares = counts[:, 1:] / np.where(sizes > 0, sizes, 1)
    return Moments(sizes * np.ones_like(shares), shares, np.sqrt(sizes * shares * (1 - shares)))


def _side_by_side(parts: list[Moments], k: int) -> Moments:
    empty = Moments(*np.zeros((3, k + 1, 0)))
    return Moments(*map(np.hstack, zip(empty, *parts, strict=True)))


def with_totals(table: ProfileTable, rows: DescribedRows, groups: Groups) -> ProfileTable:
    """The table with each cluster's share of the total, for the columns that hold amounts.

    The main amount is an outcome, or else the largest sum of money.
    """
    originals = {column.name: column for column in (*rows.columns, *rows.measurements)}
    indices = [
        index
        for index in np.argsort(-table.explained, kind="stable")[: 10 * _MOST_AMOUNTS].tolist()
        if (line := table.lines[index]).kind in ("number", "share")
        and not (rows.geo and line.role == "used")
        and _is_amount(originals[line.column], table, index)
    ]
    totals, money = {}, {}
    for index in sorted(indices[:_MOST_AMOUNTS]):
        column = originals[table.lines[index].column]
        values = np.nan_to_num(column.read()) * (1 if groups.weights is None else groups.weights)
        sums = np.bincount(groups.bins, values, groups.k + 1)
        totals[column.name] = sums[1:] / sums.sum()
        if column.role == "outcome" or _MONEY.occur_in(column.name):
            money[column.name] = (column.role == "outcome", sums.sum())
    return replace(
        table, totals=totals, main_amount=max(money, key=money.__getitem__, default=None)
    )


def _is_amount(column: Column, table: ProfileTable, index: int) -> bool:
    """Whether its total means something: by its name, or by being skewed and never negative."""
    mean, spread = table.overall[index], table.overall_spreads[index]
    if not mean > 0 or table.lines[index].kind == "share":
        return bool(mean > 0)
    if "%" in column.name or _NOT_ADDITIVE.occur_in(column.name):
        return False
    if _MONEY.occur_in(column.name):
        return True
    if spread < _SKEWED * mean and not _COUNTS.occur_in(column.name):
        return False
    values = column.read()
    return bool(np.nanmin(values) >= 0 and np.nanmax(values) > _LARGEST_RATING)


def find_drivers(rows: DescribedRows, moments: Moments) -> dict[str, float]:
    """Each used column's share of the sum of squares between the clusters, largest first.

    `moments` are the clusters', of the matrix.
    """
    if len(moments.sizes) < 2:
        return {}
    offsets = (moments.means - moments.pooled().means) * np.sqrt(moments.sizes)
    squares = np.square(offsets / (np.abs(offsets).max() or 1)).sum(axis=0)
    parts = np.bincount(rows.sources, squares, len(rows.used_names))
    shares = (parts / (parts.sum() or 1)).tolist()
    return {rows.used_names[n]: shares[n] for n in np.argsort(-parts, kind="stable").tolist()}
