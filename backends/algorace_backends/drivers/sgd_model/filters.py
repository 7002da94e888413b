"""The training loop of `kalman` and `rnn`: backpropagation through time, in double precision."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from algorace_backends.drivers.arrays import as_read_only
from algorace_backends.drivers.optimisers import Factors, make_optimiser
from algorace_backends.drivers.sgd_model.layers import Layers, get_named_views, layers
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_problems.sgd_model.cells import Cell, Floats, compute_learning_rate
from algorace_problems.sgd_model.params import FilterParams, make_divergence_error

GRAIN_PRODUCTS = 4_000_000
DIVERGENCE_FACTOR = 1e6
"""Training has diverged if it ends at this many times its first loss."""


class Unroller(Protocol):
    """Runs one cell over trajectories, for one thread at a time."""

    def predict(self, observations: Floats, predictions: Floats, /) -> None: ...

    def gradient(self, observations: Floats, targets: Floats, /) -> tuple[float, Floats]:
        """The sum of squared errors in targets[:, 1:], and half of its gradient.

        That is flat, as `layers` has it, and the next call may overwrite it.
        """


class Kernels(Protocol):
    def make_unroller(self, cell: Cell, weights: Layers, /) -> Unroller:
        """It follows changes to `weights`."""

    def sum_of_squares(self, values: Floats, /) -> float:
        """Of a flat array. NumPy's product would wake the threads of its BLAS."""

    def adam_move(
        self, weights: Floats, gradient: Floats, mean: Floats, square: Floats, factors: Factors, /
    ) -> None:
        """As `optimisers.adam_move`."""


def _as_trajectories(values: Any, name: str) -> Floats:
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name}: the trajectories must be of one length") from None
    if array.dtype.kind not in "biuf" or array.ndim != 3:
        raise ValueError(
            f"{name} must be real numbers of the shape (trajectories, steps, values), "
            f"not {array.dtype} of {array.shape}"
        )
    return as_read_only(np.ascontiguousarray(array, np.float64))


def _require_finite(**arrays: Any) -> None:
    for name, array in arrays.items():
        if array is not None and np.count_nonzero(finite := np.isfinite(array)) < finite.size:
            raise ValueError(f"{name}: {np.argwhere(~finite)[0].tolist()} is not a finite number")


