"""Sending rows to their leaves."""

from typing import Any

from numpy import uint64

from algorace_backends.numba.jit import helper, kernel
from algorace_backends.numba.simd.scalars import prefetch
from algorace_backends.numba.tree_splitter.columns import fill_bins, gather
from algorace_backends.numba.tree_splitter.growth import branch, grow, search
from algorace_backends.numba.tree_splitter.sweeps import as_int64

__all__ = ["branch", "fill_bins", "find_leaves", "gather", "grow", "search"]

INTERLEAVED_ROWS = 8
"""Rows that descend together, so that their loads overlap."""
LINE = 64
SHORT_ROW = 512
"""A traversal reads most cache lines of a row of this many bytes, so all are prefetched."""


@helper()
def _step(tree: Any, values: Any, row: int, node: int) -> Any:
    thresholds, steps = tree
    value = values[uint64(row + steps[uint64(4 * node)])]
    right, if_missing = (
        as_int64(value > thresholds[uint64(node)]),
        as_int64(steps[uint64(4 * node + 2)]),
    )
    return as_int64(steps[uint64(4 * node + 1)]) + (if_missing if value != value else right)


@kernel(_nrt=False)
def _find_leaves(values: Any, width: int, tree: Any, out: Any) -> None:
    """Tuples keep each row's node in a register. The last row fills any spare positions."""
    ahead = INTERLEAVED_ROWS * width if width * values.itemsize <= SHORT_ROW else 0
    for start in range(0, len(out), INTERLEAVED_ROWS):
        block, count = values[start * width :], min(INTERLEAVED_ROWS, len(out) - start)
        for i in range(0, ahead, LINE // values.itemsize):
            prefetch(block, ahead + i)
        last, root = (count - 1) * width, as_int64(0)
        at, moved = (root, root, root, root, root, root, root, root), True
        while moved:
            below = (
                _step(tree, block, root, at[0]),
                _step(tree, block, min(width, last), at[1]),
                _step(tree, block, min(2 * width, last), at[2]),
                _step(tree, block, min(3 * width, last), at[3]),
                _step(tree, block, min(4 * width, last), at[4]),
                _step(tree, block, min(5 * width, last), at[5]),
                _step(tree, block, min(6 * width, last), at[6]),
                _step(tree, block, min(7 * width, last), at[7]),
            )
            # A child's number is greater than its parent's.
            at, moved = below, sum(below) > sum(at)
        for i in range(count):
            out[uint64(start + i)] = at[i]


def find_leaves(rows: Any, thresholds: Any, steps: Any, out: Any) -> None:
    values = rows.reshape(-1)
    # One signature then serves writable and read-only rows.
    values.flags.writeable = False
    _find_leaves(values, rows.shape[1], (thresholds, steps.reshape(-1)), out)
