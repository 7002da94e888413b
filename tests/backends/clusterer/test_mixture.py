import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import algorace
from algorace_problems.clusterer.data import Blobs, ThreeGaussians
from algorace_problems.clusterer.partitions import compute_error_rate
from support import BACKENDS

MEANS = [[0, 0], [10, 15], [16, 0]]
every_backend = pytest.mark.parametrize("backend", BACKENDS)


def fit_model(backend, points, weights=None, **params):
    model = algorace.create("clusterer", "gmm", backend, params)
    model.fit(points, weights)
    return model


@every_backend
@pytest.mark.filterwarnings("ignore:Best performing")
@pytest.mark.parametrize(("dimensions", "tol"), [(1, 0), (2, 1e-3), (7, 0), (10, 0), (33, 0)])
def test_agrees_with_scikit_learn(backend, dimensions, tol):
    mixture = pytest.importorskip("sklearn.mixture")
    points = Blobs(n=333, dimensions=dimensions, clusters=3, separation=2).load(None).points
    updates = 12 if dimensions < 10 else 2
    actual_model = fit_model(backend, points, k=3, init=points[:3], max_iter=updates, tol=tol)
    start = {"weights_init": [1 / 3] * 3, "precisions_init": [np.eye(dimensions)] * 3}
    reference = mixture.GaussianMixture(
        3, max_iter=updates, tol=tol, means_init=points[:3], **start
    )
    np.testing.assert_array_equal(actual_model.labels, reference.fit_predict(points))
    np.testing.assert_allclose(actual_model.centers, reference.means_, atol=1e-7)
    np.testing.assert_allclose(actual_model.covariances, reference.covariances_, atol=1e-7)
    np.testing.assert_allclose(actual_model.mixing, reference.weights_, atol=1e-7)


@pytest.mark.parametrize("backend", BACKENDS[1:])
def test_two_threads_recover_the_mixture_and_its_likelihood(backend):
    points = ThreeGaussians(n=170_000, variance=10).load(None).points
    model = fit_model(backend, points, k=3, init=MEANS, threads=2, tol=1e-7)
    np.testing.assert_allclose(model.centers, [[5, 5], [10, 20], [16, 8]], atol=0.1)
    np.testing.assert_allclose(model.covariances[2], [[2.8, 4.2], [4.2, 14]], rtol=0.05)
    pairs = zip(model.centers, model.covariances, strict=True)
    logs = np.transpose([multivariate_normal(*pair).logpdf(points) for pair in pairs])
    assert model.cost == pytest.approx(-logsumexp(logs, 1, model.mixing).sum(), rel=1e-12)


@every_backend
def test_integer_weights_equal_repeated_points(backend):
    points, copies = ThreeGaussians(n=90, variance=9).load(None).points, np.arange(90) % 4
    weighted = fit_model(backend, points, copies, k=3, init=MEANS)
    repeated = fit_model(backend, points.repeat(copies, axis=0), k=3, init=MEANS)
    np.testing.assert_allclose(weighted.covariances, repeated.covariances, rtol=1e-9)
    assert weighted.cost == pytest.approx(repeated.cost, rel=1e-12)


@every_backend
@pytest.mark.parametrize("scale", [1, 1e9])
def test_collapsed_and_empty_components_stay_finite(backend, scale):
    line = np.linspace(10, 11, 20)[:, None] * [1, 3]
    start = np.array([[0, 0], [10, 30], [-1e4, 0]]) * scale
    model = fit_model(backend, np.vstack([np.zeros((5, 2)), line]) * scale, k=3, init=start)
    assert model.labels.tolist() == [0] * 5 + [1] * 20
    np.testing.assert_allclose(model.mixing, [0.2, 0.8, 0], atol=1e-12)
    np.testing.assert_allclose(model.covariances[0], 1e-6 * np.eye(2), atol=1e-12)
    assert np.isfinite(model.cost) and (model.centers[2] == start[2]).all()


@every_backend
def test_distant_initialization_keeps_precision(backend):
    points = Blobs(n=200, clusters=1, offset=1e8).load(None).points
    model = fit_model(backend, points, k=1, init=[[0, 0]], max_iter=1)
    expected = np.cov(points.T, bias=True) + 1e-6 * np.eye(2)
    np.testing.assert_allclose(model.covariances[0], expected, atol=1e-8)


def test_algorithm_b_runs_em_from_kmeans_centers():
    points = ThreeGaussians(variance=20).load(None).points
    first = algorace.create("clusterer", "kmeans", "cython", {"k": 3, "init": MEANS})
    first.fit(points)
    chained = fit_model("cython", points, k=3, init="kmeans", kmeans_init=MEANS)
    assert chained.cost == fit_model("cython", points, k=3, init=first.centers).cost


def test_default_initialization_separates_small_clusters():
    data = ThreeGaussians(variance=1).load(None)
    assert (
        compute_error_rate(fit_model("cython", data.points / 500, k=3).labels, data.true_labels)
        == 0
    )
