"""Validation of SciPy sparse matrices, for every algorithm and backend.

SciPy checks index ranges neither on construction nor in its compiled routines, so a conversion such
as `tocsr` or `toarray` writes out of bounds. Call `validate_sparse` before any other use.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_AXIS_NAMES = {"csr": ("row", "column"), "csc": ("column", "row"), "bsr": ("row", "column")}


def validate_sparse(matrix: Any, name: str) -> None:
    """Raise ValueError if the index arrays of the argument `name` are invalid.

    Dense arrays pass, as do LIL, DOK and DIA matrices, which have no unchecked index arrays.
    Unsorted and duplicate indices are valid.
    """
    if not hasattr(matrix, "tocsr"):
        return
    if matrix.format in _AXIS_NAMES:
        cause = _find_compressed_error(matrix)
    elif matrix.format == "coo":
        cause = _find_coordinate_error(matrix)
    else:
        return
    if cause:
        raise ValueError(f"{name}: invalid {matrix.format.upper()} matrix: {cause}")


def _find_out_of_range(indices: NDArray[Any], size: int) -> int | None:
    """Return the position of the first index outside `range(size)`, or None."""
    if not len(indices):
        return None
    # A negative index is large when read as unsigned, so one reduction tests both bounds.
    unsigned = indices.view(indices.dtype.str.replace("i", "u"))
    limit = min(size, 2 ** (8 * indices.itemsize - 1))
    # argmax has less call overhead than max, which dominates on small matrices.
    largest = unsigned[unsigned.argmax()] if len(unsigned) < 4096 else unsigned.max()
    return None if largest < limit else int((unsigned >= limit).argmax())


def _find_compressed_error(matrix: Any) -> str | None:
    indptr, indices = matrix.indptr, matrix.indices
    major_name, minor_name = _AXIS_NAMES[matrix.format]
    major_size, minor_size = (1, *matrix.shape)[-2:]
    if matrix.format == "csc":
        major_size, minor_size = minor_size, major_size
    elif matrix.format == "bsr":
        major_size //= matrix.blocksize[0]
        minor_size //= matrix.blocksize[1]
    if indptr.dtype.kind not in "iu" or indices.dtype.kind not in "iu":
        return f"indptr and indices must be integers, not {indptr.dtype} and {indices.dtype}"
    if indptr.shape != (major_size + 1,):
        return f"indptr has shape {indptr.shape}, expected ({major_size + 1},)"
    if indptr[0] != 0:
        return f"indptr[0] is {indptr[0]}, expected 0"
    decreasing = indptr[1:] < indptr[:-1]
    if np.count_nonzero(decreasing):
        return f"indptr decreases at {major_name} {decreasing.argmax()}"
    entry_count = int(indptr[-1])
    if indices.ndim != 1 or not entry_count <= len(indices) == len(matrix.data):
        return (
            f"indptr[-1] is {entry_count}, but indices has shape {indices.shape}"
            f" and data has shape {matrix.data.shape}"
        )
    position = _find_out_of_range(indices[:entry_count], minor_size)
    if position is None:
        return None
    return (
        f"{major_name} {indptr.searchsorted(position, 'right') - 1} has {minor_name} index"
        f" {indices[position]}, outside the range [0, {minor_size})"
    )


def _find_coordinate_error(matrix: Any) -> str | None:
    for axis, (indices, size) in enumerate(zip(matrix.coords, matrix.shape, strict=True)):
        if indices.dtype.kind not in "iu" or indices.shape != matrix.data.shape:
            return (
                f"coords[{axis}] must be integers of shape {matrix.data.shape},"
                f" not {indices.dtype} of shape {indices.shape}"
            )
        position = _find_out_of_range(indices, size)
        if position is not None:
            return (
                f"entry {position} has index {indices[position]} on axis {axis},"
                f" outside the range [0, {size})"
            )
    return None
