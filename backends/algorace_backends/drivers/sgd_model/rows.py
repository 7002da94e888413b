"""Rows as the logistic kernels take them: in blocks, and hashed if the parameters ask for it."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.arrays import FLOATS, as_read_only
from algorace_backends.drivers.sparse import validate_sparse
from algorace_problems.sgd_model.hashing import compute_user_salts, get_shared_salt
from algorace_problems.sgd_model.params import LogisticParams

BLOCK_ROWS = 2**15
HASHED_BLOCK_VALUES = 2**16
"""So that a hashed block is still in the cache when it is used."""
Array = NDArray[Any]
_NONE = as_read_only(np.empty(0, np.int32))


class Block(NamedTuple):
    """Row i is values[starts[i]:starts[i + 1]]. Dense rows have neither `starts` nor `columns`."""

    starts: Array
    columns: Array
    values: Array


class Hashing(NamedTuple):
    user_salts: NDArray[np.uint64]
    salt: np.uint64
    unhashed: int
    buckets: int


class Hasher(Protocol):
    def hash_rows(
        self, starts: Array, columns: Array, values: Array, hashing: Hashing, out: Block, /
    ) -> None:
        """Write the rows as `hashing.hashed` defines them. A row may repeat a column."""


def _get_csr_arrays(matrix: Any) -> tuple[Array, Array, Array]:
    starts, columns, values = matrix.indptr, matrix.indices, matrix.data
    index = np.int32 if starts.dtype == columns.dtype == np.int32 else np.int64
    starts, columns = np.ascontiguousarray(starts, index), np.ascontiguousarray(columns, index)
    return as_read_only(starts), as_read_only(columns), values


class Rows:
    def __init__(self, hasher: Hasher, params: LogisticParams, features: Any, users: Any) -> None:
        validate_sparse(features, "X")
        self._sparse = hasattr(features, "tocsr")
        matrix: Any = features.tocsr() if self._sparse else np.asarray(features)
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise ValueError(
                f"X must be a matrix of real numbers, not {matrix.dtype} of shape {matrix.shape}"
            )
        self.count, self.width = matrix.shape
        *index_arrays, values = (
            _get_csr_arrays(matrix) if self._sparse else (_NONE, _NONE, matrix.ravel())
        )
        dtype = values.dtype if values.dtype in FLOATS else np.float64
        self._all = Block(
            index_arrays[0], index_arrays[1], as_read_only(np.ascontiguousarray(values, dtype))
        )
        self.values_in_row = len(values) // max(1, self.count) + 1
        self._hasher, self._params = hasher, params
        if params.buckets:
            salts = compute_user_salts(params, users, self.count), get_shared_salt(params)
            self._hashing = Hashing(*salts, params.unhashed, params.buckets)

    def blocks(self, part: slice) -> Iterator[tuple[slice, Block]]:
        starts, columns, values = self._all
        hashed = self._params.buckets
        size = HASHED_BLOCK_VALUES // self.values_in_row + 1 if hashed else BLOCK_ROWS
        for first in range(part.start, part.stop, size):
            rows = slice(first, min(first + size, part.stop))
            if self._sparse:
                block = Block(starts[first : rows.stop + 1], columns, values)
            else:
                block = Block(starts, columns, values[first * self.width : rows.stop * self.width])
            yield rows, self._hash_block(block, rows) if hashed else block

    def _hash_block(self, block: Block, rows: slice) -> Block:
        starts, columns, values = block
        if not self._sparse:
            count = rows.stop - rows.start
            starts = as_read_only(np.arange(count + 1) * self.width)
            columns = as_read_only(np.tile(np.arange(self.width), count))
        capacity = (1 + self._params.personalise) * int(starts[-1] - starts[0])
        out = Block(
            np.empty_like(starts),
            np.empty(capacity, starts.dtype),
            np.empty(capacity, values.dtype),
        )
        hashing = Hashing(self._hashing.user_salts[rows], *self._hashing[1:])
        self._hasher.hash_rows(starts, columns, values, hashing, out)
        used = out.starts[-1]
        return Block(*map(as_read_only, (out.starts, out.columns[:used], out.values[:used])))

    def check_finite(self) -> None:
        """Raise ValueError for a non-finite value. Kernels only signal one, to save a pass."""
        starts, _, values = self._all
        non_finite = ~np.isfinite(values)
        if non_finite.any():
            at = non_finite.argmax()
            row = starts.searchsorted(at, "right") - 1 if self._sparse else at // self.width
            raise ValueError(f"X: row {row} has a value that is not a finite number")
