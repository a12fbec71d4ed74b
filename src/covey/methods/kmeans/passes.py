"""The passes over one part of the rows that k-means asks of any engine.

Each is given the centres that it concerns, so a part that has lost its tracker can build another.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.checks import is_sparse
from covey.core.errors import CoveyError
from covey.core.memory import require_memory
from covey.core.threads import map_blocks
from covey.engines.rows import Part, Rows, gpu_version, table_range
from covey.geometry.float32_screen import MOST_POINTS, nearest_points
from covey.geometry.tiles import TILE
from covey.methods.kmeans.exact import fill_distances
from covey.methods.kmeans.sparse import (
    SparseRows,
    SparseTracker,
    least_distinct_rows,
    sparse_distances,
    to_dense,
)
from covey.methods.kmeans.tracker import LocalTracker, Tracker

on_gpu = gpu_version("covey.methods.kmeans.gpu")

_QUICK_PASS = 2**24  # multiplications: about a millisecond, on either screen
_BLOCK_WORK = 2**22


class CentreSpace(NamedTuple):
    """The metric of k-means, and the `origin`, if any, from which its centres are measured."""

    manhattan: bool = False
    origin: Floats | None = None

    @property
    def key(self) -> tuple[bool, bytes | None]:
        """Equal for equal spaces, also after pickling."""
        return self.manhattan, None if self.origin is None else self.origin.tobytes()

    def relative(self, values: Any) -> Any:
        return values if self.origin is None else values - self.origin

    def absolute(self, offsets: Floats) -> Floats:
        return offsets if self.origin is None else offsets + self.origin


def find_origin(rows: Rows) -> Floats | None:
    """An origin for columns that lie far from zero, such as timestamps, whose means lose digits.

    It is each such column's least value, and subtracting it is exact.
    """
    if isinstance(rows, SparseRows):
        return None

    def is_far(low: Floats, high: Floats) -> Any:
        return (high - low) * 1024 < np.abs(low)

    # A few rows nearly always rule it out, which saves a pass.
    few, _ = rows.take(np.arange(0, rows.shape[0], rows.shape[0] // 16 + 1))
    if not is_far(few.min(axis=0).astype(float), few.max(axis=0)).any():
        return None
    low, high = table_range(rows)
    far = is_far(low, high)
    return np.where(far, low, 0.0) if (far & (high > low)).any() else None


def tracker_at(part: Part, space: CentreSpace, centres: Floats) -> Tracker:
    """The part's tracker, with its rows assigned to `centres`."""
    key = "k-means", space.key
    if key not in part.scratch:
        part.scratch[key] = new_tracker(part, space)
    tracker: Tracker = part.scratch[key]
    held = tracker.centres
    if held is not centres and (held is None or not np.array_equal(held, centres)):
        tracker.assign(centres)
    return tracker


@on_gpu
def new_tracker(part: Part, space: CentreSpace) -> LocalTracker:
    if _check_sparse(part, space):
        return SparseTracker(part.values, part.weights)
    return LocalTracker(space.relative(part.values), part.weights, space.manhattan)


def step(
    part: Part, space: CentreSpace, previous: Floats | None, centres: Floats
) -> tuple[int, Floats]:
    """How many rows change cluster between two sets of centres, and the clusters' new sums."""
    if previous is None:
        tracker = tracker_at(part, space, centres)
        return len(tracker.labels), tracker.sums(fresh=True)
    tracker = tracker_at(part, space, previous)
    return tracker.assign(centres), tracker.sums(fresh=False)


def fresh_sums(part: Part, space: CentreSpace, centres: Floats) -> Floats:
    """The clusters' sums, added up from the rows again."""
    return tracker_at(part, space, centres).sums(fresh=True)


def measure(part: Part, space: CentreSpace, centres: Floats) -> tuple[Ints, Floats]:
    """Each cluster's number of rows, and its weighted sum of squared distances."""
    return tracker_at(part, space, centres).measure()


def labels(part: Part, space: CentreSpace, centres: Floats) -> Any:
    return tracker_at(part, space, centres).labels


@on_gpu
def label_once(part: Part, space: CentreSpace, centres: Floats) -> Any:
    """As `labels`, for rows that no other pass will visit."""
    if space.manhattan or is_sparse(part.values) or not _suits_float32(len(part.values), centres):
        return labels(part, space, centres)
    found, undecided = nearest_points(space.relative(part.values), centres)
    if len(undecided):
        found[undecided] = labels(Part(part.values[undecided]), space, centres)
    return found


def _suits_float32(n_rows: int, centres: Floats) -> bool:
    """Whether one pass is as quick on the float32 screen as with the rows quantised for it."""
    k, columns = centres.shape
    is_small = columns <= (96 if k <= 32 else 24) or n_rows * centres.size <= _QUICK_PASS
    return is_small and k <= MOST_POINTS


