"""Growing a tree a level at a time, so that its depth costs no stack."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_backends.drivers.tree_splitter.kernels import (
    ENTROPY,
    ERROR,
    FEATURE,
    FIELDS,
    GINI,
    HIGH,
    LOW,
    MISSING_LEFT,
    SCORE,
    UNSPLIT,
    Integers,
    Kernels,
    Rule,
    Table,
    TreeBuilderState,
    Work,
)
from algorace_problems.tree_splitter.nodes import LEAF, Nodes, compute_thresholds
from algorace_problems.tree_splitter.params import SplitParams

CRITERIA = {"gini": GINI, "entropy": ENTROPY, "error": ERROR}
GRAIN_CELLS = 250_000
GRAIN_ROWS = 40_000
FLAGS_PER_CELL = 16
FIRST_COUNTS = 2**16
"""A tree starts with capacity for this many class counts, and grows as needed."""
ROUNDING = 1e-12
"""Of a gain, for each row. A gain that equals `min_gain` must not miss it by its last bit."""


def _make_rule(params: SplitParams, min_gain: float, count: int, bits: int) -> tuple[Rule, float]:
    """Also returns the gain that one unit of score stands for."""
    unit, terms = 1.0, np.zeros(1, np.int64)
    if params.criterion == "entropy":
        unit, sizes = 2.0 ** (count.bit_length() - 57), np.arange(count + 1.0)
        terms = np.rint(sizes * np.log2(np.maximum(sizes, 1)) / unit).astype(np.int64)
    margins = min_gain / unit or -np.inf, ROUNDING / unit
    return Rule(CRITERIA[params.criterion], params.min_samples_leaf, bits, terms, *margins), unit


class TreeBuilder:
    """One tree's rows, and the nodes that they have formed so far."""

    def __init__(
        self, kernels: Kernels, params: SplitParams, min_gain: float, labels: Integers, classes: int
    ) -> None:
        self._kernels, self._threads = kernels, params.threads
        count, bits = len(labels), (classes - 1).bit_length()
        if count << bits > 2**32:
            raise ValueError(f"{classes:,} classes allow {2**32 >> bits:,} rows, not {count:,}")
        self.tags = np.arange(count, dtype=np.uint32) << bits | labels.astype(np.uint32)
        self._rule, self._unit = _make_rule(params, min_gain, count, bits)
        self._tree = TreeBuilderState(
            self.tags,
            sides=np.empty(count, np.uint8),
            scores=np.empty(0),
            spans=np.array([[0, count]]),
            counts=np.bincount(labels, minlength=classes)[None],
            splits=np.full((1, len(FIELDS)), -1.0),
        )
        self._first, self._last = 0, 1
        """The deepest level."""

    def _reserve_nodes(self) -> None:
        tree, needed = self._tree, 3 * self._last - 2 * self._first
        if needed > len(tree.spans):
            capacity = max(
                2 * needed, min(2 * len(self.tags), FIRST_COUNTS // tree.counts.shape[1])
            )
            larger = [np.empty((capacity, array.shape[1]), array.dtype) for array in tree[3:]]
            for new, array in zip(larger, tree[3:], strict=True):
                new[: self._last] = array[: self._last]
            self._tree = TreeBuilderState(*tree[:3], *larger)

    def _count_partitions(self, table: Table) -> int:
        """How many threads the deepest level has work for. No later level has more."""
        if self._threads == 1:
            return 1
        spans = self._tree.spans[self._first : self._last]
        width = len(table.bins.features) / 2 + len(table.sorted.features)
        cells = (spans[:, 1] - spans[:, 0]).sum() * (
            width + table.flags.ones.shape[1] / FLAGS_PER_CELL
        )
        return min(self._threads, int(cells // GRAIN_CELLS))

    def _search_parallel(self, work: Work, parts: int) -> None:
        level = self._first, self._last
        found = np.empty((parts, self._last - self._first, len(FIELDS)))
        run_parallel(
            lambda at: self._kernels.search(work, *level, at, parts, found[at]), range(parts)
        )
        best = found[0]
        for other in found[1:]:
            lead, tie = other[:, SCORE] > best[:, SCORE], other[:, SCORE] == best[:, SCORE]
            better = lead | (tie & (other[:, FEATURE] < best[:, FEATURE]))
            np.copyto(best, other, where=better[:, None])
        self._tree.splits[slice(*level)] = best

    def _branch_parallel(self, work: Work) -> None:
        first, last = self._first, self._last
        spans, is_split = self._tree.spans[first:last], self._tree.splits[first:last, FEATURE] >= 0
        sizes = (spans[:, 1] - spans[:, 0]) * is_split
        starts = [part.start for part in split_range(int(sizes.sum()), self._threads, GRAIN_ROWS)]
        cuts = [*(sizes.cumsum() - sizes // 2).searchsorted(starts).tolist(), len(sizes)]
        partitions = [
            (first + a, first + b, last + 2 * int(is_split[:a].sum())) for a, b in pairwise(cuts)
        ]
        ends = run_parallel(lambda partition: self._kernels.branch(work, *partition), partitions)
        self._first, self._last = last, ends[-1]

    def grow(self, table: Table, levels: int) -> None:
        while levels and self._first < self._last:
            self._reserve_nodes()
            work = self._rule, table, self._tree
            if (parts := self._count_partitions(table)) > 1:
                self._search_parallel(work, parts)
                self._branch_parallel(work)
                levels -= 1
            else:
                reached = self._kernels.grow(work, self._first, self._last, levels)
                self._first, self._last, levels = reached

    def split_root(self, table: Table) -> NDArray[np.float64]:
        """Returns each feature's best gain, which is zero where it has no split."""
        scores = np.full(table.rows.shape[1], -np.inf)
        self._tree = self._tree._replace(scores=scores)
        self.grow(table, 1)
        return np.maximum(scores - self._tree.splits[0, UNSPLIT], 0) * self._unit

    def finish(self) -> tuple[Nodes, Integers]:
        """The nodes, level by level, and each one's count of every class."""
        count = self._last
        feature = self._tree.splits[:count, FEATURE].astype(np.int64)
        inner = (feature >= 0).nonzero()[0]
        splits = self._tree.splits.take(inner, axis=0)
        left, right = np.full((2, count), LEAF)
        left[inner], right[inner] = np.arange(1, count, 2), np.arange(2, count, 2)
        threshold, missing_left = np.full(count, np.nan), np.zeros(count, bool)
        threshold[inner] = compute_thresholds(splits[:, LOW], splits[:, HIGH])
        missing_left[inner] = splits[:, MISSING_LEFT]
        return Nodes(feature, threshold, missing_left, left, right), self._tree.counts[
            :count
        ].copy()
