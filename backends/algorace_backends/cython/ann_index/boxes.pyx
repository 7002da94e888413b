"""The tree of boxes. A search is depth first, nearest box first, and squares L2 until the end."""

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t, uint8_t

from algorace_backends.cython.ann_index.codes cimport copy_as_float64, validate_and_normalize
from algorace_backends.cython.simd.compiler cimport count_trailing_zeros, noinline_void
from algorace_backends.cython.simd.floats cimport (
    absolute, less_than_mask_f64, load_f64, multiply_add, positive_part, splat_f64, store_f64,
)
from algorace_backends.cython.simd.target cimport LANES_F64, vector_f64
from algorace_backends.cython.ann_index.nearest cimport (
    clear_results, finalize_results, insert_result,
)
from algorace_backends.cython.ann_index.space cimport get_address, number

from algorace_backends.drivers.ann_index.boxes import LEAF
from algorace_problems.ann_index.validation import MAX_MAGNITUDE

cdef enum:
    RUN = 32
    STACK = 160
    FAN = 8
    FAN_BITS = 3

cdef double _largest = MAX_MAGNITUDE


cdef struct Box:
    int64_t start, stop, child


cdef struct Tree:
    const double* columns
    const double* corners
    const Box* boxes
    const int64_t* order
    Py_ssize_t dimensions, stride, count
    bint l1, unit


def interleave_bits(
    const number[:, ::1] rows, const double[::1] origin, double scale, const int64_t[::1] spread,
    int64_t[::1] keys,
):
    cdef Py_ssize_t row, axis
    cdef double top = spread.shape[0] - 1, position
    cdef int64_t key
    with nogil:
        for row in range(rows.shape[0]):
            key = row
            for axis in range(rows.shape[1]):
                position = min(max((rows[row, axis] - origin[axis]) * scale, 0.0), top)
                key |= spread[<Py_ssize_t>position] << axis
            keys[row] = key


cdef inline int64_t _lower_bound(
    const int64_t* keys, int64_t start, int64_t stop, int64_t key
) noexcept nogil:
    cdef int64_t span = stop - start + 1, half
    while span > 1:
        half = span >> 1
        start += half & -<int64_t>(keys[start + half - 1] < key)
        span -= half
    return start


def split_boxes(const int64_t[::1] keys, int shift, int64_t[:, ::1] buffer):
    cdef Box* boxes = <Box*>&buffer[0, 0]
    cdef int64_t box = 0, count = 1, level_end = 0, leaf = LEAF, start, stop, cell, edge, i
    boxes[0] = Box(0, keys.shape[0], 0)
    while box < count:
        if box == level_end:
            shift, level_end = shift - FAN_BITS, count
        start, stop = boxes[box].start, boxes[box].stop
        if stop - start > leaf:
            boxes[box].child, cell = count, keys[start] >> shift & -FAN
            for i in range(FAN):
                edge = _lower_bound(&keys[0], start, stop, cell + i + 1 << shift)
                boxes[count] = Box(start, edge, 0)
                start, count = edge, count + 1
        box += 1
    return count


cdef noinline_void _transpose(
    const number* rows, const int64_t* order, Py_ssize_t count, Py_ssize_t dimensions,
    double* columns, Py_ssize_t stride, bint* is_valid,
) noexcept nogil:
    """In runs of rows, which stay in the cache from one axis to the next."""
    cdef Py_ssize_t first, last, axis, i, invalid_count = 0
    cdef double largest = _largest
    cdef double* column
    for first in range(0, count, 256):
        last = min(first + 256, count)
        for axis in range(dimensions):
            column = columns + axis * stride
            for i in range(first, last):
                column[i] = rows[(order[i] if order else i) * dimensions + axis]
    for axis in range(dimensions):
        column = columns + axis * stride
        for i in range(count):
            invalid_count += not fabs(column[i]) < largest
        for i in range(count, stride):
            column[i] = INFINITY
    is_valid[0] = not invalid_count


def transpose(rows, order, columns):
    cdef Py_ssize_t count = len(rows), dimensions = len(columns), itemsize = rows.itemsize
    cdef Py_ssize_t stride = columns.shape[1]
    cdef const int64_t* ids = <int64_t*>get_address(order) if len(order) else NULL
    cdef void* values = get_address(rows)
    cdef double* out = <double*>get_address(columns)
    cdef bint is_valid
    with nogil:
        if itemsize == 1:
            _transpose(<const uint8_t*>values, ids, count, dimensions, out, stride, &is_valid)
        elif itemsize == 4:
            _transpose(<const float*>values, ids, count, dimensions, out, stride, &is_valid)
        else:
            _transpose(<const double*>values, ids, count, dimensions, out, stride, &is_valid)
    return is_valid


def compute_bounds(
    const double[:, ::1] columns, const int64_t[:, ::1] boxes, double[:, ::1] corners
):
    cdef Py_ssize_t axis, box, i, child, dimensions = columns.shape[0]
    cdef double low, high
    with nogil:
        for axis in range(dimensions):
            for box in range(boxes.shape[0] - 1, -1, -1):
                low, high, child = INFINITY, INFINITY, boxes[box, 2]
                if child:
                    for i in range(child, child + FAN):
                        low = min(low, corners[axis, i])
                        high = min(high, corners[dimensions + axis, i])
                else:
                    for i in range(boxes[box, 0], boxes[box, 1]):
                        low, high = min(low, columns[axis, i]), min(high, -columns[axis, i])
                corners[axis, box], corners[dimensions + axis, box] = low, high


