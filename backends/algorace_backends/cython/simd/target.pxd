# Cython treats a vector as a number, so +, - and * apply lane by lane. A vector must not be passed
# between modules, which may have been built for different targets.

cdef extern from "simd/target.h" nogil:
    ctypedef float vector_f32
    ctypedef double vector_f64
    ctypedef int vector_i32
    enum:
        VECTOR_BYTES
        LANES_F32
        LANES_F64
        LANES_I32
        LINE_VECTORS  # Vectors in a cache line.
        TILE_VECTORS  # Accumulators in each of a tile's four rows, with no register spill.
