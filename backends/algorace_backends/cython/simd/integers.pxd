# A lane of `vector_i32` is one int32, two int16 or four bytes, as each operation says.

from libc.stdint cimport int32_t, int64_t

from algorace_backends.cython.simd.target cimport vector_f32, vector_i32

cdef extern from "simd/integers.h" nogil:
    enum:
        HAS_BYTE_DOT  # Whether `dot_u8_i8` is one instruction.

    vector_i32 load_i32(const void* address)
    void store_i32(void* address, vector_i32 vector)
    vector_i32 splat_i32(int32_t value)
    # The four bytes at `address`, in every lane.
    vector_i32 load_splat_i32(const void* address)
    vector_f32 convert_to_f32(vector_i32 vector)

    # Bytes 0 and 2, or 1 and 3, of each lane, zero-extended to two int16.
    vector_i32 even_u8(vector_i32 vector)
    vector_i32 odd_u8(vector_i32 vector)
    # Each unsigned byte minus 128, as a signed byte.
    vector_i32 center_u8(vector_i32 vector)
    vector_i32 minimum_u8(vector_i32 a, vector_i32 b)

    # `sums` plus each lane's dot product: of two int16, or of four unsigned and signed bytes.
    vector_i32 dot_i16(vector_i32 sums, vector_i32 a, vector_i32 b)
    vector_i32 dot_u8_i8(vector_i32 sums, vector_i32 a, vector_i32 b)
    # A faster `dot_u8_i8`, whose `sums` only `add_partial_dots` can read. It may sum each half of
    # a lane in int16, so these must fit: each half's two products together, and its final sum.
    vector_i32 partial_dot_u8_i8(vector_i32 sums, vector_i32 a, vector_i32 b)
    vector_i32 add_partial_dots(vector_i32 totals, vector_i32 sums)
    # `sums` plus each lane's four unsigned bytes.
    vector_i32 sum_u8(vector_i32 sums, vector_i32 bytes)

    # Bit i is set if a[i] < b[i].
    int64_t less_than_mask_i32(vector_i32 a, vector_i32 b)
    int32_t reduce_add_i32(vector_i32 vector)
