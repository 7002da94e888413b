"""Nearest centres in single precision, resolved in double. The driver gives the error bound."""

from typing import Any

import numpy as np
from numpy import float32, int32, uintp

from algorace_backends.drivers.clusterer.screening import (
    BLOCK,
    CANCELLATION,
    PANEL,
    UNDECIDED,
    UNDERFLOW,
    Floats32,
)
from algorace_backends.numba.jit import VECTOR_MATH, helper, kernel
from algorace_backends.numba.simd.floats import multiply_add, select_less
from algorace_backends.numba.simd.scalars import prefetch
from algorace_backends.numba.simd.target import LANES_F32
from algorace_backends.numba.simd.vectors import load, splat, store
from algorace_problems.clusterer.validation import Floats, Labels

BATCH = 256
PREFETCH_DISTANCE = 6
INFINITY = float32(np.inf)


@helper(fastmath=VECTOR_MATH, forceinline=True)
def compute_squared_distance(points: Any, point: Any, centers: Floats, center: Any) -> float:
    square = 0.0
    for i in range(points.shape[1]):
        difference = points[uintp(point), i] - centers[uintp(center), i]
        square += difference * difference
    return square


@kernel(_nrt=False, fastmath=VECTOR_MATH)
def pack(points: Any, origin: Floats, packed: Floats32, norms: Floats32) -> None:
    for block in range(len(packed)):
        first = block * BLOCK
        size = min(BLOCK, len(points) - first)
        for lane in range(size):
            norm = 0.0
            for i in range(len(origin)):
                difference = points[uintp(first + lane), i] - origin[i]
                norm += difference * difference
            norms[uintp(first + lane)] = norm
        for i in range(len(origin)):
            origin_value = origin[i]
            for lane in range(size):
                packed[block, i, lane] = points[uintp(first + lane), i] - origin_value


@kernel(_nrt=False)
def pack_centers(centers: Floats, origin: Floats, panels: Floats32, squares: Floats32) -> None:
    for center in range(len(centers)):
        panel, lane, square = center // panels.shape[2], center % panels.shape[2], 0.0
        for i in range(len(origin)):
            difference = float32(centers[center, i] - origin[i])
            panels[uintp(panel), i, uintp(lane)] = -2 * difference
            square += np.float64(difference) * difference
        squares[center] = square


@helper(forceinline=True)
def _rank(state: Any, score: Any, center: int) -> Any:
    best, second, nearest = state
    larger = select_less(best, score, score, best)
    nearest = select_less(score, best, splat(int32(center)), nearest)
    return (
        select_less(score, best, score, best),
        select_less(larger, second, larger, second),
        nearest,
    )


@helper(forceinline=True)
def _store_labels(
    state: Any, norms: Floats32, relative_error: float, found: Labels, at: int
) -> None:
    best, second, nearest = state
    norm = load(norms, at)
    margin = splat(float32(relative_error)) * (norm + norm + best) + splat(float32(UNDERFLOW))
    store(found, at, select_less(best + margin, second, nearest, splat(int32(UNDECIDED))))


@kernel(_nrt=False)
def scan(
    packed: Floats32,
    norms: Floats32,
    panels: Floats32,
    squares: Floats32,
    relative_error: float,
    found: Labels,
) -> None:
    width = packed.shape[1]
    for point in range(0, len(packed) * BLOCK, 2 * LANES_F32):
        start = (point & -BLOCK) * width + (point & BLOCK - 1)
        first = last = splat(INFINITY), splat(INFINITY), splat(int32(0))
        for panel in range(len(panels)):
            center = panel * PANEL
            a0 = a1 = splat(squares[uintp(center)])
            b0 = b1 = splat(squares[uintp(center + 1)])
            c0 = c1 = splat(squares[uintp(center + 2)])
            d0 = d1 = splat(squares[uintp(center + 3)])
            for i in range(width):
                at = start + i * BLOCK
                low, high = load(packed, at), load(packed, at + LANES_F32)
                a, b = splat(panels[panel, i, 0]), splat(panels[panel, i, 1])
                c, d = splat(panels[panel, i, 2]), splat(panels[panel, i, 3])
                a0, a1 = multiply_add(a, low, a0), multiply_add(a, high, a1)
                b0, b1 = multiply_add(b, low, b0), multiply_add(b, high, b1)
                c0, c1 = multiply_add(c, low, c0), multiply_add(c, high, c1)
                d0, d1 = multiply_add(d, low, d0), multiply_add(d, high, d1)
            first = _rank(_rank(first, a0, center), b0, center + 1)
            first = _rank(_rank(first, c0, center + 2), d0, center + 3)
            last = _rank(_rank(last, a1, center), b1, center + 1)
            last = _rank(_rank(last, c1, center + 2), d1, center + 3)
        _store_labels(first, norms, relative_error, found, point)
        _store_labels(last, norms, relative_error, found, point + LANES_F32)


@helper(fastmath=VECTOR_MATH, forceinline=True)
def _add_point(points: Any, point: Any, origin: Floats, weight: float, sums: Any, at: int) -> None:
    width, row, norm = len(origin), uintp(at), 0.0
    for i in range(width):
        difference = points[point, i] - origin[i]
        sums[row, i] += weight * difference
        norm += difference * difference
    sums[row, width] += weight
    sums[row, width + 1] += weight * np.sqrt(norm)


@kernel(fastmath=VECTOR_MATH)
def resolve_labels(
    points: Any,
    weights: Floats,
    origin: Floats,
    centers: Floats,
    found: Labels,
    labels: Labels,
    sums: Floats,
) -> None:
    width, line, changed = len(origin), 64 // points.itemsize, np.empty(BATCH, uintp)
    for first in range(0, len(points), BATCH):
        # Listing the few points that need work lets their rows be fetched ahead.
        count = 0
        for slot in range(min(BATCH, len(points) - first)):
            point = uintp(first + slot)
            changed[uintp(count)] = point
            count += (found[point] != labels[point]) | (found[point] == UNDECIDED)
        for index in range(count):
            ahead = np.intp(changed[uintp(min(index + PREFETCH_DISTANCE, count - 1))]) * width
            for at in range(min(width // line, 6) + 2):
                prefetch(points, ahead + at * line)
            point = changed[index]
            if found[point] == UNDECIDED:
                best = np.inf
                for center in range(len(centers)):
                    square = compute_squared_distance(points, point, centers, center)
                    if square < best:
                        best, found[point] = square, center
            if found[point] != labels[point]:
                if labels[point] != UNDECIDED:
                    _add_point(points, point, origin, -weights[point], sums, labels[point])
                labels[point] = found[point]
                _add_point(points, point, origin, weights[point], sums, labels[point])


@kernel(_nrt=False)
def compute_means(
    sums: Floats, origin: Floats, centers: Floats, peaks: Floats, means: Floats
) -> bool:
    width = len(origin)
    for center in range(len(sums)):
        for i in range(2):
            if sums[center, width + i] < CANCELLATION * peaks[center, i]:
                return False
            peaks[center, i] = max(peaks[center, i], sums[center, width + i])
        mass = sums[center, width]
        for i in range(width):
            mean = sums[center, i] / mass + origin[i]
            means[center, i] = mean if mass > 0 else centers[center, i]
    return True


@kernel(_nrt=False)
def update_min_distances(points: Any, centers: Floats, labels: Labels, distances: Floats) -> None:
    for point in range(len(points)):
        distances[point] = min(
            distances[point], compute_squared_distance(points, point, centers, labels[point])
        )
