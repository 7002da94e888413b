"""Nearest centers from int16 products and bounds on groups. The driver gives the error bound."""

import math
from typing import Any

import numpy as np
from numpy import float32, int32, uintp

from algorace_backends.drivers.clusterer.bounded import (
    CODE_NORM,
    GROUP,
    MAX_CODE,
    MIN_SCALE,
    Codes,
    Groups,
)
from algorace_backends.drivers.clusterer.screening import UNDECIDED, UNDERFLOW, Floats32
from algorace_backends.numba.clusterer.screening import compute_squared_distance
from algorace_backends.numba.jit import VECTOR_MATH, helper, kernel
from algorace_backends.numba.simd.floats import minimum, multiply_add, reduce_min
from algorace_backends.numba.simd.integers import convert_to_f32, dot_i16, load_i32, load_splat_i32
from algorace_backends.numba.simd.target import LANES_F32, LANES_I32
from algorace_backends.numba.simd.vectors import load, reduce_add, splat, store
from algorace_problems.clusterer.validation import Floats, Labels

BATCH = 256
TILE = 6
INFINITY = float32(np.inf)


@kernel(_nrt=False, fastmath=VECTOR_MATH)
def quantize(rows: Any, origin: Floats, codes: Codes) -> float:
    max_error = 0.0
    for row in range(len(rows)):
        square, overflow_count, errors = 0.0, 0, 0.0
        for i in range(len(origin)):
            square += (rows[row, i] - origin[i]) * (rows[row, i] - origin[i])
        norm = math.sqrt(square)
        for i in range(len(origin)):
            overflow_count += int(abs(rows[row, i] - origin[i]) > norm * (MAX_CODE / CODE_NORM))
        scale = max(norm / (MAX_CODE if overflow_count else CODE_NORM), MIN_SCALE)
        factor = 1 / scale
        for i in range(len(origin)):
            value = (rows[row, i] - origin[i]) * factor
            level = np.rint(value)
            errors += (value - level) * (value - level)
            codes.values[row, i] = int32(level)
        codes.scales[row], codes.norms[row] = scale, square
        if scale > MIN_SCALE:
            max_error = max(max_error, math.sqrt(errors) * scale / norm)
    return max_error


@helper(forceinline=True)
def _compute_margin(relative_error: float, norm: Any, square: Any) -> Any:
    return float32(relative_error) * (norm + square) + float32(UNDERFLOW)


@helper(forceinline=True)
def _compute_radius(
    codes: Codes, point: int, centers: Codes, slot: int, relative_error: float
) -> Any:
    """An upper bound on the distance from a point to the center in `slot`."""
    width, sums, norm = codes.values.shape[1], splat(int32(0)), codes.norms[point]
    for i in range(0, width, 2 * LANES_I32):
        row = load_i32(codes.values, point * width + i)
        sums = dot_i16(sums, row, load_i32(centers.values, slot * width + i))
    product = float32(reduce_add(sums)) * centers.scales[slot] * codes.scales[point]
    square = max(norm + centers.norms[slot] - float32(2) * product, float32(0))
    return np.sqrt(square + _compute_margin(relative_error, norm, square))


@helper(forceinline=True)
def _accumulate(sums: Any, low: Any, high: Any, values: Any, offset: int) -> Any:
    pair = load_splat_i32(values, offset)
    return dot_i16(sums[0], low, pair), dot_i16(sums[1], high, pair)


@helper()
def _multiply_tile(values: Any, rows: Any, panels: Any, group: int, products: Labels) -> None:
    """Write the products of `TILE` rows, which start at the offsets `rows`, with a group."""
    for lane in range(0, GROUP, 2 * LANES_I32):
        a = b = c = d = e = f = splat(int32(0)), splat(int32(0))
        for i in range(panels.shape[1]):
            offset = (group * panels.shape[1] + i) * GROUP + lane
            low, high = load(panels, offset), load(panels, offset + LANES_I32)
            a = _accumulate(a, low, high, values, rows[0] + 2 * i)
            b = _accumulate(b, low, high, values, rows[1] + 2 * i)
            c = _accumulate(c, low, high, values, rows[2] + 2 * i)
            d = _accumulate(d, low, high, values, rows[3] + 2 * i)
            e = _accumulate(e, low, high, values, rows[4] + 2 * i)
            f = _accumulate(f, low, high, values, rows[5] + 2 * i)
        for t, sums in enumerate((a, b, c, d, e, f)):
            store(products, t * GROUP + lane, sums[0])
            store(products, t * GROUP + lane + LANES_I32, sums[1])


@helper(forceinline=True)
def _score_tile(
    codes: Codes, first: int, indices: Labels, groups: Groups, group: int, scratch: Any
) -> None:
    scores, minima, products, rows = scratch[:4]
    for t in range(TILE):
        rows[t] = (first + indices[t]) * codes.values.shape[1]
    _multiply_tile(codes.values, rows, groups.panels, group, products)
    for t in range(TILE):
        cell, smallest = indices[t] * minima.shape[1] + group, splat(INFINITY)
        factor = splat(float32(-2) * codes.scales[uintp(first + indices[t])])
        for lane in range(0, GROUP, LANES_F32):
            values = convert_to_f32(load(products, t * GROUP + lane))
            values *= load(groups.codes.scales, group * GROUP + lane)
            values = multiply_add(values, factor, load(groups.codes.norms, group * GROUP + lane))
            store(scores, cell * GROUP + lane, values)
            smallest = minimum(smallest, values)
        minima[uintp(indices[t]), uintp(group)] = reduce_min(smallest)


