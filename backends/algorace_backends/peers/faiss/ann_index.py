"""Faiss: its flat index and its HNSW, which work in float32."""

from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from algorace_backends.peers.faiss.settings import set_blas_threshold
from algorace_problems.ann_index.params import ExactParams, GraphParams

METRICS = {"l1": faiss.METRIC_L1, "l2": faiss.METRIC_L2, "cosine": faiss.METRIC_INNER_PRODUCT}


class Exact:
    def __init__(self, params: ExactParams) -> None:
        self._params = params
        faiss.omp_set_num_threads(params.threads)

    def _convert_rows(self, rows: NDArray[Any]) -> NDArray[np.float32]:
        if self._params.metric != "cosine":
            return np.ascontiguousarray(rows, np.float32)
        units = np.array(rows, np.float32, order="C")
        faiss.normalize_L2(units)
        return units

    def _create_index(self, dimensions: int) -> Any:
        return faiss.IndexFlat(dimensions, METRICS[self._params.metric])

    def build(self, points: NDArray[Any]) -> None:
        self._index = self._create_index(points.shape[1])
        self._index.add(self._convert_rows(points))

    def query(self, queries: NDArray[Any], k: int) -> tuple[NDArray[Any], NDArray[Any]]:
        set_blas_threshold(queries.shape[1])
        scores, ids = self._index.search(self._convert_rows(queries), k)
        if self._params.metric == "l2":
            return ids, np.sqrt(scores)
        return ids, 1 - scores if self._params.metric == "cosine" else scores


class Graph(Exact):
    own_method = True
    _params: GraphParams

    def _create_index(self, dimensions: int) -> Any:
        params = self._params
        index = faiss.IndexHNSWFlat(dimensions, params.degree, METRICS[params.metric])
        index.hnsw.efConstruction = params.build_effort
        return index

    def query(
        self, queries: NDArray[Any], k: int, effort: int | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        self._index.hnsw.efSearch = max(k, effort or self._params.effort)
        return super().query(queries, k)
