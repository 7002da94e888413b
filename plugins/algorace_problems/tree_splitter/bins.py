"""The bins of `histogram_tree`, which any backend can share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_problems.tree_splitter.nodes import compute_thresholds


def compute_bin_bounds(ordered: NDArray[Any], bins: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the minimum and the maximum value in each bin of a sorted column.

    Each distinct value has a bin if there are enough bins. Otherwise bins end at even quantiles.
    """
    present = ordered[: ordered.searchsorted(ordered.dtype.type("nan"))]
    if not len(present):
        return present, present
    capacity = bins - (len(present) < len(ordered))
    changes = present[1:] != present[:-1]
    if np.count_nonzero(changes) < capacity:
        values = np.concatenate([present[:1], present[changes.nonzero()[0] + 1]])
        return values, values
    quantiles = present[np.arange(1, capacity + 1) * len(present) // capacity - 1]
    upper_bounds = quantiles[np.concatenate([[True], quantiles[1:] != quantiles[:-1]])]
    return np.concatenate(
        [present[:1], present[present.searchsorted(upper_bounds[:-1], "right")]]
    ), upper_bounds


def bin_edges(X: NDArray[Any], bins: int) -> list[NDArray[np.float64]]:
    """Return, for each column, the thresholds between its bins."""
    bounds = (compute_bin_bounds(np.sort(column), bins) for column in X.T)
    return [
        compute_thresholds(upper_bounds[:-1], lower_bounds[1:])
        for lower_bounds, upper_bounds in bounds
    ]
