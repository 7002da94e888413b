/* Operations on vectors of floats. floats.pxd documents them. */
#ifndef ALGORACE_SIMD_FLOATS_H
#define ALGORACE_SIMD_FLOATS_H

#include "target.h"

#define load_f32(address) (*(const unaligned_f32 *)(address))
#define load_f64(address) (*(const unaligned_f64 *)(address))
#define store_f32(address, vector) (*(unaligned_f32 *)(address) = (vector))
#define store_f64(address, vector) (*(unaligned_f64 *)(address) = (vector))

/* Bytes are converted through int32, or GCC converts them one at a time. */
typedef int32_t half_i32_ __attribute__((vector_size(VECTOR_BYTES / 2)));
#define load_as_f64(p) (sizeof *(p) == 1 \
    ? __builtin_convertvector((half_i32_)first_items_(p), vector_f64) : (vector_f64)first_items_(p))

/* Subtracting zero changes no value, not even a negative zero, and compiles to nothing. */
#define splat_f32(value) ((float)(value) - (vector_f32){0})
#define splat_f64(value) ((double)(value) - (vector_f64){0})

#define multiply_add(a, b, c) ((a) * (b) + (c))
#define absolute(vector) ((vector_f64)((vector_i64)(vector) & INT64_MAX))
#define positive_part(vector) ({ vector_f64 p_ = (vector); (p_ + absolute(p_)) * 0.5; })
#define relu_mask(values, gates) ((vector_f64)((vector_i64)(values) & ~(vector_i64)((gates) <= 0)))

static const int64_t lane_indices_[8] = {0, 1, 2, 3, 4, 5, 6, 7};
#define keep_last(vector, count) ((vector_f64)((vector_i64)(vector) \
    & (vector_i64)((vector_i64)first_items_(lane_indices_) >= LANES_F64 - (count))))

static inline vector_f32 minimum(vector_f32 a, vector_f32 b) {
#if defined(X86)
    return X86(min_ps)(a, b);
#else
    vector_i32 is_less = a < b;
    return (vector_f32)((is_less & (vector_i32)a) | (~is_less & (vector_i32)b));
#endif
}

static inline int64_t less_than_mask_f32(vector_f32 a, vector_f32 b) {
#if defined(X86) && VECTOR_BYTES == 64
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
#elif defined(X86)
    return X86(movemask_ps)((vector_f32)(a < b));
#else
    int64_t mask = 0;
    for (int lane = 0; lane < LANES_F32; lane++) mask |= (a[lane] < b[lane]) << lane;
    return mask;
#endif
}

static inline int64_t less_than_mask_f64(vector_f64 a, vector_f64 b) {
#if defined(X86) && VECTOR_BYTES == 64
    return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ);
#elif defined(X86)
    return X86(movemask_pd)((vector_f64)(a < b));
#else
    int64_t mask = 0;
    for (int lane = 0; lane < LANES_F64; lane++) mask |= (a[lane] < b[lane]) << lane;
    return mask;
#endif
}

static inline float reduce_add_f32(vector_f32 vector) {
    __auto_type four = sum_to_16_bytes_(vector);
    return (four[0] + four[2]) + (four[1] + four[3]);
}

static inline double reduce_add_f64(vector_f64 vector) {
    __auto_type two = sum_to_16_bytes_(vector);
    return two[0] + two[1];
}

static inline float reduce_min(vector_f32 vector) {
#if defined(X86)
    union { vector_f32 whole; __m128 parts[VECTOR_BYTES / 16]; } lanes = {vector};
    __m128 four = lanes.parts[0];
    for (int part = 1; part < VECTOR_BYTES / 16; part++) four = _mm_min_ps(four, lanes.parts[part]);
    four = _mm_min_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_min_ss(four, _mm_shuffle_ps(four, four, 1)));
#else
    float result = vector[0];
    for (int lane = 1; lane < LANES_F32; lane++)
        result = vector[lane] < result ? vector[lane] : result;
    return result;
#endif
}

typedef double vector_f64x2 __attribute__((vector_size(16)));
#define make_f64x2(a, b) ((vector_f64x2){(a), (b)})
#define get_lane(vector, lane) ((vector)[lane])
#define reduce_add_f64x2(vector) ((vector)[0] + (vector)[1])

#endif
