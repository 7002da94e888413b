"""k-means over int16 codes, against Lloyd's algorithm on SciPy's distances."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import algorace
from algorace_backends.drivers.clusterer.bounded import should_use_bounds

SHAPE, K, UPDATES = (700, 101), 125, 4
DATA = {
    "normal": lambda rng: rng.normal(size=SHAPE),
    "float32": lambda rng: rng.normal(size=SHAPE).astype(np.float32),
    "one dominant axis": lambda rng: rng.normal(1e3 * rng.random((SHAPE[0], 1)), 1, SHAPE),
    "one dominant column": lambda rng: rng.normal(size=SHAPE) * np.r_[1e3, np.ones(SHAPE[1] - 1)],
    "heavy tails": lambda rng: rng.standard_cauchy(SHAPE),
    "mixed scales": lambda rng: (
        rng.normal(size=SHAPE) * np.geomspace(1e-20, 1e13, SHAPE[0])[:, None]
    ),
    "tiny": lambda rng: 1e-120 * rng.normal(size=SHAPE),
}


def fit_model(backend, points, initial, updates):
    assert should_use_bounds(*initial.shape)
    params = {"k": K, "init": initial.tolist(), "max_iter": updates}
    model = algorace.create("clusterer", "kmeans", backend, params)
    model.fit(points)
    return model


@pytest.mark.parametrize("backend", ["cython", "numba"])
@pytest.mark.parametrize("name", DATA)
def test_labels_are_nearest_centers_after_each_update(backend, name):
    points = DATA[name](np.random.default_rng(0))
    for updates in range(UPDATES):
        model = fit_model(backend, points, points[::5][:K], updates)
        np.testing.assert_array_equal(model.labels, cdist(points, model.centers).argmin(axis=1))


@pytest.mark.parametrize("backend", ["cython", "numba"])
def test_ties_select_first_center_for_any_group_order(backend):
    points = np.random.default_rng(1).integers(2, size=SHAPE).astype(float)
    initial = np.resize(points[:70], (K, SHAPE[1]))
    expected = cdist(points, initial, "sqeuclidean").argmin(axis=1)
    np.testing.assert_array_equal(fit_model(backend, points, initial, 0).labels, expected)
