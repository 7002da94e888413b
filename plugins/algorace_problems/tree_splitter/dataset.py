"""The training and test rows of a tree."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_problems.tree_splitter.bins import bin_edges
from algorace_problems.tree_splitter.gains import SplitEvaluator, compute_bin_indices, compute_ranks
from algorace_problems.tree_splitter.params import SplitParams

SHUFFLED_FRACTION = 0.05


@dataclass(frozen=True)
class Dataset:
    X: NDArray[Any]
    y: NDArray[np.int64]
    """Every integer from 0 to the maximum occurs."""
    test_X: NDArray[Any]
    test_y: NDArray[np.int64]
    names: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    categories: Mapping[int, str] = field(default_factory=dict)
    """The category of each one-hot column."""

    @classmethod
    def from_rows(
        cls,
        rows: NDArray[Any],
        labels: NDArray[Any],
        training_count: int,
        classes: tuple[str, ...] = (),
        **name_fields: Any,
    ) -> Dataset:
        """Hold out the rows after `training_count`. Classes only in those are numbered last."""
        is_in_training = np.bincount(labels[:training_count], minlength=labels.max() + 1) > 0
        order = np.argsort(~is_in_training, kind="stable")
        y = np.argsort(order)[labels]
        class_names = tuple(classes[code] if classes else str(code) for code in order)
        X, test_X = rows[:training_count], rows[training_count:]
        return cls(
            X, y[:training_count], test_X, y[training_count:], classes=class_names, **name_fields
        )

    @property
    def queries(self) -> NDArray[Any]:
        """The rows on which `predict` is timed."""
        return self.test_X if len(self.test_X) else self.X

    def get_feature_name(self, feature: int) -> str:
        return self.names[feature] if self.names else f"x{feature}"

    def perturb(self, rng: np.random.Generator) -> Dataset:
        classes = int(self.y.max()) + 1
        y = (self.y + 1) % classes
        shuffled = rng.choice(len(y), int(SHUFFLED_FRACTION * len(y)), replace=False)
        y[shuffled] = rng.permutation(y[shuffled])
        X, test_X = (np.roll(rows, 1, axis=1) for rows in (self.X, self.test_X[::-1]))
        return replace(self, X=X, y=y, test_X=test_X, test_y=(self.test_y[::-1] + 1) % classes)

    @cached_property
    def _evaluators(self) -> dict[tuple[Any, ...], SplitEvaluator]:
        return {}

    def get_evaluator(self, params: SplitParams, bins: int | None = None) -> SplitEvaluator:
        """Return a cached evaluator of every threshold, or of those between the shared `bins`."""
        key = params.criterion, params.min_samples_leaf, bins
        if key not in self._evaluators:
            ranks = (
                compute_bin_indices(self.X, bin_edges(self.X, bins))
                if bins
                else compute_ranks(self.X)
            )
            self._evaluators.clear()
            self._evaluators[key] = SplitEvaluator(ranks, self.y, params)
        return self._evaluators[key]
