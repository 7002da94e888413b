"""Faiss's Panorama index: exact search that prunes by partial distances in the PCA basis."""

from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from algorace import Unsupported
from algorace_backends.peers.faiss import ann_index

LEVEL_COUNT, BATCH_SIZE = 8, 512
PCA_SAMPLE_ROWS = 2048


class Exact(ann_index.Exact):
    """Cosine is L2 between unit vectors, since the rotation is about the mean."""

    def _transform_rows(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        return (rows - self._mean) @ self._rotation

    def build(self, points: NDArray[Any]) -> None:
        if self._params.metric == "l1" or points.shape[1] < LEVEL_COUNT:
            raise Unsupported(f"requires metric l2 or cosine, and {LEVEL_COUNT} dimensions or more")
        self._points = rows = self._convert_rows(points)
        sample = rows[:: max(1, len(rows) // PCA_SAMPLE_ROWS)].astype(np.float64)
        self._mean = sample.mean(axis=0).astype(np.float32)
        sample -= self._mean
        self._rotation = np.linalg.eigh(sample.T @ sample)[1][:, ::-1].astype(np.float32)
        self._index = faiss.IndexFlatL2Panorama(rows.shape[1], LEVEL_COUNT, BATCH_SIZE)
        self._index.add(self._transform_rows(rows))

    def query(self, queries: NDArray[Any], k: int) -> tuple[NDArray[Any], NDArray[Any]]:
        rows = self._convert_rows(queries)
        ids = self._index.search(self._transform_rows(rows), k)[1]
        # Its distances are differences of rotated norms, which lose too many digits in float32.
        offsets = self._points[ids] - rows[:, None]
        squares = np.vecdot(offsets, offsets)
        ids = np.take_along_axis(ids, squares.argsort(), axis=1)
        squares.sort()
        return ids, squares / 2 if self._params.metric == "cosine" else np.sqrt(squares)
