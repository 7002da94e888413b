"""Logistic regression by SGD, with lazy regularisation. `decay.py` has the weights' two forms."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace_backends.drivers.sgd_model.decay import INTERCEPT, SCALE, STEPS, Model, Rule
from algorace_backends.drivers.sgd_model.rows import Array, Hasher, Rows
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_problems.sgd_model.cells import Floats
from algorace_problems.sgd_model.params import LogisticParams, make_divergence_error
from algorace_problems.sgd_model.protocols import LOSS_INTERVAL

GRAIN_VALUES = 1_000_000
Labels = NDArray[np.uint8]
TrainingState = tuple[Labels, Rule, Floats]
"""The rows' labels, the rule, and a buffer for the average loss at every hundredth step."""


class Kernels(Hasher, Protocol):
    """Each is false if a row's product with the weights is not finite, or out of their range."""

    def train(
        self,
        starts: Array,
        columns: Array,
        values: Array,
        model: Model,
        training_state: TrainingState,
        /,
    ) -> bool:
        """Take a step for each row."""

    def score(
        self, starts: Array, columns: Array, values: Array, weights: Floats, out: Floats, /
    ) -> bool:
        """Write each row's product with the weights."""


def _as_labels(y: ArrayLike, count: int) -> Labels:
    labels = np.asarray(y)
    if labels.shape != (count,):
        raise ValueError(f"y must have a label for each of {count} rows, not shape {labels.shape}")
    positive = labels == 1
    negatives = count - np.count_nonzero(positive)
    if negatives != count - np.count_nonzero(labels) and negatives != np.count_nonzero(
        labels == -1
    ):
        raise ValueError("y must hold the labels 0 and 1, or -1 and +1")
    return positive.view(np.uint8)


class Logistic:
    def __init__(self, kernels: Kernels, params: LogisticParams) -> None:
        self._kernels, self.params = kernels, params
        self._rule, self._width = Rule.of(params), 0

    def _get_fitted_model(self) -> Model:
        if not self._width:
            raise ValueError("the model has not been fitted")
        return self._model

    def _make_rows(self, features: Any, users: Any) -> Rows:
        rows = Rows(self._kernels, self.params, features, users)
        if self._width not in (0, rows.width):
            raise ValueError(f"X has {rows.width} columns, where {self._width} are expected")
        return rows

    def fit(self, X: Any, y: ArrayLike, users: ArrayLike | None = None) -> None:
        """Train from zero weights."""
        self._width = 0
        self.partial_fit(X, y, users)
        # Otherwise the first `predict` would pay for this, and no timed call would show it.
        self._get_unscaled_weights()

    def partial_fit(self, X: Any, y: ArrayLike, users: ArrayLike | None = None) -> None:
        """Go on from the present weights and running loss."""
        params, rows = self.params, self._make_rows(X, users)
        labels = _as_labels(y, rows.count)
        if self._width:
            # An invalid value found during training would corrupt the existing weights.
            rows.check_finite()
        else:
            size = params.weight_count(rows.width)
            self._model: Model = Model.create_zeros(params, size, rows.values_in_row)
            self._width, self._losses = rows.width, [np.empty(0)]
        self._decayed_weights: Floats | None = None
        for _ in range(params.epochs):
            for part, block in rows.blocks(slice(0, rows.count)):
                losses = np.empty(
                    (self.steps % LOSS_INTERVAL + part.stop - part.start) // LOSS_INTERVAL
                )
                if not self._kernels.train(*block, self._model, (labels[part], self._rule, losses)):
                    self._width = 0
                    rows.check_finite()
                    raise make_divergence_error(params.learning_rate)
                self._losses.append(losses)

    @property
    def steps(self) -> int:
        return int(self._get_fitted_model().running[STEPS])

    @property
    def intercept(self) -> float:
        return float(self._get_fitted_model().running[INTERCEPT])

    @property
    def losses(self) -> Floats:
        """The average loss so far, after every hundredth step."""
        self._get_fitted_model()
        return np.concatenate(self._losses)

    def _get_unscaled_weights(self) -> Floats:
        """Return the weights before multiplication by the shared scale."""
        model = self._get_fitted_model()
        if self._decayed_weights is None:
            self._decayed_weights = model.apply_pending_decay()
        return self._decayed_weights

    @property
    def weights(self) -> Floats:
        weights = self._get_unscaled_weights() * float(self._model.running[SCALE])
        if np.count_nonzero(np.isfinite(weights)) < len(weights):
            raise make_divergence_error(self.params.learning_rate)
        return weights

    def predict(self, X: Any, users: ArrayLike | None = None) -> Floats:
        """The probability of the label 1, for each row."""
        weights, rows = self._get_unscaled_weights(), self._make_rows(X, users)
        scale, intercept = self._model.running[:2].tolist()
        probabilities = np.empty(rows.count)

        def run_chunk(chunk: slice) -> None:
            for part, block in rows.blocks(chunk):
                values = probabilities[part]
                if not self._kernels.score(*block, weights, values):
                    rows.check_finite()
                    raise make_divergence_error(self.params.learning_rate)
                values *= -scale
                values -= intercept
                with np.errstate(over="ignore"):
                    np.exp(values, out=values)
                values += 1
                np.reciprocal(values, out=values)

        grain = GRAIN_VALUES // rows.values_in_row
        run_parallel(run_chunk, split_range(rows.count, self.params.threads, grain))
        return probabilities
