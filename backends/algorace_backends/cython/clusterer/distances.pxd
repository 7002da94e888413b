from cython cimport floating

from algorace_backends.cython.simd.floats cimport (
    load_as_f64, load_f64, multiply_add, reduce_add_f64, splat_f64,
)
from algorace_backends.cython.simd.target cimport LANES_F64, vector_f64


cdef inline float compute_margin(float relative_error, float norm, float square) noexcept nogil:
    """The last term is the driver's `UNDERFLOW`."""
    return relative_error * (norm + square) + <float>1e-30


cdef inline double compute_squared_distance(
    const floating* x, const double* c, Py_ssize_t width
) noexcept nogil:
    cdef vector_f64 low = splat_f64(0), high = low, difference
    cdef double total = 0
    cdef Py_ssize_t i, vector_end = width & -2 * LANES_F64
    if vector_end:
        for i from 0 <= i < vector_end by 2 * LANES_F64:
            difference = load_as_f64(x + i) - load_f64(c + i)
            low = multiply_add(difference, difference, low)
            difference = load_as_f64(x + i + LANES_F64) - load_f64(c + i + LANES_F64)
            high = multiply_add(difference, difference, high)
        total = reduce_add_f64(low + high)
    for i in range(width & 2 * LANES_F64 - 1):
        total += (x[vector_end + i] - c[vector_end + i]) * (x[vector_end + i] - c[vector_end + i])
    return total
