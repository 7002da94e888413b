"""Counter tables. Hashing a block of keys apart from counting it lets the hash be vectorised."""

from libc.stdint cimport int64_t, uint32_t, uint64_t

from algorace_backends.cython.simd.compiler cimport noinline_void

import numpy as np

from algorace_backends.cython.sketch import hot_keys

cdef enum:
    BLOCK = 1024
    SORTED = 256


cdef inline int64_t _compute_remainder(
    uint64_t value, double quotient, uint64_t modulus
) noexcept nogil:
    """Vectors cannot divide. A quotient in floats is off by at most one, and `value` may wrap."""
    cdef int64_t rest = value - <uint64_t><int64_t>quotient * modulus
    rest += modulus if rest < 0 else 0
    return rest - (modulus if rest >= <int64_t>modulus else 0)


cdef noinline_void _hash_columns(
    const uint64_t* keys, Py_ssize_t count, const uint64_t* words, uint64_t prime,
    uint32_t width, uint32_t* out,
) noexcept nogil:
    cdef uint64_t a = words[0], b = words[1], c = words[2]
    cdef int64_t low, high, hashed
    cdef double per_low, offset, per_high, per_column
    cdef Py_ssize_t i
    if prime:
        per_low, offset, per_high = <double>a / prime, <double>b / prime, <double>c / prime
        per_column = 1.0 / width
        for i in range(count):
            low, high = <uint32_t>keys[i], keys[i] >> 32
            hashed = _compute_remainder(
                a * low + b + c * high, per_low * low + offset + per_high * high, prime
            )
            out[i] = _compute_remainder(hashed, hashed * per_column, width)
    else:
        for i in range(count):
            out[i] = (((a + (keys[i] >> 32)) * (b + <uint32_t>keys[i]) + c) >> 32) * width >> 32


def add(
    int64_t[:, ::1] table, const uint64_t[:, ::1] hashes, uint64_t prime,
    const uint64_t[::1] keys, const int64_t[::1] weights,
):
    cdef uint32_t columns[BLOCK]
    cdef Py_ssize_t start = 0, count, row, i
    cdef int64_t* counters
    with nogil:
        while start < keys.shape[0]:
            count = min(<Py_ssize_t>BLOCK, keys.shape[0] - start)
            for row in range(table.shape[0]):
                _hash_columns(&keys[start], count, &hashes[row, 0], prime, table.shape[1], columns)
                counters = &table[row, 0]
                if weights.shape[0]:
                    for i in range(count):
                        counters[columns[i]] += weights[start + i]
                else:
                    for i in range(count):
                        counters[columns[i]] += 1
            start += count


def query_minimum(
    const int64_t[:, ::1] table, const uint64_t[:, ::1] hashes, uint64_t prime,
    const uint64_t[::1] keys, int64_t[::1] out,
):
    cdef uint32_t columns[BLOCK]
    cdef Py_ssize_t start = 0, count, row, i
    cdef const int64_t* counters
    cdef int64_t* smallest
    with nogil:
        while start < keys.shape[0]:
            count = min(<Py_ssize_t>BLOCK, keys.shape[0] - start)
            smallest = &out[start]
            for row in range(table.shape[0]):
                _hash_columns(&keys[start], count, &hashes[row, 0], prime, table.shape[1], columns)
                counters = &table[row, 0]
                if row == 0:
                    for i in range(count):
                        smallest[i] = counters[columns[i]]
                else:
                    for i in range(count):
                        smallest[i] = min(smallest[i], counters[columns[i]])
            start += count


cdef noinline_void _compare_exchange(int64_t* low, int64_t* high, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        low[i], high[i] = min(low[i], high[i]), max(low[i], high[i])


def query_median(
    const int64_t[:, ::1] table, const uint64_t[:, ::1] hashes, uint64_t prime,
    const uint64_t[::1] keys, const int64_t[:, ::1] network, int64_t[:, ::1] out,
):
    cdef uint32_t columns[SORTED]
    cdef Py_ssize_t depth = table.shape[0], start = 0, count, row, step, i
    cdef int64_t[:, ::1] values = np.empty((depth, SORTED), np.int64)
    with nogil:
        while start < keys.shape[0]:
            count = min(<Py_ssize_t>SORTED, keys.shape[0] - start)
            for row in range(depth):
                _hash_columns(&keys[start], count, &hashes[row, 0], prime, table.shape[1], columns)
                for i in range(count):
                    values[row, i] = table[row, columns[i]]
            for step in range(network.shape[0]):
                _compare_exchange(&values[network[step, 0], 0], &values[network[step, 1], 0], count)
            for i in range(count):
                out[start + i, 0] = values[(depth - 1) // 2, i]
                out[start + i, 1] = values[depth // 2, i]
            start += count