cdef noinline_void _scan(
    const Tree* tree, const Box* leaf, const double* query, int64_t* ids, double* distances,
    Py_ssize_t k,
) noexcept nogil:
    cdef vector_f64 sums[4]
    cdef vector_f64 differences
    cdef double found[4 * LANES_F64]
    cdef const double* column
    cdef Py_ssize_t first, axis, part, lane
    cdef int64_t mask
    for first from leaf.start <= first < leaf.stop by 4 * LANES_F64:
        for part in range(4):
            sums[part] = splat_f64(0)
        for axis in range(tree.dimensions):
            column = tree.columns + axis * tree.stride + first
            for part in range(4):
                differences = load_f64(column + LANES_F64 * part) - splat_f64(query[axis])
                if tree.l1:
                    sums[part] += absolute(differences)
                else:
                    sums[part] = multiply_add(differences, differences, sums[part])
        mask = 0
        for part in range(4):
            mask |= less_than_mask_f64(sums[part], splat_f64(distances[0])) << LANES_F64 * part
            store_f64(found + LANES_F64 * part, sums[part])
        mask &= (<int64_t>1 << min(leaf.stop - first, <int64_t>RUN)) - 1
        while mask:
            lane = count_trailing_zeros(mask)
            mask &= mask - 1
            insert_result(ids, distances, k, first + lane, found[lane])


cdef noinline_void _measure_boxes(
    const Tree* tree, Py_ssize_t first, const double* query, double kth_distance, double* out,
    int64_t* mask,
) noexcept nogil:
    """Write the minimum distance to each of eight boxes, and a mask of those below `kth_distance`.
    """
    cdef vector_f64 sums, value, differences
    cdef const double* low
    cdef Py_ssize_t axis, box
    mask[0] = 0
    for box from 0 <= box < FAN by LANES_F64:
        sums = splat_f64(0)
        for axis in range(tree.dimensions):
            low = tree.corners + axis * tree.count + first + box
            value = splat_f64(query[axis])
            differences = positive_part(load_f64(low) - value)
            differences += positive_part(load_f64(low + tree.dimensions * tree.count) + value)
            if tree.l1:
                sums += differences
            else:
                sums = multiply_add(differences, differences, sums)
        store_f64(out + box, sums)
        mask[0] |= less_than_mask_f64(sums, splat_f64(kth_distance)) << box


cdef void _search(
    const Tree* tree, const double* query, int64_t* ids, double* distances, Py_ssize_t k
) noexcept nogil:
    cdef int64_t stack[STACK]
    cdef double bounds[STACK]
    cdef double found[FAN]
    cdef const Box* box
    cdef Py_ssize_t size = 1, base, lane, position
    cdef int64_t mask
    clear_results(ids, distances, k)
    stack[0], bounds[0] = 0, 0
    while size:
        base = size = size - 1
        box = tree.boxes + stack[size]
        if bounds[size] >= distances[0]:
            continue
        if not box.child:
            _scan(tree, box, query, ids, distances, k)
            continue
        _measure_boxes(tree, box.child, query, distances[0], found, &mask)
        while mask:
            lane, position = count_trailing_zeros(mask), size
            mask &= mask - 1
            while position > base and bounds[position - 1] < found[lane]:
                stack[position], bounds[position] = stack[position - 1], bounds[position - 1]
                position -= 1
            stack[position], bounds[position] = box.child + lane, found[lane]
            size += 1
    for position in range(0 if tree.l1 else k):
        distances[position] = sqrt(distances[position])
    for position in range(k if tree.order else 0):
        ids[position] = tree.order[ids[position]]
    finalize_results(ids, distances, k, tree.unit)


def search_tree(points, queries, ids, distances, _effort):
    columns, corners, boxes, order, l1, unit = points
    cdef Tree tree = Tree(
        <const double*>get_address(columns), NULL, NULL, NULL, len(columns), columns.shape[1],
        len(boxes), l1, unit,
    )
    cdef Box everything = Box(0, tree.stride - RUN, 0)
    tree.boxes = &everything
    if tree.count:
        tree.corners, tree.boxes = <double*>get_address(corners), <Box*>get_address(boxes)
        tree.order = <int64_t*>get_address(order)
    rows = copy_as_float64(queries)
    cdef double* values = <double*>get_address(rows)
    cdef int64_t* stride = <int64_t*>get_address(ids)
    cdef double* out = <double*>get_address(distances)
    cdef Py_ssize_t row, count = len(ids), k = ids.shape[1]
    cdef bint is_valid
    with nogil:
        is_valid = validate_and_normalize(values, count, tree.dimensions, tree.unit)
        for row in range(count if is_valid else 0):
            _search(&tree, values + row * tree.dimensions, stride + row * k, out + row * k, k)
    return is_valid
