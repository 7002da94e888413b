"""Scaled codes: for L2 scans, a vector less a center is rounded with a step of its own.

With x and q for two such vectors, a and b for their levels, and e for a rounding error's norm,

    x.q <= step_x * step_q * a.b + |x| * e_q + e_x * (|q| + e_q)

A point's *score* is that bound less |x|^2 / 2, so the point can be nearer than D only if its score
is above (|q|^2 - D^2) / 2. Its *minimum score* has the error terms subtracted instead. Unlike a
grid's, the error shrinks with the norm, which suits data of many scales. It is too large where
neighbors are much nearer to each other than to the center.

Levels are small enough for `partial_dot_u8_i8`, which without VNNI is twice as fast as an exact dot
product of bytes. A point's code is its level plus `MAX_LEVEL`. That offset wraps around in int16,
and each query has initial sums that cancel it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.ann_index.grid import MIN_STEP, Floats, Grid, choose_grid
from algorace_backends.drivers.ann_index.index import are_valid_rows, to_float64
from algorace_problems.ann_index.params import Metric
from algorace_problems.ann_index.validation import sample_rows_evenly

MAX_LEVEL = 90
"""Two products of a code and a level are at most 2 * 180 * 90, which fits int16."""
CHUNK_WORDS = 16
"""Words whose products are summed in int16, separately for each half of a word."""
MAX_HALF_NORM = 178
"""Of the 32 levels in half a chunk. Rounding adds at most 2.9, and 181**2 fits int16."""
MIN_SCALED_NORM, MAX_SCALED_NORM = 1e-15, 1e15
"""Outside these a vector's levels are zero, and its error is `MIN_SCALED_NORM` or infinite."""
UNDERFLOW = 2 * MIN_SCALED_NORM**2
ROUNDING = 1e-5
"""Covers the relative errors of the float32 operations in a code and in a score."""
HALF = (1 - ROUNDING) / 2
"""Halves a squared norm, and rounds it down."""
MIN_DIMENSIONS, MIN_VALUES = 32, 2**19
SAMPLE_ROWS, PROBES = 256, 16
SCAN_COST, CANDIDATE_COST = 0.6, 16
"""The time to scan a scaled code, and to measure a point, relative to scanning a grid's code."""
UNIFORM_ERROR = 12**-0.5
"""The root mean square of a rounding error, in steps."""


def _estimate_errors(centered: Floats, norms: Floats) -> Floats:
    width = centered.shape[1]
    half_norms = norms * min(1, 2 * CHUNK_WORDS / width) ** 0.5
    steps = np.maximum(np.abs(centered).max(axis=1) / MAX_LEVEL, half_norms / MAX_HALF_NORM)
    return np.asarray(steps * UNIFORM_ERROR * width**0.5)


def choose_center(rows: NDArray[Any], metric: Metric) -> Grid | None:
    """Return the center and the unit of length, or None if a grid's scan would be faster.

    That is estimated from the candidates that each kind of code leaves in a sample.
    """
    if metric == "l1" or rows.shape[1] < MIN_DIMENSIONS or rows.size < MIN_VALUES:
        return None
    sample = sample_rows_evenly(rows, SAMPLE_ROWS)
    if len(sample) < SAMPLE_ROWS or not are_valid_rows(sample, metric):
        return None
    sample = to_float64(sample, metric)
    center = np.sort(sample[: SAMPLE_ROWS // 4], axis=0)[SAMPLE_ROWS // 8]
    centered = sample - center
    squares = np.vecdot(centered, centered)
    norms = np.sqrt(squares)
    unit = float(np.sort(norms)[SAMPLE_ROWS // 2])
    if unit < MIN_STEP:
        return None
    # Not a matrix product, which would wake the threads of BLAS.
    products = np.vecdot(centered[:PROBES, None], centered[PROBES:])
    distances = np.maximum(squares[:PROBES, None] + squares[PROBES:] - 2 * products, 0)
    nearest, errors = distances.min(axis=1, keepdims=True), _estimate_errors(centered, norms)
    margins = norms[:PROBES, None] * errors[PROBES:] + errors[:PROBES, None] * norms[PROBES:]
    cost = SCAN_COST + CANDIDATE_COST * np.mean(distances <= nearest + 2 * margins)
    if cost > 1:
        step = choose_grid(sample[: SAMPLE_ROWS // 2], folded=True)[1]
        # A step of 1 is the grid of bytes, which rounds none of them.
        margin = 0 if step == 1 else 2 * step * UNIFORM_ERROR * rows.shape[1] ** 0.5
        if cost > 1 + CANDIDATE_COST * np.mean(np.sqrt(distances) <= np.sqrt(nearest) + margin):
            return None
    return center, unit
