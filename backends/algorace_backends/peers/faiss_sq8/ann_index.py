"""Faiss's 8-bit indexes, which are lossless when every value is an integer from 0 to 255."""

from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from algorace import Unsupported
from algorace_backends.peers.faiss import ann_index
from algorace_problems.ann_index.params import GraphParams

QUANTIZER = faiss.ScalarQuantizer.QT_8bit_direct


class Exact(ann_index.Exact):
    def _convert_rows(self, rows: NDArray[Any]) -> NDArray[np.float32]:
        if self._params.metric != "l2":
            raise Unsupported(f"supports only metric=l2, not {self._params.metric}")
        # Faiss truncates points and queries to bytes without a check.
        with np.errstate(invalid="ignore"):
            if rows.dtype != np.uint8 and (rows.astype(np.uint8) != rows).any():
                raise Unsupported("requires values that are integers from 0 to 255")
        return super()._convert_rows(rows)

    def _create_index(self, dimensions: int) -> Any:
        return faiss.IndexScalarQuantizer(dimensions, QUANTIZER)


class Graph(Exact, ann_index.Graph):
    _params: GraphParams

    def _create_index(self, dimensions: int) -> Any:
        index = faiss.IndexHNSWSQ(dimensions, QUANTIZER, self._params.degree)
        index.hnsw.efConstruction = self._params.build_effort
        return index
