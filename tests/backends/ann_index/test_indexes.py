"""The three backends' indexes, against SciPy's distances."""

import json
import os
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import algorace
from algorace.problem import Workspace
from algorace_backends.drivers.ann_index.boxes import should_use_boxes
from algorace_backends.drivers.ann_index.grid import choose_grid
from algorace_backends.drivers.ann_index.scan import QuantizedScanner
from algorace_problems.ann_index.data import Patches
from algorace_problems.ann_index.files import VectorFile
from support import BACKENDS, public_data

COMPILED = ["cython", "numba"]
ALGORITHMS = ["exact", "lsh", "graph"]
SCIPY = {"l1": "cityblock", "l2": "euclidean", "cosine": "cosine"}


def build_index(algorithm, backend, points, **params):
    index = algorace.create("ann_index", algorithm, backend, params)
    index.build(points)
    return index


def assert_true_neighbors(index, points, queries, k, metric="l2"):
    ids, distances = index.query(queries, k)
    every = cdist(queries.astype(float), points.astype(float), SCIPY[metric])
    close = {"rtol": 1e-11, "atol": 1e-14 * (metric == "cosine")}
    np.testing.assert_allclose(distances, np.sort(every)[:, :k], **close)
    np.testing.assert_allclose(distances, np.take_along_axis(every, ids, 1), **close)
    assert all(len(set(row)) == k for row in ids.tolist())


def compute_recall(index, points, queries, k, **options):
    true = build_index("exact", "cython", points, metric=index.params.metric).query(queries, k)[1]
    return (index.query(queries, k, **options)[1] <= true[:, -1:] * (1 + 1e-9)).mean()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("metric", SCIPY)
@pytest.mark.parametrize("dtype", ["uint8", "int8", "float32", "float64", ">i4"])
def test_exact_search_at_odd_shapes(backend, metric, dtype):
    rng = np.random.default_rng(0)
    for count, width, k in [(1, 1, 1), (33, 3, 33), (100, 67, 5), (130, 259, 2)]:
        rows = rng.uniform(1, 127 if dtype == "int8" else 256, (count + 5, width)).astype(dtype)
        rows.flags.writeable = False
        index = build_index("exact", backend, np.asfortranarray(rows[:count]), metric=metric)
        assert_true_neighbors(index, rows[:count], rows[count:], k, metric)
        assert_true_neighbors(index, rows[:count], rows[-1:] * 1.5 - 0.25, k, metric)


HARD_TO_QUANTIZE = {
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "an offset": lambda rng, shape: 1e9 + rng.normal(size=shape),
    "tight clusters": lambda rng, shape: rng.normal(
        1e4 * rng.integers(4, size=(shape[0], 1)), 1, shape
    ),
    "uneven columns": lambda rng, shape: rng.normal(size=shape) * np.geomspace(1, 1e6, shape[1]),
    "ties": lambda rng, shape: rng.integers(2, size=shape),
    "tiny": lambda rng, shape: 1e-60 * rng.normal(size=shape),
    "huge": lambda rng, shape: 1e90 * rng.normal(size=shape),
    "constant": lambda rng, shape: np.full(shape, 0.3),
}


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("metric", ["l1", "l2"])
@pytest.mark.parametrize("kind", HARD_TO_QUANTIZE)
def test_data_that_is_hard_to_quantize(backend, metric, kind):
    rows = HARD_TO_QUANTIZE[kind](np.random.default_rng(1), (2300, 6))
    points, queries = rows[:2000], np.vstack([rows[2000:], rows[:3], 50 * rows[:3]])
    index = build_index("exact", backend, points, metric=metric, threads=2)
    assert_true_neighbors(index, points, queries, 7, metric)
    graph = build_index("graph", backend, points, metric=metric, build_effort=40)
    assert compute_recall(graph, points, rows[2000:], 7) > 0.95


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("metric", ["l1", "l2"])
@pytest.mark.parametrize("kind", HARD_TO_QUANTIZE)
@pytest.mark.parametrize(
    ("count", "width", "scanner"),
    [(2000, 19, QuantizedScanner), (700, 49, QuantizedScanner), (9001, 1, None), (9001, 3, None)],
)
def test_bounds_prune_no_true_neighbor(backend, metric, kind, count, width, scanner):
    rows = HARD_TO_QUANTIZE[kind](np.random.default_rng(1), (count + 9, width))
    points, queries = rows[:count], np.vstack([rows[count:], rows[:3], 50 * rows[:3]])
    index = build_index("exact", backend, points, metric=metric)
    assert isinstance(index._scanner, scanner) if scanner else should_use_boxes(points)
    for k in (1, 150):
        assert_true_neighbors(index, points, queries, k, metric)


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("metric", SCIPY)
def test_boxes_on_two_threads(backend, dtype, metric):
    rows = np.random.default_rng(5).uniform(1, 256, (2400, 2)).astype(dtype)
    index = build_index("exact", backend, rows[300:], metric=metric, threads=2)
    assert_true_neighbors(index, rows[300:], rows[:300], 3, metric)


