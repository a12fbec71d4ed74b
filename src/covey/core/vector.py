"""Explicit vector operations for kernels. Left alone, LLVM does not vectorise an argmin.

A vector has any constant number of lanes, and LLVM spreads it over as many registers as that
takes, so four registers' worth gives four independent accumulators from one line of source.
Arithmetic, comparisons and `& | ^ << >>` work lane by lane, a scalar operand is repeated in every
lane, and `vector[i]` reads one lane. All of it runs only inside kernels.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
)

from covey.core.host import has_feature

Vector = Any  # what the source annotates a vector as; Numba sees a VectorType

_INT32 = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"Vector({element} x {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def call_llvm(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    """Emit a call to one of LLVM's own functions."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _suffix(kind: VectorType) -> str:
    """How LLVM spells a vector type in a function's name, such as v4f64."""
    letter = "f" if isinstance(kind.element, types.Float) else "i"
    return f"v{kind.lanes}{letter}{getattr(kind.element, 'bitwidth', 1)}"


def _broadcast(context: Any, builder: Any, value: Any, given: Any, kind: VectorType) -> Any:
    """A vector as it is, or a scalar repeated in every lane of `kind`."""
    if isinstance(given, VectorType):
        return value
    blank = ir.Constant(context.get_value_type(kind), ir.Undefined)
    first = builder.insert_element(
        blank, context.cast(builder, value, given, kind.element), _INT32(0)
    )
    return builder.shuffle_vector(first, blank, ir.VectorType(_INT32, kind.lanes)(None))


def _lanewise(emit: Callable[..., Any], operands: tuple[Any, ...], mask: bool = False) -> Any:
    """The signature and code of a lane-by-lane operation on vectors of one type, and scalars.

    `emit(builder, kind, *vectors)` writes the instructions. A comparison gives a `mask`.
    """
    kinds = {operand for operand in operands if isinstance(operand, VectorType)}
    if len(kinds) != 1:
        return None
    (kind,) = kinds

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, kind, *(_broadcast(context, builder, *pair, kind) for pair in pairs))

    return (VectorType(types.boolean, kind.lanes) if mask else kind)(*operands), build


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: VectorType) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    if isinstance(index_type, types.BaseTuple):
        given = list(zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True))
    else:
        given = [(values[1], index_type)]
    index = [context.cast(builder, *pair, types.intp) for pair in given]
    if config.BOUNDSCHECK:
        last = [*index[:-1], builder.add(index[-1], index[-1].type(kind.lanes - 1))]
        for end in (index, last):
            cgutils.get_item_pointer(context, builder, array_type, array, end, boundscheck=True)
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, context.get_value_type(kind).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`lanes` values of a C-ordered array, from `index` (a tuple above one axis) onwards."""
    if not isinstance(lanes, types.IntegerLiteral) or array.layout != "C":
        return None
    kind = VectorType(array.dtype, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, kind), align=1)

    return kind(array, index, lanes), build


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector where `load` would read it."""
    if array.dtype != vector.element or array.layout != "C":
        return None

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[2]
        if isinstance(vector.element, types.Float) and has_feature("avx"):
            # Without a fence, LLVM turns storing min(old, new) into a slow masked store.
            fence = f"llvm.arithmetic.fence.{_suffix(vector)}"
            value = call_llvm(builder, fence, value.type, [value])
        builder.store(value, _address(context, builder, signature, values, vector), align=1)

    return types.void(array, index, vector), build


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask the processor to start loading one element's cache line."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _address(context, builder, signature, values, VectorType(array.dtype, 1))
        where = builder.bitcast(pointer, cgutils.voidptr_t)
        read, to_second_level, data = _INT32(0), _INT32(2), _INT32(1)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), [where, read, to_second_level, data])

    return types.void(array, index), build


def _places(context: Any, builder: Any, signature: Any, values: Any, *rest: Any) -> list[Any]:
    """Each lane's address. All are known before the first access, so no load waits for a store."""
    kind, indices = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    lanes = (builder.extract_element(values[1], ir.IntType(32)(i)) for i in range(indices.lanes))
    return [
        cgutils.get_item_pointer(
            context,
            builder,
            kind,
            array,
            [context.cast(builder, lane, indices.element, types.intp), *rest],
            boundscheck=bool(config.BOUNDSCHECK),
        )
        for lane in lanes
    ]


def _gathered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
    for lane, place in enumerate(_places(context, builder, signature, values, *values[2:])):
        vector = builder.insert_element(vector, builder.load(place), ir.IntType(32)(lane))
    return vector


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    """`array[indices]`."""
    return VectorType(array.dtype, indices.lanes)(array, indices), _gathered


@intrinsic
def gather_column(_: Any, table: Any, rows: Any, column: Any) -> Any:
    """`table[rows, column]`."""
    return VectorType(table.dtype, rows.lanes)(table, rows, types.intp), _gathered


