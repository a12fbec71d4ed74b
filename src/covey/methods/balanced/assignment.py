"""The assignment of rows to centres with the least sum of squares, within bounds on the sizes."""

from typing import NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.host import LANES_64
from covey.core.threads import map_blocks
from covey.methods.balanced import flow

_BLOCK_OPERATIONS = 2**22
_OPERATIONS_PER_CALL = 2**26  # Ctrl-C is seen between calls
_HEAP_ENTRIES_PER_ROW = 6
_CENTRING_SWEEPS = 50


class BoundedAssignment(NamedTuple):
    labels: Ints
    offsets: Floats  # (k,) each row's centre has the least squared distance plus offset
    sizes: Ints
    sums: Floats  # (k, d) of each cluster's rows
    cost: float  # the sum of squared distances


class BoundedAssigner:
    """Assigns one table's rows again and again, as the centres move."""

    def __init__(self, rows: Floats, k: int, bounds: tuple[int, int]) -> None:
        self._rows, self._bounds = rows, bounds
        self._members = flow.RowLists(*np.empty((2, len(rows) + k), np.int64))
        room = _HEAP_ENTRIES_PER_ROW * len(rows) + 64 * k
        starts, counts, capacities = np.zeros((3, k, k), np.int64)
        entries = np.zeros(room), np.zeros(room, np.int64)
        self._heaps = flow.Heaps(*entries, starts, counts, capacities, np.zeros(1, np.int64))

    def assign(self, centres: Floats, offsets: Floats) -> BoundedAssignment:
        """The optimal assignment. `offsets` are only a warm start, such as the last call's."""
        k = len(centres)
        clusters, cost = _label(self._rows, centres, offsets)
        least, most = self._bounds
        # A positive offset is optimal only at the greatest size, and a negative one at the least.
        quotas = np.where(offsets > 0, most, np.where(offsets < 0, least, clusters.sizes))
        quotas = quotas.clip(least, most)
        surplus = np.append(clusters.sizes - quotas, quotas.sum() - len(self._rows))
        parents, entering = np.zeros((2, k + 1), np.int64)
        search = flow.PathSearch(
            quotas, surplus, np.zeros(k + 1), parents, np.zeros(k + 1, bool), entering
        )
        flow.link_members(clusters.labels, self._members)
        self._heaps.capacities[:] = self._heaps.used[:] = 0
        paths = 1 + _OPERATIONS_PER_CALL // (k * (k + centres.shape[1]))
        while surplus.any():
            cost += flow.move_rows(
                clusters, self._members, self._heaps, search, self._bounds, paths
            )
        is_bound = (clusters.sizes == least) | (clusters.sizes == most)
        offsets = np.where(is_bound, clusters.offsets[:k] - clusters.offsets[k], 0)
        return BoundedAssignment(clusters.labels, offsets, clusters.sizes, clusters.sums, cost)


def nearest_with_offsets(X: Floats, centres: Floats, offsets: Floats) -> Ints:
    """Each row's centre with the least squared distance plus offset."""
    return _label(np.ascontiguousarray(X, np.float64), centres, offsets)[0].labels


def widen_margins(rows: Floats, centres: Floats, assignment: BoundedAssignment) -> Floats:
    """Offsets that move each boundary into the space between two clusters' rows.

    The flow's own offsets put it exactly through a row, which rounding could then label either way.
    """
    k, offsets = len(centres), assignment.offsets
    clusters = _empty_clusters(rows, centres, offsets, assignment.labels)
    flow.label_rows(clusters, False)
    costs = clusters.edges[:k, :k]
    np.fill_diagonal(costs, np.inf)
    for _ in range(_CENTRING_SWEEPS if k > 1 else 0):
        slack = costs + offsets - offsets[:, None]
        # A third of the way, so that two neighbours together cannot use up the slack between them.
        offsets = offsets + (assignment.offsets != 0) * (slack.min(axis=1) - slack.min(axis=0)) / 3
    return offsets


def _label(rows: Floats, centres: Floats, offsets: Floats) -> tuple[flow.Clusters, float]:
    k, d = centres.shape
    labels = np.zeros(len(rows), np.int64)

    def of_block(start: int, stop: int) -> tuple[flow.Clusters, float]:
        block = _empty_clusters(rows[start:stop], centres, offsets, labels[start:stop])
        return block, flow.label_rows(block, True)

    # Each block returns k(k + d) values, which must not take more memory than its rows.
    length = max(_BLOCK_OPERATIONS // (k * (d + 4)), k * (k + d))
    (first, cost), *others = map_blocks(of_block, len(rows), length)
    for block, block_cost in others:
        first.sizes[:] += block.sizes
        first.sums[:] += block.sums
        np.minimum(first.edges, block.edges, out=first.edges)
        cost += block_cost
    return first._replace(rows=rows, labels=labels), cost


def _empty_clusters(rows: Floats, centres: Floats, offsets: Floats, labels: Ints) -> flow.Clusters:
    k, d = centres.shape
    width = (k // LANES_64 + 1) * LANES_64
    columns, padded = np.full((d, width), np.inf), np.zeros(width)
    columns[:, :k], padded[:k] = centres.T, offsets
    totals = np.zeros(k, np.int64), np.zeros((k, d)), np.full((k + 1, width), np.inf)
    return flow.Clusters(rows, columns, padded, labels, *totals, np.zeros(width))
