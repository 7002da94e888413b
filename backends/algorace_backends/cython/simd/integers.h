/* Operations on vectors of int32, whose lanes may also hold two int16 or four bytes.
   integers.pxd documents them. */
#ifndef ALGORACE_SIMD_INTEGERS_H
#define ALGORACE_SIMD_INTEGERS_H

#include <string.h>

#include "target.h"

#if defined(X86) && defined(__AVX512VNNI__)
#define HAS_BYTE_DOT 1
#else
#define HAS_BYTE_DOT 0
#endif

/* `sums = intrinsic(sums, a, b)` and `sums += terms`, in one register. From C, GCC 12 copies a
   tile's sums between registers at every step. SIMDe, which emulates intrinsics, needs the C. */
#ifdef SIMDE_VERSION
#define dot_in_place_(instruction, intrinsic, sums, a, b) \
    sums = (vector_i32)X86(intrinsic)((X86_INTEGERS)sums, (X86_INTEGERS)a, (X86_INTEGERS)b)
#define add_in_place_(instruction, type, sums, terms) sums = (vector_i32)((type)sums + (type)terms)
#else
#define dot_in_place_(instruction, intrinsic, sums, a, b) \
    __asm__(instruction " %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b))
#define add_in_place_(instruction, type, sums, terms) \
    __asm__(instruction " %1, %0, %0" : "+v"(sums) : "v"(terms))
#endif

typedef int16_t vector_i16_ __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vector_u16_ __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t vector_u8_ __attribute__((vector_size(VECTOR_BYTES)));

#define load_i32(address) (*(const unaligned_i32 *)(address))
#define store_i32(address, vector) (*(unaligned_i32 *)(address) = (vector))
#define splat_i32(value) ((int32_t)(value) + (vector_i32){0})
#define convert_to_f32(vector) __builtin_convertvector(vector, vector_f32)
#define even_u8(vector) ((vector_i32)((vector_u16_)(vector) & 255))
#define odd_u8(vector) ((vector_i32)((vector_u16_)(vector) >> 8))
#define center_u8(vector) ((vector_i32)((vector_u8_)(vector) ^ 128))

static inline vector_i32 load_splat_i32(const void *address) {
    int32_t word;
    memcpy(&word, address, 4);
    return splat_i32(word);
}

static inline vector_i32 dot_i16(vector_i32 sums, vector_i32 a, vector_i32 b) {
#if HAS_BYTE_DOT
    dot_in_place_("vpdpwssd", dpwssd_epi32, sums, a, b);
#elif defined(X86) && VECTOR_BYTES > 16
    X86_INTEGERS pairs = X86(madd_epi16)((X86_INTEGERS)a, (X86_INTEGERS)b);
    add_in_place_("vpaddd", vector_i32, sums, pairs);
#elif defined(X86)
    sums += (vector_i32)X86(madd_epi16)((X86_INTEGERS)a, (X86_INTEGERS)b);
    /* Otherwise GCC reassociates a tile's additions, and spills the products. */
    __asm__("" : "+v"(sums));
#elif defined(NEON)
    int16x8_t left = (int16x8_t)a, right = (int16x8_t)b;
    int32x4_t low = vmull_s16(vget_low_s16(left), vget_low_s16(right));
    sums += (vector_i32)vpaddq_s32(low, vmull_high_s16(left, right));
#else
    vector_i16_ left = (vector_i16_)a, right = (vector_i16_)b;
    for (int i = 0; i < 2 * LANES_I32; i++) sums[i / 2] += left[i] * right[i];
#endif
    return sums;
}

static inline vector_i32 dot_u8_i8(vector_i32 sums, vector_i32 a, vector_i32 b) {
#if HAS_BYTE_DOT
    dot_in_place_("vpdpbusd", dpbusd_epi32, sums, a, b);
    return sums;
#else
    vector_i16_ even = (vector_i16_)((vector_u16_)b << 8) >> 8, odd = (vector_i16_)b >> 8;
    return dot_i16(dot_i16(sums, even_u8(a), (vector_i32)even), odd_u8(a), (vector_i32)odd);
#endif
}

static inline vector_i32 partial_dot_u8_i8(vector_i32 sums, vector_i32 a, vector_i32 b) {
#if HAS_BYTE_DOT
    return dot_u8_i8(sums, a, b);
#elif defined(X86) && VECTOR_BYTES > 16
    X86_INTEGERS pairs = X86(maddubs_epi16)((X86_INTEGERS)a, (X86_INTEGERS)b);
    add_in_place_("vpaddw", vector_u16_, sums, pairs);
    return sums;
#else
    vector_i16_ even = (vector_i16_)((vector_u16_)b << 8) >> 8, odd = (vector_i16_)b >> 8;
    return (vector_i32)((vector_u16_)sums + (vector_u16_)even_u8(a) * (vector_u16_)even
        + (vector_u16_)odd_u8(a) * (vector_u16_)odd);
#endif
}

static inline vector_i32 add_partial_dots(vector_i32 totals, vector_i32 sums) {
    return HAS_BYTE_DOT ? totals + sums : dot_i16(totals, sums, splat_i32(0x00010001));
}

static inline vector_i32 sum_u8(vector_i32 sums, vector_i32 bytes) {
#if HAS_BYTE_DOT
    return dot_u8_i8(sums, bytes, splat_i32(0x01010101));
#elif defined(X86) && VECTOR_BYTES > 16
    X86_INTEGERS pairs = X86(maddubs_epi16)((X86_INTEGERS)bytes, X86(set1_epi8)(1));
    return dot_i16(sums, (vector_i32)pairs, splat_i32(0x00010001));
#else
    return dot_i16(sums, even_u8(bytes) + odd_u8(bytes), splat_i32(0x00010001));
#endif
}

static inline vector_i32 minimum_u8(vector_i32 a, vector_i32 b) {
#if defined(X86)
    return (vector_i32)X86(min_epu8)((X86_INTEGERS)a, (X86_INTEGERS)b);
#else
    vector_i32 is_less = (vector_i32)((vector_u8_)a < (vector_u8_)b);
    return (is_less & a) | (~is_less & b);
#endif
}

static inline int64_t less_than_mask_i32(vector_i32 a, vector_i32 b) {
#if defined(X86) && VECTOR_BYTES == 64
    return _mm512_cmplt_epi32_mask((__m512i)a, (__m512i)b);
#elif defined(X86)
    return X86(movemask_ps)((vector_f32)(a < b));
#else
    int64_t mask = 0;
    for (int lane = 0; lane < LANES_I32; lane++) mask |= (a[lane] < b[lane]) << lane;
    return mask;
#endif
}

static inline int32_t reduce_add_i32(vector_i32 vector) {
    __auto_type four = sum_to_16_bytes_(vector);
    __auto_type two = add_halves_(four);
    return two[0] + two[1];
}

#endif
