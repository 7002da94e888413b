"""Checking vectors and making their codes. The driver's `codes` module explains them."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.ann_index.codes import (
    BLOCK,
    CHUNK_VALUES,
    FOLD_ROUNDING,
    LANES,
    STAGE_VALUES,
    WORD,
    QuantizedSpace,
    QuantizedVectors,
)
from algorace_backends.drivers.ann_index.index import MIN_NORM
from algorace_backends.drivers.ann_index.scaled import (
    CHUNK_WORDS,
    MAX_HALF_NORM,
    MAX_LEVEL,
    MAX_SCALED_NORM,
    MIN_SCALED_NORM,
    ROUNDING,
)
from algorace_backends.numba.ann_index.space import ROUND_UP, Floats, get_value
from algorace_backends.numba.jit import VECTOR_MATH, helper, kernel
from algorace_backends.numba.simd.floats import (
    absolute,
    maximum,
    multiply_add,
    reduce_min,
    store_folded_u8,
)
from algorace_backends.numba.simd.integers import center_u8, dot_u8_i8, load_i32, sum_u8
from algorace_backends.numba.simd.scalars import copy_rows, copy_word
from algorace_backends.numba.simd.target import LANES_I32
from algorace_backends.numba.simd.vectors import load_line, reduce_add, splat, splat_line, store
from algorace_problems.ann_index.validation import MAX_MAGNITUDE

Bytes = NDArray[np.uint8]

SHIFT = 1.5 * 2**52
"""Adding this leaves a number's nearest integer in the low bits."""
LOW_HALVES = np.array([1.0, 1, 0, 0] * 2)
"""Selects the first two dimensions of each word."""
FIRST: Any = np.int64(0)
UNBLOCKED: Any = np.int64(1)
"""Not plain numbers, for which numba would compile `encode_rows` again."""


@helper(fastmath=VECTOR_MATH, forceinline=True)
def _compute_inverse_norm(values: Any, start: int, count: int) -> float:
    """One over the length."""
    squares = 0.0
    for i in range(count):
        squares += values[np.uint64(start + i)] * values[np.uint64(start + i)]
    return 1 / math.sqrt(squares)


@helper(forceinline=True)
def _widen(vectors: QuantizedVectors, first: int, count: int, out: Floats) -> bool:
    invalid_count = 0
    for i in range(count * vectors.dimensions):
        out[i] = value = get_value(vectors, first * vectors.dimensions + i)
        invalid_count += int(not abs(value) < MAX_MAGNITUDE)
    return not invalid_count


