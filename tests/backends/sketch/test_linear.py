"""Count-median, simple-count and the L0 sampler, and what all linear sketches share."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import algorace
from algorace_backends.drivers.sketch import linear
from algorace_backends.drivers.sketch.counters import sorting_network
from algorace_problems.sketch.hashing import mix

SMALL = {
    "count_min": {"width": 50},
    "count_median": {"width": 50},
    "simple_count": {"k": 130},
    "l0_sampler": {"repetitions": 2},
}
KEYS = st.integers(0, 2**64 - 1) | st.sampled_from([0, 1, 2**32 - 1, 2**63, 2**64 - 1])
UPDATES = st.lists(st.tuples(KEYS, st.integers(-(2**48), 2**48)), max_size=20)


def create_sketch(algorithm, backend, keys=(), weights=None, **params):
    made = algorace.create("sketch", algorithm, backend, params)
    made.update(keys, weights)
    return made


def columns(updates):
    return [key for key, _ in updates], [weight for _, weight in updates]


def totals(updates):
    sums = Counter()
    for key, weight in updates:
        sums[key] += weight
    return sums


def test_mix_gives_splitmix64s_published_first_output():
    assert mix(0x9E3779B97F4A7C15, 0) == 0xE220A8397B1DCDAF


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("algorithm", SMALL)
def test_backends_agree_for_any_chunking(algorithm, backend, weighted):
    rng = np.random.default_rng(0)
    keys = rng.integers(-(2**63), 2**63, 9001)
    weights = rng.integers(0 if algorithm == "count_min" else -9, 9, len(keys))
    pieces = [
        (keys[chunked], weights[chunked] if weighted else None)
        for chunked in np.s_[:1, 1:700, 700:]
    ]
    unchunked = create_sketch(
        algorithm, "cython", keys, weights if weighted else None, **SMALL[algorithm]
    )
    chunked = create_sketch(algorithm, backend, *pieces[2], **SMALL[algorithm])
    chunked.update(*pieces[0])
    chunked.merge(create_sketch(algorithm, "numba", *pieces[1], **SMALL[algorithm]))
    np.testing.assert_array_equal(chunked.table, unchunked.table)
    arguments = () if algorithm == "l0_sampler" else (keys[:1100],)
    np.testing.assert_array_equal(chunked.query(*arguments), unchunked.query(*arguments))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("backend", ["cython", "numba"])
@pytest.mark.parametrize("algorithm", SMALL)
def test_hot_key_aggregation_preserves_table(algorithm, backend, weighted, monkeypatch):
    monkeypatch.setattr(linear, "EPOCH", 150_000)
    monkeypatch.setattr(linear, "PIECE", 40_000)
    rng = np.random.default_rng(0)
    # The skew comes and goes, and the most frequent key is 0, which empty slots hold.
    keys = (rng.zipf(1.5, 700_001) - 1) * (2**40 + 1)
    keys[50_000:200_000] = rng.integers(0, 2**63, 150_000)
    weights = rng.integers(0 if algorithm == "count_min" else -(2**33), 2**33, len(keys))
    distinct, positions = np.unique(keys, return_inverse=True)
    sums = np.zeros(len(distinct), np.int64)
    np.add.at(sums, positions, weights if weighted else 1)
    params = SMALL[algorithm]
    found = create_sketch(
        algorithm, backend, keys, weights if weighted else None, threads=2, **params
    )
    assert found.total == (np.abs(weights).sum() if weighted else len(keys))
    np.testing.assert_array_equal(
        found.table, create_sketch(algorithm, backend, distinct, sums, **params).table
    )


@pytest.mark.parametrize("length", [2, linear.PIECE])
@pytest.mark.parametrize("algorithm", SMALL)
def test_overflowing_update_leaves_state_unchanged(algorithm, backend, length):
    made = create_sketch(algorithm, backend)
    weights = np.zeros(length, np.int64)
    weights[-1] = -(2**63)
    with pytest.raises(ValueError if algorithm == "count_min" else OverflowError):
        made.update(np.arange(length), weights)
    assert not made.table.any()


@pytest.mark.parametrize("algorithm", [*SMALL, "bottom_k", "pps_sample", "minhash"])
def test_other_seeds_do_not_merge(algorithm):
    first, second = (algorace.create("sketch", algorithm, "python", {"seed": s}) for s in (1, 2))
    with pytest.raises(ValueError, match="same hashes"):
        first.merge(second)


@pytest.mark.parametrize("size", range(1, 13))
def test_sorting_network_sorts_all_binary_sequences(size):
    rows = np.array(list(itertools.product((0, 1), repeat=size)))
    for pair in sorting_network(size):
        rows[:, pair] = np.sort(rows[:, pair])
    assert (np.diff(rows) >= 0).all()


@given(UPDATES, st.integers(1, 40))
def test_count_median_is_the_median_of_the_colliding_weights(backend, updates, depth):
    pairs = [(2 * row + 1, row) for row in range(depth)]
    made = create_sketch(
        "count_median", backend, *columns(updates), width=3, hash_params=pairs, prime=101
    )
    for key in (7, *totals(updates)):
        rows = [
            sum(w for k, w in updates if (a * k + b) % 101 % 3 == (a * key + b) % 101 % 3)
            for a, b in pairs
        ]
        assert made.query([key])[0] == np.median(rows)


def test_count_median_meets_its_guarantee_where_one_row_does_not():
    keys = np.random.default_rng(0).integers(0, 2**63, 3000)
    weights = np.concatenate([np.resize([1000, -1000], 9), np.zeros(2991, int)])
    bound = 2 * 0.05 * np.abs(weights).sum()

    def failures(**params):
        made = create_sketch("count_median", "cython", keys, weights, epsilon=0.05, **params)
        return np.mean(np.abs(made.query(keys) - weights) > bound)

    assert failures(delta=0.02) < 0.02 < failures(depth=1)
    assert create_sketch("count_median", "cython", delta=0.02).params.depth == 17


@given(UPDATES, st.sampled_from([1, 63, 64, 65, 130]))
def test_simple_count_follows_its_definition(backend, updates, k):
    made = create_sketch("simple_count", backend, *columns(updates), k=k)
    salts = made.params.salts.tolist()

    def sign(key, j):
        return (-1) ** (mix(key, salts[j // 64]) >> j % 64 & 1)

    sums = [sum(weight * sign(key, j) for key, weight in updates) for j in range(k)]
    assert made.accumulators.tolist() == sums
    expected = sum(total * sign(5, j) for j, total in enumerate(sums)) / k
    assert made.query([5])[0] == pytest.approx(expected, rel=1e-15)


def test_simple_count_counts_a_long_run_of_one_key(backend):
    assert create_sketch("simple_count", backend, np.full(9000, 3), k=64).query([3]) == 9000


@pytest.mark.parametrize("k", [1, 100])
def test_simple_count_is_unbiased_with_the_variance_of_theory(k):
    keys, counts, seeds = np.arange(12), np.arange(12) + 1, 3000
    errors = (
        np.array(
            [
                create_sketch("simple_count", "cython", keys, counts, k=k, seed=s).query([11])
                for s in range(seeds)
            ]
        )
        - counts[11]
    )
    variance = (counts[:11] ** 2).sum() / k
    assert abs(errors.mean()) < 4 * math.sqrt(variance / seeds)
    assert errors.var() == pytest.approx(variance, rel=4 * math.sqrt(2 / seeds))


def test_simple_count_meets_its_guarantee():
    made = create_sketch("simple_count", "numba", [1] * 1000, epsilon=0.2, delta=0.1)
    assert made.params.k == 250
    assert np.mean(np.abs(made.query(np.arange(2, 5000))) >= 0.2 * 1000) < 0.1
    with pytest.raises(algorace.InputError, match="must both be set"):
        create_sketch("simple_count", "numba", epsilon=0.2)


@given(UPDATES)
def test_l0_moments_are_exact_and_its_key_is_present(backend, updates):
    made = create_sketch("l0_sampler", backend, *columns(updates))
    assert made.moments == [sum(w * key**power for key, w in updates) for power in range(3)]
    present = [item for item in totals(updates).items() if item[1]]
    assert made.sample() in (present or [None])


@pytest.mark.parametrize("key", [0, 2**63, 2**64 - 1])
@pytest.mark.parametrize("weight", [1, -(2**61), 2**61 + 1])
def test_l0_samples_key_remaining_after_deletions(backend, key, weight):
    others = np.arange(1, 200)
    made = create_sketch("l0_sampler", backend, others, repetitions=1)
    made.update([key], [weight])
    made.update(others, -np.ones_like(others))
    assert (made.query(), made.sample()) == (key, (key, weight))
    assert create_sketch("l0_sampler", backend, [key, key], [5, -5]).query() is None


def test_l0_fingerprint_rejects_false_one_sparse_cell():
    made = [
        create_sketch("l0_sampler", "cython", [1, 2, 3], [1, -3, 3], repetitions=1, seed=seed)
        for seed in range(200)
    ]
    assert made[0].moments == [1, 4, 16]
    assert {item.query() for item in made} == {1, 2, 3, None}


@pytest.mark.parametrize("size", [2, 3, 20])
def test_l0_is_uniform_with_failure_rate_one_third(size):
    keys, weights = np.arange(size), (-2) ** np.arange(size)
    draws = Counter(
        create_sketch("l0_sampler", "cython", keys, weights, repetitions=1, seed=seed).query()
        for seed in range(2000)
    )
    assert stats.binomtest(draws[None], 2000, 1 / 3, alternative="greater").pvalue > 0.001
    assert stats.chisquare([draws[key] for key in range(size)]).pvalue > 0.001
