"""Collecting the keys of low rank. Ranks are vectorised, and the few that pass probe a table."""

from libc.stdint cimport int64_t, uint32_t, uint64_t

from algorace_backends.cython.sketch.hashing cimport mix
from algorace_backends.cython.simd.compiler cimport noinline_void

cdef enum:
    BLOCK = 512


cdef noinline_void _rank(
    const uint64_t* keys, const double* sizes, Py_ssize_t count, uint64_t salt, double* ranks
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        ranks[i] = <double>(<int64_t>(mix(keys[i], salt) >> 11) + 1) / (1LL << 53) / sizes[i]


def collect(
    const uint64_t[::1] keys, const double[::1] weights, uint64_t salt, double threshold,
    uint64_t[::1] found, double[::1] largest,
):
    cdef double ranks[BLOCK]
    cdef double ones[BLOCK]
    cdef uint32_t passed[BLOCK]
    cdef const double* sizes = ones
    cdef uint64_t mask = found.shape[0] - 1, key, slot
    cdef Py_ssize_t capacity = found.shape[0] // 2, start = 0, read, count, i
    cdef double size
    with nogil:
        for i in range(BLOCK):
            ones[i] = 1
        while capacity and start < keys.shape[0]:
            read = min(<Py_ssize_t>BLOCK, keys.shape[0] - start)
            if weights.shape[0]:
                sizes = &weights[start]
            _rank(&keys[start], sizes, read, salt, ranks)
            count = 0
            for i in range(read):
                passed[count] = i
                count += ranks[i] <= threshold
            for i in range(count):
                key, size = keys[start + passed[i]], sizes[passed[i]]
                if size > 0:
                    slot = mix(key, salt) & mask
                    while largest[slot] and found[slot] != key:
                        slot = slot + 1 & mask
                    capacity -= largest[slot] == 0
                    found[slot], largest[slot] = key, max(size, largest[slot])
                    if not capacity:
                        read = passed[i] + 1
                        break
            start += read
    return start
