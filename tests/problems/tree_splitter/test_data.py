"""Data files, their known results, and an end-to-end run."""

import numpy as np
import pytest

import algorace
from algorace.errors import InputError
from algorace.problem import Workspace
from algorace_problems.tree_splitter.files import DataFile, HeldOutDataFile
from support import BACKENDS, public_data


def load_dataset(path, source=DataFile, **settings):
    return source(file=path, **settings).load(Workspace(path.parent))


@pytest.mark.parametrize("backend", BACKENDS)
def test_titanic_splits_on_sex(backend):
    drop = ["Name", "Ticket"] if backend == "python" else []
    data = load_dataset(public_data("tables/titanic.csv"), target="survived", drop=drop)
    split = algorace.create("tree_splitter", "best_split", backend, {})
    split.fit(data.X, data.y)
    left = data.X[:, split.feature] <= split.threshold
    assert data.get_feature_name(split.feature) == "Sex"
    assert [(side.sum(), data.y[side].sum()) for side in (left, ~left)] == [(314, 233), (577, 109)]


@pytest.mark.parametrize("algorithm", ["tree", "histogram_tree"])
def test_agaricus_has_known_error_at_depth_two(algorithm):
    data = load_dataset(public_data("libsvm/agaricus.txt.train"))
    tree = algorace.create("tree_splitter", algorithm, "cython", {"max_depth": 2})
    tree.fit(data.X, data.y)
    assert np.mean(tree.predict(data.X) != data.y) == pytest.approx(0.046522, abs=1e-6)


def test_categories_are_one_hot_encoded(project):
    text = "hue,size,wet,target\nred,0.1,no,a\ngreen,2,yes,b\nblue,3,no,a\n?,4,no,a\n"
    data = load_dataset(project.write("data.csv", text))
    expected = [[0, 0, 1, 0.1, 0], [0, 1, 0, 2, 1], [1, 0, 0, 3, 0], [*[np.nan] * 3, 4, 0]]
    np.testing.assert_equal(data.X, expected)
    assert data.categories == {0: "blue", 1: "green", 2: "red", 4: "yes"}


def test_rows_are_held_out_with_their_labels(project):
    path = project.write("data.csv", "x,target\n" + "".join(f"{i},{i}\n" for i in range(20)))
    data = load_dataset(path, HeldOutDataFile)
    assert (len(data.X), len(data.test_X), data.y.tolist()) == (16, 4, list(range(16)))
    for rows, labels in (data.X, data.y), (data.test_X, data.test_y):
        assert [int(data.classes[label]) for label in labels] == rows[:, 0].tolist()


def test_high_cardinality_column_is_refused_by_name(project):
    text = "who,target\n" + "".join(f"user{i},{i % 2}\n" for i in range(12_000))
    with pytest.raises(InputError, match="'who' has 12,000 categories, so `drop` it"):
        load_dataset(project.write("data.csv", text))


def test_backend_with_only_fit_and_predict_runs(project):
    rows = "".join(f"{'<b>' if i % 3 else 'z'},{i},{int(i % 3 > 0 and i > 9)}\n" for i in range(30))
    project.write("data.csv", "kind,x,target\n" + rows)
    project.write(
        "plain.py",
        """
        import algorace

        class Plain:
            def __init__(self, params):
                tree = algorace.create("tree_splitter", "tree", "python", params)
                self.fit, self.predict = tree.fit, tree.predict
        """,
    )
    result = project.race(
        """
        backends: {cython: cython, plain: "plain.py:Plain"}
        measure: {rounds: 1}
        benchmarks:
          - {name: t, problem: tree_splitter, algorithm: tree, data: {file: data.csv}}
        """
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert set(project.results["agreement"]) == {"exact"}
    page = (project.out / "report.html").read_text()
    assert "kind ≠ z" in page
    assert "numbers: x; categories: kind" in page
