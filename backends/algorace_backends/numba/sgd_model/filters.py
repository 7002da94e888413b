"""Backpropagation through time, as products in register tiles. `tiles.py` has the layout."""

import math
from functools import partial
from typing import Any

import numpy as np

from algorace_backends.drivers.sgd_model.layers import LANES, TILE, Layers
from algorace_backends.drivers.sgd_model.tiles import GROUP, Tape, TiledUnroller
from algorace_backends.numba.jit import VECTOR_MATH, helper, kernel
from algorace_backends.numba.sgd_model.tiles import ADD, SET, ZERO, apply, gather
from algorace_backends.numba.simd.floats import multiply_add, relu_mask
from algorace_backends.numba.simd.scalars import prefetch
from algorace_backends.numba.simd.vectors import load_line, reduce_add, splat_line, store

U: Any = np.uint64
Group = tuple[int, int, int]
"""Its first trajectory, its rows on the tape at each step, and its steps."""
StridedOffset = tuple[int, int]
"""The offset of a first row, and the distance to the next."""


@helper(forceinline=True)
def _apply_relu_mask(values: Any, units: Any, at: int, height: int) -> None:
    for k in range(at * units.shape[1], (at + height) * units.shape[1], LANES):
        store(values, k, relu_mask(load_line(values, k), load_line(units, k)))


@helper(forceinline=True)
def _clear(matrix: Any, start: int, stop: int) -> None:
    for k in range(start * matrix.shape[1], stop * matrix.shape[1], LANES):
        store(matrix, k, splat_line(0.0))


@helper(forceinline=True)
def _step(trajectories: Any, first: int, t: int) -> StridedOffset:
    _, steps, width = trajectories.shape
    return (first * steps + t) * width, steps * width


@helper(forceinline=True)
def _copy(
    out: Any, to: StridedOffset, source: Any, at: StridedOffset, rows: int, count: int
) -> None:
    for r in range(rows if count >= LANES else 0):
        for k in range(0, count & -LANES, LANES):
            prefetch(source, at[0] + r * at[1] + k + 2 * count)
            store(out, to[0] + r * to[1] + k, load_line(source, at[0] + r * at[1] + k))
    for k in range(count & -LANES, count):
        # The mask changes nothing, but shows the compiler that this loop is too short to unroll.
        for r in range(rows & (2 * GROUP - 1)):
            out.flat[U(to[0] + r * to[1] + k)] = source.flat[U(at[0] + r * at[1] + k)]


@helper(forceinline=True)
def _subtract(
    out: Any, row: int, layer_output: Any, start: int, targets: Any, at: StridedOffset, rows: int
) -> float:
    """Return the sum of the errors' squares."""
    count, squares, rest = targets.shape[2], splat_line(0.0), 0.0
    for r in range(rows):
        to, source, expected = (
            (row + r) * out.shape[1],
            start + r * layer_output.shape[1],
            at[0] + r * at[1],
        )
        sums = splat_line(0.0)
        for k in range(0, count & -LANES, LANES):
            prefetch(targets, expected + k + 2 * count)
            errors = load_line(layer_output, source + k) - load_line(targets, expected + k)
            store(out, to + k, errors)
            sums = multiply_add(errors, errors, sums)
        squares += sums
    for k in range(count & -LANES, count):
        for r in range(rows):
            source, expected = start + r * layer_output.shape[1], at[0] + r * at[1]
            error = layer_output.flat[U(source + k)] - targets.flat[U(expected + k)]
            out[U(row + r), U(k)] = error
            rest += error * error
    return rest + reduce_add(squares)


