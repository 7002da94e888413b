"""Checking vectors and making their codes. The driver's `codes` module explains them."""

cimport cython

from functools import partial

import numpy as np

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY, fabs, sqrt, sqrtf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from algorace_backends.cython.simd.compiler cimport inlined_void, noinline_void
from algorace_backends.cython.simd.floats cimport (
    absolute, load_f32, load_f64, minimum, multiply_add, positive_part, reduce_add_f32,
    reduce_add_f64, reduce_min, splat_f32, splat_f64, store_f32, store_f64,
)
from algorace_backends.cython.simd.target cimport LANES_F32, LANES_F64, vector_f32, vector_f64
from algorace_backends.cython.ann_index.space cimport Vectors, get_address, number, view_vectors

from algorace_backends.drivers.ann_index import scaled
from algorace_backends.drivers.ann_index.codes import (
    CHUNK_VALUES, FOLD_ROUNDING, STAGE_VALUES, QuantizedSpace,
)
from algorace_backends.drivers.ann_index.index import MIN_NORM
from algorace_problems.ann_index.validation import MAX_MAGNITUDE

cdef enum:
    BLOCK = 32
    LANES = 8

cdef double _fold_rounding = FOLD_ROUNDING, _largest = MAX_MAGNITUDE, _min_norm = MIN_NORM
cdef Py_ssize_t _stage_values = STAGE_VALUES
cdef Py_ssize_t _chunk_values = 4 * scaled.CHUNK_WORDS
cdef int32_t _max_level = scaled.MAX_LEVEL
cdef float _max_half_norm = scaled.MAX_HALF_NORM, _rounding = scaled.ROUNDING
cdef float _min_scaled_norm = scaled.MIN_SCALED_NORM, _max_scaled_norm = scaled.MAX_SCALED_NORM
cdef float[16] _low_halves = [1, 1, 0, 0] * 4
cdef object _float64 = np.dtype(np.float64)


cdef noinline_void _widen(
    const number* source, Py_ssize_t count, double* out, bint* is_valid
) noexcept nogil:
    cdef Py_ssize_t i, invalid_count = 0
    cdef double largest = _largest, value
    for i in range(count):
        out[i] = value = source[i]
        invalid_count += not fabs(value) < largest
    is_valid[0] = not invalid_count


cdef noinline_void _compute_inverse_norm(
    const double* values, Py_ssize_t count, double* out
) noexcept nogil:
    """One over the length."""
    cdef vector_f64 squares = splat_f64(0), chunk
    cdef Py_ssize_t i, vector_end = count & -LANES_F64
    cdef double rest = 0
    for i from 0 <= i < vector_end by LANES_F64:
        chunk = load_f64(values + i)
        squares = multiply_add(chunk, chunk, squares)
    for i in range(vector_end, count):
        rest += values[i] * values[i]
    out[0] = 1 / sqrt(rest + reduce_add_f64(squares))


cdef inline inlined_void _round_rows(
    const Vectors* vectors, Py_ssize_t first, Py_ssize_t count, const double* values,
    double* shifted, bint l1, bint folded,
) noexcept nogil:
    """Adding `shift` leaves a number's nearest integer in the low bits."""
    cdef Py_ssize_t row, i, dimensions = vectors.dimensions, padded = _get_padded_width(vectors)
    cdef const double* origin = vectors.grid
    cdef double shift = 6755399441055744.0, rounding = _fold_rounding, scale, total
    cdef vector_f64 errors, value, level, error
    for row in range(count):
        errors, scale = splat_f64(0), vectors.scales[first + row]
        for i from 0 <= i < padded by LANES_F64:
            value = load_f64(values + row * dimensions + i) * scale - load_f64(origin + i)
            level = value = value * load_f64(origin + padded + i)
            if not folded:
                level = 255.0 - positive_part(255.0 - positive_part(value))
            level += shift
            store_f64(shifted + row * padded + i, level)
            error = absolute(value - (level - shift))
            if folded:
                error += absolute(value) * rounding
            if l1:
                errors += error
            else:
                errors = multiply_add(error, error, errors)
        total = reduce_add_f64(errors)
        vectors.errors[first + row] = (total if l1 else sqrt(total)) * (1 + 1e-5)


