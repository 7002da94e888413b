from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest

import algorace
from algorace.problem import Workspace
from algorace_problems.sgd_model.cells import run_filter
from algorace_problems.sgd_model.data import Linear, Nonlinear
from support import BACKENDS, validate_backend


def create_model(algorithm, backend="cython", **params):
    return algorace.create("sgd_model", algorithm, backend, params)


def make_recordings(kind, **settings):
    return kind(**settings).load(Workspace(None))


def compute_error(predictions, targets):
    return np.square(predictions[:, :-1] - targets[:, 1:]).mean()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("algorithm", ["kalman", "rnn"])
@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(("states", "observed", "steps"), [(3, 2, 20), (17, 9, 4), (50, 17, 3)])
def test_gradients_match_finite_differences(backend, algorithm, known, states, observed, steps):
    train = make_recordings(Linear, n=5, steps=steps, states=states, observed=observed).train
    X, y = train.observations, train.states if known else None
    fitted = create_model(algorithm, backend, epochs=1)
    fitted.fit(X, y)
    weights, targets = fitted.weights, y if known else X
    np.testing.assert_allclose(fitted.predict(X), run_filter(weights, X), atol=1e-12)
    loss, gradient = fitted.gradient(X, y)
    assert loss == pytest.approx(compute_error(run_filter(weights, X), targets))
    rng = np.random.default_rng(0)
    for name, part in weights.items():
        perturbation = 1e-7 * rng.normal(size=part.shape)
        up, down = (
            run_filter({**weights, name: part + d}, X) for d in (perturbation, -perturbation)
        )
        change = (compute_error(up, targets) - compute_error(down, targets)) / 2
        assert (gradient[name] * perturbation).sum() == pytest.approx(change, rel=1e-4), name


