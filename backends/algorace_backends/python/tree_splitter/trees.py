"""Sending rows to their leaves."""

from math import isnan

from algorace_backends.drivers.tree_splitter.kernels import Floats, Tags
from algorace_backends.python.tree_splitter.columns import fill_bins, gather
from algorace_backends.python.tree_splitter.growth import branch, grow
from algorace_backends.python.tree_splitter.search import search

__all__ = ["branch", "fill_bins", "find_leaves", "gather", "grow", "search"]


def find_leaves(rows: Floats, thresholds: Floats, steps: Tags, out: Tags) -> None:
    limits, moves = thresholds.tolist(), steps.tolist()
    for position, row in enumerate(rows):
        node = 0
        while moves[node][1] != node:
            feature, left, missing_right, _ = moves[node]
            value = row.item(feature)
            node = left + (missing_right if isnan(value) else value > limits[node])
        out[position] = node
