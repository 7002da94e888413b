"""Gradient steps on one flat array of weights, by the same rules as PyTorch's optimisers."""

import math
from collections.abc import Callable
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-8


class Optimiser(Protocol):
    rate: float

    def step(self, weights: NDArray[Any], gradient: NDArray[Any]) -> None:
        """Move `weights` in place. It overwrites `gradient`."""


class Sgd:
    def __init__(self, rate: float) -> None:
        self.rate = rate

    def step(self, weights: NDArray[Any], gradient: NDArray[Any]) -> None:
        gradient *= self.rate
        weights -= gradient


Factors = tuple[float, float, float, float]
"""The two moments' decays, the term added to the root, and the step's size."""
AdamMove = Callable[[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any], Factors], None]


def adam_move(
    weights: NDArray[Any],
    gradient: NDArray[Any],
    mean: NDArray[Any],
    square: NDArray[Any],
    factors: Factors,
) -> None:
    """Update the moments and the weights. A kernel can do the same in one pass."""
    mean_decay, square_decay, floor, size = factors
    mean *= mean_decay
    mean += gradient
    gradient *= gradient
    square *= square_decay
    square += gradient
    move = np.sqrt(square, out=gradient)
    move += floor
    np.divide(mean, move, out=move)
    move *= size
    weights -= move


class Adam:
    def __init__(self, rate: float, like: NDArray[Any], move: AdamMove = adam_move) -> None:
        self.rate, self._steps, self._move = rate, 0, move
        # Each moment is kept divided by (1 - its decay), which saves two passes a step.
        self._mean, self._square = np.zeros_like(like), np.zeros_like(like)

    def step(self, weights: NDArray[Any], gradient: NDArray[Any]) -> None:
        self._steps += 1
        mean_unit = (1 - MEAN_DECAY) / (1 - MEAN_DECAY**self._steps)
        root_unit = math.sqrt((1 - SQUARE_DECAY) / (1 - SQUARE_DECAY**self._steps))
        factors = MEAN_DECAY, SQUARE_DECAY, EPSILON / root_unit, self.rate * mean_unit / root_unit
        self._move(weights, gradient, self._mean, self._square, factors)


def make_optimiser(
    name: Literal["sgd", "adam"], rate: float, like: NDArray[Any], move: AdamMove = adam_move
) -> Optimiser:
    return Adam(rate, like, move) if name == "adam" else Sgd(rate)
