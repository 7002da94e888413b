"""An LSTM over sequences of nodes."""

import math
from itertools import pairwise

from algorace_backends.python.gnn_layer import layers as layers
from algorace_problems.gnn_layer.edges import Array


def _sigmoid(value: float) -> float:
    # This form neither overflows nor cancels, for a value of either sign.
    return math.exp(min(value, 0)) / (1 + math.exp(-abs(value)))


def run_lstm(
    starts: Array, sources: Array, projections: Array, recurrent: Array, out: Array
) -> None:
    size, columns = out.shape[1], recurrent.T.tolist()
    for row, (start, stop) in enumerate(pairwise(starts.tolist())):
        hidden, cell = [0.0] * size, [0.0] * size
        for projection in projections[sources[start:stop]].tolist():
            pairs = zip(columns, projection, strict=True)
            gates = [first + math.sumprod(hidden, column) for column, first in pairs]
            for i in range(size):
                input_gate, forget_gate, candidate, output_gate = gates[i::size]
                cell[i] = _sigmoid(forget_gate) * cell[i] + _sigmoid(input_gate) * math.tanh(
                    candidate
                )
                hidden[i] = _sigmoid(output_gate) * math.tanh(cell[i])
        out[row] = hidden
