"""Prim's spanning tree, which meets each pair once: for small tables and for given distances.

The tree grows from the last point. The points outside it fill the first slots, so each step is a
pass of vectors over fewer slots than the last.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.compute.kernel import kernel
from covey.compute.padded import locate, padded_width
from covey.compute.tiles import TILE, aligned_empty
from covey.compute.vector import (
    Vector,
    absolute,
    least,
    load,
    maximum,
    minimum,
    select,
    splat,
    store,
)

_VALUES_PER_CALL = 2**24
# The rows of `_Growth.slots`: each point's distance to the tree, its partner there, its distance to
# the tree's newest point, and from _OWN on its coordinates or its floor.
_LENGTH, _PARTNER, _GIVEN, _OWN = range(4)


class _Growth(NamedTuple):
    slots: Floats  # a column for each point outside the tree, and then columns of infinity
    # (points - 1, 2) a point and its partner. Points outside the tree come in their slots' order,
    # and the newest to join follows them.
    edges: Ints
    lengths: Floats


def edges_from_points(points: Floats, manhattan: bool) -> tuple[Ints, Floats]:
    """Edges (n - 1, 2) and their reduced lengths, equal to the bit to what the tree measures."""
    return _grow(_join_by_points, points, manhattan or None)


def edges_from_distances(distances: Floats, floors: Floats) -> tuple[Ints, Floats]:
    """The same from square or condensed distances. No edge is shorter than its points' floors."""
    flat = np.asarray(distances, np.float64).ravel()
    return _grow(_join_by_distances, floors[:, None], flat, distances.ndim == 1)


@kernel(inline=True)
def condensed_position(earlier: int, later: int, count: int) -> int:
    """Where SciPy's `pdist` puts the distance between two of `count` rows."""
    return (earlier * (2 * count - 3 - earlier) >> 1) + later - 1


def _grow(join: Callable[..., None], own: Floats, *source: Any) -> tuple[Ints, Floats]:
    outside, stride = len(own) - 1, _VALUES_PER_CALL // own.size + 1
    slots = aligned_empty((_OWN + own.shape[1], padded_width(outside)))
    growth = _Growth(slots, np.empty((outside, 2), np.int64), np.empty(outside))
    _line_up(own, slots, growth.edges)
    for first in range(outside, 0, -stride):
        join(growth, (first, max(first - stride, 0)), own, *source)
    return growth.edges, growth.lengths


@kernel
def _line_up(own: Floats, slots: Floats, edges: Ints) -> None:
    for row in range(len(slots)):
        for slot in range(slots.shape[1]):
            slots[row, slot] = np.inf
    for point in range(len(edges)):
        edges[point, 0] = point
        for column in range(own.shape[1]):
            slots[_OWN + column, point] = own[point, column]


@kernel
def _join_by_points(
    growth: _Growth, span: tuple[int, int], points: Floats, manhattan: bool | None
) -> None:
    slots = growth.slots
    for outside in range(span[0], span[1], -1):
        newest, lows = _newest(growth.edges, outside), splat(np.inf, TILE)
        for start in range(0, outside, TILE):
            sums = splat(0.0, TILE)
            for column in range(points.shape[1]):
                gaps = load(slots, (_OWN + column, start), TILE) - points[newest, column]
                sums += gaps * gaps if manhattan is None else absolute(gaps)
            lows = minimum(lows, _offer(slots, newest, start, sums))
        _join_nearest(growth, outside - 1, least(lows))


@kernel
def _join_by_distances(
    growth: _Growth, span: tuple[int, int], floors: Floats, flat: Floats, condensed: bool
) -> None:
    slots, count = growth.slots, len(floors)
    for outside in range(span[0], span[1], -1):
        newest, lows = _newest(growth.edges, outside), splat(np.inf, TILE)
        for slot in range(outside):
            other = growth.edges[slot, 0]
            position = newest * count + other
            if condensed:
                position = condensed_position(min(newest, other), max(newest, other), count)
            slots[_GIVEN, slot] = flat[np.uint64(position)]
        for start in range(0, outside, TILE):
            floor = maximum(load(slots, (_OWN, start), TILE), floors[newest, 0])
            lengths = maximum(load(slots, (_GIVEN, start), TILE), floor)
            lows = minimum(lows, _offer(slots, newest, start, lengths))
        _join_nearest(growth, outside - 1, least(lows))


@kernel(inline=True)
def _newest(edges: Ints, outside: int) -> int:
    return edges[outside, 0] if outside < len(edges) else outside


@kernel(inline=True)
def _offer(slots: Floats, newest: int, start: int, lengths: Vector) -> Vector:
    """Let a run of slots take these edges to the newest point, where they are the shortest yet."""
    known, partners = load(slots, (_LENGTH, start), TILE), load(slots, (_PARTNER, start), TILE)
    store(slots, (_PARTNER, start), select(lengths < known, newest, partners))
    known = minimum(lengths, known)
    store(slots, (_LENGTH, start), known)
    return known


@kernel(inline=True)
def _join_nearest(growth: _Growth, last: int, length: float) -> None:
    """Record the nearest point's edge, and give its slot to the `last` point outside the tree."""
    slots, edges, lengths = growth
    lengths[last], slot = length, locate(slots[_LENGTH], length)
    edges[slot, 0], edges[last, 0] = edges[last, 0], edges[slot, 0]
    edges[last, 1] = slots[_PARTNER, slot]
    for row in range(len(slots)):
        slots[row, slot], slots[row, last] = slots[row, last], np.inf
