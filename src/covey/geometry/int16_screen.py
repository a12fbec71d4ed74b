"""Bounds on Euclidean distances from 16-bit integers, which multiply twice as fast as float32.

A point is quantised as its length and its direction from an origin. The direction is scaled to
CODE_LENGTH, rounded, and packed two columns to an int32 word. The dot product of two such codes,
plus the most that rounding can hide, bounds the cosine between the points from above, and so their
distance from below. The caller measures exactly whatever that bound cannot rule out.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from covey.core.arrays import Floats, Ints
from covey.core.host import LANES_32, REGISTER_BYTES, has_feature
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import (
    Vector,
    VectorType,
    call_llvm,
    convert,
    load,
    reinterpret,
    rounded,
    store,
)
from covey.geometry.tiles import TILE, aligned_empty, row_squared_distance

CODE_LENGTH = 32_760.0  # fits int16, and its square fits int32 with room for the error
WORD_GROUP = 4  # codes are padded to a multiple of this many words, which fill 128 bits
# Added to a squared length, this keeps codes in range where the squares have underflowed.
LEAST_SQUARE = 1e-318

_SHRINK = np.float32(1 - 2.0**-18)  # more than the float32 roundings in one bound add up to
_BLOCK_VALUES = 2**18
_INT32 = ir.IntType(32)
_X86_PRODUCT = {16: "sse2.pmadd.wd", 32: "avx2.pmadd.wd", 64: "avx512.pmaddw.d.512"}


class Int16Codes(NamedTuple):
    words: Ints  # (points, words) int32
    lengths: Floats  # (points,)
    origin: Floats
    error: int  # the most by which rounding can change the product of two codes


class TiledCodes(NamedTuple):
    words: Ints  # (tiles, ceil(d / 2), lanes) int32
    lengths: Floats  # (tiles, lanes) float32


def empty_codes(count: int, origin: Floats) -> Int16Codes:
    columns = len(origin)
    words = np.zeros((count, -(-columns // (2 * WORD_GROUP)) * WORD_GROUP), np.int32)
    # Rounding moves a code by at most half the square root of the number of columns.
    error = math.ceil(CODE_LENGTH * math.sqrt(columns) + columns / 4)
    return Int16Codes(words, np.zeros(count), origin, error)


def encode(points: Floats, origin: Floats, padding: int = 0) -> Int16Codes:
    """The points' codes, followed by `padding` codes of length 0."""
    codes = empty_codes(len(points) + padding, origin)
    block = _BLOCK_VALUES // len(origin) + 1
    map_blocks(lambda start, stop: _encode_rows(points, start, stop, codes), len(points), block)
    return codes


