"""Converting a graph. `drivers.gnn_layer.edges.Kernels` gives each kernel's contract."""

import math
from typing import Any

import numpy as np
from numba import uint64

from algorace_backends.drivers.gnn_layer.edges import Rows
from algorace_backends.numba.jit import kernel
from algorace_problems.gnn_layer.edges import Array


@kernel(_nrt=False)
def is_valid_csr(starts: Array, sources: Array, weights: Array, nodes: int) -> bool:
    is_invalid: Any = False
    limit = np.uint32(nodes)
    for row in range(len(starts) - 1):
        is_invalid |= starts[row + 1] < starts[row]
    for edge in range(len(sources)):
        is_invalid |= np.uint32(sources[edge]) >= limit
    for edge in range(len(weights)):
        is_invalid |= weights[edge] - weights[edge] != 0
    return not is_invalid


@kernel(_nrt=False)
def add_loops(rows: Rows, replace: bool, out: Rows) -> None:
    (starts, sources, weights), (new_starts, new_sources, new_weights) = rows, out
    position = new_starts[0] = uint64(0)
    for row in range(len(starts) - 1):
        loop_weight = weights.dtype.type(1)
        for edge in range(uint64(starts[row]), uint64(starts[row + 1])):
            if replace and sources[edge] == row:
                loop_weight = weights[edge]
            else:
                new_sources[position], new_weights[position] = sources[edge], weights[edge]
                position += uint64(1)
        new_sources[position], new_weights[position] = row, loop_weight
        position += uint64(1)
        new_starts[row + 1] = position


@kernel(_nrt=False)
def normalise(rows: Rows, roots: Array, out: Array) -> None:
    starts, sources, weights = rows
    for row in range(len(roots)):
        degree = 0.0
        for edge in range(uint64(starts[row]), uint64(starts[row + 1])):
            degree += weights[edge]
        roots[row] = 1 / math.sqrt(degree) if degree else 0.0
    for row in range(len(roots)):
        for edge in range(uint64(starts[row]), uint64(starts[row + 1])):
            out[edge] = roots[uint64(sources[edge])] * weights[edge] * roots[row]
