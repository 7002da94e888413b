"""Message passing. `drivers.gnn_layer.core.Kernels` gives each kernel's contract."""

from cython cimport floating
from libc.math cimport INFINITY, NAN, exp, expf
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from algorace_backends.cython.simd.compiler cimport inlined_void, noinline_void, prefetch
from algorace_backends.cython.simd.generic cimport (
    add_scaled, add_scaled_into, load, load_first, max_scaled_into, reduce_add, splat_into, store,
    store_first, store_from, vector_16_bytes, vector_32_bytes, vector_8_bytes, vector_native,
)
from algorace_backends.cython.simd.target cimport (
    LINE_VECTORS, TILE_VECTORS, VECTOR_BYTES as BYTES, vector_f32,
)

from algorace_backends.cython.gnn_layer import edges
from algorace_backends.drivers.gnn_layer import core

ctypedef fused vector_t:
    vector_8_bytes
    vector_16_bytes
    vector_32_bytes
    vector_native

cdef enum:
    LINE = 64
    LONGEST_RUN = 512

VECTOR_BYTES = BYTES
cdef int MEAN = core.MEAN, MAX = core.MAX
cdef Py_ssize_t TALL_BAND = core.TALL_BAND, CACHED_WEIGHTS = core.CACHED_WEIGHTS
cdef int64_t PREFETCH_DISTANCE = core.PREFETCH_DISTANCE, RUN = min(core.RUN, LONGEST_RUN)

cdef struct Rows:
    const int64_t* starts
    const int32_t* sources
    Py_ssize_t count, width
    bint ahead
    int reduce


cdef void _column_max(
    Rows rows, const floating* weights, const floating* features, floating* out
) noexcept nogil:
    cdef Py_ssize_t row, edge
    cdef floating best, message
    cdef bint has_nan
    for row in range(rows.count):
        best, has_nan = -INFINITY if rows.starts[row + 1] > rows.starts[row] else 0, False
        for edge in range(rows.starts[row], rows.starts[row + 1]):
            message = weights[edge] * features[rows.sources[edge]]
            best = max(best, message)
            has_nan |= message != message
        out[row] = NAN if has_nan else best


