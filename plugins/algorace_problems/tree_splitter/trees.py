"""The phases and validation of the three tree algorithms."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from algorace.problem import (
    Algorithm,
    Chart,
    Example,
    Metrics,
    Mismatch,
    Output,
    Phase,
    Quality,
    Trial,
    Workspace,
    as_numbers,
    concrete_array,
    expect_all,
)
from algorace_problems.tree_splitter import audit, charts, protocols
from algorace_problems.tree_splitter.bins import bin_edges
from algorace_problems.tree_splitter.data import GENERATORS
from algorace_problems.tree_splitter.dataset import Dataset
from algorace_problems.tree_splitter.files import HELD_OUT_READERS, READERS
from algorace_problems.tree_splitter.gains import (
    GAIN_TOLERANCE,
    SplitEvaluator,
    compute_bin_indices,
    compute_gain,
)
from algorace_problems.tree_splitter.inference import check_predictions
from algorace_problems.tree_splitter.nodes import Nodes, goes_left
from algorace_problems.tree_splitter.params import HistogramParams, SplitParams, TreeParams

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

FIT = Phase("fit", lambda tree, trial: tree.fit(trial.inputs.X, trial.inputs.y), changes=True)
PREDICT = Phase(
    "predict", lambda tree, trial: concrete_array(tree.predict(trial.inputs.queries)), changes=False
)
ERROR_MARGIN = 0.02


class _Splitter[ParamsT: SplitParams](Algorithm[Dataset, ParamsT]):
    generators = GENERATORS
    readers = READERS

    def perturb(self, inputs: Dataset, rng: np.random.Generator, workspace: Workspace) -> Dataset:
        return inputs.perturb(rng)

    def examples(self, like: Example | None) -> SearchStrategy[Example]:
        from algorace_problems.tree_splitter.examples import generate_datasets

        return generate_datasets(self.params, like)


class BestSplit(_Splitter[SplitParams]):
    """Each feature's best gain, and the best split overall."""

    name = "best_split"
    protocol = protocols.Splitter
    params = SplitParams
    phases = (FIT,)

    def output(self, instance: Any, results: Mapping[str, Any], trial: Any) -> Output:
        attributes = {name: getattr(instance, name) for name in ("gains", "feature", "threshold")}
        if attributes["feature"] is None or attributes["feature"] < 0:
            attributes |= {"feature": -1, "threshold": np.nan}
        return {name: np.array(value) for name, value in attributes.items()}

    def assess(self, trial: Trial[Dataset, SplitParams], output: Output) -> Metrics:
        data, params = trial.inputs, trial.params
        true_gains = data.get_evaluator(params).compute_feature_gains(np.arange(len(data.y)))
        expected_gains, tolerance = np.maximum(true_gains, 0), GAIN_TOLERANCE * len(data.y)
        gains = as_numbers("gains", output["gains"], true_gains.shape)
        expect_all("gains", np.abs(gains - expected_gains) <= tolerance, expected_gains, gains)
        feature, best_gain = (
            as_numbers("feature", output["feature"], ()).item(),
            float(expected_gains.max()),
        )
        if feature < 0 and best_gain <= tolerance:
            return {"gain": 0.0}
        if (
            feature not in range(len(true_gains))
            or expected_gains[int(feature)] < best_gain - tolerance
        ):
            raise Mismatch(
                "feature", f"{true_gains.argmax()}, which gains {best_gain:.8g}", feature
            )
        threshold = as_numbers("threshold", output["threshold"], ())
        sides = (goes_left(data.X[:, int(feature)], threshold, side) for side in (False, True))
        valid_sides = (s for s in sides if min(s.sum(), (~s).sum()) >= params.min_samples_leaf)
        actual_gain = max(
            (compute_gain(params.criterion, data.y, left) for left in valid_sides), default=0.0
        )
        if actual_gain < best_gain - tolerance:
            raise Mismatch(
                "threshold", f"a gain of {best_gain:.8g}", f"{actual_gain:.8g} at {threshold}"
            )
        return {"gain": best_gain, "feature": feature, "threshold": float(threshold)}

    def excuse(self, trial: Any, expected: Output, actual: Output) -> str:
        return "has the same gains, with another rounding or another choice among equal splits"

    def charts(
        self, trial: Trial[Dataset, SplitParams], outputs: Mapping[str, Output]
    ) -> Sequence[Chart]:
        return [charts.make_gain_chart(trial.inputs, next(iter(outputs.values()))["gains"])]


