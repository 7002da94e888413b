"""Converting a graph. `drivers.gnn_layer.edges.Kernels` gives each kernel's contract."""

from cython cimport floating
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t

from algorace_backends.cython.simd.compiler cimport noinline_void


cdef noinline_void _find_invalid(
    const int64_t* starts, Py_ssize_t rows, const int32_t* sources, const floating* weights,
    Py_ssize_t edges, uint32_t nodes, int* found,
) noexcept nogil:
    cdef int is_invalid = 0
    cdef Py_ssize_t i
    for i in range(rows):
        is_invalid |= starts[i + 1] < starts[i]
    for i in range(edges):
        is_invalid |= <uint32_t>sources[i] >= nodes
    for i in range(edges):
        is_invalid |= weights[i] - weights[i] != 0
    found[0] = is_invalid


def is_valid_csr(
    const int64_t[::1] starts, const int32_t[::1] sources, const floating[::1] weights,
    uint32_t nodes,
):
    cdef int is_invalid
    with nogil:
        _find_invalid(
            &starts[0], starts.shape[0] - 1, &sources[0], &weights[0], sources.shape[0], nodes,
            &is_invalid,
        )
    return not is_invalid


def _add_loops(
    const int64_t[::1] starts, const int32_t[::1] sources, const floating[::1] weights,
    bint replace, int64_t[::1] new_starts, int32_t[::1] new_sources, floating[::1] new_weights,
):
    cdef Py_ssize_t position = 0, row, edge
    cdef floating loop_weight
    with nogil:
        new_starts[0] = 0
        for row in range(starts.shape[0] - 1):
            loop_weight = 1
            for edge in range(starts[row], starts[row + 1]):
                if replace and sources[edge] == row:
                    loop_weight = weights[edge]
                else:
                    new_sources[position], new_weights[position] = sources[edge], weights[edge]
                    position += 1
            new_sources[position], new_weights[position] = row, loop_weight
            position += 1
            new_starts[row + 1] = position


def add_loops(rows, replace, out):
    _add_loops(*rows, replace, *out)


def _normalise(
    const int64_t[::1] starts, const int32_t[::1] sources, const floating[::1] weights,
    double[::1] roots, double[::1] out,
):
    cdef Py_ssize_t row, edge
    cdef double degree
    with nogil:
        for row in range(roots.shape[0]):
            degree = 0
            for edge in range(starts[row], starts[row + 1]):
                degree += weights[edge]
            roots[row] = 1 / sqrt(degree) if degree else 0
        for row in range(roots.shape[0]):
            for edge in range(starts[row], starts[row + 1]):
                out[edge] = roots[sources[edge]] * weights[edge] * roots[row]


def normalise(rows, roots, out):
    _normalise(*rows, roots, out)
