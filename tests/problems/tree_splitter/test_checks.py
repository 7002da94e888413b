"""The checks accept other ways to break ties, and reject trees that are subtly incorrect."""

from types import SimpleNamespace

import numpy as np
import pytest

import algorace
from algorace_problems.tree_splitter.dataset import Dataset
from support import validate_backend

DATA = {"generator": "gaussian", "n": 1500, "features": 5, "classes": 3, "missing": 0.05}
DEPTH = {"max_depth": 6}


def make_variant(algorithm, *, exposes_nodes=True, train=None, after=None, **changes):
    """Return a wrapper of a built-in backend with modified parameters, inputs or results."""

    class Variant:
        def __init__(self, params):
            settings = params.model_dump() | changes
            self._model = algorace.create("tree_splitter", algorithm, "cython", settings)

        def fit(self, X, y):
            self._model.fit(*(train(X, y) if train else (X, y)))
            exposed = ["predict", "nodes", "predict_proba"] if exposes_nodes else ["predict"]
            for name in ("gains", "feature", "threshold") if algorithm == "best_split" else exposed:
                setattr(self, name, getattr(self._model, name))
            if after:
                after(self)

    return Variant


def validate_tree(algorithm, factory, data=DATA, params=DEPTH, **options):
    return validate_backend(
        "tree_splitter", algorithm, data, params, factory, reference="cython", **options
    )


def make_mirrored_variant(algorithm, exposes_nodes):
    """Return a correct backend that prefers the last feature in a tie."""

    def unmirror(model):
        predict = model.predict
        model.predict = lambda X: predict(X[:, ::-1])
        if exposes_nodes:
            del model.predict_proba
            feature = np.where(model.nodes.feature < 0, -1, 4 - model.nodes.feature)
            model.nodes = SimpleNamespace(**model.nodes._asdict() | {"feature": feature})

    return make_variant(
        algorithm, exposes_nodes=exposes_nodes, train=lambda X, y: (X[:, ::-1], y), after=unmirror
    )


FAULTS = {
    "a dropped last row": {"train": lambda X, y: (X[:-1], y[:-1])},
    "only some thresholds": {"train": lambda X, y: (np.rint(X * 16) / 16, y)},
    "a feature ignored": {"train": lambda X, y: (X * [1, 1, 1, 1, 0], y)},
    "missing values as large": {"train": lambda X, y: (np.nan_to_num(X, nan=99), y)},
    "another criterion": {"criterion": "entropy"},
}
TREE_FAULTS = FAULTS | {
    "a level too few": {"max_depth": 5},
    "a level too many": {"max_depth": 7},
    "an early stop": {"min_gain": 2.5},
    "large leaves": {"min_samples_leaf": 4},
}
HALF = {"half precision": {"train": lambda X, y: (X.astype(np.float16), y)}}


