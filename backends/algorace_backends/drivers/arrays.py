"""Checking and converting the dense arrays that a driver is given."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from algorace_backends.drivers.sparse import validate_sparse
from algorace_problems.matrices import describe_invalid_value

CACHE_LINE = 64
MIN_ALIGNED_SIZE = 2**14
FLOATS = (np.float32, np.float64)


def as_matrix(
    values: ArrayLike,
    name: str,
    *,
    width: int | None = None,
    keep: Collection[type] = FLOATS,
    largest: float = math.inf,
    finite: bool = True,
) -> NDArray[Any]:
    """Return finite numbers in C order, with a row for each item. It may be the caller's array.

    A type that is not in `keep` becomes float32 if that holds it exactly, and otherwise float64.
    Without `finite`, NaN and infinities pass.
    """
    if hasattr(values, "toarray"):
        validate_sparse(values, name)
        values = values.toarray()
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be real numbers, not {array.dtype}")
    if array.ndim != 2 or not array.shape[1]:
        raise ValueError(f"{name} must be a matrix, one row each, not of shape {array.shape}")
    if width is not None and array.shape[1] != width:
        raise ValueError(f"{name} have {array.shape[1]} columns, where {width} are expected")
    dtype: type = array.dtype.type
    if dtype not in keep:
        dtype = np.float32 if np.can_cast(dtype, np.float32) else np.float64
    array = np.ascontiguousarray(array, dtype)
    if finite and (cause := describe_invalid_value(array, largest)):
        raise ValueError(f"{name}: {cause}")
    return array


def _allocate_aligned(allocate: Any, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    buffer = allocate(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % CACHE_LINE)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    return _allocate_aligned(np.zeros, shape, dtype)


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Like `aligned_zeros`, but not cleared. A small array is not worth the cost of aligning."""
    if math.prod(shape) < MIN_ALIGNED_SIZE:
        return np.empty(shape, dtype)
    return _allocate_aligned(np.empty, shape, dtype)


def as_read_only(array: NDArray[Any]) -> NDArray[Any]:
    """numba compiles once for writable arrays and again for others, so give it one kind."""
    view = array.view()
    view.flags.writeable = False
    return view


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
