"""The tree of boxes. A search is depth first, nearest box first, and squares L2 until the end."""

from typing import Any

import numpy as np

from algorace_backends.drivers.ann_index.boxes import (
    FAN,
    FAN_BITS,
    LEAF,
    RUN,
    STACK,
    BoxTree,
    Floats,
)
from algorace_backends.drivers.ann_index.index import Distances, Ids
from algorace_backends.numba.ann_index.codes import validate_and_normalize
from algorace_backends.numba.ann_index.nearest import clear_results, finalize_results, insert_result
from algorace_backends.numba.ann_index.space import add_differences
from algorace_backends.numba.jit import helper, kernel
from algorace_backends.numba.simd.floats import maximum
from algorace_backends.numba.simd.scalars import count_trailing_zeros
from algorace_backends.numba.simd.vectors import less_than_mask, load_line, splat_line, store
from algorace_problems.ann_index.validation import MAX_MAGNITUDE

ROW_GROUP = 256


@kernel(_nrt=False)
def interleave_bits(rows: Any, origin: Floats, scale: float, spread: Ids, keys: Ids) -> None:
    top = len(spread) - 1.0
    for row in range(len(rows)):
        key = row
        for axis in range(rows.shape[1]):
            position = min(max((rows[row, axis] - origin[axis]) * scale, 0.0), top)
            key |= spread[np.uint32(position)] << axis
        keys[row] = key


@helper(forceinline=True)
def _lower_bound(keys: Ids, start: int, stop: int, key: int) -> int:
    span = stop - start + 1
    while span > 1:
        half = span >> 1
        start += half & -int(keys[np.uint64(start + half - 1)] < key)
        span -= half
    return start


@kernel(_nrt=False)
def split_boxes(keys: Ids, shift: int, boxes: Ids) -> int:
    box, count, level_end = 0, 1, 0
    boxes[0, 0], boxes[0, 1] = 0, len(keys)
    while box < count:
        if box == level_end:
            shift, level_end = shift - FAN_BITS, count
        start, stop = boxes[box, 0], boxes[box, 1]
        boxes[box, 2] = count if stop - start > LEAF else 0
        if boxes[box, 2]:
            cell = keys[start] >> shift & -FAN
            for i in range(FAN):
                boxes[count, 0] = start
                boxes[count, 1] = start = _lower_bound(keys, start, stop, cell + i + 1 << shift)
                count += 1
        box += 1
    return count


@kernel(_nrt=False)
def transpose(rows: Any, order: Ids, columns: Floats) -> bool:
    """In runs of rows, which stay in the cache from one axis to the next."""
    count, stride, invalid_count = len(rows), columns.shape[1], 0
    for axis in range(len(columns)):
        for at in range(count & -8, stride, 8):
            store(columns, axis * stride + at, splat_line(np.inf))
    for first in range(0, count, ROW_GROUP):
        for axis in range(len(columns)):
            for i in range(min(ROW_GROUP, count - first)):
                position = np.uint64(first + i)
                columns[axis, position] = rows[
                    np.uint64(order[position]) if len(order) else position, axis
                ]
    for axis in range(len(columns)):
        for i in range(count):
            invalid_count += int(not abs(columns[axis, i]) < MAX_MAGNITUDE)
    return not invalid_count


@kernel(_nrt=False)
def compute_bounds(columns: Floats, boxes: Ids, corners: Floats) -> None:
    for axis in range(len(columns)):
        lows, highs = corners[axis], corners[len(columns) + axis]
        for box in range(len(boxes) - 1, -1, -1):
            low, high, child = np.inf, np.inf, boxes[box, 2]
            if child:
                for i in range(child, child + FAN):
                    low, high = min(low, lows[i]), min(high, highs[i])
            else:
                for i in range(boxes[box, 0], boxes[box, 1]):
                    value = columns[axis, np.uint64(i)]
                    low, high = min(low, value), min(high, -value)
            lows[box], highs[box] = low, high


