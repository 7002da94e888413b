"""Classification trees: one split, the exact tree, and the tree on bins."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace_backends.drivers.arrays import as_matrix, as_read_only
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_backends.drivers.tree_splitter.columns import Columns
from algorace_backends.drivers.tree_splitter.growth import TreeBuilder
from algorace_backends.drivers.tree_splitter.kernels import Integers, Kernels, Table, Tags
from algorace_problems.tree_splitter.nodes import compute_thresholds
from algorace_problems.tree_splitter.params import HistogramParams, SplitParams, TreeParams

GRAIN_ROWS = 60_000


def _encode_classes(y: ArrayLike, rows: int) -> tuple[NDArray[Any], Integers]:
    """The distinct labels in order, and each row's position among them."""
    labels = np.asarray(y)
    if labels.shape != (rows,):
        raise ValueError(f"y must hold a label for each of {rows:,} rows, not {labels.shape}")
    if not rows:
        raise ValueError("a tree needs at least one row")
    if labels.dtype.kind == "i" and labels.min() >= 0 and labels.max() < rows:
        seen = np.bincount(labels) > 0
        class_indices = labels if seen.all() else (seen.cumsum() - 1)[labels]
        return seen.nonzero()[0].astype(labels.dtype), class_indices
    if (labels != labels).any():
        raise ValueError(f"y: the label of row {np.argmax(labels != labels)} is missing")
    return np.unique(labels, return_inverse=True)


class Classifier[ParamsT: SplitParams](ABC):
    def __init__(self, kernels: Kernels, params: ParamsT) -> None:
        self._kernels, self.params = kernels, params
        self._width: int | None = None

    @abstractmethod
    def _grow(self, columns: Columns, labels: Integers) -> TreeBuilder: ...

    def fit(self, X: ArrayLike, y: ArrayLike) -> None:
        rows = as_matrix(X, "the rows", finite=False)
        classes, labels = _encode_classes(y, len(rows))
        columns = Columns(self._kernels, as_read_only(rows), len(classes), self.params.threads)
        nodes, self._counts = self._grow(columns, labels).finish()
        self.nodes, self.classes, self._width = nodes, classes, rows.shape[1]
        self._majorities = classes[self._counts.argmax(axis=1)]
        inner = nodes.feature >= 0
        self._thresholds = np.where(inner, nodes.threshold, np.inf)
        self._steps = np.zeros((len(inner), 4), np.uint32)
        self._steps[:, 0] = nodes.feature * inner
        self._steps[:, 1] = np.where(inner, nodes.left, np.arange(len(inner)))
        self._steps[:, 2] = inner & ~nodes.missing_left

    def _find_leaves(self, X: ArrayLike) -> Tags:
        if self._width is None:
            raise ValueError("call fit before predict")
        rows = as_matrix(X, "the rows", width=self._width, finite=False)
        leaves = np.empty(len(rows), np.uint32)
        run_parallel(
            lambda part: self._kernels.find_leaves(
                rows[part], self._thresholds, self._steps, leaves[part]
            ),
            split_range(len(rows), self.params.threads, GRAIN_ROWS),
        )
        return leaves

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most frequent class in each row's leaf, and the smallest of those that tie."""
        leaves = self._find_leaves(X)
        return self._majorities.take(leaves)

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The fraction of each of `classes` in each row's leaf."""
        leaves = self._find_leaves(X)
        counts = self._counts.take(leaves, axis=0)
        return counts / counts.sum(axis=1, keepdims=True)


class BestSplit(Classifier[SplitParams]):
    def _grow(self, columns: Columns, labels: Integers) -> TreeBuilder:
        growth = TreeBuilder(self._kernels, self.params, 0.0, labels, columns.classes)
        self.gains = growth.split_root(columns.exact(growth.tags))
        return growth

    @property
    def feature(self) -> int:
        """-1 if there is one class, or no split is allowed."""
        return int(self.nodes.feature[0])

    @property
    def threshold(self) -> float:
        return float(self.nodes.threshold[0])


class Tree(Classifier[TreeParams]):
    def _make_table(self, columns: Columns, tags: Tags) -> Table:
        return columns.exact(tags)

    def _grow(self, columns: Columns, labels: Integers) -> TreeBuilder:
        params = self.params
        growth = TreeBuilder(self._kernels, params, params.min_gain, labels, columns.classes)
        levels = len(labels) if params.max_depth is None else params.max_depth
        growth.grow(self._make_table(columns, growth.tags), levels)
        return growth


class HistogramTree(Tree):
    params: HistogramParams

    def _make_table(self, columns: Columns, tags: Tags) -> Table:
        table = columns.binned(tags, self.params.bins)
        bins, self._flags = table.bins, table.flags.features
        self._bounds = bins.features, bins.sizes, bins.bottoms, bins.tops
        return table

    @property
    def edges(self) -> list[NDArray[np.float64]]:
        """For each column, the thresholds between its bins."""
        edges = {feature: compute_thresholds([0], [1]) for feature in self._flags}
        for feature, size, bottoms, tops in zip(*self._bounds, strict=True):
            edges[feature] = compute_thresholds(tops[:size][:-1], bottoms[1:size])
        return [edges.get(feature, np.empty(0)) for feature in range(self._width or 0)]