def encode_tiles(tiles: Floats) -> TiledCodes:
    """The codes of points that are already centred and stored as tiles (tiles, d, lanes)."""
    count, columns, lanes = tiles.shape
    rows = np.ascontiguousarray(tiles.transpose(0, 2, 1)).reshape(-1, columns)
    codes = encode(rows, np.zeros(columns))
    words = aligned_empty((count, (columns + 1) // 2, lanes), np.int32)
    words[:] = codes.words.reshape(count, lanes, -1).transpose(0, 2, 1)[:, : words.shape[1]]
    return TiledCodes(words, codes.lengths.reshape(count, lanes).astype(np.float32))


@kernel
def _encode_rows(points: Floats, start: int, stop: int, codes: Int16Codes) -> None:
    for row in range(start, stop):
        encode_row(points, row, codes)


@kernel(inline=True)
def encode_row(points: Floats, row: int, codes: Int16Codes | None) -> None:
    """Write one point's code in the same row of `codes`, if there are any."""
    if codes is None:
        return
    origin, columns = codes.origin, len(codes.origin)
    codes.lengths[row] = math.sqrt(row_squared_distance(points, row, origin) + LEAST_SQUARE)
    scale, whole = CODE_LENGTH / codes.lengths[row], columns - columns % LANES_32
    for column in range(0, whole, LANES_32):
        values = convert(load(points, (row, column), LANES_32), np.float64)
        code = convert(rounded((values - load(origin, column, LANES_32)) * scale), np.int32)
        store(codes.words, (row, column // 2), reinterpret(convert(code, np.int16), np.int32))
    word = 0
    for column in range(whole, columns):
        half = int(np.rint((points[row, column] - origin[column]) * scale))
        word = word | half << 16 if column % 2 else half & 0xFFFF
        codes.words[row, column // 2] = word


@kernel(inline=True)
def squared_lower_bounds(products: Vector, lengths: Vector, length: float) -> Vector:
    """From points of `lengths` to one of `length`, given their codes' products plus the error."""
    projections = convert(products, np.float32) * (length * (2 / CODE_LENGTH**2))
    return lengths * (lengths * _SHRINK - projections) + length * length * _SHRINK


def _shuffle(builder: Any, first: Any, second: Any, picks: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(picks))(list(picks)))


def _concatenate(builder: Any, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        both = range(2 * vectors[0].type.count)
        vectors = [
            _shuffle(builder, a, b, both) for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


def by_register(builder: Any, operands: Any, emit: Callable[..., Any]) -> Any:
    """Apply `emit` to each register's worth of the int32 `operands`, and join the results."""
    starts = range(0, operands[0].type.count, LANES_32)
    pieces = [[_shuffle(builder, v, v, range(i, i + LANES_32)) for v in operands] for i in starts]
    return _concatenate(builder, [emit(*piece) for piece in pieces])


def add_adjacent(builder: Any, vector: Any) -> Any:
    """The sums of lanes 0 and 1, lanes 2 and 3, and so on."""
    halves = (range(first, vector.type.count, 2) for first in (0, 1))
    return builder.add(*(_shuffle(builder, vector, vector, lanes) for lanes in halves))


@intrinsic
def pair_products(_: Any, left: Any, right: Any) -> Any:
    """In each int32 lane, the dot product of the two int16 that each operand packs there.

    On processors with VNNI, LLVM can fuse this with the addition that follows it.
    """

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def multiply(*words: Any) -> Any:
            halves = [
                builder.bitcast(w, ir.VectorType(ir.IntType(16), 2 * LANES_32)) for w in words
            ]
            if has_feature("sse2"):
                name = f"llvm.x86.{_X86_PRODUCT[REGISTER_BYTES]}"
                return call_llvm(builder, name, words[0].type, halves)
            wide = (builder.sext(half, ir.VectorType(_INT32, 2 * LANES_32)) for half in halves)
            return add_adjacent(builder, builder.mul(*wide))

        return by_register(builder, values, multiply)

    return left(left, right), build


@kernel(inline=True)
def gather_words(words: Ints, rows: Ints, tile: Ints) -> None:
    """Fill `tile` (words, TILE) with the codes of the TILE `rows`, a row to a lane."""
    for word in range(0, words.shape[1], WORD_GROUP):
        a, b, c, d = _transpose_words(words, rows, word)
        store(tile, (word, 0), a)
        store(tile, (word + 1, 0), b)
        store(tile, (word + 2, 0), c)
        store(tile, (word + 3, 0), d)


@intrinsic
def _transpose_words(_: Any, words: Any, rows: Any, word: Any) -> Any:
    """Four vectors: the words from `word` onwards of the TILE `rows`."""
    result = types.UniTuple(VectorType(types.int32, TILE), WORD_GROUP)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = context.make_array(words)(context, builder, values[0])
        positions = context.make_array(rows)(context, builder, values[1]).data

        def four_words(lane: int) -> Any:
            listed = builder.load(builder.gep(positions, [_INT32(lane)]))
            row = context.cast(builder, listed, rows.dtype, types.intp)
            start = cgutils.get_item_pointer(context, builder, words, table, [row, values[2]])
            return builder.load(
                builder.bitcast(start, ir.VectorType(_INT32, 4).as_pointer()), align=4
            )

        # Every shuffle stays within 128 bits, where processors do them cheaply.
        def interleave(first: Any, second: Any, picks: tuple[int, ...]) -> Any:
            order = [i + p % 4 + p // 4 * TILE for i in range(0, TILE, 4) for p in picks]
            return _shuffle(builder, first, second, order)

        a, b, c, d = (
            _concatenate(builder, [four_words(j) for j in range(i, TILE, 4)]) for i in range(4)
        )
        halves = [(interleave(a, b, p), interleave(c, d, p)) for p in ((0, 4, 1, 5), (2, 6, 3, 7))]
        columns = [interleave(*half, p) for half in halves for p in ((0, 1, 4, 5), (2, 3, 6, 7))]
        return context.make_tuple(builder, result, columns)

    return result(words, rows, types.int64), build
