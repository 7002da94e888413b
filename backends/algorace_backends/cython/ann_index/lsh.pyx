"""Hashing, and ranking the points that share a bucket with a query."""

cimport cython

import numpy as np

from libc.math cimport floor
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from algorace_backends.cython.ann_index.nearest cimport insert_result, sort_results
from algorace_backends.cython.ann_index.space cimport (
    Vectors, compute_code_distances, compute_distance, compute_radius, expand_row, get_query_row,
    may_be_nearer, prefetch_code, view_vectors,
)
from algorace_backends.cython.simd.compiler cimport noinline_void
from algorace_backends.cython.simd.floats cimport load_f64, multiply_add, splat_f64, store_f64
from algorace_backends.cython.simd.target cimport LANES_F64, vector_f64

from algorace_backends.cython.ann_index.codes import make_space
from algorace_backends.cython.sketch import minhash
from algorace_backends.drivers.ann_index.lsh import MAX_CELL

cdef enum:
    ROWS = 4
    PREFETCH_DISTANCE = 8


def compare(
    coded, Py_ssize_t start, const int64_t[::1] coordinates, const double[::1] thresholds,
    int64_t[:, ::1] out,
):
    cdef Vectors vectors = view_vectors(coded)
    cdef double[::1] values = np.empty(vectors.dimensions)
    cdef Py_ssize_t row, i
    with nogil:
        for row in range(out.shape[0]):
            expand_row(&vectors, start + row, &values[0])
            for i in range(out.shape[1]):
                out[row, i] = values[coordinates[i]] > thresholds[i]


cdef noinline_void _multiply(
    const double* rows, Py_ssize_t depth, const double* planes, Py_ssize_t width, double* out
) noexcept nogil:
    """Four rows times the planes, with two vectors of each row's product in registers."""
    cdef vector_f64 sums[2 * ROWS]
    cdef vector_f64 low, high, value
    cdef Py_ssize_t column, i, row
    for column from 0 <= column < width by 2 * LANES_F64:
        for row in range(2 * ROWS):
            sums[row] = splat_f64(0)
        for i in range(depth):
            low = load_f64(planes + i * width + column)
            high = load_f64(planes + i * width + column + LANES_F64)
            for row in range(ROWS):
                value = splat_f64(rows[row * depth + i])
                sums[2 * row] = multiply_add(value, low, sums[2 * row])
                sums[2 * row + 1] = multiply_add(value, high, sums[2 * row + 1])
        for row in range(ROWS):
            store_f64(out + row * width + column, sums[2 * row])
            store_f64(out + row * width + column + LANES_F64, sums[2 * row + 1])


