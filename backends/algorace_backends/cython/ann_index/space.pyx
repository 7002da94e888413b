"""Distances, between vectors and between codes. The driver's `codes` module explains them."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport fabs, sqrt

from algorace_backends.cython.simd.compiler cimport inlined_void, noinline_void
from algorace_backends.cython.simd.floats cimport (
    absolute, keep_last, load_as_f64, load_f64, reduce_add_f64, splat_f64,
)
from algorace_backends.cython.simd.integers cimport (
    HAS_BYTE_DOT, center_u8, dot_i16, dot_u8_i8, even_u8, load_i32, minimum_u8, odd_u8,
    reduce_add_i32, splat_i32, store_i32, sum_u8,
)
from algorace_backends.cython.simd.target cimport LANES_F64, VECTOR_BYTES, vector_f64, vector_i32

from algorace_backends.drivers.ann_index.codes import PREFETCH_DISTANCE

cdef Py_ssize_t _prefetch_distance = PREFETCH_DISTANCE


cdef void* get_address(array) except? NULL:
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE)
    cdef void* start = buffer.buf
    PyBuffer_Release(&buffer)
    return start


cdef Vectors view_vectors(coded) except *:
    rows_u8, rows_f32, rows_f64, scales, codes, leads, terms, errors, sizes, grid = coded[:10]
    dimensions, step, noise_radius, l1, unit, folded = coded[10:]
    rows = rows_u8 if len(rows_u8) else rows_f32 if len(rows_f32) else rows_f64
    cdef float* steps = NULL
    cdef float* norms = NULL
    if len(sizes):
        steps = <float*>get_address(sizes)
        norms = steps + <Py_ssize_t>sizes.shape[1]
    return Vectors(
        <const char*>get_address(rows), <double*>get_address(scales), <uint8_t*>get_address(codes),
        <int32_t*>get_address(leads), <int32_t*>get_address(terms), <float*>get_address(errors),
        steps, norms, <const double*>get_address(grid), len(rows), dimensions, codes.shape[1],
        rows.itemsize, step, noise_radius, l1, unit, folded,
    )


cdef noinline_void _expand_row(const Vectors* vectors, Py_ssize_t row, double* out) noexcept nogil:
    cdef Py_ssize_t i, count = vectors.dimensions, first = row * count
    cdef double scale = vectors.scales[row]
    if vectors.itemsize == 1:
        for i in range(count):
            out[i] = (<const uint8_t*>vectors.rows)[first + i] * scale
    elif vectors.itemsize == 4:
        for i in range(count):
            out[i] = (<const float*>vectors.rows)[first + i] * scale
    else:
        for i in range(count):
            out[i] = (<const double*>vectors.rows)[first + i] * scale


cdef void expand_row(const Vectors* vectors, Py_ssize_t row, double* out) noexcept nogil:
    _expand_row(vectors, row, out)


cdef inline inlined_void _add_differences(
    vector_f64* sums, const number* row, double scale, const double* values, bint l1, int lanes
) noexcept nogil:
    cdef vector_f64 differences = load_as_f64(row) * scale - load_f64(values)
    if lanes < LANES_F64:
        differences = keep_last(differences, lanes)
    if l1:
        sums[0] += absolute(differences)
    else:
        sums[0] += differences * differences


cdef inline inlined_void _sum_differences(
    const number* row, double scale, const double* values, Py_ssize_t count, bint l1, double* out
) noexcept nogil:
    """L2 is squared. An odd end is the last vector of values, less those already counted."""
    cdef vector_f64 low = splat_f64(0), high = low
    cdef double total = 0, difference
    cdef Py_ssize_t i, pairs = count & -2 * LANES_F64, last = count - LANES_F64
    if count < LANES_F64:
        for i in range(count):
            difference = row[i] * scale - values[i]
            total += fabs(difference) if l1 else difference * difference
    else:
        for i from 0 <= i < pairs by 2 * LANES_F64:
            _add_differences(&low, row + i, scale, values + i, l1, LANES_F64)
            _add_differences(
                &high, row + i + LANES_F64, scale, values + i + LANES_F64, l1, LANES_F64
            )
        if count & LANES_F64:
            _add_differences(&low, row + pairs, scale, values + pairs, l1, LANES_F64)
        if count & LANES_F64 - 1:
            _add_differences(&high, row + last, scale, values + last, l1, count & LANES_F64 - 1)
        total = reduce_add_f64(low + high)
    out[0] = total


cdef inline inlined_void _measure_by(
    const Vectors* points, Py_ssize_t row, const double* values, bint l1, double* out
) noexcept nogil:
    cdef Py_ssize_t count = points.dimensions
    cdef double scale = points.scales[row]
    if points.itemsize == 1:
        _sum_differences(<const uint8_t*>points.rows + row * count, scale, values, count, l1, out)
    elif points.itemsize == 4:
        _sum_differences(<const float*>points.rows + row * count, scale, values, count, l1, out)
    else:
        _sum_differences(<const double*>points.rows + row * count, scale, values, count, l1, out)


cdef noinline_void _measure(
    const Vectors* points, Py_ssize_t row, const double* values, double* out
) noexcept nogil:
    if points.l1:
        _measure_by(points, row, values, True, out)
    else:
        _measure_by(points, row, values, False, out)


cdef double compute_distance(
    const Vectors* points, Py_ssize_t row, const double* values
) noexcept nogil:
    cdef double distance
    _measure(points, row, values, &distance)
    return distance if points.l1 else sqrt(distance)


cdef noinline_void _refine_distances(
    const Vectors* points, const double* values, const int32_t* others, Py_ssize_t count,
    float refine_threshold, float* differences,
) noexcept nogil:
    cdef double total, per_step = 1 / points.step
    cdef Py_ssize_t i
    for i in range(count):
        if differences[i] < refine_threshold:
            if points.l1:
                _measure_by(points, others[i], values, True, &total)
            else:
                _measure_by(points, others[i], values, False, &total)
                total *= per_step
            differences[i] = total * per_step


cdef void refine_distances(
    const Vectors* points, const double* values, const int32_t* others, Py_ssize_t count,
    float refine_threshold, float* differences,
) noexcept nogil:
    """Replace each distance below `refine_threshold` with the unquantized distance."""
    _refine_distances(points, values, others, count, refine_threshold, differences)


cdef void compute_code_distances(
    const Vectors* source, Py_ssize_t row, const Vectors* points, const int32_t* others,
    Py_ssize_t count, float* differences,
) noexcept nogil:
    cdef const uint8_t* code = source.codes + row * source.width
    cdef const uint8_t* other
    cdef vector_i32 sums, left, right
    cdef Py_ssize_t i, line, offset
    cdef int64_t lead = source.leads[row]
    for i in range(count):
        other, sums = points.codes + others[i] * points.width, splat_i32(0)
        for line in range(points.width >> 6):
            for offset from 0 <= offset < 64 by VECTOR_BYTES:
                left = load_i32(code + 64 * line + offset)
                right = load_i32(other + 64 * line + offset)
                if points.l1:
                    sums = sum_u8(sums, minimum_u8(left, right))
                else:
                    sums = dot_u8_i8(sums, left, center_u8(right))
        differences[i] = lead + points.terms[others[i]] - 2 * <int64_t>reduce_add_i32(sums)


cdef void widen_code(const Vectors* source, Py_ssize_t row, uint8_t* widened) noexcept nogil:
    """Write each vector of a code as two vectors of int16."""
    cdef const uint8_t* code = source.codes + row * source.width
    cdef Py_ssize_t i
    for i from 0 <= i < source.width by VECTOR_BYTES:
        store_i32(widened + 2 * i, even_u8(load_i32(code + i)))
        store_i32(widened + 2 * i + VECTOR_BYTES, odd_u8(load_i32(code + i)))


cdef void compute_search_distances(
    const Vectors* source, Py_ssize_t row, const uint8_t* widened, const Vectors* points,
    const int32_t* others, Py_ssize_t count, float* differences,
) noexcept nogil:
    """`compute_code_distances` for codes that are not in the cache, given `widen_code`'s result."""
    cdef const uint8_t* other
    cdef const uint8_t* prefetch_target
    cdef const uint8_t* pair
    cdef vector_i32 evens, odds, right
    cdef Py_ssize_t i, line, offset, width = points.width, ahead = _prefetch_distance
    cdef int64_t term = source.terms[row]
    if points.l1 or HAS_BYTE_DOT:
        for i in range(count):
            prefetch_code(points, others[i])
        compute_code_distances(source, row, points, others, count, differences)
        return
    for i in range(min(count, ahead)):
        prefetch_code(points, others[i])
    for i in range(count):
        other, evens, odds = points.codes + others[i] * width, splat_i32(0), splat_i32(0)
        prefetch_target = points.codes + others[min(i + ahead, count - 1)] * width
        for line from 0 <= line < width by 64:
            prefetch(prefetch_target + line)
            for offset from 0 <= offset < 64 by VECTOR_BYTES:
                right, pair = load_i32(other + line + offset), widened + 2 * (line + offset)
                evens = dot_i16(evens, even_u8(right), load_i32(pair))
                odds = dot_i16(odds, odd_u8(right), load_i32(pair + VECTOR_BYTES))
        differences[i] = term + points.terms[others[i]] - 2 * <int64_t>reduce_add_i32(evens + odds)
