"""Finds listed rows' nearest centres on the tensor cores, and decides near ties in float64.

For a row of length r and a centre of length c, the squared distance is r^2 + c^2 - 2 r c cosine.
The product of their codes, plus its greatest error, is at least the cosine, which gives a lower
bound. A *key* is that bound plus another r^2. It is never negative, so its bits sort as integers,
and the lowest few can carry the centre's index through a plain minimum. A *rank* is a key and the
whole index in one int64, so that no two of a row's ranks are equal.

`SHAPE` is a tile's rows and centres, then how many columns are multiplied at once, and in all.
"""

import triton
import triton.language as tl

from covey.engines.gpu.distances import paired_squared_distances

ROUNDING = tl.constexpr(2.0**-20)  # covers a few float32 operations on a margin

_INFINITE = tl.constexpr(0x7F800000)  # as the bits of a float32
# Covers the few float32 roundings in a key, and the 7 bits that it may give to an index.
_SLACK = tl.constexpr(2.0**-15)
_TINY = tl.constexpr(2.0**-110)  # covers underflow, which must not leave a key at -0.0 either
_ERROR_PER_COLUMN = tl.constexpr(2.0**-22)  # tensor cores truncate as they add


@triton.jit(do_not_specialize=["k"])
def screen(
    listed: tl.tensor,
    count: tl.tensor,
    row_codes: tl.tuple,
    centre_codes: tl.tuple,
    k: int,
    labels: tl.tensor,
    margins: tl.tensor,
    radii: tl.tensor,
    SHAPE: tl.constexpr,
) -> None:
    """Label each row with its likeliest centre, which is the nearest if its margin is over 0."""
    ROWS: tl.constexpr = SHAPE[0]
    total, error = tl.load(count), _cosine_error(row_codes, centre_codes, SHAPE)
    for first in range(tl.program_id(0) * ROWS, total, tl.num_programs(0) * ROWS):
        entries = first + tl.arange(0, ROWS)
        rows = tl.load(listed + entries, entries < total, 0).to(tl.int64)
        lengths = tl.load(row_codes[1] + rows)
        best, second = _two_least(row_codes, rows, centre_codes, k, error, None, SHAPE)
        near = tl.sqrt(_upper_key(best, lengths, centre_codes, error) - lengths * lengths)
        tl.store(labels + rows, best.to(tl.int32), entries < total)
        tl.store(margins + rows, _least_distance(second, lengths) - near, entries < total)
        if radii is not None:
            tl.store(radii + rows, near, entries < total)


@triton.jit
def screen_far_movers(
    listed: tl.tensor,
    count: tl.tensor,
    row_codes: tl.tuple,
    mover_codes: tl.tuple,
    movers: tl.tensor,
    far_moves: tl.tensor,
    labels: tl.tensor,
    margins: tl.tensor,
    radii: tl.tensor,
    SHAPE: tl.constexpr,
) -> None:
    """Screen rows against only the few centres that moved farthest.

    Each margin was reduced by the longest move of all. For the other centres that was too much, by
    `far_excess`. The new margin is the lesser of that corrected one and the margin over the few.
    """
    ROWS: tl.constexpr = SHAPE[0]
    total, error = tl.load(count), _cosine_error(row_codes, mover_codes, SHAPE)
    for first in range(tl.program_id(0) * ROWS, total, tl.num_programs(0) * ROWS):
        entries = first + tl.arange(0, ROWS)
        rows = tl.load(listed + entries, entries < total, 0).to(tl.int64)
        best, second = _two_least(row_codes, rows, mover_codes, SHAPE[1], error, None, SHAPE)
        is_own = tl.load(movers + best.to(tl.int32)) == tl.load(labels + rows)
        far = _least_distance(tl.where(is_own, second, best), tl.load(row_codes[1] + rows))
        restored = tl.load(margins + rows) + far_excess(far_moves, SHAPE[1])
        margin = tl.minimum(restored, far - tl.load(radii + rows))
        tl.debug_barrier()  # no thread may overwrite what another has yet to read
        tl.store(margins + rows, margin, entries < total)


@triton.jit(do_not_specialize=["k"])
def decide_exactly(
    listed: tl.tensor,
    count: tl.tensor,
    row_codes: tl.tuple,
    centre_codes: tl.tuple,
    k: int,
    labels: tl.tensor,
    values: tl.tensor,
    centres: tl.tensor,
    COLUMNS: tl.constexpr,
    SHAPE: tl.constexpr,
) -> None:
    """Measure exactly, two by two in the order of their keys, the centres that may be nearest."""
    ROWS: tl.constexpr = SHAPE[0]
    total, error = tl.load(count), _cosine_error(row_codes, centre_codes, SHAPE)
    for first in range(tl.program_id(0) * ROWS, total, tl.num_programs(0) * ROWS):
        entries = first + tl.arange(0, ROWS)
        rows = tl.load(listed + entries, entries < total, 0).to(tl.int64)
        lengths = tl.load(row_codes[1] + rows)
        upper = tl.where(entries < total, float("inf"), -1.0)
        least, nearest = tl.full((ROWS,), float("inf"), tl.float64), tl.zeros((ROWS,), tl.int32)
        last_tried = tl.full((ROWS,), -1, tl.int64)
        has_candidates = total > 0
        while has_candidates:
            best, last_tried = _two_least(
                row_codes, rows, centre_codes, k, error, last_tried, SHAPE
            )
            upper = tl.minimum(upper, _upper_key(best, lengths, centre_codes, error))
            # One loop measures both, so that equal centres round alike and tie.
            for turn in range(2):
                rank = tl.where(turn == 0, best, last_tried)
                is_candidate, centre = _key(rank) <= upper, rank.to(tl.int32)
                differences = paired_squared_distances(
                    values, rows, centres, centre, is_candidate, COLUMNS
                )
                wins = is_candidate & (
                    (differences < least) | ((differences == least) & (centre < nearest))
                )
                least, nearest = tl.where(wins, differences, least), tl.where(wins, centre, nearest)
            has_candidates = tl.max((_key(last_tried) <= upper).to(tl.int32)) > 0
        tl.store(labels + rows, nearest, entries < total)


