"""Message passing. `drivers.gnn_layer.core.Kernels` gives each kernel's contract."""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from algorace_backends.drivers.gnn_layer import core
from algorace_backends.drivers.gnn_layer.core import CACHED_WEIGHTS, MAX, MEAN, RUN, TALL_BAND
from algorace_backends.drivers.gnn_layer.edges import Rows
from algorace_backends.numba.gnn_layer import edges as edges
from algorace_backends.numba.jit import helper, kernel
from algorace_backends.numba.simd.scalars import prefetch
from algorace_backends.numba.simd.target import LINE_BYTES, TILE_VECTORS, VECTOR_BYTES
from algorace_backends.numba.simd.tuples import (
    add_outer,
    add_scaled,
    load_all,
    load_like,
    max_scaled,
    prefetch_all,
    splat_all,
    store_all,
    store_first,
)
from algorace_backends.numba.simd.vectors import keep_first, load_line, reduce_add

Array = NDArray[Any]
Offsets = tuple[int, ...]


@kernel(_nrt=False)
def _column_max(rows: Rows, features: Array, out: Array) -> None:
    (starts, sources, weights), real = rows, out.dtype.type
    for row in range(len(out)):
        best, has_nan = real(-np.inf if starts[row + 1] > starts[row] else 0), False
        for edge in range(uint64(starts[row]), uint64(starts[row + 1])):
            message = weights[edge] * features[uint64(sources[edge]), 0]
            best = message if message > best else best
            has_nan |= message != message
        out[row, 0] = np.nan if has_nan else best


@kernel()
def _column_sum(rows: Rows, cells: Array, mean: bool, out: Array) -> None:
    """Gather messages in advance, so that a short row's length sets a mask and not a branch."""
    (starts, sources, weights), lanes = rows, LINE_BYTES // out.itemsize
    messages, first, gathered_end = np.empty(RUN + lanes, out.dtype), starts[0], starts[0]
    for row in range(len(out)):
        edge, stop, found = starts[row], starts[row + 1], 0.0
        while True:
            if stop > gathered_end:
                first, gathered_end = edge, min(edge + RUN, starts[len(out)])
                # Plain copies can use the integer unit, which has more loads.
                for j in range(uint64(first), uint64(gathered_end)):
                    messages[j - uint64(first)] = cells[uint64(sources[j])]
                for j in range(uint64(first), uint64(gathered_end)):
                    messages[j - uint64(first)] *= weights[j]
            end = min(stop, gathered_end)
            run = keep_first(load_line(messages, edge - first), end - edge)
            while (edge := edge + lanes) < end:
                run += keep_first(load_line(messages, edge - first), end - edge)
            edge, found = end, found + reduce_add(run)
            if edge == stop:
                break
        out[row, 0] = found / max(1, stop - starts[row]) if mean else found


@kernel(_nrt=False)
def _gather(
    rows: Rows,
    features: Array,
    out: Array,
    at: Offsets,
    lanes: Offsets,
    mean: bool,
    is_max: bool | None,
    ahead: int | None,
) -> None:
    """A tuple's length and a `None` are in the argument's type, so tests on them cost nothing."""
    (starts, sources, weights), real, width = rows, out.dtype.type, out.shape[1]
    span, last, zeros = at[-1] + len(lanes), starts[len(out)] - 1, splat_all(at, lanes, real(0))
    for row in range(len(out)):
        start, stop, column = starts[row], starts[row + 1], 0
        scale = real(1) / real(max(1, stop - start)) if mean else real(1)
        while True:
            totals = splat_all(
                at, lanes, real(-np.inf if is_max is not None and start < stop else 0)
            )
            edge = start
            while edge < stop:
                run, other, run_stop = zeros, zeros, min(edge + RUN, stop)
                while edge < run_stop:
                    if ahead is not None:
                        prefetch_offset = sources[uint64(min(edge + ahead, last))] * width + column
                        prefetch_all(features, prefetch_offset, at)
                        prefetch(features, prefetch_offset + span - 1)
                    source = load_like(features, sources[uint64(edge)] * width + column, at, run)
                    if is_max is None:
                        run = add_scaled(run, weights[uint64(edge)], source)
                    else:
                        totals = max_scaled(totals, weights[uint64(edge)], source)
                    if len(at) <= 2:
                        # Two sums alternate, so that neither waits for its last multiply-add.
                        run, other = other, run
                    edge += 1
                if is_max is None:
                    totals = add_scaled(totals, scale, add_scaled(run, real(1), other))
            store_all(out, row * width + column, at, totals)
            if len(at) <= 2 or column + span == width:
                break
            # Vectors that would pass the row's end step back, and repeat some columns' work.
            column = min(column + span, width - span)


