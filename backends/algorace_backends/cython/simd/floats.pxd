from libc.stdint cimport int64_t

from algorace_backends.cython.simd.target cimport vector_f32, vector_f64

cdef extern from "simd/floats.h" nogil:
    # Addresses need no vector alignment.
    vector_f32 load_f32(const float* address)
    vector_f64 load_f64(const double* address)
    vector_f64 load_as_f64(...)  # From a pointer to uint8, float or double.
    void store_f32(float* address, vector_f32 vector)
    void store_f64(double* address, vector_f64 vector)
    vector_f32 splat_f32(float value)
    vector_f64 splat_f64(double value)

    # a * b + c, fused where the target has the instruction.
    vector_f64 multiply_add(vector_f64 a, vector_f64 b, vector_f64 c)
    vector_f64 absolute(vector_f64 vector)
    # max(vector, 0), except that -inf gives NaN.
    vector_f64 positive_part(vector_f64 vector)
    # `values`, with zero in each lane where `gates` is zero or less.
    vector_f64 relu_mask(vector_f64 values, vector_f64 gates)
    # Zero in all but the last `count` lanes.
    vector_f64 keep_last(vector_f64 vector, int64_t count)
    # Bit i is set if a[i] < b[i].
    int64_t less_than_mask_f32(vector_f32 a, vector_f32 b)
    int64_t less_than_mask_f64(vector_f64 a, vector_f64 b)
    float reduce_add_f32(vector_f32 vector)
    double reduce_add_f64(vector_f64 vector)
    # The lanes of these two must not be NaN.
    vector_f32 minimum(vector_f32 a, vector_f32 b)
    float reduce_min(vector_f32 vector)

    # Two lanes: the widest vector that scattered loads fill without a shuffle.
    ctypedef double vector_f64x2
    vector_f64x2 make_f64x2(double a, double b)
    double get_lane(vector_f64x2 vector, int lane)
    double reduce_add_f64x2(vector_f64x2 vector)