@on_gpu
def measure_once(part: Part, space: CentreSpace, centres: Floats) -> tuple[Ints, Floats]:
    """As `measure`, for rows that no other pass will visit."""
    return new_tracker(part, space).measure_by(label_once(part, space, centres), centres)


@on_gpu
def distances_to_centres(part: Part, space: CentreSpace, centres: Floats) -> Floats:
    """(rows, k), in the rows' own dtype."""
    values, (k, columns), dtype = space.relative(part.values), centres.shape, part.values.dtype
    size = values.shape[0] * k * dtype.itemsize
    require_memory(size, f"A table of distances to {k:,} centres", "Pass fewer rows at a time.")
    distances = np.empty((values.shape[0], k), dtype)

    def fill_block(start: int, stop: int) -> None:
        fill_distances(values[start:stop], centres, space.manhattan, distances[start:stop])

    if _check_sparse(part, space):
        sparse_distances(values, centres, distances)
    else:
        map_blocks(fill_block, len(values), (_BLOCK_WORK // (k * (columns + 8) * TILE) + 1) * TILE)
    return distances


def own_distances(part: Part, space: CentreSpace, centres: Floats) -> tuple[Ints, Floats]:
    """Each row's label, and its squared or Manhattan distance to that centre."""
    tracker = tracker_at(part, space, centres)
    if not space.manhattan:
        return tracker.squared_distances()
    return tracker.labels, np.abs(space.relative(part.values) - centres[tracker.labels]).sum(axis=1)


@on_gpu
def farthest_rows(part: Part, space: CentreSpace, centres: Floats, count: int) -> Floats:
    """At least the `count` distinct rows that are farthest from their centres.

    Each row of the result holds minus the squared or Manhattan distance, the coordinates, the
    label, and the weight of all the row's copies.
    """
    clusters, distances = own_distances(part, space, centres)
    values, weights = space.relative(part.values), row_weights(part)
    distances[weights == 0] = -1
    far: Ints = np.flatnonzero(distances >= max(np.unique(distances)[-count:][0], 0))
    far_weights = weights[far]
    if is_sparse(values):  # ties may be too many to make dense
        far, far_weights = least_distinct_rows(values, far, -distances, weights, count)
    table = np.column_stack([-distances[far], to_dense(values[far]), clusters[far], far_weights])
    return merge_copies(table)


def cluster_means(sums: Floats, fallback: Floats) -> Floats:
    """From sums (k, d + 1) that end with each cluster's weight. Empty clusters keep `fallback`."""
    weights = sums[:, -1:]
    return np.divide(sums[:, :-1], weights, out=fallback.copy(), where=weights > 0)


def merge_copies(table: Floats) -> Floats:
    """Sort a table, and merge rows that differ only in the last column by adding it up."""
    if len(table) == 0:
        return table
    table = table[table[:, 0].argsort()]
    if (table[1:, 0] == table[:-1, 0]).any():  # only ties need the slow sort by every column
        table = table[np.lexsort(table.T[-2::-1])]
    firsts = np.flatnonzero(np.r_[True, (table[1:, :-1] != table[:-1, :-1]).any(axis=1)])
    return np.column_stack([table[firsts, :-1], np.add.reduceat(table[:, -1], firsts)])


@on_gpu
def importance_sample(
    part: Part,
    space: CentreSpace,
    centres: Floats,
    per_weight: Floats,
    per_square: float,
    seed: int,
) -> tuple[Ints, Floats]:
    """The drawn rows' positions in the table, and the weight that each stands for.

    A row's chance is its weight times `per_weight[label] + per_square * squared distance`.
    """
    clusters, chances = tracker_at(part, space, centres).squared_distances()
    chances *= per_square
    chances += per_weight[clusters] if np.ptp(per_weight) else per_weight[0]
    if part.weights is not None:
        chances *= row_weights(part)
    drawn = np.flatnonzero(np.random.default_rng([seed, part.start]).random(len(chances)) < chances)
    return part.start + drawn, row_weights(part)[drawn] / np.minimum(chances[drawn], 1)


def cluster_weights(part: Part, space: CentreSpace, centres: Floats) -> Floats | None:
    """None if the rows have no weights."""
    return None if part.weights is None else fresh_sums(part, space, centres)[:, -1]


def row_weights(part: Part) -> Floats:
    return np.broadcast_to(1.0, part.values.shape[0]) if part.weights is None else part.weights


def _check_sparse(part: Part, space: CentreSpace) -> bool:
    """Whether the rows are sparse, which is an error with Manhattan distance."""
    if is_sparse(part.values) and space.manhattan:
        raise CoveyError("Centres that are medians need dense rows. Pass X.toarray().")
    return is_sparse(part.values)
