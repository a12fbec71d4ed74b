"""Means, medians and variances, and each row's distance to its own cluster's centre."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covey.core.arrays import LARGEST_VALUE, NOISE, Floats, Ints
from covey.core.kernel import kernel
from covey.core.threads import map_blocks

_BLOCK_VALUES = 2**17
_MEDIAN_SAMPLE = 64


class Moments(NamedTuple):
    """Of groups of values. The three arrays have one shape, with the groups on the first axis."""

    sizes: Floats  # the number of values present, or their total weight
    means: Floats  # 0 for an empty group
    norms: Floats  # square roots of the sums of squares about the means, which could overflow

    @classmethod
    def stack(cls, parts: Sequence["Moments"]) -> "Moments":
        """`Moments.stack(parts).pooled()` merges the results of blocks or partitions."""
        return cls(*map(np.array, zip(*parts, strict=True)))

    def deviations(self, ddof: int = 1) -> Floats:
        """Standard deviations. A group of `ddof` values or fewer is not divided."""
        return self.norms / np.sqrt(np.where(self.sizes > ddof, self.sizes - ddof, 1))

    def pooled(self) -> "Moments":
        """The moments of all the groups' values taken together."""
        sizes = self.sizes.sum(axis=0)
        # Measured from the largest group's mean, equal means pool to exactly that mean.
        first = np.take_along_axis(self.means, self.sizes.argmax(axis=0, keepdims=True), 0)[0]
        means = first + ((self.means - first) * _ratio(self.sizes, sizes)).sum(axis=0)
        between = (self.means - means) * np.sqrt(self.sizes)
        return Moments(sizes, means, np.hypot.reduce(np.concatenate([self.norms, between])))


def cluster_moments(values: Floats, labels: Ints, k: int, weights: Floats | None = None) -> Moments:
    """Each cluster's moments: (k,) for one column of values, or (k, columns) for a table.

    Rows with a negative label are left out, as are NaN and values too large to square.
    """
    table = values[:, None] if values.ndim == 1 else values

    def of_block(start: int, stop: int) -> Moments:
        rows = slice(start, stop)
        return _block_moments(
            table[rows], labels[rows], k, None if weights is None else weights[rows]
        )

    block = max(_BLOCK_VALUES // max(table.shape[1], 1), 16 * k, 1)
    parts = map_blocks(of_block, max(len(table), 1), block)
    moments = parts[0] if len(parts) == 1 else Moments.stack(parts).pooled()
    return Moments(*(field.reshape(k, *values.shape[1:]) for field in moments))


def _block_moments(table: Floats, labels: Ints, k: int, weights: Floats | None) -> Moments:
    moments = Moments(*np.zeros((3, k, table.shape[1])))
    bins = np.where(labels >= 0 if weights is None else (labels >= 0) & (weights > 0), labels, k)
    counts = np.bincount(bins, minlength=k + 1)[:k]
    clusters = np.flatnonzero(counts)
    if not len(clusters) or not table.shape[1]:
        return moments
    counts = counts[clusters]
    # Each column becomes a row in which a cluster's values are adjacent. Small integers sort fast.
    order = bins.astype(np.min_scalar_type(k)).argsort(kind="stable")[: counts.sum()]
    values = np.ascontiguousarray(table.take(order, axis=0).T, np.float64)
    starts = counts.cumsum() - counts
    factors = None if weights is None else weights[order]
    if not (present := np.abs(values) <= LARGEST_VALUE).all():
        values[~present] = np.nan
        factors = present * (1.0 if factors is None else factors)

    def add(terms: Floats) -> Floats:
        terms = terms if factors is None else np.nan_to_num(terms) * factors
        return np.add.reduceat(terms, starts, axis=1)

    # Offsets from a cluster's least value keep their digits, and are 0 if it is constant.
    # As shares of its range, their squares neither overflow nor underflow.
    least, most = (np.nan_to_num(f.reduceat(values, starts, axis=1)) for f in (np.fmin, np.fmax))
    units = np.where(most > least, most - least, 1)
    values -= least.repeat(counts, axis=1)
    values /= units.repeat(counts, axis=1)
    sizes = counts[None, :] * 1.0 if factors is None else add(np.ones(values.shape))
    shifts = _ratio(add(values), sizes)
    values -= shifts.repeat(counts, axis=1)
    norms = units * np.sqrt(add(np.square(values, out=values)))
    for field, found in zip(moments, (sizes, least + units * shifts, norms), strict=True):
        field[clusters] = found.T
    return moments


def approximate_median(values: Floats) -> Floats:
    """Each column's median among a few rows, as float64. Outliers would drag a mean away."""
    sample = np.sort(values[:: len(values) // _MEDIAN_SAMPLE + 1], axis=0)
    return sample[len(sample) // 2].astype(np.float64)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, 1)


def own_centre_distances(
    X: Floats, labels: Ints, centres: Floats, remainders: Floats | None = None
) -> Floats:
    """Each row's Euclidean distance to `centres[label]`, or 0 where the label is negative.

    `remainders` are added to the centres. They keep the digits that a mean far from 0 would lose.
    """
    X, labels = np.ascontiguousarray(X), np.ascontiguousarray(labels, np.int64)
    centres = np.ascontiguousarray(centres, np.float64)
    remainders = np.zeros(centres.shape) if remainders is None else remainders
    distances = np.zeros(len(X))

    def measure(start: int, stop: int) -> None:
        _measure(X[start:stop], labels[start:stop], centres, remainders, distances[start:stop])

    map_blocks(measure, len(X), 1 + 8 * _BLOCK_VALUES // X.shape[1])
    return distances


@kernel
def _measure(X: Floats, labels: Ints, centres: Floats, remainders: Floats, out: Floats) -> None:
    for row in range(len(X)):
        cluster = labels[row]
        if cluster > NOISE:
            squared = 0.0
            for column in range(X.shape[1]):
                offset = X[row, column] - centres[cluster, column] - remainders[cluster, column]
                squared += offset * offset
            out[row] = math.sqrt(squared)
