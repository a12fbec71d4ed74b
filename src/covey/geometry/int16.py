"""Vector operations on rows coded as int16, two to an int32 word."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from covey.core.host import LANES_32, REGISTER_BYTES, has_feature
from covey.core.vector import VectorType, call_llvm
from covey.geometry.tiles import TILE

WORD_GROUP = 4  # rows are padded to a multiple of this many words, which fill 128 bits

_INT32 = ir.IntType(32)
_X86_PRODUCT = {16: "sse2.pmadd.wd", 32: "avx2.pmadd.wd", 64: "avx512.pmaddw.d.512"}


def _shuffle(builder: Any, first: Any, second: Any, picks: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(picks))(list(picks)))


def _join(builder: Any, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        both = range(2 * vectors[0].type.count)
        vectors = [
            _shuffle(builder, a, b, both) for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


@intrinsic
def pair_products(_: Any, left: Any, right: Any) -> Any:
    """In each int32 lane, the dot product of the two int16 that each operand packs there."""

    def one_register(builder: Any, *words: Any) -> Any:
        packed = [builder.bitcast(w, ir.VectorType(ir.IntType(16), 2 * LANES_32)) for w in words]
        if has_feature("sse2"):
            name = f"llvm.x86.{_X86_PRODUCT[REGISTER_BYTES]}"
            return call_llvm(builder, name, words[0].type, packed)
        wide = builder.mul(*(builder.sext(p, ir.VectorType(_INT32, 2 * LANES_32)) for p in packed))
        return builder.add(
            *(_shuffle(builder, wide, wide, range(i, 2 * LANES_32, 2)) for i in (0, 1))
        )

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        registers = [range(i, i + LANES_32) for i in range(0, left.lanes, LANES_32)]
        pieces = [[_shuffle(builder, v, v, lanes) for v in values] for lanes in registers]
        return _join(builder, [one_register(builder, *pair) for pair in pieces])

    return left(left, right), build


@intrinsic
def transpose_words(_: Any, codes: Any, rows: Any, word: Any) -> Any:
    """Four vectors: the words from `word` onwards of the TILE `rows`, a row to a lane."""
    result = types.UniTuple(VectorType(types.int32, TILE), WORD_GROUP)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = context.make_array(codes)(context, builder, values[0])
        positions = context.make_array(rows)(context, builder, values[1]).data

        def four_words(lane: int) -> Any:
            listed = builder.load(builder.gep(positions, [_INT32(lane)]))
            row = context.cast(builder, listed, rows.dtype, types.intp)
            start = cgutils.get_item_pointer(context, builder, codes, table, [row, values[2]])
            return builder.load(
                builder.bitcast(start, ir.VectorType(_INT32, 4).as_pointer()), align=4
            )

        # Every shuffle stays within 128 bits, where processors do them cheaply.
        def weave(first: Any, second: Any, picks: tuple[int, ...]) -> Any:
            order = [i + p % 4 + p // 4 * TILE for i in range(0, TILE, 4) for p in picks]
            return _shuffle(builder, first, second, order)

        a, b, c, d = (_join(builder, [four_words(j) for j in range(i, TILE, 4)]) for i in range(4))
        halves = [(weave(a, b, p), weave(c, d, p)) for p in ((0, 4, 1, 5), (2, 6, 3, 7))]
        columns = [weave(*half, p) for half in halves for p in ((0, 1, 4, 5), (2, 3, 6, 7))]
        return context.make_tuple(builder, result, columns)

    return result(codes, rows, types.int64), build
