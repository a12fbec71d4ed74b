"""Vectors read from, or written to, scattered places in an array.

All the addresses are known before the first access, so none waits on another, as it does in a
loop that mixes loads with stores to computed places.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic

from covey.core.vector import VectorType


def _places(context: Any, builder: Any, signature: Any, values: Any, *rest: Any) -> list[Any]:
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