@pytest.mark.parametrize("exposes_nodes", [True, False])
@pytest.mark.parametrize("algorithm", ["tree", "histogram_tree"])
class TestTrees:
    def test_identical_tree_is_exact(self, algorithm, exposes_nodes):
        assert (
            validate_tree(algorithm, make_variant(algorithm, exposes_nodes=exposes_nodes)).agreement
            == "exact"
        )

    @pytest.mark.parametrize("criterion", ["gini", "entropy", "error"])
    def test_other_ties_are_valid(self, algorithm, exposes_nodes, criterion):
        params = {"max_depth": 9, "criterion": criterion}
        result = validate_tree(
            algorithm, make_mirrored_variant(algorithm, exposes_nodes), params=params
        )
        assert result.agreement == "valid", result.message

    @pytest.mark.parametrize("fault", TREE_FAULTS | HALF)
    def test_incorrect_trees_disagree(self, algorithm, exposes_nodes, fault):
        factory = make_variant(
            algorithm, exposes_nodes=exposes_nodes, **(TREE_FAULTS | HALF)[fault]
        )
        data = DATA | {"n": 6000} if fault in HALF else DATA
        params = {"max_depth": None if fault == "a dropped last row" else 6}
        result = validate_tree(algorithm, factory, data, params, own_method=algorithm == "tree")
        assert result.status == "disagrees"

    def test_incorrect_predictions_of_new_rows_disagree(self, algorithm, exposes_nodes):
        def corrupt(model):
            predict = model.predict
            model.predict = lambda X: predict(X) if len(X) == DATA["n"] else np.roll(predict(X), 1)

        assert (
            validate_tree(
                algorithm, make_variant(algorithm, exposes_nodes=exposes_nodes, after=corrupt)
            ).status
            != "ok"
        )


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda model: model.nodes.left.put(1, 0), "a loop"),
        (lambda model: model.nodes.right.put(0, 10**6), "nodes.right[0]"),
        (lambda model: model.nodes.threshold.put(0, -99), "node 0 (depth 0, 1,500 rows)"),
        (
            lambda model: setattr(
                model, "predict_proba", lambda X, exact=model.predict_proba: exact(X).astype("f2")
            ),
            "predict_proba[",
        ),
    ],
)
def test_mismatch_names_location(corrupt, message):
    assert message in validate_tree("tree", make_variant("tree", after=corrupt)).message


@pytest.mark.parametrize("edges", [True, False])
def test_custom_bins_require_own_method(edges):
    def expose_edges(model):
        if edges:
            model.edges = model._model.edges

    coarse = make_variant("histogram_tree", exposes_nodes=edges, bins=100, after=expose_edges)
    assert validate_tree("histogram_tree", coarse).status == "disagrees"
    assert validate_tree("histogram_tree", coarse, own_method=True).agreement == "valid"


@pytest.mark.parametrize("exposes_nodes", [True, False])
def test_early_stop_is_rejected_despite_own_method(exposes_nodes):
    stump = make_variant("histogram_tree", exposes_nodes=exposes_nodes, max_depth=1)
    assert validate_tree("histogram_tree", stump, own_method=True).status == "disagrees"


def halve_gains(model):
    model.gains = model.gains / 2


def shift_threshold(model):
    model.threshold += 0.05


def select_second_best_feature(model):
    model.feature = np.argsort(model.gains)[-2]


SPLIT_FAULTS = FAULTS | {
    fault.__name__: {"after": fault}
    for fault in (halve_gains, shift_threshold, select_second_best_feature)
}


@pytest.mark.parametrize("fault", SPLIT_FAULTS)
def test_incorrect_splits_disagree(fault):
    factory = make_variant("best_split", **SPLIT_FAULTS[fault])
    assert validate_tree("best_split", factory, params={}, own_method=True).status == "disagrees"


def test_any_threshold_between_adjacent_values_is_valid():
    result = validate_tree(
        "best_split", make_variant("best_split", after=shift_threshold), {"generator": "beer"}, {}
    )
    assert result.agreement == "valid"


@pytest.mark.parametrize("exposes_nodes", [True, False])
def test_deep_chain_is_validated(exposes_nodes):
    result = validate_tree(
        "tree",
        make_variant("tree", exposes_nodes=exposes_nodes),
        {"generator": "chain", "n": 1200},
        {},
    )
    assert (result.agreement, result.metrics["training_error"]) == ("exact", 0)


@pytest.mark.parametrize(("edges", "status"), [([0.5], "disagrees"), ([0.25], "ok")])
def test_feature_pruning_requires_custom_bins(edges, status):
    """The second column gains nothing at the root, and something in each child."""
    X = np.repeat([[0.0, 0], [0, 1], [1, 0], [1, 1]], 10, axis=0)
    y = (np.arange(40) % 10 < np.repeat([1, 3, 9, 7], 10)).astype(int)

    def declare_edges(model):
        model.edges = [edges, edges]

    stump = make_variant("histogram_tree", max_depth=1, after=declare_edges)
    result = validate_tree("histogram_tree", stump, Dataset.from_rows(X, y, 40), own_method=True)
    assert result.status == status
