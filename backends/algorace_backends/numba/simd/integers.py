"""Operations on one register of int32. A lane may also hold two int16 or four bytes."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types

from algorace_backends.numba.simd.codegen import (
    INT32,
    Vector,
    call_llvm,
    emit_load,
    emit_shuffle,
    emit_splat,
    from_values,
    intrinsic,
)
from algorace_backends.numba.simd.target import LANES_I32, VECTOR_BYTES, has_feature

HAS_BYTE_DOT = has_feature("avx512vnni")
"""Whether `dot_u8_i8` is one instruction."""

_VECTOR = Vector(types.int32, LANES_I32)
_I32, _I16, _I8 = (ir.VectorType(ir.IntType(n), 8 * VECTOR_BYTES // n) for n in (32, 16, 8))
_X86_DOTS = {
    32: ("llvm.x86.avx2.pmadd.wd", "llvm.x86.avx2.pmadd.ub.sw"),
    64: ("llvm.x86.avx512.pmaddw.d.512", "llvm.x86.avx512.pmaddubs.w.512"),
}.get(VECTOR_BYTES)
"""The intrinsics for pairs of int16 and of bytes, which LLVM does not reliably select itself."""


def _make_constant(vector_type: Any, value: int) -> Any:
    return vector_type([value] * vector_type.count)


def _emit_even(builder: Any, vector: Any, *, signed: bool = False) -> Any:
    shifted = builder.shl(builder.bitcast(vector, _I16), _make_constant(_I16, 8))
    return _emit_odd(builder, shifted, signed=signed)


def _emit_odd(builder: Any, vector: Any, *, signed: bool = False) -> Any:
    shift = builder.ashr if signed else builder.lshr
    return builder.bitcast(shift(builder.bitcast(vector, _I16), _make_constant(_I16, 8)), _I32)


def _emit_dot_i16(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    a, b = builder.bitcast(a, _I16), builder.bitcast(b, _I16)
    if _X86_DOTS:
        return builder.add(sums, call_llvm(builder, _X86_DOTS[0], _I32, a, b))
    wide = ir.VectorType(INT32, _I16.count)
    products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
    pairs = (emit_shuffle(builder, products, range(first, _I16.count, 2)) for first in (0, 1))
    return builder.add(sums, builder.add(*pairs))


def _emit_dot_u8_i8(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    if HAS_BYTE_DOT:
        return call_llvm(builder, "llvm.x86.avx512.vpdpbusd.512", _I32, sums, a, b)
    for emit in (_emit_even, _emit_odd):
        sums = _emit_dot_i16(builder, sums, emit(builder, a), emit(builder, b, signed=True))
    return sums


def _emit_partial_dot_u8_i8(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    if HAS_BYTE_DOT:
        return _emit_dot_u8_i8(builder, sums, a, b)
    halves = builder.bitcast(sums, _I16)
    if _X86_DOTS:
        octets = builder.bitcast(a, _I8), builder.bitcast(b, _I8)
        halves = builder.add(halves, call_llvm(builder, _X86_DOTS[1], _I16, *octets))
    else:
        for emit in (_emit_even, _emit_odd):
            factors = emit(builder, a), emit(builder, b, signed=True)
            halves = builder.add(halves, builder.mul(*(builder.bitcast(f, _I16) for f in factors)))
    return builder.bitcast(halves, _I32)


def _emit_add_partial_dots(builder: Any, totals: Any, sums: Any) -> Any:
    if HAS_BYTE_DOT:
        return builder.add(totals, sums)
    return _emit_dot_i16(builder, totals, sums, _make_constant(_I16, 1))


def _emit_sum_u8(builder: Any, sums: Any, vector: Any) -> Any:
    if HAS_BYTE_DOT or not _X86_DOTS:
        return _emit_dot_u8_i8(builder, sums, vector, _make_constant(_I32, 0x01010101))
    octets = builder.bitcast(vector, _I8)
    pairs = call_llvm(builder, _X86_DOTS[1], _I16, octets, _make_constant(_I8, 1))
    return _emit_dot_i16(builder, sums, pairs, _make_constant(_I16, 1))


@intrinsic
def load_i32(_typing: Any, array: Any, offset: Any) -> Any:
    """One register of the bytes of an array of any type."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_load(context, builder, signature, arguments, _I32)

    return _VECTOR(array, offset), emit


@intrinsic
def load_splat_i32(_typing: Any, array: Any, offset: Any) -> Any:
    """The four bytes at `offset`, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = emit_load(context, builder, signature, arguments, INT32)
        return emit_splat(builder, word, LANES_I32)

    return _VECTOR(array, offset), emit


@intrinsic
def convert_to_f32(_typing: Any, vector: Any) -> Any:
    floats = ir.VectorType(ir.FloatType(), vector.lanes)
    emit = from_values(lambda builder, values: builder.sitofp(values, floats))
    return Vector(types.float32, vector.lanes)(vector), emit


def _emit_center_u8(builder: Any, vector: Any) -> Any:
    return builder.xor(vector, _make_constant(_I32, 0x80808080))


def _define_unary(emit: Callable[..., Any]) -> Callable[..., Any]:
    def define(_typing: Any, vector: Any) -> Any:
        return _VECTOR(_VECTOR), from_values(emit)

    return intrinsic(define)


even_u8, odd_u8 = _define_unary(_emit_even), _define_unary(_emit_odd)
"""Bytes 0 and 2, or 1 and 3, of each lane, zero-extended to two int16."""
center_u8 = _define_unary(_emit_center_u8)
"""Each unsigned byte minus 128, as a signed byte."""


@intrinsic
def minimum_u8(_typing: Any, a: Any, b: Any) -> Any:
    def emit(builder: Any, *vectors: Any) -> Any:
        left, right = (builder.bitcast(vector, _I8) for vector in vectors)
        smaller = builder.select(builder.icmp_unsigned("<", left, right), left, right)
        return builder.bitcast(smaller, _I32)

    return _VECTOR(_VECTOR, _VECTOR), from_values(emit)


@intrinsic
def dot_i16(_typing: Any, sums: Any, a: Any, b: Any) -> Any:
    """`sums` plus each lane's dot product of two int16."""
    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), from_values(_emit_dot_i16)


@intrinsic
def dot_u8_i8(_typing: Any, sums: Any, a: Any, b: Any) -> Any:
    """`sums` plus each lane's dot product of four unsigned bytes in `a` and signed ones in `b`."""
    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), from_values(_emit_dot_u8_i8)


@intrinsic
def partial_dot_u8_i8(_typing: Any, sums: Any, a: Any, b: Any) -> Any:
    """A faster `dot_u8_i8`, whose `sums` only `add_partial_dots` can read.

    It may sum each half of a lane in int16, so these must fit: each half's two products together,
    and its final sum.
    """
    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), from_values(_emit_partial_dot_u8_i8)


@intrinsic
def add_partial_dots(_typing: Any, totals: Any, sums: Any) -> Any:
    return _VECTOR(_VECTOR, _VECTOR), from_values(_emit_add_partial_dots)


@intrinsic
def sum_u8(_typing: Any, sums: Any, vector: Any) -> Any:
    """`sums` plus each lane's four unsigned bytes."""
    return _VECTOR(_VECTOR, _VECTOR), from_values(_emit_sum_u8)