def test_folded_grid_resolves_clusters():
    sample = HARD_TO_QUANTIZE["tight clusters"](np.random.default_rng(6), (128, 20))
    assert choose_grid(sample, folded=True)[1] < 0.2
    assert choose_grid(sample, folded=False)[1] > 3e4 / 255


def test_grid_is_not_folded_for_few_wide_columns():
    sample = np.random.default_rng(6).normal(size=(128, 30)) * np.geomspace(1e-4, 1, 30)
    assert choose_grid(sample, folded=True)[1] == choose_grid(sample, folded=False)[1]


@pytest.mark.parametrize("backend", COMPILED)
def test_distances_far_below_a_step_of_the_grid(backend):
    points = np.ones((5000, 8))
    points[[1, 4000]] = [[2e-30], [1e-30]]
    assert build_index("exact", backend, points).query([[0] * 8], 1)[0].item() == 4000


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("metric", ["l1", "l2"])
def test_clusters_beyond_the_precision_of_a_folded_grid(backend, metric):
    rng = np.random.default_rng(7)
    rows = rng.normal(size=(3020, 21))
    rows[:, 0] += rng.choice([0, 0, 0, 0, 1e11, 2e14, -3e14, 1e15, 1e30], len(rows))
    index = build_index("exact", backend, rows[20:], metric=metric)
    assert_true_neighbors(index, rows[20:], rows[:20], 5, metric)


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("shape", [(300, 5), (3000, 2), (30001, 37)])
@pytest.mark.parametrize(
    ("value", "metric", "cause"),
    [
        (np.nan, "l2", r"nan at \[{}, 0\]"),
        (-np.inf, "l1", r"inf at \[{}, 0\]"),
        (1e100, "cosine", r"\[{}, 0\] is past the limit"),
        (1e-110, "cosine", r"\[{}\] is a zero vector"),
    ],
)
def test_kernels_detect_invalid_value_in_any_row(backend, shape, value, metric, cause):
    valid = np.random.default_rng(8).normal(size=shape)
    index = build_index("exact", backend, valid, metric=metric, threads=2)
    for row in (0, 299, len(valid) - 2):
        invalid = valid.copy()
        invalid[row] = value
        with pytest.raises(ValueError, match="points.*" + cause.format(row)):
            index.build(invalid)
        if row < 300:
            with pytest.raises(ValueError, match="queries.*" + cause.format(row)):
                index.query(invalid[:300])
    assert_true_neighbors(index, valid, valid[:2], 3, metric)


@pytest.mark.parametrize("backend", COMPILED)
def test_the_widest_vectors_do_not_overflow(backend):
    points = np.repeat(np.array([[0], [255], [254], [128]], np.uint8), 2**15, axis=1)
    for algorithm in ("exact", "graph"):
        assert_true_neighbors(build_index(algorithm, backend, points), points, points, 4)


def test_numba_on_a_generic_processor():
    script = """
import numpy as np, algorace
for metric, order, shape in (("l1", 1, (300, 121)), ("l2", 2, (300, 121)), ("l2", 2, (3000, 2))):
    rows = np.random.default_rng(0).normal(size=shape)
    index = algorace.create("ann_index", "exact", "numba", {"metric": metric})
    index.build(rows[9:])
    every = np.linalg.norm(rows[:9, None] - rows[9:], order, axis=2)
    np.testing.assert_allclose(index.query(rows[:9], 5)[1], np.sort(every)[:, :5])
"""
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


@pytest.mark.parametrize("backend", BACKENDS)
def test_exact_reproduces_the_sift_ground_truth(backend, tmp_path):
    names = {"file": "base.fvecs", "query_file": "query.fvecs", "truth": "groundtruth.ivecs"}
    files = {key: public_data(f"sift/{name}") for key, name in names.items()}
    work = VectorFile(**files, queries=5 if backend == "python" else 100).load(Workspace(tmp_path))
    ids, distances = build_index("exact", backend, work.points).query(work.queries, 100)
    differences = work.points[work.published].astype(float) - work.queries[:, None]
    np.testing.assert_allclose(distances, np.linalg.norm(differences, axis=2), rtol=1e-14)
    assert (ids == work.published).mean() > 0.98


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("metric", SCIPY)
def test_graph_recall_on_image_patches(backend, metric, tmp_path):
    work = Patches(n=4000, queries=200).load(Workspace(tmp_path))
    index = build_index("graph", backend, work.points, metric=metric, build_effort=100)
    low, high = (compute_recall(index, work.points, work.queries, 10, effort=e) for e in (10, 200))
    assert low < high
    assert high > 0.95


