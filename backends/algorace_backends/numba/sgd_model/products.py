"""A row's product with the weights, and its addition to them. Dense rows have no `columns`."""

import math
from typing import Any

import numpy as np

from algorace_backends.numba.jit import helper
from algorace_backends.numba.simd.floats import load_as_f64, multiply_add
from algorace_backends.numba.simd.scalars import prefetch
from algorace_backends.numba.simd.vectors import load_line, reduce_add, splat_line, store

# Unsigned indices avoid numba's test for negative ones.
U: Any = np.uint64
LANES, PREFETCH_DISTANCE, STREAM_AHEAD = 8, 64, 512
CACHED_WEIGHTS = 2**18
inlined = helper(fastmath={"contract"}, forceinline=True)


@inlined
def get_row_span(starts: Any, row: int, width: int) -> tuple[Any, Any]:
    if len(starts):
        return np.int64(starts[U(row)]), np.int64(starts[U(row + 1)])
    return row * width, (row + 1) * width


@inlined
def _sparse_dot(columns: Any, values: Any, start: int, stop: int, weights: Any) -> float:
    size = U(len(weights))
    if len(weights) > CACHED_WEIGHTS:
        for k in range(start + PREFETCH_DISTANCE, min(stop + PREFETCH_DISTANCE, len(columns))):
            prefetch(weights, columns[U(k)])
    k, product = start, 0.0
    while k + 3 < stop:
        a, b = U(columns[U(k)]), U(columns[U(k + 1)])
        c, d = U(columns[U(k + 2)]), U(columns[U(k + 3)])
        if a >= size or b >= size or c >= size or d >= size:
            return math.nan
        prefetch(values, k + STREAM_AHEAD)
        prefetch(columns, k + STREAM_AHEAD)
        pair = weights[a] * values[U(k)] + weights[b] * values[U(k + 1)]
        product += pair + (weights[c] * values[U(k + 2)] + weights[d] * values[U(k + 3)])
        k += 4
    while k < stop:
        a = U(columns[U(k)])
        if a >= size:
            return math.nan
        product += weights[a] * values[U(k)]
        k += 1
    return product


@inlined
def _grow(sums: Any, values: Any, at: int, weights: Any) -> Any:
    prefetch(values, at + STREAM_AHEAD)
    return multiply_add(load_as_f64(values, at), weights, sums)


@inlined
def _finish(sums: Any, values: Any, start: int, weights: Any) -> float:
    """The sum of the lanes, and of the row's last few products, which fill no vector."""
    size, rest = len(weights), 0.0
    for k in range(size & (LANES - 1)):
        rest += values[U(start + (size & -LANES) + k)] * weights[U((size & -LANES) + k)]
    return rest + reduce_add(sums) if size >= LANES else rest


@inlined
def dot(columns: Any, values: Any, start: int, stop: int, weights: Any) -> float:
    """NaN if a column is out of range."""
    if len(columns) or start == stop:
        return _sparse_dot(columns, values, start, stop, weights)
    sums = splat_line(0.0)
    for k in range(0, len(weights) & -LANES, LANES):
        sums = _grow(sums, values, start + k, load_line(weights, k))
    return _finish(sums, values, start, weights)


@inlined
def dot_four_rows(values: Any, row: int, row_stride: int, weights: Any, out: Any) -> None:
    """Four dense rows, far apart, so that memory serves four streams at once."""
    start, stride = row * len(weights), row_stride * len(weights)
    a = b = c = d = splat_line(0.0)
    for k in range(0, len(weights) & -LANES, LANES):
        shared, at = load_line(weights, k), start + k
        a, b = _grow(a, values, at, shared), _grow(b, values, at + stride, shared)
        c, d = _grow(c, values, at + 2 * stride, shared), _grow(d, values, at + 3 * stride, shared)
    out[U(row)] = _finish(a, values, start, weights)
    out[U(row + row_stride)] = _finish(b, values, start + stride, weights)
    out[U(row + 2 * row_stride)] = _finish(c, values, start + 2 * stride, weights)
    out[U(row + 3 * row_stride)] = _finish(d, values, start + 3 * stride, weights)


@inlined
def add_row(columns: Any, values: Any, k: int, stop: int, weights: Any, factor: float) -> None:
    if len(columns):
        while k + 3 < stop:
            for lane in range(4):
                weights[U(columns[U(k + lane)])] += factor * values[U(k + lane)]
            k += 4
        while k < stop:
            weights[U(columns[U(k)])] += factor * values[U(k)]
            k += 1
        return
    vector_end, factors = (stop - k) & -LANES, splat_line(factor)
    for j in range(0, vector_end, LANES):
        store(weights, j, multiply_add(factors, load_as_f64(values, k + j), load_line(weights, j)))
    for j in range((stop - k) & (LANES - 1)):
        weights[U(vector_end + j)] += factor * values[U(k + vector_end + j)]
