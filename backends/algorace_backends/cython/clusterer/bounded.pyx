"""Nearest centers from int16 products and bounds on groups. The driver gives the error bound."""

import numpy as np

from cython cimport floating
from libc.math cimport INFINITY, fabs, sqrt, sqrtf
from libc.stdint cimport int16_t, int32_t

from algorace_backends.cython.clusterer.distances cimport compute_margin, compute_squared_distance
from algorace_backends.cython.simd.compiler cimport noinline_void
from algorace_backends.cython.simd.floats cimport (
    load_f32, load_f64, minimum, multiply_add, reduce_add_f64, reduce_min, splat_f32, splat_f64,
    store_f32, store_f64,
)
from algorace_backends.cython.simd.integers cimport (
    convert_to_f32, dot_i16, load_i32, load_splat_i32, reduce_add_i32, splat_i32, store_i32,
)
from algorace_backends.cython.simd.target cimport (
    LANES_F32, LANES_F64, LANES_I32, vector_f32, vector_f64, vector_i32,
)

from algorace_backends.drivers.clusterer import bounded

cdef enum:
    GROUP = 32
    BATCH = 256
    TILE = 6
    UNDECIDED = -1

cdef double CODE_NORM = bounded.CODE_NORM, MAX_CODE = bounded.MAX_CODE
cdef double MIN_SCALE = bounded.MIN_SCALE


cdef struct Codes:
    int16_t* values
    float* scales
    float* norms
    Py_ssize_t width


cdef struct Scan:
    Codes points, centers
    const int32_t* panels
    const float* drifts
    const int32_t* labels
    const int32_t* slots
    float* bounds
    int32_t* found
    float relative_error
    Py_ssize_t group_count, pair_count
    # Scratch space, by a point's index in its batch.
    float* scores
    float* minima
    int32_t* queues
    int32_t* lengths


cdef Codes _view_codes(codes):
    cdef int16_t[:, ::1] values = codes.values
    cdef float[::1] scales = codes.scales, norms = codes.norms
    return Codes(&values[0, 0], &scales[0], &norms[0], values.shape[1])


cdef noinline_void _quantize(
    const floating[:, ::1] rows, const double* origin, Codes codes, double* buffer,
    double* max_error,
) noexcept nogil:
    """Adding and subtracting `shift` rounds a number to an integer."""
    cdef Py_ssize_t dimensions = rows.shape[1], row, i, overflow_count
    cdef double norm, scale, limit, factor, shift = 6755399441055744.0
    cdef vector_f64 value, level, errors
    cdef const floating* x
    for row in range(rows.shape[0]):
        x, overflow_count = &rows[row, 0], 0
        norm = sqrt(compute_squared_distance(x, origin, dimensions))
        limit = norm * MAX_CODE / CODE_NORM
        for i in range(dimensions):
            buffer[i] = x[i] - origin[i]
            overflow_count += fabs(buffer[i]) > limit
        scale = max(norm / (MAX_CODE if overflow_count else CODE_NORM), MIN_SCALE)
        factor, errors = 1 / scale, splat_f64(0)
        for i from 0 <= i < dimensions by LANES_F64:
            value = load_f64(buffer + i) * factor
            level = (value + shift) - shift
            errors = multiply_add(value - level, value - level, errors)
            store_f64(buffer + i, level)
        for i in range(dimensions):
            codes.values[row * codes.width + i] = <int16_t><int32_t>buffer[i]
        codes.scales[row], codes.norms[row] = scale, norm * norm
        if scale > MIN_SCALE:
            max_error[0] = max(max_error[0], sqrt(reduce_add_f64(errors)) * scale / norm)


def quantize(const floating[:, ::1] rows, double[::1] origin, codes):
    cdef Codes out = _view_codes(codes)
    cdef double[::1] buffer = np.zeros(out.width)
    cdef double max_error = 0
    with nogil:
        _quantize(rows, &origin[0], out, &buffer[0], &max_error)
    return max_error


cdef inline float _compute_radius(
    const Scan* scan, Py_ssize_t point, Py_ssize_t slot
) noexcept nogil:
    """An upper bound on the distance from a point to the center in `slot`."""
    cdef Py_ssize_t width = scan.points.width, i
    cdef vector_i32 sums = splat_i32(0)
    cdef float norm = scan.points.norms[point], square
    for i from 0 <= i < width by 2 * LANES_I32:
        sums = dot_i16(
            sums, load_i32(scan.points.values + point * width + i),
            load_i32(scan.centers.values + slot * width + i),
        )
    square = <float>reduce_add_i32(sums) * scan.centers.scales[slot] * scan.points.scales[point]
    square = max(norm + scan.centers.norms[slot] - 2 * square, <float>0)
    return sqrtf(square + compute_margin(scan.relative_error, norm, square))