@helper()
def _resolve_slot(
    scores: Floats32,
    minima: Floats32,
    limit: float,
    labels: Labels,
    points: Any,
    point: int,
    centers: Floats,
) -> int:
    """Return the slot of the nearest center among those whose score is at most `limit`."""
    best, best_slot = np.inf, 0
    for group in range(len(minima)):
        if minima[group] > limit:
            continue
        for slot in range(group * GROUP, (group + 1) * GROUP):
            if scores[uintp(slot)] <= limit:
                square = compute_squared_distance(points, point, centers, labels[slot])
                if square < best or (square == best and labels[slot] < labels[best_slot]):
                    best, best_slot = square, slot
    return best_slot


@helper(forceinline=True)
def _select_slot(
    scores: Floats32,
    minima: Floats32,
    norm: Any,
    relative_error: float,
    labels: Labels,
    points: Any,
    point: int,
    centers: Floats,
) -> int:
    best, best_group, close_count, best_lane = INFINITY, 0, int32(0), int32(0)
    for group in range(len(minima)):
        best_group = group if minima[group] < best else best_group
        best = min(best, minima[group])
    limit = best + _compute_margin(relative_error, norm, max(norm + best, float32(0)))
    for group in range(len(minima)):
        close_count = int32(close_count + (minima[group] <= limit))
    for lane in range(GROUP):
        is_close = scores[uintp(best_group * GROUP + lane)] <= limit
        close_count, best_lane = int32(close_count + is_close), int32(best_lane + lane * is_close)
    # The best score counts once as a group and once as a lane.
    if close_count > 2:
        return _resolve_slot(scores, minima, limit, labels, points, point, centers)
    return int(best_group * GROUP + best_lane)


@helper(forceinline=True)
def _update_bounds(
    scores: Floats32,
    minima: Floats32,
    slot: int,
    norm: Any,
    relative_error: float,
    bounds: Floats32,
) -> None:
    """For the groups that were scored, and without the center in `slot`."""
    scores[uintp(slot)], smallest = INFINITY, splat(float32(1e37))
    for lane in range(0, GROUP, LANES_F32):
        smallest = minimum(smallest, load(scores, (slot & -GROUP) + lane))
    minima[uintp(slot) // uintp(GROUP)] = reduce_min(smallest)
    for group in range(len(minima)):
        square = norm + minima[group]
        bound = np.sqrt(max(square - _compute_margin(relative_error, norm, square), float32(0)))
        bounds[group] = bound if square < INFINITY else bounds[group]


@kernel(_nrt=False)
def _scan_groups(
    points: Any,
    centers: Floats,
    codes: Codes,
    groups: Groups,
    relative_error: float,
    bounds: Floats32,
    found: Labels,
    scratch: Any,
) -> None:
    scores, minima, _, _, queues, lengths, queued = scratch
    group_count = len(groups.panels)
    for first in range(0, len(points), BATCH):
        size = min(BATCH, len(points) - first)
        for index in range(size):
            point, radius, assigned_group, near_count = uintp(first + index), INFINITY, -1, 0
            if found[point] != UNDECIDED:
                slot = groups.slots[uintp(found[point])]
                radius = _compute_radius(codes, first + index, groups.codes, slot, relative_error)
                assigned_group = slot // GROUP
            for group in range(group_count):
                # The factor outweighs the rounding of the subtraction.
                bound = (bounds[point, group] - groups.drifts[group]) * float32(0.9999997)
                near_count += int(bound <= radius)
                bounds[point, group], minima[index, group] = bound, INFINITY
            queued[index] = near_count > 0
            for group in range(group_count if near_count else 0):
                queues[group, uintp(lengths[group])] = index
                lengths[group] += (bounds[point, group] <= radius) | (group == assigned_group)
        for group in range(group_count):
            length, lengths[group] = lengths[group], 0
            for i in range(TILE):
                queues[group, uintp(length + i)] = queues[group, 0]
            for start in range(0, length, TILE):
                _score_tile(codes, first, queues[group, start:], groups, group, scratch)
        for index in range(size):
            if queued[index]:
                point, norm = uintp(first + index), codes.norms[uintp(first + index)]
                slot = _select_slot(
                    scores[index],
                    minima[index],
                    norm,
                    relative_error,
                    groups.labels,
                    points,
                    first + index,
                    centers,
                )
                found[point] = groups.labels[slot]
                _update_bounds(
                    scores[index], minima[index], slot, norm, relative_error, bounds[point]
                )


def scan_groups(
    points: Any,
    centers: Floats,
    codes: Codes,
    groups: Groups,
    relative_error: float,
    bounds: Floats32,
    found: Labels,
) -> None:
    group_count = len(groups.panels)
    scratch = (
        np.empty((BATCH, group_count * GROUP), float32),
        np.empty((BATCH, group_count), float32),
        np.empty(TILE * GROUP, int32),
        np.empty(TILE, np.intp),
        np.zeros((group_count, BATCH + TILE), int32),
        np.zeros(group_count, int32),
        np.empty(BATCH, bool),
    )
    _scan_groups(points, centers, codes, groups, relative_error, bounds, found, scratch)
