"""EM's pass, fused: a block of points stays in cache from its densities to its moments."""

import numpy as np

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t

from algorace_backends.cython.simd.compiler cimport noinline_void
from algorace_backends.cython.simd.floats cimport load_f64, reduce_add_f64, splat_f64, store_f64
from algorace_backends.cython.simd.target cimport LANES_F64, TILE_VECTORS, vector_f64

from algorace_backends.cython.clusterer.kmeans import make_assigner
from algorace_backends.drivers.arrays import aligned_zeros

cdef enum:
    BLOCK = 128
    TILE = 4


cdef inline void _exponentiate(double* logs, const double* peaks, double* totals) noexcept nogil:
    """exp(x) is the 128th power of a short series in x / 128. Below -64 it counts as zero."""
    cdef double small[BLOCK]
    cdef double kept[BLOCK]
    cdef double difference
    cdef vector_f64 x, value
    cdef int lane, at, term
    for lane in range(BLOCK):
        difference = logs[lane] - peaks[lane]
        kept[lane] = 1 if difference > -64 else 0
        small[lane] = difference if difference > -64 else 0
    for at from 0 <= at < BLOCK by LANES_F64:
        x = load_f64(small + at) * (1.0 / 128)
        value = splat_f64(1)
        for term in range(14):
            value = value * (x * (1.0 / (14 - term))) + 1.0
        for term in range(7):
            value *= value
        value *= load_f64(kept + at)
        store_f64(logs + at, value)
        store_f64(totals + at, load_f64(totals + at) + value)


cdef inline void _subtract(
    const double* block, const double* center, Py_ssize_t width, double* offsets
) noexcept nogil:
    cdef Py_ssize_t i, at
    for i in range(width):
        for at from i * BLOCK <= at < (i + 1) * BLOCK by LANES_F64:
            store_f64(offsets + at, load_f64(block + at) - center[i])


cdef inline void _add_squares(
    const double* offsets, const double* whitener, Py_ssize_t width, Py_ssize_t first,
    Py_ssize_t rows, vector_f64* squares,
) noexcept nogil:
    """Whiten points by some rows of the triangle. A constant `rows` keeps the sums in registers."""
    cdef vector_f64 sums[TILE][TILE_VECTORS]
    cdef double factor
    cdef Py_ssize_t i, j, v
    for i in range(rows):
        for v in range(TILE_VECTORS):
            sums[i][v] = splat_f64(0)
    for j in range(first + rows):
        for i in range(rows):
            factor = whitener[(first + i) * width + j]
            for v in range(TILE_VECTORS):
                sums[i][v] += load_f64(offsets + j * BLOCK + LANES_F64 * v) * factor
    for i in range(rows):
        for v in range(TILE_VECTORS):
            squares[v] += sums[i][v] * sums[i][v]


