from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t

from algorace_backends.cython.simd.compiler cimport prefetch

ctypedef fused number:
    uint8_t
    float
    double


cdef struct Vectors:
    # A `QuantizedVectors`, as pointers. They hold for as long as it lives.
    const char* rows
    double* scales
    uint8_t* codes
    int32_t* leads
    int32_t* terms
    float* errors
    float* steps  # NULL unless the codes are scaled.
    float* norms
    const double* grid
    Py_ssize_t count, dimensions, width, itemsize
    double step, noise_radius
    bint l1, unit, folded


cdef void* get_address(array) except? NULL
cdef Vectors view_vectors(coded) except *
cdef void expand_row(const Vectors* vectors, Py_ssize_t row, double* out) noexcept nogil
cdef double compute_distance(
    const Vectors* points, Py_ssize_t row, const double* values
) noexcept nogil
cdef void refine_distances(
    const Vectors* points, const double* values, const int32_t* others, Py_ssize_t count,
    float refine_threshold, float* differences,
) noexcept nogil
cdef void widen_code(const Vectors* source, Py_ssize_t row, uint8_t* widened) noexcept nogil
cdef void compute_search_distances(
    const Vectors* source, Py_ssize_t row, const uint8_t* widened, const Vectors* points,
    const int32_t* others, Py_ssize_t count, float* differences,
) noexcept nogil
cdef void compute_code_distances(
    const Vectors* source, Py_ssize_t row, const Vectors* points, const int32_t* others,
    Py_ssize_t count, float* differences,
) noexcept nogil


cdef inline const double* get_query_row(const Vectors* queries, Py_ssize_t query) noexcept nogil:
    return <const double*>queries.rows + query * queries.dimensions


cdef inline float compute_radius(
    const Vectors* queries, Py_ssize_t query, double kth_distance
) noexcept nogil:
    """The maximum distance between the codes of the query and a nearer point, less its error."""
    # The last term keeps a tiny radius from rounding to zero.
    cdef double steps = kth_distance / queries.step + queries.errors[query]
    return steps * (1 + 1e-5) + 1e-6 * (kth_distance > 0)


cdef inline bint may_be_nearer(
    const Vectors* points, Py_ssize_t row, float difference, float radius
) noexcept nogil:
    cdef float limit = radius + points.errors[row]
    cdef float bound = limit if points.l1 else limit * limit
    # Far off a fine grid, both sides overflow, and then nothing is ruled out.
    return difference < bound or bound == INFINITY


cdef inline void prefetch_row(const Vectors* points, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t size = points.dimensions * points.itemsize, line
    prefetch(points.scales + row)
    for line in range(min(size + 63 >> 6, 16)):
        prefetch(points.rows + row * size + 64 * line)


cdef inline void prefetch_code(const Vectors* points, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t line
    prefetch(points.terms + row)
    for line in range(min(points.width >> 6, 8)):
        prefetch(points.codes + row * points.width + 64 * line)
