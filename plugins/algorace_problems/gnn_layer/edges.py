"""A graph as validated CSR arrays, and the transformations that the layers apply."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
CsrValidator = Callable[[Array, Array, Array, int], bool]
"""A kernel that returns whether `_check_csr` would pass, in one call."""

MAX_INDEX = 2**31 - 1
NEGATIVE_WEIGHT = "gcn takes roots of degrees, so no edge's weight may be negative"
_INVALID_INDPTR = "the adjacency's row pointers do not fit its entries"
_NOT_FINITE = "an edge's weight is not a finite real number"


def _check_csr(starts: Array, sources: Array, weights: Array, nodes: int) -> None:
    if (starts[1:] < starts[:-1]).any():
        raise ValueError(_INVALID_INDPTR)
    if len(sources) and not 0 <= sources.min() <= sources.max() < nodes:
        raise ValueError(f"an edge's source is not one of the {nodes:,} nodes")
    if not np.isfinite(weights).all():
        raise ValueError(_NOT_FINITE)


def compute_offsets(counts: Array) -> Array:
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


@dataclass(frozen=True, eq=False)
class Edges:
    """Compressed rows. Every stored entry is an edge, even a repeat or one of weight 0."""

    starts: NDArray[np.int64]
    sources: NDArray[np.int32]
    weights: Array
    nodes: int
    """The number of possible sources, which is the matrix's column count."""
    _weights_by_dtype: dict[Any, Array] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls, matrix: Any, *, square: bool = True, is_valid_csr: CsrValidator | None = None
    ) -> Edges:
        """Copy and check a matrix, sparse or dense, whose row v lists v's sources."""
        sparse_format = getattr(matrix, "format", None)
        if sparse_format == "coo" and matrix.ndim == 2:
            # SciPy's conversion would merge repeated edges.
            matrix = cls.from_coo(matrix.col, matrix.row, matrix.data, matrix.shape).matrix()
        elif sparse_format != "csr":
            from scipy import sparse

            matrix = sparse.csr_array(matrix)
        shape, starts = matrix.shape, matrix.indptr.astype(np.int64)
        if len(shape) != 2 or (square and shape[0] != shape[1]):
            raise ValueError(f"the adjacency must be a {'square ' * square}matrix, not {shape}")
        if max(shape) > MAX_INDEX:
            raise ValueError(f"the graph has more than {MAX_INDEX:,} nodes")
        sources, weights = matrix.indices[: starts[-1]], matrix.data[: starts[-1]]
        has_valid_lengths = (
            len(starts) == shape[0] + 1 and len(sources) == len(weights) == starts[-1]
        )
        if not has_valid_lengths or starts[0]:
            raise ValueError(_INVALID_INDPTR)
        if weights.dtype.kind not in "biuf":
            raise ValueError(_NOT_FINITE)
        weights = weights.astype(np.float32 if weights.dtype == np.float32 else np.float64)
        int32_sources = sources.astype(np.int32)
        # Conversion to int32 could wrap an invalid index into range.
        if not (
            is_valid_csr
            and sources.itemsize == 4
            and is_valid_csr(starts, int32_sources, weights, shape[1])
        ):
            _check_csr(starts, sources, weights, shape[1])
        return cls(starts, int32_sources, weights, shape[1])

    @classmethod
    def from_coo(cls, sources: Array, targets: Array, weights: Array, shape: Any) -> Edges:
        order = np.argsort(targets, kind="stable")
        starts = compute_offsets(np.bincount(targets, minlength=shape[0]))
        return cls(starts, sources[order].astype(np.int32), weights[order], shape[1])

    @property
    def rows(self) -> int:
        return len(self.starts) - 1

    @property
    def counts(self) -> Array:
        return np.diff(self.starts)

    @property
    def targets(self) -> Array:
        return np.repeat(np.arange(self.rows, dtype=np.int32), self.counts)

    @cached_property
    def reversed(self) -> Edges:
        transposed = self.matrix().tocsc()
        starts, sources = transposed.indptr.astype(np.int64), transposed.indices.astype(np.int32)
        return Edges(starts, sources, transposed.data, self.rows)

    def get_block_offsets(self, block: slice) -> Array:
        return self.starts[block.start : block.stop + 1]

    def cast_weights(self, dtype: Any) -> Array:
        if dtype not in self._weights_by_dtype:
            self._weights_by_dtype[dtype] = self.weights.astype(dtype, copy=False).view()
            self._weights_by_dtype[dtype].flags.writeable = False
        return self._weights_by_dtype[dtype]

    def matrix(self) -> Any:
        from scipy import sparse

        starts = self.starts.astype(np.int32) if len(self.sources) <= MAX_INDEX else self.starts
        return sparse.csr_array((self.weights, self.sources, starts), (self.rows, self.nodes))

    def weighted(self, weights: Array) -> Edges:
        return Edges(self.starts, self.sources, weights, self.nodes)

    def unweighted(self) -> Edges:
        return self.weighted(np.ones(len(self.sources), np.float32))

    def with_mean_weights(self) -> Edges:
        """Return weights with which a sum is the unweighted mean."""
        return self.unweighted().divide_by_degree()

    def divide_by_degree(self) -> Edges:
        """Return weights with which a sum is the mean of the weighted sources."""
        counts = self.counts
        return self.weighted(self.weights / np.repeat(counts, counts))

    def drop_edges(self, positions: Array) -> Edges:
        """Drop the edges at `positions`, which are ascending."""
        if not len(positions):
            return self
        starts = self.starts - positions.searchsorted(self.starts)
        sources, weights = np.delete(self.sources, positions), np.delete(self.weights, positions)
        return Edges(starts, sources, weights, self.nodes)

    def induce_subgraph(self, node_mask: Array) -> Edges:
        """Return the subgraph induced by `node_mask`, with its nodes renumbered."""
        subgraph = self.drop_edges(
            np.flatnonzero(~(node_mask[self.sources] & node_mask[self.targets]))
        )
        new_indices = np.cumsum(node_mask, dtype=np.int32) - 1
        starts = compute_offsets(subgraph.counts[node_mask])
        return Edges(starts, new_indices[subgraph.sources], subgraph.weights, len(starts) - 1)

    def add_self_loops(self, weight: Any = 1) -> Edges:
        """Append a self-loop of `weight` to every row."""
        ends = self.starts[1:]
        sources = np.insert(self.sources, ends, np.arange(self.rows))
        weights = np.insert(self.weights, ends, weight)
        return Edges(self.starts + np.arange(self.rows + 1), sources, weights, self.nodes)

    def ensure_one_self_loop(self) -> Edges:
        """Give each node exactly one self-loop: its last, or else one of weight 1."""
        loops = np.flatnonzero(self.sources == self.targets)
        loop_weights = np.ones(self.rows)
        loop_weights[self.sources[loops]] = self.weights[loops]
        return self.drop_edges(loops).add_self_loops(loop_weights)

    def normalised(self) -> Edges:
        """Divide each weight by sqrt(both ends' in-weights), self-loops included, as GCN does."""
        if (self.weights < 0).any():
            raise ValueError(NEGATIVE_WEIGHT)
        with_loops = self.ensure_one_self_loop()
        degrees = np.add.reduceat(with_loops.weights, with_loops.starts[:-1], dtype=np.float64)
        inverse_roots = np.divide(1, np.sqrt(degrees), out=np.zeros(self.rows), where=degrees > 0)
        weights = inverse_roots.take(with_loops.sources)
        weights *= with_loops.weights
        weights *= np.repeat(inverse_roots, with_loops.counts)
        return with_loops.weighted(weights)