cdef inline inlined_void _gather_values(
    const floating* features, const int32_t* sources, Py_ssize_t count, floating* out
) noexcept nogil:
    """Plain copies can use the integer unit, which has more loads. GCC needs them unrolled."""
    cdef Py_ssize_t group, j
    for group in range(count // 4):
        for j in range(4):
            memcpy(out + 4 * group + j, features + sources[4 * group + j], sizeof(floating))
    for j in range(count // 4 * 4, count):
        out[j] = features[sources[j]]


cdef inline vector_f32 _fold_line(const floating* values, Py_ssize_t count) noexcept nogil:
    """A vector with the sum of the first `count` values, which fit in a cache line."""
    cdef vector_f32 folded = load_first(values, count, 0)
    cdef Py_ssize_t part
    for part in range(1, LINE_VECTORS):
        folded = add_scaled(values, folded, 1, load_first(values, count, part))
    return folded


cdef noinline_void _column_sum(
    Rows rows, const floating* weights, const floating* features, floating* messages, floating* out
) noexcept nogil:
    """Gather messages in advance, so that a short row's length sets a mask and not a branch."""
    cdef Py_ssize_t lanes = LINE // sizeof(floating), first = rows.starts[0], gathered_end = first
    cdef Py_ssize_t row, edge, stop, end, j
    cdef vector_f32 run, part
    cdef double found
    for row in range(rows.count):
        edge, stop, found = rows.starts[row], rows.starts[row + 1], 0
        while True:
            if stop > gathered_end:
                first, gathered_end = edge, min(edge + RUN, rows.starts[rows.count])
                _gather_values(features, rows.sources + first, gathered_end - first, messages)
                for j in range(first, gathered_end):
                    messages[j - first] *= weights[j]
            end = min(stop, gathered_end)
            run = _fold_line(messages + edge - first, min(lanes, end - edge))
            while edge + lanes < end:
                edge += lanes
                part = _fold_line(messages + edge - first, min(lanes, end - edge))
                run = add_scaled(out, run, 1, part)
            edge, found = end, found + reduce_add(out, run)
            if edge == stop:
                break
        if rows.reduce == MEAN:
            found /= max(1, stop - rows.starts[row])
        out[row] = <floating>found


cdef inline inlined_void _reduce(
    vector_t* kind, Py_ssize_t size, Py_ssize_t vectors, bint is_max, bint ahead, Rows rows,
    const floating* weights, const floating* features, floating* out,
) noexcept nogil:
    """A vector of `size` bytes is kept in as many `parts` as the registers need."""
    cdef Py_ssize_t parts = size // sizeof(vector_t), registers = vectors * parts
    cdef Py_ssize_t lanes = size // sizeof(floating), last = rows.starts[rows.count] - 1
    cdef Py_ssize_t width = rows.width, span = min(vectors * lanes, width)
    cdef Py_ssize_t row, column, start, edge, stop, run_stop, k
    cdef Py_ssize_t at[4 * LINE_VECTORS]
    cdef vector_t totals[4 * LINE_VECTORS]
    cdef vector_t run[4 * LINE_VECTORS]
    cdef vector_t other[4 * LINE_VECTORS]
    cdef const floating* source
    cdef floating scale, weight
    for k in range(registers):
        at[k] = span - lanes if 0 < k // parts == vectors - 1 else k // parts * lanes
        at[k] += k % parts * lanes // parts
    for row in range(rows.count):
        start, stop, column = rows.starts[row], rows.starts[row + 1], 0
        scale = <floating>1 / max(1, stop - start) if rows.reduce == MEAN else 1
        while True:
            edge = start
            for k in range(registers):
                # GCC would fill a vector with a variable lane by lane.
                if is_max and start < stop:
                    splat_into(out, &totals[k], -INFINITY)
                else:
                    splat_into(out, &totals[k], 0)
            while edge < stop:
                run_stop = min(edge + RUN, stop)
                for k in range(registers):
                    splat_into(out, &run[k], 0)
                    other[k] = run[k]
                while edge < run_stop:
                    if ahead:
                        source = (
                            features + rows.sources[min(edge + PREFETCH_DISTANCE, last)] * width
                            + column
                        )
                        for k in range(vectors):
                            prefetch(source + at[k * parts])
                        prefetch(source + span - 1)
                    source, weight = features + rows.sources[edge] * width + column, weights[edge]
                    for k in range(registers):
                        if is_max:
                            max_scaled_into(out, &totals[k], weight, source + at[k])
                        else:
                            add_scaled_into(out, &run[k], weight, source + at[k])
                        if registers <= 2:
                            # Two sums alternate, so that neither waits for its last multiply-add.
                            run[k], other[k] = other[k], run[k]
                    edge += 1
                for k in range(0 if is_max else registers):
                    if registers <= 2:
                        add_scaled_into(out, &run[k], 1, &other[k])
                    add_scaled_into(out, &totals[k], scale, &run[k])
            for k in range(registers):
                store_from(out + row * width + column + at[k], &totals[k])
            if vectors <= 2 or column + span == width:
                break
            # Vectors that would pass the row's end step back, and repeat some columns' work.
            column = min(column + span, width - span)


cdef inline inlined_void _reduce_by_method(
    vector_t* kind, Py_ssize_t size, Py_ssize_t vectors, Rows rows, const floating* weights,
    const floating* features, floating* out,
) noexcept nogil:
    if rows.reduce == MAX:
        _reduce(kind, size, vectors, True, rows.ahead, rows, weights, features, out)
    elif rows.ahead:
        _reduce(kind, size, vectors, False, True, rows, weights, features, out)
    else:
        _reduce(kind, size, vectors, False, False, rows, weights, features, out)


cdef inline inlined_void _reduce_by_count(
    vector_t* kind, Py_ssize_t size, Py_ssize_t vectors, Rows rows, const floating* weights,
    const floating* features, floating* out,
) noexcept nogil:
    if vectors == 1:
        _reduce_by_method(kind, size, 1, rows, weights, features, out)
    elif vectors == 2 or size < LINE:
        _reduce_by_method(kind, size, 2, rows, weights, features, out)
    elif vectors == 3:
        _reduce_by_method(kind, size, 3, rows, weights, features, out)
    else:
        _reduce_by_method(kind, size, 4, rows, weights, features, out)


cdef noinline_void _gather(
    Py_ssize_t size, Py_ssize_t vectors, Rows rows, const floating* weights,
    const floating* features, floating* out,
) noexcept nogil:
    """`vectors` of `size` bytes each. Constants get code of their own, with no test or loop."""
    if size == 8 and floating is float:
        _reduce_by_count(<vector_8_bytes*>NULL, 8, vectors, rows, weights, features, out)
    elif size == 16:
        _reduce_by_count(<vector_16_bytes*>NULL, 16, vectors, rows, weights, features, out)
    elif BYTES < 32 and size == 32:
        _reduce_by_count(<vector_16_bytes*>NULL, 32, vectors, rows, weights, features, out)
    elif size == 32:
        _reduce_by_count(<vector_32_bytes*>NULL, 32, vectors, rows, weights, features, out)
    else:
        _reduce_by_count(<vector_native*>NULL, LINE, vectors, rows, weights, features, out)


def gather(
    const int64_t[::1] starts, const int32_t[::1] sources, const floating[::1] weights,
    const floating[:, ::1] features, int reduce, floating[:, ::1] out,
):
    cdef Py_ssize_t width = out.shape[1], item = sizeof(floating), lanes, vectors
    cdef bint ahead = core.should_prefetch(features.shape[0], width * item)
    cdef Rows rows = Rows(&starts[0], &sources[0], out.shape[0], width, ahead, reduce)
    cdef floating messages[LONGEST_RUN + LINE]
    lanes, vectors = core.choose_vectors(width, LINE // item)
    with nogil:
        if width > 1:
            _gather(lanes * item, vectors, rows, &weights[0], &features[0, 0], &out[0, 0])
        elif reduce == MAX:
            _column_max(rows, &weights[0], &features[0, 0], &out[0, 0])
        else:
            _column_sum(rows, &weights[0], &features[0, 0], messages, &out[0, 0])


cdef struct Product:
    Py_ssize_t rows, inner, width, base_step, columns, band


cdef inline inlined_void _multiply_tiles(
    Py_ssize_t height, Py_ssize_t vectors, Py_ssize_t row, Py_ssize_t column, Product shape,
    const floating* left, const floating* matrix, const floating* base, floating* out,
) noexcept nogil:
    """Rows past the end repeat the last. Eight sums or more at once hide a multiply-add's delay."""
    cdef Py_ssize_t lanes = BYTES // sizeof(floating), inner = shape.inner, i, r, k
    cdef Py_ssize_t kept = min(lanes, shape.columns - column - (vectors - 1) * lanes)
    cdef Py_ssize_t at[8]
    cdef vector_f32 tile[8][4]
    cdef vector_f32 right[4]
    cdef floating* position
    for r in range(height):
        at[r] = min(row + r, shape.rows - 1)
        for k in range(vectors):
            tile[r][k] = load(base + at[r] * shape.base_step + column + k * lanes)
    for i in range(inner):
        prefetch(left + (row + 8) * inner + height * i)
        for k in range(vectors):
            right[k] = load(matrix + i * shape.width + column + k * lanes)
        for r in range(height):
            for k in range(vectors):
                tile[r][k] = add_scaled(left, tile[r][k], left[at[r] * inner + i], right[k])
    for r in range(height):
        position = out + at[r] * shape.columns + column
        for k in range(vectors - 1):
            store(position + k * lanes, tile[r][k])
        # Before AVX-512, a masked store costs as much as many plain ones.
        if BYTES < 64 and kept == lanes:
            store(position + (vectors - 1) * lanes, tile[r][vectors - 1])
        else:
            store_first(position + (vectors - 1) * lanes, tile[r][vectors - 1], kept)


cdef noinline_void _transform(
    Product shape, const floating* left, const floating* matrix, const floating* base, floating* out
) noexcept nogil:
    cdef Py_ssize_t lanes = BYTES // sizeof(floating), top = 0, bottom, row, column
    while top < shape.rows:
        bottom, column = min(top + shape.band, shape.rows), 0
        while column + TILE_VECTORS * lanes <= shape.width:
            for row in range(top, bottom, 4):
                _multiply_tiles(4, TILE_VECTORS, row, column, shape, left, matrix, base, out)
            column += TILE_VECTORS * lanes
        while column < shape.width:
            for row in range(top, bottom, 8):
                _multiply_tiles(8, 1, row, column, shape, left, matrix, base, out)
            column += lanes
        top = bottom


def transform(
    const floating[:, ::1] left, const floating[:, ::1] matrix, const floating[:, ::1] base,
    floating[:, ::1] out,
):
    cdef Py_ssize_t width = matrix.shape[1], base_step = width if base.shape[0] > 1 else 0
    cdef Py_ssize_t band = TALL_BAND if matrix.shape[0] * width > CACHED_WEIGHTS else 8
    cdef Product shape = Product(left.shape[0], left.shape[1], width, base_step, out.shape[1], band)
    with nogil:
        _transform(shape, &left[0, 0], &matrix[0, 0], &base[0, 0], &out[0, 0])


def attend(
    const int64_t[::1] starts, const int32_t[::1] sources, const floating[::1] as_source,
    const floating[::1] as_target, double slope, floating[::1] weights,
):
    cdef Py_ssize_t row, edge
    cdef floating score, top, leak = <floating>slope
    cdef double total
    with nogil:
        for row in range(as_target.shape[0]):
            top, total = -INFINITY, 0
            for edge in range(starts[row], starts[row + 1]):
                score = as_source[sources[edge]] + as_target[row]
                score = max(score, leak * score)
                weights[edge] = score
                top = max(top, score)
            for edge in range(starts[row], starts[row + 1]):
                if floating is float:
                    weights[edge] = expf(weights[edge] - top)
                else:
                    weights[edge] = exp(weights[edge] - top)
                total += weights[edge]
            score = <floating>(1 / total)
            for edge in range(starts[row], starts[row + 1]):
                weights[edge] *= score


def attend_factored(
    const int64_t[::1] starts, const int32_t[::1] sources, const floating[:, ::1] as_source,
    const floating[:, ::1] as_target, floating[::1] weights,
):
    cdef const floating* source
    cdef Py_ssize_t row, edge
    cdef floating plain, leaky, scale
    cdef double total
    with nogil:
        for row in range(as_target.shape[0]):
            plain, leaky, total = as_target[row, 0], as_target[row, 1], 0
            for edge in range(starts[row], starts[row + 1]):
                source = &as_source[0, 0] + 2 * <Py_ssize_t>sources[edge]
                weights[edge] = max(source[0] * plain, source[1] * leaky)
                total += weights[edge]
            scale = <floating>(1 / total)
            for edge in range(starts[row], starts[row + 1]):
                weights[edge] *= scale
