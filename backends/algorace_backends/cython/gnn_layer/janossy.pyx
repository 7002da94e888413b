"""An LSTM over sequences of nodes."""

import numpy as np

from libc.math cimport exp, fabs, tanh
from libc.stdint cimport int32_t, int64_t

from algorace_backends.cython.simd.compiler cimport noinline_void

from algorace_backends.cython.gnn_layer import layers


cdef inline double _sigmoid(double value) noexcept nogil:
    return 1 / (1 + exp(-value))


cdef inline double _tanh(double value) noexcept nogil:
    # exp is several times faster than tanh, but the subtraction cancels near 0.
    return tanh(value) if fabs(value) < 1e-3 else 2 * _sigmoid(2 * value) - 1


cdef noinline_void _step(
    const double* drive, const double* recurrent, Py_ssize_t size, double* gates, double* cell,
    double* hidden,
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double value
    for j in range(4 * size):
        gates[j] = drive[j]
    for i in range(size):
        value = hidden[i]
        for j in range(4 * size):
            gates[j] += value * recurrent[4 * size * i + j]
    for i in range(size):
        value = _tanh(gates[2 * size + i])
        cell[i] = _sigmoid(gates[size + i]) * cell[i] + _sigmoid(gates[i]) * value
    for i in range(size):
        hidden[i] = _sigmoid(gates[3 * size + i]) * _tanh(cell[i])


def run_lstm(
    const int64_t[::1] starts, const int32_t[::1] sources, const double[:, ::1] drives,
    const double[:, ::1] recurrent, double[:, ::1] out,
):
    cdef Py_ssize_t row, edge, i, size = out.shape[1]
    cdef double[::1] gates = np.empty(4 * size), cell = np.empty(size)
    with nogil:
        for row in range(out.shape[0]):
            for i in range(size):
                cell[i] = out[row, i] = 0
            for edge in range(starts[row], starts[row + 1]):
                _step(
                    &drives[sources[edge], 0], &recurrent[0, 0], size, &gates[0], &cell[0],
                    &out[row, 0],
                )
