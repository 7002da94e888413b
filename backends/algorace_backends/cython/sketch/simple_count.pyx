"""Simple-count. One hash gives 64 signs, and vectors run along a block of keys."""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memset

from algorace_backends.cython.sketch.hashing cimport mix
from algorace_backends.cython.simd.compiler cimport noinline_void

from algorace_backends.cython.sketch import hot_keys

cdef enum:
    BLOCK = 1024
    LANES = 32
    NIBBLE_COUNTER_KEYS = 15 * LANES
    BYTE_COUNTER_KEYS = 17 * NIBBLE_COUNTER_KEYS


cdef noinline_void _hash(
    const uint64_t* keys, Py_ssize_t count, uint64_t salt, uint64_t* words
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        words[i] = mix(keys[i], salt)


cdef noinline_void _add_ones(
    int64_t* sums, uint64_t salt, const uint64_t* keys, Py_ssize_t count
) noexcept nogil:
    """Count set bits 16 at a time in the nibbles of a word, then 8 at a time in its bytes.

    A nibble holds the count of 15 keys, a byte that of 17 such counts, and 16 bits all lanes'.
    """
    cdef uint64_t words[NIBBLE_COUNTER_KEYS]
    cdef uint64_t byte_counts[8][LANES]
    cdef uint64_t counts
    cdef Py_ssize_t start = 0, size, i, bit, lane
    memset(byte_counts, 0, sizeof(byte_counts))
    while start < count:
        size = min(<Py_ssize_t>NIBBLE_COUNTER_KEYS, count - start)
        _hash(keys + start, size, salt, words)
        for i in range(size, NIBBLE_COUNTER_KEYS):
            words[i] = 0
        for lane in range(LANES):
            for bit in range(4):
                counts = 0
                for i in range(15):
                    counts += words[i * LANES + lane] >> bit & 0x1111111111111111ULL
                byte_counts[bit][lane] += counts & 0x0F0F0F0F0F0F0F0FULL
                byte_counts[bit + 4][lane] += counts >> 4 & 0x0F0F0F0F0F0F0F0FULL
        start += size
    for bit in range(16):
        counts = 0
        for lane in range(LANES):
            counts += byte_counts[bit & 7][lane] >> (bit & 8) & 0x00FF00FF00FF00FFULL
        for i in range(4):
            sums[bit + 16 * i] += count - 2 * <int64_t>(counts >> 16 * i & 0xFFFF)


cdef noinline_void _add_weights(
    int64_t* sums, const uint64_t* words, const int64_t* weights, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i, bit
    cdef int64_t total = 0, negative
    for i in range(count):
        total += weights[i]
    for bit in range(64):
        negative = 0
        for i in range(count):
            negative += weights[i] & -<int64_t>(words[i] >> bit & 1)
        sums[bit] += total - 2 * negative


def add(
    int64_t[:, ::1] table, const uint64_t[::1] salts, const uint64_t[::1] keys,
    const int64_t[::1] weights,
):
    cdef uint64_t words[BLOCK]
    cdef Py_ssize_t start = 0, step = BLOCK if weights.shape[0] else BYTE_COUNTER_KEYS, count, row
    with nogil:
        while start < keys.shape[0]:
            count = min(step, keys.shape[0] - start)
            for row in range(table.shape[0]):
                if weights.shape[0]:
                    _hash(&keys[start], count, salts[row], words)
                    _add_weights(&table[row, 0], words, &weights[start], count)
                else:
                    _add_ones(&table[row, 0], salts[row], &keys[start], count)
            start += count


def correlate(
    const int64_t[:, ::1] table, const uint64_t[::1] salts, const uint64_t[::1] keys,
    int64_t[::1] out,
):
    """Each byte of a hash looks up the signed sum of its eight accumulators."""
    cdef int64_t sums[8][256]
    cdef uint64_t words[BLOCK]
    cdef Py_ssize_t start, count, row, byte, bit, lower, i
    # Loading bytes beats shifting them out, on the little-endian machines that we support.
    cdef const uint8_t* hashed = <uint8_t*>words
    cdef int64_t value, total
    with nogil:
        for row in range(table.shape[0]):
            for byte in range(8):
                sums[byte][0] = 0
                for bit in range(8):
                    value = table[row, 8 * byte + bit]
                    for lower in range(1 << bit):
                        sums[byte][lower + (1 << bit)] = sums[byte][lower] - value
                        sums[byte][lower] += value
            start = 0
            while start < keys.shape[0]:
                count = min(<Py_ssize_t>BLOCK, keys.shape[0] - start)
                _hash(&keys[start], count, salts[row], words)
                for i in range(count):
                    total = 0
                    for byte in range(8):
                        total += sums[byte][hashed[8 * i + byte]]
                    out[start + i] += total
                start += count
