"""Exact mean distances from blocks of `Distances`, for the rows and metrics without kernels."""

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.threads import limit_threads
from covey.geometry.metrics import ExternalMetric, Metric, from_reduced
from covey.geometry.pairwise import Distances
from covey.measures.members import Members
from covey.measures.silhouette.kernels import map_block_pairs
from covey.measures.silhouette.plans import split_means

_BLOCK_COUNT = 16  # to aim for
_BLOCK_ROWS = (32, 256)  # the least and the most


def from_blocks(
    distances: Distances, members: Members, labels: Ints, metric: Metric
) -> tuple[Floats, Floats]:
    """Each member's mean distance to its cluster, itself included, and to the nearest other."""
    if isinstance(metric, ExternalMetric):
        return _from_each_pair_once(distances, members)

    def measure(positions: Ints, block: Floats) -> tuple[Floats, Floats]:
        sums = np.add.reduceat(from_reduced(block, metric), members.bounds[:-1], axis=1)
        return split_means((sums / members.sizes).T, labels[positions])

    own, nearest = zip(*distances.map(measure, members.positions, members.positions), strict=True)
    return np.concatenate(own), np.concatenate(nearest)


def _from_each_pair_once(distances: Distances, members: Members) -> tuple[Floats, Floats]:
    """`from_all_pairs` in NumPy: each distance serves both of its rows.

    The running sums cost time, which only a slow metric wins back by measuring half the pairs.
    """
    count, labels, bounds = members.count, members.labels, members.bounds
    running, own, nearest = np.zeros(count), np.zeros(count), np.full(count, np.inf)
    size = int(np.clip(count // _BLOCK_COUNT, *_BLOCK_ROWS))

    def add(rows: slice, others: slice, block: Floats) -> None:
        clusters = np.arange(labels[others][0], labels[others][-1] + 1)
        sums = np.add.reduceat(block, np.maximum(bounds[clusters] - others.start, 0), axis=1)
        sums[:, 0] += running[rows]
        ended = clusters[bounds[clusters + 1] <= others.stop]
        running[rows] = sums[:, -1] if len(ended) < len(clusters) else 0
        means, is_own = sums[:, : len(ended)] / members.sizes[ended], labels[rows, None] == ended
        own[rows] += means.sum(axis=1, where=is_own)
        nearest[rows] = np.minimum(nearest[rows], means.min(axis=1, initial=np.inf, where=~is_own))

    def measure_pair(*starts: int) -> None:
        earlier, later = (slice(start, start + size) for start in starts)
        block = distances.to(members.positions[later])(members.positions[earlier])
        add(earlier, later, block)
        if earlier != later:
            add(later, earlier, block.T)

    with limit_threads(distances.threads):
        map_block_pairs(measure_pair, count, size)
    return own, nearest
