"""A recurrent filter's weights: their names, shapes and starting values, and what they compute."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.errors import InputError
from algorace_problems.sgd_model.params import FilterParams, RnnParams

Floats = NDArray[np.float64]
MIN_DEFAULT_STATES = 8
"""With a minimal state, learning from observations can stall on a plateau."""


@dataclass(frozen=True)
class Cell:
    """h' = A h + B x, or with hidden units h' = W relu(A h + B x + a) + w.

    Without true states there is a readout too: C h', or with hidden units C h' + c.
    """

    states: int
    inputs: int
    hidden: int
    readout: bool

    @classmethod
    def of(cls, params: FilterParams, observations: Any, states: Any) -> Cell:
        """Raises `InputError` if the shapes do not fit together."""
        shape = observations.shape
        if len(shape) != 3 or not shape[0] or shape[1] < 2 or not shape[2]:
            raise InputError(
                "observations must have the shape (trajectories, steps, values), with two steps "
                f"or more, not {shape}"
            )
        hidden = params.hidden if isinstance(params, RnnParams) else 0
        if states is None or params.learn_from == "observations":
            return cls(
                params.states or max(MIN_DEFAULT_STATES, 2 * shape[2]), shape[2], hidden, True
            )
        if states.shape[:-1] != shape[:2] or not states.shape[2]:
            raise InputError(f"states of shape {states.shape} do not fit observations of {shape}")
        if params.states not in (None, states.shape[2]):
            raise InputError(
                f"states is {params.states}, but the true states have {states.shape[2]} values"
            )
        return cls(states.shape[2], shape[2], hidden, False)

    @property
    def outputs(self) -> int:
        return self.inputs if self.readout else self.states

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        first_width = self.hidden or self.states
        shapes: dict[str, tuple[int, ...]] = {
            "A": (first_width, self.states),
            "B": (first_width, self.inputs),
        }
        if self.hidden:
            shapes |= {"a": (first_width,), "W": (self.states, first_width), "w": (self.states,)}
        if self.readout:
            shapes["C"] = (self.inputs, self.states)
        if self.readout and self.hidden:
            shapes["c"] = (self.inputs,)
        return shapes

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def get_named_views(self, flat: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """Return named views of `flat`, which holds every weight."""
        views, start = {}, 0
        for name, shape in self.shapes.items():
            views[name] = flat[start : (start := start + math.prod(shape))].reshape(shape)
        return views

    def make_initial_weights(self, seed: int) -> Floats:
        """Return a flat array: zero biases, and matrices small enough for a stable recurrence."""
        flat = np.random.default_rng(seed).uniform(-0.5, 0.5, self.size)
        for array in self.get_named_views(flat).values():
            array *= array.shape[1] ** -0.5 if array.ndim == 2 else 0
        return flat


def compute_learning_rate(params: FilterParams, epoch: int) -> float:
    return params.learning_rate * (1 - (params.schedule == "linear") * epoch / params.epochs)


def run_filter(weights: Mapping[str, Floats], observations: NDArray[Any]) -> Floats:
    """Return the predictions from h = 0. Those at step t are for step t + 1."""
    count, steps, _ = observations.shape
    states = np.zeros((count, steps + 1, weights["A"].shape[1]))
    for step in range(steps):
        value = states[:, step] @ weights["A"].T + observations[:, step] @ weights["B"].T
        if "W" in weights:
            value = np.maximum(value + weights["a"], 0) @ weights["W"].T + weights["w"]
        states[:, step + 1] = value
    return states[:, 1:] @ weights["C"].T + weights.get("c", 0) if "C" in weights else states[:, 1:]
