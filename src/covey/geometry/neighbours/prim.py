"""Prim's minimum spanning tree, which reads the distance of each pair once.

The tree grows from the last point. The points outside it fill the first columns of `state`, so
each step is a vector pass over fewer columns than the last. An edge counts as no shorter than the
floor of either end: its core distance for HDBSCAN, or 0 for single linkage.
"""

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.vector import least, load, maximum, minimum, prefetch, select, splat, store
from covey.geometry.pairwise import Distances
from covey.geometry.tiles import TILE, aligned_empty, locate, padded_width

_VALUES_PER_CALL = 2**24  # Ctrl-C is seen only between calls
_CONDENSED = -1
_SLOTS_AHEAD = 128
# The rows of `state`: a point's distance to the tree, its nearest point there, its distance to the
# tree's newest point, and its floor. The columns past the outside points are infinite.
_LENGTH, _PARTNER, _TO_NEWEST, _FLOOR = range(4)

# Pairs of points (n - 1, 2), and their lengths. They are filled from the end. Until then, the first
# of each pair is the point that has that column of `state`.
_Edges = tuple[Ints, Floats]


def prim_on_matrix(distances: Floats, floors: Floats) -> _Edges:
    """From square distances, whose rows may be padded, or from SciPy's condensed ones."""
    state, edges = _start(floors)
    flat = np.asarray(distances, np.float64).ravel()
    width = distances.shape[1] if distances.ndim == 2 else _CONDENSED
    steps = _VALUES_PER_CALL // len(floors) + 1
    for outside in range(len(floors) - 1, 0, -steps):
        _grow(state, edges, (outside, max(outside - steps, 0)), floors, flat, width)
    return edges


def prim_on_demand(distances: Distances, floors: Floats) -> _Edges:
    """In linear memory: each point is measured against those still outside as it joins."""
    state, edges = _start(floors)
    points, row = edges[0][:, 0], np.empty(len(floors))
    outside = newest = len(floors) - 1
    while outside:
        # Preparing the targets takes time, so they are renewed only when an eighth have joined.
        targets = np.sort(points[:outside])
        measure = distances.to(targets)
        while outside > len(targets) * 7 // 8:
            row[targets] = measure(np.array([newest]))[0]
            _grow(state, edges, (outside, outside - 1), floors, row, 0)
            outside -= 1
            newest = points[outside]
    return edges


@kernel(inline=True)
def condensed_position(earlier: int, later: int, count: int) -> int:
    """Where SciPy's `pdist` puts the distance between two of `count` rows."""
    return (earlier * (2 * count - 3 - earlier) >> 1) + later - 1


def _start(floors: Floats) -> tuple[Floats, _Edges]:
    outside = len(floors) - 1
    state = aligned_empty((4, padded_width(outside)))
    state[:] = np.inf
    state[_PARTNER], state[_FLOOR, :outside] = outside, floors[:-1]
    return state, (np.arange(outside).repeat(2).reshape(-1, 2), np.empty(outside))


@kernel
def _grow(
    state: Floats, edges: _Edges, steps: tuple[int, int], floors: Floats, flat: Floats, width: int
) -> None:
    """Add points while the number outside falls through `steps`.

    `flat` has rows of `width`, or is _CONDENSED. With a width of 0 it is the newest point's row.
    """
    (pairs, lengths), count = edges, len(floors)
    for outside in range(steps[0], steps[1], -1):
        newest = pairs[outside, 0] if outside < len(pairs) else outside
        for slot in range(outside):
            # Condensed distances to one point are scattered, so most reads would miss the cache.
            later = pairs[min(slot + _SLOTS_AHEAD, outside - 1), 0]
            prefetch(flat, _position(newest, later, width, count))
            state[_TO_NEWEST, slot] = flat[_position(newest, pairs[slot, 0], width, count)]
        shortest = _relax(state, outside, newest, floors[newest])

        # Record the nearest point's edge, and give its column to the last point outside.
        slot, last = locate(state[_LENGTH], shortest), outside - 1
        pairs[slot, 0], pairs[last, 0] = pairs[last, 0], pairs[slot, 0]
        pairs[last, 1], lengths[last] = state[_PARTNER, slot], shortest
        for field in range(len(state)):
            state[field, slot], state[field, last] = state[field, last], np.inf


@kernel(inline=True)
def _position(a: int, b: int, width: int, count: int) -> np.uint64:
    if width == _CONDENSED:
        return np.uint64(condensed_position(min(a, b), max(a, b), count))
    return np.uint64(a * width + b)


@kernel(inline=True)
def _relax(state: Floats, outside: int, newest: int, floor: float) -> float:
    """Take each edge to the newest point that is the best yet. Returns the shortest edge of all."""
    shortest = splat(np.inf, TILE)
    for start in range(0, outside, TILE):
        floors = maximum(load(state, (_FLOOR, start), TILE), floor)
        offered = maximum(load(state, (_TO_NEWEST, start), TILE), floors)
        known, partners = load(state, (_LENGTH, start), TILE), load(state, (_PARTNER, start), TILE)
        store(state, (_PARTNER, start), select(offered < known, newest, partners))
        known = minimum(offered, known)
        store(state, (_LENGTH, start), known)
        shortest = minimum(shortest, known)
    return least(shortest)
