"""MinHash. Vectors run along the signature of a small set, and the members of a large one."""

from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from algorace_backends.cython.sketch.hashing cimport mix
from algorace_backends.cython.simd.compiler cimport inlined_void, noinline_void

import numpy as np

cdef enum:
    GROUP = 8
    LANES = 16

cdef struct EmptyBins:
    # The bins that no member hashes to, packed contiguously.
    uint32_t* positions
    uint32_t* a
    uint32_t* b
    uint32_t* filled

ctypedef fused member_t:
    int32_t
    int64_t


cdef inline uint32_t _mark_densified(uint32_t smallest) noexcept nogil:
    return smallest >> 1 | 0x80000000U


cdef inline inlined_void _fill_all(
    uint32_t* signature, const uint32_t* a, const uint32_t* b, Py_ssize_t length,
    const uint32_t* values, Py_ssize_t count,
) noexcept nogil:
    cdef uint32_t group[GROUP]
    cdef uint32_t smallest
    cdef Py_ssize_t first, i, j
    memset(signature, 0xFF, length * sizeof(uint32_t))
    for first from 0 <= first < count by GROUP:
        # A repeated member changes no minimum, so it can fill the last group.
        for i in range(GROUP):
            group[i] = values[min(first + i, count - 1)]
        for j in range(length):
            smallest = UINT32_MAX
            for i in range(GROUP):
                smallest = min(smallest, a[j] * group[i] + b[j])
            signature[j] = min(signature[j], _mark_densified(smallest))


cdef inline inlined_void _fill_empty_bins(
    uint32_t* signature, const uint32_t* a, const uint32_t* b, Py_ssize_t length,
    const uint32_t* values, Py_ssize_t count, EmptyBins empty_bins,
) noexcept nogil:
    cdef uint32_t smallest
    cdef Py_ssize_t found = 0, slot, i, j
    for j in range(length):
        empty_bins.positions[found] = j
        found += signature[j] == UINT32_MAX
    for slot in range(found):
        empty_bins.a[slot] = a[empty_bins.positions[slot]]
        empty_bins.b[slot] = b[empty_bins.positions[slot]]
    if found >= LANES:
        _fill_all(
            empty_bins.filled, empty_bins.a, empty_bins.b, (found + LANES - 1) & -LANES, values,
            count,
        )
    else:
        for slot in range(found):
            smallest = UINT32_MAX
            for i in range(count):
                smallest = min(smallest, empty_bins.a[slot] * values[i] + empty_bins.b[slot])
            empty_bins.filled[slot] = _mark_densified(smallest)
    for slot in range(found):
        signature[empty_bins.positions[slot]] = empty_bins.filled[slot]


cdef noinline_void _compute_signature(
    const member_t* members, Py_ssize_t count, uint64_t salt, const uint32_t* a, const uint32_t* b,
    uint32_t* signature, uint32_t length, uint32_t* values, uint32_t* positions,
    EmptyBins empty_bins,
) noexcept nogil:
    cdef uint64_t word
    cdef Py_ssize_t i
    cdef bint small = 3 * count < 2 * length
    for i in range(count):
        word = mix(members[i], salt)
        values[i], positions[i] = word >> 32, <uint32_t>word
    # In a loop of its own, GCC sees that this product has halves of words for factors.
    for i in range(count):
        positions[i] = <uint64_t>positions[i] * length >> 32
    _fill_all(signature, a, b, length, values, count if small else 0)
    for i in range(count):
        signature[positions[i]] = min(signature[positions[i]], <uint32_t>(values[i] >> 1))
    if not small:
        _fill_empty_bins(signature, a, b, length, values, count, empty_bins)


def compute_signatures(
    const int64_t[::1] starts, const member_t[::1] members, uint64_t salt,
    const uint32_t[:, ::1] hashes, uint32_t[:, ::1] out,
):
    cdef Py_ssize_t largest = 1, row
    for row in range(out.shape[0]):
        largest = max(largest, starts[row + 1] - starts[row])
    cdef uint32_t[:, ::1] scratch = np.empty((2, largest), np.uint32)
    cdef uint32_t[:, ::1] bin_buffer = np.zeros((4, out.shape[1] + LANES), np.uint32)
    cdef EmptyBins empty_bins = EmptyBins(
        &bin_buffer[0, 0], &bin_buffer[1, 0], &bin_buffer[2, 0], &bin_buffer[3, 0]
    )
    with nogil:
        for row in range(out.shape[0]):
            _compute_signature(
                &members[starts[row]], starts[row + 1] - starts[row], salt, &hashes[0, 0],
                &hashes[1, 0], &out[row, 0], out.shape[1], &scratch[0, 0], &scratch[1, 0],
                empty_bins,
            )


cdef noinline_void _compute_agreement(
    const uint32_t* signatures, Py_ssize_t length, const int64_t* pairs, Py_ssize_t count,
    double* out,
) noexcept nogil:
    cdef const uint32_t* first
    cdef const uint32_t* second
    cdef uint32_t equal
    cdef Py_ssize_t pair, j
    for pair in range(count):
        first = signatures + pairs[2 * pair] * length
        second = signatures + pairs[2 * pair + 1] * length
        equal = 0
        for j in range(length):
            equal += first[j] == second[j]
        out[pair] = <double>equal / length


def compute_agreement(
    const uint32_t[:, ::1] signatures, const int64_t[:, ::1] pairs, double[::1] out
):
    with nogil:
        _compute_agreement(
            &signatures[0, 0], signatures.shape[1], &pairs[0, 0], pairs.shape[0], &out[0]
        )
