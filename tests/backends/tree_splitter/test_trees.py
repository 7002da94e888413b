"""The built-in trees, against known answers, scikit-learn and each other."""

import numpy as np
import pytest

import algorace
from algorace_backends.drivers.tree_splitter.columns import SAMPLE_ROWS
from algorace_problems.tree_splitter.bins import bin_edges
from algorace_problems.tree_splitter.data import Beer, Records
from algorace_problems.tree_splitter.dataset import Dataset
from support import BACKENDS, validate_backend

COMPILED = ["cython", "numba"]
CRITERIA = ["gini", "entropy", "error"]
TREES = ["tree", "histogram_tree"]


def fit_model(algorithm, backend, X, y, **params):
    model = algorace.create("tree_splitter", algorithm, backend, params)
    model.fit(X, y)
    return model


def make_mixed_columns(rows, classes, dtype=np.float32, seed=0):
    """Smooth, coarse, binary, constant and partly missing columns, and one with rare values."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    X = rng.normal(size=(rows, 7)) + (y[:, None] % 3) / 2
    X[:, 1], X[:, 2], X[:, 3] = np.rint(3 * X[:, 1]), X[:, 2] > 0, 5
    X[rng.random(rows) < 0.1 + 0.1 * (y % 2), 4] = np.nan
    X[:, 5] = np.where(rng.random(rows) < 0.2, np.nan, np.rint(X[:, 5]))
    X[:: max(2, rows // SAMPLE_ROWS), 6] = 0
    return X.astype(dtype), y


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_beer_example(backend):
    data = Beer().load(None)
    split = fit_model("best_split", backend, data.X, data.y)
    assert split.gains == pytest.approx([0, 6.0952, 0.5], abs=5e-5)
    assert (split.feature, split.threshold) == (1, 0.5)
    assert fit_model("best_split", backend, data.X, data.y, criterion="error").gains.tolist() == [
        *(0, 10, 0)
    ]
    halves = fit_model(
        "best_split", backend, [[0], [0], [1], [1]], [0, 0, 1, 1], criterion="entropy"
    )
    assert halves.gains.tolist() == [4]


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("algorithm", TREES)
@pytest.mark.parametrize(
    ("classes", "dtype", "smallest"), [(2, "f4", 1), (5, "f8", 3), (300, "f4", 1)]
)
def test_backends_build_identical_valid_trees(algorithm, criterion, classes, dtype, smallest):
    X, y = make_mixed_columns(2100 if classes < 100 else 400, classes, dtype)
    params = {"criterion": criterion, "max_depth": 5 if classes < 100 else 2}
    params["min_samples_leaf"] = smallest
    expected = fit_model(algorithm, "python", X, y, **params)
    for backend in COMPILED:
        model = fit_model(algorithm, backend, X, y, **params)
        np.testing.assert_equal(tuple(model.nodes), tuple(expected.nodes))
        assert np.array_equal(model.predict_proba(X), expected.predict_proba(X))

    def factory(params):
        return algorace.create("tree_splitter", algorithm, "numba", params)

    data, deeper = Dataset.from_rows(X, y, len(y) - 50), params | {"max_depth": 8}
    standing = validate_backend(
        "tree_splitter", algorithm, data, deeper, factory, reference="cython"
    )
    assert standing.agreement == "exact", standing.message


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("algorithm", TREES)
def test_results_are_independent_of_thread_count(algorithm, backend, monkeypatch):
    monkeypatch.setattr("algorace_backends.drivers.tree_splitter.growth.GRAIN_CELLS", 100_000)
    X, y = make_mixed_columns(130_000, 2)
    X = np.hstack([X, X[:, :1]])
    one, three = (fit_model(algorithm, backend, X, y, max_depth=7, threads=t) for t in (1, 3))
    np.testing.assert_equal(tuple(one.nodes), tuple(three.nodes))
    assert np.array_equal(one.predict(X), three.predict(X))
    assert 7 not in one.nodes.feature


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("algorithm", TREES)
@pytest.mark.parametrize("threads", [1, 3])
def test_binary_columns_split_like_other_two_valued_columns(
    algorithm, backend, threads, monkeypatch
):
    """One flag has a late NaN and another a late 2. Column 0 ties with the most frequent flag."""
    monkeypatch.setattr("algorace_backends.drivers.tree_splitter.growth.GRAIN_CELLS", 100)
    monkeypatch.setattr("algorace_backends.drivers.tree_splitter.growth.GRAIN_ROWS", 20)
    monkeypatch.setattr("algorace_backends.drivers.tree_splitter.growth.FIRST_COUNTS", 1)
    data = Records(n=300, features=30).load(None)
    X = np.column_stack([3 * data.X[:, 5], data.X[:, ::-1]])
    X[-1, 20], X[-2, 21] = np.nan, 2
    flags = fit_model(algorithm, backend, X, data.y, threads=threads).nodes
    doubled = fit_model(algorithm, "cython", 2 * X, data.y).nodes
    np.testing.assert_equal(tuple(flags._replace(threshold=2 * flags.threshold)), tuple(doubled))
    assert 0 in flags.feature
    assert 25 not in flags.feature
    assert 24 in flags.feature


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("bins", [2, 7, 256])
def test_bin_edges_match_the_problem_definition(backend, bins):
    X, y = make_mixed_columns(700, 2)
    X = np.column_stack([X, np.zeros(700), np.full(700, np.nan), np.maximum(X[:, 0], 1)])
    model = fit_model("histogram_tree", backend, X, y, bins=bins, max_depth=0)
    np.testing.assert_equal(model.edges, bin_edges(X, bins))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_probabilities_match_scikit_learn(criterion):
    sklearn = pytest.importorskip("sklearn.tree")
    X, y = make_mixed_columns(3000, 3)
    params = {"criterion": criterion, "max_depth": 4, "min_samples_leaf": 40}
    reference = sklearn.DecisionTreeClassifier(**params, random_state=0).fit(X, y)
    actual_model = fit_model("tree", "cython", X, y, **params)
    np.testing.assert_allclose(actual_model.predict_proba(X), reference.predict_proba(X))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("algorithm", TREES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_adjacent_floats_and_infinities_are_separated(algorithm, backend, dtype):
    limits = np.finfo(dtype)
    ones = [1 + step * limits.eps for step in range(3)]
    values = [-np.inf, limits.min, 0, limits.smallest_subnormal, *ones, limits.max, np.inf, np.nan]
    X, y = np.array(values, dtype)[:, None], np.arange(len(values))
    assert fit_model(algorithm, backend, X, y).predict(X).tolist() == y.tolist()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("algorithm", TREES)
def test_stopping_rules_and_missing_values(algorithm, backend):
    def nodes(X, y, **params):
        return fit_model(algorithm, backend, X, y, **params).nodes

    assert nodes([[0.0], [-0.0]], [0, 1]).feature.tolist() == [-1]
    assert nodes([[1], [2]], [4, 4]).feature.tolist() == [-1]
    assert len(nodes([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]).feature) == 7
    assert len(nodes([[0], [1]], [0, 1], min_gain=1).feature) == 3
    assert len(nodes([[0], [1]], [0, 1], min_gain=1.01).feature) == 1
    assert nodes([[0], [1], [2], [3]], [0, 1, 1, 1], min_samples_leaf=2).threshold[0] == 1.5
    for label, side in (0, True), (1, False):
        assert nodes([[0], [1], [np.nan]], [0, 1, label]).missing_left[0] == side
    assert not nodes([[0], [1], [1]], [0, 1, 1]).missing_left[0]


@pytest.mark.parametrize("backend", COMPILED)
def test_tree_of_depth_in_the_thousands(backend):
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    model = fit_model("tree", backend, X, y)
    assert model.nodes.threshold[model.nodes.feature == 0].tolist() == (X[:-1, 0] + 0.5).tolist()
    assert np.array_equal(model.predict(X), y)


def test_bins_have_equal_counts():
    X = np.arange(1000.0)[:, None]
    model = fit_model("histogram_tree", "cython", X, X[:, 0] > 260, bins=4, max_depth=1)
    assert model.edges[0].tolist() == [249.5, 499.5, 749.5]
    assert model.nodes.threshold[0] == 249.5


def test_labels_round_trip_and_invalid_input_raises():
    model = fit_model("tree", "cython", [[0], [1]], ["cat", "ant"])
    assert model.predict([[0], [5]]).tolist() == ["cat", "ant"]
    assert model.predict_proba([[0]]).tolist() == [[0, 1]]
    assert model.predict(np.empty((0, 1))).shape == (0,)
    for call, message in [
        (lambda: model.predict([[1, 2]]), "2 columns, where 1"),
        (lambda: model.fit([[0], [1]], [1]), "a label for each of 2 rows"),
        (lambda: model.fit([[0], [1]], [1, np.nan]), "row 1 is missing"),
        (lambda: model.fit(np.empty((0, 1)), []), "at least one row"),
        (lambda: algorace.create("tree_splitter", "tree", "cython", {}).predict([[0]]), "fit"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    ("peer", "algorithm"),
    [
        ("sklearn", "tree"),
        ("xgboost", "tree"),
        ("xgboost", "histogram_tree"),
        ("lightgbm", "histogram_tree"),
    ],
)
@pytest.mark.parametrize("missing", [0, 0.1])
def test_peers_build_equivalent_trees(peer, algorithm, missing):
    pytest.importorskip(peer)
    data = {"generator": "gaussian", "n": 2000, "features": 5, "missing": missing}
    standing = validate_backend(
        "tree_splitter",
        algorithm,
        data,
        {"max_depth": 6},
        lambda params: algorace.create("tree_splitter", algorithm, peer, params),
        own_method=algorithm == "histogram_tree",
        reference="cython",
    )
    assert standing.status == "ok", standing.message
