"""The results that `logistic` can reach when each of its operations rounds differently.

Perturbing an input would not show them. Terms that cancel do so exactly for any input, yet leave
a residue in another order of additions, which a large feature turns into another prediction.
So every sum gets an error here, in proportion to the magnitudes of its terms and not its result.
Each run is one that a correct backend could make, so stable training excuses no difference.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_problems.sgd_model.cells import Floats
from algorace_problems.sgd_model.dataset import Rows
from algorace_problems.sgd_model.hashing import compute_hashed_terms, hashed
from algorace_problems.sgd_model.params import LogisticParams
from algorace_problems.sgd_model.protocols import DECISION_THRESHOLD, LOSS_INTERVAL

MAX_STEPS = 20_000
RUN_COUNT = 32
ROUNDING_ERROR = 2.0**-52
"""A term is rounded twice, as a product and in its sum, by at most half of this each time."""


@dataclass(frozen=True)
class Replay:
    """Arrays have a column for each run. The first run has no added error."""

    columns: NDArray[Any]
    """The feature columns that the steps used, which are the rows of `weights`."""
    weights: Floats
    intercepts: Floats
    losses: Floats

    def get_output(self, run: int) -> dict[str, Any]:
        weights, losses = self.weights[:, run], self.losses[:, run]
        return {"weights": weights, "intercept": self.intercepts[run], "losses": losses}

    def compute_worst_rmse(self, test: Rows, params: LogisticParams) -> float:
        from scipy.special import expit

        rows = hashed(params, test.features, test.users)[:, self.columns]
        errors = expit(rows @ self.weights + self.intercepts) - test.labels[:, None]
        return float(np.sqrt(np.square(errors).mean(axis=0).max()))


def _build_term_matrix(train: Rows, params: LogisticParams) -> Any:
    """Return the hashed CSR rows. An imaginary part sums the magnitudes of the merged terms."""
    users = None if train.users is None else train.users[:MAX_STEPS]
    copies = compute_hashed_terms(params, train.features[:MAX_STEPS], users)
    for copy in copies:
        copy.data = copy.data.astype(np.float64) + 1j * np.abs(copy.data)
    rows = sum(copies[1:], copies[0])
    rows.sum_duplicates()
    return rows


def replay_training(train: Rows, params: LogisticParams) -> Replay:
    """Run at most `MAX_STEPS` steps of dense SGD, on the columns that they use."""
    from scipy.special import expit

    rows, rate = _build_term_matrix(train, params), params.learning_rate
    used, columns = np.unique(rows.indices, return_inverse=True)
    decays = 1 - rate * np.array([params.penalties.get(j, params.l2) for j in used.tolist()])
    weights, intercepts, last_steps = (
        np.zeros((len(used), RUN_COUNT)),
        np.zeros(RUN_COUNT),
        np.zeros(len(used)),
    )
    errors = np.zeros((min(MAX_STEPS, params.epochs * rows.shape[0]), RUN_COUNT))
    rng, noise_scale = np.random.default_rng(0), ROUNDING_ERROR * (np.arange(RUN_COUNT) > 0)
    for step in range(len(errors)):
        row = step % rows.shape[0]
        span = slice(rows.indptr[row], rows.indptr[row + 1])
        indices, values, magnitudes = columns[span], rows.data[span].real, rows.data[span].imag
        noise = noise_scale * rng.uniform(-1, 1, (len(indices) + 2, RUN_COUNT))
        current = weights[indices] * (decays[indices] ** (step - last_steps[indices]))[:, None]
        terms = magnitudes @ np.abs(current) + np.abs(intercepts)
        margins = values @ current + intercepts + noise[0] * terms
        # A probability that rounds to 1 has no further error.
        probabilities = expit(margins)
        probabilities += np.clip(noise[1] * probabilities, probabilities - 1, 1 - probabilities)
        updates = rate * (train.labels[row] - probabilities)
        current *= decays[indices, None]
        terms = np.abs(current) + np.outer(magnitudes, np.abs(updates))
        weights[indices] = current + np.outer(values, updates) + noise[2:] * terms
        last_steps[indices] = step + 1
        intercepts = intercepts * (1 - rate * params.intercept_l2) + updates
        predictions = (
            probabilities > DECISION_THRESHOLD if params.loss == "label" else probabilities
        )
        errors[step] = np.square(float(train.labels[row]) - predictions)
    weights *= (decays ** (len(errors) - last_steps))[:, None]
    averages = errors.cumsum(axis=0) / np.arange(1, len(errors) + 1)[:, None]
    return Replay(used, weights, intercepts, averages[LOSS_INTERVAL - 1 :: LOSS_INTERVAL])
