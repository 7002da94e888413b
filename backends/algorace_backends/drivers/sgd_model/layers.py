"""A cell's weights as the kernels read them, and as the optimiser moves them: one flat array.

A layer is a matrix with a row for each of its inputs, and then one for its bias, which is zero if
it has none. The first layer's inputs are [x, h]. Rows are padded to whole vectors, and each layer
is followed by padding to a whole tile. Padding has no gradient, so it stays zero.
"""

from typing import NamedTuple

import numpy as np

from algorace_backends.drivers.arrays import aligned_zeros, round_up
from algorace_problems.sgd_model.cells import Cell, Floats

TILE = 4
LANES = 8
Shape = tuple[int, int]


class Layers(NamedTuple):
    """A layer that the cell lacks has no columns."""

    first: Floats
    second: Floats
    readout: Floats


def make_padded_matrices(
    shapes: list[Shape], flat: Floats | None = None
) -> tuple[Floats, list[Floats]]:
    """Padded matrices that are views of `flat`, or of new zeros."""
    sizes = [round_up(rows, TILE) * round_up(columns, LANES) for rows, columns in shapes]
    flat = aligned_zeros((sum(sizes),), np.float64) if flat is None else flat
    views, start = [], 0
    for (rows, columns), capacity in zip(shapes, sizes, strict=True):
        views.append(np.ndarray((rows, round_up(columns, LANES)), flat.dtype, flat, 8 * start))
        start += capacity
    return flat, views


def layers(cell: Cell, flat: Floats | None = None) -> tuple[Floats, Layers]:
    shapes = [
        (cell.inputs + cell.states + 1, cell.hidden or cell.states),
        (cell.hidden + 1, cell.states if cell.hidden else 0),
        (cell.states + 1, cell.inputs if cell.readout else 0),
    ]
    flat, views = make_padded_matrices(shapes, flat)
    return flat, Layers(*views)


def get_named_views(cell: Cell, parts: Layers) -> dict[str, Floats]:
    """Views by `Cell`'s names, and of its shapes."""
    first, second, readout = parts
    rows = {"A": first[cell.inputs : -1], "B": first[: cell.inputs], "a": first[-1]}
    rows |= {"W": second[:-1], "w": second[-1], "C": readout[:-1], "c": readout[-1]}
    return {name: rows[name].T[: shape[0]] for name, shape in cell.shapes.items()}