@intrinsic
def scatter(_: Any, array: Any, indices: Any, vector: Any) -> Any:
    """`array[indices] = vector`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for lane, place in enumerate(_places(context, builder, signature, values)):
            builder.store(builder.extract_element(values[2], ir.IntType(32)(lane)), place)

    return (types.void(array, indices, vector), build) if array.dtype == vector.element else None


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """`value` in every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    kind = VectorType(types.unliteral(value), lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(context, builder, values[0], value, kind)

    return kind(value, lanes), build


@intrinsic(prefer_literal=True)
def lane_numbers(_: Any, lanes: Any) -> Any:
    """0, 1, 2 and so on, as int64."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    kind = VectorType(types.int64, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_value_type(kind)(list(range(kind.lanes)))

    return kind(lanes), build


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Each lane as a float or signed integer `dtype`. Floats become integers by truncation."""
    old, new = vector.element, dtype.dtype
    kind = VectorType(new, vector.lanes)
    wider = new.bitwidth > old.bitwidth
    if isinstance(old, types.Float):
        step = ("fpext" if wider else "fptrunc") if isinstance(new, types.Float) else "fptosi"
    else:
        step = "sitofp" if isinstance(new, types.Float) else "sext" if wider else "trunc"

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, step)(values[0], context.get_value_type(kind))

    return kind(vector, dtype), build


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, read as lanes of `dtype`."""
    bits = vector.lanes * vector.element.bitwidth
    kind = VectorType(dtype.dtype, bits // dtype.dtype.bitwidth)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(kind))

    return kind(vector, dtype), build


def _float_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, kind: VectorType, *vectors: Any) -> Any:
        return call_llvm(builder, f"llvm.{name}.{_suffix(kind)}", vectors[0].type, list(vectors))

    return emit


def _compare(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, kind: VectorType, left: Any, right: Any) -> Any:
        is_float = isinstance(kind.element, types.Float)
        return (builder.fcmp_ordered if is_float else builder.icmp_signed)(symbol, left, right)

    return emit


def _extreme(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, kind: VectorType, left: Any, right: Any) -> Any:
        return builder.select(_compare(symbol)(builder, kind, left, right), left, right)

    return emit


@intrinsic
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend, rounded once where the processor can."""
    return _lanewise(_float_function("fmuladd"), (left, right, addend))


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    return _lanewise(_float_function("sqrt"), (vector,))


@intrinsic
def absolute(_: Any, vector: Any) -> Any:
    return _lanewise(_float_function("fabs"), (vector,))


@intrinsic
def rounded(_: Any, vector: Any) -> Any:
    return _lanewise(_float_function("rint"), (vector,))


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    return _lanewise(_extreme("<"), (left, right))


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    return _lanewise(_extreme(">"), (left, right))


@intrinsic
def select(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes where `mask` holds, and `otherwise` (a vector) in the rest."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = _broadcast(context, builder, values[1], chosen, otherwise)
        return builder.select(values[0], wide, values[2])

    return otherwise(mask, chosen, otherwise), build


def _reduce(vector: VectorType, emit: Callable[..., Any]) -> Any:
    """Reduce by halving, which fixes the order of the operations. Lanes are a power of two."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, lanes = values[0], vector.lanes
        while (lanes := lanes // 2) > 0:
            halves = [ir.VectorType(_INT32, lanes)(list(range(i, i + lanes))) for i in (0, lanes)]
            value = emit(
                builder, vector, *(builder.shuffle_vector(value, value, h) for h in halves)
            )
        return builder.extract_element(value, _INT32(0))

    return vector.element(vector), build


def _arithmetic(for_floats: str, for_integers: str) -> Callable[..., Any]:
    def emit(builder: Any, kind: VectorType, left: Any, right: Any) -> Any:
        step = for_floats if isinstance(kind.element, types.Float) else for_integers
        return getattr(builder, step)(left, right)

    return emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    return _reduce(vector, _arithmetic("fadd", "add"))


@intrinsic
def least(_: Any, vector: Any) -> Any:
    return _reduce(vector, _extreme("<"))


@intrinsic
def greatest(_: Any, vector: Any) -> Any:
    return _reduce(vector, _extreme(">"))


@intrinsic
def lane_bits(_: Any, mask: Any) -> Any:
    """A mask of up to 64 lanes as an int64, lane 0 in the lowest bit; 0 when no lane holds."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), build


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit. `bits &= bits - 1` then clears it."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.int64), build


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.int64), build


def _define_operator(function: Any, emit: Callable[..., Any], mask: bool = False) -> None:
    """Lower an operator straight to LLVM: an overload would compile a function for each use."""

    @type_callable(function)
    def _typer(_: Any) -> Any:
        return lambda left, right: (typed := _lanewise(emit, (left, right), mask)) and typed[0]

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lanewise(emit, signature.args, mask)[1](context, builder, signature, values)

    for scalar in (types.Number, types.Boolean):
        lower_builtin(function, VectorType, scalar)(build)
        lower_builtin(function, scalar, VectorType)(build)
    lower_builtin(function, VectorType, VectorType)(build)


def define_operators() -> None:
    """Teach Numba the operators of VectorType, a type that no other library uses."""
    arithmetic = {
        "add": ("fadd", "add"),
        "sub": ("fsub", "sub"),
        "mul": ("fmul", "mul"),
        "truediv": ("fdiv", "sdiv"),
        "and": ("and_", "and_"),
        "or": ("or_", "or_"),
        "xor": ("xor", "xor"),
        "lshift": ("shl", "shl"),
        "rshift": ("ashr", "ashr"),
    }
    for name, instructions in arithmetic.items():
        _define_operator(getattr(operator, f"__{name}__"), _arithmetic(*instructions))
        _define_operator(getattr(operator, f"__i{name}__"), _arithmetic(*instructions))
    comparisons = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
    for name, symbol in comparisons.items():
        _define_operator(getattr(operator, name), _compare(symbol), mask=True)

    @type_callable(operator.getitem)
    def _type_lane(_: Any) -> Any:
        return lambda vector, index: vector.element if isinstance(vector, VectorType) else None

    @lower_builtin(operator.getitem, VectorType, types.Integer)
    def _read_lane(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)


define_operators()
