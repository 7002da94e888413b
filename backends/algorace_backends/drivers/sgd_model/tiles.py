"""What the compiled kernels work in, where every pass is a product of padded matrices.

Up to `GROUP` trajectories move together, and each has a row on the tape at each step. That is
more than one tile, so the processor has a product to go on with while it waits for the last.
Prediction looks no further back than a step, so it alternates between the rows of the first two.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from algorace_backends.drivers.arrays import as_read_only, round_up
from algorace_backends.drivers.sgd_model.layers import (
    LANES,
    TILE,
    Layers,
    layers,
    make_padded_matrices,
)
from algorace_problems.sgd_model.cells import Cell, Floats

GROUP = 2 * TILE
_NO_TARGETS = as_read_only(np.empty((0, 0, 0)))
_NO_PREDICTIONS = np.empty((0, 0, 0))


class Tape(NamedTuple):
    inputs: Floats
    """A row is [x, h], with zeros before it so that h starts a vector."""
    units: Floats
    errors: Floats
    state_slopes: Floats
    unit_slopes: Floats


Unroll = Callable[[tuple[Layers, Layers, Layers], Tape, Floats, Floats, Floats], float]
"""Takes the layers, their transposes and gradients, a tape, observations, targets and predictions.

Without targets it writes predictions. With them it adds half the gradient, and returns the loss.
"""


class TiledUnroller:
    def __init__(self, unroll: Unroll, cell: Cell, weights: Layers) -> None:
        # A transpose is a layer too, which takes slopes back to the states or the units.
        first, second, readout = weights
        sources = [
            first[cell.inputs : -1, : cell.hidden or cell.states].T,
            second[:-1, : cell.states].T,
            readout[:-1, : cell.inputs].T,
        ]
        transposes = make_padded_matrices([(len(part) + 1, part.shape[1]) for part in sources])[1]
        pairs = zip(transposes, sources, strict=True)
        self._copies = [(out[:-1, : part.shape[1]], part) for out, part in pairs if part.size]
        self._slopes, slopes = layers(cell)
        self._matrices = weights, Layers(*transposes), slopes
        self._unroll, self._cell, self._rows = unroll, cell, 0

    def _get_tape(self, count: int, steps: int) -> Tape:
        rows, cell = (steps + 1) * min(GROUP, round_up(count, TILE)), self._cell
        if rows > self._rows:
            inputs = round_up(cell.inputs, LANES) + cell.states
            widths = inputs, cell.hidden, cell.inputs * cell.readout, cell.states, cell.hidden
            self._rows, self._tape = (
                rows,
                Tape(*make_padded_matrices([(rows, width) for width in widths])[1]),
            )
        return self._tape

    def predict(self, observations: Floats, predictions: Floats) -> None:
        tape = self._get_tape(GROUP, 1)
        self._unroll(self._matrices, tape, observations, _NO_TARGETS, predictions)

    def gradient(self, observations: Floats, targets: Floats) -> tuple[float, Floats]:
        for out, source in self._copies:
            out[...] = source
        self._slopes.fill(0)
        tape = self._get_tape(*observations.shape[:2])
        loss = self._unroll(self._matrices, tape, observations, targets, _NO_PREDICTIONS)
        return loss, self._slopes
