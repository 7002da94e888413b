import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import algorace
from algorace_problems.sketch.hashing import mix


def make_matrix(sets, index=np.int64):
    members = np.array([member for item in sets for member in item], index)
    starts = np.cumsum([0, *map(len, sets)]).astype(index)
    shape = len(sets), np.iinfo(index).max
    return sparse.csr_array((np.ones(len(members)), members, starts), shape)


def create_minhash(backend, sets, **params):
    made = algorace.create("sketch", "minhash", backend, params)
    made.update(sets)
    return made


def assert_documented_hash(backend, sets, length):
    made = create_minhash(backend, make_matrix(sets), permutations=length)

    def value(member, position):
        x, y = divmod(mix(member, made.params.salt), 2**32)
        a, b = made.params.coefficients[:, position].tolist()
        return x >> 1 if y * length >> 32 == position else 2**31 + ((a * x + b) % 2**32 >> 1)

    assert made.signatures.tolist() == [
        [min((value(member, j) for member in item), default=2**32 - 1) for j in range(length)]
        for item in sets
    ]


@given(st.lists(st.lists(st.integers(0, 2**63 - 2), max_size=30), max_size=4), st.integers(1, 20))
def test_signatures_follow_the_documented_hash(backend, sets, length):
    assert_documented_hash(backend, sets, length)


def test_signatures_with_many_few_or_no_empty_bins(backend):
    assert_documented_hash(backend, [range(size) for size in (*range(40, 140, 7), 900, 0)], 70)


def test_results_are_independent_of_chunks_threads_and_merges(backend, monkeypatch):
    monkeypatch.setattr("algorace_backends.drivers.sketch.minhash.GRAIN", 10)
    sets = [range(size) for size in (0, 1, 9, 139, 140, 1500, 3, 0)]
    whole = create_minhash("cython", make_matrix(sets), permutations=70)
    thirds = [make_matrix([item[i::3] for item in sets], np.int32) for i in range(3)]
    cut = create_minhash(backend, thirds[1][:6], permutations=70, threads=2)
    for rest in (thirds[1][:7], thirds[0]):
        cut.update(rest)
    cut.merge(create_minhash("numba", thirds[2], permutations=70))
    np.testing.assert_array_equal(cut.signatures, whole.signatures)
    pairs = [(0, 7), (0, 1), (4, 5)]
    shared = np.mean(whole.signatures[4] == whole.signatures[5])
    assert cut.query(pairs).tolist() == [1, 0, shared]


def test_a_stored_zero_is_not_a_member(backend):
    sets = make_matrix([[1, 2], [1]])
    sets.data[1] = 0
    assert create_minhash(backend, sets).query([(0, 1)]) == 1
    assert sets.nnz == 3


@pytest.mark.parametrize("size", [2, 20, 200, 2000])
def test_estimates_are_unbiased_with_at_most_the_binomial_variance(size):
    sets, seeds = make_matrix([range(size), range(size // 2, size + size // 2)]), 2000
    estimates = np.array(
        [
            create_minhash("cython", sets, permutations=64, seed=s).query([(0, 1)])
            for s in range(seeds)
        ]
    )
    variance = 1 / 3 * 2 / 3 / 64
    assert abs(estimates.mean() - 1 / 3) < 4 * math.sqrt(variance / seeds)
    assert estimates.var() < variance * (1 + 4 * math.sqrt(2 / seeds))


@pytest.mark.parametrize("size", [4, 100, 2000])
def test_band_collision_rate_matches_independent_hashes(size):
    sets = make_matrix([range(size), range(size // 4, size)])
    signatures = np.array([create_minhash("numba", sets, seed=s).signatures for s in range(500)])
    bands = (signatures[:, 0] == signatures[:, 1]).reshape(-1, 4).all(axis=1)
    assert bands.mean() == pytest.approx(0.75**4, abs=0.02)


def test_invalid_input_raises_with_cause():
    with pytest.raises(ValueError, match="sparse matrix"):
        create_minhash("cython", [[1, 2]])
    for pairs, cause in (([(0, 1)], "outside"), ([(0, -1)], "outside"), ([0, 0], "shape")):
        with pytest.raises(ValueError, match=cause):
            create_minhash("cython", make_matrix([[1]])).query(pairs)
