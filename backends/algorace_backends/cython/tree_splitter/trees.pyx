"""Sending rows to their leaves."""

from cython cimport floating
from libc.stdint cimport uint32_t

from algorace_backends.cython.simd.compiler cimport prefetch

from algorace_backends.cython.tree_splitter.columns import fill_bins, gather
from algorace_backends.cython.tree_splitter.growth import branch, grow, search

cdef enum:
    INTERLEAVED_ROWS = 8  # rows that descend together, so that their loads overlap
    LINE = 64
    SHORT_ROW = 512  # a traversal reads most cache lines of such a row, so all are prefetched


cdef inline void _descend(
    const floating* rows, Py_ssize_t width, const double* limits, const uint32_t* steps,
    uint32_t* out, Py_ssize_t count,
) noexcept nogil:
    cdef uint32_t at[INTERLEAVED_ROWS]
    cdef const uint32_t* step
    cdef uint32_t moved = 1, right
    cdef Py_ssize_t node, i
    cdef double value
    for i in range(count):
        at[i] = 0
    while moved:
        moved = 0
        for i in range(count):
            node = at[i]
            step = steps + 4 * node
            value = rows[i * width + step[0]]
            right = value > limits[node]
            at[i] = step[1] + (step[2] if value != value else right)
            moved |= at[i] ^ node
    for i in range(count):
        out[i] = at[i]


def find_leaves(
    const floating[:, ::1] rows, const double[::1] thresholds, const uint32_t[:, ::1] steps,
    uint32_t[::1] out,
):
    cdef Py_ssize_t start = 0, count = rows.shape[0], width = rows.shape[1], i
    cdef Py_ssize_t row_bytes = width * sizeof(floating)
    cdef Py_ssize_t lines = INTERLEAVED_ROWS * row_bytes // LINE if row_bytes <= SHORT_ROW else 0
    with nogil:
        # With a constant count the loop unrolls, and each row's node stays in a register.
        while start + INTERLEAVED_ROWS <= count:
            for i in range(lines):
                prefetch(<const char*>&rows[start, 0] + INTERLEAVED_ROWS * row_bytes + i * LINE)
            _descend(
                &rows[start, 0], width, &thresholds[0], &steps[0, 0], &out[start], INTERLEAVED_ROWS
            )
            start += INTERLEAVED_ROWS
        _descend(&rows[start, 0], width, &thresholds[0], &steps[0, 0], &out[start], count - start)
