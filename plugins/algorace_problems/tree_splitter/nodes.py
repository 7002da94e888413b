"""The format in which a backend exposes its tree."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

LEAF = -1


class Nodes(NamedTuple):
    """Arrays with an item for each node, the root first. At a leaf, only `feature` is read."""

    feature: NDArray[Any]
    """The column that the node tests. It is negative at a leaf."""
    threshold: NDArray[Any]
    """A row goes left if its value is at most this."""
    missing_left: NDArray[Any]
    """Whether a row goes left if its value is NaN."""
    left: NDArray[Any]
    right: NDArray[Any]


def goes_left(values: NDArray[Any], threshold: ArrayLike, missing_left: ArrayLike) -> NDArray[Any]:
    # An array of float64, because NumPy would round a Python float to the values' dtype.
    is_below = values <= np.asarray(threshold, np.float64)
    return is_below | (np.isnan(values) & np.asarray(missing_left, bool))


def compute_thresholds(low: ArrayLike, high: ArrayLike) -> NDArray[np.float64]:
    """Return thresholds that separate two values: halfway, or `low` if no float lies between.

    A `high` of NaN represents the missing values, which infinity separates from all others.
    """
    low, high = np.asarray(low, np.float64), np.asarray(high, np.float64)
    with np.errstate(invalid="ignore"):
        middle = low / 2 + high / 2
    threshold = np.where((low <= middle) & (middle < high), middle, low)
    return np.where(np.isnan(high), np.inf, threshold)
