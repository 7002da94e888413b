"""The layers against dense algebra, SciPy, brute force and PyTorch Geometric."""

from itertools import permutations

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.special import expit, softmax

import algorace
from algorace_backends.drivers.gnn_layer import core
from algorace_problems.gnn_layer.params import GatParams, JanossyParams

COMPILED = ["cython", "numba"]
DTYPES = [np.float32, np.float64]
CASES = [
    ("aggregate", {"reduce": "max", "steps": 2, "include_self": True}),
    ("aggregate", {"reduce": "mean"}),
    ("gcn", {"out_features": 70}),
    ("sage", {"out_features": 5}),
    ("gat", {"heads": 2, "out_features": 9}),
    ("janossy", {"out_features": 3}),
]


def make_irregular_graph(nodes=30, count=120):
    """Directed and weighted, with self-loops, repeated edges and three isolated nodes."""
    rng = np.random.default_rng(0)
    ends = np.hstack([rng.integers(nodes - 3, size=(2, count)), [[1, 1, 2], [4, 4, 2]]])
    return sparse.coo_array((rng.uniform(0.5, 2, count + 3), tuple(ends)), (nodes, nodes))


def make_random_rows(count, width, dtype=np.float64):
    return np.random.default_rng(1).normal(size=(count, width)).astype(dtype)


def forward(algorithm, backend, graph, features, **params):
    layer = algorace.create("gnn_layer", algorithm, backend, params)
    layer.prepare(graph)
    out = layer.forward(features)
    assert out.dtype == features.dtype
    return out


def assert_close(actual, expected):
    tolerance = 5e-6 if actual.dtype == np.float32 else 1e-12
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("width", [1, 2, 3, 4, 7, 8, 11, 16, 17, 40, 65, 1433])
def test_reductions_at_every_width(backend, width, dtype):
    graph, rows = make_irregular_graph(), -np.abs(make_random_rows(30, width, dtype))
    counts = np.bincount(graph.row, minlength=30)[:, None]
    assert_close(forward("aggregate", backend, graph, rows), graph @ rows)
    means = graph @ rows / np.maximum(counts, 1)
    assert_close(forward("aggregate", backend, graph, rows, reduce="mean"), means)
    maxima = np.full(rows.shape, -np.inf)
    np.maximum.at(maxima, graph.row, graph.data[:, None] * rows[graph.col])
    actual = forward("aggregate", backend, graph, rows, reduce="max")
    assert_close(actual, np.where(counts, maxima, 0))


@pytest.mark.parametrize("steps", [1, 2, 4])
def test_max_with_self_is_breadth_first_search(backend, steps):
    graph = (make_irregular_graph(count=60).tocsr() > 0).astype(float)
    reached = forward(
        "aggregate", backend, graph, np.eye(30), reduce="max", include_self=True, steps=steps
    )
    assert np.array_equal(reached, shortest_path(graph, unweighted=True) <= steps)


def test_more_steps_distinguish_two_nodes(backend):
    """The end of a path of 4 and of a longer one: the degrees first differ three hops away."""

    def end_of_path(length, steps):
        path = sparse.diags_array([np.ones(length - 1)] * 2, offsets=[-1, 1])
        ones = np.ones((length, 1))
        return forward("aggregate", backend, path, ones, include_self=True, steps=steps)[0, 0]

    assert [end_of_path(9, steps) for steps in (1, 2, 3, 4)] == [2, 5, 13, 35]
    assert [end_of_path(4, steps) for steps in (1, 2, 3, 4)] == [2, 5, 13, 34]


@pytest.mark.parametrize("width", [1, 3, 20])
@pytest.mark.parametrize("position", [0, 1, 2])
def test_max_propagates_nan(backend, width, position):
    rows = make_random_rows(3, width, np.float32)
    rows[position] = np.nan
    assert np.isnan(forward("aggregate", backend, np.ones((3, 3)), rows, reduce="max")).all()


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("width", [1, 7])
def test_node_of_degree_one_million(backend, width):
    count = 10**6 + 1
    starts = np.r_[0, np.full(count, count - 1)]
    star = sparse.csr_array((np.ones(count - 1), np.arange(1, count), starts))
    rows = np.random.default_rng(0).random((count, width), np.float32)
    total = rows[1:].sum(axis=0, dtype=float)
    assert_close(forward("aggregate", backend, star, rows, threads=2)[0], total)
    largest = forward("aggregate", backend, star, rows, reduce="max")[0]
    assert np.array_equal(largest, rows[1:].max(axis=0))
    if width > 1:
        even = {"lin.weight": np.eye(7), **dict.fromkeys(["att_src", "att_dst", "bias"], [0] * 7)}
        attended = forward("gat", backend, star, rows, out_features=7, weights=even)
        assert_close(attended[0], rows.mean(axis=0, dtype=float))


