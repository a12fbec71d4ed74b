"""The mean and spread of a column in each cluster."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from covey.arrays import Floats, Ints
from covey.compute.checks import LARGEST_VALUE
from covey.compute.threads import map_threads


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
        outermost = np.isin(self.means, [low, high]) & (others > 0)
        return self.contrasts * np.where(outermost, self.table_count / np.maximum(others, 1), 1)


def moments_of(columns: Sequence[ArrayLike], labels: Ints, k: int) -> list[Moments]:
    return map_threads(lambda column: moments(column, labels, k), columns)


def moments(column: ArrayLike, labels: Ints, k: int) -> Moments:
    """NaN, or a value past the limit, is a gap. Noise counts towards the table's figures only."""
    bins = labels + 1
    offsets = np.array(column, np.float64)  # the one copy, worked on in place
    if not (known := (offsets >= -LARGEST_VALUE) & (offsets <= LARGEST_VALUE)).all():
        offsets, bins = offsets[known], bins[known]
    if not len(offsets):
        return Moments(np.zeros(k, np.int64), np.zeros(k), np.zeros(k), 0, 0.0, 0.0)
    # Offsets from one row keep their digits, and as shares of the largest they square safely.
    origin = offsets[0]
    offsets -= origin
    unit = max(offsets.max(), -offsets.min()) or 1.0
    offsets /= unit
    counts = np.bincount(bins, minlength=k + 1)
    table_mean = offsets.mean()
    sums = np.bincount(bins, offsets, k + 1)
    means = np.where(counts > 0, sums / np.maximum(counts, 1), table_mean)
    offsets -= means[bins]
    squares = np.bincount(bins, np.square(offsets, out=offsets), k + 1)
    total = squares.sum() + counts @ (means - table_mean) ** 2
    return Moments(
        counts=counts[1:],
        means=origin + unit * means[1:],
        spreads=unit * np.sqrt(squares / np.maximum(counts - 1, 1))[1:],
        table_count=len(offsets),
        table_mean=float(origin + unit * table_mean),
        table_spread=float(unit * np.sqrt(total / max(len(offsets) - 1, 1))),
    )
