"""Validation of a tree from its predictions alone: some correct tree must produce them."""

from collections.abc import Generator, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.problem import Mismatch, Output
from algorace_problems.tree_splitter.dataset import Dataset
from algorace_problems.tree_splitter.gains import GAIN_TOLERANCE, RowIndices, SplitEvaluator
from algorace_problems.tree_splitter.params import TreeParams

MAX_BACKTRACKING_COST = 2_000_000
"""Once backtracking has cost this many rows, a node with a tie is accepted unchecked."""
NODE_COST = 100
"""The fixed cost of a node, in rows."""

Node = tuple[RowIndices, RowIndices, int]
"""A node's training rows, the queries that certainly reach it, and its depth."""


class _TreeSearch:
    def __init__(
        self, data: Dataset, params: TreeParams, evaluator: SplitEvaluator, actual: Output
    ) -> None:
        self._data, self._params, self._evaluator = data, params, evaluator
        self._fitted, self._predicted = actual["fitted"], actual["predict"]
        self._total_cost = self._backtracking_cost = 0

    def _check_leaf(self, rows: RowIndices, queries: RowIndices) -> Mismatch | None:
        counts = np.bincount(self._data.y[rows])
        majority_classes, leaf_class = np.flatnonzero(counts == counts.max()), self._fitted[rows[0]]
        expected = leaf_class if leaf_class in majority_classes else majority_classes[0]
        for name, actual, indices in [
            ("predict(X)", self._fitted, rows),
            ("predict", self._predicted, queries),
        ]:
            if (mismatches := indices[actual[indices] != expected]).size:
                return Mismatch(
                    name,
                    f"{expected} from the best splits",
                    actual[mismatches[0]],
                    (mismatches[0],),
                )
        return None

    def _iterate_partitions(self, node: Node, ties: NDArray[Any]) -> Iterator[tuple[Node, Node]]:
        """Yield the children for each distinct partition of the rows."""
        rows, queries, depth = node
        splits_by_partition: dict[bytes, list[tuple[int, NDArray[np.bool_]]]] = {}
        for ordering, rank in ties.tolist():
            is_low = self._evaluator.orderings[ordering, rows] <= rank
            feature = self._evaluator.features[ordering]
            splits_by_partition.setdefault((is_low == is_low[0]).tobytes(), []).append(
                (feature, is_low)
            )
        for splits in splits_by_partition.values():
            first = splits[0][1]
            is_certain = np.ones((2, len(queries)), bool)
            # A query between the two sides, or missing its value, may go either way.
            for feature, is_low in splits if len(queries) else ():
                values, query_values = (
                    self._data.X[rows, feature],
                    self._data.queries[queries, feature],
                )
                side = int(is_low[0] != first[0])
                is_certain[side] &= query_values <= np.fmax.reduce(values[is_low])
                is_certain[1 - side] &= query_values >= np.fmin.reduce(values[~is_low])
            yield (
                (rows[first], queries[is_certain[0]], depth + 1),
                (rows[~first], queries[is_certain[1]], depth + 1),
            )

    def check_subtree(self, node: Node) -> Generator[Node, Mismatch | None, Mismatch | None]:
        """Recurse by generator: yield children, receive their mismatches, and return one."""
        (rows, queries, depth), params = node, self._params
        self._total_cost += len(rows) + NODE_COST
        labels, tolerance = self._data.y[rows], GAIN_TOLERANCE * len(rows)
        if depth == params.max_depth or labels.min() == labels.max():
            return self._check_leaf(rows, queries)
        best_splits, mismatch = self._evaluator.find_best_splits(rows), None
        if best_splits.best <= params.min_gain + tolerance:
            mismatch = self._check_leaf(rows, queries)
            if mismatch is None or best_splits.best < params.min_gain - tolerance:
                return mismatch
        if best_splits.ties is None:
            return None
        for left, right in self._iterate_partitions(node, best_splits.ties):
            if mismatch and self._backtracking_cost > MAX_BACKTRACKING_COST:
                return None
            useful_cost = self._total_cost - self._backtracking_cost
            if (mismatch := (yield left) or (yield right)) is None:
                break
            self._backtracking_cost = self._total_cost - useful_cost
        return mismatch


def check_predictions(
    data: Dataset, params: TreeParams, evaluator: SplitEvaluator, actual: Output
) -> None:
    search = _TreeSearch(data, params, evaluator, actual)
    stack = [search.check_subtree((np.arange(len(data.X)), np.arange(len(data.queries)), 0))]
    mismatch = None
    while stack:
        try:
            stack.append(search.check_subtree(stack[-1].send(mismatch)))
            mismatch = None
        except StopIteration as finished:
            stack.pop()
            mismatch = finished.value
    if mismatch:
        raise mismatch
