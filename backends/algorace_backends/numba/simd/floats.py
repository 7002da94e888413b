"""Operations on vectors of floats."""

from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import types

from algorace_backends.numba.simd.codegen import (
    Vector,
    call_llvm,
    emit_address,
    emit_load,
    emit_multiply_add,
    emit_reduce,
    from_values,
    intrinsic,
)
from algorace_backends.numba.simd.target import LINE_BYTES


def _emit_minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@intrinsic
def load_as_f64(_typing: Any, array: Any, offset: Any) -> Any:
    """Eight float64, from an array of uint8, float32 or float64."""
    vector = Vector.from_size(types.float64, LINE_BYTES)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), vector.lanes)
        values = emit_load(context, builder, signature, arguments, stored)
        convert = builder.uitofp if array.dtype == types.uint8 else builder.fpext
        return convert(values, context.get_value_type(vector))

    return vector(array, offset), emit


@intrinsic
def multiply_add(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the target has the instruction."""
    emit = from_values(lambda builder, *values: emit_multiply_add(builder, a, *values))
    return (a(a, b, c), emit) if a == b == c else None


@intrinsic
def absolute(_typing: Any, vector: Any) -> Any:
    def emit(builder: Any, values: Any) -> Any:
        return call_llvm(builder, f"llvm.fabs.{vector.suffix}", values.type, values)

    return vector(vector), from_values(emit)


@intrinsic
def minimum(_typing: Any, a: Any, b: Any) -> Any:
    """`a if a < b else b`, lane by lane."""
    return a(a, b), from_values(_emit_minimum)


@intrinsic
def maximum(_typing: Any, a: Any, b: Any) -> Any:
    """`a if a > b else b`, lane by lane."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", left, right), left, right)

    return a(a, b), from_values(emit)


@intrinsic
def select_less(_typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a < b else otherwise`, lane by lane."""

    def emit(builder: Any, left: Any, right: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), *choices)

    is_valid = a == b and then == otherwise and a.lanes == then.lanes
    return (then(a, b, then, otherwise), from_values(emit)) if is_valid else None


@intrinsic
def relu_mask(_typing: Any, values: Any, gates: Any) -> Any:
    """`values`, with zero in each lane where `gates` is zero or less."""

    def emit(builder: Any, inputs: Any, conditions: Any) -> Any:
        zero = inputs.type(None)
        result = builder.select(builder.fcmp_ordered("<=", conditions, zero), zero, inputs)
        # Without the fence LLVM emits a masked store, which is slow before AVX-512.
        return call_llvm(builder, f"llvm.arithmetic.fence.{values.suffix}", result.type, result)

    return values(values, gates), from_values(emit)


@intrinsic
def reduce_min(_typing: Any, vector: Any) -> Any:
    """The lanes must not be NaN."""

    def emit(builder: Any, values: Any) -> Any:
        return emit_reduce(builder, values, partial(_emit_minimum, builder))

    return vector.dtype(vector), from_values(emit)


@intrinsic
def store_folded_u8(_typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Store the low eight bits of each float64 lane, inverted if the ninth bit is set."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        i64, i16, i8 = (ir.VectorType(ir.IntType(bits), vector.lanes) for bits in (64, 16, 8))
        low = builder.trunc(builder.bitcast(arguments[2], i64), i16)
        ninth = builder.ashr(builder.shl(low, i16([7] * vector.lanes)), i16([15] * vector.lanes))
        folded = builder.trunc(builder.xor(low, ninth), i8)
        builder.store(folded, emit_address(context, builder, signature, arguments, i8), align=1)

    return types.void(array, offset, vector), emit