@cache
def _compute_offsets(width: int, itemsize: int) -> tuple[Offsets, Offsets]:
    lanes, vectors = core.choose_vectors(width, LINE_BYTES // itemsize)
    return tuple(min(position * lanes, width - lanes) for position in range(vectors)), (0,) * lanes


def gather(
    starts: Array, sources: Array, weights: Array, features: Array, reduce: int, out: Array
) -> None:
    rows, width = (starts, sources, weights), out.shape[1]
    if width > 1:
        at, lanes = _compute_offsets(width, out.itemsize)
        ahead = (
            core.PREFETCH_DISTANCE
            if core.should_prefetch(len(features), width * out.itemsize)
            else None
        )
        _gather(rows, features, out, at, lanes, reduce == MEAN, reduce == MAX or None, ahead)
    elif reduce == MAX:
        _column_max(rows, features, out)
    else:
        _column_sum(rows, features.ravel(), reduce == MEAN, out)


@helper()
def _get_row_offsets(row: int, last: int, step: int) -> Offsets:
    """Where they start. Rows past the end repeat the last."""
    return (
        min(row, last) * step,
        min(row + 1, last) * step,
        min(row + 2, last) * step,
        min(row + 3, last) * step,
    )


@kernel(_nrt=False)
def transform(left: Array, matrix: Array, base: Array, out: Array) -> None:
    """Eight sums or more at once hide a multiply-add's delay."""
    (rows, inner), width, lanes = left.shape, matrix.shape[1], VECTOR_BYTES // out.itemsize
    step, columns, last = width if len(base) > 1 else 0, out.shape[1], rows - 1
    at, span = (0, lanes, 2 * lanes, 3 * lanes)[:TILE_VECTORS], TILE_VECTORS * lanes
    wide, band = width - width % span, TALL_BAND if matrix.size > CACHED_WEIGHTS else 8
    for first in range(0, rows, band):
        stop = min(first + band, rows)
        for column in range(0, wide, span):
            kept = lanes, lanes, lanes, columns - column - span + lanes
            for row in range(first, stop, 4):
                r0, r1, r2, r3 = _get_row_offsets(row, last, 1)
                x0, x1, x2, x3 = uint64(r0), uint64(r1), uint64(r2), uint64(r3)
                a, b = (
                    load_all(base, r0 * step + column, at),
                    load_all(base, r1 * step + column, at),
                )
                c, d = (
                    load_all(base, r2 * step + column, at),
                    load_all(base, r3 * step + column, at),
                )
                for i in range(inner):
                    prefetch(left, (row + 8) * inner + 4 * i)
                    right, j = load_all(matrix, i * width + column, at), uint64(i)
                    a, b = add_scaled(a, left[x0, j], right), add_scaled(b, left[x1, j], right)
                    c, d = add_scaled(c, left[x2, j], right), add_scaled(d, left[x3, j], right)
                store_first(out, r0 * columns + column, at, a, kept)
                store_first(out, r1 * columns + column, at, b, kept)
                store_first(out, r2 * columns + column, at, c, kept)
                store_first(out, r3 * columns + column, at, d, kept)
        for column in range(wide, width, lanes):
            for top in range(first, stop, 8):
                upper, lower = (
                    _get_row_offsets(top, last, inner),
                    _get_row_offsets(top + 4, last, inner),
                )
                e = load_all(base, column, _get_row_offsets(top, last, step))
                f = load_all(base, column, _get_row_offsets(top + 4, last, step))
                for i in range(inner):
                    prefetch(left, (top + 8) * inner + 8 * i)
                    (one,) = load_all(matrix, i * width + column, (0,))
                    e, f = (
                        add_outer(left, i, upper, one, e),
                        add_outer(left, i, lower, one, f),
                    )
                rest = columns - column
                kept = rest, rest, rest, rest
                store_first(out, column, _get_row_offsets(top, last, columns), e, kept)
                store_first(out, column, _get_row_offsets(top + 4, last, columns), f, kept)


@kernel()
def attend(
    starts: Array, sources: Array, as_source: Array, as_target: Array, slope: float, weights: Array
) -> None:
    real = weights.dtype.type
    for row in range(len(as_target)):
        start, stop = uint64(starts[row]), uint64(starts[row + 1])
        top, weight_sum = real(-np.inf), 0.0
        for edge in range(start, stop):
            score = as_source[uint64(sources[edge])] + as_target[row]
            score = max(score, real(slope) * score)
            weights[edge] = score
            top = max(top, score)
        for edge in range(start, stop):
            weights[edge] = math.exp(weights[edge] - top)
            weight_sum += weights[edge]
        scale = real(1 / weight_sum)
        for edge in range(start, stop):
            weights[edge] *= scale


@kernel(_nrt=False)
def attend_factored(
    starts: Array, sources: Array, as_source: Array, as_target: Array, weights: Array
) -> None:
    for row in range(len(as_target)):
        start, stop = uint64(starts[row]), uint64(starts[row + 1])
        plain, leaky, total = as_target[row, 0], as_target[row, 1], 0.0
        for edge in range(start, stop):
            source = uint64(sources[edge])
            weights[edge] = max(as_source[source, 0] * plain, as_source[source, 1] * leaky)
            total += weights[edge]
        scale = weights.dtype.type(1 / total)
        for edge in range(start, stop):
            weights[edge] *= scale
