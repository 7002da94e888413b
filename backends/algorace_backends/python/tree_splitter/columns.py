"""Copying columns out of rows, and putting their values in bins."""

from bisect import bisect_left
from math import isnan, nan

from algorace_backends.drivers.tree_splitter.kernels import GROUP, Bins, Floats, Integers
from algorace_problems.tree_splitter.bins import compute_bin_bounds


def gather(rows: Floats, features: Integers, columns: Floats) -> None:
    for feature, column in zip(features, columns, strict=True):
        column[:] = rows[:, feature] + 0


def fill_bins(
    columns: Floats, ordered: Floats, max_bins: int, exact: bool, bins: Bins, first: int
) -> None:
    for position, (column, values) in enumerate(zip(columns, ordered, strict=True), first):
        bottoms, tops = (ends.tolist() for ends in compute_bin_bounds(values, max_bins))
        if exact and bottoms != tops:
            bottoms = tops = []
        bins.sizes[position] = size = len(tops)
        bins.bottoms[position, : size + 1], bins.tops[position, :size] = [*bottoms, nan], tops
        codes = [size if isnan(value) else bisect_left(tops, value) for value in column.tolist()]
        bins.codes[position // GROUP, :, position % GROUP] = codes
