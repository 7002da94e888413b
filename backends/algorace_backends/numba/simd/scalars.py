"""Scalar and memory operations that numba cannot express."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from algorace_backends.numba.simd.codegen import (
    INT32,
    INT64,
    emit_address,
    emit_load,
    emit_prefetch,
    from_values,
    intrinsic,
)


@intrinsic
def prefetch(_typing: Any, array: Any, offset: Any) -> Any:
    """Prefetch an item's cache line. An `offset` out of range is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit_prefetch(builder, emit_address(context, builder, signature, arguments, ir.IntType(8)))

    return types.void(array, offset), emit


@intrinsic
def count_trailing_zeros(_typing: Any, word: Any) -> Any:
    """`word` must not be 0."""
    emit = from_values(lambda builder, value: builder.cttz(value, cgutils.true_bit))
    return types.int64(types.int64), emit


@intrinsic
def float_to_bits(_typing: Any, value: Any) -> Any:
    def emit(builder: Any, number: Any) -> Any:
        return builder.zext(builder.bitcast(number, INT32), INT64)

    return types.int64(types.float32), from_values(emit)


@intrinsic
def bits_to_float(_typing: Any, bits: Any) -> Any:
    def emit(builder: Any, word: Any) -> Any:
        return builder.bitcast(builder.trunc(word, INT32), ir.FloatType())

    return types.float32(types.int64), from_values(emit)


@intrinsic
def shift_up(_typing: Any, entries: Any, start: Any, count: Any) -> Any:
    """Move `count` 64-bit entries from `start` to `start + 1`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source = emit_address(context, builder, signature, arguments, INT64)
        cgutils.raw_memmove(builder, builder.gep(source, [INT32(1)]), source, arguments[2], 8)

    return types.void(entries, types.int64, types.int64), emit


@intrinsic
def copy_word(_typing: Any, target: Any, target_offset: Any, source: Any, offset: Any) -> Any:
    """Copy four bytes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word = emit_load(context, builder, types.void(source, offset), arguments[2:], INT32)
        builder.store(word, emit_address(context, builder, signature, arguments, INT32), align=1)

    return types.void(target, target_offset, source, offset), emit


@intrinsic
def copy_rows(_typing: Any, target: Any, source: Any, start: Any, stop: Any) -> Any:
    """Copy rows `start` to `stop`. `source` is the uint8 view of a matrix like `target`."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        output = context.make_array(target)(context, builder, arguments[0])
        octets = context.make_array(source)(context, builder, arguments[1])
        row_bytes = builder.extract_value(octets.shape, 1)
        offset = builder.mul(arguments[2], row_bytes)
        size = builder.mul(builder.sub(arguments[3], arguments[2]), row_bytes)
        destination = builder.gep(builder.bitcast(output.data, octets.data.type), [offset])
        cgutils.raw_memcpy(builder, destination, builder.gep(octets.data, [offset]), size, 1)

    return types.void(target, source, types.int64, types.int64), emit
