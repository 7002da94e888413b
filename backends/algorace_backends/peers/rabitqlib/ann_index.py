"""SymphonyQG, from the RaBitQ library, with raw vectors so that its distances are exact."""

from typing import Any

import numpy as np
import rabitqlib
from numpy.typing import NDArray

from algorace import Unsupported
from algorace_backends.drivers.arrays import round_up
from algorace_backends.peers.graphs import GraphWithoutL1


class Graph(GraphWithoutL1):
    def build(self, points: NDArray[Any]) -> None:
        params = self._params
        links = round_up(2 * params.degree, 32)
        if points.shape[1] < 64 or len(points) <= links:
            raise Unsupported(f"needs 64 dimensions or more, and over {links} points")
        self._index = rabitqlib.SymqgIndex(
            points.shape[1],
            max_degree=links,
            ef_construction=params.build_effort,
            metric="cosine" if params.metric == "cosine" else "l2",
            seed=params.seed % 2**32,
        )
        self._index.add(np.ascontiguousarray(points, np.float32), num_threads=params.threads)

    def query(
        self, queries: NDArray[Any], k: int, effort: int | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        rows, params = np.ascontiguousarray(queries, np.float32), self._params
        ef_search = max(k, effort or params.effort)
        ids, scores = self._index.search(rows, k, ef_search, num_threads=params.threads)
        return ids, np.sqrt(scores) if params.metric == "l2" else scores
