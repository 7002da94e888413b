"""The inputs of a clusterer, and the values that validation caches for them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from algorace_problems.clusterer.validation import Floats, as_weights, is_graph

FloatType = Literal["float32", "float64"]


@dataclass(frozen=True)
class Dataset:
    points: Any
    """A row for each point, or for `spectral` a graph's sparse adjacency matrix."""
    weights: Floats | None = None
    true_labels: NDArray[Any] | None = None
    """True labels, from 0. Backends never see them."""

    def __len__(self) -> int:
        return int(self.points.shape[0])

    @cached_property
    def point_weights(self) -> Floats:
        return as_weights(self.weights, len(self))

    @cached_property
    def _cache(self) -> dict[Hashable, Any]:
        return {}

    def compute_cached[ResultT](
        self, compute: Callable[[Dataset, Any], ResultT], params: Hashable
    ) -> ResultT:
        if (compute, params) not in self._cache:
            self._cache[compute, params] = compute(self, params)
        return self._cache[compute, params]

    def perturb(self, rng: np.random.Generator) -> Dataset:
        """Shuffle the items, and contract the points by 2%."""
        order = rng.permutation(len(self))
        if is_graph(self.points):
            points = self.points[order][:, order]
        else:
            points = self.points[order]
            points += (points[0] - points) * points.dtype.type(0.02)
        weights, truth = (None if v is None else v[order] for v in (self.weights, self.true_labels))
        return replace(self, points=points, weights=weights, true_labels=truth)
