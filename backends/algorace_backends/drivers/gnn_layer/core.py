"""The message, aggregate and update steps that every layer is made of, by blocks and threads."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from algorace_backends.drivers.arrays import (
    CACHE_LINE,
    aligned_empty,
    aligned_zeros,
    as_read_only,
    round_up,
)
from algorace_backends.drivers.gnn_layer.edges import Kernels as EdgeKernels
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_problems.gnn_layer.edges import Edges

Array = NDArray[Any]
SUM, MEAN, MAX = range(3)
REDUCTIONS = {"sum": SUM, "mean": MEAN, "max": MAX}
PREFETCH_DISTANCE = 16
"""How many edges ahead a source's row is prefetched."""
RUN = 512
"""Edges are summed in runs of this many, so that a hub's sum keeps its digits in float32."""
BLOCK_BYTES = 2**18
"""A block of rows is still in the second-level cache when its next step starts."""
CACHED_BYTES = 2**20
"""About the size of the second-level cache."""
CACHED_WEIGHTS, TALL_BAND = 2**16, 64
"""A product takes 8 rows through its matrix at a time, or more if that is too large to cache."""
FEW_COLUMNS = 4
"""So few cost about half as much to gather as a whole vector does."""
GRAIN_VALUES = 2_000_000
"""The minimum work for a thread, counted in values that edges carry."""
ROW_VALUES = 128
"""The end of a row's edges is a mispredicted branch, which costs as much as this many values."""
TRANSFER_VALUES = 16
"""And so does a value that one core has just written, if another is to gather it."""
PRODUCTS_PER_VALUE = 8


class Kernels(Protocol):
    """Row r of a block owns the edges from `starts[r]` up to `starts[r + 1]`."""

    VECTOR_BYTES: int
    edges: EdgeKernels

    def gather(
        self, starts: Array, sources: Array, weights: Array, rows: Array, reduce: int, out: Array, /
    ) -> None:
        """Reduce each row's weighted sources, or write zeros if it has none."""

    def transform(self, left: Array, matrix: Array, base: Array, out: Array, /) -> None:
        """The first columns of `base + left @ matrix`, which is under a vector wider than `out`.

        `base` is one row, or may be `out`.
        """

    def attend(
        self,
        starts: Array,
        sources: Array,
        as_source: Array,
        as_target: Array,
        slope: float,
        out: Array,
        /,
    ) -> None:
        """Write each edge's weight in its row's softmax of `leaky_relu(source + target score)`."""

    def attend_factored(
        self, starts: Array, sources: Array, as_source: Array, as_target: Array, out: Array, /
    ) -> None:
        """`attend`, given `exp(score)` and `exp(slope * score)` in a row for each node."""


class Terms(NamedTuple):
    """A convolution's `pad_matrix` weights, and how many of their columns are real."""

    matrix: Array
    bias: Array
    root_weights: Array | None
    columns: int


def should_prefetch(rows: int, row_bytes: int) -> bool:
    """The processor itself looks far enough ahead to fetch single lines from its last cache."""
    return rows * row_bytes > (CACHED_BYTES if row_bytes > CACHE_LINE else 16 * CACHED_BYTES)


