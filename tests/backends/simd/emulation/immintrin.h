/* Replaces the compiler's header with SIMDe's portable intrinsics. run.sh includes it first. */
#ifndef ALGORACE_EMULATED_IMMINTRIN_H
#define ALGORACE_EMULATED_IMMINTRIN_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/cmp.h>
#include <simde/x86/avx512/cmpgt.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/dpwssd.h>
#include <simde/x86/avx512/madd.h>
#include <simde/x86/avx512/maddubs.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/set1.h>

/* SIMDe 0.7 has the wrong parameters in the first alias, and lacks the second. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16(a, b) simde_mm512_madd_epi16(a, b)
#undef _mm512_cmplt_epi32_mask
#define _mm512_cmplt_epi32_mask(a, b) simde_mm512_cmpgt_epi32_mask(b, a)

#undef VECTOR_BYTES
#define VECTOR_BYTES 64
#define __AVX512BW__ 1
#ifdef EMULATE_VNNI
#define __AVX512VNNI__ 1
#endif

#endif
