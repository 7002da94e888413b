"""Exact search without codes: the points as float64 columns, under a tree of bounding boxes.

The points are sorted along a Z-order curve, so those whose keys start alike share a cell of space.
Three more bits split a cell into eight, until it holds few points. A query opens a cell only if the
box around its points is nearer than the k-th point so far. A few points are all one leaf.
"""

from functools import cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.ann_index.index import (
    BATCH_VALUES,
    Distances,
    Ids,
    Search,
    as_vectors,
    raise_invalid_rows,
    to_float64,
)
from algorace_backends.drivers.arrays import aligned_empty, round_up
from algorace_problems.ann_index.params import IndexParams
from algorace_problems.ann_index.validation import sample_rows_evenly

Floats = NDArray[np.float64]

RUN = 32
"""Points that are measured at once."""
LEAF = 96
FAN, FAN_BITS = 8, 3
KEY_BITS = 60
STACK = KEY_BITS // FAN_BITS * FAN
MIN_TREE_POINTS = 512
"""Each dimension about doubles the boxes that a query opens. They beat a scan from this many
points, doubled as often."""
CELL_BITS = 14
SAMPLE = 128
_NO_CORNERS, _NO_BOXES, _NO_ORDER = np.empty((0, 0)), np.empty((0, 3), int), np.empty(0, int)


class BoxTree(NamedTuple):
    columns: Floats
    """A row for each dimension, and then at least a run of infinities."""
    corners: Floats
    """A column for each box: its minimum in each dimension, and then its greatest, negated."""
    boxes: Ids
    """A row for each: its first point, the end of its points, and its first box or else 0."""
    order: Ids
    """The id of each column's point. Where all are one leaf, it and the two above are empty."""
    l1: bool
    unit: bool
    """Whether the metric is cosine."""


class BoxKernels(Protocol):
    def interleave_bits(
        self, rows: NDArray[Any], origin: Floats, scale: float, spread: Ids, keys: Ids
    ) -> None:
        """A key is its row's id, joined with `spread[cell] << axis` for each axis."""

    def split_boxes(self, keys: Ids, shift: int, boxes: Ids) -> int:
        """Write the boxes level by level, and return how many. Keys are below `2**shift`."""

    def transpose(self, rows: NDArray[Any], order: Ids, columns: Floats) -> bool:
        """Fill the columns, and return whether every value is valid."""

    def compute_bounds(self, columns: Floats, boxes: Ids, corners: Floats) -> None: ...

    def search_tree(
        self, points: BoxTree, queries: Any, ids: Ids, out: Distances, effort: int, /
    ) -> bool:
        """A `Search`, once it has its points."""


def should_use_boxes(rows: NDArray[Any]) -> bool:
    return bool(len(rows) >= MIN_TREE_POINTS << rows.shape[1])


@cache
def _spread_bits(bits: int, stride: int, first: int) -> Ids:
    """Every number of that many bits, with its bit i moved to first + i * stride."""
    bit_indices = np.arange(bits)
    return (np.arange(2**bits)[:, None] >> bit_indices & 1) @ (1 << first + bit_indices * stride)


def _build_tree(kernels: BoxKernels, rows: NDArray[Any]) -> tuple[Ids, Ids]:
    """A key interleaves the bits of a point's cell, above its id, so a plain sort orders both."""
    count, dimensions = rows.shape
    id_bits = count.bit_length()
    bits = min(CELL_BITS, (KEY_BITS - id_bits) // dimensions)
    sample = sample_rows_evenly(rows, SAMPLE)
    sample.sort(axis=0)
    low, high = sample[1], sample[-2]
    side = max(*(high - low).tolist(), 1e-150) * 1.75
    keys, spread = np.empty(count, np.int64), _spread_bits(bits, dimensions, id_bits)
    kernels.interleave_bits(rows, (low + high - side) / 2, 2**bits / side, spread, keys)
    keys.sort()
    shift = round_up(id_bits + bits * dimensions, FAN_BITS)
    # A level has a group of child boxes for every oversized box in the level above.
    buffer = np.empty((1 + shift // FAN_BITS * (count // LEAF) * FAN, 3), np.int64)
    boxes = buffer[: kernels.split_boxes(keys, shift, buffer)].copy()
    keys &= 2**id_bits - 1
    return boxes, keys


class BoxTreeScanner:
    search: Search

    def __init__(self, kernels: BoxKernels, rows: NDArray[Any], params: IndexParams) -> None:
        metric, (count, dimensions), use_boxes = params.metric, rows.shape, should_use_boxes(rows)
        if use_boxes or metric == "cosine":
            as_vectors(rows, "points", metric)
        if metric == "cosine":
            rows = to_float64(rows, metric)
        boxes, order = _build_tree(kernels, rows) if use_boxes else (_NO_BOXES, _NO_ORDER)
        columns, corners = aligned_empty((dimensions, round_up(count, 8) + RUN), float), _NO_CORNERS
        if not kernels.transpose(rows, order, columns):
            raise_invalid_rows(rows, "points", metric)
        if use_boxes:
            corners = np.empty((2 * dimensions, len(boxes)))
            kernels.compute_bounds(columns, boxes, corners)
        points = BoxTree(columns, corners, boxes, order, metric == "l1", metric == "cosine")
        self.search, self.batch = partial(kernels.search_tree, points), BATCH_VALUES // dimensions
        self.cost = (20 << dimensions, 4 << dimensions) if use_boxes else (rows.size // 32, 40)
