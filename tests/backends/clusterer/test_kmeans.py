import math
import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import algorace
from algorace.problem import Workspace
from algorace_problems.clusterer.data import Blobs
from algorace_problems.clusterer.files import PointFile
from algorace_problems.clusterer.params import KMeansParams
from algorace_problems.clusterer.partitions import compute_error_rate
from algorace_problems.clusterer.seeding import starting_centers
from support import BACKENDS, public_data

COMPILED = BACKENDS[1:]
every_backend = pytest.mark.parametrize("backend", BACKENDS)


def fit_model(backend, points, weights=None, algorithm="kmeans", **params):
    model = algorace.create("clusterer", algorithm, backend, params)
    model.fit(points, weights)
    return model


def make_blobs(**settings):
    return Blobs(**settings).load(None)


@every_backend
def test_costs_match_published_values(backend, tmp_path):
    published = np.loadtxt(public_data("kmeans/published_cost_c1.txt"))
    points = PointFile(file=public_data("kmeans/data.txt")).load(Workspace(tmp_path)).points
    start = public_data("kmeans/c1.txt")
    updates = [0, 1, 19] if backend == "python" else range(20)
    costs = [fit_model(backend, points, k=10, init=start, max_iter=t).cost for t in updates]
    np.testing.assert_allclose(costs, published[list(updates)], rtol=1e-12)


def test_restarts_recover_published_s1_clusters(tmp_path):
    files = {
        "file": public_data("kmeans/s1.data.gz"),
        "labels": public_data("kmeans/s1.labels0.gz"),
    }
    data = PointFile(**files).load(Workspace(tmp_path))
    assert (
        compute_error_rate(
            fit_model("cython", data.points, k=15, restarts=30).labels, data.true_labels
        )
        < 0.01
    )


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("n", "dimensions", "k"),
    [(120_001, 3, 33), (3001, 17, 5), (2001, 200, 3), (6001, 81, 97), (1000, 96, 130)],
)
def test_agrees_with_scikit_learn(backend, threads, n, dimensions, k):
    cluster = pytest.importorskip("sklearn.cluster")
    data = make_blobs(n=n, dimensions=dimensions, clusters=k, separation=0.7, weighted=True)
    start = data.points[:k]
    actual_model = fit_model(
        backend, data.points, data.weights, k=k, init=start, max_iter=15, threads=threads
    )
    reference = cluster.KMeans(k, init=start, n_init=1, max_iter=15, tol=0)
    reference.fit(data.points, sample_weight=data.weights)
    np.testing.assert_array_equal(actual_model.labels, reference.labels_)
    np.testing.assert_allclose(actual_model.centers, reference.cluster_centers_, atol=1e-10)
    assert actual_model.cost == pytest.approx(reference.inertia_, rel=1e-12)


@every_backend
def test_tol_stops_where_scikit_learn_does(backend):
    cluster = pytest.importorskip("sklearn.cluster")
    points = make_blobs(n=1000, separation=1).points
    reference = cluster.KMeans(8, init=points[:8], n_init=1, tol=1e-2).fit(points)
    assert fit_model(backend, points, init=points[:8], tol=1e-2).updates == reference.n_iter_
    assert fit_model(backend, points, init=points[:8]).updates > reference.n_iter_


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("dimensions", [2, 80])
@pytest.mark.parametrize("scale", [1e-25, 1, 1e8])
def test_labels_are_exact_below_float32_resolution(backend, dimensions, scale):
    data = make_blobs(n=1500, dimensions=dimensions, clusters=3, separation=1e5)
    points = data.points * scale
    model = fit_model(backend, points, k=100, max_iter=6)
    np.testing.assert_array_equal(model.labels, cdist(points, model.centers).argmin(axis=1))


