"""A NumPy k-means that records every step, for validation."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_problems.clusterer.params import KMeansParams
from algorace_problems.clusterer.seeding import shorten_with_scipy
from algorace_problems.clusterer.validation import Floats, Labels

BATCH_VALUES = 2**16
FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
FLOAT64_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class NearestCenters:
    labels: Labels
    squares: Floats
    """The squared distance to the nearest centre."""
    margins: Floats
    """The squared distance to the second nearest centre, minus that to the nearest."""


class CenteredPoints:
    """Weighted points centred on their mean, so that an offset causes no loss of precision."""

    def __init__(self, points: NDArray[Any], weights: Floats) -> None:
        self.weights, self.origin = weights, points.mean(axis=0, dtype=np.float64)
        self.points = np.ascontiguousarray(points, np.float64)
        self.rows = self.points - self.origin
        self.norms = np.einsum("ij,ij->i", self.rows, self.rows)
        self.radius = float(np.sqrt(self.norms.mean()))
        self.resolution = 4 * FLOAT64_EPSILON * float(np.linalg.norm(self.origin))
        """The rounding error of a centre at this distance from the origin."""

    def compute_squared_distances(self, centers: Floats, labels: NDArray[Any]) -> Floats:
        squares, batch_size = np.empty(len(labels)), BATCH_VALUES // centers.shape[1] + 1
        for start in range(0, len(labels), batch_size):
            offsets = (
                self.points[start : start + batch_size]
                - centers[labels[start : start + batch_size]]
            )
            squares[start : start + batch_size] = np.einsum("ij,ij->i", offsets, offsets)
        return squares

    def estimate_rounding_error(self, squares: Floats, epsilon: float, resolution: float) -> Floats:
        """Bound the error of each squared distance, if it is computed from dot products."""
        products = (8 + self.rows.shape[1] ** 0.5) * epsilon * (self.norms + squares)
        return products + resolution * (2 * np.sqrt(squares) + resolution)

    def find_nearest(self, centers: Floats) -> NearestCenters:
        from scipy.spatial.distance import cdist

        centered_centers = centers - self.origin
        center_norms, count = (
            np.einsum("ij,ij->i", centered_centers, centered_centers),
            len(self.rows),
        )
        labels, squares, margins = np.empty(count, np.int32), np.empty(count), np.empty(count)

        def rank_centers(batch: Any, scores: Floats) -> None:
            rows, best = np.arange(len(scores)), scores.argmin(axis=1)
            labels[batch], squares[batch] = best, scores[rows, best]
            scores[rows, best] = np.inf
            margins[batch] = scores[rows, scores.argmin(axis=1)] - squares[batch]

        batch_size, factors = max(64, BATCH_VALUES // len(centers)), -2 * centered_centers.T
        for start in range(0, count, batch_size):
            scores = self.rows[start : start + batch_size] @ factors
            scores += center_norms
            rank_centers(slice(start, start + batch_size), scores)
        squares[:] = np.maximum(squares + self.norms, 0)
        near_ties = np.flatnonzero(margins <= 1e-9 * (self.norms + squares))
        for start in range(0, len(near_ties), batch_size):
            batch = near_ties[start : start + batch_size]
            rank_centers(batch, cdist(self.points[batch], centers, "sqeuclidean"))
        return NearestCenters(labels, squares, margins)

    def compute_means(self, centers: Floats, labels: NDArray[Any]) -> tuple[Floats, Floats]:
        """Return each cluster's mean, or its centre if it has no weight, and its weight."""
        from scipy import sparse

        count, k = len(labels), len(centers)
        members = sparse.csc_array((self.weights, labels, np.arange(count + 1)), (k, count))
        cluster_weights = np.bincount(labels, self.weights, k).astype(np.float64)
        has_weight = cluster_weights[:, None] > 0
        means = (
            members @ self.rows / np.where(has_weight, cluster_weights[:, None], 1) + self.origin
        )
        return np.where(has_weight, means, centers), cluster_weights


@dataclass(frozen=True)
class Step:
    centers: Floats
    gain: float
    """The cost that moving the centres to their clusters' means would save."""


@dataclass
class Replay:
    """Records the runs of an outer loop that is given `make_assigner`."""

    epsilon: float
    """The precision at which two distances count as tied."""
    runs: list[list[Step]] = field(default_factory=list)
    divergence: str | None = None
    """A description of the first step at which two correct runs could diverge."""

    def make_assigner(
        self, points: NDArray[Any], weights: Floats, _params: KMeansParams
    ) -> _RecordingAssigner:
        return _RecordingAssigner(self, CenteredPoints(points, weights))


class _RecordingAssigner:
    def __init__(self, replay: Replay, centered: CenteredPoints) -> None:
        self._replay, self._centered = replay, centered
        self._steps: list[Step] = []

    def update_min_distances(self, distances: Floats, center: Floats) -> None:
        shorten_with_scipy(self._centered.points, distances, center)

    def _find_divergence(self, nearest: NearestCenters, cluster_weights: Floats) -> str | None:
        centered, when = self._centered, f"after {len(self._steps)} updates"
        tolerance = centered.estimate_rounding_error(
            nearest.squares, self._replay.epsilon, centered.resolution
        )
        if (nearest.margins <= tolerance).any():
            return f"a point lies within rounding of two centres {when}"
        return None if cluster_weights.all() else f"a cluster is empty {when}"

    def assign(self, centers: Floats) -> Floats:
        nearest = self._centered.find_nearest(centers)
        means, cluster_weights = self._centered.compute_means(centers, nearest.labels)
        self._replay.divergence = self._replay.divergence or self._find_divergence(
            nearest, cluster_weights
        )
        self._steps.append(
            Step(centers, float(cluster_weights @ np.square(means - centers).sum(axis=1)))
        )
        self._labels = nearest.labels
        return means

    def finish_run(self, centers: Floats) -> tuple[Labels, float]:
        self._replay.runs.append(self._steps)
        self._steps = []
        squares = self._centered.compute_squared_distances(centers, self._labels)
        return self._labels, float(self._centered.weights @ squares)
