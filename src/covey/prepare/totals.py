"""Finds the rows that sum up other rows, by their labels and by their arithmetic."""

import numpy as np
import polars as pl

from covey.core.arrays import Floats, Ints, Mask
from covey.files.table import Table, text_columns
from covey.files.words import TOTAL_LABEL, TOTAL_MENTION
from covey.prepare.columns import as_block
from covey.prepare.missing import extremes

_EDGE_ROWS = 3
_MAX_SEARCHED_ROWS = 50_000
_MAX_SEARCHED_CELLS = 3_000_000
_FIRST_ROWS = 1000
_LONGEST_LABEL = 60
_MAX_COLUMNS = 60
_TOLERANCE = 2e-3  # published totals are rounded apart from their parts
_MIN_PARTS = 5
# Ordinary categories too, so these count only once, and at either end of a table.
SUMMARY_LABEL = (
    r"(?i)^\s*(?:(?:\w+ )?average|avg|mean|median|overall|all|world|national|durchschnitt"
    r"|mittelwert|moyenne|promedio|m[eé]dia|среднее|평\s*균|平\s*均值?)[\s:.]*$"
)
# Max is also a name and SD a state, so these count only beside an average at the foot of a table.
STATISTIC_LABEL = (
    r"(?i)^\s*(?:min(?:imum)?|max(?:imum)?|range|count|n|s\.?[de]|sem|cv|var(?:iance)?|std"
    r"|(?:std?|standard)\.? ?(?:dev|deviation|error)"
    r"|표준\s*편차|标准差|최[대소]값?|最[大小]值)[\s:.]*$"
)


def find_totals(table: Table) -> Mask:
    height = table.frame.height
    places = [place for place, dtype in enumerate(table.frame.dtypes) if dtype.is_numeric()]
    numbers = [table.frame.to_series(place) for place in places[:_MAX_COLUMNS]]
    if not numbers or height < 3:
        return np.zeros(height, bool)
    named, mentioned, summary, statistic = _labelled(table)
    at_edge = np.zeros(height, bool)
    at_edge[:_EDGE_ROWS] = at_edge[-_EDGE_ROWS:] = True
    totals = np.zeros(height, bool)
    for labelled in (named, summary):
        if not (labelled & ~at_edge).any():
            totals |= labelled
    if statistic.any():
        foot = np.logical_and.accumulate((named | summary | statistic)[::-1])[::-1]
        totals |= foot & (foot & summary).any() & (foot & statistic).any()
    values = _amounts(numbers) if mentioned.any() or height <= _MAX_SEARCHED_ROWS else None
    if values is not None and values.size:
        if mentioned.any():
            totals |= _labelled_sums(values, mentioned) | _category_totals(values, named)
        if height <= _MAX_SEARCHED_ROWS and table.frame.width > len(numbers):
            totals[~totals] = _unlabelled_subtotals(values[~totals])
    if 3 * totals.sum() > 2 * height:
        return np.zeros(height, bool)
    totals[_grand_totals(numbers, np.flatnonzero(at_edge & ~totals), totals)] = True
    return totals


