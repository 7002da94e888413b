"""The compiled version of `algorace_problems.sketch.hashing`."""

from libc.stdint cimport uint64_t


cdef inline uint64_t mix(uint64_t key, uint64_t salt) noexcept nogil:
    cdef uint64_t word = key ^ salt
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9ULL
    word = (word ^ word >> 27) * 0x94D049BB133111EBULL
    return word ^ word >> 31
