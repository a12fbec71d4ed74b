"""Merging from a square matrix of distances, for any linkage but single.

Each cluster remembers the distance to its nearest older cluster, which covers every pair once. If
that cluster merges, the distance is still a lower bound, so the row is scanned again only when the
bound becomes the least of all. A union rewrites its row but not its column, which would miss the
cache at every entry. A pair's current distance is therefore in the row of the younger cluster.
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
from covey.geometry.tiles import TILE, aligned_empty, locate_least
from covey.methods.hierarchy.rules import Merges, empty_merges, first_merges, record, to_union

_ENTRIES_PER_CALL = 2**26
# The rows of `state`, which has a column for each cluster. One that has never merged was born at
# its own number, and an absorbed one at infinity.
_SIZE, _NEAREST, _BIRTH = range(3)


def merge_by_matrix(matrix: Floats, sizes: Floats, method: int, ceiling: float = np.inf) -> Merges:
    """Merge the closest pair until none is within `ceiling`, overwriting the matrix."""
    count, width = len(sizes), matrix.shape[1]
    state, merges = aligned_empty((3, width)), empty_merges(count - 1)
    state[_SIZE], state[_NEAREST], state[_BIRTH] = 1, np.inf, np.inf
    state[_SIZE, :count], state[_BIRTH, :count] = sizes, range(count)
    # How many unions remain, and then their numbers, oldest first. Unsigned integers save a test
    # for negative indices.
    unions = np.zeros(width, np.uint64)
    done = stop = 0
    while done == stop < count - 1:
        stop = min(done + _ENTRIES_PER_CALL // width + 1, count - 1)
        done = _merge_closest(matrix, state, unions, merges, (done, stop), method, ceiling)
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
                younger, older = (a, b) if births[a] > births[b] else (b, a)
                distances[a, b] = distances[b, a] = matrix[rows[younger], rows[older]]


@kernel
def _merge_closest(
    matrix: Floats,
    state: Floats,
    unions: Ints,
    merges: Merges,
    steps: tuple[int, int],
    method: int,
    limit: float,
) -> int:
    step, stop = steps
    if step == 0:
        for a in range(len(merges.heights) + 1):
            _update_nearest(matrix, state, a)
    while step < stop:
        a = locate_least(state[_NEAREST])
        height = state[_NEAREST, a]
        if height > limit:
            break
        b = _find_partner(matrix, state, a)
        if b >= 0:
            a, b = min(a, b), max(a, b)
            record(merges, step, a, b, height)
            _merge_rows(matrix, state, unions, a, b, method, height)
            step += 1
            state[_BIRTH, a] = matrix.shape[1] + step
            state[_BIRTH, b] = state[_NEAREST, b] = np.inf
        _update_nearest(matrix, state, a)
    return step


@kernel(inline=True)
def _merge_rows(
    matrix: Floats, state: Floats, unions: Ints, a: int, b: int, method: int, height: float
) -> None:
    """Make row `a` the union's."""
    for part in (a, b):
        _refresh_row(matrix, unions, part, state[_BIRTH, part] != part)
    unions[0] += 1
    unions[unions[0]] = a
    merge = (state[_SIZE, a], state[_SIZE, b], height)
    for start in range(0, matrix.shape[1], TILE):
        to_a, to_b = load(matrix, (a, start), TILE), load(matrix, (b, start), TILE)
        sizes = load(state, (_SIZE, start), TILE)
        store(matrix, (a, start), to_union(method, to_a, to_b, sizes, merge))
    state[_SIZE, a] += state[_SIZE, b]


@kernel(inline=True)
def _refresh_row(matrix: Floats, unions: Ints, a: int, is_union: bool) -> None:
    """Copy into row `a` its distances to younger unions, and remove it from their list."""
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
def _update_nearest(matrix: Floats, state: Floats, a: int) -> None:
    lows = splat(np.inf, TILE)
    for start in range(0, _older_end(state, a), TILE):
        lows = minimum(lows, _to_older(matrix, state, a, start))
    state[_NEAREST, a] = least(lows)


@kernel(inline=True)
def _find_partner(matrix: Floats, state: Floats, a: int) -> int:
    """The first older cluster at the remembered distance, or -1 if all such have merged since."""
    for start in range(0, _older_end(state, a), TILE):
        lanes = lane_bits(_to_older(matrix, state, a, start) == state[_NEAREST, a])
        if lanes:
            return start + lowest_bit(lanes)
    return -1


@kernel(inline=True)
def _older_end(state: Floats, a: int) -> int:
    return min(int(state[_BIRTH, a]), state.shape[1])


@kernel(inline=True)
def _to_older(matrix: Floats, state: Floats, a: int, start: int) -> Vector:
    younger = load(state, (_BIRTH, start), TILE) >= state[_BIRTH, a]
    return select(younger, np.inf, load(matrix, (a, start), TILE))
