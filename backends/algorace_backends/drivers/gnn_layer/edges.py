"""Converting a graph. `Edges` defines each form in NumPy, and these kernels make it in one pass."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from algorace_backends.drivers.sparse import validate_sparse
from algorace_problems.gnn_layer.edges import NEGATIVE_WEIGHT, Array, Edges

Rows = tuple[Array, Array, Array]
"""Starts, sources and weights."""


class Kernels(Protocol):
    def is_valid_csr(self, starts: Array, sources: Array, weights: Array, nodes: int, /) -> bool:
        """Whether the starts never fall, the sources are nodes and the weights are finite."""

    def add_loops(self, rows: Rows, replace: bool, out: Rows, /) -> None:
        """End each row with a self-loop of weight 1, or with `replace`, its last self-loop."""

    def normalise(self, rows: Rows, roots: Array, out: Array, /) -> None:
        """Write each weight over the roots of both ends' degrees. `roots` is scratch space."""


@dataclass(frozen=True)
class GraphConverter:
    kernels: Kernels

    def convert(self, matrix: Any, *, square: bool = True) -> Edges:
        validate_sparse(matrix, "adjacency" if square else "membership")
        return Edges.of(matrix, square=square, is_valid_csr=self.kernels.is_valid_csr)

    def add_self_loops(self, edges: Edges, *, replace: bool) -> Edges:
        capacity = len(edges.sources) + edges.rows
        starts = np.empty(edges.rows + 1, np.int64)
        sources, weights = np.empty(capacity, np.int32), np.empty(capacity, edges.weights.dtype)
        rows = edges.starts, edges.sources, edges.weights
        self.kernels.add_loops(rows, replace, (starts, sources, weights))
        return Edges(starts, sources[: starts[-1]], weights[: starts[-1]], edges.nodes)

    def normalised(self, edges: Edges) -> Edges:
        if edges.weights.min(initial=0) < 0:
            raise ValueError(NEGATIVE_WEIGHT)
        looped = self.add_self_loops(edges, replace=True)
        rows, out = (looped.starts, looped.sources, looped.weights), np.empty(len(looped.sources))
        self.kernels.normalise(rows, np.empty(edges.rows), out)
        return looped.weighted(out)
