import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import algorace
from support import BACKENDS, public_data


def create_count_min(backend, **params):
    return algorace.create("sketch", "count_min", backend, params)


def test_gives_the_published_relative_errors(backend):
    ids, counts = np.loadtxt(public_data("words/counts_tiny.txt"), dtype=np.int64).T
    words, published = np.loadtxt(public_data("words/published_rel_error.tsv")).T
    pairs = public_data("words/hash_params.txt")
    sketch = create_count_min(
        backend, epsilon=math.e * 1e-4, delta=math.exp(-5), hash_params=pairs, prime=123457
    )
    sketch.update(ids, counts)
    true = np.array([counts[ids == word][0] for word in words])
    assert len(published) == 994
    np.testing.assert_allclose((sketch.query(words) - true) / true, published, rtol=1e-12)


@given(st.lists(st.tuples(st.integers(0, 2**64 - 1), st.integers(0, 2**50)), max_size=40))
def test_course_hash_matches_big_integer_arithmetic(backend, updates):
    pairs, prime, width = [(3, 1561), (2**70 + 1, -5)], 4294967291, 7
    expected = np.zeros((2, width), np.int64)
    for key, weight in updates:
        for row, (a, b) in enumerate(pairs):
            expected[row, (a * (key % prime) + b) % prime % width] += weight
    sketch = create_count_min(backend, width=width, hash_params=pairs, prime=prime)
    sketch.update([key for key, _ in updates], [weight for _, weight in updates])
    np.testing.assert_array_equal(sketch.table, expected)


@pytest.mark.parametrize("prime", [2, 3, 123457, 2**31 - 1, 4294967291])
@pytest.mark.parametrize("width", [1, 49, 10_000])
def test_course_hash_is_exact_near_integer_quotients(backend, prime, width):
    a, b = prime - 1, prime // 3
    multiples = np.random.default_rng(0).integers(1, 2**64 // prime - 1, 200).tolist()
    # These keys hash to the ends of the prime's range, and to multiples of the width.
    hashes = [0, 1, prime - 1, (prime - 1) // width * width, width - 1]
    keys = [multiple * prime + (b - hashed) % prime for multiple in multiples for hashed in hashes]
    sketch = create_count_min(backend, width=width, hash_params=[(a, b)], prime=prime)
    sketch.update(keys)
    columns = [(a * key + b) % prime % width for key in keys]
    np.testing.assert_array_equal(sketch.table[0], np.bincount(columns, minlength=width))


@given(
    st.lists(st.integers(-(2**63), 2**63 - 1), max_size=60), st.integers(1, 50), st.integers(0, 9)
)
def test_backends_agree_and_never_underestimate(keys, width, seed):
    tables = []
    for backend in BACKENDS:
        sketch = create_count_min(backend, width=width, depth=3, seed=seed)
        sketch.update(np.array(keys, np.int64))
        true = Counter(keys)
        assert (sketch.query(np.array(list(true), np.int64)) >= list(true.values())).all()
        tables.append(sketch.table.tolist())
    assert tables[0] == tables[1] == tables[2]


@pytest.mark.parametrize("stride", [1, 123457, 2**32, 2**61 - 1, 2**63])
def test_hashes_are_pairwise_independent(stride):
    sketches = [create_count_min("cython", width=4, depth=1024, seed=1) for _ in range(2)]
    for sketch, key in zip(sketches, (5, 5 + stride), strict=True):
        sketch.update([key])
    first, second = (sketch.table.argmax(axis=1) for sketch in sketches)
    assert stats.chisquare(np.bincount(4 * first + second, minlength=16)).pvalue > 0.001


def test_meets_the_epsilon_delta_guarantee():
    keys = np.random.default_rng(0).zipf(1.2, 200_000)
    sketch = create_count_min("numba", epsilon=0.002, delta=0.05)
    assert sketch.table.shape == (3, 1360)
    sketch.update(keys)
    distinct, counts = np.unique(keys, return_counts=True)
    assert np.mean(sketch.query(distinct) - counts > 0.002 * len(keys)) < 0.05


@pytest.mark.parametrize("weighted", [False, True])
def test_results_are_independent_of_chunks_threads_and_merges(backend, weighted):
    rng = np.random.default_rng(1)
    keys = rng.integers(0, 2**62, 210_001)
    weights = rng.integers(0, 9, len(keys)) if weighted else None
    whole = create_count_min("cython", width=100, depth=2)
    whole.update(keys, weights)
    threaded, rest = (create_count_min(backend, width=100, depth=2, threads=2) for _ in range(2))
    for sketch, part in ((threaded, slice(1025, None)), (rest, slice(1025))):
        sketch.update(keys[part], weights[part] if weighted else None)
    np.testing.assert_array_equal(threaded.merge(rest).table, whole.table)
    np.testing.assert_array_equal(threaded.query(keys), whole.query(keys))


def test_takes_strided_read_only_and_float_arrays(backend):
    keys = np.arange(20)[::2]
    keys.flags.writeable = False
    sketch = create_count_min(backend)
    sketch.update(keys, np.full(10, 2**40, np.float64))
    assert sketch.query(np.array([2, 3], np.float32)).tolist() == [2**40, 0]


@pytest.mark.parametrize(
    ("keys", "weights", "cause"),
    [
        ([1, 2], [1, -1], "negative"),
        ([1, 2], [1], "2 keys but 1 weights"),
        ([1.5], None, "whole numbers"),
        ([1], [math.nan], "whole numbers"),
        (["a"], None, "integers"),
        ([[1]], None, "one-dimensional"),
        ([1, 2], [2**62, 2**62], "total weight"),
    ],
)
def test_rejected_update_leaves_state_unchanged(backend, keys, weights, cause):
    sketch = create_count_min(backend)
    with pytest.raises((ValueError, OverflowError), match=cause):
        sketch.update(keys, weights)
    assert not sketch.table.any()
    assert sketch.total == 0


def test_sketches_with_other_hashes_do_not_merge():
    with pytest.raises(ValueError, match="same hash"):
        create_count_min("python", seed=1).merge(create_count_min("python", seed=2))


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"widht": 3}, "Did you mean 'width'"),
        ({"width": 10, "epsilon": 0.01}, "not both"),
        ({"prime": 7}, "must both be set"),
        ({"hash_params": [(1, 2)], "prime": 7, "depth": 2}, "1 pairs for 2 rows"),
        ({"epsilon": 1e-300}, "past the limit"),
        ({"depth": True}, "not a valid value"),
    ],
)
def test_invalid_parameters_raise_with_cause(params, cause):
    with pytest.raises(algorace.InputError, match=cause):
        create_count_min("python", **params)
