import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import algorace
from algorace_problems.sketch.hashing import uniform

UPDATES = st.lists(
    st.tuples(st.integers(0, 9) | st.integers(0, 2**64 - 1), st.just(0.0) | st.floats(1e-9, 1e9)),
    max_size=40,
)


def create_sampler(algorithm, backend, keys, weights=None, **params):
    made = algorace.create("sketch", algorithm, backend, params)
    made.update(keys, weights)
    return made


def get_sample(made):
    keys, weights = made.sample()
    return dict(zip(keys.tolist(), weights.tolist(), strict=True))


def standard_errors(estimates, truth):
    spread = estimates.std(axis=0) / math.sqrt(len(estimates))
    return np.abs(estimates.mean(axis=0) - truth) / (spread + 1e-12)


@given(UPDATES)
def test_samples_match_brute_force_with_duplicate_keys(backend, updates):
    largest = {key: weight for key, weight in sorted(updates) if weight}
    stream = [key for key, _ in updates], [weight for _, weight in updates]
    bottom = create_sampler("bottom_k", backend, *stream, k=3)
    ranks = {key: uniform(key, bottom.params.salt) / weight for key, weight in largest.items()}
    assert get_sample(bottom) == {key: largest[key] for key in sorted(ranks, key=ranks.get)[:3]}
    poisson = create_sampler("pps_sample", backend, *stream, alpha=0.01)
    assert get_sample(poisson) == {key: largest[key] for key in ranks if ranks[key] <= 0.01}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("algorithm", ["bottom_k", "pps_sample"])
def test_results_are_independent_of_chunks_threads_and_merges(
    algorithm, backend, weighted, monkeypatch
):
    monkeypatch.setattr("algorace_backends.drivers.sketch.samples.GRAIN", 1000)
    rng = np.random.default_rng(0)
    keys, weights = rng.integers(0, 15_000, 30_000), rng.lognormal(0, 2, 30_000).astype(np.float32)
    pieces = [
        (keys[chunked], weights[chunked] if weighted else None)
        for chunked in np.s_[::3, 1::3, 2::3]
    ]
    unchunked = create_sampler(algorithm, "cython", keys, weights if weighted else None)
    chunked = create_sampler(algorithm, backend, *pieces[2], threads=2)
    chunked.update(*pieces[0])
    chunked.merge(create_sampler(algorithm, "numba", *pieces[1]))
    assert get_sample(chunked) == get_sample(unchunked)
    arguments = (0, 0) if algorithm == "bottom_k" else ([(key, 2**63) for key in range(99)],)
    np.testing.assert_array_equal(chunked.query(*arguments), unchunked.query(*arguments))


@pytest.mark.parametrize("weight", [-1, math.nan, math.inf, "a"])
@pytest.mark.parametrize("algorithm", ["bottom_k", "pps_sample"])
def test_invalid_weights_raise(algorithm, weight):
    made = create_sampler(algorithm, "cython", [1], [100])
    with pytest.raises(ValueError, match="weights must be"):
        made.update([2, 3], [100, weight])
    assert get_sample(made) == {1: 100}


def overlap(first, second, **params):
    made = create_sampler("bottom_k", "cython", np.arange(len(first)), first, **params)
    made.update(np.arange(len(second)), second, vector=1)
    return made.query()


def test_bottom_k_is_exact_when_k_exceeds_key_count():
    assert overlap([1, 2, 0], [3, 1, 4], k=3) == (2, 9, 2 / 9)
    assert overlap([1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1], k=3) == (0, 6, 0)
    assert overlap([0], [0]) == (0, 0, 1)


@pytest.mark.parametrize("present", [4, 5, 6, 30])
def test_bottom_k_is_unbiased_and_no_worse_than_sampling_the_maxima(present):
    first, second = np.random.default_rng(present).lognormal(0, 0.7, (2, 30))
    first[:2], second[present:] = 0, 0
    smallest, largest = np.minimum(first, second), np.maximum(first, second)
    estimates = np.array([overlap(first, second, k=5, seed=s)[:2] for s in range(2000)])
    assert (estimates >= 0).all()
    assert (standard_errors(estimates, [smallest.sum(), largest.sum()]) < 4).all()
    direct = np.var([overlap(largest, largest, k=5, seed=s)[1] for s in range(2000)])
    assert estimates[:, 1].var() <= direct


def differences(first, second, alpha=0.1, count=200_000):
    """Many independent pairs of keys with these weights, under each estimator."""
    keys = np.arange(2 * count)
    made = create_sampler(
        "pps_sample", "numba", keys, np.resize([first, second], len(keys)), alpha=alpha
    )
    return {name: made.query(keys.reshape(-1, 2), name) for name in ("hashed", "both", "inverse")}


@pytest.mark.parametrize(("first", "second"), [(6, 2), (3, 2.9), (25, 4), (25, 12), (4, 4)])
def test_differences_are_unbiased_with_the_variances_of_theory(first, second):
    found = differences(first, second)
    p1, p2 = min(1, 0.1 * first), min(1, 0.1 * second)
    for estimates in found.values():
        assert standard_errors(estimates, first - second) < 4
    both = (first - second) ** 2 * (1 / p1 / p2 - 1)
    inverse = first**2 * (1 / p1 - 1) + second**2 * (1 / p2 - 1)
    assert found["both"].var() == pytest.approx(both, rel=0.04)
    assert found["inverse"].var() == pytest.approx(inverse, rel=0.04)
    assert min(found["hashed"].min(), found["both"].min()) >= 0
    assert found["hashed"].var() < found["both"].var() or both == 0


@pytest.mark.parametrize("first", [3, 10, 25])
def test_only_hashed_estimator_is_unbiased_and_non_negative_at_zero(first):
    found = differences(first, 0)
    assert standard_errors(found["hashed"], first) < 4
    assert found["hashed"].min() >= 0
    assert not found["both"].any()
    assert differences(first / 10, 0.1)["inverse"].min() < 0


def test_misordered_pair_raises():
    with pytest.raises(ValueError, match="in pair 1, the first key weighs less"):
        create_sampler("pps_sample", "python", [1, 2], [50, 60]).query([(2, 1), (1, 2)])
