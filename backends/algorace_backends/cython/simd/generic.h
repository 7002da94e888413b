/* Operations for either float type. generic.pxd documents them. */
#ifndef ALGORACE_SIMD_GENERIC_H
#define ALGORACE_SIMD_GENERIC_H

#include "floats.h"

typedef float vector_8_bytes __attribute__((vector_size(8)));
typedef float vector_16_bytes __attribute__((vector_size(16)));
typedef float vector_32_bytes __attribute__((vector_size(32)));

/* Declares `lanes_`: as long as `vector`, of the type that `like` points to, and unaligned. */
#define declare_lanes_(like, vector) typedef __typeof__(+*(like)) lane_ __attribute__((unused)); \
    typedef lane_ lanes_ __attribute__((vector_size(sizeof(vector)), aligned(4), may_alias))

#define add_scaled(like, sum, factor, vector) ({ \
    declare_lanes_(like, sum); \
    (__typeof__(sum))((lanes_)(sum) + (lane_)(factor) * (lanes_)(vector)); })

#define splat_into(like, to, value) \
    ({ declare_lanes_(like, *(to)); *(to) = (__typeof__(*(to)))((lane_)(value) - (lanes_){0}); })
#define add_scaled_into(like, to, factor, from) \
    (*(to) = add_scaled(like, *(to), factor, *(const lanes_ *)(from)))
/* NaN propagates, since its mask of ones is a NaN too. The loop compiles to one instruction. */
#define max_scaled_into(like, to, factor, from) ({ \
    declare_lanes_(like, *(to)); \
    lanes_ a_ = (lanes_)*(to), b_ = (lane_)(factor) * *(const lanes_ *)(from), c_; \
    _Pragma("omp simd") for (int i_ = 0; i_ < (int)(sizeof c_ / sizeof c_[0]); i_++) \
        c_[i_] = b_[i_] > a_[i_] ? b_[i_] : a_[i_]; \
    *(to) = (__typeof__(*(to)))((__typeof__(b_ != b_))c_ | (b_ != b_)); })
#define store_from(address, from) \
    ({ declare_lanes_(address, *(from)); *(lanes_ *)(address) = (lanes_)*(from); })

static const int ones_then_zeros_[32] = {
    -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
#define mask_(like, count) (ones_then_zeros_ + 16 - (count) * (sizeof *(like) / 4))
#define load_first(address, count, part) ((vector_f32)( \
    ((const unaligned_i32 *)(address))[part] \
    & ((const unaligned_i32 *)mask_(address, count))[part]))
/* may_alias takes effect only in a typedef. */
typedef int aliased_int_ __attribute__((may_alias));
/* GCC compiles this loop to a masked store, where the target has one. */
#define store_first(address, vector, count) ({ \
    vector_i32 v_ = (vector_i32)(vector); \
    aliased_int_ *to_ = (void *)(address); \
    const int *kept_ = mask_(address, count); \
    _Pragma("omp simd") for (int i_ = 0; i_ < LANES_F32; i_++) { \
        int word_ = v_[i_]; \
        if (kept_[i_]) to_[i_] = word_; \
    } })
#define reduce_add(like, vector) \
    _Generic(*(like), float: reduce_add_f32(vector), double: reduce_add_f64((vector_f64)(vector)))

#endif
