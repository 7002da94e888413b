"""Nearest centres in single precision, resolved in double. The driver gives the error bound."""

from cython cimport floating
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from algorace_backends.cython.clusterer.distances cimport compute_margin, compute_squared_distance
from algorace_backends.cython.simd.compiler cimport noinline_void, prefetch
from algorace_backends.cython.simd.floats cimport load_f32, splat_f32, store_f32
from algorace_backends.cython.simd.target cimport LANES_F32, vector_f32

from algorace_backends.drivers.clusterer import screening

cdef enum:
    BLOCK = 32
    PANEL = 4
    BATCH = 256
    PREFETCH_DISTANCE = 6
    UNDECIDED = -1

cdef double CANCELLATION = screening.CANCELLATION


cdef struct Scan:
    const float* packed
    const float* norms
    const float* panels
    const float* squares
    int32_t* found
    float relative_error
    Py_ssize_t count, width, panel_count


cdef noinline_void _pack(
    const floating[:, ::1] points, const double* origin, float* packed, float* norms
) noexcept nogil:
    cdef Py_ssize_t width = points.shape[1], first, size, lane, i
    cdef const floating* x
    cdef float* out
    cdef double origin_value
    for first from 0 <= first < points.shape[0] by BLOCK:
        size = min(<Py_ssize_t>BLOCK, points.shape[0] - first)
        x, out = &points[first, 0], packed + first * width
        for lane in range(size):
            norms[first + lane] = compute_squared_distance(x + lane * width, origin, width)
        for i in range(width):
            origin_value = origin[i]
            for lane in range(size):
                out[i * BLOCK + lane] = x[lane * width + i] - origin_value


def pack(
    const floating[:, ::1] points, double[::1] origin, float[:, :, ::1] packed, float[::1] norms
):
    with nogil:
        _pack(points, &origin[0], &packed[0, 0, 0], &norms[0])


def pack_centers(
    double[:, ::1] centers, double[::1] origin, float[:, :, ::1] panels, float[::1] squares
):
    cdef Py_ssize_t center, panel, lane, i
    cdef double square
    cdef float difference
    for center in range(centers.shape[0]):
        panel, lane, square = center // panels.shape[2], center % panels.shape[2], 0
        for i in range(centers.shape[1]):
            difference = centers[center, i] - origin[i]
            panels[panel, i, lane] = -2 * difference
            square += <double>difference * difference
        squares[center] = square


cdef inline void _score_four(
    const float* block, const float* panel, const float* squares, Py_ssize_t width, float* scores
) noexcept nogil:
    cdef vector_f32 a0, a1, b0, b1, c0, c1, d0, d1, low, high
    cdef Py_ssize_t _
    a0 = splat_f32(squares[0]); a1 = a0
    b0 = splat_f32(squares[1]); b1 = b0
    c0 = splat_f32(squares[2]); c1 = c0
    d0 = splat_f32(squares[3]); d1 = d0
    for _ in range(width):
        low = load_f32(block); high = load_f32(block + LANES_F32)
        a0 += low * panel[0]; a1 += high * panel[0]
        b0 += low * panel[1]; b1 += high * panel[1]
        c0 += low * panel[2]; c1 += high * panel[2]
        d0 += low * panel[3]; d1 += high * panel[3]
        block += BLOCK
        panel += PANEL
    store_f32(scores, a0); store_f32(scores + LANES_F32, a1)
    store_f32(scores + BLOCK, b0); store_f32(scores + BLOCK + LANES_F32, b1)
    store_f32(scores + 2 * BLOCK, c0); store_f32(scores + 2 * BLOCK + LANES_F32, c1)
    store_f32(scores + 3 * BLOCK, d0); store_f32(scores + 3 * BLOCK + LANES_F32, d1)


