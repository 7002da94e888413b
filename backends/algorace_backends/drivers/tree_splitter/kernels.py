"""What the tree kernels are given, and what they do.

A *tag* is a row's number, shifted left by `Rule.bits`, with its class in those bits. An *entry* is
a 32-bit key that sorts as the row's value does, above its tag. A node owns the same span of the
tags and of each column's entries. Nodes are numbered level by level, so a *level* is a range.

A split's gain is its *score* less that of the unsplit node. Scores come from integers, so
every backend computes the same bits. With a side's *purity* P and its size n, that side adds:

    gini     P / n, where P sums the squared class counts
    entropy  P - terms[n], where P sums terms[count], and terms[x] is x log x in fixed point
    error    P, the greatest class count
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

GINI, ENTROPY, ERROR = range(3)
SCORE, FEATURE, LOW, HIGH, MISSING_LEFT, UNSPLIT = FIELDS = range(6)
"""A node's best split. LOW is the greatest value on its left, and HIGH the least on its right.

Until there is one, FEATURE is -1 and SCORE is the score to beat: infinity if none is allowed.
"""
MISSING_KEY = 2**32 - 1
GROUP = 4
"""Binned columns lie side by side in groups, so that one cache miss serves several."""
CELLS_PER_ROW = 4
"""A histogram is faster while it has at most this many counters for each row."""

Floats = NDArray[Any]
Integers = NDArray[np.int64]
Tags = NDArray[np.uint32]
Bytes = NDArray[np.uint8]
Splits = NDArray[np.float64]


class Rule(NamedTuple):
    criterion: int
    min_samples_leaf: int
    """The fewest rows on either side."""
    bits: int
    terms: Integers
    min_gain: float
    rounding: float
    """A split must gain over `min_gain`, less this for each row. Both are in units of score."""


class Flags(NamedTuple):
    """Columns of zeros and ones. Adding a node's rows as vectors counts all of them at once."""

    features: Integers
    ones: Bytes
    first: int
    """The feature that the first column of `ones` stands for. The others follow it."""


class Bins(NamedTuple):
    """Columns of a byte a value. A node counts its classes in every bin."""

    features: Integers
    codes: Bytes
    """By group, row and position in the group. A missing value's code is its column's size."""
    sizes: Integers
    bottoms: NDArray[np.float64]
    """Each bin's minimum, and then one NaN."""
    tops: NDArray[np.float64]


class Sorted(NamedTuple):
    """Columns that are sorted once, and stay sorted within every node."""

    features: Integers
    entries: NDArray[np.uint64]


class Table(NamedTuple):
    rows: Floats
    flags: Flags
    bins: Bins
    sorted: Sorted


class TreeBuilderState(NamedTuple):
    """A tree as it grows. The last three arrays have a row for each node, and spare capacity."""

    tags: Tags
    sides: Bytes
    """For each row, whether it last went left."""
    scores: NDArray[np.float64]
    """Each feature's best score. Where this is empty, only a node's best is computed."""
    spans: Integers
    counts: Integers
    splits: Splits


Work = tuple[Rule, Table, TreeBuilderState]


def allocate_scratch(work: Work) -> tuple[Integers, Integers, Tags, Integers]:
    """For one thread of a compiled backend: zeros for a side's counts, and then buffers for a
    level's purities, for a node's counters, and for its entries twice over.
    """
    rule, table, tree = work
    count, (nodes, classes) = len(tree.tags), tree.counts.shape
    cells = min(table.bins.tops.shape[1] << rule.bits, CELLS_PER_ROW * count)
    counters = np.empty(max(GROUP * cells, (1 + classes) * table.flags.ones.shape[1]), np.uint32)
    buffer = np.empty(max(count, cells), np.int64)
    return np.zeros(classes, np.int64), np.empty(nodes, np.int64), counters, buffer


class Kernels(Protocol):
    def gather(self, rows: Floats, features: Integers, columns: Floats) -> None:
        """Copy each feature to a row of `columns`, with negative zeros made positive."""

    def fill_bins(
        self, columns: Floats, ordered: Floats, max_bins: int, exact: bool, bins: Bins, first: int
    ) -> None:
        """Bin columns as `bin_bounds` does, from position `first` on. `ordered` has them sorted.

        With `exact`, a column whose values would share bins gets a size of 0, and no codes.
        """

    def search(
        self, work: Work, first: int, last: int, part: int, parts: int, found: Splits
    ) -> None:
        """Move entries to their sides, and write the best split of each node of a level.

        Each pair of a column and a node falls to one of `parts`. Ties go to the first feature,
        then to missing values on the right, and then to the lowest threshold.
        """

    def branch(self, work: Work, first: int, last: int, child: int) -> int:
        """Partition the tags of nodes that have a split, in order. Their children are numbered from
        `child`, and the number after theirs is returned."""

    def grow(self, work: Work, first: int, last: int, levels: int) -> tuple[int, int, int]:
        """Search and branch from this level on, while there is capacity for two children a node.

        Returns the level that it reached, and how many of `levels` are left.
        """

    def find_leaves(
        self, rows: Floats, thresholds: Floats, steps: NDArray[np.uint32], out: Tags
    ) -> None:
        """Write each row's leaf. A step is a feature, the left child, and 1 if NaN goes right.

        The right child follows the left. A leaf is its own left child, with an infinite threshold.
        """