@pytest.mark.parametrize("scale", [1, 8, 300])
@pytest.mark.parametrize(("heads", "width"), [(1, 3), (1, 9), (1, 40), (3, 5)])
def test_gat_matches_a_dense_softmax(backend, scale, heads, width):
    """At the largest scale, an exponential of a score overflows."""
    graph, rows = make_irregular_graph(), scale * make_random_rows(30, 21)
    params = {"heads": heads, "out_features": width}
    weights = GatParams(**params).weights_for(21)
    messages = (rows @ weights["lin.weight"].T).reshape(30, heads, width)
    sources, targets = (np.vecdot(messages, weights[end][0]) for end in ("att_src", "att_dst"))
    scores = targets[:, None] + sources
    scores = np.maximum(scores, 0.2 * scores)
    counts = sparse.coo_array((np.ones(graph.nnz), graph.coords), graph.shape).toarray()
    np.fill_diagonal(counts, 1)
    with np.errstate(divide="ignore"):
        attention = softmax(scores + np.log(counts)[..., None], axis=1)
    expected = np.einsum("tsh,shw->thw", attention, messages).reshape(30, -1) + weights["bias"]
    assert_close(forward("gat", backend, graph, rows, **params), expected)


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("algorithm", ["gcn", "sage", "gat"])
def test_large_features_are_transformed_first_with_the_same_result(backend, algorithm, monkeypatch):
    graph, rows = make_irregular_graph(), make_random_rows(30, 16)
    expected = forward(algorithm, "python", graph, rows, out_features=16)
    monkeypatch.setattr(core, "CACHED_BYTES", 0)
    assert_close(forward(algorithm, backend, graph, rows, out_features=16), expected)


@pytest.mark.parametrize(("algorithm", "params"), CASES)
def test_outputs_are_permutation_equivariant(backend, algorithm, params):
    graph, rows = make_irregular_graph().tocsr(), make_random_rows(30, 21)
    order = np.random.default_rng(2).permutation(30)
    renumbered = forward(algorithm, backend, graph[order][:, order], rows[order], **params)
    assert_close(renumbered, forward(algorithm, backend, graph, rows, **params)[order])


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize(("algorithm", "params"), CASES)
def test_results_are_independent_of_thread_count(backend, algorithm, params):
    graph, rows = make_irregular_graph(9001, 60_000), make_random_rows(9001, 70, np.float32)
    one, three = (forward(algorithm, backend, graph, rows, **params, threads=t) for t in (1, 3))
    assert np.array_equal(one, three)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_pool(backend, reduce):
    batch, rows = np.array([2, 0, 0, 2, 2, 3]), make_random_rows(6, 7) - 5
    expected = [getattr(np, reduce)(rows[batch == g], axis=0) for g in (0, 2, 3)]
    pooled = forward("pool", backend, batch == np.arange(4)[:, None], rows, reduce=reduce)
    assert_close(pooled, np.insert(expected, 1, 0, axis=0))


def test_janossy_with_the_average_is_the_mean(backend):
    graph, rows = (make_irregular_graph().tocsr() > 0).astype(float), make_random_rows(30, 7)
    means = graph @ rows / np.maximum(graph.sum(axis=1), 1)[:, None]
    assert_close(forward("janossy", backend, graph, rows, function="average"), means)


def test_janossy_against_every_ordering(backend):
    rows, w = make_random_rows(5, 3), JanossyParams(out_features=2).weights_for(3)

    def lstm(order):
        hidden = cell = np.zeros(2)
        for row in rows[list(order)]:
            gates = w["weight_ih_l0"] @ row + w["weight_hh_l0"] @ hidden
            i, f, g, o = np.split(gates + w["bias_ih_l0"] + w["bias_hh_l0"], 4)
            cell = expit(f) * cell + expit(i) * np.tanh(g)
            hidden = expit(o) * np.tanh(cell)
        return hidden

    graph = np.tril(np.ones((5, 5)), -1)
    expected = [np.mean([lstm(o) for o in permutations(range(v))], axis=0) for v in range(5)]
    assert_close(forward("janossy", backend, graph, rows, out_features=2, exact_degree=4), expected)
    sampled = forward("janossy", backend, graph, rows, out_features=2, samples=1000)[4]
    assert 0 < np.abs(sampled - expected[4]).max() < 0.02


