"""Graph layers as PyTorch's sparse products, without gradients.

These are faster than PyTorch Geometric's layers, which materialize a message for each edge.
Self-loops and normalization are computed once, in `prepare`, as in the built-in backends.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding_bag, leaky_relu_

from algorace_backends.drivers.sparse import validate_sparse
from algorace_problems.gnn_layer.edges import Edges

Forward = Callable[[Tensor], Tensor]


class _Adjacency:
    def __init__(self, edges: Edges, dtype: torch.dtype) -> None:
        self.indptr = torch.from_numpy(edges.starts).int()
        self.indices = torch.from_numpy(edges.sources)
        self._shape = edges.rows, edges.nodes
        self.matrix = self._create_matrix(torch.from_numpy(edges.weights).to(dtype))

    def _create_matrix(self, values: Tensor) -> Tensor:
        return torch.sparse_csr_tensor(
            self.indptr, self.indices, values, self._shape, check_invariants=False
        )

    def multiply(self, rows: Tensor, values: Tensor | None = None) -> Tensor:
        """Return the product with `rows`. `values` replaces the edge weights."""
        if rows.dtype == torch.float32:
            # FBGEMM's kernel prefetches rows, and is up to twice as fast as MKL's CSR product.
            weights = self.matrix.values() if values is None else values
            return embedding_bag(
                self.indices,
                rows,
                self.indptr,
                mode="sum",
                per_sample_weights=weights,
                include_last_offset=True,
            )
        # `@` and `torch.sparse.mm` would first fill the result with zeros.
        matrix = self.matrix if values is None else self._create_matrix(values)
        out = rows.new_empty(self._shape[0], rows.shape[1])
        return torch.addmm(out, matrix, rows, beta=0, out=out)

    def reduce_rows(self, values: Tensor, reduction: str) -> Tensor:
        return torch.segment_reduce(values, reduction, offsets=self.indptr, unsafe=True)


class _Layer(ABC):
    def __init__(self, params: Any) -> None:
        self._params = params
        torch.set_num_threads(params.threads)

    def _convert_graph(self, matrix: Any) -> Edges:
        return self._params.edges(matrix)

    def prepare(self, adjacency: Any) -> None:
        validate_sparse(adjacency, "adjacency")
        self._edges = self._convert_graph(adjacency)
        self._forwards: dict[tuple[int, torch.dtype], Forward] = {}

    def _get_weights(self, width: int, dtype: torch.dtype) -> dict[str, Tensor]:
        weights = self._params.weights_for(width)
        return {name: torch.tensor(weight, dtype=dtype) for name, weight in weights.items()}

    @abstractmethod
    def _build_forward(self, graph: _Adjacency, width: int, dtype: torch.dtype) -> Forward: ...

    def forward(self, features: NDArray[Any]) -> NDArray[Any]:
        # PyTorch warns of read-only arrays, which nothing here writes to, and that CSR is in beta.
        with warnings.catch_warnings(action="ignore", category=UserWarning), torch.no_grad():
            rows = torch.from_numpy(features).contiguous()
            key = rows.shape[1], rows.dtype
            if key not in self._forwards:
                self._forwards[key] = self._build_forward(_Adjacency(self._edges, rows.dtype), *key)
            return self._forwards[key](rows).numpy()


class Aggregate(_Layer):
    def prepare(self, adjacency: Any) -> None:
        super().prepare(adjacency)
        if self._params.reduce == "mean":
            self._edges = self._edges.divide_by_degree()

    def _build_forward(self, graph: _Adjacency, width: int, dtype: torch.dtype) -> Forward:
        def forward(rows: Tensor) -> Tensor:
            for _ in range(getattr(self._params, "steps", 1)):
                if self._params.reduce == "max":
                    rows = torch.sparse.mm(graph.matrix, rows, "amax")
                else:
                    rows = graph.multiply(rows)
            return rows

        return forward


class Pool(Aggregate):
    def _convert_graph(self, matrix: Any) -> Edges:
        return Edges.of(matrix, square=False)


def _build_convolution(graph: _Adjacency, weight: Tensor, bias: Tensor) -> Forward:
    """Aggregate before or after the dense product, whichever has fewer columns."""
    if weight.shape[0] < weight.shape[1]:
        return lambda rows: graph.multiply(rows @ weight.T).add_(bias)
    return lambda rows: torch.addmm(bias, graph.multiply(rows), weight.T)


class Gcn(_Layer):
    def _build_forward(self, graph: _Adjacency, width: int, dtype: torch.dtype) -> Forward:
        weights = self._get_weights(width, dtype)
        return _build_convolution(graph, weights["lin.weight"], weights["bias"])


class Sage(_Layer):
    def _convert_graph(self, matrix: Any) -> Edges:
        return super()._convert_graph(matrix).with_mean_weights()

    def _build_forward(self, graph: _Adjacency, width: int, dtype: torch.dtype) -> Forward:
        weights = self._get_weights(width, dtype)
        convolve = _build_convolution(graph, weights["lin_l.weight"], weights["lin_l.bias"])
        return lambda rows: convolve(rows).addmm_(rows, weights["lin_r.weight"].T)


class Gat(_Layer):
    def _build_forward(self, graph: _Adjacency, width: int, dtype: torch.dtype) -> Forward:
        params, weights = self._params, self._get_weights(width, dtype)
        targets = torch.from_numpy(self._edges.targets)
        attention = torch.stack([weights["att_src"][0], weights["att_dst"][0]], dim=1)

        def attend(head: int, messages: Tensor) -> Tensor:
            source_scores, target_scores = attention[head] @ messages.T
            scores = source_scores.index_select(0, graph.indices)
            leaky_relu_(scores.add_(target_scores.index_select(0, targets)), params.negative_slope)
            scores.sub_(graph.reduce_rows(scores, "max").index_select(0, targets)).exp_()
            totals = graph.reduce_rows(scores, "sum")
            return graph.multiply(messages.contiguous(), scores).div_(totals[:, None])

        def forward(rows: Tensor) -> Tensor:
            messages = (rows @ weights["lin.weight"].T).split(params.out_features, dim=1)
            first, *others = (attend(head, part) for head, part in enumerate(messages))
            if others and params.concat:
                first = torch.cat([first, *others], dim=1)
            elif others:
                first = sum(others, first).div_(params.heads)
            return first.add_(weights["bias"])

        return forward
