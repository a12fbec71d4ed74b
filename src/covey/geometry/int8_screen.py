"""Bounds on cosines from 8-bit integers: twice as fast as 16 bits, and good to about 0.02.

A point's direction from an origin is scaled, rounded, and packed four columns to an int32 word.
Each code records how far rounding moved it, so the bounds hold for any data.

Products are summed in 16 bits, a segment of 64 columns at a time. The low half of each word covers
the segment's first 32 columns and the high half the rest. Each half's code is short enough that,
by Cauchy-Schwarz, its final sum fits, so it does no harm if the sum wraps round on the way.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from covey.core.arrays import Floats, Ints
from covey.core.host import LANES_32, REGISTER_BYTES, has_feature
from covey.core.kernel import kernel
from covey.core.threads import map_blocks
from covey.core.vector import (
    Vector,
    absolute,
    call_llvm,
    convert,
    fma,
    greatest,
    load,
    maximum,
    prefetch,
    reinterpret,
    rounded,
    splat,
    store,
    total,
)
from covey.geometry.int16_screen import LEAST_SQUARE, add_adjacent, by_register, pair_products
from covey.geometry.tiles import TILE

SEGMENT = 64  # columns; codes are padded to whole segments

_WORDS = SEGMENT // 4
_HALF_LENGTH = 178.0  # rounding adds up to sqrt(32) / 2, and 181 ** 2 fits int16
_PAIR_SUM = 126.0  # x86 saturates the sum of two products, each of up to 255 times a value
_SIGN_BITS = int(np.uint32(0x80808080).view(np.int32))
_TWO_ONES = 0x00010001
_BLOCK_VALUES = 2**18
_X86_PRODUCT = {16: "ssse3.pmadd.ub.sw.128", 32: "avx2.pmadd.ub.sw", 64: "avx512.pmaddubs.w.512"}


class Int8Codes(NamedTuple):
    """A point is about `origin + length * step * code`."""

    words: Ints  # (points, words) int32
    offsets: Ints  # (points, segments) int32: for each half, -128 times the sum of its values
    lengths: Floats  # (points,) float64
    steps: Floats  # (points,) float32
    errors: Floats  # (points,) float32: the point's share of the error in a cosine


def encode_bytes(points: Floats, origin: Floats) -> Int8Codes:
    count, segments = len(points), -(-len(origin) // SEGMENT)
    codes = Int8Codes(
        words=np.empty((count, segments * _WORDS), np.int32),
        offsets=np.empty((count, segments), np.int32),
        lengths=np.empty(count),
        steps=np.empty(count, np.float32),
        errors=np.empty(count, np.float32),
    )

    def encode_block(start: int, stop: int) -> None:
        _encode_rows(points, origin, start, stop, np.zeros(segments * SEGMENT), codes)

    map_blocks(encode_block, count, _BLOCK_VALUES // len(origin) + 1)
    return codes


@kernel
def _encode_rows(
    points: Floats, origin: Floats, start: int, stop: int, centred: Floats, codes: Int8Codes
) -> None:
    for row in range(start, stop):
        for column in range(len(origin)):
            centred[column] = points[row, column] - origin[column]
        length, step = _length_and_step(centred)
        scale, squares = 1 / step, splat(0.0, _WORDS)
        for segment in range(codes.offsets.shape[1]):
            words, offsets = splat(np.int32(0), _WORDS), 0
            for byte in range(4):
                scaled = load(centred, segment * SEGMENT + byte * _WORDS, _WORDS) * scale
                residuals = scaled - rounded(scaled)
                squares = fma(residuals, residuals, squares)
                values = convert(rounded(scaled), np.int32)
                words |= (values & 0xFF) << 8 * byte
                offsets += (-128 * total(values) & 0xFFFF) << 32 * (byte // 2)
            store(codes.words, (row, segment * _WORDS), words)
            codes.offsets[row, segment] = offsets & 0xFFFF | offsets >> 32 << 16
        # Directions that are off by a and b put their cosine off by at most a + b + ab.
        error = math.sqrt(total(squares)) * step / length
        codes.lengths[row], codes.steps[row] = length, step / length
        codes.errors[row] = error + error * error / 2


@kernel(inline=True)
def _length_and_step(centred: Floats) -> tuple[float, float]:
    """A point's length, and the finest step of quantisation that keeps every sum in range."""
    square, greatest_square, pair_sums = LEAST_SQUARE, 0.0, splat(0.0, _WORDS)
    for first in range(0, len(centred), 2 * _WORDS):
        a, b = load(centred, first, _WORDS), load(centred, first + _WORDS, _WORDS)
        half = total(fma(a, a, b * b))
        square, greatest_square = square + half, max(greatest_square, half)
        pair_sums = maximum(pair_sums, absolute(a) + absolute(b))
    longest_half = math.sqrt(greatest_square + LEAST_SQUARE)
    return math.sqrt(square), max(longest_half / _HALF_LENGTH, greatest(pair_sums) / _PAIR_SUM)