@pytest.mark.parametrize(("width", "dtype"), [(7, np.float32), (150, np.float64)])
@pytest.mark.parametrize(
    ("algorithm", "name", "options"),
    [
        ("gcn", "GCNConv", {}),
        ("sage", "SAGEConv", {}),
        ("gat", "GATConv", {"heads": 3}),
        ("gat", "GATConv", {"heads": 2, "concat": False, "negative_slope": 0.05}),
    ],
)
def test_layers_match_pytorch_geometric(
    geometric_nn, backend, algorithm, name, options, width, dtype
):
    nn, torch = geometric_nn, pytest.importorskip("torch")
    torch.manual_seed(0)
    reference = getattr(nn, name)(width, 20, **options).double().requires_grad_(False)
    for weight in reference.parameters():
        weight.uniform_(-0.3, 0.3)
    graph, rows = make_irregular_graph(), make_random_rows(30, width, dtype)
    arguments = [torch.tensor(rows).double(), torch.tensor(np.array([graph.col, graph.row])).long()]
    expected = reference(*arguments, *[torch.tensor(graph.data)] * (algorithm == "gcn")).numpy()
    params = {"out_features": 20, "weights": reference.state_dict(), **options}
    assert_close(forward(algorithm, backend, graph, rows, **params), expected)


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("nodes", [1, 5, 8, 13])
@pytest.mark.parametrize("width", [3, 90])
def test_products_of_every_width_write_within_bounds(backend, width, nodes, dtype):
    graph, rows = np.ones((nodes, nodes)), make_random_rows(nodes, width, dtype)
    for columns in (1, 4, 5, 8, 15, 16, 17, 31, 49, 64, 65, 127):
        reference, root_weights = np.split(make_random_rows(2 * columns, width), 2)
        bias = np.arange(columns)
        weights = {"lin_l.weight": reference, "lin_l.bias": bias, "lin_r.weight": root_weights}
        actual = forward("sage", backend, graph, rows, out_features=columns, weights=weights)
        assert_close(
            actual, rows.mean(axis=0, dtype=float) @ reference.T + bias + rows @ root_weights.T
        )


def test_janossy_matches_pytorch_lstm(backend):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    lstm, rows = torch.nn.LSTM(4, 3).double().requires_grad_(False), make_random_rows(2, 4)
    expected = np.mean([lstm(torch.tensor(rows[o]))[0][-1].numpy() for o in ([0, 1], [1, 0])], 0)
    params = {"out_features": 3, "weights": lstm.state_dict()}
    assert_close(forward("janossy", backend, np.ones((2, 2)), rows, **params)[0], expected)


@pytest.mark.parametrize(
    ("graph", "params", "cause"),
    [
        (np.ones((3, 2)), {}, "square"),
        (np.ones((2, 2)), {}, "3 rows, for 2 nodes"),
        (np.full((3, 3), np.nan), {}, "not a finite"),
        (-np.eye(3), {}, "negative"),
        (sparse.csr_array(([1.0], [7], [0, 1, 1, 1]), (3, 3)), {}, "column index 7"),
        (np.eye(3), {"weights": {"bias": [1]}}, "must be lin.weight, bias"),
        (np.eye(3), {"weights": {"lin.weight": np.ones((2, 16)), "bias": [0] * 16}}, "shape"),
    ],
)
def test_invalid_input_raises_with_cause(backend, graph, params, cause):
    with pytest.raises(ValueError, match=cause):
        forward("gcn", backend, graph, np.ones((3, 2)), **params)


@pytest.mark.parametrize("backend", ["cython", "numba"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 3, 40])
def test_rows_of_every_length_reduce_only_their_edges(backend, width, dtype):
    rng = np.random.default_rng(0)
    counts = rng.permutation([*range(40), 511, 512, 513, 1025, *[0] * 7000])
    sources = rng.integers(1, len(counts), counts.sum())
    sources[0] = 0
    starts = np.concatenate([[0], counts.cumsum()])
    graph = sparse.csr_array((rng.random(len(sources)), sources, starts), (len(counts),) * 2)
    rows = make_random_rows(len(counts), width, dtype)
    rows[0] = np.nan
    layer = algorace.create("gnn_layer", "aggregate", backend)
    layer.prepare(graph)
    limit = 1e3 * np.finfo(dtype).eps
    np.testing.assert_allclose(layer.forward(rows), graph @ rows, rtol=limit, atol=limit)


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("nodes", [3, 64, 141])
def test_product_with_matrix_larger_than_cache(backend, nodes, dtype):
    rows, matrix = make_random_rows(nodes, 801, dtype), make_random_rows(83, 801) / 30
    weights = {"lin.weight": matrix, "bias": np.arange(83)}
    actual = forward("gcn", backend, np.eye(nodes), rows, out_features=83, weights=weights)
    assert_close(actual, rows @ matrix.T + np.arange(83))
