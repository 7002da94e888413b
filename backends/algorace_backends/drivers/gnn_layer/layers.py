"""Layers with fixed weights, and pooling."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from algorace.problem import Params
from algorace_backends.drivers.arrays import aligned_empty, as_matrix, as_read_only
from algorace_backends.drivers.gnn_layer.core import (
    MEAN,
    REDUCTIONS,
    SUM,
    Array,
    Kernels,
    MessagePassing,
    Terms,
)
from algorace_backends.drivers.gnn_layer.edges import GraphConverter
from algorace_problems.gnn_layer.edges import Edges
from algorace_problems.gnn_layer.params import (
    AggregateParams,
    GatParams,
    GcnParams,
    LayerParams,
    PoolParams,
    SageParams,
)

MAX_FACTORED_SCORE = 25
"""exp(leaky_relu(s + t)) is the larger of exp(s) * exp(t) and the same with the slope, so edges
need no exponential. Below this score, such products and their sums are normal in float32."""


class GraphLayer[ParamsT: Params]:
    def __init__(self, kernels: Kernels, params: ParamsT) -> None:
        self._core, self.params = MessagePassing(kernels, params.threads), params
        self._converter = GraphConverter(kernels.edges)
        self._prepared: Edges | None = None

    @property
    def _edges(self) -> Edges:
        if self._prepared is None:
            raise ValueError("call prepare(adjacency) first")
        return self._prepared

    def _validate_features(self, features: ArrayLike, *, finite: bool = False) -> Array:
        rows = as_matrix(features, "features", finite=finite)
        if len(rows) != self._edges.nodes:
            raise ValueError(f"features have {len(rows):,} rows, for {self._edges.nodes:,} nodes")
        return rows


class Aggregate(GraphLayer[AggregateParams]):
    def prepare(self, adjacency: Any) -> None:
        edges = self._converter.convert(adjacency)
        looped = self.params.include_self
        self._prepared = self._converter.add_self_loops(edges, replace=False) if looped else edges

    def forward(self, features: ArrayLike) -> Array:
        reduce = REDUCTIONS[self.params.reduce]
        return self._core.aggregate(
            self._edges, self._validate_features(features), reduce, self.params.steps
        )


class Pool(GraphLayer[PoolParams]):
    def prepare(self, membership: Any) -> None:
        self._prepared = self._converter.convert(membership, square=False)

    def forward(self, features: ArrayLike) -> Array:
        reduce = REDUCTIONS[self.params.reduce]
        return self._core.aggregate(self._edges, self._validate_features(features), reduce)


class Weighted[LayerT: LayerParams](GraphLayer[LayerT]):
    def __init__(self, kernels: Kernels, params: LayerT) -> None:
        super().__init__(kernels, params)
        self._packed_weights: dict[tuple[int, Any], list[Array]] = {}

    def prepare(self, adjacency: Any) -> None:
        self._prepared = self._converter.convert(adjacency).unweighted()

    def _arrange_weights(self, weights: dict[str, Array]) -> list[Array]:
        """The matrices that `forward` uses, each with a column for an output."""
        return [np.atleast_2d(weight.T) for weight in weights.values()]

    def _get_weights(self, rows: Array) -> list[Array]:
        key = rows.shape[1], rows.dtype
        if key not in self._packed_weights:
            arranged = self._arrange_weights(self.params.weights_for(rows.shape[1]))
            self._packed_weights[key] = [
                self._core.pad_matrix(matrix, rows.dtype) for matrix in arranged
            ]
        return self._packed_weights[key]


class Gcn(Weighted[GcnParams]):
    def prepare(self, adjacency: Any) -> None:
        self._prepared = self._converter.normalised(self._converter.convert(adjacency))

    def forward(self, features: ArrayLike) -> Array:
        rows = self._validate_features(features)
        matrix, bias = self._get_weights(rows)
        terms = Terms(matrix, bias, None, self.params.out_features)
        return self._core.convolve(self._edges, rows, SUM, terms)


class Sage(Weighted[SageParams]):
    def forward(self, features: ArrayLike) -> Array:
        rows = self._validate_features(features)
        matrix, bias, root_weights = self._get_weights(rows)
        terms = Terms(matrix, bias, root_weights, self.params.out_features)
        return self._core.convolve(self._edges, rows, MEAN, terms)


class Gat(Weighted[GatParams]):
    def prepare(self, adjacency: Any) -> None:
        edges = self._converter.convert(adjacency)
        self._prepared = self._converter.add_self_loops(edges, replace=True).unweighted()

    def _arrange_weights(self, weights: dict[str, Array]) -> list[Array]:
        """One product with the features gives every head's messages, and one more their scores."""
        matrix = weights["lin.weight"].T
        by_head = matrix.reshape(len(matrix), self.params.heads, -1)
        scorers = [np.vecdot(by_head, weights[end][0]) for end in ("att_src", "att_dst")]
        return [matrix, np.hstack(scorers), weights["bias"][None]]

    def _make_attention(self, scores: Array, out: Array) -> Callable[[slice], None]:
        """Return a function that writes the weights of a block's edges to `out`.

        `scores` has two rows: each node's score as a source, and as a target.
        """
        kernels, edges, slope = self._core.kernels, self._edges, self.params.negative_slope
        if not np.abs(scores).max(initial=0) < MAX_FACTORED_SCORE:
            return lambda block: kernels.attend(
                edges.get_block_offsets(block),
                edges.sources,
                scores[0],
                scores[1, block],
                slope,
                out,
            )
        factors = np.empty((*scores.shape, 2), scores.dtype)
        factors[..., 0] = scores
        np.multiply(scores, slope, out=factors[..., 1])
        as_source, as_target = as_read_only(np.exp(factors, out=factors))
        return lambda block: kernels.attend_factored(
            edges.get_block_offsets(block), edges.sources, as_source, as_target[block], out
        )

    def forward(self, features: ArrayLike) -> Array:
        rows = self._validate_features(features)
        core, edges, params = self._core, self._edges, self.params
        matrix, scorer, bias = self._get_weights(rows)
        heads, width = params.heads, params.out_features
        scores = core.transform(rows, scorer, 2 * heads).T.copy().reshape(2, heads, -1)
        scores, attention = as_read_only(scores), np.empty(len(edges.sources), rows.dtype)
        if heads == 1:
            core.run_by_blocks(self._make_attention(scores[:, 0], attention), rows[:, :1], edges)
            terms = Terms(matrix, bias, None, width)
            return core.convolve(edges, rows, SUM, terms, as_read_only(attention))
        messages = core.transform(rows, matrix, heads * width)
        out = aligned_empty((len(rows), width * (heads if params.concat else 1)), rows.dtype)

        def run(head: int, head_columns: slice) -> None:
            head_messages = as_read_only(np.ascontiguousarray(messages[:, head_columns]))
            columns = head_columns if params.concat else slice(width)
            attend = self._make_attention(scores[:, head], attention)

            def run_chunk(block: slice) -> None:
                attend(block)
                gathered = aligned_empty((block.stop - block.start, width), rows.dtype)
                core.gather(edges, as_read_only(attention), head_messages, SUM, block, gathered)
                if params.concat:
                    np.add(gathered, bias[:, columns], out=out[block, columns])
                else:
                    before = out[block] if head else bias[:, columns]
                    np.add(gathered / heads, before, out=out[block])

            core.run_by_blocks(run_chunk, head_messages, edges, width)

        for head in range(heads):
            run(head, slice(head * width, (head + 1) * width))
        return out
