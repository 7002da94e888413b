"""scikit-learn's exact search: its KD-tree in few dimensions, and otherwise brute force."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.neighbors import KDTree, NearestNeighbors

from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_problems.ann_index.params import ExactParams

METRICS = {"l1": "manhattan", "l2": "euclidean", "cosine": "cosine"}
TREE_POINTS = 256
"""The tree answers sooner from about this many points, doubled for each dimension."""
GRAIN_QUERIES = 64


def as_floats(rows: NDArray[Any]) -> NDArray[Any]:
    """Its compiled search takes only floats in C order."""
    return np.ascontiguousarray(rows, np.result_type(rows, np.float32))


def is_tree_faster(points: NDArray[Any]) -> bool:
    return bool(len(points) >= TREE_POINTS << points.shape[1])


class Exact:
    def __init__(self, params: ExactParams) -> None:
        self._metric, self._threads = METRICS[params.metric], params.threads

    def build(self, points: NDArray[Any]) -> None:
        with config_context(assume_finite=True):
            if self._metric != "cosine" and is_tree_faster(points):
                self._index = KDTree(points, metric=self._metric)
            else:
                self._index = NearestNeighbors(algorithm="brute", metric=self._metric)
                self._index.fit(as_floats(points))

    def query(self, queries: NDArray[Any], k: int) -> tuple[NDArray[Any], NDArray[Any]]:
        with config_context(assume_finite=True):
            if isinstance(self._index, KDTree):
                # As `n_jobs` splits them, but without joblib's milliseconds to start.
                parts = split_range(len(queries), self._threads, GRAIN_QUERIES)
                answers = run_parallel(lambda part: self._index.query(queries[part], k), parts)
                distances, ids = map(np.vstack, zip(*answers, strict=True))
            else:
                distances, ids = self._index.kneighbors(as_floats(queries), k)
        return ids, distances