@helper(forceinline=True)
def _round(
    vectors: QuantizedVectors, row: int, values: Floats, start: int, levels: Bytes, at: int
) -> None:
    grid, padded, l1 = vectors.grid, vectors.grid.shape[1], vectors.l1
    scale, top, shift = splat_line(vectors.scales[row]), splat_line(255.0), splat_line(SHIFT)
    errors = zero = splat_line(0.0)
    for i in range(padded // LANES):
        value = multiply_add(
            load_line(values, start + LANES * i), scale, zero - load_line(grid, LANES * i)
        )
        level = value = value * load_line(grid, padded + LANES * i)
        if not vectors.folded:
            level = top - maximum(top - maximum(value, zero), zero)
        level += shift
        store_folded_u8(levels, at + LANES * i, level)
        error = absolute(value - (level - shift))
        if vectors.folded:
            error = multiply_add(absolute(value), splat_line(FOLD_ROUNDING), error)
        errors = errors + error if l1 else multiply_add(error, error, errors)
    vectors.errors[row] = (reduce_add(errors) if l1 else math.sqrt(reduce_add(errors))) * ROUND_UP


@helper()
def _round_scaled(
    vectors: QuantizedVectors, row: int, values: Floats, start: int, levels: Bytes, at: int
) -> None:
    """Make one scaled code."""
    grid, padded, scale = vectors.grid, vectors.grid.shape[1], splat_line(vectors.scales[row])
    zero, low_halves = splat_line(0.0), load_line(LOW_HALVES, 0)
    peaks, max_half, total = zero, 0.0, 0.0
    for chunk in range(0, padded, WORD * CHUNK_WORDS):
        sums = zero
        for i in range(chunk, min(chunk + WORD * CHUNK_WORDS, padded), LANES):
            value = multiply_add(load_line(values, start + i), scale, zero - load_line(grid, i))
            value *= load_line(grid, padded + i)
            sums, peaks = multiply_add(value, value, sums), maximum(absolute(value), peaks)
        low_sum, chunk_sum = reduce_add(sums * low_halves), reduce_add(sums)
        max_half, total = max(max_half, low_sum, chunk_sum - low_sum), total + chunk_sum
    norm = math.sqrt(total)
    if not MIN_SCALED_NORM * 0.5 < norm < MAX_SCALED_NORM:
        vectors.sizes[0, row], vectors.sizes[1, row] = 0, MIN_SCALED_NORM
        vectors.errors[row] = MIN_SCALED_NORM if norm < 1 else np.inf
        for i in range(padded):
            levels[0, at + i] = MAX_LEVEL
        return
    step = max(-reduce_min(zero - peaks) / MAX_LEVEL, math.sqrt(max_half) / MAX_HALF_NORM)
    errors, factor, shift = zero, splat_line(1 / step), splat_line(SHIFT + MAX_LEVEL)
    for i in range(0, padded, LANES):
        value = multiply_add(load_line(values, start + i), scale, zero - load_line(grid, i))
        value *= load_line(grid, padded + i) * factor
        store_folded_u8(levels, at + i, value + shift)
        error = value - (value + shift - shift)
        errors = multiply_add(error, error, errors)
    vectors.sizes[0, row], vectors.sizes[1, row] = step, norm
    vectors.errors[row] = math.sqrt(reduce_add(errors)) * step + ROUNDING * norm


@helper(forceinline=True)
def _store_code(vectors: QuantizedVectors, row: int, block: int, levels: Bytes, at: int) -> None:
    lane, words = row & (block - 1), vectors.dimensions >> 2
    code = (row - lane) * vectors.codes.shape[1] + WORD * lane
    for i in range(words):
        copy_word(vectors.codes, code + WORD * block * i, levels, at + WORD * i)
    for i in range(vectors.dimensions & 3):
        position, source = (
            np.uint64(code + WORD * block * words + i),
            np.uint64(at + WORD * words + i),
        )
        vectors.codes[0, position] = levels[0, source]


@helper(forceinline=True)
def _compute_row_terms(vectors: QuantizedVectors, row: int) -> None:
    sums = squares = np.int32(0)
    for i in range(vectors.codes.shape[1]):
        level = np.int32(vectors.codes[row, i])
        sums, squares = np.int32(sums + level), np.int32(squares + level * level)
    vectors.terms[row] = sums if vectors.l1 else squares
    vectors.leads[row] = sums if vectors.l1 else squares - 256 * sums


@helper(forceinline=True)
def _compute_lane_terms(vectors: QuantizedVectors, first: int, lane: int) -> None:
    """Write the leads and terms of one vector of a block's rows, from `lane` on."""
    width = vectors.codes.shape[1]
    sums = overlaps = splat(np.int32(0))
    for word in range(width >> 2):
        codes = load_i32(vectors.codes, first * width + WORD * (BLOCK * word + lane))
        sums = sum_u8(sums, codes)
        overlaps = dot_u8_i8(overlaps, codes, center_u8(codes))
    offsets = sums * splat(np.int32(128))
    store(vectors.terms, first + lane, sums if vectors.l1 else overlaps + offsets)
    store(vectors.leads, first + lane, sums if vectors.l1 else overlaps - offsets)


@helper()
def encode_rows(
    vectors: QuantizedVectors, start: int, stop: int, block: int, values: Floats, levels: Bytes
) -> bool:
    """In stages, because a load waits long for narrower stores that were made just before."""
    dimensions, (group, padded) = vectors.dimensions, levels.shape
    is_own_code = len(vectors.rows_u8) > 0 and not vectors.unit and not len(vectors.sizes)
    for first in range(start, stop, group):
        count = min(group, stop - first)
        is_valid = is_own_code or _widen(vectors, first, count, values)
        for row in range(count):
            scale = (
                _compute_inverse_norm(values, row * dimensions, dimensions) if vectors.unit else 1.0
            )
            vectors.scales[first + row] = scale
            is_valid &= scale * MIN_NORM <= 1
        if not is_valid:
            return False
        for row in range(0 if is_own_code else count):
            if len(vectors.sizes):
                _round_scaled(vectors, first + row, values, row * dimensions, levels, row * padded)
            else:
                _round(vectors, first + row, values, row * dimensions, levels, row * padded)
        source = vectors.rows_u8 if is_own_code else levels
        for row in range(count):
            at = (first + row) * dimensions if is_own_code else row * padded
            _store_code(vectors, first + row, block, source, at)
    for first in range(start, start if len(vectors.sizes) else stop, block):
        if block == 1:
            _compute_row_terms(vectors, first)
        else:
            for lane in range(0, BLOCK, LANES_I32):
                _compute_lane_terms(vectors, first, lane)
    return True


@kernel(_nrt=False)
def _copy_and_encode(
    vectors: QuantizedVectors,
    source: Bytes,
    start: int,
    stop: int,
    block: int,
    values: Floats,
    levels: Bytes,
) -> bool:
    chunk = CHUNK_VALUES // vectors.dimensions + BLOCK & -BLOCK
    for first in range(start, stop, chunk):
        last = min(first + chunk, stop)
        if len(vectors.rows_u8):
            copy_rows(vectors.rows_u8, source, first, last)
        elif len(vectors.rows_f32):
            copy_rows(vectors.rows_f32, source, first, last)
        elif len(source):
            copy_rows(vectors.rows_f64, source, first, last)
        if not encode_rows(vectors, first, last, block, values, levels):
            return False
    return True


def encode(vectors: QuantizedVectors, source: Bytes, start: int, stop: int, block: int) -> bool:
    padded = vectors.grid.shape[1]
    group = min(stop - start, STAGE_VALUES // padded + 1)
    values, levels = np.zeros(group * padded), np.zeros((group, padded), np.uint8)
    return _copy_and_encode(vectors, source, start, stop, block, values, levels)


@helper()
def validate_and_normalize(rows: Floats, unit: bool) -> bool:
    """Whether the rows are valid. With `unit`, it scales each to length 1."""
    invalid_count = 0
    for row in range(len(rows)):
        values = rows[row]
        for i in range(len(values)):
            invalid_count += int(not abs(values[i]) < MAX_MAGNITUDE)
        if unit:
            scale = _compute_inverse_norm(values, 0, len(values))
            invalid_count += int(not scale * MIN_NORM <= 1)
            for i in range(len(values)):
                values[i] *= scale
    return not invalid_count


@kernel(no_cpython_wrapper=True)
def encode_queries(points: QuantizedVectors, rows: Floats) -> tuple[QuantizedVectors, bool]:
    """Scale `rows` in place and encode them on the grid of `points`. Also return their validity."""
    count, padded = len(rows), points.grid.shape[1]
    group = min(count, STAGE_VALUES // padded + 1)
    queries = QuantizedVectors(
        points.rows_u8[:0],
        points.rows_f32[:0],
        rows,
        np.empty(count),
        np.zeros((count, points.codes.shape[1]), np.uint8),
        np.empty(count, np.int32),
        np.empty(count, np.int32),
        np.empty(count, np.float32),
        np.empty((len(points.sizes), count), np.float32),
        points.grid,
        points.dimensions,
        points.step,
        points.noise_radius,
        points.l1,
        False,
        points.folded,
    )
    if points.unit and not validate_and_normalize(rows, points.unit):
        return queries, False
    values, levels = np.zeros(group * padded), np.empty((group, padded), np.uint8)
    return queries, encode_rows(queries, FIRST, count, UNBLOCKED, values, levels)


def run_search(search: Any, index: tuple[Any, ...], queries: Any, *arguments: Any) -> bool:
    """Call the kernel `search`. `index` has only plain tuples, which numba types quickly."""
    return bool(search(index, queries.astype(np.float64, "C"), *arguments))


make_space = partial(QuantizedSpace, encode)
