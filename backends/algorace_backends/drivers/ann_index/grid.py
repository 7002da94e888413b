"""Choosing the grid that vectors are rounded to: an origin for each dimension, and one step."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Grid = tuple[Floats, float]

MIN_STEP = 1e-150
PROBES = 7
STEPS_PER_AXIS, MAX_STEPS = 5, 56
"""Steps to a near row along the axis where it differs most. Folding lays far points over near ones
unless they can differ along many axes, so the fewer those are, the fewer steps."""
MIN_FOLDING_GAIN = 4
"""A folded grid must be this many times finer than one that covers the data."""


def _find_byte_grid(sample: Floats) -> Grid | None:
    """The grid that rounds nothing, if the values are signed or unsigned bytes."""
    if sample[0, 0].is_integer() and (sample == np.rint(sample)).all():
        for origin in (0.0, -128.0):
            if origin <= sample.min() and sample.max() <= origin + 255:
                return np.full(sample.shape[1], origin), 1.0
    return None


def _compute_extent(sample: Floats) -> tuple[Floats, Floats]:
    # A few outlier rows must not make the grid coarse for all the others: some group has none.
    count = len(sample) // 128 + 1
    groups = sample[: len(sample) // count * count].reshape(-1, count, sample.shape[1])
    lows, highs = groups.min(axis=0), groups.max(axis=0)
    low, high = lows.min(axis=0), highs.max(axis=0)
    inner_low, inner_high = lows.max(axis=0), highs.min(axis=0)
    if (margin := (inner_high - inner_low).max() / 2) > 0:
        low, high = np.maximum(low, inner_low - margin), np.minimum(high, inner_high + margin)
    return low, high


def _compute_fine_step(centred: Floats) -> float:
    """The step that suits a typical row and its second neighbour. It may be 0."""
    probes = centred[:PROBES]
    # Not a matrix product, which would wake the threads of BLAS.
    distances = np.vecdot(centred, centred) - 2 * np.vecdot(probes[:, None], centred)
    offsets = np.square(centred[distances.argsort()[:, min(2, len(centred) - 1)]] - probes)
    steps = sorted(
        peak and peak**0.5 / min(STEPS_PER_AXIS * total / peak, MAX_STEPS)
        for peak, total in zip(offsets.max(1).tolist(), offsets.sum(1).tolist(), strict=True)
    )
    return float(steps[len(steps) // 2])


def choose_grid(sample: Floats, *, folded: bool) -> Grid:
    """A folded grid need not cover the data, so it can be as fine as tight clusters need."""
    if grid := _find_byte_grid(sample):
        return grid
    low, high = _compute_extent(sample)
    sides = high - low
    step = max(float(sides.max()) * 1.1 / 255, MIN_STEP)
    if folded and MIN_STEP < (fine := _compute_fine_step(sample - low)) < step / MIN_FOLDING_GAIN:
        step = fine
    # Centred, with each minimum on the grid: in sparse data that is most values.
    return low - np.rint(127.5 - sides / (2 * step)) * step, step
