"""A pytest plugin under which numba's kernels take their AVX-512 paths on any processor.

LLVM splits 64-byte vectors to fit the registers. Only three x86 intrinsics need a portable form.
"""

import os

from llvmlite import ir

from algorace_backends.numba.simd import codegen, target

FEATURES = {"avx2", "avx512bw", *(["avx512vnni"] if os.environ["TARGET"] == "avx512vnni" else [])}
target.has_feature = FEATURES.__contains__
target.VECTOR_BYTES, target.TILE_VECTORS = 64, 4
target.LANES_F32, target.LANES_I32, target.LANES_F64 = 16, 16, 8
call_native = codegen.call_llvm


def emit_dots(builder, a, b, bits, group_size):
    """Sum adjacent products in int32. Bytes of `a` are unsigned, and all else is signed."""
    count = 512 // bits
    narrow, wide = (ir.VectorType(ir.IntType(size), count) for size in (bits, 32))
    left = (builder.zext if bits == 8 else builder.sext)(builder.bitcast(a, narrow), wide)
    products = builder.mul(left, builder.sext(builder.bitcast(b, narrow), wide))
    total = codegen.emit_shuffle(builder, products, range(0, count, group_size))
    for first in range(1, group_size):
        lanes = range(first, count, group_size)
        total = builder.add(total, codegen.emit_shuffle(builder, products, lanes))
    return total


def call_emulated(builder, name, result, *arguments):
    match name:
        case "llvm.x86.avx512.vpdpbusd.512":
            return builder.add(arguments[0], emit_dots(builder, *arguments[1:], 8, 4))
        case "llvm.x86.avx512.pmaddw.d.512":
            return emit_dots(builder, *arguments, 16, 2)
        case "llvm.x86.avx512.pmaddubs.w.512":
            sums = emit_dots(builder, *arguments, 8, 2)
            for function, limit in (("smin", 2**15 - 1), ("smax", -(2**15))):
                limits = sums.type([limit] * 32)
                sums = call_native(builder, f"llvm.{function}.v32i32", sums.type, sums, limits)
            return builder.trunc(sums, result)
    return call_native(builder, name, result, *arguments)


codegen.call_llvm = call_emulated
