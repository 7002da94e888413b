"""Operations on a tuple of vectors, which stays in registers.

`offsets` is a tuple of offsets from `start`. Its length is part of its type, so each length
compiles to unrolled code.
"""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.cgutils import unpack_tuple

from algorace_backends.numba.simd.codegen import (
    INT32,
    Vector,
    call_llvm,
    emit_address,
    emit_first_lanes,
    emit_multiply_add,
    emit_prefetch,
    emit_splat,
    intrinsic,
)
from algorace_backends.numba.simd.target import VECTOR_BYTES


def _emit_pointers(
    context: Any, builder: Any, signature: Any, arguments: Any, item: Any
) -> list[Any]:
    array, start, offsets = arguments[:3]
    start = context.cast(builder, start, signature.args[1], types.intp)
    scalar_signature = types.void(signature.args[0], types.intp)
    indices = (builder.add(start, offset) for offset in unpack_tuple(builder, offsets))
    return [emit_address(context, builder, scalar_signature, (array, i), item) for i in indices]


@intrinsic
def splat_all(_typing: Any, offsets: Any, lanes: Any, value: Any) -> Any:
    """A vector for each offset, as long as the tuple `lanes`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = emit_splat(builder, arguments[2], len(lanes))
        return context.make_tuple(builder, signature.return_type, [vector] * len(offsets))

    return types.UniTuple(Vector(value, len(lanes)), len(offsets))(offsets, lanes, value), emit


def _make_loader(vector: Vector) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(vector)
        pointers = _emit_pointers(context, builder, signature, arguments, kind)
        vectors = [builder.load(pointer, typ=kind, align=1) for pointer in pointers]
        return context.make_tuple(builder, signature.return_type, vectors)

    return emit


@intrinsic
def load_all(_typing: Any, array: Any, start: Any, offsets: Any) -> Any:
    vector = Vector.from_size(array.dtype, VECTOR_BYTES)
    return types.UniTuple(vector, len(offsets))(array, start, offsets), _make_loader(vector)


@intrinsic
def load_like(_typing: Any, array: Any, start: Any, offsets: Any, like: Any) -> Any:
    return like(array, start, offsets, like), _make_loader(like.dtype)


@intrinsic
def store_all(_typing: Any, array: Any, start: Any, offsets: Any, vectors: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = unpack_tuple(builder, arguments[3])
        pointers = _emit_pointers(context, builder, signature, arguments, values[0].type)
        for value, pointer in zip(values, pointers, strict=True):
            builder.store(value, pointer, align=1)

    return types.void(array, start, offsets, vectors), emit


@intrinsic
def store_first(
    _typing: Any, array: Any, start: Any, offsets: Any, vectors: Any, counts: Any
) -> Any:
    """`store_all`, but only of each vector's first lanes. A count may exceed the lanes.

    The vectors take the last of `counts`, which may be longer.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, kind = unpack_tuple(builder, arguments[3]), vectors.dtype
        name = f"llvm.masked.store.{kind.suffix}.p0"
        pointers = _emit_pointers(context, builder, signature, arguments, values[0].type)
        limits = unpack_tuple(builder, arguments[4])[-len(values) :]
        for value, pointer, count in zip(values, pointers, limits, strict=True):
            # Before AVX-512, a masked store costs as much as many plain ones.
            is_full = builder.icmp_signed(">=", count, count.type(kind.lanes))
            is_full = builder.and_(is_full, is_full.type(VECTOR_BYTES < 64))
            with builder.if_else(is_full) as (whole, partial):
                with whole:
                    builder.store(value, pointer, align=1)
                with partial:
                    mask = emit_first_lanes(builder, builder.trunc(count, INT32), kind.lanes)
                    call_llvm(builder, name, ir.VoidType(), value, pointer, INT32(1), mask)

    return types.void(array, start, offsets, vectors, counts), emit


@intrinsic
def add_outer(_typing: Any, array: Any, start: Any, offsets: Any, vector: Any, totals: Any) -> Any:
    """Each accumulator, plus `vector` times the item at its offset."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item, sums = context.get_value_type(array.dtype), []
        pointers = _emit_pointers(context, builder, signature, arguments, item)
        for pointer, old in zip(pointers, unpack_tuple(builder, arguments[4]), strict=True):
            factors = emit_splat(builder, builder.load(pointer, typ=item), vector.lanes)
            sums.append(emit_multiply_add(builder, vector, factors, arguments[3], old))
        return context.make_tuple(builder, totals, sums)

    return totals(array, start, offsets, vector, totals), emit


@intrinsic
def prefetch_all(_typing: Any, array: Any, start: Any, offsets: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte = context.get_value_type(types.uint8)
        for pointer in _emit_pointers(context, builder, signature, arguments, byte):
            emit_prefetch(builder, pointer)

    return types.void(array, start, offsets), emit


def _define_scaled(combine: Any) -> Any:
    """Define an operation that combines each accumulator with `factor` times a new vector."""

    def define(_typing: Any, totals: Any, factor: Any, vectors: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            factors = emit_splat(builder, arguments[1], totals.dtype.lanes)
            pairs = zip(
                unpack_tuple(builder, arguments[0]),
                unpack_tuple(builder, arguments[2]),
                strict=True,
            )
            combined = [combine(builder, totals.dtype, factors, new, old) for old, new in pairs]
            return context.make_tuple(builder, totals, combined)

        return totals(totals, totals.dtype.dtype, vectors), emit

    return intrinsic(define)


def _emit_max_scaled(builder: Any, _vector_type: Vector, factor: Any, new: Any, old: Any) -> Any:
    """NaN propagates."""
    new = builder.fmul(factor, new)
    conditions = builder.fcmp_ordered(">", new, old), builder.fcmp_unordered("uno", new, new)
    return builder.select(builder.or_(*conditions), new, old)


add_scaled, max_scaled = _define_scaled(emit_multiply_add), _define_scaled(_emit_max_scaled)
