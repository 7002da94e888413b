"""oneDAL's exact search: its KD-tree in few dimensions, and otherwise brute force."""

from typing import Any

from numpy.typing import NDArray
from sklearnex import config_context
from sklearnex.neighbors import NearestNeighbors

from algorace_backends.peers.sklearn.ann_index import METRICS, as_floats, is_tree_faster
from algorace_problems.ann_index.params import ExactParams


class Exact:
    def __init__(self, params: ExactParams) -> None:
        self._params = params

    def build(self, points: NDArray[Any]) -> None:
        params = self._params
        # oneDAL's KD-tree is Euclidean only.
        algorithm = "kd_tree" if params.metric == "l2" and is_tree_faster(points) else "brute"
        self._index = NearestNeighbors(
            algorithm=algorithm, metric=METRICS[params.metric], n_jobs=params.threads
        )
        with config_context(assume_finite=True):
            self._index.fit(as_floats(points))

    def query(self, queries: NDArray[Any], k: int) -> tuple[NDArray[Any], NDArray[Any]]:
        with config_context(assume_finite=True):
            distances, ids = self._index.kneighbors(as_floats(queries), k)
        return ids, distances
