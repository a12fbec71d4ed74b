"""Merging from a square matrix of distances, for any linkage but single.

Each cluster remembers its gap: the distance to its nearest older cluster, which covers every pair
once. When that one merges, the gap is still a lower bound, so the row is only scanned again if it
comes to be the least of all. A union rewrites its row but not its column, which would miss the
cache at every entry: a pair's distance is in the row of the younger.
"""

import numpy as np

from covey.core.arrays import Floats, Ints
from covey.core.kernel import kernel
from covey.core.vector import (
    Vector,
    lane_bits,
    least,
    load,
    lowest_bit,
    minimum,
    select,
    splat,
    store,
)
from covey.geometry.padded import locate_least
from covey.geometry.tiles import TILE, aligned_empty
from covey.methods.hierarchy.rules import (
    Merges,
    first_merges,
    record,
    room_for_merges,
    to_union,
)

_ENTRIES_PER_CALL = 2**26
# The rows of `state`. The first three have an entry for each cluster: one that has never merged
# was born at its own number, and an absorbed one at infinity. _UNIONS holds integers: how many
# unions remain, and then their numbers, oldest first.
_SIZE, _GAP, _BIRTH, _UNIONS = range(4)


def merge_by_matrix(matrix: Floats, sizes: Floats, method: int, ceiling: float = np.inf) -> Merges:
    """Merge the closest pair until none is within `ceiling`, overwriting the matrix."""
    count, width = len(sizes), matrix.shape[1]
    state, merges = aligned_empty((4, width)), room_for_merges(count - 1)
    _start(matrix, sizes, state)
    done = stop = 0
    while done == stop < count - 1:
        stop = min(done + _ENTRIES_PER_CALL // width + 1, count - 1)
        done = _merge_closest(matrix, state, merges, (done, stop), method, ceiling)
    return merges if done == count - 1 else first_merges(merges, done)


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
def _start(matrix: Floats, sizes: Floats, state: Floats) -> None:
    for a in range(matrix.shape[1]):
        state[_SIZE, a], state[_GAP, a], state[_BIRTH, a], state[_UNIONS, a] = 1, np.inf, np.inf, 0
    for a in range(len(sizes)):
        state[_SIZE, a], state[_BIRTH, a] = sizes[a], a
    for a in range(len(sizes)):
        _find_gap(matrix, state, a)


@kernel
def _merge_closest(
    matrix: Floats, state: Floats, merges: Merges, steps: tuple[int, int], method: int, limit: float
) -> int:
    step, stop = steps
    while step < stop:
        a = locate_least(state[_GAP])
        height = state[_GAP, a]
        if height > limit:
            break
        b = _find_partner(matrix, state, a)
        if b >= 0:
            a, b = min(a, b), max(a, b)
            record(merges, step, a, b, height)
            _unite(matrix, state, a, b, method, height)
            step += 1
            state[_BIRTH, a] = matrix.shape[1] + step
            state[_BIRTH, b] = state[_GAP, b] = np.inf
        _find_gap(matrix, state, a)
    return step


@kernel(inline=True)
def _unite(matrix: Floats, state: Floats, a: int, b: int, method: int, height: float) -> None:
    """Make row `a` the union's."""
    unions = state[_UNIONS].view(np.uint64)  # unsigned, which spares a test for negative indices
    for part in (a, b):
        _catch_up(matrix, unions, part, state[_BIRTH, part] != part)
    unions[0] += 1
    unions[unions[0]] = a
    merge = (state[_SIZE, a], state[_SIZE, b], height)
    for start in range(0, matrix.shape[1], TILE):
        to_a, to_b = load(matrix, (a, start), TILE), load(matrix, (b, start), TILE)
        sizes = load(state, (_SIZE, start), TILE)
        store(matrix, (a, start), to_union(method, to_a, to_b, sizes, merge))
    state[_SIZE, a] += state[_SIZE, b]


@kernel(inline=True)
def _catch_up(matrix: Floats, unions: Ints, a: int, is_union: bool) -> None:
    """Copy into row `a` its distances to younger unions, and strike it from their list."""
    row, column = matrix[a], matrix[:, a]
    if not is_union:
        for other in unions[1 : unions[0] + 1]:
            row[other] = column[other]
        return
    other = unions[unions[0]]
    unions[0] -= 1
    position = np.int64(unions[0])
    while other != np.uint64(a):
        row[other] = column[other]
        unions[position], other = other, unions[position]
        position -= 1


@kernel(inline=True)
def _find_gap(matrix: Floats, state: Floats, a: int) -> None:
    lows = splat(np.inf, TILE)
    for start in range(0, _elders_end(state, a), TILE):
        lows = minimum(lows, _to_elders(matrix, state, a, start))
    state[_GAP, a] = least(lows)


@kernel(inline=True)
def _find_partner(matrix: Floats, state: Floats, a: int) -> int:
    """The first elder that is as near as the gap says, or -1 if all of those have merged since."""
    for start in range(0, _elders_end(state, a), TILE):
        lanes = lane_bits(_to_elders(matrix, state, a, start) == state[_GAP, a])
        if lanes:
            return start + lowest_bit(lanes)
    return -1


@kernel(inline=True)
def _elders_end(state: Floats, a: int) -> int:
    return min(int(state[_BIRTH, a]), state.shape[1])


@kernel(inline=True)
def _to_elders(matrix: Floats, state: Floats, a: int, start: int) -> Vector:
    younger = load(state, (_BIRTH, start), TILE) >= state[_BIRTH, a]
    return select(younger, np.inf, load(matrix, (a, start), TILE))
