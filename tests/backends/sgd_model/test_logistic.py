import numpy as np
import pytest
from scipy import sparse, special

import algorace
from algorace_problems.sgd_model.hashing import hashed
from algorace_problems.sgd_model.params import LogisticParams
from support import BACKENDS, public_data

COMPILED = ["cython", "numba"]


def create_model(backend, **params):
    return algorace.create("sgd_model", "logistic", backend, params)


def make_rows(count=450, width=19, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, width)) * (rng.random((count, width)) < 0.3)
    return X, (X @ rng.normal(size=width) > rng.logistic(size=count)).astype(int)


def dense_rule(X, y, learning_rate=0.01, l2=0.0, epochs=1, intercept_l2=0.0, penalties=None):
    penalty = np.array([(penalties or {}).get(j, l2) for j in range(X.shape[1])] + [intercept_l2])
    w, probabilities = np.zeros(len(penalty)), []
    for x, label in list(zip(np.c_[X, np.ones(len(X))], y, strict=True)) * epochs:
        probabilities.append(special.expit(w @ x))
        w = (1 - learning_rate * penalty) * w + learning_rate * (label - probabilities[-1]) * x
    return w[:-1], w[-1], np.array(probabilities)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"learning_rate": 0.1, "l2": 0.05, "epochs": 3},
        {"learning_rate": 0.1, "l2": 4, "epochs": 3},
        {"learning_rate": 0.1, "l2": 9.9},
        {"learning_rate": 0.1, "l2": 0.1, "intercept_l2": 1, "penalties": {0: 0, 3: 5}},
    ],
)
def test_lazy_decay_equals_the_dense_rule(backend, form, params):
    X, y = make_rows()
    weights, intercept, probabilities = dense_rule(X, y, **params)
    fitted = create_model(backend, **params)
    fitted.fit(form(X), y)
    np.testing.assert_allclose(fitted.weights, weights, rtol=1e-9, atol=1e-13)
    assert fitted.intercept == pytest.approx(intercept, rel=1e-10)
    np.testing.assert_allclose(fitted.predict(form(X)), special.expit(X @ weights + intercept))
    is_error = (probabilities > 0.5) != np.resize(y, len(probabilities))
    np.testing.assert_allclose(
        fitted.losses, (is_error.cumsum() / np.arange(1, len(is_error) + 1))[99::100]
    )


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("params", [{"l2": 9}, {"penalties": {j: j % 7 for j in range(1, 400)}}])
def test_timestamped_weights_match_dense_update(backend, params):
    rng, params = np.random.default_rng(0), params | {"learning_rate": 0.1}
    X, y = np.zeros((120, 20_000)), rng.integers(2, size=120)
    X[np.arange(120)[:, None], rng.integers(12, size=(120, 3))] = rng.normal(size=(120, 3))
    fitted = create_model(backend, **params)
    for form, part in (sparse.csr_array, slice(119)), (np.asarray, slice(119, None)):
        fitted.partial_fit(form(X[part]), y[part])
        weights, intercept, _ = dense_rule(X[: part.stop, :400], y[: part.stop], **params)
        np.testing.assert_allclose(fitted.weights[:400], weights, rtol=1e-9)
        expected = special.expit(X[:, :400] @ weights + intercept)
        np.testing.assert_allclose(fitted.predict(sparse.csr_array(X)), expected)
    assert len(fitted._model.stamps)


def test_running_loss_can_use_probabilities():
    X, y = make_rows()
    fitted = create_model("cython", loss="probability")
    fitted.fit(X, y)
    errors = (dense_rule(X, y)[2] - y) ** 2
    np.testing.assert_allclose(fitted.losses, [errors[:end].mean() for end in (100, 200, 300, 400)])


@pytest.mark.parametrize("backend", COMPILED)
def test_steps_match_scikit_learn_on_a9a(backend):
    from sklearn.datasets import load_svmlight_file
    from sklearn.linear_model import SGDClassifier

    X, y = load_svmlight_file(next(public_data("libsvm").glob("a9a*")))
    settings = {"learning_rate": "constant", "max_iter": 1, "tol": None, "shuffle": False}
    reference = SGDClassifier("log_loss", alpha=0.002, eta0=0.05, **settings).fit(X.toarray(), y)
    actual_model = create_model(backend, learning_rate=0.05, l2=0.002)
    actual_model.fit(X, y)
    np.testing.assert_allclose(actual_model.weights, reference.coef_[0], atol=1e-9)
    np.testing.assert_allclose(actual_model.predict(X), reference.predict_proba(X)[:, 1], atol=1e-9)


def test_step_matches_finite_difference_gradient():
    X, y = make_rows()
    fitted = create_model("cython", learning_rate=0.1)
    fitted.fit(X[1:], y[1:])
    before, intercept = fitted.weights, fitted.intercept

    def loss(w):
        return np.logaddexp(0, (1 - 2 * y[0]) * (X[0] @ w + intercept))

    slopes = [(loss(before + d) - loss(before - d)) / 2e-6 for d in 1e-6 * np.eye(len(before))]
    fitted.partial_fit(X[:1], y[:1])
    np.testing.assert_allclose((before - fitted.weights) / 0.1, slopes, atol=1e-8)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("params", [{"l2": 0.1}, {"l2": 0.1, "penalties": {1: 2}}])
def test_partial_fit_continues_and_fit_resets(backend, params):
    X, y = make_rows()
    whole, parts = create_model(backend, **params), create_model(backend, **params)
    whole.fit(X[:9], y[:9])
    whole.fit(X, 2 * y - 1)
    for cut in np.split(np.arange(len(y)), [0, 137, 200]):
        parts.partial_fit(X[cut], y[cut])
        with pytest.raises(ValueError, match="row 0 has a value that is not a finite"):
            parts.partial_fit(X[:1] * np.nan, y[:1])
    np.testing.assert_allclose(parts.weights, whole.weights)
    np.testing.assert_allclose(parts.losses, whole.losses)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("personalise", [False, True])