@pytest.mark.parametrize("backend", BACKENDS)
def test_cosine_graph_deduplicates_proportional_rows(backend):
    rng = np.random.default_rng(10)
    points = np.tile(rng.integers(1, 99, (6, 4)), (80, 1)) * np.arange(1, 481)[:, None]
    index = build_index("graph", backend, points, metric="cosine", degree=4, effort=8)
    assert_true_neighbors(index, points, rng.uniform(1, 99, (30, 4)), 8, "cosine")
    assert_true_neighbors(index, points, rng.uniform(1, 99, (30, 4)), 70, "cosine")


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("algorithm", ["exact", "graph", "lsh"])
def test_index_unpickles_in_another_process(backend, algorithm):
    points = np.random.default_rng(11).normal(size=(3000, 30))
    index = build_index(algorithm, backend, points)
    script = (
        "import pickle, sys; i, q = pickle.load(sys.stdin.buffer); print(i.query(q)[0].tolist())"
    )
    sent = cloudpickle.dumps((index, points[:2]))
    printed = subprocess.check_output([sys.executable, "-c", script], input=sent)
    assert json.loads(printed) == index.query(points[:2])[0].tolist()


def test_python_graph_recall():
    rows = np.random.default_rng(3).normal(size=(650, 8))
    index = build_index("graph", "python", rows[:600], degree=6, build_effort=30)
    assert compute_recall(index, rows[:600], rows[600:], 5, effort=30) > 0.97


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_results_are_independent_of_thread_count(backend, algorithm):
    rows = np.random.default_rng(4).normal(size=(4000, 12)).astype(np.float32)
    one, two = (build_index(algorithm, backend, rows, threads=n).query(-rows, 4) for n in (1, 2))
    np.testing.assert_array_equal(one[1], two[1])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
class TestEdges:
    def test_duplicates_and_zero_vectors(self, backend, algorithm):
        points = np.tile([[0.0, 0], [1, 0], [5, 5]], (70, 1))
        index = build_index(algorithm, backend, points)
        for k in (1, 60, 210):
            assert_true_neighbors(index, points, points[:3], k)

    def test_no_queries(self, backend, algorithm):
        ids, distances = build_index(algorithm, backend, np.eye(3)[[0, 0, 1]]).query(
            np.empty((0, 3)), 2
        )
        assert ids.shape == distances.shape == (0, 2)

    def test_build_copies_points(self, backend, algorithm):
        points = np.eye(4)
        index = build_index(algorithm, backend, points)
        points[:] = 9
        assert_true_neighbors(index, np.eye(4), np.eye(4), 4)

    @pytest.mark.parametrize("metric", ["l2", "cosine"])
    def test_queries_of_any_layout_are_not_modified(self, backend, algorithm, metric):
        points = np.random.default_rng(9).uniform(1, 9, (20, 9))
        index, query_vectors = (
            build_index(algorithm, backend, points, metric=metric),
            points.round(),
        )
        for queries in (
            query_vectors,
            query_vectors[::-2, ::-1],
            query_vectors.astype(">f4"),
            np.asfortranarray(query_vectors),
        ):
            assert_true_neighbors(index, points, queries, 20, metric)
        np.testing.assert_array_equal(query_vectors, points.round())

    def test_sparse_vectors(self, backend, algorithm):
        index = build_index(algorithm, backend, sparse.csr_array(np.eye(4)))
        assert_true_neighbors(index, np.eye(4), np.eye(4), 4)

    def test_invalid_input_raises_with_cause(self, backend, algorithm):
        index = algorace.create("ann_index", algorithm, backend, {"metric": "cosine"})
        with pytest.raises(ValueError, match="call build"):
            index.query(np.eye(3), 1)
        index.build(np.eye(3))
        for call, cause in [
            (lambda: index.query(np.eye(3), 4), "k is 4.*number of points, 3"),
            (lambda: index.query(np.eye(3), 0), "k is 0"),
            (lambda: index.query(np.eye(2), 1), "2 columns, where 3"),
            (lambda: index.query(np.ones(3), 1), "must be a matrix"),
            (lambda: index.query([[1, np.nan, 0]], 1), r"nan at \[0, 1\]"),
            (lambda: index.query(np.diag([1, 1, np.inf]), 1), r"inf at \[2, 2\]"),
            (lambda: index.query(np.diag([1.0, 0, 1]), 1), r"queries\[1\] is a zero vector"),
            (lambda: index.build([[1, 0], [0, 0]]), r"points\[1\] is a zero vector"),
            (lambda: index.build([[1e200]]), "past the limit"),
            (lambda: index.build(np.empty((0, 3))), "not 0"),
            (lambda: index.build([["1"]]), "real numbers"),
            (lambda: index.build(np.ones((1, 2**15 + 1))), "dimensions"),
        ]:
            with pytest.raises(ValueError, match=cause):
                call()
        assert index.query(np.eye(3), 1)[0].tolist() == [[0], [1], [2]]
