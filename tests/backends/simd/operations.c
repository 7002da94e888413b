/* Checks the operations of cython/simd against scalar arithmetic. It needs no Python, so it also
   runs under an emulator. It prints each failed check, and then exits with 1. */
#include <math.h>
#include <stdio.h>

#include "simd/compiler.h"
#include "simd/floats.h"
#include "simd/generic.h"
#include "simd/integers.h"

static int failure_count;
static uint64_t random_state = 1;

#define CHECK(condition) \
    if (!(condition) && failure_count++ < 20) printf("line %d: %s\n", __LINE__, #condition)

static uint32_t draw_word(void) {
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return random_state >> 33;
}

/* Small integers, so that every float operation is exact. */
static int draw_small(void) { return (int)(draw_word() % 17) - 8; }

/* Half are extreme values, where a saturating instruction would differ. */
static uint8_t draw_byte(void) {
    static const uint8_t extremes[] = {0, 127, 128, 255};
    return draw_word() & 1 ? extremes[draw_word() & 3] : draw_word();
}

static void check_f32(void) {
    float a[LANES_F32 + 1], b[LANES_F32], out[LANES_F32 + 1], sum = 0, smallest = INFINITY;
    for (int i = 0; i < LANES_F32; i++) {
        a[i + 1] = draw_small(), b[i] = draw_small();
        sum += b[i], smallest = b[i] < smallest ? b[i] : smallest;
    }
    store_f32(out + 1, minimum(load_f32(a + 1), load_f32(b)) + splat_f32(3));
    for (int i = 0; i < LANES_F32; i++)
        CHECK(out[i + 1] == (a[i + 1] < b[i] ? a[i + 1] : b[i]) + 3);
    for (int i = 0; i < LANES_F32; i++)
        CHECK((less_than_mask_f32(load_f32(a + 1), load_f32(b)) >> i & 1) == (a[i + 1] < b[i]));
    CHECK(reduce_add_f32(load_f32(b)) == sum);
    CHECK(reduce_min(load_f32(b)) == smallest);
}

static void check_f64(void) {
    double a[LANES_F64], b[LANES_F64], sum = 0;
    float singles[LANES_F64];
    uint8_t bytes[LANES_F64];
    int count = draw_word() % (LANES_F64 + 1);
    for (int i = 0; i < LANES_F64; i++) {
        a[i] = draw_small(), b[i] = draw_small(), singles[i] = draw_small(), bytes[i] = draw_byte();
        sum += a[i];
    }
    vector_f64 left = load_f64(a), right = load_f64(b);
    for (int i = 0; i < LANES_F64; i++) {
        CHECK(load_as_f64(singles + 0)[i] == singles[i] && load_as_f64(bytes + 0)[i] == bytes[i]);
        CHECK(multiply_add(left, right, splat_f64(2))[i] == a[i] * b[i] + 2);
        CHECK(absolute(left)[i] == fabs(a[i]));
        CHECK(positive_part(left)[i] == (a[i] > 0 ? a[i] : 0));
        CHECK(relu_mask(left, right)[i] == (b[i] > 0 ? a[i] : 0));
        CHECK(keep_last(left, count)[i] == (i >= LANES_F64 - count ? a[i] : 0));
        CHECK((less_than_mask_f64(left, right) >> i & 1) == (a[i] < b[i]));
    }
    CHECK(less_than_mask_f64(left, right) >> LANES_F64 == 0);
    CHECK(reduce_add_f64(left) == sum);
    CHECK(reduce_add_f64x2(make_f64x2(a[0], b[0])) == a[0] + b[0]);
    store_f64(b, left);
    CHECK(memcmp(a, b, sizeof a) == 0);
}

static void check_integers(void) {
    uint8_t a[VECTOR_BYTES], b[VECTOR_BYTES], smaller[VECTOR_BYTES];
    int16_t x[2 * LANES_I32], y[2 * LANES_I32];
    int32_t word, total = 0;
    for (int i = 0; i < VECTOR_BYTES; i++) a[i] = draw_byte(), b[i] = draw_byte();
    for (int i = 0; i < 2 * LANES_I32; i++) x[i] = draw_word(), y[i] = draw_word();
    vector_i32 left = load_i32(a), right = load_i32(b), start = splat_i32(-7);
    store_i32(smaller, minimum_u8(left, right));
    memcpy(&word, a + 1, 4);
    for (int i = 0; i < VECTOR_BYTES; i++) CHECK(smaller[i] == (a[i] < b[i] ? a[i] : b[i]));
    for (int lane = 0; lane < LANES_I32; lane++) {
        int32_t dot = -7, sum = -7, pairs = x[2 * lane] * y[2 * lane] - 7;
        for (int i = 4 * lane; i < 4 * lane + 4; i++) dot += a[i] * (b[i] - 128), sum += a[i];
        total += sum;
        CHECK(dot_u8_i8(start, left, center_u8(right))[lane] == dot);
        CHECK(sum_u8(start, left)[lane] == sum);
        pairs += x[2 * lane + 1] * y[2 * lane + 1];
        CHECK(dot_i16(start, load_i32(x), load_i32(y))[lane] == pairs);
        CHECK(even_u8(left)[lane] == (a[4 * lane] | a[4 * lane + 2] << 16));
        CHECK(odd_u8(left)[lane] == (a[4 * lane + 1] | a[4 * lane + 3] << 16));
        CHECK(load_splat_i32(a + 1)[lane] == word);
        CHECK(convert_to_f32(left)[lane] == (float)left[lane]);
        CHECK((less_than_mask_i32(left, right) >> lane & 1) == (left[lane] < right[lane]));
    }
    CHECK(less_than_mask_i32(left, right) >> LANES_I32 == 0);
    CHECK(reduce_add_i32(sum_u8(start, left)) == total);
}

/* The sums pass the range of int16, and then return to it. */
static void check_partial_dots(void) {
    uint8_t a[VECTOR_BYTES];
    int8_t b[VECTOR_BYTES], negated[VECTOR_BYTES];
    vector_i32 sums = splat_i32(0);
    for (int i = 0; i < VECTOR_BYTES; i++)
        a[i] = draw_byte() * 180 / 255, b[i] = draw_byte() * 180 / 255 - 90, negated[i] = -b[i];
    for (int step = 0; step < 9; step++)
        sums = partial_dot_u8_i8(sums, load_i32(a), step < 5 ? load_i32(b) : load_i32(negated));
    for (int lane = 0; lane < LANES_I32; lane++) {
        int32_t dot = -7;
        for (int i = 4 * lane; i < 4 * lane + 4; i++) dot += a[i] * b[i];
        CHECK(add_partial_dots(splat_i32(-7), sums)[lane] == dot);
    }
}

#define DEFINE_GENERIC_CHECK(name, type) static void name(void) { \
    enum { lanes = VECTOR_BYTES / sizeof(type) }; \
    type a[64 / sizeof(type)], out[lanes], largest[lanes], sum = 0, *like = a; \
    int count = draw_word() % (lanes + 1); \
    vector_f32 total; \
    for (int i = 0; i < (int)(64 / sizeof(type)); i++) a[i] = draw_small(); \
    for (int i = 0; i < lanes; i++) out[i] = 99, sum += i < count ? a[i] : 0; \
    CHECK(reduce_add(like, load_first(like, count, 0)) == sum); \
    splat_into(like, &total, 5); \
    add_scaled_into(like, &total, 2, like); \
    store_first(out + 0, total, count); \
    for (int i = 0; i < lanes; i++) CHECK(out[i] == (i < count ? 5 + 2 * a[i] : 99)); \
    a[1] = NAN; \
    splat_into(like, &total, 1); \
    max_scaled_into(like, &total, 2, like); \
    store_from(largest + 0, &total); \
    for (int i = 0; i < lanes; i++) \
        CHECK(i == 1 ? isnan(largest[i]) : largest[i] == (2 * a[i] > 1 ? 2 * a[i] : 1)); \
}
DEFINE_GENERIC_CHECK(check_generic_f32, float)
DEFINE_GENERIC_CHECK(check_generic_f64, double)

int main(void) {
    for (int trial = 0; trial < 1000; trial++) {
        check_f32(), check_f64(), check_integers(), check_generic_f32(), check_generic_f64();
        check_partial_dots();
        CHECK(count_trailing_zeros((uint64_t)3 << trial % 64) == trial % 64);
    }
    printf("%d failed checks with %d-byte vectors\n", failure_count, VECTOR_BYTES);
    return failure_count != 0;
}
