"""The vector widths of the processor that numba compiles for."""

from numba.core.registry import cpu_target


def has_feature(name: str) -> bool:
    """Whether the target has the LLVM feature `name`, such as "avx2"."""
    return f"+{name}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


LINE_BYTES = 64
VECTOR_BYTES = 64 if has_feature("avx512bw") else 32 if has_feature("avx2") else 16
LANES_F32 = LANES_I32 = VECTOR_BYTES // 4
LANES_F64 = VECTOR_BYTES // 8
TILE_VECTORS = 4 if VECTOR_BYTES == 64 else 2
"""Accumulators in each of a tile's four rows, with no register spill."""
