"""Vector operations for the Cython kernels. `algorace_backends.numba.simd` has the same names.

Cython has no overloading, so an operation that exists for several lane types has a suffix here:
`splat_f32`, `splat_f64` and `splat_i32` are numba's `splat`.

Each `.pxd` file documents the operations of the header with the same name. `dispatch` selects the
build that the processor can run.
"""