cdef noinline_void _find_cells(
    const double* products, const double* offsets, Py_ssize_t count, bint signs, double farthest,
    int64_t* out,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if signs:
            out[i] = products[i] > 0
        else:
            out[i] = <int64_t>floor(min(max(products[i] + offsets[i], -farthest), farthest))


def project(
    coded, Py_ssize_t start, const double[:, ::1] planes, const double[::1] offsets, bint signs,
    int64_t[:, ::1] out,
):
    cdef Vectors vectors = view_vectors(coded)
    cdef double[:, ::1] rows = np.zeros((ROWS, vectors.dimensions))
    cdef double[:, ::1] products = np.empty((ROWS, planes.shape[1]))
    cdef double farthest = MAX_CELL
    cdef Py_ssize_t first, row, count
    with nogil:
        for first in range(0, out.shape[0], 4):
            count = min(<Py_ssize_t>ROWS, out.shape[0] - first)
            for row in range(count):
                expand_row(&vectors, start + first + row, &rows[row, 0])
            _multiply(&rows[0, 0], rows.shape[1], &planes[0, 0], planes.shape[1], &products[0, 0])
            for row in range(count):
                _find_cells(
                    &products[row, 0], &offsets[0], out.shape[1], signs, farthest,
                    &out[first + row, 0],
                )


def fold(
    const uint64_t[:, ::1] values, const uint64_t[:, ::1] words, const int64_t[::1] stops,
    uint64_t[:, ::1] keys,
):
    cdef Py_ssize_t row, table, field, i, bits = words.shape[1]
    cdef uint64_t running, key
    with nogil:
        for row in range(keys.shape[0]):
            for table in range(keys.shape[1]):
                running = key = i = 0
                for field in range(5):
                    while i < stops[field]:
                        running += values[row, table * bits + i] * words[table, i]
                        i += 1
                    key = key << 8 | running >> 56 if field < 4 else key << 32 | running >> 32
                keys[row, table] = key


@cython.final
cdef class _Buckets:
    """One thread's view of the tables, and its list of candidates."""

    cdef const uint64_t[:, ::1] keys
    cdef const int32_t[:, ::1] members
    cdef int32_t[::1] found
    cdef uint8_t[::1] seen
    cdef Py_ssize_t max_candidates
    cdef bint widen

    def __init__(self, tables):
        self.keys, self.members, self.max_candidates, self.widen = tables
        self.found = np.empty(self.max_candidates + 1, np.int32)
        self.seen = np.zeros(self.keys.shape[1], np.uint8)

    cdef Py_ssize_t take_candidates(
        self, Py_ssize_t table, uint64_t key, uint64_t free, Py_ssize_t count
    ) noexcept nogil:
        """Add the points whose keys match but for the `free` bits."""
        cdef const uint64_t* keys = &self.keys[table, 0]
        cdef Py_ssize_t size = self.keys.shape[1], position = 0, span = size, half
        cdef int32_t point
        # A store of bytes could change any field, so fields would be loaded again at every step.
        cdef const int32_t* members = &self.members[table, 0]
        cdef int32_t* found = &self.found[0]
        cdef uint8_t* seen = &self.seen[0]
        cdef Py_ssize_t max_candidates = self.max_candidates
        while span > 1:
            half = span >> 1
            position += half * (keys[position + half - 1] < key & ~free)
            span -= half
        while position < size and count < max_candidates and keys[position] | free == key | free:
            point = members[position]
            found[count] = point
            count += not seen[point]
            seen[point] = True
            position += 1
        return count

    cdef Py_ssize_t gather(self, const uint64_t* keys, Py_ssize_t k) noexcept nogil:
        cdef Py_ssize_t count = 0, table, i
        cdef uint64_t free = 0
        while True:
            for table in range(self.keys.shape[0]):
                count = self.take_candidates(table, keys[table], free, count)
            if count >= k or not self.widen:
                break
            free = free << 8 | <uint64_t>0xFFFFFFFFU
        for i in range(count):
            self.seen[self.found[i]] = False
        return count


def search(
    tables, const uint64_t[:, ::1] keys, points, queries, int64_t[:, ::1] ids,
    double[:, ::1] distances,
):
    cdef _Buckets buckets = _Buckets(tables)
    cdef Vectors point_vectors = view_vectors(points), query_vectors = view_vectors(queries)
    cdef Py_ssize_t query, count, chunk, i, point, k = ids.shape[1]
    cdef float radius
    cdef float code_distances[PREFETCH_DISTANCE]
    cdef double distance
    with nogil:
        for query in range(query_vectors.count):
            count = buckets.gather(&keys[query, 0], k)
            radius = distances[query, 0]
            for i in range(count):
                prefetch_code(
                    &point_vectors, buckets.found[min(i + 2 * PREFETCH_DISTANCE, count - 1)]
                )
                if i % PREFETCH_DISTANCE == 0:
                    chunk = min(<Py_ssize_t>PREFETCH_DISTANCE, count - i)
                    compute_code_distances(
                        &query_vectors, query, &point_vectors, &buckets.found[i], chunk,
                        code_distances
                    )
                point = buckets.found[i]
                if may_be_nearer(
                    &point_vectors, point, code_distances[i % PREFETCH_DISTANCE], radius
                ):
                    distance = compute_distance(
                        &point_vectors, point, get_query_row(&query_vectors, query)
                    )
                    insert_result(&ids[query, 0], &distances[query, 0], k, point, distance)
                    radius = compute_radius(&query_vectors, query, distances[query, 0])
            sort_results(&ids[query, 0], &distances[query, 0], k)


def search_sets(
    tables, const uint64_t[:, ::1] keys, points, queries, int64_t[:, ::1] ids, double[:, ::1] out
):
    cdef _Buckets buckets = _Buckets(tables)
    cdef const int64_t[::1] starts = points.starts, items = points.items
    cdef const int64_t[::1] query_starts = queries.starts, query_vectors = queries.items
    cdef Py_ssize_t query, i, point, a, b, shared, sizes, k = ids.shape[1]
    cdef int64_t query_item, point_item
    cdef double distance
    with nogil:
        for query in range(ids.shape[0]):
            for i in range(buckets.gather(&keys[query, 0], k)):
                point = buckets.found[i]
                a, b, shared = query_starts[query], starts[point], 0
                sizes = query_starts[query + 1] - a + starts[point + 1] - b
                while a < query_starts[query + 1] and b < starts[point + 1]:
                    query_item, point_item = query_vectors[a], items[b]
                    shared += query_item == point_item
                    a += query_item <= point_item
                    b += point_item <= query_item
                distance = 1 - <double>shared / (sizes - shared)
                insert_result(&ids[query, 0], &out[query, 0], k, point, distance)
            sort_results(&ids[query, 0], &out[query, 0], k)