cdef inline bint _enqueue(const Scan* scan, Py_ssize_t point, int32_t index) noexcept nogil:
    """Queue a point for its label's group and those in its radius, if there are any of those."""
    cdef float* bounds = scan.bounds + point * scan.group_count
    cdef Py_ssize_t assigned_group = -1, group
    cdef float radius = INFINITY
    cdef int32_t near_count = 0
    if scan.found[point] != UNDECIDED:
        radius = _compute_radius(scan, point, scan.slots[scan.found[point]])
        assigned_group = scan.slots[scan.found[point]] // GROUP
    for group in range(scan.group_count):
        # The factor outweighs the rounding of the subtraction.
        bounds[group] = (bounds[group] - scan.drifts[group]) * <float>0.9999997
        near_count += bounds[group] <= radius
        scan.minima[index * scan.group_count + group] = INFINITY
    if near_count:
        for group in range(scan.group_count):
            scan.queues[group * (BATCH + TILE) + scan.lengths[group]] = index
            scan.lengths[group] += (bounds[group] <= radius) | (group == assigned_group)
    return near_count


cdef inline float _find_group_minimum(const float* scores) noexcept nogil:
    cdef vector_f32 smallest = load_f32(scores)
    cdef Py_ssize_t lane
    for lane from LANES_F32 <= lane < GROUP by LANES_F32:
        smallest = minimum(smallest, load_f32(scores + lane))
    return reduce_min(smallest)


cdef noinline_void _multiply_tile(
    const int16_t** rows, const int32_t* panel, Py_ssize_t pair_count, int32_t* products
) noexcept nogil:
    """Write the products of `TILE` rows with a group."""
    cdef vector_i32 lows[TILE]
    cdef vector_i32 highs[TILE]
    cdef vector_i32 low, high, pair
    cdef Py_ssize_t i, t, lane
    for lane from 0 <= lane < GROUP by 2 * LANES_I32:
        for t in range(TILE):
            lows[t] = splat_i32(0)
            highs[t] = splat_i32(0)
        for i in range(pair_count):
            low = load_i32(panel + i * GROUP + lane)
            high = load_i32(panel + i * GROUP + lane + LANES_I32)
            for t in range(TILE):
                pair = load_splat_i32(rows[t] + 2 * i)
                lows[t] = dot_i16(lows[t], low, pair)
                highs[t] = dot_i16(highs[t], high, pair)
        for t in range(TILE):
            store_i32(products + t * GROUP + lane, lows[t])
            store_i32(products + t * GROUP + lane + LANES_I32, highs[t])


cdef inline void _score_tile(
    const Scan* scan, Py_ssize_t first, const int32_t* indices, Py_ssize_t group
) noexcept nogil:
    cdef const int16_t* rows[TILE]
    cdef int32_t products[TILE * GROUP]
    cdef const float* scales = scan.centers.scales + group * GROUP
    cdef const float* norms = scan.centers.norms + group * GROUP
    cdef vector_f32 scores, smallest
    cdef float factor
    cdef Py_ssize_t t, cell, lane
    for t in range(TILE):
        rows[t] = scan.points.values + (first + indices[t]) * scan.points.width
    _multiply_tile(rows, scan.panels + group * GROUP * scan.pair_count, scan.pair_count, products)
    for t in range(TILE):
        cell, smallest = indices[t] * scan.group_count + group, splat_f32(INFINITY)
        factor = -2 * scan.points.scales[first + indices[t]]
        for lane from 0 <= lane < GROUP by LANES_F32:
            scores = convert_to_f32(load_i32(products + t * GROUP + lane)) * load_f32(scales + lane)
            scores = scores * factor + load_f32(norms + lane)
            store_f32(scan.scores + cell * GROUP + lane, scores)
            smallest = minimum(smallest, scores)
        scan.minima[cell] = reduce_min(smallest)


