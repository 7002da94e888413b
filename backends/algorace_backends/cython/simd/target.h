/* The vector types of the build's target. setup.py defines VECTOR_BYTES as the register width,
   since GCC keeps a wider vector in memory, at up to 25 times the cost. */
#ifndef ALGORACE_SIMD_TARGET_H
#define ALGORACE_SIMD_TARGET_H

#include <stdint.h>

#define LANES_F32 (VECTOR_BYTES / 4)
#define LANES_F64 (VECTOR_BYTES / 8)
#define LANES_I32 (VECTOR_BYTES / 4)
#define LINE_VECTORS (64 / VECTOR_BYTES)
#define TILE_VECTORS (VECTOR_BYTES == 64 ? 4 : 2)

typedef float vector_f32 __attribute__((vector_size(VECTOR_BYTES)));
typedef double vector_f64 __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vector_i32 __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t vector_i64 __attribute__((vector_size(VECTOR_BYTES)));
typedef vector_f32 unaligned_f32 __attribute__((aligned(4), may_alias));
typedef vector_f64 unaligned_f64 __attribute__((aligned(8), may_alias));
typedef vector_i32 unaligned_i32 __attribute__((aligned(1), may_alias));

/* X86(name) is the intrinsic for this width. Where it is undefined, operations loop over lanes. */
#if VECTOR_BYTES == 64 && defined(__AVX512BW__)
#define X86(name) _mm512_##name
#define X86_INTEGERS __m512i
#elif VECTOR_BYTES == 32 && defined(__AVX2__)
#define X86(name) _mm256_##name
#define X86_INTEGERS __m256i
#elif VECTOR_BYTES == 16 && defined(__SSE2__)
#define X86(name) _mm_##name
#define X86_INTEGERS __m128i
#endif

/* immintrin.h takes most of a second to parse, so the baseline includes only what it uses. */
#if defined(X86) && VECTOR_BYTES == 16
#include <emmintrin.h>
#elif defined(X86)
#include <immintrin.h>
#elif VECTOR_BYTES == 16 && defined(__aarch64__)
#include <arm_neon.h>
#define NEON
#endif

#define add_halves_(vector) ({ \
    __auto_type whole_ = (vector); \
    union { \
        __typeof__(whole_) whole; \
        __typeof__(whole_[0]) __attribute__((vector_size(sizeof whole_ / 2))) half[2]; \
    } both_ = {whole_}; \
    both_.half[0] + both_.half[1]; })

/* An initializer with the first LANES_F64 items of an array; and a vector summed to 16 bytes. */
#if VECTOR_BYTES == 64
#define first_items_(p) {(p)[0], (p)[1], (p)[2], (p)[3], (p)[4], (p)[5], (p)[6], (p)[7]}
#define sum_to_16_bytes_(vector) ({ __auto_type half_ = add_halves_(vector); add_halves_(half_); })
#elif VECTOR_BYTES == 32
#define first_items_(p) {(p)[0], (p)[1], (p)[2], (p)[3]}
#define sum_to_16_bytes_(vector) add_halves_(vector)
#else
#define first_items_(p) {(p)[0], (p)[1]}
#define sum_to_16_bytes_(vector) (vector)
#endif

#endif
