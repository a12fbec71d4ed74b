"""Merging from a square matrix of distances, for any linkage but single.

Each cluster remembers its nearest older cluster, which covers every pair once. When that partner
merges, the remembered distance is still a lower bound, so the row is only scanned again if it
comes to be the least of all. A union rewrites its row but not its column, which would miss the
cache at every entry: a pair's distance is in the row of the younger.
"""

from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.compute.argmin import WIDTH, lower, lowest, none_yet
from covey.compute.kernel import kernel
from covey.compute.tiles import TILE
from covey.compute.vector import load, select, store
from covey.methods.hierarchy.rules import (
    GONE,
    Merges,
    first_merges,
    record,
    room_for_merges,
    to_union,
)

_ENTRIES_PER_CALL = 2**26


class _State(NamedTuple):
    """One entry per column of the matrix."""

    sizes: Floats
    gaps: Floats  # to the partner
    partners: Ints
    births: Ints
    unions: Ints  # how many remain, and then those, oldest first


def matrix_width(count: int) -> int:
    """Whole tiles; an odd number, which keeps a column from crowding into a few cache sets."""
    return (-(-count // TILE) | 1) * TILE


def merge_by_matrix(matrix: Floats, sizes: Floats, method: int, ceiling: float = np.inf) -> Merges:
    """Merge the closest pair until none is within `ceiling`, overwriting the matrix."""
    count, width = len(sizes), matrix.shape[1]
    floats, ints = np.empty((2, width)), np.empty((3, width), np.int64)
    state = _State(floats[0], floats[1], ints[0], ints[1], ints[2])
    _start(matrix, sizes, state)
    merges = room_for_merges(count - 1)
    done = stop = 0
    while done == stop < count - 1:
        stop = min(done + _ENTRIES_PER_CALL // width + 1, count - 1)
        done = _merge_closest(matrix, state, merges, (done, stop), method, ceiling)
    return first_merges(merges, done)


def remaining_distances(matrix: Floats, merges: Merges, remaining: Ints) -> Floats:
    """The distances among the `remaining` rows of a matrix that has made these merges."""
    births = np.zeros(len(matrix), np.int64)
    np.maximum.at(births, merges.pairs[:, 0], np.arange(1, len(merges.pairs) + 1))
    distances = np.empty((len(remaining), len(remaining)))
    _gather(matrix, births[remaining], remaining, distances)
    return distances


@kernel
def _gather(matrix: Floats, births: Ints, rows: Ints, distances: Floats) -> None:
    for first in range(0, len(rows), TILE):  # in bands, which keeps both triangles in the cache
        for b in range(first, len(rows)):
            for a in range(first, min(first + TILE, b + 1)):
                younger, elder = (a, b) if births[a] > births[b] else (b, a)
                distances[a, b] = distances[b, a] = matrix[rows[younger], rows[elder]]


@kernel
def _start(matrix: Floats, sizes: Floats, state: _State) -> None:
    state.unions[0] = 0
    for a in range(matrix.shape[1]):
        state.sizes[a], state.gaps[a], state.births[a] = 1.0, np.inf, GONE
    for a in range(len(sizes)):
        state.sizes[a], state.births[a] = sizes[a], a
        _find_partner(matrix, state, a)


@kernel
def _merge_closest(
    matrix: Floats, state: _State, merges: Merges, steps: tuple[int, int], method: int, limit: float
) -> int:
    step, stop = steps
    while step < stop:
        so_far = none_yet()
        for start in range(0, matrix.shape[1], WIDTH):
            so_far = lower(so_far, load(state.gaps, start, WIDTH), start)
        height, a = lowest(so_far)
        if height > limit:
            break
        b = state.partners[a]
        if state.births[b] < state.births[a]:
            a, b = min(a, b), max(a, b)
            record(merges, step, a, b, height)
            _unite(matrix, state, a, b, method, height)
            step += 1
            state.births[a], state.births[b] = len(merges.pairs) + step, GONE
            state.gaps[b] = np.inf
        _find_partner(matrix, state, a)
    return step


@kernel(inline=True)
def _unite(matrix: Floats, state: _State, a: int, b: int, method: int, height: float) -> None:
    """Make row `a` the union's."""
    for part in (a, b):
        _catch_up(matrix, state, part)
    state.unions[0] += 1
    state.unions[state.unions[0]] = a
    merge = (state.sizes[a], state.sizes[b], height)
    for start in range(0, matrix.shape[1], WIDTH):
        to_a, to_b = load(matrix, (a, start), WIDTH), load(matrix, (b, start), WIDTH)
        sizes = load(state.sizes, start, WIDTH)
        store(matrix, (a, start), to_union(method, to_a, to_b, sizes, merge))
    state.sizes[a] += state.sizes[b]


@kernel(inline=True)
def _catch_up(matrix: Floats, state: _State, a: int) -> None:
    """Copy into row `a` its distances to younger unions, and strike it from their list."""
    unions, row, column = state.unions[1 : state.unions[0] + 1], matrix[a], matrix[:, a]
    for position in range(len(unions) - 1, -1, -1):
        other = np.uint64(unions[position])  # unsigned, which spares a test for negative indices
        if unions[position] == a:
            younger = unions[position:]
            for later in range(len(younger) - 1):
                younger[later] = younger[later + 1]
            state.unions[0] -= 1
            break
        row[other] = column[other]


@kernel(inline=True)
def _find_partner(matrix: Floats, state: _State, a: int) -> None:
    birth, so_far = state.births[a], none_yet()
    # A row that has never merged was born at its own number, so has no elders to its right.
    for start in range(0, min(birth, matrix.shape[1]), WIDTH):
        younger = load(state.births, start, WIDTH) >= birth
        so_far = lower(so_far, select(younger, np.inf, load(matrix, (a, start), WIDTH)), start)
    state.gaps[a], state.partners[a] = lowest(so_far)
