"""For peers whose trees round every value to float32."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace import Unsupported

MAX_MERGED_FRACTION = 0.02


def widen_thresholds(limits: NDArray[np.float32]) -> NDArray[np.float64]:
    """The greatest float64 that rounds to each limit, so that rows need no rounding first."""
    with np.errstate(over="ignore", invalid="ignore"):
        midpoint = (limits.astype(np.float64) + np.nextafter(limits, np.float32("inf"))) / 2
        return np.where(
            midpoint.astype(np.float32) > limits, np.nextafter(midpoint, -np.inf), midpoint
        )


def require_distinct(X: NDArray[Any], min_difference: float = 0.0) -> None:
    """A peer that takes many of a column's values for equal has solved another problem."""
    ordered = np.sort(np.ascontiguousarray(X.T))
    with np.errstate(over="ignore"):
        rounded = ordered.astype(np.float32)
    distinct = ordered[:, 1:] > ordered[:, :-1]
    merged = distinct & (rounded[:, 1:] <= rounded[:, :-1] + np.float32(min_difference))
    if (merged.sum(axis=1) > MAX_MERGED_FRACTION * distinct.sum(axis=1)).any():
        raise Unsupported("cannot tell apart values as close as these")
