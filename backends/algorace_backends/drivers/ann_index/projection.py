"""Lower bounds on L2 distances to whole blocks of points, from a projection to few dimensions.

A projected vector has a point's leading principal components, and then the norm of its residual.
The difference of two residuals is at least the difference of their norms, so the projection
increases no distance. The points are ordered as the leaves of a KD-tree over their projections,
and each block of them has a bounding box there.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.ann_index.codes import BLOCK
from algorace_backends.drivers.ann_index.index import Ids, are_valid_rows, to_float64
from algorace_backends.drivers.arrays import round_up
from algorace_problems.ann_index.params import Metric

Floats = NDArray[np.float64]

COMPONENTS = 7
MIN_DIMENSIONS, MAX_DIMENSIONS = 32, 4096
"""With fewer dimensions, testing a block's box costs about as much as scanning the block."""
RELATIVE_ERROR = 4e-6
"""Of a projected vector, relative to its norm. The residual's square is a difference of squares,
with an error below 6e-12 of the squared norm up to `MAX_DIMENSIONS`."""
MIN_POINTS, MIN_VALUES = 4096, 2**21
"""A smaller scan is too short to amortize the projection of a query."""
MIN_EXPLAINED_VARIANCE = 0.5
SAMPLE_ROWS = 512
SPLIT_SAMPLE_ROWS = 16
CHUNK_VALUES = 2**16
QUERY_ALIGNMENT = 8
"""Lanes in the widest vector of float64."""


class Projection(NamedTuple):
    mean: Floats
    basis: Floats
    """Orthonormal rows."""

    def project_queries(self, queries: NDArray[Any], metric: Metric) -> Floats:
        """Return a column for each query, with a last row for the error of its lower bounds.

        This runs on the search threads, so it must not start those of BLAS.
        """
        centered = to_float64(queries, metric)
        centered -= self.mean
        out = np.zeros((len(self.basis) + 2, round_up(len(queries), QUERY_ALIGNMENT)))
        columns, squares = out[:, : len(queries)], np.vecdot(centered, centered)
        components = np.vecdot(centered[:, None], self.basis)
        columns[:-2], columns[-2] = components.T, _compute_residuals(squares, components)
        # A point is at most the query's norm plus their distance from the mean. This covers the
        # first part for both projections, and the kernels' relative margin covers the second.
        columns[-1] = 2 * RELATIVE_ERROR * np.sqrt(squares)
        return out

    def project_points(self, rows: NDArray[Any], metric: Metric) -> Floats:
        """Return a column for each point."""
        out = np.empty((len(self.basis) + 1, len(rows)))
        step = max(64, CHUNK_VALUES // rows.shape[1])
        for start in range(0, len(rows), step):
            centered = to_float64(rows[start : start + step], metric)
            centered -= self.mean
            components, columns = centered @ self.basis.T, out[:, start : start + step]
            columns[:-1] = components.T
            columns[-1] = _compute_residuals(np.vecdot(centered, centered), components)
        return out


def _compute_residuals(squared_norms: Floats, components: Floats) -> Floats:
    return np.sqrt(np.maximum(squared_norms - np.vecdot(components, components), 0))


def choose_projection(rows: NDArray[Any], metric: Metric) -> Projection | None:
    """Return None if the points are few, or if a few components explain too little of a sample."""
    count, dimensions = rows.shape
    is_large = count >= MIN_POINTS and rows.size >= MIN_VALUES
    if metric == "l1" or not is_large or not MIN_DIMENSIONS <= dimensions <= MAX_DIMENSIONS:
        return None
    sample = rows[np.random.default_rng(0).choice(count, SAMPLE_ROWS, replace=False)]
    if not are_valid_rows(sample, metric):
        return None
    sample = to_float64(sample, metric)
    mean = sample.mean(axis=0)
    sample -= mean
    sample /= max(np.abs(sample).max(), 1e-300)
    # Subspace iteration, with twice the vectors that are kept.
    basis = sample[: 2 * COMPONENTS].T
    for _ in range(2):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    components = sample @ basis
    variances, rotation = np.linalg.eigh(components.T @ components)
    if not variances[-COMPONENTS:].sum() > MIN_EXPLAINED_VARIANCE * np.square(sample).sum():
        return None
    return Projection(mean, np.ascontiguousarray((basis @ rotation).T[-COMPONENTS:]))


def _split_nodes(columns: Floats, nodes: Ids, left_size: int) -> None:
    """Partition each row of `nodes` in place, along the axis on which it varies most."""
    sample = columns[:, nodes[:, :: nodes.shape[1] // SPLIT_SAMPLE_ROWS]]
    axes = sample.var(axis=2).argmax(axis=0)
    keys = columns.take(nodes + axes[:, None] * columns.shape[1])
    nodes[...] = np.take_along_axis(nodes, keys.argpartition(left_size, axis=1), axis=1)


def order_by_kd_tree(columns: Floats) -> Ids:
    """Return the points in the order of a KD-tree whose leaves are aligned blocks."""
    count = columns.shape[1]
    order, size = np.arange(count), BLOCK << ((count - 1) // BLOCK).bit_length()
    while size > BLOCK:
        full_count = count - count % size
        for nodes in (order[:full_count].reshape(-1, size), order[None, full_count:]):
            if len(nodes) and nodes.shape[1] > size // 2:
                _split_nodes(columns, nodes, size // 2)
        size //= 2
    return order


def compute_boxes(columns: Floats) -> Floats:
    """Return each block's bounding box: by block and axis, its center and its half extent."""
    starts = np.arange(0, columns.shape[1], BLOCK)
    low, high = (bound.reduceat(columns, starts, axis=1).T for bound in (np.minimum, np.maximum))
    rounding = 1e-15 * np.maximum(-low, high)
    return np.ascontiguousarray(np.stack([(low + high) / 2, (high - low) / 2 + rounding], axis=2))
