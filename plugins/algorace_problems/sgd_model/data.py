"""Generated rows for `logistic`, and generated trajectories for the filters."""

from collections.abc import Callable
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from algorace.problem import Count, Source, Workspace
from algorace_problems.sgd_model.cells import Floats
from algorace_problems.sgd_model.classical import System
from algorace_problems.sgd_model.dataset import (
    FloatType,
    Recordings,
    Rows,
    Split,
    Trajectories,
    make_click_split,
)
from algorace_problems.sgd_model.params import MAX_UNITS


class _RowGenerator(Source):
    n: Count = Field(100_000, description="Training rows.")
    test_share: float = Field(0.25, ge=0, le=10, description="Test rows for each training row.")
    dtype: FloatType = "float64"

    @property
    def total_rows(self) -> int:
        return self.n + round(self.n * self.test_share)


class Clicks(_RowGenerator):
    """Click logs. At n = 2.3e6 they have the shape of the KDD Cup 2012 sample."""

    tokens: int = Field(25, ge=1, le=1000, description="Tokens in a row, on average.")
    vocabulary: int = Field(141_063, ge=2, le=10**8, description="Distinct tokens to draw from.")
    click_rate: float = Field(0.0337, gt=0, lt=1)
    user_effect: float = Field(1, ge=0, le=100, description="The deviation of a user's log-odds.")

    @model_validator(mode="after")
    def _validate_vocabulary(self) -> Self:
        if self.vocabulary < 2 * self.tokens:
            raise ValueError(
                f"`vocabulary` must be at least twice `tokens`, which is {self.tokens}"
            )
        return self

    def load(self, workspace: Workspace) -> Split:
        from algorace_problems.sgd_model.click_model import draw_clicks

        shape = self.model_dump(exclude={"seed", "n", "test_share"})
        rows = draw_clicks(np.random.default_rng(self.seed), self.n, self.total_rows, **shape)
        return make_click_split(*rows.split_at(self.n))


class Gaussian(_RowGenerator):
    """Dense standard normal rows, labelled by a logistic model."""

    dimensions: Count = 20

    def load(self, workspace: Workspace) -> Split:
        rng = np.random.default_rng(self.seed)
        weights = rng.normal(0, 2 / self.dimensions**0.5, self.dimensions)
        features = rng.standard_normal((self.total_rows, self.dimensions), np.dtype(self.dtype))
        labels = features @ weights + 0.5 > rng.logistic(size=self.total_rows)
        return Split(*Rows(features, labels.astype(np.int8)).split_at(self.n))


class _SystemGenerator(Source):
    n: Count = Field(256, description="Training trajectories.")
    test_n: Count = Field(128, description="Held-out trajectories.")
    steps: int = Field(50, ge=2, description="The length of each.")
    states: int = Field(4, ge=1, le=MAX_UNITS, description="Values in a state.")
    observed: int = Field(2, ge=1, le=MAX_UNITS, description="Values in an observation.")
    noise: float = Field(0.5, gt=0, description="The standard deviation of an observation's noise.")
    dtype: FloatType = "float64"

    def _make_system(self, rng: np.random.Generator, radius: float, process_noise: float) -> System:
        """Return a system whose transition is a random rotation, scaled by `radius`."""
        rotation = np.linalg.qr(rng.normal(size=(self.states, self.states)))[0]
        observation_matrix = rng.normal(size=(self.observed, self.states))
        observation_matrix /= np.linalg.norm(observation_matrix, axis=1, keepdims=True)
        noises = process_noise**2 * np.eye(self.states), self.noise**2 * np.eye(self.observed)
        return System(radius * rotation, observation_matrix, *noises)

    def _simulate_trajectories(
        self,
        rng: np.random.Generator,
        system: System,
        initial_covariance: Floats,
        transform: Callable[..., Floats],
    ) -> tuple[Trajectories, Trajectories]:
        """Return the training and the held-out trajectories."""
        states = rng.normal(size=(self.n + self.test_n, self.steps, self.states))
        states[:, 0] = states[:, 0] @ np.linalg.cholesky(initial_covariance).T
        states[:, 1:] *= np.sqrt(system.Q.diagonal())
        for step in range(1, self.steps):
            states[:, step] += transform(states[:, step - 1] @ system.A.T)
        observations = states @ system.C.T + rng.normal(
            0, self.noise, (*states.shape[:2], self.observed)
        )
        x, h = observations.astype(self.dtype), states.astype(self.dtype)
        return Trajectories(x[: self.n], h[: self.n]), Trajectories(x[self.n :], h[self.n :])


class Linear(_SystemGenerator):
    """A linear Gaussian system, started so that the steady-state predictor is best at each step."""

    radius: float = Field(0.9, ge=0, lt=1, description="The transition's spectral radius.")

    def load(self, workspace: Workspace) -> Recordings:
        rng = np.random.default_rng(self.seed)
        system = self._make_system(rng, self.radius, (1 - self.radius**2) ** 0.5)
        parts = self._simulate_trajectories(
            rng, system, system.compute_steady_covariance(), np.asarray
        )
        return Recordings(*parts, system.compute_predictor())


class Nonlinear(_SystemGenerator):
    """A nonlinear system with a random rotation A: h' = 1 - |A h| + noise."""

    noise: float = Field(0.1, gt=0, description="The standard deviation of an observation's noise.")

    def load(self, workspace: Workspace) -> Recordings:
        rng = np.random.default_rng(self.seed)
        system = self._make_system(rng, 0.95, 0.3)
        return Recordings(
            *self._simulate_trajectories(rng, system, np.eye(self.states), lambda v: 1 - abs(v))
        )
