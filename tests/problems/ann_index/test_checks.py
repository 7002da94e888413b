"""Validation rejects subtly incorrect indexes, and accepts correct ones."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import algorace
from algorace_problems.ann_index.dataset import Workload
from support import validate_backend

DATA = {"generator": "gaussian", "n": 200, "queries": 200, "dimensions": 8}
ALGORITHMS = ["exact", "lsh", "graph"]


class ModifiedIndex:
    """A correct index, with its input rows or its results transformed."""

    def __init__(self, algorithm, params, rows=None, points=None, map_output=None, **changes):
        settings = params.model_dump() | changes
        self.index = algorace.create("ann_index", algorithm, "cython", settings)
        self.rows, self.points = rows or np.asarray, points or np.asarray
        self.map_output = map_output or (lambda *result: result)

    def build(self, points):
        self.index.build(self.points(self.rows(points)))

    def query(self, queries, k, **options):
        return self.map_output(*self.index.query(self.rows(queries), k, **options))


def validate_index(algorithm, factory, data=DATA, params=None, **options):
    params = {"k": 5} | (params or {})
    return validate_backend(
        "ann_index", algorithm, data, params, factory, reference="cython", **options
    )


FAULTS = {
    "squared": ({"map_output": lambda ids, d: (ids, d**2)}, "distances"),
    "half precision": ({"rows": lambda rows: rows.astype(np.float16)}, "distances"),
    "another metric": ({"metric": "l1"}, "distances"),
    "counted from 1": ({"map_output": lambda ids, d: (ids + 1, d)}, "ids"),
    "repeated": ({"map_output": lambda ids, d: (ids[:, [0] * 5], d[:, [0] * 5])}, "twice"),
    "one too few": ({"map_output": lambda ids, d: (ids[:, :-1], d[:, :-1])}, "shape"),
    "farthest first": ({"map_output": lambda ids, d: (ids[:, ::-1], d[:, ::-1])}, "nearest first"),
    "no neighbours": ({"map_output": lambda ids, d: (0 * ids - 1, d + np.inf)}, "ids"),
    "nan": ({"map_output": lambda ids, d: (ids, d * np.nan)}, "distances"),
}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("fault", FAULTS)
def test_incorrect_result_is_rejected(algorithm, fault):
    changes, cause = FAULTS[fault]
    result = validate_index(
        algorithm, partial(ModifiedIndex, algorithm, **changes), own_method=True
    )
    assert result.status == "disagrees"
    assert cause in result.message


@pytest.mark.parametrize("algorithm", ["exact", "lsh"])
def test_dropped_last_point_is_rejected(algorithm):
    factory = partial(ModifiedIndex, algorithm, points=lambda points: points[:-1])
    assert validate_index(algorithm, factory).status == "disagrees"


def test_missing_hash_table_is_rejected():
    assert validate_index("lsh", partial(ModifiedIndex, "lsh", tables=9)).status == "disagrees"


def test_precision_loss_is_rejected_despite_large_offset():
    rows = 1e7 + np.random.default_rng(0).normal(size=(220, 8))
    factory = partial(ModifiedIndex, "exact", rows=lambda rows: rows.astype(np.float32))
    assert validate_index("exact", factory, Workload(rows[:200], rows[200:])).status == "disagrees"


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_arbitrary_points_with_true_distances_are_rejected(algorithm):
    assert validate_index(algorithm, FirstPointsIndex, own_method=True).status == "disagrees"


class FirstPointsIndex:
    def __init__(self, params):
        self.params = params

    def build(self, points):
        self.points = points[: self.params.k]

    def query(self, queries, k, effort=None):
        distances = np.linalg.norm(queries[:, None] - self.points, axis=2)
        return np.argsort(distances), np.sort(distances)


def test_tied_neighbours_count_towards_recall():
    rows = np.random.default_rng(0).integers(2, size=(220, 4))
    reversal = {"points": np.flipud, "map_output": lambda ids, d: (199 - ids, d)}
    result = validate_index(
        "exact", partial(ModifiedIndex, "exact", **reversal), Workload(rows[:200], rows[200:])
    )
    assert (result.agreement, result.metrics["recall"]) == ("exact", 1)


def test_recall_and_distance_ratio_match_known_values():
    workload = Workload(np.array([[1.0], [4], [2], [9]]), np.zeros((1, 1)))
    result = validate_index("graph", FirstPointsIndex, workload, {"k": 2})
    assert result.metrics == {"recall": 0.5, "distance_ratio": pytest.approx(5 / 3), "queries": 1}


@pytest.mark.parametrize("metric", ["l1", "l2", "cosine"])
@pytest.mark.parametrize(
    ("peer", "algorithm"),
    [
        ("sklearn", "exact"),
        ("faiss", "exact"),
        ("faiss", "graph"),
        ("hnswlib", "graph"),
        ("rabitqlib", "graph"),
    ],
)
def test_peers_pass_validation(peer, algorithm, metric):
    pytest.importorskip(peer)
    data = {"generator": "patches", "n": 500, "queries": 40}
    factory = partial(algorace.create, "ann_index", algorithm, peer)
    result = validate_index(algorithm, factory, data, {"metric": metric})
    is_unsupported = metric == "l1" and peer.endswith("lib")
    assert result.status == ("skipped" if is_unsupported else "ok"), result.message


def test_effort_sweep_reuses_builds_and_reports_recall(project):
    project.write(
        "counting.py",
        """
        import algorace

        class Counting:
            def __init__(self, params):
                self.index = algorace.create("ann_index", "graph", "cython", params)

            def build(self, points):
                with open(__file__ + ".log", "a") as log:
                    print(points[0].tobytes().hex(), file=log)
                self.index.build(points)

            def query(self, queries, k, effort):
                return self.index.query(queries, k, effort)

        @algorace.hookimpl
        def ann_index(algorithm):
            return Counting
        """,
    )
    process = project.race(
        """
        plugins: [counting.py]
        backends: [cython, counting]
        measure: {rounds: 1}
        benchmarks:
          - problem: ann_index
            algorithm: graph
            data: {generator: patches, n: 2000, queries: 50}
            params: {effort: [10, 15, 20, 30, 50, 100, 200, 400]}
        """
    )
    assert process.returncode == 0, process.stdout + process.stderr
    builds = pd.Series((project.directory / "counting.py.log").read_text().split())
    assert builds.value_counts().max() < 8
    queries = project.results.query("phase == 'query' and backend == 'counting'")
    assert queries["metric.recall"].iloc[0] < queries["metric.recall"].iloc[-1]
    page = (project.out / "report.html").read_text()
    for text in ("Pareto front", "0.95", "A patch and its neighbours", "data:image/png"):
        assert text in page
