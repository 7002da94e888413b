"""Input validation, which the problem and the built-in backends share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.errors import InputError
from algorace_problems.ann_index.params import Metric

MAX_DIMENSIONS = 2**15
"""Squared distances between 8-bit vectors of this length still fit in 32 bits."""
MAX_MAGNITUDE = 1e100
SAMPLE_SIZE = 512
_SAMPLE_POSITIONS = np.arange(SAMPLE_SIZE) * 0.6180339887498949 % 1


def compute_norms(rows: NDArray[Any]) -> NDArray[np.float64]:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))


def sample_rows_evenly(rows: NDArray[Any], size: int = SAMPLE_SIZE) -> NDArray[np.float64]:
    """Sample rows evenly. A golden-ratio stride avoids aliasing with periodic data."""
    if len(rows) > size:
        rows = rows.take((_SAMPLE_POSITIONS[:size] * len(rows)).astype(int), axis=0)
    return rows.astype(np.float64)


def check_k(k: int, count: int) -> None:
    if not 1 <= k <= count:
        raise InputError(f"k is {k:,}, but must be from 1 to the number of points, {count:,}")


def check_rows(rows: NDArray[Any], name: str, metric: Metric) -> None:
    if rows.shape[1] > MAX_DIMENSIONS:
        raise InputError(
            f"{name} have {rows.shape[1]:,} dimensions, past the limit of {MAX_DIMENSIONS:,}"
        )
    if metric == "cosine" and len(rows) and (zero := _find_first_zero_vector(rows)) is not None:
        raise InputError(f"{name}[{zero}] is a zero vector, which has no cosine distance")


def _find_first_zero_vector(rows: NDArray[Any]) -> int | None:
    """A first column without zeros proves that there is none, without a pass over the rest."""
    first_column = np.abs(rows[:, 0].astype(np.float64))
    if first_column[first_column.argmin()] >= 1 / MAX_MAGNITUDE:
        return None
    zeros = np.flatnonzero(compute_norms(rows) < 1 / MAX_MAGNITUDE)
    return int(zeros[0]) if len(zeros) else None


def as_sets(values: Any, name: str, width: int | None = None) -> Any:
    """Return a new CSR matrix with sorted rows. A row's set is its non-zero columns."""
    from scipy import sparse

    sets = sparse.csr_array(values, copy=True)
    if sets.ndim != 2:
        raise InputError(f"{name} must be a matrix, one set a row, not of shape {sets.shape}")
    if width is not None and sets.shape[1] != width:
        raise InputError(f"{name} have {sets.shape[1]} columns, where {width} are expected")
    sets.sum_duplicates()
    sets.eliminate_zeros()
    if not np.isfinite(sets.data).all():
        raise InputError(f"{name} hold a value that is not a finite number")
    if (empty := np.flatnonzero(np.diff(sets.indptr) == 0)).size:
        raise InputError(f"{name}[{empty[0]}] is an empty set, which has no Jaccard distance")
    sets.data = np.ones(sets.nnz, np.int32)
    return sets
