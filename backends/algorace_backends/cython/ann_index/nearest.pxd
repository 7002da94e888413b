# The nearest points so far: a four-way heap in one row of the result, with the farthest on top.
# A short row is kept sorted instead, which is also a heap, and faster to keep.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

cdef enum:
    SHORT_ROW = 32


cdef inline void clear_results(int64_t* ids, double* distances, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        ids[i], distances[i] = -1, INFINITY


cdef inline void _sift_down(
    int64_t* ids, double* distances, Py_ssize_t size, int64_t point, double distance
) noexcept nogil:
    cdef Py_ssize_t position = 0, child = 1, left, right
    while child < size:
        if child + 3 < size:
            left = child + (distances[child + 1] > distances[child])
            right = child + 2 + (distances[child + 3] > distances[child + 2])
            child = left + (right - left & -<Py_ssize_t>(
                max(distances[child + 2], distances[child + 3])
                > max(distances[child], distances[child + 1])
            ))
        else:
            for right in range(child + 1, size):
                child = right if distances[right] > distances[child] else child
        if distances[child] <= distance:
            break
        ids[position], distances[position] = ids[child], distances[child]
        position, child = child, 4 * child + 1
    ids[position], distances[position] = point, distance


cdef inline void insert_result(
    int64_t* ids, double* distances, Py_ssize_t k, int64_t point, double distance
) noexcept nogil:
    cdef Py_ssize_t position = 0
    if not distance < distances[0]:
        return
    if k > SHORT_ROW:
        _sift_down(ids, distances, k, point, distance)
        return
    while position + 1 < k and distances[position + 1] > distance:
        ids[position], distances[position] = ids[position + 1], distances[position + 1]
        position += 1
    ids[position], distances[position] = point, distance


cdef inline void sort_results(int64_t* ids, double* distances, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t last
    cdef int64_t point
    cdef double distance
    if k <= SHORT_ROW:
        for last in range((k + 1) // 2, k):
            ids[last], ids[k - 1 - last] = ids[k - 1 - last], ids[last]
            distances[last], distances[k - 1 - last] = distances[k - 1 - last], distances[last]
        return
    for last in range(k - 1, 0, -1):
        point, distance = ids[last], distances[last]
        ids[last], distances[last] = ids[0], distances[0]
        _sift_down(ids, distances, last, point, distance)


cdef inline void finalize_results(
    int64_t* ids, double* distances, Py_ssize_t k, bint unit
) noexcept nogil:
    """Between unit vectors, half the squared distance is one less the cosine."""
    cdef Py_ssize_t i
    sort_results(ids, distances, k)
    for i in range(k if unit else 0):
        distances[i] *= distances[i] * 0.5
