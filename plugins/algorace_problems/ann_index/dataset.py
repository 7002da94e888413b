"""Points and queries, and the true distances between them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_problems.ann_index.params import Metric
from algorace_problems.ann_index.validation import (
    MAX_MAGNITUDE,
    as_sets,
    compute_norms,
    sample_rows_evenly,
)

Distances = NDArray[np.float64]
CHUNK_VALUES = 2**22
QUERY_BATCH_SIZE = 1024
FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
RELATIVE_TOLERANCE = 2e-5


def find_zero_vectors(rows: Any) -> NDArray[np.bool_]:
    """Return a mask of the rows of an array or CSR matrix that have no direction."""
    if isinstance(rows, np.ndarray):
        return compute_norms(rows) < 1 / MAX_MAGNITUDE
    return np.diff(rows.indptr) == 0


@dataclass(frozen=True)
class Workload:
    points: Any
    queries: Any
    """Both are arrays, or both are CSR matrices."""
    batch: int | None = None
    """Queries in one call. By default, all."""
    published: NDArray[np.int64] | None = None
    """The neighbours that came with the data, nearest first, with -1 for a dropped point."""
    file_metric: Metric | None = None
    """The metric that the data file declares."""
    patch_side: int | None = None

    def rotate_rows(self, rng: np.random.Generator) -> Workload:
        """Move every point and query to another row."""

        def rotate(rows: Any) -> Any:
            count = rows.shape[0]
            return rows[np.roll(np.arange(count), rng.integers(1, max(2, count)))]

        return replace(
            self, points=rotate(self.points), queries=rotate(self.queries), published=None
        )

    @cached_property
    def _oracles(self) -> dict[Metric, DistanceOracle]:
        return {}

    def get_oracle(self, metric: Metric) -> DistanceOracle:
        if metric not in self._oracles:
            oracle_class = SetDistanceOracle if metric == "jaccard" else DistanceOracle
            self._oracles[metric] = oracle_class(self.points, self.queries, metric)
        return self._oracles[metric]


class DistanceOracle:
    """Computes true distances in float64 with NumPy and SciPy, and shares no code with backends."""

    def __init__(self, points: Any, queries: Any, metric: Metric) -> None:
        self._metric = metric
        self._points, self._queries = self._convert_rows(points), self._convert_rows(queries)
        self._chunk_size = max(1, CHUNK_VALUES // max(self._row_size, QUERY_BATCH_SIZE))
        self._nearest_ids: NDArray[np.int64] = np.empty((queries.shape[0], 0), np.int64)

    def _convert_rows(self, rows: Any) -> Any:
        return rows

    @property
    def _row_size(self) -> int:
        return self._points.shape[1]

    def _to_float64(self, rows: NDArray[Any]) -> Distances:
        return (
            rows / compute_norms(rows)[:, None] if self._metric == "cosine" else rows.astype(float)
        )

    def _compute_paired_distances(self, queries: Any, points: Any) -> Distances:
        differences = self._to_float64(points) - self._to_float64(queries)
        if self._metric == "l1":
            return np.abs(differences).sum(axis=1)
        return (
            compute_norms(differences) ** 2 / 2
            if self._metric == "cosine"
            else compute_norms(differences)
        )

    def _compute_sort_keys(self, queries: Any, points: Any) -> Distances:
        """Return a query-by-point matrix whose rows sort in the same order as the distances."""
        from scipy.spatial.distance import cdist

        queries, points = self._to_float64(queries), self._to_float64(points)
        if self._metric == "l1":
            return cdist(points, queries, "cityblock").T
        centre = np.median(queries, axis=0)
        queries, points = queries - centre, points - centre
        return compute_norms(points) ** 2 - (2 * queries) @ points.T

    def compute_distances(self, ids: NDArray[Any]) -> Distances:
        """Return each query's distances to the points in its row of `ids`; infinity for -1."""
        flat, distances = ids.ravel(), np.empty(ids.size)
        for start in range(0, ids.size, self._chunk_size):
            pairs = np.arange(start, min(ids.size, start + self._chunk_size))
            queries, points = self._queries[pairs // ids.shape[1]], self._points[flat[pairs]]
            distances[pairs] = self._compute_paired_distances(queries, points)
        return np.where(ids < 0, np.inf, distances.reshape(ids.shape))

    def _search_nearest(self, queries: Any, k: int) -> NDArray[np.int64]:
        ids, sort_keys = np.empty((queries.shape[0], 0), np.int64), np.empty((queries.shape[0], 0))
        for start in range(0, self._points.shape[0], self._chunk_size):
            chunk_keys = self._compute_sort_keys(
                queries, self._points[start : start + self._chunk_size]
            )
            chunk_ids = np.argpartition(chunk_keys, min(k, chunk_keys.shape[1]) - 1)[:, :k]
            ids = np.hstack([ids, chunk_ids + start])
            sort_keys = np.hstack([sort_keys, np.take_along_axis(chunk_keys, chunk_ids, 1)])
            best = np.argsort(sort_keys, kind="stable")[:, :k]
            ids, sort_keys = (
                np.take_along_axis(ids, best, 1),
                np.take_along_axis(sort_keys, best, 1),
            )
        return ids

    def find_nearest(self, k: int) -> tuple[NDArray[np.int64], Distances]:
        if self._nearest_ids.shape[1] < k:
            starts = range(0, self._queries.shape[0], QUERY_BATCH_SIZE)
            groups = (self._queries[start : start + QUERY_BATCH_SIZE] for start in starts)
            ids = np.vstack([self._search_nearest(group, k) for group in groups])
            distances = self.compute_distances(ids)
            order = np.argsort(distances, kind="stable")
            self._nearest_ids = np.take_along_axis(ids, order, 1)
            self._nearest_distances = np.take_along_axis(distances, order, 1)
        return self._nearest_ids[:, :k], self._nearest_distances[:, :k]

    def compute_tolerance(self, distances: Distances) -> Distances:
        """Return the error that float32 arithmetic may cause in each of `distances`.

        Libraries compute L2 as |q|^2 + |x|^2 - 2 q.x, whose error grows with the vectors' norms.
        That term is capped by the data's variance, so that a large offset cannot hide any error.
        """
        distances = np.where(np.isfinite(distances), distances, 0)
        if self._metric == "jaccard":
            return RELATIVE_TOLERANCE * distances + FLOAT32_EPSILON
        if self._metric == "cosine":
            # Two norms and a dot product, each with an error that grows as sqrt(dimensions).
            return RELATIVE_TOLERANCE * distances + 3 * FLOAT32_EPSILON * (1 + self._row_size**0.5)
        queries, deviations = (
            self._to_float64(self._queries),
            sample_rows_evenly(self._points).std(axis=0),
        )
        if self._metric == "l1":
            rounding = FLOAT32_EPSILON * np.abs(queries).sum(axis=1, keepdims=True)
            return RELATIVE_TOLERANCE * distances + np.minimum(
                rounding, RELATIVE_TOLERANCE * deviations.sum()
            )
        rounding = 32 * FLOAT32_EPSILON * compute_norms(queries)[:, None] ** 2
        squared = np.minimum(rounding, 1e-4 * (deviations**2).sum())
        return RELATIVE_TOLERANCE * distances + np.sqrt(distances**2 + squared) - distances


class SetDistanceOracle(DistanceOracle):
    def _convert_rows(self, rows: Any) -> Any:
        return as_sets(rows, "sets")

    @property
    def _row_size(self) -> int:
        return self._points.nnz // self._points.shape[0]

    def _compute_paired_distances(self, queries: Any, points: Any) -> Distances:
        intersection_sizes = queries.multiply(points).sum(axis=1)
        return 1 - intersection_sizes / (
            queries.sum(axis=1) + points.sum(axis=1) - intersection_sizes
        )

    def _compute_sort_keys(self, queries: Any, points: Any) -> Distances:
        intersection_sizes = (queries @ points.T).toarray()
        return -intersection_sizes / (
            queries.sum(axis=1)[:, None] + points.sum(axis=1) - intersection_sizes
        )