@every_backend
@pytest.mark.parametrize("algorithm", ["kmeans", "stream_kmeans", "gmm"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_data_far_from_the_origin(backend, algorithm, dtype):
    data = make_blobs(n=300, dimensions=4, clusters=3, separation=20, offset=1e6, dtype=dtype)
    assert (
        compute_error_rate(
            fit_model(backend, data.points, None, algorithm, k=3).labels, data.true_labels
        )
        == 0
    )


@every_backend
def test_empty_cluster_keeps_center_and_ties_select_first(backend):
    model = fit_model(backend, [[0.0], [1.0], [2.0]], k=3, init=[[50], [1], [1]])
    assert model.centers.tolist() == [[50], [1], [1]]
    assert (model.labels.tolist(), model.cost) == ([1, 1, 1], 2)


@every_backend
def test_mean_is_accurate_after_heavy_point_is_reassigned(backend):
    # Both heavy points start with the light ones, and are then nearer to the outer centres.
    points = [[0.1, 0], [0.2, 0], [-4.3, 0.3], [4.7, 0.1], [-6, 0], [6, 0]]
    start = [[0, 0], [-10, 0], [10, 0]]
    model = fit_model(backend, points, [0.3, 0.3, 1e14, 1e14, 1, 1], k=3, init=start)
    np.testing.assert_allclose(model.centers[0], [0.15, 0], atol=1e-12)


def test_seeding_selects_best_d2_sampled_candidate():
    points, weights = np.array([[0.0], [1.0], [3.0]]), np.array([1e9, 3, 1])
    seconds = [starting_centers(KMeansParams(k=2), points, weights, run)[1] for run in range(2000)]
    # Each of two candidates is 3 with probability 9 / 12, and 3 gives the lower cost.
    assert np.mean(np.equal(seconds, 3)) == pytest.approx(1 - (3 / 12) ** 2, abs=0.02)


@pytest.mark.parametrize(("n", "dimensions"), [(900, 2), (4000, 2), (2000, 40)])
def test_seeding_cost_matches_scikit_learns_greedy_seeding(n, dimensions):
    cluster = pytest.importorskip("sklearn.cluster")
    points = make_blobs(n=n, dimensions=dimensions, clusters=25, separation=20 / dimensions).points

    def compute_mean_cost(seedings):
        return np.mean([cdist(points, c, "sqeuclidean").min(axis=1).sum() for c in seedings])

    actual = (starting_centers(KMeansParams(k=25), points, None, run) for run in range(20))
    expected = (cluster.kmeans_plusplus(points, 25, random_state=run)[0] for run in range(20))
    assert compute_mean_cost(actual) < 1.03 * compute_mean_cost(expected)


@every_backend
def test_partial_fit_matches_fit(backend):
    points = make_blobs(n=1010, clusters=4).points
    whole = fit_model(backend, points, None, "stream_kmeans", k=4, chunk=100)
    model = algorace.create("clusterer", "stream_kmeans", backend, {"k": 4})
    for start in range(0, len(points), 100):
        model.partial_fit(points[start : start + 100])
        assert model.centers.shape == (4, 2)
    np.testing.assert_array_equal(model.centers, whole.centers)
    with pytest.raises(ValueError, match="3 columns, where 2"):
        model.partial_fit(np.ones((5, 3)))


def test_streamed_centres_are_the_means_of_separate_clusters():
    data = make_blobs(n=5000, clusters=4, separation=100, weighted=True)
    model = fit_model("cython", data.points, data.weights, "stream_kmeans", k=4, restarts=3)
    means = [np.average(data.points, 0, data.weights * (data.true_labels == c)) for c in range(4)]
    assert cdist(means, model.centers).min(axis=1).max() < 1e-9


def test_streaming_memory_grows_as_square_root():
    def peak(n, k=4):
        model = algorace.create("clusterer", "stream_kmeans", "cython", {"k": k, "max_iter": 2})
        rng, size = np.random.default_rng(0), math.isqrt(n * k)
        tracemalloc.start()
        for _ in range(n // size):
            model.partial_fit(rng.random((size, 16)))
        assert len(model.centers) == k
        largest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return largest

    peak(100)
    assert 3 < peak(360_000) / peak(10_000) < 8


@pytest.mark.parametrize(
    ("points", "weights", "params", "cause"),
    [
        ([[1.0], [np.nan]], None, {}, r"nan at \[1, 0\]"),
        ([[1.0], [1e20]], None, {}, "past the limit"),
        (np.empty((0, 2)), None, {}, "only 0 points"),
        ([[1.0], [2.0]], [1, -1], {}, "weight 1 is -1"),
        ([[1.0], [2.0]], [0, 0], {}, "every weight is zero"),
        ([[1.0], [2.0]], None, {"init": [[1, 2]]}, "init has 2 columns"),
        ([[1.0], [2.0]], None, {"init": [[1], [2]]}, "init has 2 centres, and k is 1"),
        ([[1.0], [2.0]], None, {"init": "k-means++"}, r"other choices are a matrix, kmeans\+\+"),
    ],
)
def test_invalid_input_raises_with_cause(points, weights, params, cause):
    with pytest.raises(ValueError, match=cause):
        fit_model("cython", points, weights, k=1, **params)
