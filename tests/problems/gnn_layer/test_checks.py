"""Validation rejects subtly incorrect layers, even without a reference, and accepts the peers."""

from functools import partial

import numpy as np
import pytest
from scipy import sparse

import algorace
from algorace.errors import InputError
from algorace.problem import Trial, Workspace
from algorace_problems.gnn_layer.data import PowerLaw
from algorace_problems.gnn_layer.dataset import Dataset
from algorace_problems.gnn_layer.plugin import algorace_problem
from support import validate_backend

DATA = {"generator": "block_model", "n": 200, "features": 24, "weighted": True, "graphs": 40}
CASES = {
    "aggregate": {"reduce": "mean", "steps": 3},
    "gcn": {},
    "sage": {},
    "gat": {"heads": 2},
    "janossy": {"out_features": 4},
    "pool": {"reduce": "mean"},
    "node_classifier": {"epochs": 10},
}


def identity(value):
    return value


def make_variant(algorithm, settings=None, graph=identity, rows=identity, result=identity):
    class Variant:
        def __init__(self, params):
            changed = params.model_copy(update=settings)
            self.inner = algorace.create("gnn_layer", algorithm, "cython", changed)

        def prepare(self, adjacency):
            self.inner.prepare(graph(adjacency))

        def fit(self, features, labels, held_out):
            self.inner.fit(rows(features), labels, held_out)
            self.weights = self.inner.weights
            self.losses = np.resize(self.inner.losses, CASES[algorithm]["epochs"])

        def forward(self, features):
            return result(self.inner.forward(rows(features)))

    return Variant


def get_status(algorithm, factory, data=DATA, params=None, **options):
    params = CASES[algorithm] if params is None else params
    return validate_backend(
        "gnn_layer", algorithm, data, params, factory, reference="cython", **options
    ).status


def drop_last_edge(matrix):
    starts = np.minimum(matrix.indptr, matrix.nnz - 1)
    return sparse.csr_array((matrix.data[:-1], matrix.indices[:-1], starts), matrix.shape)


FAULTS = {
    "a dropped edge": {"graph": drop_last_edge},
    "half precision": {"rows": lambda rows: rows.astype(np.float16).astype(rows.dtype)},
    "an incorrect scale": {"result": lambda out: out * 1.002},
    "a dropped row": {"result": lambda out: out[:-1]},
    "a NaN": {"result": lambda out: np.where(out == out.max(), np.nan, out)},
}


@pytest.mark.parametrize("algorithm", CASES)
def test_unmodified_variant_passes(algorithm):
    assert get_status(algorithm, make_variant(algorithm)) == "ok"


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("algorithm", CASES)
def test_faults_are_rejected(algorithm, fault):
    # With `own_method`, a difference from the reference is no evidence, so the checks must act.
    has_independent_check = algorithm not in ("janossy", "node_classifier")
    assert (
        get_status(
            algorithm, make_variant(algorithm, **FAULTS[fault]), own_method=has_independent_check
        )
        == "disagrees"
    )


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("aggregate", {"steps": 2}),
        ("aggregate", {"include_self": True}),
        ("pool", {"reduce": "sum"}),
        ("gat", {"negative_slope": 0.19}),
        ("janossy", {"samples": 3}),
        ("node_classifier", {"epochs": 9}),
        ("node_classifier", {"weight_decay": 0}),
        ("node_classifier", {"hold_out": "zero"}),
    ],
)
def test_other_settings_are_rejected(algorithm, settings):
    assert get_status(algorithm, make_variant(algorithm, settings)) == "disagrees"


def test_own_method_must_reach_minimum_accuracy():
    def get_own_method_status(**settings):
        return get_status(
            "node_classifier", make_variant("node_classifier", settings), own_method=True
        )

    assert get_own_method_status(learning_rate=0.0101) == "ok"
    assert get_own_method_status(learning_rate=1e-9) == "disagrees"


@pytest.mark.parametrize(
    ("differences", "excused"),
    [
        (np.geomspace(1e-18, 1e-3, 100), True),
        (np.geomspace(1e-12, 1e-3, 100), False),
        (np.r_[np.zeros(99), 1e-5], False),
        (np.zeros(100), False),
    ],
)
def test_only_gradual_loss_divergence_is_excused(differences, excused):
    classifier = algorace_problem().algorithm("node_classifier")
    reason = classifier.excuse(None, {"losses": np.ones(100)}, {"losses": 1 + differences})
    assert bool(reason) == excused


def test_amplified_rounding_is_valid():
    data, params = {"generator": "block_model", "n": 300}, {"epochs": 1000, "dropout": 0}
    numba = partial(algorace.create, "gnn_layer", "node_classifier", "numba")
    assert get_status("node_classifier", numba, data, params) == "ok"


@pytest.mark.parametrize(("degree", "expected_status"), [(5000, "ok"), (10**6, "disagrees")])
def test_naive_float32_sum_passes_only_below_term_limit(degree, expected_status):
    graph = sparse.csr_array((np.ones(degree), np.zeros(degree, int), [0, degree]))
    data = Dataset(graph, np.full((1, 2), 0.1, np.float32), graph)
    factory = partial(algorace.create, "gnn_layer", "aggregate", "scipy")
    assert get_status("aggregate", factory, data, {}) == expected_status
    assert get_status("aggregate", make_variant("aggregate"), data, {}) == "ok"


def test_error_is_detected_beside_row_of_large_magnitude():
    graph = sparse.csr_array(([1e6, 1.0], [0, 1], [0, 1, 2]))
    data = Dataset(graph, np.ones((2, 1), np.float32), graph)
    faulty = make_variant("aggregate", result=lambda out: out + np.float32([[0], [0.01]]))
    assert get_status("aggregate", faulty, data, {}) == "disagrees"


@pytest.mark.parametrize(
    ("peer", "algorithm"),
    [("scipy", "aggregate"), *(("torch", name) for name in ("aggregate", "gcn", "sage", "gat"))],
)
def test_peers_agree(peer, algorithm):
    pytest.importorskip(peer.replace("torch", "torch"))
    assert get_status(algorithm, partial(algorace.create, "gnn_layer", algorithm, peer)) == "ok"


@pytest.mark.parametrize(
    ("algorithm", "params", "cause"),
    [
        ("aggregate", {"steps": 100}, "overflow float32 at step"),
        ("node_classifier", {}, "needs labels"),
        ("sage", {"weights": {"bias": [1]}}, "lin_l.weight"),
    ],
)
def test_invalid_trial_is_refused(tmp_path, algorithm, params, cause):
    definition = algorace_problem().algorithm(algorithm)
    trial = Trial(PowerLaw(n=50).load(Workspace(tmp_path)), definition.params(**params))
    with pytest.raises(InputError, match=cause):
        definition.admit(trial)
