"""Comparing clusterings whose clusters are numbered differently."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.problem import Mismatch, as_numbers, expect_all
from algorace_problems.clusterer.validation import Floats


def validate_labels(labels: object, count: int, k: int) -> NDArray[np.intp]:
    array = as_numbers("labels", labels, (count,))
    if array.dtype.kind not in "iu":
        raise Mismatch("labels", "integers", array.dtype)
    expect_all("labels", (array >= 0) & (array < k), f"0 to {k - 1}", array)
    return array.astype(np.intp)


def align_labels(labels: NDArray[Any], reference: NDArray[Any]) -> NDArray[Any]:
    """Return `labels` under the permutation that agrees with `reference` on the most points."""
    from scipy.optimize import linear_sum_assignment

    rows = int(labels.max()) + 1
    columns = max(rows, int(reference.max()) + 1)
    overlaps = np.bincount(labels.astype(np.intp) * columns + reference, minlength=rows * columns)
    return linear_sum_assignment(overlaps.reshape(rows, columns), maximize=True)[1][labels]


def compute_error_rate(labels: NDArray[Any], truth: NDArray[Any]) -> float:
    """Return the fraction of points in the wrong cluster, under the best permutation."""
    return float((align_labels(labels, truth) != truth).mean())


def match_centers(expected: Floats, actual: Floats) -> NDArray[np.intp]:
    """Return the permutation of the centres in `actual` that is closest to `expected`."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    squares = cdist(expected, actual, "sqeuclidean")
    order = linear_sum_assignment(squares)[1]
    # Equal centres keep their numbers.
    is_identity_optimal = squares.trace() <= squares[np.arange(len(order)), order].sum()
    return np.arange(len(order)) if is_identity_optimal else order
