"""An LSTM over sequences of nodes."""

import math

import numpy as np

from algorace_backends.numba.gnn_layer import layers as layers
from algorace_backends.numba.jit import VECTOR_MATH, helper, kernel
from algorace_problems.gnn_layer.edges import Array


@helper()
def _sigmoid(value: float) -> float:
    return 1 / (1 + math.exp(-value))


@helper()
def _tanh(value: float) -> float:
    # exp is several times faster than tanh, but the subtraction cancels near 0.
    return math.tanh(value) if abs(value) < 1e-3 else 2 * _sigmoid(2 * value) - 1


@kernel(fastmath=VECTOR_MATH)
def run_lstm(starts: Array, sources: Array, drives: Array, recurrent: Array, out: Array) -> None:
    size = out.shape[1]
    gates, cell = np.empty(4 * size), np.empty(size)
    for row in range(len(out)):
        for i in range(size):
            cell[i] = out[row, i] = 0
        for edge in range(starts[row], starts[row + 1]):
            source = sources[edge]
            for j in range(4 * size):
                gates[j] = drives[source, j]
            for i in range(size):
                value = out[row, i]
                for j in range(4 * size):
                    gates[j] += value * recurrent[i, j]
            for i in range(size):
                value = _tanh(gates[2 * size + i])
                cell[i] = _sigmoid(gates[size + i]) * cell[i] + _sigmoid(gates[i]) * value
            for i in range(size):
                out[row, i] = _sigmoid(gates[3 * size + i]) * _tanh(cell[i])