cdef inline void _log_terms(
    const double* offsets, const double* whitener, Py_ssize_t width, double constant, double* logs
) noexcept nogil:
    cdef vector_f64 squares[TILE_VECTORS]
    cdef Py_ssize_t odd = width % TILE, part, i, v
    for part from 0 <= part < BLOCK by TILE_VECTORS * LANES_F64:
        for v in range(TILE_VECTORS):
            squares[v] = splat_f64(0)
        for i in range(odd):
            _add_squares(offsets + part, whitener, width, i, 1, squares)
        for i in range(width // TILE):
            _add_squares(offsets + part, whitener, width, odd + TILE * i, TILE, squares)
        for v in range(TILE_VECTORS):
            store_f64(logs + part + LANES_F64 * v, constant - squares[v] * 0.5)


cdef inline void _add_products(
    const double* left, Py_ssize_t rows, const double* right, Py_ssize_t others, double* moments,
    Py_ssize_t side,
) noexcept nogil:
    """Add the products of some rows with some others. Both counts are constants."""
    cdef vector_f64 sums[TILE * TILE_VECTORS]
    cdef Py_ssize_t i, j, at
    for i in range(rows * others):
        sums[i] = splat_f64(0)
    for at from 0 <= at < BLOCK by LANES_F64:
        for i in range(rows):
            for j in range(others):
                sums[i * others + j] += (
                    load_f64(left + i * BLOCK + at) * load_f64(right + j * BLOCK + at)
                )
    for i in range(rows):
        for j in range(others):
            moments[i * side + j] += reduce_add_f64(sums[i * others + j])


cdef inline void _add_moments(
    const double* z, const double* terms, const double* scales, Py_ssize_t side, double* weighted,
    double* moments,
) noexcept nogil:
    """Whole tiles first, which also write above the diagonal, and then the rows that are left."""
    cdef Py_ssize_t first = 0, size, i, j, at
    cdef vector_f64 responsibility
    while first < side:
        size = TILE if first + TILE <= side else 1
        for at from 0 <= at < BLOCK by LANES_F64:
            responsibility = load_f64(terms + at) * load_f64(scales + at)
            for i in range(size):
                store_f64(
                    weighted + i * BLOCK + at,
                    responsibility * load_f64(z + (first + i) * BLOCK + at),
                )
        if size == TILE:
            for j from 0 <= j < first + TILE by TILE_VECTORS:
                _add_products(
                    weighted, TILE, z + j * BLOCK, TILE_VECTORS, moments + first * side + j, side
                )
        else:
            for j in range(first + 1):
                _add_products(weighted, 1, z + j * BLOCK, 1, moments + first * side + j, side)
        first += size


cdef noinline_void _run_e_step_block(
    const double[:, ::1] points, const double[::1] weights, double[:, ::1] means,
    double[:, :, ::1] whiteners, double[::1] constants, double[:, ::1] pivots, int32_t[::1] labels,
    double[:, :, ::1] moments, double* scratch, double* likelihood,
) noexcept nogil:
    cdef Py_ssize_t width = points.shape[1], k = means.shape[0], part, first, size, lane, i, c
    cdef double* block = scratch
    cdef double* z = block + width * BLOCK
    cdef double* terms = z + (width + 1) * BLOCK
    cdef double* weighted = terms + k * BLOCK
    cdef double peaks[BLOCK]
    cdef double totals[BLOCK]
    cdef Py_ssize_t best[BLOCK]
    cdef double value, peak, subtotal
    for lane in range(BLOCK):
        z[lane] = 1
    for part in range((points.shape[0] + BLOCK - 1) // BLOCK):
        first = part * BLOCK
        size = min(<Py_ssize_t>BLOCK, points.shape[0] - first)
        for i in range(width):
            for lane in range(size):
                block[i * BLOCK + lane] = points[first + lane, i]
        for lane in range(BLOCK):
            peaks[lane] = -INFINITY; totals[lane] = 0; best[lane] = 0
        for c in range(k):
            _subtract(block, &means[c, 0], width, z + BLOCK)
            _log_terms(z + BLOCK, &whiteners[c, 0, 0], width, constants[c], terms + c * BLOCK)
            for lane in range(BLOCK):
                value, peak = terms[c * BLOCK + lane], peaks[lane]
                best[lane] += (c - best[lane]) & -<Py_ssize_t>(value > peak)
                peaks[lane] = peak if peak > value else value
        for c in range(k):
            _exponentiate(terms + c * BLOCK, peaks, totals)
        subtotal = 0
        for lane in range(size):
            labels[first + lane] = <int32_t>best[lane]
            subtotal += weights[first + lane] * (peaks[lane] + log(totals[lane]))
            totals[lane] = weights[first + lane] / totals[lane]
        likelihood[0] += subtotal
        for lane in range(size, BLOCK):
            totals[lane] = 0
        for c in range(pivots.shape[0]):
            _subtract(block, &pivots[c, 0], width, z + BLOCK)
            _add_moments(z, terms + c * BLOCK, totals, width + 1, weighted, &moments[c, 0, 0])


def run_e_step(
    const double[:, ::1] points, const double[::1] weights, double[:, ::1] means,
    double[:, :, ::1] whiteners, double[::1] constants, double[:, ::1] pivots, int32_t[::1] labels,
    double[:, :, ::1] moments,
):
    cdef Py_ssize_t rows = 2 * points.shape[1] + 1 + means.shape[0] + TILE
    cdef double[::1] scratch = aligned_zeros((rows * BLOCK,), np.float64)
    cdef double likelihood = 0
    with nogil:
        _run_e_step_block(
            points, weights, means, whiteners, constants, pivots, labels, moments, &scratch[0],
            &likelihood,
        )
    return likelihood