def _amounts(numbers: list[pl.Series]) -> Floats:
    """The columns that could be added up, each in units of its largest value."""
    amounts = [c for c in reversed(numbers) if (ends := extremes(c))[0] >= 0 and ends[1] > 0]
    amounts = amounts[: _MAX_SEARCHED_CELLS // len(numbers[0]) + 1]
    if not amounts:
        return np.empty((len(numbers[0]), 0))
    values = np.fmax(as_block(pl.DataFrame(amounts)), 0).T  # a missing value adds nothing
    return values / values.max(axis=0)


def _labelled(table: Table) -> Mask:
    """The rows that are called a total, mention one, or are called an average or a statistic."""
    found = np.zeros((4, table.frame.height), bool)
    labels = [(column, None) for column in text_columns(table.frame)]
    among_numbers = [(cells["cell"], cells["row"]) for cells in table.non_numbers.values()]
    patterns = (TOTAL_LABEL, TOTAL_MENTION, SUMMARY_LABEL, STATISTIC_LABEL)
    for cells, rows in [*labels, *among_numbers]:
        hits = cells.str.contains("|".join(f"(?:{pattern})" for pattern in patterns))
        hits &= cells.str.len_bytes() <= _LONGEST_LABEL
        if not 0 < hits.sum() < table.frame.height:  # "Total" on every row sets none apart
            continue
        places = (hits.arg_true() if rows is None else rows.filter(hits)).to_numpy()
        for marks, pattern in zip(found, patterns, strict=True):
            marks[places[cells.filter(hits).str.contains(pattern).to_numpy()]] = True
    found[1] |= found[0]
    return found


def _agrees(total: Floats, parts: Floats) -> Mask:
    return (total > 0) & (np.abs(total - parts) <= _TOLERANCE * total)


def _labelled_sums(values: Floats, mentioned: Mask) -> Mask:
    """Which rows that speak of a total are one. Total is also an oil company and a cereal."""
    rows = np.flatnonzero(mentioned)
    running = np.cumsum(np.where(mentioned[:, None], 0, values), axis=0)
    between = np.diff(running[rows], axis=0, prepend=0, append=running[-1:])
    is_grand = _agrees(values[rows], running[-1:])
    is_sum = is_grand | _agrees(values[rows], between[:-1]) | _agrees(values[rows], between[1:])
    # Equalling one neighbour proves nothing, so the rows must also be large.
    is_large = np.median(values[rows], axis=0) > 1.2 * np.median(values, axis=0)
    found = np.zeros(len(values), bool)
    found[rows] = is_grand.any(axis=1) | (is_large & (is_sum.mean(axis=0) > 0.5)).any()
    return found


def _category_totals(values: Floats, named: Mask) -> Mask:
    """Totals over a category, such as both sexes, may lie far from their parts but are larger."""
    if not 1 < named.sum() < len(named):
        return np.zeros_like(named)
    larger = np.median(values[named], axis=0) > 1.7 * np.median(values[~named], axis=0)
    return named & (larger.mean() >= 0.3)


def _unlabelled_subtotals(values: Floats) -> Mask:
    """Regions listed among their districts: sums of adjacent rows that cover the whole table."""
    height, width = values.shape
    if width >= 2 and height > _MIN_PARTS:
        for anchor in np.argsort(np.median(values, axis=0))[:3]:
            for step in (1, -1):
                rows, stops = _sums_of_next_rows(values[::step], int(anchor))
                # A country also sums the rows after it, but those hold subtotals already.
                inner = stops <= np.append(rows[1:], height)
                rows, stops = rows[inner], stops[inner]
                if len(rows) > 1 and (stops - rows).sum() >= 0.8 * height:
                    found = np.zeros(height, bool)
                    found[::step][rows] = True
                    return found
    return np.zeros(height, bool)


def _sums_of_next_rows(values: Floats, anchor: int) -> tuple[Ints, Ints]:
    """The rows that equal the sum of two or more rows after them, and where those rows stop."""
    running = np.cumsum(values, axis=0)
    reach = running[:, anchor] + values[:, anchor] * (1 - _TOLERANCE)
    last = np.minimum(np.searchsorted(running[:, anchor], reach), len(values) - 1)
    rows = np.flatnonzero(last > np.arange(len(values)) + 1)
    agreed = _agrees(values[rows], running[last[rows]] - running[rows]).sum(axis=1)
    rows = rows[agreed >= max(2, values.shape[1] / 3)]
    return rows, last[rows] + 1


@np.errstate(over="ignore", invalid="ignore")
def _grand_totals(numbers: list[pl.Series], rows: Ints, known: Mask) -> Ints:
    """Which of `rows` equal the sum of all the others, whatever they are called."""
    agreed = np.zeros(len(rows), int)
    subtotals = np.flatnonzero(known)
    candidates = as_block(pl.DataFrame(numbers)[rows])
    for column, totals in zip(numbers, candidates, strict=True):
        if not (4 * totals > column.head(_FIRST_ROWS).cast(pl.Float64).sum()).any():
            continue  # far too small, which spares adding up a long column
        column = column.cast(pl.Float64)
        parts = float(column.sum()) - float(column.gather(subtotals).sum()) - totals
        agrees = _agrees(totals, parts)
        if agrees.any() and (column >= 0).all() and (column > 0).sum() > _MIN_PARTS:
            agreed += agrees
    # One column is weak evidence, unless the row is the very first or last.
    is_end = (rows == 0) | (rows == len(known) - 1)
    return rows[(agreed > 1) | ((agreed == 1) & is_end & (len(known) > 15) & (len(numbers) > 1))]
