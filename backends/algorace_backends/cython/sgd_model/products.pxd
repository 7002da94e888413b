# A row's product with the weights, and its addition to them. Dense rows have no `columns`.

from cython cimport floating
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint64_t

from algorace_backends.cython.simd.compiler cimport inlined_double, inlined_void, prefetch
from algorace_backends.cython.simd.floats cimport (
    get_lane, load_as_f64, load_f64, make_f64x2, reduce_add_f64, reduce_add_f64x2, splat_f64,
    store_f64, vector_f64x2,
)
from algorace_backends.cython.simd.target cimport LANES_F64, LINE_VECTORS, vector_f64

ctypedef fused index:
    int32_t
    int64_t

cdef enum:
    PREFETCH_DISTANCE = 64
    CACHED_WEIGHTS = 1 << 18
    STREAM_AHEAD = 512
    SHORT_ROW = 40
    LINE = LINE_VECTORS * LANES_F64


cdef inline inlined_void prefetch_row(
    const index* columns, const floating* values, int64_t start
) noexcept nogil:
    """A later short row. This takes fewer instructions than fetching as the product goes."""
    cdef int64_t k
    for k in range(0, SHORT_ROW, 16):
        prefetch(columns + start + STREAM_AHEAD + k)
    for k in range(0, SHORT_ROW, 8):
        prefetch(values + start + STREAM_AHEAD + k)


cdef inline inlined_double _sparse_dot(
    const index* columns, const floating* values, int64_t k, int64_t stop, int64_t total,
    const double* weights, uint64_t size, bint fetched,
) noexcept nogil:
    cdef int64_t later
    cdef double product
    cdef vector_f64x2 sums = make_f64x2(0, 0)
    cdef uint64_t a, b, c, d
    if not fetched and size > CACHED_WEIGHTS:
        for later in range(k + PREFETCH_DISTANCE, min(stop + PREFETCH_DISTANCE, total)):
            prefetch(weights + columns[later])
    while k + 3 < stop:
        a, b, c, d = columns[k], columns[k + 1], columns[k + 2], columns[k + 3]
        if a >= size or b >= size or c >= size or d >= size:
            return NAN
        if not fetched:
            prefetch(values + k + STREAM_AHEAD)
            prefetch(columns + k + STREAM_AHEAD)
        sums += (
            make_f64x2(weights[a], weights[b]) * make_f64x2(values[k], values[k + 1])
            + make_f64x2(weights[c], weights[d]) * make_f64x2(values[k + 2], values[k + 3])
        )
        k += 4
    product = 0
    while k < stop:
        a = columns[k]
        if a >= size:
            return NAN
        product += weights[a] * values[k]
        k += 1
    return product + reduce_add_f64x2(sums)


cdef inline inlined_void _add_line(
    vector_f64* sums, const floating* values, const double* weights
) noexcept nogil:
    """A cache line of weights. Only the last addition waits for the line before."""
    cdef vector_f64 products = load_as_f64(values) * load_f64(weights)
    cdef int64_t k
    prefetch(values + STREAM_AHEAD)
    for k from LANES_F64 <= k < LINE by LANES_F64:
        products += load_as_f64(values + k) * load_f64(weights + k)
    sums[0] += products


cdef inline inlined_double dot(
    const index* columns, const floating* values, int64_t start, int64_t stop, int64_t total,
    const double* weights, int64_t size, bint fetched,
) noexcept nogil:
    """NaN if a column is out of range."""
    if columns:
        return _sparse_dot(columns, values, start, stop, total, weights, size, fetched)
    cdef vector_f64 sums = splat_f64(0)
    cdef double rest = 0
    cdef int64_t k, vector_end = size & -LINE
    for k from 0 <= k < vector_end by LINE:
        _add_line(&sums, values + start + k, weights + k)
    for k in range(size & (LINE - 1)):
        rest += values[start + vector_end + k] * weights[vector_end + k]
    return rest + reduce_add_f64(sums) if vector_end else rest


cdef inline inlined_void dot_four_rows(
    const floating* values, int64_t row_stride, const double* weights, int64_t size, double* out
) noexcept nogil:
    """Four dense rows, far apart, so that memory serves four streams at once."""
    cdef vector_f64 sums[4]
    cdef double remainders[4]
    cdef int64_t r, k, stride = row_stride * size, vector_end = size & -LINE
    for r in range(4):
        sums[r], remainders[r] = splat_f64(0), 0
    for k from 0 <= k < vector_end by LINE:
        for r in range(4):
            _add_line(&sums[r], values + r * stride + k, weights + k)
    # The rows share this loop, or GCC would not unroll the next and the sums would leave registers.
    for k in range(vector_end, size):
        for r in range(4):
            remainders[r] += values[r * stride + k] * weights[k]
    for r in range(4):
        out[r * row_stride] = (
            remainders[r] + reduce_add_f64(sums[r]) if vector_end else remainders[r]
        )


cdef inline inlined_void add_row(
    const index* columns, const floating* values, int64_t k, int64_t stop, double* weights,
    double factor,
) noexcept nogil:
    cdef int64_t a, b, c, d, j, vector_end = (stop - k) & -LANES_F64
    cdef vector_f64 moves
    cdef vector_f64x2 moved
    if columns:
        while k + 3 < stop:
            a, b, c, d = columns[k], columns[k + 1], columns[k + 2], columns[k + 3]
            # A pair that repeats a column would lose one of its moves.
            if a == b or c == d:
                break
            moved = make_f64x2(weights[a], weights[b])
            moved += factor * make_f64x2(values[k], values[k + 1])
            weights[a], weights[b] = get_lane(moved, 0), get_lane(moved, 1)
            moved = make_f64x2(weights[c], weights[d])
            moved += factor * make_f64x2(values[k + 2], values[k + 3])
            weights[c], weights[d] = get_lane(moved, 0), get_lane(moved, 1)
            k += 4
        while k < stop:
            weights[columns[k]] += factor * values[k]
            k += 1
        return
    for j from 0 <= j < vector_end by LANES_F64:
        moves = splat_f64(factor) * load_as_f64(values + k + j)
        store_f64(weights + j, load_f64(weights + j) + moves)
    for j in range((stop - k) & (LANES_F64 - 1)):
        weights[vector_end + j] += factor * values[k + vector_end + j]
