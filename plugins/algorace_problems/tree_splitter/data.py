"""Generators of labelled rows."""

from abc import abstractmethod
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from algorace.errors import InputError
from algorace.problem import Count, Source, Workspace
from algorace_problems.tree_splitter.dataset import Dataset

Dtype = Literal["float32", "float64"]
Fraction = Annotated[float, Field(ge=0, lt=1)]
MAX_VALUES = 2**29
CLUSTERS_PER_CLASS = 4
NUMERIC_FEATURE_COUNT = 5
VALUE_STEP = 2.0**-20


class RowGenerator(Source):
    n: Count = Field(10_000, le=10**8, description="Training rows.")
    features: Count = 28
    held_out: float = Field(0.25, ge=0, le=1000, description="Further rows, as a fraction of n.")
    dtype: Dtype = "float32"

    @abstractmethod
    def _generate_rows(
        self, rng: np.random.Generator, count: int
    ) -> tuple[NDArray[Any], NDArray[Any]]: ...

    def load(self, workspace: Workspace) -> Dataset:
        count = self.n + round(self.held_out * self.n)
        if count * self.features > MAX_VALUES:
            shape = f"{count:,} rows of {self.features:,}"
            raise InputError(f"{shape} are past the limit of {MAX_VALUES:,} values")
        rows, labels = self._generate_rows(np.random.default_rng(self.seed), count)
        return Dataset.from_rows(rows.astype(self.dtype, copy=False), labels, self.n)


class Gaussian(RowGenerator):
    """Classes of four overlapping clusters each, which differ in the first 14 features."""

    classes: Count = Field(2, le=10**4)
    missing: Fraction = Field(0.0, description="The fraction of values that are NaN.")

    def _generate_rows(
        self, rng: np.random.Generator, count: int
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        rows = rng.standard_normal((count, self.features), np.float32)
        clusters = rng.integers(CLUSTERS_PER_CLASS * self.classes, size=count)
        centres = rng.normal(0, 0.5, (CLUSTERS_PER_CLASS * self.classes, min(14, self.features)))
        rows[:, :14] += centres.astype(np.float32)[clusters]
        # scikit-learn treats values within 1e-7 as equal, and would then solve another problem.
        rows[:] = np.rint(rows / VALUE_STEP) * VALUE_STEP
        if self.missing:
            rows[rng.random(rows.shape, np.float32) < self.missing] = np.nan
        return rows, clusters // CLUSTERS_PER_CLASS


class Binary(RowGenerator):
    """Uniform random bits. The label is the first, with some noise."""

    features: Count = 100
    noise: Fraction = Field(0.01, description="The fraction of labels that are flipped.")

    def _generate_rows(
        self, rng: np.random.Generator, count: int
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        rows = rng.integers(2, size=(count, self.features), dtype=np.uint8)
        return rows, rows[:, 0] ^ (rng.random(count) < self.noise)


class Records(RowGenerator):
    """A typical table: five numeric columns, one with missing values, and a categorical column.

    Each further feature is one category, and the k-th is 1/k as frequent as the first.
    """

    features: Count = Field(12, ge=NUMERIC_FEATURE_COUNT + 1)

    def _generate_rows(
        self, rng: np.random.Generator, count: int
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        age, price, *counts = rng.standard_normal((NUMERIC_FEATURE_COUNT, count))
        frequencies = 1 / np.arange(1, self.features - NUMERIC_FEATURE_COUNT + 1)
        category = rng.choice(len(frequencies), count, p=frequencies / frequencies.sum())
        logits = price + counts[0] - age / 2 + rng.standard_normal(len(frequencies))[category]
        age = np.where(rng.random(count) < 0.2, np.nan, np.rint(40 + 12 * age))
        rows = np.zeros((count, self.features), self.dtype)
        rows[:, :NUMERIC_FEATURE_COUNT].T[:] = (
            age,
            np.rint(np.exp(price + 6)) / 4,
            *np.rint(np.abs(counts)),
        )
        rows[np.arange(count), NUMERIC_FEATURE_COUNT + category] = 1
        return rows, (logits > rng.logistic(size=count)).astype(np.int64)


class Chain(Source):
    """Points on a line whose classes alternate, so that each split separates one point."""

    n: Count = Field(2000, le=20_000)

    def load(self, workspace: Workspace) -> Dataset:
        positions = np.arange(self.n)
        return Dataset.from_rows(positions[:, None].astype(np.float32), positions % 2, self.n)


class Beer(Source):
    """A hundred people, 40 of whom like beer, and whether they like wine, running and pizza."""

    def load(self, workspace: Workspace) -> Dataset:
        likes_beer, rank = np.arange(100) < 40, np.concatenate([np.arange(40), np.arange(60)])
        like_counts = np.where(likes_beer[:, None], [20, 20, 30], [30, 10, 50])
        rows = (rank[:, None] < like_counts).astype(np.float32)
        names = "wine", "running", "pizza"
        return Dataset.from_rows(
            rows, likes_beer.astype(np.int64), 100, ("no beer", "beer"), names=names
        )


GENERATORS: dict[str, type[Source]] = {
    "gaussian": Gaussian,
    "binary": Binary,
    "records": Records,
    "chain": Chain,
    "beer": Beer,
}
