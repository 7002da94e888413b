"""The peers' adapters, against SciPy and the `python` backend. A missing library is a skip."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import algorace
from algorace.errors import Unavailable, Unsupported

SCIPY_METRICS = {"l1": "cityblock", "l2": "euclidean", "cosine": "cosine"}
EXACT_PEERS = {
    "faiss": ["l1", "l2", "cosine"],
    "faiss_sq8": ["l2"],
    "faiss_panorama": ["l2", "cosine"],
    "pykdtree": ["l2", "cosine"],
    "scipy": ["l1", "l2", "cosine"],
    "sklearnex": ["l1", "l2", "cosine"],
}


def create_or_skip(problem, algorithm, backend, params=None):
    try:
        return algorace.create(problem, algorithm, backend, params)
    except Unavailable as error:
        pytest.skip(str(error))


def make_bytes(row_count, dimensions):
    return np.random.default_rng(row_count).integers(1, 256, (row_count, dimensions), np.uint8)


@pytest.mark.parametrize(("query_count", "k"), [(1, 1), (20, 7)])
@pytest.mark.parametrize(
    ("backend", "metric"), [(name, metric) for name in EXACT_PEERS for metric in EXACT_PEERS[name]]
)
def test_exact_search_returns_the_smallest_distances(backend, metric, query_count, k):
    index = create_or_skip("ann_index", "exact", backend, {"metric": metric})
    points, queries = make_bytes(700, 16), make_bytes(query_count, 16)
    index.build(points)
    ids, distances = index.query(queries, k)
    expected = cdist(queries, points, SCIPY_METRICS[metric])
    np.testing.assert_array_equal(np.take_along_axis(expected, ids, 1), np.sort(expected)[:, :k])
    np.testing.assert_allclose(distances, np.sort(expected)[:, :k], rtol=2e-5)


@pytest.mark.parametrize("algorithm", ["exact", "graph"])
@pytest.mark.parametrize("offset", [0.5, 256.0, -256.0])
def test_faiss_sq8_rejects_values_that_it_would_truncate(algorithm, offset):
    index, points = create_or_skip("ann_index", algorithm, "faiss_sq8"), make_bytes(50, 16)
    index.build(points.astype(np.float32))
    np.testing.assert_array_equal(index.query(points, 1)[0].ravel(), np.arange(50))
    with pytest.raises(Unsupported, match="integers from 0 to 255"):
        index.query(points + offset, 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("algorithm", "params"),
    [
        *(("aggregate", {"reduce": name, "steps": 2}) for name in ("sum", "mean", "max")),
        ("pool", {"reduce": "mean"}),
        *((name, {"out_features": width}) for name in ("gcn", "sage", "gat") for width in (3, 9)),
        ("gat", {"heads": 3}),
        ("gat", {"heads": 2, "concat": False, "negative_slope": 0.05}),
    ],
)
def test_torch_layers_match_the_reference(algorithm, params, dtype):
    rng = np.random.default_rng(0)
    graph = sparse.random_array((40, 40), density=0.06, format="csr", rng=rng)
    features = rng.normal(size=(40, 6)).astype(dtype)
    outputs = []
    for backend in ("torch", "python"):
        layer = create_or_skip("gnn_layer", algorithm, backend, params)
        layer.prepare(graph)
        outputs.append(layer.forward(features))
    np.testing.assert_allclose(*outputs, atol=50 * np.finfo(dtype).eps)
