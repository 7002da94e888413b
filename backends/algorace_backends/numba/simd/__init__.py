"""Vector operations for the numba kernels. `algorace_backends.cython.simd` has the same names.

`load` and `splat` make vectors of one register. `load_line` and `splat_line` make vectors of 64
bytes, which LLVM splits to fit the registers. The other operations accept either, and vectors
support +, - and *.

An `offset` counts items from the start of a C-ordered array of any rank, and is never checked.
"""
