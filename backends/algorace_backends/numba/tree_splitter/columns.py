"""Copying columns out of rows, and putting their values in bins."""

from typing import Any

import numpy as np
from numpy import uint32, uint64

from algorace_backends.numba.jit import helper, kernel
from algorace_backends.numba.tree_splitter.sweeps import as_int64

GROUP = 4
BINS = 256
BLOCK = 256


@kernel(_nrt=False)
def gather(rows: Any, features: Any, columns: Any) -> None:
    for start in range(0, len(rows), BLOCK):
        block = rows[start : start + BLOCK]
        for position in range(len(features)):
            feature, column = uint64(features[position]), columns[position][start:]
            for i in range(len(block)):
                column[i] = block[i, feature] + np.float32(0)


@helper()
def _encode(values: Any, tops: Any, size: int, codes: Any, position: int, found: Any) -> None:
    """A binary search for many values in step."""
    for start in range(0, len(values), BLOCK):
        block, step = values[start : start + BLOCK], 1
        for i in range(len(block)):
            found[i] = 0
        if size <= 32:
            for b in range(size - 1):
                top = tops[b]
                for i in range(len(block)):
                    found[i] += top < block[i]
        else:
            while 2 * step < size:
                step *= 2
            while step:
                for i in range(len(block)):
                    found[i] += step * (tops[uint32(found[i] + step - 1)] < block[i])
                step //= 2
        for i in range(len(block)):
            codes[uint64(start + i), uint64(position)] = found[i] if block[i] == block[i] else size


@helper()
def _compute_bin_bounds(ordered: Any, max_bins: int, exact: bool, bottoms: Any, tops: Any) -> int:
    """Write each bin's ends, and return the number of bins."""
    present = distinct = as_int64(ordered[0] == ordered[0])
    for i in range(len(ordered) - 1):
        present += ordered[i + 1] == ordered[i + 1]
        distinct += ordered[i + 1] > ordered[i]
    available_bins, size, start, quantile = max_bins - (present < len(ordered)), 0, 0, 1
    while start < present and not (exact and distinct > available_bins):
        stop = start + 1
        while distinct > available_bins and quantile * present < stop * available_bins:
            quantile += 1
        if distinct > available_bins:
            stop = quantile * present // available_bins
        while stop < present and ordered[stop] == ordered[stop - 1]:
            stop += 1
        bottoms[size], tops[size] = ordered[start], ordered[stop - 1]
        size, start = size + 1, stop
    bottoms[size] = np.nan
    return size


@kernel(_nrt=False)
def _fill_bins(
    columns: Any, ordered: Any, max_bins: int, exact: bool, bins: Any, first: int, scratch: Any
) -> None:
    (_, codes, sizes, bottoms, tops), (padded, found) = bins, scratch
    for at in range(len(columns)):
        position = first + at
        sizes[position] = size = _compute_bin_bounds(
            ordered[at], max_bins, exact, bottoms[position], tops[position]
        )
        for b in range(BINS):
            padded[b] = tops[position, b] if b < size else np.inf
        if size:
            _encode(columns[at], padded, size, codes[position // GROUP], position % GROUP, found)


def fill_bins(
    columns: Any, ordered: Any, max_bins: int, exact: bool, bins: Any, first: int
) -> None:
    scratch = np.empty(BINS, columns.dtype), np.empty(BLOCK, uint32)
    _fill_bins(columns, ordered, max_bins, exact, tuple(bins), first, scratch)
