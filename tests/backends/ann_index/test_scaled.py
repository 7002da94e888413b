"""Exact search with scaled codes, against SciPy's distances."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import algorace
from algorace_backends.drivers.ann_index import projection, scaled

every_compiler = pytest.mark.parametrize("backend", ["cython", "numba"])


@pytest.fixture
def force_scaled_codes(monkeypatch):
    monkeypatch.setattr(scaled, "MIN_VALUES", 0)
    monkeypatch.setattr(scaled, "CANDIDATE_COST", 0)


def scale_rows(rng, shape, exponents):
    return rng.normal(size=shape) * 10.0 ** rng.choice(exponents, (shape[0], 1))


def make_aligned_rows(rng, shape, columns):
    """Rows of nearly one direction, whose products reach the limits of int16."""
    rows = 1e-3 * rng.normal(size=shape)
    rows[:, columns] += rng.choice([-1, 0, 1], (shape[0], 1)) * rng.uniform(1, 2, (shape[0], 1))
    return rows


DATA = {
    "float32": lambda rng, shape: rng.normal(size=shape).astype(np.float32),
    "bytes": lambda rng, shape: rng.integers(256, size=shape, dtype=np.uint8),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "offset": lambda rng, shape: 1e9 + rng.normal(size=shape),
    "huge": lambda rng, shape: 1e90 * rng.normal(size=shape),
    "many scales": lambda rng, shape: scale_rows(rng, shape, np.linspace(-3, 3)),
    "outliers": lambda rng, shape: scale_rows(rng, shape, [0] * 9 + [14, 15, 16, 25, 60]),
    "duplicates": lambda rng, shape: np.resize(rng.normal(size=(7, shape[1])), shape),
    "aligned": lambda rng, shape: make_aligned_rows(rng, shape, slice(None)),
    "aligned in one half": lambda rng, shape: make_aligned_rows(rng, shape, slice(2, None, 4)),
    "aligned in one pair": lambda rng, shape: make_aligned_rows(rng, shape, slice(2)),
}


def assert_exact(backend, rows, metric="l2"):
    points, queries = rows[9:], np.vstack([rows[:12], -(rows[:2] / 3)])
    index = algorace.create("ann_index", "exact", backend, {"metric": metric})
    index.build(points)
    assert len(index._scanner.points.sizes)
    expected = cdist(queries, points, "cosine" if metric == "cosine" else "euclidean")
    tolerance = {"rtol": 1e-11, "atol": 1e-14 * (metric == "cosine")}
    # The largest k fills the list of deferred candidates.
    for count, k in [(1, 3), (len(queries), 1), (len(queries), 10), (5, 600)]:
        ids, distances = index.query(queries[:count], k)
        np.testing.assert_allclose(distances, np.sort(expected)[:count, :k], **tolerance)
        np.testing.assert_allclose(
            distances, np.take_along_axis(expected[:count], ids, 1), **tolerance
        )
        assert all(len(set(row)) == k for row in ids.tolist())
    return index


@every_compiler
@pytest.mark.parametrize("name", DATA)
@pytest.mark.usefixtures("force_scaled_codes")
def test_l2_search_is_exact(backend, name):
    for width in (33, 131):
        assert_exact(backend, DATA[name](np.random.default_rng(0), (1100, width)))


@every_compiler
@pytest.mark.parametrize("name", ["float32", "bytes", "many scales"])
@pytest.mark.usefixtures("force_scaled_codes")
def test_cosine_search_is_exact(backend, name):
    assert_exact(backend, DATA[name](np.random.default_rng(1), (1000, 70)), "cosine")


@every_compiler
@pytest.mark.usefixtures("force_scaled_codes")
def test_points_at_the_center_are_ranked(backend):
    rng = np.random.default_rng(2)
    rows = scale_rows(rng, (1000, 40), [0] * 9 + [-14, -15, -16, -25, -60])
    rows[:3] = 1e-25 * rng.normal(size=(3, 40))
    index = assert_exact(backend, rows)
    assert (index._scanner.points.sizes[0, :991] == 0).any()


@every_compiler
@pytest.mark.usefixtures("force_scaled_codes")
def test_search_through_a_projection_is_exact(backend, monkeypatch):
    monkeypatch.setattr(projection, "MIN_VALUES", 0)
    rng = np.random.default_rng(3)
    rows = scale_rows(rng, (4200, 5), [-1, 0]) @ rng.normal(size=(5, 70))
    assert assert_exact(backend, rows + 0.05 * rng.normal(size=rows.shape))._scanner.projection


def test_tight_clusters_keep_the_grid():
    rng = np.random.default_rng(4)
    rows = rng.normal(size=(9000, 64))
    assert scaled.choose_center(rows, "l2") is not None
    assert scaled.choose_center(rows + 1e4 * rng.integers(4, size=(9000, 1)), "l2") is None
