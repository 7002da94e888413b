"""Aggregation as SciPy's product of a CSR matrix and a dense one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.errors import Unsupported
from algorace_backends.drivers.sparse import validate_sparse
from algorace_problems.gnn_layer.edges import Edges
from algorace_problems.gnn_layer.params import AggregateParams, PoolParams


class Pool:
    _steps = 1

    def __init__(self, params: PoolParams) -> None:
        if params.reduce == "max":
            raise Unsupported("SciPy's sparse product only sums")
        self._params = params

    def _convert_graph(self, matrix: Any) -> Edges:
        return Edges.of(matrix, square=False)

    def prepare(self, matrix: Any) -> None:
        validate_sparse(matrix, "adjacency")
        edges = self._convert_graph(matrix)
        self._edges = edges.divide_by_degree() if self._params.reduce == "mean" else edges
        self._matrices: dict[np.dtype[Any], Any] = {}

    def forward(self, features: NDArray[Any]) -> NDArray[Any]:
        validate_sparse(features, "features")
        dtype = features.dtype
        if dtype not in self._matrices:
            self._matrices[dtype] = self._edges.weighted(self._edges.cast_weights(dtype)).matrix()
        for _ in range(self._steps):
            features = self._matrices[dtype] @ features
        return features


class Aggregate(Pool):
    _params: AggregateParams

    def _convert_graph(self, matrix: Any) -> Edges:
        self._steps = self._params.steps
        return self._params.edges(matrix)