cdef noinline_void _scan(Scan scan) noexcept nogil:
    cdef float scores[4 * BLOCK]
    cdef float best[BLOCK]
    cdef float second[BLOCK]
    cdef int32_t nearest[BLOCK]
    cdef float score, low, runner_up, norm
    cdef int32_t center, label, i
    cdef Py_ssize_t block, lane
    for block in range(scan.count // BLOCK):
        for lane in range(BLOCK):
            best[lane] = INFINITY; second[lane] = INFINITY; nearest[lane] = 0
        center = 0
        while center < scan.panel_count * PANEL:
            for lane from 0 <= lane < BLOCK by 2 * LANES_F32:
                _score_four(
                    scan.packed + block * BLOCK * scan.width + lane,
                    scan.panels + center * scan.width, scan.squares + center, scan.width,
                    scores + lane,
                )
            for lane in range(BLOCK):
                low = best[lane]; runner_up = second[lane]; label = nearest[lane]
                for i in range(4):
                    score = scores[i * BLOCK + lane]
                    label = center + i if score < low else label
                    # In this order each choice has its own comparison, and is one instruction.
                    runner_up = score if score < runner_up else runner_up
                    runner_up = runner_up if runner_up > low else low
                    low = low if low < score else score
                best[lane] = low; second[lane] = runner_up; nearest[lane] = label
            center += PANEL
        for lane in range(BLOCK):
            norm = scan.norms[block * BLOCK + lane]
            low = best[lane] + compute_margin(scan.relative_error, norm, norm + best[lane])
            scan.found[block * BLOCK + lane] = nearest[lane] | -<int32_t>(second[lane] <= low)


def scan(
    float[:, :, ::1] packed, float[::1] norms, float[:, :, ::1] panels, float[::1] squares,
    float relative_error, int32_t[::1] found,
):
    cdef Scan state = Scan(
        &packed[0, 0, 0], &norms[0], &panels[0, 0, 0], &squares[0], &found[0], relative_error,
        norms.shape[0], panels.shape[1], panels.shape[0],
    )
    with nogil:
        _scan(state)


cdef inline void _add(
    const floating* x, const double* origin, Py_ssize_t width, double weight, double norm_sum,
    double* sums,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        sums[i] += weight * (x[i] - origin[i])
    sums[width] += weight
    sums[width + 1] += weight * norm_sum


cdef noinline_void _resolve_labels(
    const floating[:, ::1] points, const double* weights, const double* origin,
    double[:, ::1] centers, int32_t* found, int32_t* labels, double[:, ::1] sums,
) noexcept nogil:
    cdef Py_ssize_t width = points.shape[1], batch, count, index, point, center, line
    cdef Py_ssize_t changed[BATCH]
    cdef const floating* x
    cdef double best, square, norm_sum
    for batch in range((points.shape[0] + BATCH - 1) // BATCH):
        # Listing the few points that need work lets their rows be fetched ahead.
        count = 0
        for point in range(batch * BATCH, min((batch + 1) * BATCH, points.shape[0])):
            changed[count] = point
            count += (found[point] != labels[point]) | (found[point] == UNDECIDED)
        for index in range(count):
            x = &points[changed[min(index + PREFETCH_DISTANCE, count - 1)], 0]
            for line in range(min(<Py_ssize_t>(width * sizeof(floating) // 64), 6) + 2):
                prefetch(<const char*>x + 64 * line)
            point = changed[index]
            x = &points[point, 0]
            if found[point] == UNDECIDED:
                best = INFINITY
                for center in range(centers.shape[0]):
                    square = compute_squared_distance(x, &centers[center, 0], width)
                    if square < best:
                        best, found[point] = square, center
            if found[point] != labels[point]:
                norm_sum = sqrt(compute_squared_distance(x, origin, width))
                if labels[point] != UNDECIDED:
                    _add(x, origin, width, -weights[point], norm_sum, &sums[labels[point], 0])
                labels[point] = found[point]
                _add(x, origin, width, weights[point], norm_sum, &sums[labels[point], 0])


def resolve_labels(
    const floating[:, ::1] points, const double[::1] weights, double[::1] origin,
    double[:, ::1] centers, int32_t[::1] found, int32_t[::1] labels, double[:, ::1] sums,
):
    with nogil:
        _resolve_labels(points, &weights[0], &origin[0], centers, &found[0], &labels[0], sums)


def compute_means(
    double[:, ::1] sums, double[::1] origin, double[:, ::1] centers, double[:, ::1] peaks,
    double[:, ::1] means,
):
    cdef Py_ssize_t width = origin.shape[0], center, i
    cdef double mass
    for center in range(sums.shape[0]):
        for i in range(2):
            if sums[center, width + i] < CANCELLATION * peaks[center, i]:
                return False
            peaks[center, i] = max(peaks[center, i], sums[center, width + i])
        mass = sums[center, width]
        for i in range(width):
            means[center, i] = (
                sums[center, i] / mass + origin[i] if mass > 0 else centers[center, i]
            )
    return True


cdef noinline_void _update_min_distances(
    const floating[:, ::1] points, const double* centers, const int32_t* labels, double* distances
) noexcept nogil:
    cdef Py_ssize_t width = points.shape[1], point
    cdef double square
    for point in range(points.shape[0]):
        square = compute_squared_distance(
            &points[point, 0], centers + labels[point] * width, width
        )
        distances[point] = min(distances[point], square)


def update_min_distances(
    const floating[:, ::1] points, double[:, ::1] centers, int32_t[::1] labels,
    double[::1] distances,
):
    with nogil:
        _update_min_distances(points, &centers[0, 0], &labels[0], &distances[0])