cdef noinline_void _round(
    const Vectors* vectors, Py_ssize_t first, Py_ssize_t count, const double* values,
    double* shifted, uint8_t* levels,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int64_t bits
    cdef uint16_t level
    # The usual case is a separate call, so that its loop has no branch.
    if vectors.folded and not vectors.l1:
        _round_rows(vectors, first, count, values, shifted, False, True)
    else:
        _round_rows(vectors, first, count, values, shifted, vectors.l1, vectors.folded)
    for i in range(count * _get_padded_width(vectors)):
        memcpy(&bits, shifted + i, 8)
        level = <uint16_t>bits
        levels[i] = level ^ -(level >> 8 & 1)


cdef noinline_void _round_scaled(
    const Vectors* vectors, Py_ssize_t row, const double* values, float* centered, uint8_t* levels
) noexcept nogil:
    """Make one scaled code. Adding and subtracting `shift` rounds a number to an integer."""
    cdef Py_ssize_t dimensions = vectors.dimensions, chunk, i
    cdef const double* origin = vectors.grid
    cdef double scale = vectors.scales[row], per_step = 1 / vectors.step, total = 0
    cdef float max_half = 0, low_sum, high_sum, norm, step, shift = 12582912
    cdef int32_t max_level = _max_level
    cdef vector_f32 value, level, low, high, squares, errors = splat_f32(0), peaks = errors
    store_f32(centered + (dimensions - 1 & -LANES_F32), splat_f32(0))
    for i in range(dimensions):
        centered[i] = (values[i] * scale - origin[i]) * per_step
    for chunk from 0 <= chunk < dimensions by _chunk_values:
        low = high = splat_f32(0)
        for i from chunk <= i < min(chunk + _chunk_values, dimensions) by LANES_F32:
            squares = load_f32(centered + i) * load_f32(centered + i)
            low += squares * load_f32(_low_halves)
            high += squares
            peaks = minimum(peaks, -squares)
        low_sum, high_sum = reduce_add_f32(low), reduce_add_f32(high - low)
        max_half, total = max(max_half, low_sum, high_sum), total + low_sum + high_sum
    norm = sqrt(total)
    if not _min_scaled_norm * 0.5 < norm < _max_scaled_norm:
        vectors.steps[row], vectors.norms[row] = 0, _min_scaled_norm
        vectors.errors[row] = _min_scaled_norm if norm < 1 else INFINITY
        memset(levels, max_level, dimensions)
        return
    step = max(sqrtf(-reduce_min(peaks)) / max_level, sqrtf(max_half) / _max_half_norm)
    for i from 0 <= i < dimensions by LANES_F32:
        value = load_f32(centered + i) * splat_f32(1 / step)
        level = (value + shift) - shift
        errors += (value - level) * (value - level)
        store_f32(centered + i, level)
    for i in range(dimensions):
        levels[i] = <int32_t>centered[i] + max_level
    vectors.steps[row], vectors.norms[row] = step, norm
    vectors.errors[row] = sqrtf(reduce_add_f32(errors)) * step + _rounding * norm


cdef inline void _store_code(
    const Vectors* vectors, Py_ssize_t row, Py_ssize_t block, const uint8_t* levels
) noexcept nogil:
    cdef Py_ssize_t i, lane = row & (block - 1), count = vectors.dimensions, vector_end = count & ~3
    cdef uint8_t* code = vectors.codes + (row - lane) * vectors.width + 4 * lane
    if block == 1:
        memcpy(code, levels, count)
        return
    for i in range(0, count & ~7, 8):
        memcpy(code + BLOCK * i, levels + i, 4)
        memcpy(code + BLOCK * (i + 4), levels + i + 4, 4)
    if count & 4:
        memcpy(code + BLOCK * (vector_end - 4), levels + vector_end - 4, 4)
    for i in range(count & 3):
        code[BLOCK * vector_end + i] = levels[vector_end + i]


cdef inline inlined_void _compute_block_terms(
    const Vectors* vectors, Py_ssize_t first, Py_ssize_t block
) noexcept nogil:
    cdef const uint8_t* codes = vectors.codes + first * vectors.width
    cdef uint32_t sums[BLOCK]
    cdef uint32_t squares[BLOCK]
    cdef uint32_t word, a, b, c, d
    cdef Py_ssize_t i, lane
    for lane in range(block):
        sums[lane] = squares[lane] = 0
    for i in range(vectors.width >> 2):
        for lane in range(block):
            memcpy(&word, codes + 4 * (block * i + lane), 4)
            a, b, c, d = word & 255, word >> 8 & 255, word >> 16 & 255, word >> 24
            sums[lane] += a + b + c + d
            squares[lane] += a * a + b * b + c * c + d * d
    for lane in range(block):
        a, b = sums[lane], squares[lane]
        vectors.terms[first + lane] = a if vectors.l1 else b
        vectors.leads[first + lane] = a if vectors.l1 else b - 256 * a


cdef noinline_void _compute_terms(
    const Vectors* vectors, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t block
) noexcept nogil:
    """Fill in the leads and terms."""
    while start < stop:
        if block == 1:
            _compute_block_terms(vectors, start, 1)
        else:
            _compute_block_terms(vectors, start, BLOCK)
        start += block


cdef inline Py_ssize_t _get_padded_width(const Vectors* vectors) noexcept nogil:
    return vectors.dimensions + LANES - 1 & -LANES


cdef inline Py_ssize_t _get_group_size(const Vectors* vectors) noexcept nogil:
    return min(vectors.count, max(1, _stage_values // _get_padded_width(vectors)))


cdef inline Py_ssize_t _count_stage_words(const Vectors* vectors) noexcept nogil:
    """Scratch space for a group's values, shifted levels and levels, aligned to a cache line."""
    return _get_group_size(vectors) * _get_padded_width(vectors) // 8 * 17 + LANES


cdef bint _encode_group(
    const Vectors* vectors, Py_ssize_t first, Py_ssize_t count, Py_ssize_t block, double* stage
) noexcept nogil:
    """In stages, because a load waits long for narrower stores that were made just before."""
    cdef Py_ssize_t row, dimensions = vectors.dimensions, padded = _get_padded_width(vectors)
    cdef const char* rows = vectors.rows + first * dimensions * vectors.itemsize
    cdef double* values = <double*>(<size_t>stage + 63 & ~<size_t>63)
    cdef double* shifted = values + _get_group_size(vectors) * padded
    cdef uint8_t* levels = <uint8_t*>(shifted + _get_group_size(vectors) * padded)
    cdef bint is_valid
    if vectors.itemsize == 1:
        _widen(<const uint8_t*>rows, count * dimensions, values, &is_valid)
    elif vectors.itemsize == 4:
        _widen(<const float*>rows, count * dimensions, values, &is_valid)
    else:
        _widen(<const double*>rows, count * dimensions, values, &is_valid)
    for row in range(count if vectors.unit else 0):
        _compute_inverse_norm(values + row * dimensions, dimensions, vectors.scales + first + row)
        is_valid &= vectors.scales[first + row] * _min_norm <= 1
    if vectors.steps:
        for row in range(count):
            _round_scaled(
                vectors, first + row, values + row * dimensions, <float*>shifted,
                levels + row * padded,
            )
    else:
        _round(vectors, first, count, values, shifted, levels)
    for row in range(count):
        _store_code(vectors, first + row, block, levels + row * padded)
    return is_valid


cdef bint _encode(
    const Vectors* vectors, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t block, double* stage
) noexcept nogil:
    cdef Py_ssize_t row, group = _get_group_size(vectors)
    for row in range(start, stop):
        vectors.scales[row] = 1
    if vectors.itemsize == 1 and not vectors.unit and not vectors.steps:
        # Bytes are their own codes.
        for row in range(start, stop):
            _store_code(
                vectors, row, block, <const uint8_t*>vectors.rows + row * vectors.dimensions
            )
    else:
        row = start
        while row < stop:
            if not _encode_group(vectors, row, min(group, stop - row), block, stage):
                return False
            row += group
    if not vectors.steps:
        _compute_terms(vectors, start, stop, block)
    return True


cdef double* _allocate_zeros(Py_ssize_t words) except NULL:
    cdef double* buffer = <double*>PyMem_Calloc(words, 8)
    if buffer == NULL:
        raise MemoryError
    return buffer


def encode(coded, source, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t block):
    cdef Vectors vectors = view_vectors(coded)
    cdef char* target = <char*>vectors.rows
    cdef const char* source_bytes = <const char*>get_address(source) if len(source) else NULL
    cdef Py_ssize_t chunk = CHUNK_VALUES // vectors.dimensions + BLOCK & -BLOCK, end
    cdef Py_ssize_t size = vectors.dimensions * vectors.itemsize
    cdef double* stage = _allocate_zeros(_count_stage_words(&vectors))
    cdef bint is_valid = True
    with nogil:
        while is_valid and start < stop:
            end = min(start + chunk, stop)
            if source_bytes:
                memcpy(target + start * size, source_bytes + start * size, (end - start) * size)
            is_valid, start = _encode(&vectors, start, end, block, stage), end
    PyMem_Free(stage)
    return is_valid


cdef object copy_as_float64(queries):
    return queries.astype(_float64, "C")


cdef bint validate_and_normalize(
    double* rows, Py_ssize_t count, Py_ssize_t dimensions, bint unit
) noexcept nogil:
    """Whether the rows are valid. With `unit`, it scales each to length 1."""
    cdef Py_ssize_t row, i
    cdef double scale
    cdef bint is_valid
    _widen(<const double*>rows, count * dimensions, rows, &is_valid)
    for row in range(count if unit else 0):
        _compute_inverse_norm(rows + row * dimensions, dimensions, &scale)
        is_valid &= scale * _min_norm <= 1
        for i in range(row * dimensions, (row + 1) * dimensions):
            rows[i] *= scale
    return is_valid


@cython.final
cdef class Queries:
    """A copy of some queries, with a buffer for the codes of a multiple of four."""

    @staticmethod
    cdef Queries from_points(const Vectors* points, queries):
        cdef Queries self = Queries.__new__(Queries)
        cdef Vectors* target = &self.vectors
        target[0], self.rows = points[0], copy_as_float64(queries)
        target.rows, target.count, target.itemsize = <char*>get_address(self.rows), len(queries), 8
        target.unit = False
        cdef Py_ssize_t rows = target.count + 3 & ~3, stage = _count_stage_words(target)
        self.buffer, self.unit = _allocate_zeros(
            stage + rows * (28 + target.width) // 8
        ), points.unit
        target.scales = self.buffer + stage
        target.leads = <int32_t*>(target.scales + rows)
        target.terms = target.leads + rows
        target.errors = <float*>(target.terms + rows)
        if target.steps:
            target.steps, target.norms = target.errors + rows, target.errors + 2 * rows
        target.codes = <uint8_t*>(target.errors + 3 * rows)
        return self

    def __dealloc__(self):
        PyMem_Free(self.buffer)

    cdef bint encode(self) noexcept nogil:
        """Scale and encode them, and return whether they are valid."""
        cdef Vectors* target = &self.vectors
        if self.unit and not validate_and_normalize(
            <double*>target.rows, target.count, target.dimensions, True
        ):
            return False
        return _encode(target, 0, target.count, 1, self.buffer)


make_space = partial(QuantizedSpace, encode)
