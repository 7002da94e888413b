"""What the adapters of KD-trees share."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace import Unsupported
from algorace_problems.ann_index.params import ExactParams

MAX_DIMENSIONS = 32
"""Above this a KD-tree visits most points, and is tens of times slower than brute force."""


class KdTree(ABC):
    """Cosine is L2 between unit vectors."""

    def __init__(self, params: ExactParams) -> None:
        self._params = params

    @abstractmethod
    def _build_tree(self, rows: NDArray[Any]) -> None: ...

    @abstractmethod
    def _query_tree(self, rows: NDArray[Any], k: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the distances and the ids."""

    def _convert_rows(self, rows: NDArray[Any]) -> NDArray[Any]:
        rows = np.ascontiguousarray(rows, np.result_type(rows, np.float32))
        if self._params.metric == "cosine":
            return rows / np.sqrt(np.vecdot(rows, rows))[:, None]
        return rows

    def build(self, points: NDArray[Any]) -> None:
        if points.shape[1] > MAX_DIMENSIONS:
            raise Unsupported(f"a KD-tree is not competitive above {MAX_DIMENSIONS} dimensions")
        self._build_tree(self._convert_rows(points))

    def query(self, queries: NDArray[Any], k: int) -> tuple[NDArray[Any], NDArray[Any]]:
        distances, ids = self._query_tree(self._convert_rows(queries), k)
        if self._params.metric == "cosine":
            distances *= distances / 2
        return ids.reshape(-1, k), distances.reshape(-1, k)
