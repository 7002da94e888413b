"""The outer loops of batch and streaming k-means. A backend supplies the distance loops."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from algorace_problems.clusterer.params import KMeansParams, StreamParams
from algorace_problems.clusterer.seeding import starting_centers
from algorace_problems.clusterer.validation import Floats, Labels, check_shape

COST_TIE_TOLERANCE = 1e-9
"""A later run must have a cost lower by this fraction, so that rounding does not break ties."""


class Assigner(Protocol):
    """One set of weighted points."""

    def update_min_distances(self, distances: Floats, center: Floats, /) -> None:
        """Lower each point's entry to its squared distance from `center`, if that is less."""

    def assign(self, centers: Floats, /) -> Floats:
        """Assign each point to its nearest centre, the first in a tie, and return cluster means.

        A cluster with no weight keeps its centre.
        """

    def finish_run(self, centers: Floats, /) -> tuple[Labels, float]:
        """End a run, and return the labels and cost for the centres of the last `assign`."""


MakeAssigner = Callable[[NDArray[Any], Floats, KMeansParams], Assigner]


@dataclass(frozen=True)
class Clustering:
    centers: Floats
    labels: Labels
    cost: float
    updates: int


def compute_shift_threshold(params: KMeansParams, points: NDArray[Any]) -> float:
    return params.tol * float(points.var(axis=0, dtype=np.float64).mean()) if params.tol else 0.0


def _run_lloyd(
    assigner: Assigner, centers: Floats, max_iter: int, shift_threshold: float
) -> Clustering:
    means, updates = assigner.assign(centers), 0
    while updates < max_iter and (shift := np.square(means - centers).sum()):
        centers, means, updates = means, assigner.assign(means), updates + 1
        if shift <= shift_threshold:
            break
    return Clustering(centers, *assigner.finish_run(centers), updates)


def kmeans(
    make_assigner: MakeAssigner, points: NDArray[Any], weights: Floats, params: KMeansParams
) -> Clustering:
    check_shape(params, points.shape)
    assigner, shift_threshold = (
        make_assigner(points, weights, params),
        compute_shift_threshold(params, points),
    )

    def run_once(run_index: int) -> Clustering:
        initial = starting_centers(
            params, points, weights, run_index, assigner.update_min_distances
        )
        return _run_lloyd(assigner, initial, params.max_iter, shift_threshold)

    best = run_once(0)
    for clustering in map(run_once, range(1, params.restarts)):
        if clustering.cost < best.cost * (1 - COST_TIE_TOLERANCE):
            best = clustering
    return best


def split_into_chunks(params: StreamParams, count: int) -> list[slice]:
    size = params.chunk or max(1, math.ceil(math.sqrt(count * params.k)))
    return [slice(offset, offset + size) for offset in range(0, count, size)]


class StreamSummary:
    """ALGSTR's state: the centres of each chunk so far, weighted by their clusters."""

    def __init__(self, make_assigner: MakeAssigner, params: StreamParams) -> None:
        self._make, self._params = make_assigner, params.get_kmeans_params(params.restarts)
        self._centers: list[Floats] = []
        self._weights: list[Floats] = []

    @property
    def width(self) -> int | None:
        return self._centers[0].shape[1] if self._centers else None

    def add(self, points: NDArray[Any], weights: Floats) -> None:
        k, seed = self._params.k, self._params.seed + 1 + len(self._centers)
        if len(points) > k and weights.any():
            params = self._params.model_copy(update={"seed": seed})
            clustering = kmeans(self._make, points, weights, params)
            points, weights = (
                clustering.centers,
                np.bincount(clustering.labels, weights, k).astype(np.float64),
            )
        kept = slice(k)
        self._centers.append(points[kept].astype(np.float64))
        self._weights.append(weights[kept].copy())

    def centers(self) -> Floats:
        if not any(weights.any() for weights in self._weights):
            raise ValueError("no point has a positive weight yet")
        points, weights = np.concatenate(self._centers), np.concatenate(self._weights)
        return kmeans(self._make, points, weights, self._params).centers
