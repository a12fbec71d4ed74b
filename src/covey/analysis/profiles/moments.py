"""The mean and spread of a column in each cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from covey.core.arrays import LARGEST_VALUE, NOISE, Floats, Ints
from covey.core.threads import map_threads

Column = Floats | pl.Series

_RUN_ROWS = 2**16  # a column is read in runs, so that no thread holds a copy of it


@dataclass(frozen=True, eq=False)
class Moments:
    """A cluster with only gaps takes the table's mean, which is about what filled them."""

    counts: Ints  # (k,) rows that have a value
    means: Floats  # (k,)
    spreads: Floats  # (k,) standard deviations
    table_count: int
    table_mean: float
    table_spread: float

    @property
    def contrasts(self) -> Floats:
        """How many of the table's standard deviations each cluster lies from the table's mean."""
        return (self.means - self.table_mean) / (self.table_spread or 1)

    @property
    def leads(self) -> Floats:
        """The contrasts, but from the other rows for the highest and the lowest cluster.

        A large cluster lies near the table's mean even when it is unlike all the rest.
        """
        others = self.table_count - self.counts
        low, high = self.means.min(initial=np.inf), self.means.max(initial=-np.inf)
        outermost = ((self.means == low) | (self.means == high)) & (others > 0)
        return self.contrasts * np.where(outermost, self.table_count / np.maximum(others, 1), 1)


def moments_of(columns: Sequence[Column], labels: Ints, k: int) -> list[Moments]:
    return map_threads(lambda column: moments(column, labels, k), columns)


def moments(column: Column, labels: Ints, k: int) -> Moments:
    """NaN, or a value past the limit, is a gap. Noise counts towards the table's figures only."""
    length, origin, runs = max(_RUN_ROWS, 8 * k), None, []
    for start in range(0, len(labels), length):
        values = np.asarray(column[start : start + length], np.float64, order="C")
        bins = labels[start : start + length] - NOISE
        if not (known := np.abs(values) <= LARGEST_VALUE).all():
            values, bins = values[known], bins[known]
        if len(values):
            origin = values[0] if origin is None else origin  # offsets from it keep their digits
            runs.append(_tally(values - origin, bins, k + 1))
    if origin is None:
        return Moments(np.zeros(k, np.int64), np.zeros(k), np.zeros(k), 0, 0.0, 0.0)
    groups = runs[0] if len(runs) == 1 else _Tally(*map(np.array, zip(*runs, strict=True))).pooled()
    table = groups.pooled()
    return Moments(
        counts=groups.counts[1:],
        means=origin + np.where(groups.counts > 0, groups.means, table.means)[1:],
        spreads=groups.spreads[1:],
        table_count=int(table.counts),
        table_mean=float(origin + table.means),
        table_spread=float(table.spreads),
    )


class _Tally(NamedTuple):
    counts: Ints
    means: Floats
    roots: Floats  # of the sums of squares about the means, which could overflow or underflow

    @property
    def spreads(self) -> Floats:
        return self.roots / np.sqrt(np.maximum(self.counts - 1, 1))

    def pooled(self) -> "_Tally":
        """The groups along the first axis as one."""
        counts = self.counts.sum(axis=0)
        means = (self.means * (self.counts / np.maximum(counts, 1))).sum(axis=0)
        parts = np.concatenate([self.roots, (self.means - means) * np.sqrt(self.counts)])
        return _Tally(counts, means, np.hypot.reduce(parts))


def _tally(offsets: Floats, bins: Ints, bin_count: int) -> _Tally:
    unit = np.abs(offsets).max() or 1.0
    shares = offsets / unit  # these square safely
    counts = np.bincount(bins, minlength=bin_count)
    means = np.bincount(bins, shares, bin_count) / np.maximum(counts, 1)
    squares = np.bincount(bins, np.square(shares - means[bins]), bin_count)
    return _Tally(counts, unit * means, unit * np.sqrt(squares))
