"""The compiled backends' space: each vector beside a copy of it that is rounded to 8 bits.

Codes take a quarter of the memory of float32, and an instruction covers four times as many. Each
keeps its `error`, the distance from its vector. By the triangle inequality two vectors are no
nearer than their codes less both errors, so most points are ruled out by their codes alone, with
certainty. The rest are measured in float64. A poor grid therefore costs time, never correctness.

The distance between two codes is their L1 distance, or their squared L2 distance. Either way it is

    leads[a] + terms[b] - 2 * overlap(a, b)

where the overlap sums min(a, b) for L1, and a * (b - 128) for L2: the processor's dot product
takes one unsigned byte and one signed.

A value off the grid is clipped. A linear scan, which needs only bounds, folds it instead, by
reflection at the grid's ends: that increases no distance, and adds nothing to the error. The
fold of a level is its low eight bits, inverted if the ninth is set.

The module `scaled` defines a second kind of code, for linear scans only.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.ann_index.grid import Grid, choose_grid
from algorace_backends.drivers.ann_index.index import are_valid_rows, raise_invalid_rows, to_float64
from algorace_backends.drivers.arrays import CACHE_LINE, aligned_zeros, as_read_only, round_up
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_problems.ann_index.params import IndexParams
from algorace_problems.ann_index.validation import SAMPLE_SIZE, sample_rows_evenly

BLOCK = 32
"""Points in a block. A block holds four dimensions of each of its points, then the next four."""
WORD = 4
NOISE_STEPS = 12
"""Rounding moves an L2 distance by about 0.4 steps, and an L1 by that times the root of d."""
LANES = 8
"""The grid is padded with zeros to a multiple of this, so that encoding has no odd end."""
FOLD_ROUNDING = 2.0**-43
"""Error for each step from the origin. It covers float64's rounding, and is the whole grid from
2**51 steps on, where a level's low bits are lost."""
STAGE_VALUES = 1024
"""Rows are encoded in groups of about this size, which stay in the L1 cache."""
PREFETCH_DISTANCE = 4
"""Codes that a graph search fetches ahead of the one that it measures."""
GRAIN_VALUES = 500_000
CHUNK_VALUES = 2**16
"""This many are checked and encoded while their copy is still in the L2 cache."""
_EMPTY_U8, _EMPTY_F32, _EMPTY_F64 = (np.empty((0, 1), kind) for kind in ("u1", "f4", "f8"))
_IN_PLACE = as_read_only(_EMPTY_U8)


class QuantizedVectors(NamedTuple):
    """The vectors are in one of the first three, and the other two are empty."""

    rows_u8: NDArray[np.uint8]
    rows_f32: NDArray[np.float32]
    rows_f64: NDArray[np.float64]
    scales: NDArray[np.float64]
    """What each row is multiplied by."""
    codes: NDArray[np.uint8]
    leads: NDArray[np.int32]
    terms: NDArray[np.int32]
    errors: NDArray[np.float32]
    """In steps of the grid, rounded up."""
    sizes: NDArray[np.float32]
    """For scaled codes two rows, in steps of the grid: each vector's step and norm. Else empty."""
    grid: NDArray[np.float64]
    """Two rows: each dimension's origin, and its steps in a unit."""
    dimensions: int
    step: float
    noise_radius: float
    """The distance, in steps, below which rounding shuffles the order of neighbours."""
    l1: bool
    unit: bool
    """Whether the metric is cosine."""
    folded: bool


Encode = Callable[[QuantizedVectors, NDArray[np.uint8], int, int, int], bool]
"""Takes the vectors' bytes, or none if they are in place; a range of rows that starts a block; and
the rows in a block. Fills in all that those rows have, and returns whether they are valid."""


def _make_grid(rows: NDArray[Any], params: IndexParams, folded: bool, center: Grid | None) -> Grid:
    dimensions = rows.shape[1]
    grid, step = np.zeros((2, round_up(dimensions, LANES))), 1.0
    if center:
        grid[0, :dimensions], step = center
    elif rows.itemsize > 1 or params.metric == "cosine":
        sample = sample_rows_evenly(rows, SAMPLE_SIZE // 4 if folded else SAMPLE_SIZE)
        if not are_valid_rows(sample, params.metric):
            raise_invalid_rows(rows, "points", params.metric)
        if params.metric == "cosine":
            sample = to_float64(sample, "cosine")
        grid[0, :dimensions], step = choose_grid(sample, folded=folded)
    grid[1, :dimensions] = 1 / step
    return grid, step


class QuantizedSpace:
    def __init__(
        self,
        encode: Encode,
        rows: NDArray[Any],
        params: IndexParams,
        *,
        scanned: bool = False,
        center: Grid | None = None,
    ) -> None:
        """`scanned` selects blocks, with scaled codes if there is a `center`, or else folded."""
        self._encode, self._metric, self._is_scaled = encode, params.metric, center is not None
        count, dimensions = rows.shape
        self._width = round_up(dimensions, WORD if scanned else CACHE_LINE)
        grid, step = _make_grid(rows, params, scanned, center)
        l1, unit = self._metric == "l1", self._metric == "cosine"
        noise_radius = NOISE_STEPS * (dimensions**0.5 if l1 else 1.0)
        self._settings = grid, dimensions, float(step), noise_radius, l1, unit, scanned
        copy = np.empty(rows.shape, rows.dtype)
        codes = aligned_zeros((round_up(count, BLOCK), self._width), np.uint8)
        self.points = points = self._allocate_coded(copy, codes)
        source, block = as_read_only(rows.view(np.uint8)), BLOCK if scanned else 1

        def encode_blocks(blocks: slice) -> bool:
            start, stop = blocks.start * BLOCK, min(blocks.stop * BLOCK, count)
            return encode(points, source, start, stop, block)

        parts = split_range(
            len(codes) // BLOCK, params.threads, GRAIN_VALUES // (BLOCK * dimensions) + 1
        )
        if not all(run_parallel(encode_blocks, parts)):
            raise_invalid_rows(rows, "points", self._metric)

    def _allocate_coded(self, rows: NDArray[Any], codes: NDArray[np.uint8]) -> QuantizedVectors:
        capacity, size = len(codes), rows.itemsize
        return QuantizedVectors(
            rows if size == 1 else _EMPTY_U8,
            rows if size == 4 else _EMPTY_F32,
            rows if size == 8 else _EMPTY_F64,
            np.empty(len(rows)),
            codes,
            np.zeros(capacity, np.int32),
            np.zeros(capacity, np.int32),
            np.zeros(capacity, np.float32),
            np.zeros((2, capacity), np.float32) if self._is_scaled else _EMPTY_F32,
            *self._settings,
        )

    def convert_queries(self, queries: NDArray[Any]) -> QuantizedVectors:
        """Queries are always `rows_f64`, already scaled."""
        codes = np.zeros((len(queries), self._width), np.uint8)
        converted = self._allocate_coded(to_float64(queries, self._metric), codes)._replace(
            unit=False
        )
        self._encode(converted, _IN_PLACE, 0, len(queries), 1)
        return converted
