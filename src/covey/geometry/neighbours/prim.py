"""Prim's spanning tree, which meets each pair once: for small tables and for given distances.

The tree grows from the last point. The points outside it fill the first slots, so each step is a
pass of vectors over fewer slots than the last.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.vector import (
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
from covey.geometry.padded import locate, padded_width
from covey.geometry.tiles import TILE, aligned_empty

_VALUES_PER_CALL = 2**24
# The rows of `slots`, which has a column for each point outside the tree and then infinite ones:
# the point's distance to the tree, its partner there, its given distance to the tree's newest
# point, and from _OWN on its coordinates or its floor.
_LENGTH, _PARTNER, _GIVEN, _OWN = range(4)

# Pairs of a point and its partner, and their lengths. They are filled from the end, and until then
# name the points in the slots.
_Edges = tuple[Ints, Floats]


def edges_from_points(points: Floats, manhattan: bool) -> _Edges:
    """Edges (n - 1, 2) and their reduced lengths, equal to the bit to what the tree measures."""
    return _grow(_join_by_points, points, manhattan or None)


def edges_from_distances(distances: Floats, floors: Floats) -> _Edges:
    """The same from square or condensed distances. No edge is shorter than its points' floors."""
    flat = np.asarray(distances, np.float64).ravel()
    width = distances.shape[1] if distances.ndim == 2 else 0
    return _grow(_join_by_distances, floors[:, None], flat, width)


@kernel(inline=True)
def condensed_position(earlier: int, later: int, count: int) -> int:
    """Where SciPy's `pdist` puts the distance between two of `count` rows."""
    return (earlier * (2 * count - 3 - earlier) >> 1) + later - 1


def _grow(join: Callable[..., None], own: Floats, *source: Any) -> _Edges:
    outside, stride = len(own) - 1, _VALUES_PER_CALL // own.size + 1
    slots = aligned_empty((_OWN + own.shape[1], padded_width(outside)))
    edges = np.empty((outside, 2), np.int64), np.empty(outside)
    _line_up(own, slots, edges[0])
    for first in range(outside, 0, -stride):
        join(slots, edges, (first, max(first - stride, 0)), own, *source)
    return edges


@kernel
def _line_up(own: Floats, slots: Floats, pairs: Ints) -> None:
    for row in range(len(slots)):
        for slot in range(slots.shape[1]):
            slots[row, slot] = np.inf
    for point in range(len(pairs)):
        pairs[point, 0] = point
        for column in range(own.shape[1]):
            slots[_OWN + column, point] = own[point, column]


@kernel
def _join_by_points(
    slots: Floats, edges: _Edges, span: tuple[int, int], points: Floats, manhattan: bool | None
) -> None:
    for outside in range(span[0], span[1], -1):
        newest, lows = _newest(edges, outside), splat(np.inf, TILE)
        for start in range(0, outside, TILE):
            sums = splat(0.0, TILE)
            for column in range(points.shape[1]):
                gaps = load(slots, (_OWN + column, start), TILE) - points[newest, column]
                sums += gaps * gaps if manhattan is None else absolute(gaps)
            lows = minimum(lows, _offer(slots, newest, start, sums))
        _join_nearest(slots, edges, outside - 1, least(lows))


@kernel
def _join_by_distances(
    slots: Floats, edges: _Edges, span: tuple[int, int], floors: Floats, flat: Floats, width: int
) -> None:
    """`width` is that of a square matrix's rows, or 0 for condensed distances."""
    pairs, count = edges[0], len(floors)
    for outside in range(span[0], span[1], -1):
        newest, lows = _newest(edges, outside), splat(np.inf, TILE)
        for slot in range(outside):
            other = pairs[slot, 0]
            position = newest * width + other
            if not width:
                position = condensed_position(min(newest, other), max(newest, other), count)
            slots[_GIVEN, slot] = flat[np.uint64(position)]
        for start in range(0, outside, TILE):
            floor = maximum(load(slots, (_OWN, start), TILE), floors[newest, 0])
            lengths = maximum(load(slots, (_GIVEN, start), TILE), floor)
            lows = minimum(lows, _offer(slots, newest, start, lengths))
        _join_nearest(slots, edges, outside - 1, least(lows))


@kernel(inline=True)
def _newest(edges: _Edges, outside: int) -> int:
    pairs, _ = edges
    return pairs[outside, 0] if outside < len(pairs) else outside


@kernel(inline=True)
def _offer(slots: Floats, newest: int, start: int, lengths: Vector) -> Vector:
    """Let a run of slots take these edges to the newest point, where they are the shortest yet."""
    known, partners = load(slots, (_LENGTH, start), TILE), load(slots, (_PARTNER, start), TILE)
    store(slots, (_PARTNER, start), select(lengths < known, newest, partners))
    known = minimum(lengths, known)
    store(slots, (_LENGTH, start), known)
    return known


@kernel(inline=True)
def _join_nearest(slots: Floats, edges: _Edges, last: int, length: float) -> None:
    """Record the nearest point's edge, and give its slot to the `last` point outside the tree."""
    (pairs, lengths), slot = edges, locate(slots[_LENGTH], length)
    pairs[slot, 0], pairs[last, 0] = pairs[last, 0], pairs[slot, 0]
    pairs[last, 1], lengths[last] = slots[_PARTNER, slot], length
    for row in range(len(slots)):
        slots[row, slot], slots[row, last] = slots[row, last], np.inf
