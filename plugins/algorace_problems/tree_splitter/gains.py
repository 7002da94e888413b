"""The gain of every split of a set of rows, computed independently of any backend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from algorace_problems.tree_splitter.params import Criterion, SplitParams

RowIndices = NDArray[np.intp]
Ranks = NDArray[np.int32]
"""A row for each feature, of integers that order its values. `MISSING` represents NaN."""

MISSING = 2**31 - 1
GAIN_TOLERANCE = 2.0**-22
"""Gains tie if they differ by at most this times the node's row count: float32's resolution."""
MAX_TIES = 512
BLOCK_CELLS = 2**15


def compute_ranks(X: NDArray[Any]) -> Ranks:
    ranks = np.empty(X.shape[::-1], np.int32)
    for feature, column in enumerate(X.T):
        ranks[feature] = np.unique(column, return_inverse=True)[1]
    ranks[np.isnan(X.T)] = MISSING
    return ranks


def compute_bin_indices(X: NDArray[Any], edges: Sequence[NDArray[Any]]) -> Ranks:
    ranks = np.empty(X.shape[::-1], np.int32)
    for feature, thresholds in enumerate(edges):
        ranks[feature] = thresholds.searchsorted(X[:, feature])
    ranks[np.isnan(X.T)] = MISSING
    return ranks


def _x_log_x(counts: Any) -> NDArray[np.float64]:
    return counts * np.log2(np.maximum(counts, 1))


def compute_impurity(criterion: Criterion, labels: NDArray[Any]) -> float:
    """Return the impurity of `labels`, multiplied by their count."""
    counts, size = np.bincount(labels).astype(float), len(labels)
    if criterion == "gini":
        return size - float(counts @ counts) / max(1, size)
    if criterion == "entropy":
        return float(_x_log_x(size) - _x_log_x(counts).sum())
    return size - float(counts.max(initial=0))


def compute_gain(criterion: Criterion, labels: NDArray[Any], left: NDArray[np.bool_]) -> float:
    child_impurity = compute_impurity(criterion, labels[left]) + compute_impurity(
        criterion, labels[~left]
    )
    return compute_impurity(criterion, labels) - child_impurity


def _count_occurrences(labels: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]:
    """Return, for each label in each row, the running count of its class, itself included."""
    positions = np.arange(1, labels.shape[1] + 1)
    if len(counts) == 2:
        ones = labels.cumsum(axis=1, dtype=np.int64)
        return positions - ones + labels * (2 * ones - positions)
    nth = positions - np.repeat(counts.cumsum() - counts, counts)
    occurrences = np.empty(labels.shape, np.int64)
    np.put_along_axis(occurrences, labels.argsort(axis=1, kind="stable"), nth, axis=1)
    return occurrences


def _compute_prefix_impurities(criterion: Criterion, occurrences: NDArray[Any]) -> NDArray[Any]:
    sizes = np.arange(1.0, occurrences.shape[1] + 1)
    if criterion == "gini":
        # The sum of squared counts grows by 2c - 1 when a count reaches c.
        return sizes + 1 - occurrences.cumsum(axis=1) * (2 / sizes)
    if criterion == "entropy":
        growth = np.diff(_x_log_x(sizes), prepend=0)
        return _x_log_x(sizes) - growth[occurrences - 1].cumsum(axis=1)
    return sizes - np.maximum.accumulate(occurrences, axis=1)


@dataclass(frozen=True)
class BestSplits:
    best: float
    """The greatest gain. It is -inf if no split is allowed."""
    ties: NDArray[np.int64] | None
    """An ordering and its greatest rank on the left, for each best split. None if too many."""


class SplitEvaluator:
    """A feature with missing values has two orderings: with those last, and with those first."""

    def __init__(self, ranks: Ranks, y: NDArray[np.int64], params: SplitParams) -> None:
        features_with_missing = np.flatnonzero((ranks == MISSING).any(axis=1))
        missing_first = np.where(
            ranks[features_with_missing] == MISSING, -1, ranks[features_with_missing]
        )
        self.orderings = np.concatenate([ranks, missing_first])
        self.features = np.concatenate([np.arange(len(ranks)), features_with_missing])
        self._y, self._criterion, self._min_samples_leaf = (
            y,
            params.criterion,
            params.min_samples_leaf,
        )
        self._best_splits_cache: dict[int, BestSplits] = {}
        self._feature_gains_cache: dict[int, NDArray[np.float64]] = {}

    def _iterate_blocks(self, rows: RowIndices) -> Iterator[tuple[int, NDArray[Any], NDArray[Any]]]:
        """Yield blocks of orderings: the first index, the sorted ranks, and each split's gain."""
        _, labels, counts = np.unique(self._y[rows], return_inverse=True, return_counts=True)
        parent_impurity, step = (
            compute_impurity(self._criterion, labels),
            max(1, BLOCK_CELLS // len(rows)),
        )
        for first in range(0, len(self.orderings), step):
            ranks = self.orderings[first : first + step].take(rows, axis=1)
            keys = ranks.astype(np.int64) << 32 | labels
            keys.sort()
            ordered = keys.astype(np.min_scalar_type(len(counts) - 1))
            before = _count_occurrences(ordered, counts)
            after = (counts + 1).take(ordered) - before
            gains = parent_impurity - _compute_prefix_impurities(self._criterion, before)
            gains[:, :-1] -= _compute_prefix_impurities(self._criterion, after[:, ::-1])[:, -2::-1]
            keys >>= 32
            np.copyto(gains[:, :-1], -np.inf, where=keys[:, :-1] == keys[:, 1:])
            gains[:, : self._min_samples_leaf - 1] = gains[:, -self._min_samples_leaf :] = -np.inf
            yield first, keys, gains

    def compute_feature_gains(self, rows: RowIndices) -> NDArray[np.float64]:
        """Return each feature's best gain, or -inf."""
        key = xxhash.xxh3_128_intdigest(rows.data)
        if key not in self._feature_gains_cache:
            best = self._feature_gains_cache[key] = np.full(self.features.max() + 1, -np.inf)
            for first, _, gains in self._iterate_blocks(rows):
                np.maximum.at(best, self.features[first : first + len(gains)], gains.max(axis=1))
        return self._feature_gains_cache[key]

    def _search_best_splits(self, rows: RowIndices) -> BestSplits:
        best, tolerance, tie_gains, ties = -np.inf, GAIN_TOLERANCE * len(rows), [], []
        for first, ranks, gains in self._iterate_blocks(rows):
            block_best = float(gains.max())
            best = max(best, block_best)
            if block_best > -np.inf and block_best >= best - tolerance:
                ordering, position = (
                    indices[: MAX_TIES + 1] for indices in (gains >= best - tolerance).nonzero()
                )
                tie_gains.append(gains[ordering, position])
                ties.append(np.column_stack([first + ordering, ranks[ordering, position]]))
        if not ties:
            return BestSplits(best, np.empty((0, 2), np.int64))
        splits = np.concatenate(ties)
        is_truncated = any(
            len(block_gains) > MAX_TIES and block_gains.max() >= best - 2 * tolerance
            for block_gains in tie_gains
        )
        splits = splits[np.concatenate(tie_gains) >= best - tolerance]
        return BestSplits(best, None if is_truncated or len(splits) > MAX_TIES else splits)

    def find_best_splits(self, rows: RowIndices) -> BestSplits:
        """`rows` is ascending. Correct trees share most of their nodes, so results are cached."""
        key = xxhash.xxh3_128_intdigest(rows.data)
        if key not in self._best_splits_cache:
            self._best_splits_cache[key] = self._search_best_splits(rows)
        return self._best_splits_cache[key]
