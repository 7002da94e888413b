"""Copying columns out of rows, and putting their values in bins."""

from cython cimport floating
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint8_t, uint32_t

from algorace_backends.cython.simd.compiler cimport noinline_void

cdef enum:
    GROUP = 4
    BINS = 256
    BLOCK = 256


def gather(const floating[:, ::1] rows, const int64_t[::1] features, floating[:, ::1] columns):
    cdef Py_ssize_t count = rows.shape[0], start = 0, position, feature, i
    with nogil:
        while start < count:
            for position in range(features.shape[0]):
                feature = features[position]
                for i in range(start, min(start + BLOCK, count)):
                    columns[position, i] = rows[i, feature] + <floating>0
            start += BLOCK


cdef noinline_void _encode(
    const floating* values, Py_ssize_t count, const floating* tops, uint32_t size, uint8_t* codes
) noexcept nogil:
    """A binary search for many values in step."""
    cdef uint32_t found[BLOCK]
    cdef uint32_t step = 1
    cdef floating top
    cdef Py_ssize_t i, b
    for i in range(count):
        found[i] = 0
    if size <= 32:
        for b in range(<Py_ssize_t>size - 1):
            top = tops[b]
            for i in range(count):
                found[i] += top < values[i]
    else:
        while 2 * step < size:
            step *= 2
        while step:
            for i in range(count):
                found[i] += step * (tops[found[i] + step - 1] < values[i])
            step //= 2
    for i in range(count):
        codes[i * GROUP] = found[i] if values[i] == values[i] else size


cdef noinline_void _count_distinct(
    const floating* ordered, int64_t count, int64_t* present, int64_t* distinct
) noexcept nogil:
    cdef int64_t numbers = ordered[0] == ordered[0], rises = 0, i
    for i in range(1, count):
        numbers += ordered[i] == ordered[i]
        rises += ordered[i] > ordered[i - 1]
    present[0], distinct[0] = numbers, rises + (numbers > 0)


cdef int64_t _compute_bin_bounds(
    const floating* ordered, int64_t count, int64_t max_bins, bint exact, double* bottoms,
    double* tops,
) noexcept nogil:
    """Write each bin's ends, and return the number of bins."""
    cdef int64_t present, distinct, available_bins, size = 0, start = 0, stop, quantile = 1
    _count_distinct(ordered, count, &present, &distinct)
    available_bins = max_bins - (present < count)
    while start < present and not (exact and distinct > available_bins):
        stop = start + 1
        while distinct > available_bins and quantile * present < stop * available_bins:
            quantile += 1
        if distinct > available_bins:
            stop = quantile * present // available_bins
        while stop < present and ordered[stop] == ordered[stop - 1]:
            stop += 1
        bottoms[size], tops[size] = ordered[start], ordered[stop - 1]
        size, start = size + 1, stop
    bottoms[size] = NAN
    return size


def fill_bins(
    const floating[:, ::1] columns, const floating[:, ::1] ordered, int64_t max_bins, bint exact,
    bins, Py_ssize_t first,
):
    cdef uint8_t[:, :, ::1] codes = bins.codes
    cdef int64_t[::1] sizes = bins.sizes
    cdef double[:, ::1] bottoms = bins.bottoms, tops = bins.tops
    cdef floating padded[BINS]
    cdef Py_ssize_t count = columns.shape[1], at, position, size, start, b
    with nogil:
        for at in range(columns.shape[0]):
            position, start = first + at, 0
            size = _compute_bin_bounds(
                &ordered[at, 0], count, max_bins, exact, &bottoms[position, 0], &tops[position, 0]
            )
            sizes[position] = size
            for b in range(BINS):
                padded[b] = <floating>tops[position, b] if b < size else INFINITY
            while size and start < count:
                _encode(
                    &columns[at, start], min(BLOCK, count - start), &padded[0], size,
                    &codes[position // GROUP, start, position % GROUP],
                )
                start += BLOCK
