"""Distances, between vectors and between codes. The driver's `codes` module explains them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.ann_index.codes import QuantizedVectors
from algorace_backends.drivers.ann_index.index import Distances, Ids
from algorace_backends.numba.ann_index.nearest import insert_result
from algorace_backends.numba.jit import helper
from algorace_backends.numba.simd.floats import absolute, load_as_f64, multiply_add
from algorace_backends.numba.simd.integers import (
    HAS_BYTE_DOT,
    center_u8,
    dot_i16,
    dot_u8_i8,
    even_u8,
    load_i32,
    minimum_u8,
    odd_u8,
    sum_u8,
)
from algorace_backends.numba.simd.scalars import prefetch
from algorace_backends.numba.simd.target import LANES_I32, LINE_BYTES, VECTOR_BYTES
from algorace_backends.numba.simd.vectors import (
    keep_last,
    load_line,
    reduce_add,
    splat,
    splat_line,
    store,
)

Floats = NDArray[np.float64]
ROUND_UP = 1 + 1e-5


@helper(forceinline=True)
def get_value(vectors: QuantizedVectors, position: int) -> float:
    """Counted from the first row. The compiler hoists the choice of type out of a loop."""
    if len(vectors.rows_u8):
        return float(vectors.rows_u8[0, np.uint64(position)])
    if len(vectors.rows_f32):
        return np.float64(vectors.rows_f32[0, np.uint64(position)])
    return float(vectors.rows_f64[0, np.uint64(position)])


@helper()
def expand_row(vectors: QuantizedVectors, row: int, out: Floats) -> None:
    scale = vectors.scales[row]
    for i in range(vectors.dimensions):
        out[i] = get_value(vectors, row * vectors.dimensions + i) * scale


@helper(forceinline=True)
def add_differences(sums: Any, differences: Any, l1: bool) -> Any:
    return sums + absolute(differences) if l1 else multiply_add(differences, differences, sums)


@helper(forceinline=True)
def _load_differences(
    points: QuantizedVectors, first: int, scale: float, values: Floats, i: int
) -> Any:
    if len(points.rows_u8):
        chunk = load_as_f64(points.rows_u8, first + i)
    elif len(points.rows_f32):
        chunk = load_as_f64(points.rows_f32, first + i)
    else:
        chunk = load_line(points.rows_f64, first + i)
    return multiply_add(chunk, splat_line(-scale), load_line(values, i))


@helper()
def compute_distance(points: QuantizedVectors, row: int, values: Floats) -> float:
    """An odd end is the last eight values, less those already counted."""
    count, scale, l1 = points.dimensions, points.scales[np.uint64(row)], points.l1
    first, found = row * count, 0.0
    if count < 8:
        for i in range(count):
            difference = get_value(points, first + i) * scale - values[i]
            found += abs(difference) if l1 else difference * difference
    else:
        sums = others = splat_line(0.0)
        for i in range(count >> 3):
            sums, others = (
                others,
                add_differences(sums, _load_differences(points, first, scale, values, 8 * i), l1),
            )
        rest = keep_last(_load_differences(points, first, scale, values, count - 8), count & 7)
        found = reduce_add(add_differences(sums, rest, l1) + others)
    return found if l1 else math.sqrt(found)


@helper(forceinline=True)
def compute_code_distance(a: QuantizedVectors, i: int, b: QuantizedVectors, j: int) -> Any:
    width, sums = a.codes.shape[1], splat(np.int32(0))
    for line in range(width >> 6):
        for part in range(0, LINE_BYTES, VECTOR_BYTES):
            offset = LINE_BYTES * line + part
            left = load_i32(a.codes, i * width + offset)
            right = load_i32(b.codes, j * width + offset)
            if a.l1:
                sums = sum_u8(sums, minimum_u8(left, right))
            else:
                sums = dot_u8_i8(sums, left, center_u8(right))
    return np.float32(a.leads[np.uint64(i)] + b.terms[np.uint64(j)] - 2 * reduce_add(sums))


@helper(forceinline=True)
def widen_code(source: QuantizedVectors, row: int, widened: NDArray[np.int32]) -> None:
    """Write each vector of a code as two vectors of int16."""
    width = source.codes.shape[1]
    for i in range(0, width, VECTOR_BYTES):
        code = load_i32(source.codes, row * width + i)
        store(widened, i >> 1, even_u8(code))
        store(widened, (i >> 1) + LANES_I32, odd_u8(code))


@helper(forceinline=True)
def compute_search_distance(
    a: QuantizedVectors,
    i: int,
    widened: NDArray[np.int32],
    b: QuantizedVectors,
    j: int,
    prefetch_target: int,
) -> Any:
    """`compute_code_distance`, given `widen_code`'s result. Prefetches row `prefetch_target`."""
    if a.l1 or HAS_BYTE_DOT:
        prefetch_code(b, prefetch_target)
        return compute_code_distance(a, i, b, j)
    width = a.codes.shape[1]
    evens = odds = splat(np.int32(0))
    for line in range(width >> 6):
        prefetch(b.codes, prefetch_target * width + LINE_BYTES * line)
        for part in range(0, LINE_BYTES, VECTOR_BYTES):
            right = load_i32(b.codes, j * width + LINE_BYTES * line + part)
            pair = LINE_BYTES // 2 * line + part // 2
            evens = dot_i16(evens, even_u8(right), load_i32(widened, pair))
            odds = dot_i16(odds, odd_u8(right), load_i32(widened, pair + LANES_I32))
    return np.float32(a.terms[np.uint64(i)] + b.terms[np.uint64(j)] - 2 * reduce_add(evens + odds))