cdef inline Py_ssize_t _resolve_slot(
    const Scan* scan, Py_ssize_t index, float limit, const floating* x, const double* centers,
    Py_ssize_t dimensions,
) noexcept nogil:
    """Return the slot of the nearest center among those whose score is at most `limit`."""
    cdef const float* scores = scan.scores + index * scan.group_count * GROUP
    cdef double best = INFINITY, square
    cdef Py_ssize_t group, slot, best_slot = 0
    for group in range(scan.group_count):
        if scan.minima[index * scan.group_count + group] > limit:
            continue
        for slot in range(group * GROUP, (group + 1) * GROUP):
            if scores[slot] <= limit:
                square = compute_squared_distance(
                    x, centers + scan.labels[slot] * dimensions, dimensions
                )
                if square < best or (square == best and scan.labels[slot] < scan.labels[best_slot]):
                    best, best_slot = square, slot
    return best_slot


cdef inline void _select_center(
    const Scan* scan, Py_ssize_t point, Py_ssize_t index, const floating* x, const double* centers,
    Py_ssize_t dimensions,
) noexcept nogil:
    """Set the point's label, and update the bounds of the groups that were scored."""
    cdef float* minima = scan.minima + index * scan.group_count
    cdef float* scores = scan.scores + index * scan.group_count * GROUP
    cdef float* bounds = scan.bounds + point * scan.group_count
    cdef float norm = scan.points.norms[point], best = INFINITY, limit, square
    cdef int32_t group, best_group = 0, lane, best_lane = 0, close_count = 0
    for group in range(scan.group_count):
        best_group = group if minima[group] < best else best_group
        best = min(best, minima[group])
    limit = best + compute_margin(scan.relative_error, norm, max(norm + best, <float>0))
    cdef const float* group_scores = scores + best_group * GROUP
    for group in range(scan.group_count):
        close_count += minima[group] <= limit
    for lane in range(GROUP):
        close_count += group_scores[lane] <= limit
        best_lane += lane * (group_scores[lane] <= limit)
    cdef Py_ssize_t slot = best_group * GROUP + best_lane
    # The best score counts once as a group and once as a lane.
    if close_count > 2:
        slot = _resolve_slot(scan, index, limit, x, centers, dimensions)
    scan.found[point], scores[slot] = scan.labels[slot], INFINITY
    minima[slot // GROUP] = min(_find_group_minimum(scores + (slot & -GROUP)), <float>1e37)
    for group in range(scan.group_count):
        square = norm + minima[group]
        bounds[group] = (
            sqrtf(max(square - compute_margin(scan.relative_error, norm, square), <float>0))
            if square < INFINITY else bounds[group]
        )


cdef noinline_void _scan_groups(
    Scan scan, const floating[:, ::1] points, const double* centers
) noexcept nogil:
    cdef bint queued[BATCH]
    cdef Py_ssize_t first, size, index, group, length, i
    cdef int32_t* queue
    for first from 0 <= first < points.shape[0] by BATCH:
        size = min(<Py_ssize_t>BATCH, points.shape[0] - first)
        for index in range(size):
            queued[index] = _enqueue(&scan, first + index, index)
        for group in range(scan.group_count):
            queue, length = scan.queues + group * (BATCH + TILE), scan.lengths[group]
            scan.lengths[group] = 0
            for i in range(TILE):
                queue[length + i] = queue[0]
            for i from 0 <= i < length by TILE:
                _score_tile(&scan, first, queue + i, group)
        for index in range(size):
            if queued[index]:
                _select_center(
                    &scan, first + index, index, &points[first + index, 0], centers, points.shape[1]
                )


def scan_groups(
    const floating[:, ::1] points, double[:, ::1] centers, codes, groups, float relative_error,
    float[:, ::1] bounds, int32_t[::1] found,
):
    cdef int32_t[:, :, ::1] panels = groups.panels
    cdef float[::1] drifts = groups.drifts
    cdef int32_t[::1] labels = groups.labels, slots = groups.slots
    cdef Py_ssize_t group_count = panels.shape[0]
    cdef float[::1] scores = np.empty(BATCH * group_count * GROUP, np.float32)
    cdef float[::1] minima = np.empty(BATCH * group_count, np.float32)
    cdef int32_t[::1] queues = np.zeros((BATCH + TILE) * group_count, np.int32)
    cdef int32_t[::1] lengths = np.zeros(group_count, np.int32)
    cdef Scan scan = Scan(
        _view_codes(codes), _view_codes(groups.codes), &panels[0, 0, 0], &drifts[0], &labels[0],
        &slots[0], &bounds[0, 0], &found[0], relative_error, group_count, panels.shape[1],
        &scores[0], &minima[0], &queues[0], &lengths[0],
    )
    with nogil:
        _scan_groups(scan, points, &centers[0, 0])
