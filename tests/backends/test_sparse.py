"""Every algorithm that takes a sparse matrix rejects invalid index arrays, on every backend."""

from importlib.metadata import entry_points

import numpy as np
import pytest
from scipy import sparse

import algorace
from algorace.errors import Unavailable
from algorace_backends.drivers.sparse import validate_sparse

SIZE = 12
LABELS = np.arange(SIZE) % 2
BUILT_IN = ["python", "cython", "numba"]
PEERS = {
    "minhash": ["numpy", "datasketch", "rensa"],
    "kmeans": ["sklearn", "sklearn_elkan", "sklearnex", "faiss"],
    "gmm": ["sklearn"],
    "spectral": ["sklearn"],
    "tree": ["xgboost"],
    "histogram_tree": ["xgboost", "lightgbm"],
    "logistic": ["sklearn"],
    "aggregate": ["scipy", "torch"],
    "pool": ["scipy", "torch"],
    "gcn": ["torch"],
    "sage": ["torch"],
    "gat": ["torch"],
}
"""The peers that pass a sparse argument on to compiled code."""
LAYERS = ["aggregate", "pool", "gcn", "sage", "gat", "janossy", "node_classifier"]
CALLS = [
    ("sketch", "minhash", {}, "update", ()),
    ("ann_index", "exact", {}, "build", ()),
    ("ann_index", "graph", {}, "build", ()),
    ("ann_index", "lsh", {"metric": "l2"}, "build", ()),
    ("ann_index", "lsh", {"metric": "jaccard"}, "build", ()),
    *(
        ("clusterer", name, {"k": 2}, "fit", ())
        for name in ("kmeans", "stream_kmeans", "gmm", "spectral")
    ),
    *(
        ("tree_splitter", name, {}, "fit", (LABELS,))
        for name in ("best_split", "tree", "histogram_tree")
    ),
    ("sgd_model", "logistic", {}, "fit", (LABELS,)),
    ("sgd_model", "logistic", {"buckets": 8}, "fit", (LABELS,)),
    *(("gnn_layer", name, {}, "prepare", ()) for name in LAYERS),
]


def make_matrix(sparse_format="csr"):
    return sparse.csr_array(np.eye(SIZE) + np.eye(SIZE, k=1)).asformat(sparse_format)


def make_invalid_matrix(sparse_format="csr", attribute="indices", position=2, value=10**9):
    matrix = make_matrix(sparse_format)
    getattr(matrix, attribute)[position] = value
    return matrix


def create_or_skip(problem, algorithm, backend, params):
    assert backend in entry_points(group="algorace").names
    try:
        return algorace.create(problem, algorithm, backend, params)
    except Unavailable as error:
        pytest.skip(str(error))


@pytest.mark.parametrize(
    ("backend", "call"),
    [
        pytest.param(backend, call, id=f"{call[1]}-{backend}")
        for call in CALLS
        for backend in BUILT_IN + PEERS.get(call[1], [])
    ],
)
def test_every_algorithm_rejects_invalid_indices(backend, call):
    problem, algorithm, params, method, arguments = call
    instance = create_or_skip(problem, algorithm, backend, params)
    for matrix, message in [
        (make_invalid_matrix(), "row 1 has column index 1000000000"),
        (make_invalid_matrix(value=-1), "row 1 has column index -1"),
        (make_invalid_matrix(attribute="indptr"), "indptr decreases at row 2"),
        (make_invalid_matrix("csc"), "column 1 has row index 1000000000"),
        (make_invalid_matrix("coo", "row"), "entry 2 has index 1000000000 on axis 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            getattr(instance, method)(matrix, *arguments)


@pytest.mark.parametrize(
    ("problem", "algorithm", "params", "setup", "method"),
    [
        ("ann_index", "exact", {}, "build", "query"),
        ("ann_index", "lsh", {"metric": "jaccard"}, "build", "query"),
        ("tree_splitter", "tree", {}, "fit", "predict"),
        ("sgd_model", "logistic", {}, "fit", "predict"),
        ("gnn_layer", "aggregate", {}, "prepare", "forward"),
    ],
)
def test_second_phase_rejects_invalid_indices(problem, algorithm, params, setup, method):
    instance = algorace.create(problem, algorithm, "cython", params)
    getattr(instance, setup)(make_matrix(), *([LABELS] if setup == "fit" else []))
    with pytest.raises(ValueError, match="row 1 has column index 1000000000"):
        getattr(instance, method)(make_invalid_matrix())


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (make_invalid_matrix(value=SIZE), r"X: invalid CSR .* 12, outside the range \[0, 12\)"),
        (make_invalid_matrix(attribute="indptr", position=0, value=1), r"indptr\[0\] is 1"),
        (make_invalid_matrix(attribute="indptr", position=-1), r"indptr\[-1\] is 1000000000"),
        (make_invalid_matrix("bsr", position=0), "invalid BSR matrix: row 0 has column index"),
    ],
)
def test_error_names_the_cause(matrix, message):
    with pytest.raises(ValueError, match=message):
        validate_sparse(matrix, "X")


def test_negative_int32_index_is_rejected_in_a_matrix_wider_than_int32():
    matrix = sparse.csr_array(([1.0], [0], [0, 1]), shape=(1, 2**40))
    matrix.indices = np.array([-1], np.int32)
    with pytest.raises(ValueError, match="column index -1"):
        validate_sparse(matrix, "X")


@pytest.mark.parametrize("sparse_format", ["csr", "csc", "bsr", "coo", "lil", "dok", "dia"])
def test_valid_matrices_give_the_dense_result(sparse_format):
    matrix = make_matrix(sparse_format)
    layer = algorace.create("gnn_layer", "aggregate", "cython", {"reduce": "sum"})
    layer.prepare(matrix)
    np.testing.assert_array_equal(layer.forward(matrix), (matrix @ matrix).toarray())
