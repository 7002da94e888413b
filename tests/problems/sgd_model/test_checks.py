from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse, special
from scipy.io import loadmat

import algorace
from algorace_problems.sgd_model.cells import run_filter
from algorace_problems.sgd_model.classical import System
from algorace_problems.sgd_model.dataset import Rows, Split
from algorace_problems.sgd_model.hashing import compute_hashed_terms, hashed
from algorace_problems.sgd_model.params import LogisticParams
from support import public_data, validate_backend

CASES = {
    "logistic": ({"generator": "gaussian", "n": 500}, {"l2": 0.01, "epochs": 3}),
    "kalman": ({"generator": "linear", "n": 8, "test_n": 2, "steps": 6}, {"epochs": 3}),
    "rnn": ({"generator": "nonlinear", "n": 16, "test_n": 8, "steps": 6}, {"epochs": 3}),
}


def make_variant(
    algorithm, change=None, data=lambda X, y: (X, y), map_output=lambda values: values
):
    class Variant:
        def __init__(self, params):
            changed = params.model_copy(update=change(params) if change else {})
            self.inner = algorace.create("sgd_model", algorithm, "cython", changed)

        def fit(self, X, y):
            self.inner.fit(*data(X, y))
            self.weights = self.inner.weights
            self.intercept = getattr(self.inner, "intercept", None)

        def predict(self, X):
            return map_output(self.inner.predict(X))

    return Variant


FAULTS = {
    "a dropped last item": {"data": lambda X, y: (X[:-1], y[:-1])},
    "an epoch too few": {"change": lambda p: {"epochs": p.epochs - 1}},
    "an incorrect normalisation": {"change": lambda p: {"learning_rate": p.learning_rate * 7 / 8}},
    "half-precision data": {"data": lambda X, y: (X.astype(np.float16), y)},
    "half-precision predictions": {"map_output": lambda values: values.astype(np.float16)},
    "shifted predictions": {"map_output": lambda values: np.roll(values, 1)},
}


@pytest.mark.parametrize("algorithm", CASES)
@pytest.mark.parametrize("fault", FAULTS)
def test_subtly_incorrect_backends_are_rejected(algorithm, fault):
    faulty = make_variant(algorithm, **FAULTS[fault])
    assert validate_backend("sgd_model", algorithm, *CASES[algorithm], faulty).status == "disagrees"


@pytest.mark.parametrize("algorithm", CASES)
def test_unmodified_backend_passes(algorithm):
    result = validate_backend("sgd_model", algorithm, *CASES[algorithm], make_variant(algorithm))
    assert result.agreement in ("exact", "close")


@pytest.mark.parametrize("change", [{"intercept_l2": 0.01}, {"l2": 0.02}])
def test_incorrect_penalty_is_rejected(change):
    faulty = make_variant("logistic", lambda params: change)
    assert (
        validate_backend("sgd_model", "logistic", *CASES["logistic"], faulty).status == "disagrees"
    )


@pytest.mark.parametrize("algorithm", CASES)
def test_own_method_must_reach_error_bound(algorithm):
    untrained = make_variant(algorithm, lambda params: {"learning_rate": 1e-9})
    data, params = CASES[algorithm]
    result = validate_backend(
        "sgd_model", algorithm, data, params | {"epochs": 40}, untrained, own_method=True
    )
    assert result.status == "disagrees"
    assert "at most" in result.message


def test_rounding_is_excused_only_for_unstable_rate():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 5))
    y = (X[:, 0] > 0.3 * rng.logistic(size=len(X))).astype(int)
    perturbed = make_variant("logistic", lambda p: {"learning_rate": p.learning_rate * (1 + 1e-15)})
    for rate, agreed in ((0.1, True), (30, False)):
        params = {"learning_rate": rate}
        result = validate_backend("sgd_model", "logistic", Split(Rows(X, y)), params, perturbed)
        assert (result.agreement == "close") == agreed
        assert agreed or "overshoot" in result.message or "rmse" in result.message


def make_cancelling_rows(seed, scale):
    """The first user's column 27 hashes twice to one bucket, with opposite signs."""
    params = {"learning_rate": 0.1, "buckets": 97, "unhashed": 1, "personalise": True}
    assert not hashed(LogisticParams(**params), np.eye(34)[[27]], [1]).count_nonzero()
    rng = np.random.default_rng(seed)
    X = np.zeros((2, 34))
    X[:, 27] = rng.normal(0, scale, 2)
    return Split(Rows(sparse.csr_array(X), np.array([1, 0]), np.array([1, 0]))), params


class FusedMultiplyAddModel:
    """The dense rule, adding one hashed entry at a time with a single rounding."""

    def __init__(self, params):
        self.params, self.weights, self.intercept = params, np.zeros(98), 0.0

    def fit(self, X, y, users):
        for i, label in enumerate(y):
            update = self.params.learning_rate * (label - self.predict(X[[i]], users[[i]])[0])
            self.intercept += update
            for copy in compute_hashed_terms(self.params, X[[i]], users[[i]]):
                for j, x in zip(copy.indices, copy.data, strict=True):
                    self.weights[j] = Fraction(self.weights[j]) + Fraction(update) * Fraction(x)

    def predict(self, X, users):
        return special.expit(hashed(self.params, X, users) @ self.weights + self.intercept)


@pytest.mark.parametrize("seed", range(4))
def test_cancellation_residue_is_excused(seed):
    result = validate_backend(
        "sgd_model", "logistic", *make_cancelling_rows(seed, 1e9), FusedMultiplyAddModel
    )
    assert (result.status, result.agreement) == ("ok", "valid"), result.message


@pytest.mark.parametrize("scale", [1, 1e9])
def test_incorrect_rate_is_rejected_at_any_scale(scale):
    rng = np.random.default_rng(0)
    data = Split(Rows(rng.normal(0, scale, (40, 9)), rng.integers(2, size=40)))
    faulty = make_variant("logistic", lambda p: {"learning_rate": p.learning_rate * (1 + 1e-6)})
    assert (
        validate_backend("sgd_model", "logistic", data, {"epochs": 3}, faulty).status == "disagrees"
    )


@pytest.mark.parametrize(
    "params", [{"l2": 0.01}, {"buckets": 97, "unhashed": 4, "personalise": True}]
)
def test_scikit_learn_agrees_on_sparse_rows(params):
    peer = pytest.importorskip("algorace_backends.peers.sklearn.sgd_model")
    data = {"generator": "clicks", "n": 1000, "vocabulary": 500}
    result = validate_backend("sgd_model", "logistic", data, params, peer.Logistic)
    assert result.agreement == "close", result.message


def test_classical_filter_matches_matlab():
    m = SimpleNamespace(**loadmat(public_data("kalman/robot.mat")))
    first = m.A @ m.x0[:, 0] + m.b[:, 0], m.A @ m.P_0 @ m.A.T + m.Q
    drifts = np.roll(m.b.T, -1, axis=0)
    means = System(m.A, m.C, m.Q, m.R).filter((m.y - m.d).T, *first, drifts)
    np.testing.assert_allclose(means, m.xfilt.T[1:], atol=1e-6)


def test_steady_predictor_matches_converged_filter():
    rng = np.random.default_rng(0)
    system = System(rng.normal(0, 0.4, (3, 3)), rng.normal(size=(2, 3)), np.eye(3), np.eye(2))
    observations = rng.normal(size=(100, 2))
    expected = system.filter(observations, np.zeros(3), np.eye(3)) @ system.A.T @ system.C.T
    np.testing.assert_allclose(
        run_filter(system.compute_predictor(), observations[None])[0, 60:], expected[60:]
    )
