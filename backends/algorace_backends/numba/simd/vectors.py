"""Operations on vectors of any lane type."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types

from algorace_backends.numba.simd.codegen import (
    INT64,
    Vector,
    emit_address,
    emit_first_lanes,
    emit_load,
    emit_reduce,
    emit_splat,
    from_values,
    intrinsic,
)
from algorace_backends.numba.simd.target import LINE_BYTES, VECTOR_BYTES


def _define_constructors(size: int) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return `load` and `splat` for vectors of `size` bytes."""

    def load(_typing: Any, array: Any, offset: Any) -> Any:
        vector = Vector.from_size(array.dtype, size)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit_load(context, builder, signature, arguments, context.get_value_type(vector))

        return (vector(array, offset), emit) if array.layout == "C" else None

    def splat(_typing: Any, value: Any) -> Any:
        vector = Vector.from_size(types.unliteral(value), size)
        emit = from_values(lambda builder, scalar: emit_splat(builder, scalar, vector.lanes))
        return vector(vector.dtype), emit

    return intrinsic(load), intrinsic(splat)


load, splat = _define_constructors(VECTOR_BYTES)
load_line, splat_line = _define_constructors(LINE_BYTES)


@intrinsic
def store(_typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = emit_address(context, builder, signature, arguments, arguments[2].type)
        builder.store(arguments[2], pointer, align=1)

    is_valid = array.layout == "C" and array.mutable and vector.dtype == array.dtype
    return (types.void(array, offset, vector), emit) if is_valid else None


@intrinsic
def keep_first(_typing: Any, vector: Any, count: Any) -> Any:
    """Zero in all but the first `count` lanes."""

    def emit(builder: Any, values: Any, limit: Any) -> Any:
        mask = emit_first_lanes(builder, limit, vector.lanes)
        return builder.select(mask, values, values.type(None))

    return vector(vector, types.int32), from_values(emit)


@intrinsic
def keep_last(_typing: Any, vector: Any, count: Any) -> Any:
    """Zero in all but the last `count` lanes."""

    def emit(builder: Any, values: Any, limit: Any) -> Any:
        mask = emit_first_lanes(builder, builder.sub(INT64(vector.lanes), limit), vector.lanes)
        return builder.select(mask, values.type(None), values)

    return vector(vector, types.int64), from_values(emit)


@intrinsic
def less_than_mask(_typing: Any, a: Any, b: Any) -> Any:
    """Bit i is set if a[i] < b[i]."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        compare = builder.fcmp_ordered if a.is_float else builder.icmp_signed
        return builder.zext(builder.bitcast(compare("<", left, right), ir.IntType(a.lanes)), INT64)

    return (types.int64(a, b), from_values(emit)) if a == b else None


@intrinsic
def reduce_add(_typing: Any, vector: Any) -> Any:
    def emit(builder: Any, values: Any) -> Any:
        return emit_reduce(builder, values, builder.fadd if vector.is_float else builder.add)

    return vector.dtype(vector), from_values(emit)
