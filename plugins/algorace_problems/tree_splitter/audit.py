"""Node-by-node validation of a tree that a backend exposes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.problem import Mismatch, Output, as_numbers, expect_all
from algorace_problems.tree_splitter.dataset import Dataset
from algorace_problems.tree_splitter.gains import (
    GAIN_TOLERANCE,
    RowIndices,
    SplitEvaluator,
    compute_gain,
)
from algorace_problems.tree_splitter.nodes import Nodes, goes_left
from algorace_problems.tree_splitter.params import TreeParams

PROBABILITY_ROWS = 2000
PROBABILITY_TOLERANCE = 1e-6


@dataclass(frozen=True)
class NodeVisit:
    node: int
    depth: int
    rows: RowIndices
    queries: RowIndices
    left: NDArray[np.bool_] | None
    """Which of `rows` go left. None at a leaf."""
    parent: NodeVisit | None = field(repr=False)

    def __str__(self) -> str:
        return f"node {self.node} (depth {self.depth}, {len(self.rows):,} rows)"


def validate_nodes(output: Output, width: int) -> Nodes:
    """Return the output's tree, after checking that its arrays have one length and are in range."""
    count = max(1, np.size(output["feature"]))
    nodes = Nodes(*(as_numbers(f"nodes.{name}", output[name], (count,)) for name in Nodes._fields))
    leaf = nodes.feature < 0
    for name, values, limit in [
        ("feature", nodes.feature, width),
        ("left", nodes.left, count),
        ("right", nodes.right, count),
    ]:
        is_valid = (values >= 0) & (values < limit) & (values == np.floor(values))
        expect_all(f"nodes.{name}", leaf | is_valid, limit, values, "an integer from 0 to below")
    children = np.concatenate([[0], nodes.left[~leaf], nodes.right[~leaf]])
    if len(np.unique(children)) < len(children):
        raise Mismatch("nodes", "a tree", "a node with two parents, or a loop")
    return nodes


def traverse_tree(data: Dataset, nodes: Nodes, max_depth: float = np.inf) -> list[NodeVisit]:
    """Return the nodes in breadth-first order, with the rows that reach each."""
    pending: list[Any] = [(0, 0, np.arange(len(data.X)), np.arange(len(data.queries)), None)]
    visited = []
    for node, depth, rows, queries, parent in pending:
        feature, test = int(nodes.feature[node]), (nodes.threshold[node], nodes.missing_left[node])
        is_internal = feature >= 0 and depth < max_depth
        left = goes_left(data.X[rows, feature], *test) if is_internal else None
        visited.append(visit := NodeVisit(node, depth, rows, queries, left, parent))
        if left is not None:
            queries_left = goes_left(data.queries[queries, feature], *test)
            pending.append(
                (int(nodes.left[node]), depth + 1, rows[left], queries[queries_left], visit)
            )
            pending.append(
                (int(nodes.right[node]), depth + 1, rows[~left], queries[~queries_left], visit)
            )
    return visited


def _compute_best_active_gain(
    visit: NodeVisit, params: TreeParams, evaluator: SplitEvaluator
) -> float:
    """Return the greatest gain among features that exceeded `min_gain` at every ancestor."""
    gains, ancestor = evaluator.compute_feature_gains(visit.rows), visit.parent
    while ancestor:
        is_active = evaluator.compute_feature_gains(
            ancestor.rows
        ) > params.min_gain + GAIN_TOLERANCE * len(ancestor.rows)
        gains, ancestor = np.where(is_active, gains, -np.inf), ancestor.parent
    return float(gains.max())


def check_splits(
    data: Dataset,
    params: TreeParams,
    tree: list[NodeVisit],
    evaluator: SplitEvaluator,
    *,
    allow_pruned_features: bool = False,
) -> None:
    """Check that every split has the greatest gain, and that no leaf should have been split.

    With `allow_pruned_features`, a feature without gain at a node may be ignored below it.
    """
    for visit in tree:
        labels, tolerance = data.y[visit.rows], GAIN_TOLERANCE * len(visit.rows)
        is_at_max_depth = params.max_depth is not None and visit.depth >= params.max_depth
        if visit.left is None:
            if is_at_max_depth or labels.min() == labels.max():
                continue
            actual_gain, description = params.min_gain, "a leaf"
        else:
            if is_at_max_depth:
                raise Mismatch(str(visit), "a leaf at max_depth", "a split")
            if (
                min_side_size := min(visit.left.sum(), (~visit.left).sum())
            ) < params.min_samples_leaf:
                raise Mismatch(
                    str(visit), f"{params.min_samples_leaf} or more rows a side", min_side_size
                )
            actual_gain = compute_gain(params.criterion, labels, visit.left)
            description = f"a gain of {actual_gain:.8g}"
            if actual_gain < params.min_gain - tolerance:
                raise Mismatch(str(visit), "a leaf, by min_gain", description)
        best_gain = evaluator.find_best_splits(visit.rows).best
        if visit.left is not None and actual_gain > best_gain + tolerance:
            raise Mismatch(str(visit), "a threshold between two bins", description)
        if allow_pruned_features and best_gain > actual_gain + tolerance:
            best_gain = _compute_best_active_gain(visit, params, evaluator)
        if best_gain > actual_gain + tolerance:
            raise Mismatch(str(visit), f"a split that gains {best_gain:.8g}", description)


def check_leaves(data: Dataset, tree: list[NodeVisit], output: Output) -> None:
    """Check that each leaf predicts a majority class, and its classes' fractions."""
    fitted, predicted, classes = output["fitted"], output["predict"], int(data.y.max()) + 1
    expected_fitted, expected = np.empty(len(fitted), np.int64), np.empty(len(predicted), np.int64)
    fractions = np.empty((min(len(predicted), PROBABILITY_ROWS), classes))
    for leaf in (visit for visit in tree if visit.left is None):
        counts = np.bincount(data.y[leaf.rows], minlength=classes)
        majority_classes = np.flatnonzero(counts == counts.max())
        leaf_class = fitted[leaf.rows[0]]
        expected_fitted[leaf.rows] = expected[leaf.queries] = (
            leaf_class if leaf_class in majority_classes else majority_classes[0]
        )
        fractions[leaf.queries[leaf.queries < len(fractions)]] = counts / len(leaf.rows)
    expect_all("predict(X)", fitted == expected_fitted, expected_fitted, fitted)
    expect_all("predict", predicted == expected, expected, predicted)
    if "predict_proba" in output:
        actual = as_numbers("predict_proba", output["predict_proba"], fractions.shape)
        expect_all(
            "predict_proba", np.abs(actual - fractions) <= PROBABILITY_TOLERANCE, fractions, actual
        )


def get_used_thresholds(nodes: Nodes, width: int) -> list[NDArray[Any]]:
    return [np.unique(nodes.threshold[nodes.feature == feature]) for feature in range(width)]
