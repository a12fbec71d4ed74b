"""Finds the columns that repeat others, and the mostly missing ones that others can fill."""

from functools import partial

import numpy as np
import polars as pl

from covey.core.arrays import Floats
from covey.files import words
from covey.prepare.roles import Kind, Role

# Correlations from which a column repeats another, does so under a like name, or can be filled.
_SAME_COLUMN, _SAME_UNDER_ONE_NAME, _PREDICTABLE = 0.995, 0.97, 0.6
_MIN_SERIES = 5
_MAX_COMPARED_COLUMNS = 1000
_MAX_COMPARED_ROWS = 2000


def near_duplicates(sample: pl.DataFrame, measurements: list[str]) -> dict[str, Role]:
    """The measurements that repeat another. Neighbouring years or hours are alike by nature."""
    series = words.numbered_series(measurements)
    names = [name for each in series if len(each) < _MIN_SERIES for name in each]
    if not 1 < len(names) <= _MAX_COMPARED_COLUMNS or sample.height < 10:
        return {}
    # Of a set of repeats, the fullest is kept, and then the most plainly named.
    names.sort(key=lambda name: (sample[name].null_count(), len(words.tokens(name)), name))
    sample = _some_rows(sample, names)
    linear, counts = _correlations(sample.to_numpy())
    at_least = _lower_bound(linear, counts)
    repeats: dict[str, Role] = {}
    for earlier, later in np.argwhere(np.triu(at_least >= _SAME_UNDER_ONE_NAME, 1)):
        first, second = names[earlier], names[later]
        if first in repeats or second in repeats or len(measurements) - len(repeats) == 2:
            continue
        if at_least[earlier, later] < _SAME_COLUMN and not _extends(first, second):
            continue
        # One far row or two far groups also give a high correlation, but not of the ranks.
        if _rank_correlation(sample[first, second]) >= _SAME_UNDER_ONE_NAME:
            reason = f"it repeats {first!r} (correlation {linear[earlier, later]:.3f})"
            repeats[second] = Role(Kind.REDUNDANT, reason)
    return repeats


def predictable_columns(sample: pl.DataFrame, sparse: list[str], full: list[str]) -> list[str]:
    """The `sparse` columns that correlate with a `full` one, directly or by way of each other."""
    if not sparse or len(sparse) + len(full) > _MAX_COMPARED_COLUMNS:
        return []
    values = _some_rows(sample, sparse + full).to_numpy()
    is_linked = _lower_bound(*_correlations(values))[: len(sparse)] >= _PREDICTABLE
    reached = np.arange(values.shape[1]) >= len(sparse)
    while len(more := np.flatnonzero(is_linked[:, reached].any(axis=1) & ~reached[: len(sparse)])):
        reached[more] = True
    return [name for name, is_reached in zip(sparse, reached, strict=False) if is_reached]


def total_column(parts: pl.DataFrame) -> dict[str, Role]:
    """The column that sums the others, and would take half of every row's shares."""
    if parts.width < 3:
        return {}
    values = parts.cast(pl.Float64).fill_null(0).to_numpy()
    is_half = np.isclose(2 * values, values.sum(axis=1, keepdims=True), rtol=0.01, atol=0)
    indices = np.flatnonzero(is_half.mean(axis=0) > 0.95)
    return {
        parts.columns[p]: Role(Kind.REDUNDANT, "it is the sum of the others") for p in indices[:1]
    }


def _some_rows(sample: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    return sample[names].gather_every(sample.height // _MAX_COMPARED_ROWS + 1).cast(pl.Float64)


def _lower_bound(correlations: Floats, counts: Floats) -> Floats:
    """Two standard errors lower, since few rows can agree closely by chance."""
    errors = 2 / np.sqrt(np.maximum(counts - 3, 0.01))
    return np.tanh(np.arctanh(np.minimum(correlations, 1 - 1e-12)) - errors)


def _extends(name: str, other: str) -> bool:
    """Whether `other` is `name` and more words, as "Fat (% Daily Value)" is of "Fat"."""
    return set(words.tokens(name)) < set(words.tokens(other))


def _correlations(values: Floats) -> tuple[Floats, Floats]:
    """Absolute correlations, each over the rows that have both values; and those rows' counts."""
    present = ~np.isnan(values)
    values = np.where(present, values, 0)
    values /= np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)
    values -= present * (values.sum(axis=0) / np.maximum(present.sum(axis=0), 1))
    weights = present.astype(float)
    # For a few columns, waking the threads of BLAS costs more than the products do.
    product = partial(np.einsum, "ri,rj->ij", optimize=values.shape[1] > 60)
    sums, counts = product(values, weights), np.maximum(product(weights, weights), 1)
    variances = product(values**2, weights) - sums**2 / counts
    spreads = np.sqrt(np.maximum(variances * variances.T, 0))
    covariances = np.abs(product(values, values) - sums * sums.T / counts)
    return np.divide(covariances, spreads, out=np.zeros_like(spreads), where=spreads > 0), counts


def _rank_correlation(pair: pl.DataFrame) -> float:
    first, second = pair.drop_nulls()
    return float(_correlations(np.column_stack([first.rank(), second.rank()]))[0][0, 1])