class Filter:
    def __init__(self, kernels: Kernels, params: FilterParams) -> None:
        self._kernels, self.params = kernels, params
        self.weights: dict[str, Floats] = {}
        """By `Cell`'s names. A change in place takes effect."""

    def _prepare_examples(self, X: ArrayLike, y: ArrayLike | None) -> tuple[Cell, Floats, Floats]:
        observations = _as_trajectories(X, "observations")
        states = None if y is None else _as_trajectories(y, "states")
        cell = Cell.of(self.params, observations, states)
        targets = observations if states is None or cell.readout else states
        # The loss or its gradient depends on every other value, which saves a pass over them.
        unchecked = observations[:, -1], targets[:, 0] if targets is states else states
        if not all(part is None or np.isfinite(part).all() for part in unchecked):
            _require_finite(observations=observations, states=states)
        return cell, observations, targets

    def _split(self, observations: Floats, passes: int) -> list[slice]:
        count, steps, _ = observations.shape
        grain = passes * GRAIN_PRODUCTS // (max(1, steps) * (len(self._flat) + 100))
        return split_range(count, self.params.threads, grain)

    def _create_unroller(self) -> Unroller:
        return self._kernels.make_unroller(self._cell, self._layers)

    def _sum_gradients(
        self, unrollers: list[Unroller], observations: Floats, targets: Floats
    ) -> tuple[float, Floats]:
        """`Unroller.gradient`, over several threads. It extends `unrollers` as needed."""
        if self.params.threads == 1 or len(parts := self._split(observations, 1)) == 1:
            return unrollers[0].gradient(observations, targets)
        unrollers += [self._create_unroller() for _ in parts[len(unrollers) :]]

        def run_chunk(k: int) -> tuple[float, Floats]:
            return unrollers[k].gradient(observations[parts[k]], targets[parts[k]])

        (loss, gradient), *others = run_parallel(run_chunk, range(len(parts)))
        for other_loss, other_gradient in others:
            loss += other_loss
            gradient += other_gradient
        return loss, gradient

    def _train(self, observations: Floats, targets: Floats) -> float:
        """Return the first batch's loss."""
        params, kernels, unrollers = self.params, self._kernels, self._idle
        optimiser = make_optimiser(
            params.optimiser, params.learning_rate, self._flat, kernels.adam_move
        )
        size, terms, first_loss = params.batch_size, targets[0, 1:].size, None
        for epoch in range(params.epochs):
            optimiser.rate, total = compute_learning_rate(params, epoch), 0.0
            for start in range(0, len(targets), size):
                batch, expected = (
                    observations[start : start + size],
                    targets[start : start + size],
                )
                loss, gradient = self._sum_gradients(unrollers, batch, expected)
                mean = 1 / (len(expected) * terms)
                length = 2 * mean * math.sqrt(kernels.sum_of_squares(gradient))
                if not math.isfinite(loss + length):
                    _require_finite(observations=observations, states=targets)
                    raise make_divergence_error(params.learning_rate)
                first_loss = loss * mean if first_loss is None else first_loss
                total += loss
                gradient *= 2 * mean / (max(1, length / params.clip) if params.clip else 1)
                optimiser.step(self._flat, gradient)
            self.losses[epoch] = total / (len(targets) * terms)
        return first_loss or 0.0

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> None:
        """Learn from observations `X` and true states `y`, or from `X` alone."""
        params, self.weights = self.params, {}
        cell, observations, targets = self._prepare_examples(X, y)
        self._cell, (self._flat, self._layers) = cell, layers(cell)
        weights = get_named_views(cell, self._layers)
        for name, part in cell.get_named_views(cell.make_initial_weights(params.seed)).items():
            weights[name][...] = part
        self._idle: list[Unroller] = [self._create_unroller()]
        self.losses = np.zeros(params.epochs)
        """Each epoch's mean squared error, averaged over its batches."""
        with np.errstate(over="ignore", invalid="ignore"):
            first_loss = self._train(observations, targets)
            # No batch has evaluated the weights after the last step.
            errors = self._predict(observations[:1])[:, :-1] - targets[:1, 1:]
            last_loss = self._kernels.sum_of_squares(errors.ravel()) / errors.size
            if not last_loss <= DIVERGENCE_FACTOR * first_loss and not (
                last_loss <= DIVERGENCE_FACTOR * np.square(targets).max()
            ):
                raise make_divergence_error(params.learning_rate)
        self.weights = weights

    def _require_fit(self) -> None:
        if not self.weights:
            raise ValueError("the model has not been fitted")

    def gradient(self, X: ArrayLike, y: ArrayLike | None = None) -> tuple[float, dict[str, Floats]]:
        """The mean squared error at the present weights, and its gradient."""
        self._require_fit()
        cell, observations, targets = self._prepare_examples(X, y)
        if cell != self._cell:
            raise ValueError("the trajectories are not of the form that the model was fitted to")
        _require_finite(observations=observations, states=targets)
        loss, gradient = self._sum_gradients([self._create_unroller()], observations, targets)
        terms = targets[:, 1:].size
        return loss / terms, get_named_views(cell, layers(cell, gradient * (2 / terms))[1])

    def _predict(self, observations: Floats) -> Floats:
        predictions = np.empty((*observations.shape[:2], self._cell.outputs))

        def run_chunk(part: slice) -> None:
            # The caller's own threads may be predicting too, and none may share a tape.
            try:
                unroller = self._idle.pop()
            except IndexError:
                unroller = self._create_unroller()
            unroller.predict(observations[part], predictions[part])
            self._idle.append(unroller)

        run_parallel(run_chunk, self._split(observations, 3))
        return predictions

    def predict(self, X: ArrayLike) -> Floats:
        """At [j, t], trajectory j's state or observation at step t + 1."""
        self._require_fit()
        observations = _as_trajectories(X, "observations")
        if (width := observations.shape[2]) != self._cell.inputs:
            raise ValueError(f"observations have {width} values, not {self._cell.inputs}")
        # Squares are the fastest test of every value, but finite ones can overflow.
        squares = self._kernels.sum_of_squares
        if not math.isfinite(squares(observations.ravel())):
            _require_finite(observations=observations)
        predictions = self._predict(observations)
        if not math.isfinite(squares(predictions.ravel())) and not np.isfinite(predictions).all():
            raise make_divergence_error(self.params.learning_rate)
        return predictions