class Tree(_Splitter[TreeParams]):
    """A classification tree that tries every threshold (CART)."""

    name = "tree"
    protocol = protocols.ShownTree
    params = TreeParams
    phases = (FIT, PREDICT)

    def output(
        self, instance: Any, results: Mapping[str, Any], trial: Trial[Dataset, TreeParams]
    ) -> Output:
        data = trial.inputs
        fitted = concrete_array(instance.predict(data.X))
        output = {"predict": results["predict"], "fitted": fitted}
        if (nodes := getattr(instance, "nodes", None)) is not None:
            output |= {name: np.array(getattr(nodes, name)) for name in Nodes._fields}
            if hasattr(instance, "predict_proba"):
                sampled_queries = data.queries[: audit.PROBABILITY_ROWS]
                output["predict_proba"] = concrete_array(instance.predict_proba(sampled_queries))
        return output

    def _check_nodes(self, trial: Any, output: Output, tree: list[audit.NodeVisit]) -> None:
        audit.check_splits(
            trial.inputs, trial.params, tree, trial.inputs.get_evaluator(trial.params)
        )

    def _check_predictions(self, trial: Any, output: Output) -> None:
        check_predictions(
            trial.inputs, trial.params, trial.inputs.get_evaluator(trial.params), output
        )

    def assess(self, trial: Trial[Dataset, TreeParams], output: Output) -> Metrics:
        data = trial.inputs
        fitted = as_numbers("predict(X)", output["fitted"], data.y.shape)
        predicted = as_numbers("predict", output["predict"], (len(data.queries),))
        for name, actual in ("predict(X)", fitted), ("predict", predicted):
            expect_all(name, np.isin(actual, np.arange(data.y.max() + 1)), "a class in y", actual)
        metrics = {"training_error": float(np.mean(fitted != data.y))}
        if len(data.test_y):
            error = float(np.mean(predicted != data.test_y))
            metrics |= {"held_out_error": error, "accuracy": 1 - error}
        if "feature" not in output:
            self._check_predictions(trial, output)
            return metrics
        tree = audit.traverse_tree(data, audit.validate_nodes(output, data.X.shape[1]))
        self._check_nodes(trial, output, tree)
        audit.check_leaves(data, tree, output)
        return metrics | {"depth": tree[-1].depth, "leaves": (len(tree) + 1) // 2}

    def compare(self, trial: Any, expected: Output, actual: Output) -> float:
        """Compare the outputs that both expose. Thresholds must be exactly equal."""
        for name in (name for name in expected if name in actual and name != "edges"):
            expected_values = np.asarray(expected[name])
            actual_values = as_numbers(name, actual[name], expected_values.shape)
            is_equal = actual_values == expected_values
            if name in Nodes._fields[1:]:
                is_equal |= expected["feature"] < 0
            elif name == "predict_proba":
                is_equal = np.abs(actual_values - expected_values) <= audit.PROBABILITY_TOLERANCE
            expect_all(name, is_equal, expected_values, actual_values)
        return 0.0

    def excuse(self, trial: Any, expected: Output, actual: Output) -> str | None:
        if "feature" in actual:
            return "every split is a best one; it breaks ties or places thresholds another way"
        return "predicts as a tree of best splits does, with ties broken another way"

    def check_floor(
        self, trial: Trial[Dataset, TreeParams], expected: Metrics, actual: Metrics
    ) -> None:
        # An exposed tree has been validated in full, so it needs no error bound.
        if "depth" not in actual:
            _check_errors(trial.inputs, expected, actual)

    def charts(
        self, trial: Trial[Dataset, TreeParams], outputs: Mapping[str, Output]
    ) -> Sequence[Chart]:
        with_nodes = [(label, output) for label, output in outputs.items() if "feature" in output]
        return [charts.make_tree_chart(trial.inputs, *first) for first in with_nodes[:1]]


def _check_errors(data: Dataset, expected: Metrics, actual: Metrics) -> None:
    for name, rows in ("training_error", len(data.y)), ("held_out_error", len(data.test_y)):
        if rows and actual[name] > (
            max_error := expected[name] + ERROR_MARGIN + 2 / math.sqrt(rows)
        ):
            raise Mismatch(name, f"at most {max_error:.4g}", f"{actual[name]:.4g}")


class HistogramTree(Tree):
    """A classification tree that tries the thresholds between at most 256 bins."""

    name = "histogram_tree"
    protocol = protocols.ShownBins
    params = HistogramParams
    readers = HELD_OUT_READERS
    quality = Quality("accuracy", higher_is_better=True, absolute_margin=0.01, phase="fit")

    def output(self, instance: Any, results: Mapping[str, Any], trial: Any) -> Output:
        output = dict(super().output(instance, results, trial))
        if (edges := getattr(instance, "edges", None)) is not None:
            output["edges"] = [np.array(thresholds, np.float64) for thresholds in edges]
        return output

    def _check_splits_on_edges(
        self, trial: Any, tree: list[audit.NodeVisit], edges: list[NDArray[Any]]
    ) -> None:
        data, params = trial.inputs, trial.params
        if len(edges) != data.X.shape[1]:
            raise Mismatch("edges", f"{data.X.shape[1]} columns' thresholds", len(edges))
        ranks = compute_bin_indices(data.X, [np.sort(column) for column in edges])
        bin_counts = np.array([len(np.unique(column)) for column in ranks])
        expect_all(
            "bins",
            bin_counts <= params.bins + np.isnan(data.X).any(axis=0),
            params.bins,
            bin_counts,
        )
        audit.check_splits(
            data, params, tree, SplitEvaluator(ranks, data.y, params), allow_pruned_features=True
        )

    def _check_nodes(self, trial: Any, output: Output, tree: list[audit.NodeVisit]) -> None:
        """Check against its declared bins, or the shared bins, or the thresholds that it uses."""
        data, params, edges = trial.inputs, trial.params, output.get("edges")
        if edges is not None and not _edges_equal(edges, bin_edges(data.X, params.bins)):
            self._check_splits_on_edges(trial, tree, edges)
            return
        try:
            audit.check_splits(data, params, tree, data.get_evaluator(params, params.bins))
        except Mismatch:
            if edges is not None:
                raise
            width = data.X.shape[1]
            self._check_splits_on_edges(
                trial, tree, audit.get_used_thresholds(audit.validate_nodes(output, width), width)
            )

    def _check_predictions(self, trial: Any, output: Output) -> None:
        """The backend may use other bins, so only `excuse` and `check_floor` check further."""

    def excuse(self, trial: Any, expected: Output, actual: Output) -> str | None:
        data, params = trial.inputs, trial.params
        evaluator = data.get_evaluator(params, params.bins)
        try:
            if "feature" in actual:
                tree = audit.traverse_tree(data, audit.validate_nodes(actual, data.X.shape[1]))
                audit.check_splits(data, params, tree, evaluator)
            else:
                check_predictions(data, params, evaluator, actual)
        except Mismatch:
            return None
        return super().excuse(trial, expected, actual)

    def check_floor(self, trial: Any, expected: Metrics, actual: Metrics) -> None:
        _check_errors(trial.inputs, expected, actual)


def _edges_equal(first: Sequence[NDArray[Any]], second: Sequence[NDArray[Any]]) -> bool:
    return len(first) == len(second) and all(map(np.array_equal, first, second, strict=True))
