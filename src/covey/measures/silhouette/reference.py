"""Estimates of silhouettes, from the distances to a sample of each cluster."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.core.arrays import NOISE, Floats, Ints
from covey.core.checks import is_sparse
from covey.core.threads import map_blocks
from covey.geometry.metrics import Metric, from_reduced, norm_of
from covey.geometry.pairwise import open_distances, search_points
from covey.measures.members import Members
from covey.measures.silhouette.kernels import sums_to_runs
from covey.measures.silhouette.plans import from_means, split_means

_FOLDS = 4  # a score is also measured against each of this many parts of the sample, for its error


def has_kernels(rows: Any, metric: Metric) -> bool:
    """Whether kernels.py can measure these rows. Any others go through blocks of distances."""
    return norm_of(metric) in (1, 2) and not is_sparse(rows)


@dataclass(frozen=True)
class ReferenceSample:
    """Rows that represent each cluster, in `_FOLDS` folds per cluster. It can be pickled."""

    rows: Any  # cluster after cluster; for precomputed distances, their positions
    bounds: Ints  # (k * _FOLDS + 1,) where each fold starts
    cluster_sizes: Ints  # (k,) in the whole table
    metric: Metric

    @classmethod
    def of(
        cls, rows: Any, drawn: Members, cluster_sizes: Ints, metric: Metric
    ) -> "ReferenceSample":
        starts = drawn.bounds[:-1, None] + drawn.sizes[:, None] * np.arange(_FOLDS) // _FOLDS
        return cls(rows, np.append(starts, drawn.count), cluster_sizes, metric)

    def silhouettes(self, rows: Any, labels: Ints) -> Floats:
        """An estimate for each of the checked `rows`, whose labels are 0 to k - 1, or noise."""
        counts = self._fold_sizes.sum(axis=1)

        def estimate(positions: Ints, sums: Floats) -> Floats:
            return self._from_means(sums.sum(axis=1) / counts, labels[positions])

        return np.concatenate(self._map_sums(estimate, rows)) if len(labels) else np.empty(0)

    def with_error(self, rows: Any, measured: Members) -> tuple[Floats, float]:
        """The silhouettes of a stratified sample's `rows`, and the standard error of their score.

        The error has two sources. One is which rows were measured. The other is which rows are in
        the reference sample, and it includes a bias, because the least of several noisy means is
        too low. The differences between the score and those against single folds bound both.
        """
        labels, sizes, counts = measured.labels, self.cluster_sizes, self._fold_sizes
        drawn = counts.sum(axis=1, keepdims=True)
        unsampled = np.sqrt(1 - drawn / sizes[:, None, None])  # a whole cluster adds no error

        def estimate(positions: Ints, sums: Floats) -> Floats:
            means = sums.sum(axis=1, keepdims=True) / drawn
            by_fold = means + (sums / np.maximum(counts, 1) - means) * unsampled
            versions = np.concatenate([means, by_fold], axis=1).transpose(1, 0, 2)
            return np.array([self._from_means(each, labels[positions]) for each in versions])

        versions = np.hstack(self._map_sums(estimate, rows))
        shares = sizes / sizes.sum()
        cluster_scores = measured.means(versions.T).T
        scores = (cluster_scores * shares).sum(axis=1)
        differences = scores[1:] - scores[0]
        spreads = measured.means((versions[0] - cluster_scores[0, labels]) ** 2)
        variances = spreads / np.maximum(measured.sizes - 1, 1) * (1 - measured.sizes / sizes)
        from_reference = differences.mean() ** 2 + differences.var(ddof=1) / _FOLDS
        return versions[0], math.sqrt((shares**2 * variances).sum() + from_reference)

    @property
    def _fold_sizes(self) -> Ints:
        return np.diff(self.bounds).reshape(-1, _FOLDS, 1)

    def _from_means(self, means: Floats, labels: Ints) -> Floats:
        """From the mean distances (k, rows) to each cluster's sample, which this overwrites."""
        sizes = np.where(labels == NOISE, 0, self.cluster_sizes[labels])
        return from_means(*split_means(means, labels), sizes)

    def _map_sums(self, task: Callable[[Ints, Floats], Floats], rows: Any) -> list[Floats]:
        """`task(positions, sums)` for blocks of rows and their distances (k, folds, rows)."""
        metric, bounds = self.metric, self.bounds
        if has_kernels(self.rows, metric):
            points = search_points(self.rows, metric)

            def by_kernels(start: int, stop: int) -> Floats:
                sums = sums_to_runs(search_points(rows[start:stop], metric), points, bounds, metric)
                return task(np.arange(start, stop), sums.reshape(-1, _FOLDS, stop - start))

            # Each block takes a few milliseconds, and holds a few megabytes of sums.
            work = points.size + 16 * len(points) + 256 * len(bounds)
            return map_blocks(by_kernels, len(rows), 32 * (1 + 2**20 // work))

        def by_blocks(positions: Ints, block: Floats) -> Floats:
            sums = np.add.reduceat(from_reduced(block, metric), bounds[:-1], axis=1).T
            sums[np.diff(bounds) == 0] = 0  # reduceat gives an empty run the next value
            return task(positions, sums.reshape(-1, _FOLDS, len(positions)))

        targets = self.rows if metric == "precomputed" else None
        return open_distances(self.rows, metric, rows).map(by_blocks, targets=targets)
