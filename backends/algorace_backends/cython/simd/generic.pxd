# Operations for kernels that are fused over float and double. Cython cannot pair a vector type
# with a fused scalar, so a vector is typed as `vector_f32`, and the pointer `like` or `address`
# determines its lane type.

from algorace_backends.cython.simd.target cimport vector_f32

cdef extern from "simd/generic.h" nogil:
    ctypedef struct vector_8_bytes:
        pass
    ctypedef struct vector_16_bytes:
        pass
    ctypedef struct vector_32_bytes:
        pass
    ctypedef struct vector_native "vector_f32":
        pass

    vector_f32 load "load_f32"(const void* address)
    void store "store_f32"(void* address, vector_f32 vector)
    # total + factor * vector
    vector_f32 add_scaled(const void* like, vector_f32 total, double factor, vector_f32 vector)
    double reduce_add(const void* like, vector_f32 vector)
    # Vector `part` of the 64 bytes at `address`, with zeros after the first `count` values.
    vector_f32 load_first(const void* address, Py_ssize_t count, Py_ssize_t part)
    void store_first(void* address, vector_f32 vector, Py_ssize_t count)

    # `to` and `vector` point to any of the four vector types above.
    void splat_into(const void* like, void* to, double value)
    void add_scaled_into(const void* like, void* to, double factor, const void* values)
    void max_scaled_into(const void* like, void* to, double factor, const void* values)
    void store_from(void* address, const void* vector)