@helper(forceinline=True)
def _measure_run(
    points: BoxTree, first: int, query: Floats, kth_distance: float, out: Floats
) -> int:
    """Write the distances of a run of points, and return a mask of those below `kth_distance`."""
    columns, l1 = points.columns, points.l1
    a = b = c = d = splat_line(0.0)
    for axis in range(len(query)):
        at, value = axis * columns.shape[1] + first, splat_line(query[axis])
        a = add_differences(a, load_line(columns, at) - value, l1)
        b = add_differences(b, load_line(columns, at + 8) - value, l1)
        c = add_differences(c, load_line(columns, at + 16) - value, l1)
        d = add_differences(d, load_line(columns, at + 24) - value, l1)
    store(out, 0, a)
    store(out, 8, b)
    store(out, 16, c)
    store(out, 24, d)
    limit = splat_line(kth_distance)
    lower = less_than_mask(a, limit) | less_than_mask(b, limit) << 8
    return int(lower | less_than_mask(c, limit) << 16 | less_than_mask(d, limit) << 24)


@helper(forceinline=True)
def _measure_boxes(
    points: BoxTree, first: int, query: Floats, kth_distance: float, out: Floats
) -> int:
    """The same, for the minimum distance to each of eight boxes."""
    corners, width = points.corners, points.corners.shape[1]
    sums = zero = splat_line(0.0)
    for axis in range(len(query)):
        value = splat_line(query[axis])
        below = load_line(corners, axis * width + first) - value
        above = load_line(corners, (len(query) + axis) * width + first) + value
        sums = add_differences(sums, maximum(maximum(below, above), zero), points.l1)
    store(out, 0, sums)
    return int(less_than_mask(sums, splat_line(kth_distance)))


@helper(forceinline=True)
def _scan(
    points: BoxTree, box: Any, query: Floats, ids: Ids, out: Distances, found: Floats
) -> None:
    for first in range(box[0], box[1], RUN):
        mask = _measure_run(points, first, query, out[0], found)
        mask &= (1 << min(box[1] - first, RUN)) - 1
        while mask:
            lane = count_trailing_zeros(mask)
            mask &= mask - 1
            insert_result(ids, out, first + lane, found[lane])


@helper(forceinline=True)
def _get_box(points: BoxTree, box: int) -> tuple[int, int, int]:
    if not len(points.boxes):
        return 0, points.columns.shape[1] - RUN, 0
    return points.boxes[box, 0], points.boxes[box, 1], points.boxes[box, 2]


@kernel(_nrt=False)
def _search_tree(
    points: BoxTree, queries: Floats, ids: Ids, distances: Distances, stack: Ids, buffer: Floats
) -> bool:
    if not validate_and_normalize(queries, points.unit):
        return False
    clear_results(ids, distances)
    found, bounds = buffer[:RUN], buffer[RUN:]
    for row in range(len(ids)):
        query, out, size = queries[row], distances[row], 1
        stack[0], bounds[0] = 0, 0
        while size:
            size -= 1
            box, base = _get_box(points, stack[size]), size
            if bounds[size] >= out[0]:
                continue
            child = box[2]
            if not child:
                _scan(points, box, query, ids[row], out, found)
                continue
            mask = _measure_boxes(points, child, query, out[0], found)
            while mask:
                lane, position = count_trailing_zeros(mask), size
                mask &= mask - 1
                while position > base and bounds[position - 1] < found[lane]:
                    stack[position], bounds[position] = stack[position - 1], bounds[position - 1]
                    position -= 1
                stack[position], bounds[position] = child + lane, found[lane]
                size += 1
        for position in range(0 if points.l1 else len(out)):
            out[position] = np.sqrt(out[position])
        for position in range(len(out) if len(points.order) else 0):
            ids[row, position] = points.order[ids[row, position]]
    finalize_results(ids, distances, points.unit)
    return True


def search_tree(
    points: BoxTree, queries: Any, ids: Ids, distances: Distances, _effort: int
) -> bool:
    rows = queries.astype(np.float64, "C")
    return _search_tree(
        points, rows, ids, distances, np.empty(STACK, np.int64), np.empty(RUN + STACK)
    )
