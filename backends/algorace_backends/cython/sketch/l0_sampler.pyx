"""The L0 sampler's cells. A key's terms are computed once for all the repetitions."""

from libc.stdint cimport int64_t, uint32_t, uint64_t

from algorace_backends.cython.sketch.hashing cimport mix
from algorace_backends.cython.simd.compiler cimport count_trailing_zeros, noinline_void

from algorace_backends.cython.sketch import hot_keys

cdef enum:
    BLOCK = 128
    LIMBS = 9
    CELL = 2 * LIMBS


cdef inline void _compute_terms(
    uint64_t key, int64_t weight, uint64_t salt, int64_t* out
) noexcept nogil:
    cdef uint64_t low = <uint32_t>key, high = key >> 32, fingerprint = mix(key, salt), product
    cdef uint64_t small = low * low, cross = low * high
    cdef uint64_t second = (small >> 32) + 2 * <uint64_t><uint32_t>cross
    cdef uint64_t third = (second >> 32) + 2 * (cross >> 32) + high * high
    cdef uint32_t[LIMBS] limbs = [
        1, low, high, small, second, third, third >> 32, fingerprint, fingerprint >> 32
    ]
    cdef Py_ssize_t position
    for position in range(LIMBS):
        product = <uint64_t>limbs[position] * <uint32_t>weight
        out[position] = <uint32_t>product
        out[LIMBS + position] = <int64_t>(product >> 32) + limbs[position] * (weight >> 32)


cdef noinline_void _add_to_levels(
    int64_t* cells, uint64_t salt, const uint64_t* keys, const int64_t* terms, Py_ssize_t count
) noexcept nogil:
    cdef uint64_t words[BLOCK]
    cdef int64_t sums[CELL]
    cdef int64_t* cell
    cdef Py_ssize_t i, position
    for i in range(count):
        words[i] = mix(keys[i], salt) | 1ULL << 63
    for i in range(count):
        cell = cells + CELL * count_trailing_zeros(words[i])
        # Loading all before storing any lets the compiler use vectors without an overlap test.
        for position in range(CELL):
            sums[position] = cell[position] + terms[CELL * i + position]
        for position in range(CELL):
            cell[position] = sums[position]


def add(
    int64_t[:, :, ::1] table, const uint64_t[::1] salts, uint64_t salt, const uint64_t[::1] keys,
    const int64_t[::1] weights,
):
    cdef int64_t terms[BLOCK * CELL]
    cdef int64_t weight
    cdef Py_ssize_t start = 0, count, repetition, i
    with nogil:
        while start < keys.shape[0]:
            count = min(<Py_ssize_t>BLOCK, keys.shape[0] - start)
            for i in range(count):
                weight = weights[start + i] if weights.shape[0] else 1
                _compute_terms(keys[start + i], weight, salt, &terms[CELL * i])
            for repetition in range(table.shape[0]):
                _add_to_levels(
                    &table[repetition, 0, 0], salts[repetition], &keys[start], terms, count
                )
            start += count