@helper(forceinline=True)
def prefetch_row(points: QuantizedVectors, row: int) -> None:
    first, count = row * points.dimensions, points.dimensions
    prefetch(points.scales, row)
    for line in range(min(count + 63 >> 6, 16) if len(points.rows_u8) else 0):
        prefetch(points.rows_u8, first + 64 * line)
    for line in range(min(count + 15 >> 4, 16) if len(points.rows_f32) else 0):
        prefetch(points.rows_f32, first + 16 * line)
    for line in range(min(count + 7 >> 3, 16) if len(points.rows_f64) else 0):
        prefetch(points.rows_f64, first + 8 * line)


@helper(forceinline=True)
def prefetch_code(points: QuantizedVectors, row: int) -> None:
    width = points.codes.shape[1]
    prefetch(points.terms, row)
    for line in range(min(width >> 6, 8)):
        prefetch(points.codes, row * width + 64 * line)


@helper(forceinline=True)
def compute_radius(queries: QuantizedVectors, query: int, kth_distance: float) -> Any:
    """The maximum distance between the codes of the query and a nearer point, less its error."""
    # The last term keeps a tiny radius from rounding to zero.
    radius = (kth_distance / queries.step + queries.errors[query]) * ROUND_UP + 1e-6 * (
        kth_distance > 0
    )
    return np.float32(radius)


@helper(forceinline=True)
def measure(
    points: QuantizedVectors,
    point: int,
    queries: QuantizedVectors,
    query: int,
    ids: Ids,
    out: Distances,
) -> Any:
    """Insert a point in a query's results, and return the query's radius."""
    insert_result(
        ids[query], out[query], point, compute_distance(points, point, queries.rows_f64[query])
    )
    return compute_radius(queries, query, out[query, 0])


@helper(forceinline=True)
def may_be_nearer(points: QuantizedVectors, row: int, difference: float, radius: float) -> bool:
    limit = radius + points.errors[row]
    bound = limit if points.l1 else limit * limit
    # Far off a fine grid, both sides overflow, and then nothing is ruled out.
    return difference < bound or bound == np.inf
