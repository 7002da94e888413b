"""EM's pass, fused: a block of points stays in cache from its densities to its moments."""

import math
from typing import Any

import numpy as np
from numpy import uintp

from algorace_backends.drivers.arrays import aligned_zeros
from algorace_backends.numba.clusterer.kmeans import make_assigner
from algorace_backends.numba.jit import helper, kernel
from algorace_backends.numba.simd.floats import multiply_add, select_less
from algorace_backends.numba.simd.target import LANES_F64, TILE_VECTORS
from algorace_backends.numba.simd.vectors import load, reduce_add, splat, store
from algorace_problems.clusterer.validation import Floats, Labels

__all__ = ["make_assigner", "run_e_step"]

BLOCK = 128
TILE = 4
PEAKS, TOTALS, BEST, WEIGHTED = range(4)
"""The rows of `lanes`. A tile of weighted rows starts at the last."""


@helper(forceinline=True)
def _exponentiate(terms: Floats, c: int, lanes: Floats) -> None:
    """exp(x) is the 128th power of a short series in x / 128. Below -64 it counts as zero."""
    zero, one, floor = splat(0.0), splat(1.0), splat(-64.0)
    for at in range(0, BLOCK, LANES_F64):
        log = load(terms, c * BLOCK + at) - load(lanes, PEAKS * BLOCK + at)
        x, value = select_less(floor, log, log, zero) * splat(1 / 128), one
        for term in range(14):
            value = multiply_add(value, x * splat(1 / (14 - term)), one)
        for _ in range(7):
            value = value * value
        value = select_less(floor, log, value, zero)
        store(terms, c * BLOCK + at, value)
        store(lanes, TOTALS * BLOCK + at, load(lanes, TOTALS * BLOCK + at) + value)


@helper()
def _subtract(block: Floats, centers: Floats, c: int, z: Floats) -> None:
    for i in range(len(block)):
        center = splat(centers[c, i])
        for at in range(i * BLOCK, (i + 1) * BLOCK, LANES_F64):
            store(z, BLOCK + at, load(block, at) - center)


@helper(forceinline=True)
def _load_four(array: Floats, at: int, step: int) -> Any:
    a, b = load(array, at), load(array, at + step)
    return a, b, load(array, at + 2 * step), load(array, at + 3 * step)


@helper(forceinline=True)
def _add_scaled(sums: Any, four: Any, factor: Any) -> Any:
    a, b = multiply_add(four[0], factor, sums[0]), multiply_add(four[1], factor, sums[1])
    return a, b, multiply_add(four[2], factor, sums[2]), multiply_add(four[3], factor, sums[3])


@helper(forceinline=True)
def _add_squares(sums: Any, y: Any) -> Any:
    a, b = multiply_add(y[0], y[0], sums[0]), multiply_add(y[1], y[1], sums[1])
    return a, b, multiply_add(y[2], y[2], sums[2]), multiply_add(y[3], y[3], sums[3])


@helper(forceinline=True)
def _log_terms(z: Floats, whitener: Floats, constant: float, logs: Floats) -> None:
    """Whiten four vectors of points: by the triangle's odd rows, then by its tiles of rows."""
    zero, half, lead = splat(0.0), splat(-0.5), splat(constant)
    width, zeros = len(whitener), (zero, zero, zero, zero)
    for part in range(0, BLOCK, 4 * LANES_F64):
        squares = zeros
        for i in range(width % TILE_VECTORS):
            a = zeros
            for j in range(i + 1):
                four = _load_four(z, (j + 1) * BLOCK + part, LANES_F64)
                a = _add_scaled(a, four, splat(whitener[i, j]))
            squares = _add_squares(squares, a)
        for i in range(width % TILE_VECTORS, width, TILE_VECTORS):
            a = b = c = d = zeros
            for j in range(i + TILE_VECTORS):
                four = _load_four(z, (j + 1) * BLOCK + part, LANES_F64)
                a = _add_scaled(a, four, splat(whitener[uintp(i), j]))
                b = _add_scaled(b, four, splat(whitener[uintp(i + 1), j]))
                if TILE_VECTORS == 4:
                    c = _add_scaled(c, four, splat(whitener[uintp(i + 2), j]))
                    d = _add_scaled(d, four, splat(whitener[uintp(i + 3), j]))
            squares = _add_squares(_add_squares(squares, a), b)
            if TILE_VECTORS == 4:
                squares = _add_squares(_add_squares(squares, c), d)
        for v in range(4):
            store(logs, part + LANES_F64 * v, multiply_add(squares[v], half, lead))


@helper(forceinline=True)
def _add_totals(moments: Floats, i: int, j: int, four: Any) -> None:
    moments[uintp(i), uintp(j)] += reduce_add(four[0])
    moments[uintp(i + 1), uintp(j)] += reduce_add(four[1])
    moments[uintp(i + 2), uintp(j)] += reduce_add(four[2])
    moments[uintp(i + 3), uintp(j)] += reduce_add(four[3])