@kernel(inline=True)
def make_unsigned(tile: Ints) -> None:
    """Add 128 to every value in a tile of codes (words, TILE), as `group_products` needs."""
    for word in range(len(tile)):
        store(tile, (word, 0), load(tile, (word, 0), TILE) ^ _SIGN_BITS)


@kernel(inline=True)
def group_products(
    tile: Ints, codes: Int8Codes, points: Ints, first: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """The dot products of an unsigned tile's codes with those of four `points` from `first` on.

    The next four points are prefetched, so `points` must list them too.
    """
    words, offsets = codes.words, codes.offsets
    i, j, k, m = points[first], points[first + 1], points[first + 2], points[first + 3]
    ones = splat(np.int32(_TWO_ONES), TILE)
    total_a = total_b = total_c = total_d = splat(np.int32(0), TILE)
    for segment in range(np.uint64(offsets.shape[1])):
        start = segment * np.uint64(_WORDS)
        for ahead in range(4, 8):
            prefetch(words, (points[first + ahead], start))
        a = reinterpret(splat(offsets[i, segment], TILE), np.int16)
        b = reinterpret(splat(offsets[j, segment], TILE), np.int16)
        c = reinterpret(splat(offsets[k, segment], TILE), np.int16)
        d = reinterpret(splat(offsets[m, segment], TILE), np.int16)
        for step in range(_WORDS):
            word = start + np.uint64(step)
            rows = load(tile, (word, 0), TILE)
            a += reinterpret(_byte_products(rows, splat(words[i, word], TILE)), np.int16)
            b += reinterpret(_byte_products(rows, splat(words[j, word], TILE)), np.int16)
            c += reinterpret(_byte_products(rows, splat(words[k, word], TILE)), np.int16)
            d += reinterpret(_byte_products(rows, splat(words[m, word], TILE)), np.int16)
        total_a += pair_products(reinterpret(a, np.int32), ones)
        total_b += pair_products(reinterpret(b, np.int32), ones)
        total_c += pair_products(reinterpret(c, np.int32), ones)
        total_d += pair_products(reinterpret(d, np.int32), ones)
    return total_a, total_b, total_c, total_d


@intrinsic
def _byte_products(_: Any, unsigned: Any, signed: Any) -> Any:
    """In each half of each int32 lane, the dot product of the two bytes from each operand."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def multiply(*words: Any) -> Any:
            left, right = (
                builder.bitcast(word, ir.VectorType(ir.IntType(8), 4 * LANES_32)) for word in words
            )
            if has_feature("ssse3"):
                name = f"llvm.x86.{_X86_PRODUCT[REGISTER_BYTES]}"
                halves = ir.VectorType(ir.IntType(16), 2 * LANES_32)
                sums = call_llvm(builder, name, halves, [left, right])
            else:
                wide = ir.VectorType(ir.IntType(16), 4 * LANES_32)
                products = builder.mul(builder.zext(left, wide), builder.sext(right, wide))
                sums = add_adjacent(builder, products)
            return builder.bitcast(sums, words[0].type)

        return by_register(builder, values, multiply)

    return unsigned(unsigned, signed), build
