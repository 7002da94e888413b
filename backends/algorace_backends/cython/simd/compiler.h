/* Function attributes and scalar builtins that Cython cannot express. */
#ifndef ALGORACE_SIMD_COMPILER_H
#define ALGORACE_SIMD_COMPILER_H

/* Cython also declares a local variable of the return type, where the attribute is ignored. */
#pragma GCC diagnostic ignored "-Wattributes"
#define noinline_void __attribute__((noinline)) void
#define inlined_void __attribute__((always_inline)) void
#define inlined_double __attribute__((always_inline)) double

#define prefetch(address) __builtin_prefetch(address)
#define count_trailing_zeros(word) __builtin_ctzll(word)

#endif
