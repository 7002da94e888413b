"""Exact search through a projection, against SciPy's distances."""

import cloudpickle
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import algorace
from algorace_backends.drivers.ann_index import projection

POINT_COUNT, DIMENSIONS = 4111, 83
every_compiler = pytest.mark.parametrize("backend", ["cython", "numba"])


@pytest.fixture(autouse=True)
def project_small_inputs(monkeypatch):
    monkeypatch.setattr(projection, "MIN_VALUES", 0)


def make_low_rank_rows(noise=0.03, rank=5):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(POINT_COUNT + 9, rank)) @ rng.normal(size=(rank, DIMENSIONS))
    return rows + noise * rng.normal(size=rows.shape)


def add_outliers(rows):
    rows[100] *= 1e30
    rows[3000, 7] = -1e15
    return rows


DATA = {
    "float32": lambda: make_low_rank_rows().astype(np.float32),
    "bytes": lambda: (128 + 10 * make_low_rank_rows()).clip(0, 255).astype(np.uint8),
    "no residual": lambda: make_low_rank_rows(noise=0),
    "offset": lambda: 1e9 + make_low_rank_rows(),
    "tiny": lambda: 1e-60 * make_low_rank_rows(),
    "near the limit": lambda: 5e98 * make_low_rank_rows(),
    "duplicates": lambda: np.resize(make_low_rank_rows()[:500], (POINT_COUNT + 9, DIMENSIONS)),
    "large residual": lambda: make_low_rank_rows(noise=1),
    "outliers": lambda: add_outliers(make_low_rank_rows()),
}


def assert_exact(backend, rows, metric):
    points, queries = rows[9:], np.vstack([rows[:12], -(rows[:2] / 3)])
    index = algorace.create("ann_index", "exact", backend, {"metric": metric})
    index.build(points)
    assert index._scanner.projection
    expected = cdist(queries, points, "cosine" if metric == "cosine" else "euclidean")
    tolerance = {"rtol": 1e-11, "atol": 1e-14 * (metric == "cosine")}
    for count, k in [(1, 1), (len(queries), 1), (len(queries), 200)]:
        ids, distances = index.query(queries[:count], k)
        np.testing.assert_allclose(distances, np.sort(expected)[:count, :k], **tolerance)
        np.testing.assert_allclose(
            distances, np.take_along_axis(expected[:count], ids, 1), **tolerance
        )


@every_compiler
@pytest.mark.parametrize("name", DATA)
def test_l2_search_is_exact(backend, name):
    assert_exact(backend, DATA[name](), "l2")


@every_compiler
@pytest.mark.parametrize("name", ["float32", "bytes", "tiny"])
def test_cosine_search_is_exact(backend, name):
    assert_exact(backend, DATA[name](), "cosine")


def test_isotropic_data_is_not_projected():
    rows = np.random.default_rng(0).normal(size=(POINT_COUNT, DIMENSIONS))
    assert projection.choose_projection(rows, "l2") is None


@every_compiler
def test_invalid_values_raise_and_the_index_can_be_pickled(backend):
    index, rows = algorace.create("ann_index", "exact", backend), make_low_rank_rows()
    index.build(rows)
    assert cloudpickle.loads(cloudpickle.dumps(index)).query(rows[5:6], 1)[0].item() == 5
    rows[4000, 2] = np.nan
    with pytest.raises(ValueError, match=r"queries.*nan at \[1, 2\]"):
        index.query(rows[3999:4001])
    with pytest.raises(ValueError, match=r"points.*nan at \[4000, 2\]"):
        index.build(rows)