@helper()
def _forward(layers: Layers, tape: Tape, batch: Any, group: Group) -> float:
    """Write a group's predictions, or else its errors, and return the sum of their squares."""
    (observations, targets, predictions), (first, height, steps) = batch, group
    inputs, units, readout = tape.inputs, tape.units, tape.errors.shape[1] > 0
    layer_output, errors = (tape.errors, tape.errors) if readout else (inputs, tape.state_slopes)
    width, hidden, count = inputs.shape[1], units.shape[1], observations.shape[2]
    lead, present = width - tape.state_slopes.shape[1], min(len(observations) - first, height)
    to, loss = ZERO, 0.0
    _clear(inputs, ZERO, height)
    for t in range(steps):
        at, to = to, to + height if len(targets) else height - to
        layer_input, start = at * width + lead - count, to * width + lead
        _copy(
            inputs,
            (layer_input, width),
            observations,
            _step(observations, first, t),
            present,
            count,
        )
        # A group's padding rows start each step from zero, so that they cannot overflow.
        _clear(inputs, at + present, at + height)
        if hidden:
            apply(units, at * hidden, inputs, layer_input, height, layers.first, SET)
            _apply_relu_mask(units, units, at, height)
            apply(inputs, start, units, at * hidden, height, layers.second, SET)
        else:
            apply(inputs, start, inputs, layer_input, height, layers.first, SET)
        if readout:
            layer_input, start = start, at * errors.shape[1]
            apply(errors, start, inputs, layer_input, height, layers.readout, SET)
        if len(targets):
            expected = _step(targets, first, t + 1)
            loss += _subtract(errors, at, layer_output, start, targets, expected, present)
            _clear(errors, at + present, at + height)
        else:
            position, outputs = _step(predictions, first, t), predictions.shape[2]
            _copy(
                predictions,
                position,
                layer_output,
                (start, layer_output.shape[1]),
                present,
                outputs,
            )
    return loss


@helper()
def _backward(transposes: Layers, tape: Tape, group: Group) -> None:
    """Turn a group's errors into slopes."""
    (_, height, steps), slopes, errors = group, tape.state_slopes, tape.errors
    inner = tape.unit_slopes if tape.units.shape[1] else slopes
    for t in range(steps - 1, -1, -1):
        at = t * height
        to, within = at * slopes.shape[1], at * inner.shape[1]
        if errors.shape[1]:
            apply(slopes, to, errors, at * errors.shape[1], height, transposes.readout, SET)
        if t + 1 < steps:
            later = within + height * inner.shape[1]
            apply(slopes, to, inner, later, height, transposes.first, ADD)
        if tape.units.shape[1]:
            apply(inner, within, slopes, to, height, transposes.second, SET)
            _apply_relu_mask(inner, tape.units, at, height)


@helper()
def _add_gradient(gradients: Layers, tape: Tape, count: int, group: Group) -> None:
    (_, height, steps), inputs, hidden = group, tape.inputs, tape.units.shape[1] > 0
    lead, rows = inputs.shape[1] - tape.state_slopes.shape[1], steps * height
    inner = tape.unit_slopes if hidden else tape.state_slopes
    gather(gradients.first, inputs, lead - count, inner, rows, hidden)
    if hidden:
        gather(gradients.second, tape.units, ZERO, tape.state_slopes, rows, hidden)
    if tape.errors.shape[1]:
        after = height * inputs.shape[1] + lead
        gather(gradients.readout, inputs, after, tape.errors, rows, hidden)


@kernel(_nrt=False)
def unroll(matrices: Any, tape: Tape, observations: Any, targets: Any, predictions: Any) -> float:
    count, steps, width = observations.shape
    batch, loss = (observations, targets, predictions), 0.0
    for first in range(0, count, GROUP):
        height = min(GROUP, (count - first + TILE - 1) & -TILE)
        group = first, height, steps - (1 if len(targets) else 0)
        loss += _forward(matrices[0], tape, batch, group)
        if len(targets):
            _backward(matrices[1], tape, group)
            _add_gradient(matrices[2], tape, width, group)
    return loss


make_unroller = partial(TiledUnroller, unroll)


@kernel(fastmath=VECTOR_MATH, _nrt=False)
def sum_of_squares(values: Any) -> float:
    squares = 0.0
    for k in range(len(values)):
        squares += values[k] * values[k]
    return squares


@kernel(_nrt=False)
def adam_move(weights: Any, gradient: Any, mean: Any, square: Any, factors: Any) -> None:
    mean_decay, square_decay, floor, size = factors
    for k in range(len(weights)):
        mean[k] = mean_decay * mean[k] + gradient[k]
        square[k] = square_decay * square[k] + gradient[k] * gradient[k]
    for k in range(len(weights)):
        weights[k] -= mean[k] / (math.sqrt(square[k]) + floor) * size
