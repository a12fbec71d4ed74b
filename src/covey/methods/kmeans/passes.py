"""The passes over a part that k-means asks of any engine.

Each names the centres that it is about, so a part whose tracker was lost builds another.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.extremes import column_extremes
from covey.engines.rows import Part, gpu_version
from covey.methods.kmeans import totals
from covey.methods.kmeans.glance import glance, glance_suits
from covey.methods.kmeans.tracker import LocalTracker, Tracker

on_gpu = gpu_version("covey.methods.kmeans.gpu")


class Space(NamedTuple):
    """How distances are taken. Centres are held as offsets from `origin`, if there is one."""

    manhattan: bool = False
    origin: Floats | None = None

    @property
    def key(self) -> tuple[bool, bytes | None]:
        """Equal for equal spaces, also after the journey to a worker."""
        return self.manhattan, None if self.origin is None else self.origin.tobytes()

    def relative(self, values: Any) -> Any:
        return values if self.origin is None else values - self.origin

    def absolute(self, offsets: Floats) -> Floats:
        return offsets if self.origin is None else offsets + self.origin


def tracker_at(part: Part, space: Space, centres: Floats) -> Tracker:
    """The part's tracker, with its rows assigned to `centres`."""
    tracker = _tracker(part, space)
    held = tracker.centres
    if held is not centres and (held is None or not np.array_equal(held, centres)):
        tracker.assign(centres)
    return tracker


def _tracker(part: Part, space: Space) -> Tracker:
    key = "k-means", space.key
    if key not in part.scratch:
        part.scratch[key] = new_tracker(part, space)
    return part.scratch[key]


@on_gpu
def new_tracker(part: Part, space: Space) -> Tracker:
    return LocalTracker(space.relative(part.values), part.weights, space.manhattan)


def step(part: Part, space: Space, previous: Floats | None, centres: Floats) -> tuple[int, Floats]:
    """How many rows change cluster between two sets of centres, and the clusters' new sums."""
    if previous is None:
        tracker = tracker_at(part, space, centres)
        return len(tracker.labels), tracker.sums(fresh=True)
    tracker = tracker_at(part, space, previous)
    return tracker.assign(centres), tracker.sums(fresh=False)


def fresh_sums(part: Part, space: Space, centres: Floats) -> Floats:
    return tracker_at(part, space, centres).sums(fresh=True)


def measure(part: Part, space: Space, centres: Floats) -> tuple[Ints, Floats]:
    return tracker_at(part, space, centres).measure()


def labels(part: Part, space: Space, centres: Floats) -> Any:
    return tracker_at(part, space, centres).labels


def label_once(part: Part, space: Space, centres: Floats) -> Any:
    """As `labels`, for rows that no other pass will visit."""
    if part.on_gpu or space.manhattan or not glance_suits(centres):
        return labels(part, space, centres)
    found, unsettled = glance(space.relative(part.values), centres)
    if unsettled is not None:
        found[unsettled] = labels(Part(part.values[unsettled]), space, centres)
    return found


def measure_once(part: Part, space: Space, centres: Floats) -> tuple[Ints, Floats]:
    """As `measure`, for rows that no other pass will visit."""
    if part.on_gpu:
        return measure(part, space, centres)
    found = label_once(part, space, centres)
    return totals.measure(
        totals.Labelled.of(space.relative(part.values), part.weights, found), centres
    )


@on_gpu
def farthest_rows(part: Part, space: Space, centres: Floats, count: int) -> Floats:
    """At least the `count` distinct rows farthest from their centres, each with its copies.

    Each row of the result holds minus the distance's rank, the coordinates, label and weight.
    """
    clusters, ranks = tracker_at(part, space, centres).squared_distances()
    values, weights = space.relative(part.values), _weights(part)
    if space.manhattan:
        ranks = np.abs(values - centres[clusters]).sum(axis=1)
    ranks[weights == 0] = -1
    far = np.flatnonzero(ranks >= max(np.unique(ranks)[-count:][0], 0))
    return merge_copies(np.column_stack([-ranks[far], values[far], clusters[far], weights[far]]))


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
def draw(
    part: Part, space: Space, centres: Floats, per_weight: float, per_square: float, seed: int
) -> tuple[Ints, Floats]:
    """Rows drawn at the given rates, as positions in the table, and the weight each stands for."""
    _, chances = tracker_at(part, space, centres).squared_distances()
    chances *= per_square
    chances += per_weight
    if part.weights is not None:
        chances *= _weights(part)
    drawn = np.flatnonzero(np.random.default_rng([seed, part.start]).random(len(chances)) < chances)
    return part.start + drawn, _weights(part)[drawn] / np.minimum(chances[drawn], 1)


@on_gpu
def column_range(part: Part) -> tuple[Floats, Floats]:
    return column_extremes(part.values)


def _weights(part: Part) -> Floats:
    return np.broadcast_to(1.0, len(part.values)) if part.weights is None else part.weights
