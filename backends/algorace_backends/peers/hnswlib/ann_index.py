"""hnswlib, by the authors of HNSW."""

from typing import Any

import hnswlib
import numpy as np
from numpy.typing import NDArray

from algorace_backends.peers.graphs import GraphWithoutL1


class Graph(GraphWithoutL1):
    def build(self, points: NDArray[Any]) -> None:
        params = self._params
        self._index = hnswlib.Index(params.metric, points.shape[1])
        self._index.init_index(len(points), params.degree, params.build_effort, params.seed % 2**32)
        self._index.set_num_threads(params.threads)
        self._index.add_items(points)

    def query(
        self, queries: NDArray[Any], k: int, effort: int | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        self._index.set_ef(effort or self._params.effort)
        ids, scores = self._index.knn_query(queries, k)
        return ids, np.sqrt(scores) if self._params.metric == "l2" else scores