@cache
def choose_vectors(width: int, max_lanes: int) -> tuple[int, int]:
    """The lanes and number of the vectors, four at most, that cover a row in the fewest passes.

    A narrow row gets short ones, so that no load reaches into another row's cache line.
    """
    lanes = min(max_lanes, 1 << width.bit_length() - 1)
    vectors = -(-width // lanes)
    return lanes, -(-vectors // -(-vectors // 4))


@cache
def _get_zero_row(width: int, dtype: DTypeLike) -> Array:
    return as_read_only(np.zeros((1, width), dtype))


@dataclass(frozen=True)
class MessagePassing:
    kernels: Kernels
    threads: int

    def lanes(self, dtype: DTypeLike) -> int:
        return max(1, self.kernels.VECTOR_BYTES // np.dtype(dtype).itemsize)

    def pad_matrix(self, matrix: Array, dtype: DTypeLike) -> Array:
        """A read-only copy, widened with zeros to whole vectors."""
        rows, width = matrix.shape
        wide = aligned_zeros((rows, round_up(width, self.lanes(dtype))), dtype)
        wide[:, :width] = matrix
        return as_read_only(wide)

    def run_by_blocks(
        self,
        run_chunk: Callable[[slice], None],
        out: Array,
        edges: Edges | None,
        inner: int = 0,
        written_values: int = 0,
    ) -> None:
        """Cover the rows of `out`, giving each thread an equal fraction of the edges and products.

        `written_values` counts the values to be gathered that were made for this step.
        """
        count, width = out.shape
        values = max(width, 8 if edges and width <= FEW_COLUMNS else 16)
        per_row = 2 + inner // PRODUCTS_PER_VALUE + (ROW_VALUES // values if edges else 0)
        cost = count * per_row + (len(edges.sources) if edges else 0)
        moved = written_values if written_values * out.itemsize <= 2 * CACHED_BYTES else 0
        chunks = split_range(cost, self.threads, (GRAIN_VALUES + TRANSFER_VALUES * moved) // values)
        # Without both edges and a product there is no next step, and nothing to keep in the cache.
        height = BLOCK_BYTES // (max(width, inner) * out.itemsize) if edges and inner else count
        if len(chunks) > 1:
            # Between blocks a thread needs the GIL, and sleeps if another has it.
            height = max(height, count * GRAIN_VALUES // (cost * values))
        step = round_up(max(64, height), 8)

        def run_blocks(part: tuple[int, int]) -> None:
            for start in range(*part, step):
                run_chunk(slice(start, min(start + step, part[1])))

        if len(chunks) == 1:
            run_blocks((0, count))
            return
        cuts = [chunk.start // per_row for chunk in chunks]
        if edges:
            starts = edges.starts.data
            cuts = [
                bisect_left(range(count), chunk.start, key=lambda row: starts[row] + per_row * row)
                for chunk in chunks
            ]
        run_parallel(run_blocks, list(pairwise([*cuts, count])))

    def gather(
        self, edges: Edges, weights: Array, rows: Array, reduce: int, block: slice, out: Array
    ) -> None:
        self.kernels.gather(
            edges.get_block_offsets(block), edges.sources, weights, rows, reduce, out
        )

    def aggregate(self, edges: Edges, rows: Array, reduce: int = SUM, steps: int = 1) -> Array:
        weights = edges.cast_weights(rows.dtype)
        # A bound on what `run_by_blocks` would count, which is cheaper to compute.
        max_cost = (len(weights) + 10 * edges.rows) * max(rows.shape[1], 16)
        for _ in range(steps):
            out = aligned_empty((edges.rows, rows.shape[1]), rows.dtype)
            if self.threads == 1 or max_cost < 2 * GRAIN_VALUES:
                self.kernels.gather(
                    edges.starts, edges.sources, weights, as_read_only(rows), reduce, out
                )
            else:
                self._gather_parallel(edges, weights, as_read_only(rows), reduce, out)
            rows = out
        return rows

    def _gather_parallel(
        self, edges: Edges, weights: Array, rows: Array, reduce: int, out: Array
    ) -> None:
        self.run_by_blocks(
            lambda block: self.gather(edges, weights, rows, reduce, block, out[block]), out, edges
        )

    def transform(
        self, left: Array, matrix: Array, columns: int, bias: Array | None = None
    ) -> Array:
        """`columns` of `left @ matrix + bias`, of a matrix and a bias that are `pad_matrix`."""
        out = aligned_empty((len(left), columns), left.dtype)
        left = as_read_only(left)
        base = _get_zero_row(matrix.shape[1], matrix.dtype) if bias is None else bias
        self.run_by_blocks(
            lambda block: self.kernels.transform(left[block], matrix, base, out[block]),
            out,
            None,
            len(matrix),
        )
        return out

    def product(self, left: Array, right: Array) -> Array:
        return self.transform(left, self.pad_matrix(right, left.dtype), right.shape[1])

    def convolve(
        self,
        edges: Edges,
        rows: Array,
        reduce: int,
        terms: Terms,
        edge_weights: Array | None = None,
    ) -> Array:
        """`aggregate(rows) @ matrix + rows @ root_weights + bias`, on the narrower side.

        `edge_weights` replaces those of `edges`.
        """
        (matrix, bias, root_weights, columns), rows = terms, as_read_only(rows)
        weights = edges.cast_weights(rows.dtype) if edge_weights is None else edge_weights
        inner, width = matrix.shape
        if columns <= FEW_COLUMNS < inner:
            out = aligned_empty((len(rows), columns), rows.dtype)
            products = as_read_only(self.transform(rows, matrix, columns))
            self._gather_parallel(edges, weights, products, reduce, out)
            base = (
                bias if root_weights is None else self.transform(rows, root_weights, columns, bias)
            )
            for column in range(columns):
                out[:, column] += base[:, column]
            return out
        out = aligned_empty((len(rows), columns), rows.dtype)
        # At equal widths, aligned products take fewer cache lines to fetch than features do.
        transforms_first = width < inner or (width == inner and rows.nbytes > 8 * CACHED_BYTES)
        messages = as_read_only(self.transform(rows, matrix, width)) if transforms_first else rows
        in_place = columns == width or (root_weights is None and not transforms_first)

        def run_chunk(block: slice) -> None:
            height = block.stop - block.start
            result = out[block] if in_place else aligned_empty((height, width), rows.dtype)
            if transforms_first:
                self.gather(edges, weights, messages, reduce, block, result)
                result += bias
            else:
                gathered = aligned_empty((height, inner), rows.dtype)
                self.gather(edges, weights, messages, reduce, block, gathered)
                self.kernels.transform(as_read_only(gathered), matrix, bias, result)
            if root_weights is not None:
                self.kernels.transform(rows[block], root_weights, as_read_only(result), out[block])
            elif not in_place:
                out[block] = result[:, :columns]

        product_count = width if transforms_first and root_weights is None else inner
        self.run_by_blocks(
            run_chunk, out, edges, product_count, messages.size if transforms_first else 0
        )
        return out