def test_hashing_trains_on_the_hashed_rows(backend, personalise):
    X, y = make_rows()
    users = np.arange(len(y)) % 5
    params = {"buckets": 7, "unhashed": 2, "personalise": personalise, "l2": 0.1, "seed": 3}
    folded = hashed(LogisticParams(**params), X, users).toarray()
    np.testing.assert_array_equal(folded[:, :2], X[:, :2])
    weights, intercept, _ = dense_rule(folded, y, l2=0.1)
    fitted = create_model(backend, **params)
    fitted.fit(sparse.csr_array(X), y, users)
    np.testing.assert_allclose(fitted.weights, weights)
    np.testing.assert_allclose(
        fitted.predict(X, users), special.expit(folded @ weights + intercept)
    )


def test_hashed_rows_do_not_alias_input():
    X, _ = make_rows()
    source = sparse.csr_array(X)
    hashed(LogisticParams(buckets=2), source).sum_duplicates()
    np.testing.assert_array_equal(source.toarray(), X)


def test_hashing_preserves_inner_products_and_separates_users():
    pair = np.random.default_rng(0).random((2, 40))
    folded = [hashed(LogisticParams(buckets=8, seed=seed), pair).toarray() for seed in range(600)]
    assert np.mean([a @ b for a, b in folded]) == pytest.approx(pair[0] @ pair[1], rel=0.05)
    personalized = hashed(
        LogisticParams(buckets=10**6, personalise=True), np.ones((4, 10)), [0, 1, 1, 2]
    )
    assert (personalized @ personalized.T).toarray()[1].tolist() == [10, 20, 20, 10]


@pytest.mark.parametrize("backend", BACKENDS)
def test_huge_margins_give_no_nan(backend):
    X, y = make_rows()
    fitted = create_model(backend, learning_rate=10)
    fitted.fit(X * 1e100, y)
    assert np.isfinite(fitted.weights).all()
    assert {0, 1} <= set(fitted.predict(X * 1e100))


@pytest.mark.parametrize("backend", COMPILED)
@pytest.mark.parametrize("penalties", [{}, {1: 0.02}])
def test_ten_million_steps_of_decay_do_not_underflow(backend, penalties):
    X, y = make_rows(10_000, 3)
    params = {"learning_rate": 0.1, "l2": 0.05, "penalties": penalties}
    fitted = create_model(backend, epochs=1000, **params)
    fitted.fit(sparse.csr_array(X), y)
    assert fitted.steps == 10**7
    # Decay has long since erased all but the last passes.
    np.testing.assert_allclose(fitted.weights, dense_rule(X, y, epochs=2, **params)[0])


@pytest.mark.parametrize("backend", BACKENDS)
def test_invalid_input_raises_with_cause(backend):
    X, y = make_rows(20)
    with pytest.raises(ValueError, match=r"diverged at learning_rate 1e\+200"):
        create_model(backend, learning_rate=1e200).fit(X * 1e200, y)
    with pytest.raises(ValueError, match="learning_rate 2 times the penalty"):
        create_model(backend, learning_rate=2, l2=1)
    with pytest.raises(ValueError, match="labels 0 and 1"):
        create_model(backend).fit(X, y + 1)
    with pytest.raises(ValueError, match="requires users"):
        create_model(backend, buckets=5, personalise=True).fit(X, y)
    broken = sparse.csr_array(X)
    broken.indices[-1] = 10**6
    with pytest.raises(ValueError, match="row 19 has column index 1000000"):
        create_model(backend).fit(broken, y)
    fitted = create_model(backend)
    with pytest.raises(ValueError, match="not been fitted"):
        fitted.predict(X)
    fitted.fit(X, y)
    with pytest.raises(ValueError, match="18 columns"):
        fitted.predict(X[:, 1:])
    X[7, 2] = np.inf
    with pytest.raises(ValueError, match="row 7 has a value that is not a finite"):
        fitted.predict(X)


@pytest.mark.parametrize("backend", COMPILED)
def test_predictions_are_independent_of_thread_count(backend):
    X, y = make_rows(110_003)
    fitted = create_model(backend, threads=2)
    fitted.fit(X, y)
    expected = special.expit(X @ fitted.weights + fitted.intercept)
    np.testing.assert_allclose(fitted.predict(X), expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_scikit_learn_keeps_the_decay_on_many_float32_rows(form):
    pytest.importorskip("sklearn")
    X, y = make_rows(count=40_000, width=3)
    # Small features learn slowly, so that the decay is what sets their weights.
    X = form((X / 100).astype(np.float32))
    actual_model, reference = (create_model(backend, l2=0.001) for backend in ("cython", "sklearn"))
    for item in (actual_model, reference):
        item.fit(X, y)
    np.testing.assert_allclose(
        reference.weights, actual_model.weights, atol=1e-5 * abs(actual_model.weights).max()
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_duplicate_column_indices_are_summed(backend):
    rng = np.random.default_rng(0)
    parts = rng.normal(size=1100), rng.integers(5, size=1100), np.arange(0, 1101, 11)
    X, y = sparse.csr_array(parts, (100, 5)), rng.integers(2, size=100)
    fitted = create_model(backend)
    fitted.fit(X, y)
    np.testing.assert_allclose(fitted.weights, dense_rule(X.toarray(), y)[0], rtol=1e-9)
