from libc.stdint cimport uint64_t

cdef extern from "simd/compiler.h" nogil:
    # As a return type, keeps a hot loop's register allocation separate from its caller's.
    ctypedef void noinline_void
    # As the return type of an inline function, specializes it for its caller's constants.
    ctypedef void inlined_void
    ctypedef double inlined_double

    bint unlikely(bint condition)  # The macro that Cython's generated code defines.
    void prefetch(const void* address)
    int count_trailing_zeros(uint64_t word)  # `word` must not be 0.