@helper(forceinline=True)
def _add_tile(z: Floats, lanes: Floats, i: int, j: int, moments: Floats) -> None:
    zero = splat(0.0)
    a = b = c = d = zero, zero, zero, zero
    for at in range(0, BLOCK, LANES_F64):
        left = _load_four(lanes, WEIGHTED * BLOCK + at, BLOCK)
        right = _load_four(z, j * BLOCK + at, BLOCK)
        a, b = _add_scaled(a, left, right[0]), _add_scaled(b, left, right[1])
        if TILE_VECTORS == 4:
            c, d = _add_scaled(c, left, right[2]), _add_scaled(d, left, right[3])
    _add_totals(moments, i, j, a)
    _add_totals(moments, i, j + 1, b)
    if TILE_VECTORS == 4:
        _add_totals(moments, i, j + 2, c)
        _add_totals(moments, i, j + 3, d)


@helper(forceinline=True)
def _add_moments(z: Floats, terms: Floats, lanes: Floats, moments: Floats) -> None:
    """Whole tiles first, which also write above the diagonal, and then the rows that are left."""
    first = 0
    while first < len(z):
        size = TILE if first + TILE <= len(z) else 1
        for at in range(0, BLOCK, LANES_F64):
            responsibility = load(terms, at) * load(lanes, TOTALS * BLOCK + at)
            for i in range(size):
                store(
                    lanes,
                    (WEIGHTED + i) * BLOCK + at,
                    responsibility * load(z, (first + i) * BLOCK + at),
                )
        if size == TILE:
            for j in range(0, first + TILE, TILE_VECTORS):
                _add_tile(z, lanes, first, j, moments)
        else:
            for j in range(first + 1):
                sums = splat(0.0)
                for at in range(0, BLOCK, LANES_F64):
                    left = load(lanes, WEIGHTED * BLOCK + at)
                    sums = multiply_add(left, load(z, j * BLOCK + at), sums)
                moments[uintp(first), j] += reduce_add(sums)
        first += size


@kernel(_nrt=False)
def _run_e_step_block(
    points: Floats,
    weights: Floats,
    means: Floats,
    whiteners: Floats,
    constants: Floats,
    pivots: Floats,
    labels: Labels,
    moments: Floats,
    scratch: tuple[Floats, ...],
) -> float:
    block, z, terms, lanes = scratch
    likelihood = 0.0
    for first in range(0, len(points), BLOCK):
        size = min(BLOCK, len(points) - first)
        for i in range(len(block)):
            for lane in range(size):
                block[i, lane] = points[uintp(first + lane), i]
        for c in range(len(means)):
            _subtract(block, means, c, z)
            _log_terms(z, whiteners[c], constants[c], terms[c])
        for at in range(0, BLOCK, LANES_F64):
            peak, best = splat(-np.inf), splat(0.0)
            for c in range(len(means)):
                log = load(terms, c * BLOCK + at)
                best = select_less(peak, log, splat(float(c)), best)
                peak = select_less(peak, log, log, peak)
            store(lanes, PEAKS * BLOCK + at, peak)
            store(lanes, BEST * BLOCK + at, best)
            store(lanes, TOTALS * BLOCK + at, splat(0.0))
        for c in range(len(means)):
            _exponentiate(terms, c, lanes)
        subtotal = 0.0
        for lane in range(size):
            point = uintp(first + lane)
            labels[point] = lanes[BEST, lane]
            subtotal += weights[point] * (lanes[PEAKS, lane] + math.log(lanes[TOTALS, lane]))
            lanes[TOTALS, lane] = weights[point] / lanes[TOTALS, lane]
        likelihood += subtotal
        for lane in range(size, BLOCK):
            lanes[TOTALS, lane] = 0
        for c in range(len(pivots)):
            _subtract(block, pivots, c, z)
            _add_moments(z, terms[c], lanes, moments[c])
    return likelihood


def run_e_step(
    points: Floats,
    weights: Floats,
    means: Floats,
    whiteners: Floats,
    constants: Floats,
    pivots: Floats,
    labels: Labels,
    moments: Floats,
) -> float:
    k, width = means.shape
    extra_rows = WEIGHTED + TILE
    rows = aligned_zeros((2 * width + 1 + k + extra_rows, BLOCK), np.float64)
    rows[width] = 1
    scratch = (
        rows[:width],
        rows[width : -k - extra_rows],
        rows[-k - extra_rows : -extra_rows],
        rows[-extra_rows:],
    )
    return _run_e_step_block(
        points, weights, means, whiteners, constants, pivots, labels, moments, scratch
    )
