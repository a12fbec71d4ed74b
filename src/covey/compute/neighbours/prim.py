"""Prim's spanning tree, which meets each pair once: for small tables and for given distances.

The points outside the tree fill the first slots, and the one that joined last comes next.
"""

from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.compute.argmin import WIDTH, lower, lowest, none_yet
from covey.compute.kernel import kernel
from covey.compute.tiles import TILE
from covey.compute.vector import absolute, load, minimum, select, splat, store

_VALUES_PER_CALL = 2**24
_FOUND, _KNOWN, _FINAL = range(3)  # distances to the newest point, to the tree, and on joining
_POINT, _PARTNER = range(2)


class _Slots(NamedTuple):
    lengths: Floats  # (3, slots)
    ends: Ints  # (2, slots)


def edges_from_points(points: Floats, manhattan: bool) -> tuple[Ints, Floats]:
    """Edges (n - 1, 2) and their reduced lengths, equal to the bit to what the tree measures."""
    count = len(points)
    slots, columns = _new_slots(count), np.zeros((points.shape[1], count + TILE))
    columns[:, :count] = points.T
    for span in _spans(count, points.size):
        _grow_from_points(columns, manhattan, *slots, span)
    return _edges(slots, count)


def edges_from_distances(distances: Floats, floors: Floats) -> tuple[Ints, Floats]:
    """The same from square or condensed distances. No edge is shorter than its points' floors."""
    count, flat = len(floors), np.asarray(distances, np.float64).reshape(-1)
    slots = _new_slots(count)
    for span in _spans(count, count):
        _grow_from_distances(flat, distances.ndim == 1, floors, *slots, span)
    return _edges(slots, count)


@kernel(inline=True)
def condensed_position(earlier: int, later: int, count: int) -> int:
    """Where SciPy's `pdist` puts the distance between two of `count` rows."""
    return (earlier * (2 * count - 3 - earlier) >> 1) + later - 1


def _new_slots(count: int) -> _Slots:
    slots = _Slots(np.empty((3, count + TILE)), np.empty((2, count + TILE), np.int64))
    slots.lengths.fill(np.inf)
    slots.ends[:] = np.arange(count + TILE)
    return slots


def _spans(count: int, values_per_step: int) -> list[tuple[int, int]]:
    """The newest point's slot, from the last down, in runs that are short enough for Ctrl-C."""
    steps = _VALUES_PER_CALL // values_per_step + 1
    return [(first, max(first - steps, 0)) for first in range(count - 1, 0, -steps)]


def _edges(slots: _Slots, count: int) -> tuple[Ints, Floats]:
    return slots.ends[:, : count - 1].T, slots.lengths[_FINAL, : count - 1]


@kernel
def _grow_from_points(
    columns: Floats, manhattan: bool, lengths: Floats, ends: Ints, span: tuple[int, int]
) -> None:
    for newest in range(span[0], span[1], -1):
        for start in range(0, newest, TILE):
            sums = splat(0.0, TILE)
            for column in range(len(columns)):
                gaps = load(columns, (column, start), TILE) - columns[column, newest]
                sums += absolute(gaps) if manhattan else gaps * gaps
            store(lengths, (_FOUND, start), sums)
        nearest = _join_nearest(lengths, ends, newest)
        for column in range(len(columns)):
            _swap(columns[column], nearest, newest - 1)


@kernel
def _grow_from_distances(
    flat: Floats,
    condensed: bool,
    floors: Floats,
    lengths: Floats,
    ends: Ints,
    span: tuple[int, int],
) -> None:
    count = len(floors)
    for newest in range(span[0], span[1], -1):
        point = ends[_POINT, newest]
        floor = floors[point]
        for slot in range(newest):
            other = ends[_POINT, slot]
            position = point * count + other
            if condensed:
                position = condensed_position(min(point, other), max(point, other), count)
            lengths[_FOUND, slot] = max(flat[np.uint64(position)], floors[np.uint64(other)], floor)
        _join_nearest(lengths, ends, newest)


@kernel(inline=True)
def _join_nearest(lengths: Floats, ends: Ints, newest: int) -> int:
    """Swap the point nearest the tree into the last slot outside it. Returns its old slot."""
    store(lengths, (_FOUND, newest), splat(np.inf, WIDTH))
    point, so_far = ends[_POINT, newest], none_yet()
    for start in range(0, newest, WIDTH):
        found, known = load(lengths, (_FOUND, start), WIDTH), load(lengths, (_KNOWN, start), WIDTH)
        partners = load(ends, (_PARTNER, start), WIDTH)
        store(ends, (_PARTNER, start), select(found < known, point, partners))
        known = minimum(found, known)
        store(lengths, (_KNOWN, start), known)
        so_far = lower(so_far, known, start)
    last = newest - 1
    lengths[_FINAL, last], nearest = lowest(so_far)
    lengths[_KNOWN, nearest], lengths[_KNOWN, last] = lengths[_KNOWN, last], np.inf
    _swap(ends[_POINT], nearest, last)
    _swap(ends[_PARTNER], nearest, last)
    return nearest


@kernel(inline=True)
def _swap(values: np.ndarray, one: int, other: int) -> None:
    values[one], values[other] = values[other], values[one]
