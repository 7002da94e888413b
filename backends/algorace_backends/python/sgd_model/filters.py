"""Backpropagation through time, one trajectory and one step at a time."""

import math
from collections.abc import Iterator
from operator import add
from typing import Any

from algorace_backends.drivers.optimisers import adam_move as adam_move
from algorace_backends.drivers.sgd_model.layers import Layers, get_named_views, layers
from algorace_problems.sgd_model.cells import Cell, Floats

Vector = list[float]
Weights = dict[str, Any]


def _multiply_vector(matrix: Any, vector: Vector) -> Vector:
    return [math.sumprod(row, vector) for row in matrix]


def _add_vectors(a: Vector, b: Vector | None) -> Vector:
    return a if b is None else list(map(add, a, b, strict=True))


def _forward(w: Weights, trajectory: list[Vector]) -> Iterator[tuple[Vector, ...]]:
    """For each step: the state before it, the hidden units, the state after, and the prediction."""
    state = [0.0] * len(w["A"][0])
    for x in trajectory:
        units = after = _add_vectors(_multiply_vector(w["A"], state), _multiply_vector(w["B"], x))
        if "W" in w:
            units = [max(value, 0.0) for value in _add_vectors(units, w["a"])]
            after = _add_vectors(_multiply_vector(w["W"], units), w["w"])
        prediction = (
            _add_vectors(_multiply_vector(w["C"], after), w.get("c")) if "C" in w else after
        )
        yield state, units, after, prediction
        state = after


def _backward(w: Weights, slopes: Weights, xs: list[Vector], targets: list[Vector]) -> float:
    def backpropagate(matrix: str, bias: str, slope: Vector, layer_input: Vector) -> Vector:
        """Add to one layer's gradient, and return the slope with respect to what it was given."""
        for row, factor in zip(slopes[matrix], slope, strict=True):
            row[:] = [old + factor * value for old, value in zip(row, layer_input, strict=True)]
        if bias in slopes:
            slopes[bias] = _add_vectors(slopes[bias], slope)
        return _multiply_vector(zip(*w[matrix], strict=True), slope)

    loss, from_later = 0.0, None
    steps = list(zip(_forward(w, xs), xs, targets[1:], strict=False))
    for (before, units, after, prediction), x, target in reversed(steps):
        errors = [actual - expected for actual, expected in zip(prediction, target, strict=True)]
        loss += math.sumprod(errors, errors)
        slope = _add_vectors(
            backpropagate("C", "c", errors, after) if "C" in w else errors, from_later
        )
        if "W" in w:
            slope = backpropagate("W", "w", slope, units)
            slope = [value if unit > 0 else 0.0 for value, unit in zip(slope, units, strict=True)]
        backpropagate("B", "", slope, x)
        from_later = backpropagate("A", "a", slope, before)
    return loss


class Unroller:
    def __init__(self, cell: Cell, weights: Layers) -> None:
        self._cell, self._weights = cell, weights

    def _as_lists(self, parts: Layers) -> Weights:
        return {name: part.tolist() for name, part in get_named_views(self._cell, parts).items()}

    def predict(self, observations: Floats, predictions: Floats) -> None:
        w = self._as_lists(self._weights)
        for j, trajectory in enumerate(observations.tolist()):
            for t, step in enumerate(_forward(w, trajectory)):
                predictions[j, t] = step[-1]

    def gradient(self, observations: Floats, targets: Floats) -> tuple[float, Floats]:
        gradient, parts = layers(self._cell)
        w, slopes = self._as_lists(self._weights), self._as_lists(parts)
        pairs = zip(observations.tolist(), targets.tolist(), strict=True)
        loss = sum(_backward(w, slopes, *pair) for pair in pairs)
        for name, part in get_named_views(self._cell, parts).items():
            part[...] = slopes[name]
        return loss, gradient


make_unroller = Unroller


def sum_of_squares(values: Floats) -> float:
    listed = values.tolist()
    return math.sumprod(listed, listed)