@pytest.mark.parametrize("backend", ["cython", "numba"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("known", [True, False])
def test_learned_filter_is_within_5_percent_of_classical(backend, seed, known):
    data = make_recordings(Linear, seed=seed)
    fitted = create_model("kalman", backend)
    fitted.fit(data.train.observations, data.train.states if known else None)
    X = data.test.observations
    best = run_filter({name: data.classical[name] for name in fitted.weights}, X)
    targets = data.test.states if known else X
    assert 0.99 < compute_error(fitted.predict(X), targets) / compute_error(best, targets) < 1.05


@pytest.mark.parametrize("known", [True, False])
def test_only_mean_gradient_vanishes_at_classical_weights(known):
    data = make_recordings(Linear, n=10_000)
    X, y = data.train.observations, data.train.states if known else None
    fitted = create_model("kalman", epochs=1, states=4)
    fitted.fit(X[:2], y[:2] if known else None)

    def slope(count, shrink=1.0):
        for name, part in fitted.weights.items():
            part[:] = shrink * data.classical[name]
        gradient = fitted.gradient(X[:count], y[:count] if known else None)[1]
        return np.linalg.norm(np.concatenate(list(gradient.values()), axis=None))

    assert slope(len(X)) < 0.03 * slope(1)
    assert slope(len(X)) < 0.05 * slope(len(X), shrink=0.8)


@pytest.mark.parametrize("known", [True, False])
def test_rnn_has_lower_error_than_linear_filter_on_nonlinear_system(known):
    data, errors = make_recordings(Nonlinear, states=2), {}
    for algorithm in ("kalman", "rnn"):
        fitted = create_model(algorithm)
        fitted.fit(data.train.observations, data.train.states if known else None)
        targets = data.test.states if known else data.test.observations
        errors[algorithm] = compute_error(fitted.predict(data.test.observations), targets)
    assert errors["rnn"] < 0.85 * errors["kalman"]


def test_clipping_bounds_a_step():
    train = make_recordings(Linear, n=8).train
    ends = []
    for rate in (1, 2):
        fitted = create_model("rnn", optimiser="sgd", epochs=1, learning_rate=rate, clip=1e-3)
        fitted.fit(train.observations, train.states)
        ends.append(np.concatenate(list(fitted.weights.values()), axis=None))
    assert np.linalg.norm(ends[1] - ends[0]) == pytest.approx(1e-3)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("epochs", [1, 5])
def test_divergence_names_the_learning_rate(backend, epochs):
    train = make_recordings(Linear, n=4).train
    fitted = create_model("kalman", backend, optimiser="sgd", learning_rate=50, epochs=epochs)
    with pytest.raises(ValueError, match="diverged at learning_rate 50"):
        fitted.fit(train.observations, train.states)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("algorithm", ["kalman", "rnn"])
@pytest.mark.parametrize("learn_from", ["auto", "observations"])
def test_non_finite_value_raises_at_any_index(backend, algorithm, learn_from):
    fitted = create_model(algorithm, backend, batch_size=2, epochs=1, learn_from=learn_from)
    for name, step, value in product(["observations", "states"], range(3), [np.nan, -np.inf]):
        arrays = {"observations": np.ones((3, 3, 2)), "states": np.ones((3, 3, 2))}
        arrays[name][2, step, 1] = value
        with pytest.raises(ValueError, match=rf"{name}: \[2, {step}, 1\] is not a finite"):
            fitted.fit(*arrays.values())


@pytest.mark.parametrize("backend", ["cython", "numba"])
def test_training_is_independent_of_thread_count(backend):
    train = make_recordings(Linear, n=250, states=32, observed=16).train
    fitted = [create_model("rnn", backend, threads=n, batch_size=250, epochs=2) for n in (1, 2)]
    for item in fitted:
        item.fit(train.observations, train.states)
    np.testing.assert_allclose(*(item.predict(train.observations) for item in fitted), atol=1e-10)


@pytest.mark.parametrize("backend", ["cython", "numba"])
def test_predict_is_thread_safe(backend):
    train = make_recordings(Linear, n=64, states=32, observed=16).train
    fitted = create_model("rnn", backend, epochs=1)
    fitted.fit(train.observations, train.states)
    inputs = [factor * train.observations for factor in range(40)]
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(fitted.predict, inputs))
    np.testing.assert_array_equal(together, [fitted.predict(item) for item in inputs])


@pytest.mark.parametrize("backend", ["cython", "numba"])
@pytest.mark.parametrize("algorithm", ["kalman", "rnn"])
@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(("states", "observed"), [(1, 1), (8, 3), (5, 8), (33, 6)])
def test_padding_does_not_affect_training(backend, algorithm, known, states, observed):
    train = make_recordings(Linear, n=14, steps=4, states=states, observed=observed).train
    settings = {"epochs": 2, "batch_size": 11, "clip": 0.1, "states": states}
    settings |= {"hidden": 7} if algorithm == "rnn" else {}
    fitted, textbook = (create_model(algorithm, item, **settings) for item in (backend, "python"))
    for item in (fitted, textbook):
        item.fit(train.observations, train.states if known else None)
    for name, part in textbook.weights.items():
        np.testing.assert_allclose(fitted.weights[name], part, atol=1e-10)


@pytest.mark.parametrize("backend", BACKENDS)
def test_predict_accepts_large_and_rejects_non_finite_values(backend):
    train = make_recordings(Linear, n=3, steps=20).train
    X, fitted = train.observations.copy(), create_model("kalman", backend, epochs=1)
    fitted.fit(X, train.states)
    np.testing.assert_allclose(fitted.predict(X * 1e200), fitted.predict(X) * 1e200)
    X[1, 7, 0] = np.nan
    with pytest.raises(ValueError, match=r"observations: \[1, 7, 0\] is not a finite"):
        fitted.predict(X)


@pytest.mark.parametrize("algorithm", ["kalman", "rnn"])
@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
@pytest.mark.parametrize("learn_from", ["auto", "observations"])
def test_pytorch_learns_the_same_weights(algorithm, optimiser, learn_from):
    peer = pytest.importorskip("algorace_backends.peers.torch.sgd_model")
    data = {"generator": "linear", "n": 10, "steps": 8}
    params = {"optimiser": optimiser, "learn_from": learn_from, "batch_size": 4, "clip": 0.3}
    standing = validate_backend(
        "sgd_model", algorithm, data, params, peer.Filter, reference="cython"
    )
    assert standing.agreement == "close", standing.message