@triton.jit
def far_excess(far_moves: tl.tensor, COUNT: tl.constexpr) -> tl.tensor:
    """A lower bound on how much the first of the descending `far_moves` exceeds the last."""
    return tl.load(far_moves) * (1 - ROUNDING) - tl.load(far_moves + COUNT - 1)


@triton.jit
def _cosine_error(row_codes: tl.tuple, centre_codes: tl.tuple, SHAPE: tl.constexpr) -> tl.tensor:
    return (tl.load(row_codes[2]) + tl.load(centre_codes[2])) * 1.01 + SHAPE[3] * _ERROR_PER_COLUMN


@triton.jit
def _key(rank: tl.tensor) -> tl.tensor:
    return (rank >> 32).to(tl.int32).to(tl.float32, bitcast=True)


@triton.jit
def _upper_key(
    rank: tl.tensor, lengths: tl.tensor, centre_codes: tl.tuple, error: tl.tensor
) -> tl.tensor:
    """No centre that is as near as the ranked one has a key above this."""
    length = tl.load(centre_codes[1] + rank.to(tl.int32))
    return (_key(rank) + 4 * error * lengths * length) * (1 + 3 * _SLACK) + _TINY


@triton.jit
def _least_distance(rank: tl.tensor, lengths: tl.tensor) -> tl.tensor:
    """No centre of this rank or above is nearer than this."""
    return tl.sqrt(tl.maximum(_key(rank) * (1 - 2 * _SLACK) - _TINY - lengths * lengths, 0.0))


@triton.jit
def _two_least(
    row_codes: tl.tuple,
    rows: tl.tensor,
    centre_codes: tl.tuple,
    k: tl.tensor,
    error: tl.tensor,
    last_tried: tl.tensor,
    SHAPE: tl.constexpr,
) -> tl.tuple:
    """Each row's two least ranks, or the two least above `last_tried`."""
    ROWS: tl.constexpr = SHAPE[0]
    CENTRES: tl.constexpr = SHAPE[1]
    BLOCK: tl.constexpr = SHAPE[2]
    WIDTH: tl.constexpr = SHAPE[3]
    lanes, columns = tl.arange(0, CENTRES), tl.arange(0, BLOCK)
    row_at = row_codes[0] + rows[:, None] * WIDTH + columns[None, :]
    head, lengths = tl.load(row_at), tl.load(row_codes[1] + rows)[:, None]
    best = tl.full((ROWS,), _INFINITE << 32, tl.int64)
    second = best
    for start in range(0, k, CENTRES):
        centre_at = centre_codes[0] + (start + lanes)[None, :] * WIDTH + columns[:, None]
        cosines = tl.dot(head, tl.load(centre_at), tl.zeros((ROWS, CENTRES), tl.float32) + error)
        for column in range(BLOCK, WIDTH, BLOCK):
            cosines = tl.dot(tl.load(row_at + column), tl.load(centre_at + column), cosines)
        centre_lengths = tl.load(centre_codes[1] + start + lanes)[None, :]
        keys = (cosines * centre_lengths - lengths) * (-2 * lengths) + (
            centre_lengths * centre_lengths + _TINY / 4
        )
        keys = (keys.to(tl.int32, bitcast=True) & -CENTRES) | lanes[None, :]
        if last_tried is None:
            least = tl.minimum(tl.min(keys, 1), _INFINITE)
        else:
            least = _least_from(
                keys, (last_tried >> 32).to(tl.int32) + (start <= last_tried.to(tl.int32))
            )
        one = _rank(least, start, CENTRES)
        other = _rank(_least_from(keys, least + 1), start, CENTRES)
        second = tl.minimum(tl.maximum(best, one), tl.minimum(second, other))
        best = tl.minimum(best, one)
    return best, second


@triton.jit
def _least_from(keys: tl.tensor, floors: tl.tensor) -> tl.tensor:
    """Each row's least key of at least its floor. Lesser keys wrap round, and so drop out."""
    above = tl.min((keys - floors[:, None]).to(tl.uint32, bitcast=True), 1)
    room = tl.maximum(_INFINITE - floors, 0).to(tl.uint32)
    return tl.minimum(floors + tl.minimum(above, room).to(tl.int32), _INFINITE)


@triton.jit
def _rank(keys: tl.tensor, start: tl.tensor, CENTRES: tl.constexpr) -> tl.tensor:
    return (keys.to(tl.int64) << 32) | (start + (keys & (CENTRES - 1)))
