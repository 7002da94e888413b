"""The inputs of `logistic`, and of the filters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from algorace_problems.io.schema import CLICK_FEATURES
from algorace_problems.matrices import find_distinct
from algorace_problems.sgd_model.hashing import UNKNOWN_USER

FloatType = Literal["float32", "float64"]


@dataclass(frozen=True)
class Rows:
    features: Any
    """A float matrix, dense or CSR."""
    labels: NDArray[Any]
    """0 or 1. A test row's may be a rate between them."""
    users: NDArray[Any] | None = None

    def split_at(self, count: int) -> tuple[Rows, Rows | None]:
        """Return the first `count` rows, and the rest if there are any."""

        def take_rows(rows: slice) -> Rows:
            users = None if self.users is None else self.users[rows]
            return Rows(self.features[rows], self.labels[rows], users)

        if count == len(self.labels):
            return self, None
        return take_rows(slice(count)), take_rows(slice(count, None))


@dataclass(frozen=True)
class Split:
    train: Rows
    held_out: Rows | None = None
    names: tuple[str, ...] = ()
    """The names of the leading columns."""
    summary: Mapping[str, float] = field(default_factory=dict)

    @property
    def test(self) -> Rows:
        return self.held_out or self.train


@dataclass(frozen=True)
class Trajectories:
    """Arrays of the shape (trajectories, steps, values)."""

    observations: NDArray[Any]
    states: NDArray[Any] | None = None


@dataclass(frozen=True)
class Recordings:
    train: Trajectories
    held_out: Trajectories | None = None
    classical: Mapping[str, NDArray[Any]] | None = None
    """A, B and C of the steady-state Kalman predictor, if the system is known and linear."""

    @property
    def test(self) -> Trajectories:
        return self.held_out or self.train


def make_click_split(train: Rows, test: Rows | None) -> Split:
    """Add summary statistics to click rows. `UNKNOWN_USER` is not counted as a user."""
    summary = {"click_rate": float(train.labels.mean())}
    tokens, users = [], []
    for rows in (train, test) if test else (train,):
        assert rows.users is not None
        columns, ids = find_distinct(rows.features.indices), find_distinct(rows.users)
        tokens.append(columns[columns >= len(CLICK_FEATURES)])
        users.append(ids[ids != UNKNOWN_USER].astype(np.uint64))
    for id_type, sets in (("tokens", tokens), ("users", users)):
        summary[f"{id_type}_in_training"] = len(sets[0])
        if test:
            summary[f"{id_type}_in_test"] = len(sets[1])
            summary[f"{id_type}_in_both"] = len(
                np.intersect1d(sets[0], sets[1], assume_unique=True)
            )
    return Split(train, test, CLICK_FEATURES, summary)


def format_summary(summary: Mapping[str, float]) -> str:
    return "; ".join(f"{name.replace('_', ' ')}: {value:,.7g}" for name, value in summary.items())
