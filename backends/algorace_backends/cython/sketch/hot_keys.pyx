"""Summing frequent keys in a small table. No branch depends on a key, so none is mispredicted."""

from libc.stdint cimport int64_t, uint64_t

from algorace_backends.cython.simd.compiler cimport noinline_void, prefetch
from algorace_backends.cython.simd.target cimport VECTOR_BYTES as BYTES

VECTOR_BYTES = BYTES

cdef enum:
    # The processor's own prefetcher loses track of a stream among the random reads of slots.
    PREFETCH_DISTANCE = 256


cdef noinline_void _sum_magnitudes(
    const int64_t* weights, Py_ssize_t count, int64_t* out
) noexcept nogil:
    cdef int64_t low = 0, high = 0, signs = 0
    cdef uint64_t size
    cdef Py_ssize_t i
    for i in range(count):
        size = -<uint64_t>weights[i] if weights[i] < 0 else <uint64_t>weights[i]
        low += size & 0xFFFFFFFFULL
        high += size >> 32
        signs |= weights[i]
    out[0], out[1], out[2] = low, high, signs


def sum_magnitudes(const int64_t[::1] weights):
    cdef int64_t out[3]
    with nogil:
        _sum_magnitudes(&weights[0], weights.shape[0], out)
    return out[0], out[1], out[2] < 0


cdef inline int64_t* _get_slot(int64_t* slots, int shift, int64_t key) noexcept nogil:
    return slots + 2 * (<uint64_t>key * 0x9E3779B97F4A7C15ULL >> shift)


def select_hot_keys(int64_t[:, ::1] slots, int shift, const int64_t[::1] keys):
    cdef Py_ssize_t hit_count = 0, i
    cdef int64_t key, same, is_empty
    cdef int64_t* slot
    with nogil:
        for i in range(keys.shape[0]):
            key = keys[i]
            slot = _get_slot(&slots[0, 0], shift, key)
            same, is_empty = slot[0] == key, slot[1] == 0
            slot[0] ^= (slot[0] ^ key) & -is_empty
            slot[1] += 2 * (same | is_empty) - 1
            hit_count += same
    return hit_count


def accumulate_hot_keys(
    int64_t[:, ::1] slots, int shift, const int64_t[::1] keys, const int64_t[::1] weights,
    int64_t[:, ::1] rest,
):
    cdef Py_ssize_t left = 0, i
    cdef int64_t key, weight, same
    cdef int64_t* slot
    cdef int64_t* other_keys = &rest[0, 0]
    cdef int64_t* other_weights = &rest[rest.shape[0] - 1, 0]
    with nogil:
        if weights.shape[0]:
            for i in range(keys.shape[0]):
                prefetch(&keys[i + PREFETCH_DISTANCE])
                prefetch(&weights[i + PREFETCH_DISTANCE])
                key, weight = keys[i], weights[i]
                slot = _get_slot(&slots[0, 0], shift, key)
                same = slot[0] == key
                slot[1] += weight & -same
                other_keys[left], other_weights[left] = key, weight
                left += 1 - same
        else:
            for i in range(keys.shape[0]):
                prefetch(&keys[i + PREFETCH_DISTANCE])
                key = keys[i]
                slot = _get_slot(&slots[0, 0], shift, key)
                same = slot[0] == key
                slot[1] += same
                other_keys[left] = key
                left += 1 - same
    return left
