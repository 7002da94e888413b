"""Checking and converting the keys and weights that a sketch is given."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace_backends.drivers.sparse import validate_sparse

_SIGNED, _UNSIGNED = np.dtype(np.int64), np.dtype(np.uint64)
_INFINITY_BITS = np.float64(np.inf).view(np.uint64)


def _as_integers(values: ArrayLike, name: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype is _SIGNED and array.ndim == 1:
        return np.ascontiguousarray(array)
    # NumPy would round a list of small and very large integers through floats.
    if (
        isinstance(values, list | tuple)
        and array.dtype.kind in "fO"
        and all(isinstance(value, int) and 0 <= value < 2**64 for value in values)
    ):
        array = np.array(values, np.uint64)
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, not of shape {array.shape}")
    if array.dtype.kind == "f":
        exact = 2.0 ** (np.finfo(array.dtype).nmant + 1)
        if not ((array == np.floor(array)) & (np.abs(array) <= exact)).all():
            raise ValueError(f"{name} must be whole numbers that {array.dtype} holds exactly")
    elif array.dtype.kind not in "iub":
        raise ValueError(f"{name} must be integers of at most 64 bits, not {array.dtype}")
    return np.ascontiguousarray(array, np.uint64 if array.dtype.kind == "u" else np.int64)


def as_keys(keys: ArrayLike) -> NDArray[np.uint64]:
    """A negative key stands for its two's complement."""
    return _as_integers(keys, "keys").view(_UNSIGNED)


def as_weights(weights: ArrayLike, count: int) -> NDArray[np.int64]:
    array = _as_integers(weights, "weights")
    if len(array) != count:
        raise ValueError(f"there are {count} keys but {len(array)} weights")
    if array.dtype.kind == "u" and array.max(initial=0) >= 2**63:
        raise OverflowError("a weight is past 2**63 - 1")
    return array.view(_SIGNED)


def as_sizes(weights: ArrayLike | None, count: int) -> NDArray[np.float64]:
    """Weights that need not be whole, empty if all are 1."""
    if weights is None:
        return np.empty(0)
    array = np.asarray(weights)
    if array.dtype.kind not in "fiub":
        raise ValueError(f"weights must be numbers, not {array.dtype}")
    if array.shape != (count,):
        raise ValueError(f"there are {count} keys but weights of shape {array.shape}")
    sizes = np.ascontiguousarray(array, np.float64)
    # One pass clears nearly all: read as integers, only a sign, infinity or NaN is that large.
    cleared = sizes.view(np.uint64).max(initial=0) < _INFINITY_BITS
    if not (cleared or (sizes.min() >= 0 and sizes.max() < np.inf)):
        raise ValueError("weights must be finite and not negative")
    return sizes


def require_mergeable(same: bool) -> None:
    if not same:
        raise ValueError("only sketches of one kind and size, with the same hashes, can merge")


def as_sets(sets: Any) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Where each row of a sparse matrix starts, and the columns of its non-zero entries."""
    if not hasattr(sets, "tocsr") or sets.ndim != 2:
        raise ValueError("sets must be a SciPy sparse matrix with a row for each set")
    validate_sparse(sets, "sets")
    matrix = sets.tocsr()
    # On a small matrix, `all` costs several times as much as a count.
    values = matrix.data
    if not (np.count_nonzero(values) == len(values) if len(values) < 2048 else values.all()):
        matrix = matrix.copy()
        matrix.eliminate_zeros()
    return np.ascontiguousarray(matrix.indptr, _SIGNED), np.ascontiguousarray(matrix.indices)


def as_pairs(pairs: ArrayLike) -> NDArray[np.uint64]:
    # Objects keep a list's very large integers exact.
    array = np.asarray(pairs, object if isinstance(pairs, list | tuple) else None)
    if array.size and (array.ndim != 2 or array.shape[1] != 2):
        raise ValueError(f"pairs must have the shape (n, 2), not {array.shape}")
    flat = array.ravel()
    return as_keys(flat.tolist() if flat.dtype == object else flat).reshape(-1, 2)
