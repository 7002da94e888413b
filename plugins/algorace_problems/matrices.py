"""Array operations that several problems use: validation, and finding distinct ids."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.errors import InputError


def describe_invalid_value(matrix: NDArray[Any], max_magnitude: float = math.inf) -> str | None:
    """Describe the first value that is NaN or at least `max_magnitude` in magnitude, if any."""
    if matrix.dtype.kind != "f" or not matrix.size:
        return None
    # For a small matrix, argmin and argmax cost a fraction of min and max. Both stop at a NaN.
    if (
        -max_magnitude < matrix.item(matrix.argmin())
        and matrix.item(matrix.argmax()) < max_magnitude
    ):
        return None
    is_valid = np.abs(matrix) < np.float64(max_magnitude)
    row, column = np.unravel_index(np.argmin(is_valid), matrix.shape)
    value = matrix[row, column]
    cause = (
        f"is past the limit of {max_magnitude:g}"
        if np.isfinite(value)
        else "is not a finite number"
    )
    return f"{value} at [{row}, {column}] {cause}"


def validate_matrix(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """Return `array` in C order and native byte order. It must be a matrix of finite numbers."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name}: holds {array.dtype}, not real numbers")
    if array.ndim != 2 or not array.size:
        raise InputError(f"{name}: has the shape {array.shape}, not rows and columns")
    if description := describe_invalid_value(array):
        raise InputError(f"{name}: {description}")
    return np.ascontiguousarray(array, array.dtype.newbyteorder("="))


def find_distinct(ids: NDArray[Any]) -> NDArray[Any]:
    """Return the distinct integers, ascending, faster than the hash table of `np.unique`."""
    if len(ids) and ids.min() >= 0 and (max_id := int(ids.max())) < 8 * len(ids):
        is_present = np.zeros(max_id + 1, bool)
        for start in range(0, len(ids), 2**16):
            is_present[ids[start : start + 2**16].astype(np.intp)] = True
        return np.flatnonzero(is_present).astype(ids.dtype)
    ordered = np.sort(ids)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
