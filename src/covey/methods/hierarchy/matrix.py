"""Merging from a square matrix of distances, for any linkage but single.

Each cluster remembers its nearest older cluster, which covers every pair once. When that partner
merges, the remembered distance is still a lower bound, so the row is only scanned again if it
comes to be the least of all.
"""

from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.compute.host import LANES_64
from covey.compute.kernel import kernel
from covey.compute.vector import lane_bits, least, load, lowest_bit, minimum, select, splat, store
from covey.methods.hierarchy.rules import Merges, first_merges, record, room_for_merges, to_union

_WIDTH = 2 * LANES_64
_GONE = 2**62
_ENTRIES_PER_CALL = 2**24


class _State(NamedTuple):
    """One entry per column of the matrix."""

    sizes: Floats
    gaps: Floats  # to the partner
    scratch: Floats
    partners: Ints
    births: Ints
    live: Ints  # the clusters that remain, in order


def empty_matrix(count: int) -> Floats:
    """Room for the distances among `count` clusters, with spare columns up to a whole vector."""
    # An odd number of vectors keeps a column's entries from crowding into a few cache sets.
    return np.zeros((count, (-(-count // _WIDTH) | 1) * _WIDTH))


def merge_by_matrix(matrix: Floats, sizes: Floats, method: int, ceiling: float = np.inf) -> Merges:
    """Merge the closest pair until none is within `ceiling`. It overwrites the matrix."""
    count, width = matrix.shape
    state = _State(*np.ones((3, width)), *np.empty((3, width), np.int64))
    state.sizes[:count] = sizes
    merges = room_for_merges(count - 1)
    done = stop = 0
    while done == stop < count - 1:
        stop = min(done + _ENTRIES_PER_CALL // width + 1, count - 1)
        done = _merge_closest(matrix, state, merges, (done, stop), method, ceiling)
    return first_merges(merges, done)


@kernel
def _merge_closest(
    matrix: Floats, state: _State, merges: Merges, steps: tuple[int, int], method: int, limit: float
) -> int:
    count, width = matrix.shape
    step, stop = steps
    if step == 0:
        for a in range(width):
            state.live[a] = a
            state.births[a] = a if a < count else _GONE
            state.gaps[a] = np.inf
        for a in range(count):
            _find_partner(matrix, state, a)
    while step < stop:
        a = _position_of_least(state.gaps, width)
        b, height = state.partners[a], state.gaps[a]
        if height > limit:
            break
        if state.births[b] > state.births[a]:
            _find_partner(matrix, state, a)
            continue
        a, b = min(a, b), max(a, b)
        record(merges, step, a, b, height)
        _unite(matrix, state, a, b, method, count - step)
        state.births[a], state.births[b], state.gaps[b] = count + step, _GONE, np.inf
        _find_partner(matrix, state, a)
        step += 1
    return step


@kernel(inline=True)
def _unite(matrix: Floats, state: _State, a: int, b: int, method: int, live_count: int) -> None:
    """Make row and column `a` those of the union, and drop `b` from the live clusters."""
    merge = (state.sizes[a], state.sizes[b], matrix[a, b])
    for start in range(0, matrix.shape[1], _WIDTH):
        to_a, to_b = load(matrix, (a, start), _WIDTH), load(matrix, (b, start), _WIDTH)
        sizes = load(state.sizes, start, _WIDTH)
        store(matrix, (a, start), to_union(method, to_a, to_b, sizes, merge))
    state.sizes[a] += state.sizes[b]
    kept = 0
    for position in range(live_count):
        other = state.live[position]
        matrix[other, a] = matrix[a, other]
        state.live[kept] = other
        kept += other != b


@kernel
def _find_partner(matrix: Floats, state: _State, a: int) -> None:
    birth = state.births[a]
    stop = min(birth + 1, matrix.shape[1])  # a row that never merged has no elders to its right
    for start in range(0, stop, _WIDTH):
        younger = load(state.births, start, _WIDTH) >= birth
        store(state.scratch, start, select(younger, np.inf, load(matrix, (a, start), _WIDTH)))
    state.partners[a] = _position_of_least(state.scratch, stop)
    state.gaps[a] = state.scratch[state.partners[a]]


@kernel(inline=True)
def _position_of_least(values: Floats, stop: int) -> int:
    lows = splat(np.inf, _WIDTH)
    for start in range(0, stop, _WIDTH):
        lows = minimum(lows, load(values, start, _WIDTH))
    lowest = least(lows)
    for start in range(0, stop, _WIDTH):
        found = lane_bits(load(values, start, _WIDTH) == lowest)
        if found:
            return start + lowest_bit(found)
    return 0
