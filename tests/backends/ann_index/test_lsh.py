"""Hashing, against buckets computed by hand and the families' collision laws."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import algorace
from algorace.problem import Workspace
from algorace_problems.ann_index.data import Gaussian, Sets
from algorace_problems.ann_index.families import compute_collision_probability, draw_family
from algorace_problems.ann_index.params import LshParams
from support import BACKENDS

SCIPY = {"l1": "cityblock", "l2": "euclidean", "cosine": "cosine", "jaccard": "jaccard"}


@pytest.fixture(params=SCIPY)
def case(request, tmp_path):
    source = Gaussian(n=300, queries=21, dimensions=9, clusters=8)
    if request.param == "jaccard":
        source = Sets(n=300, queries=21, size=12, universe=200)
    return request.param, source.load(Workspace(tmp_path))


def build_index(backend, points, **params):
    index = algorace.create("ann_index", "lsh", backend, params)
    index.build(points)
    return index


def hash_values(params, family, rows):
    if params.metric == "l1":
        return rows[:, family.coordinates] > family.offsets
    if params.metric == "l2":
        return np.floor(rows @ family.planes + family.offsets)
    if params.metric == "cosine":
        return rows @ family.planes > 0
    settings = {"seed": params.seed, "permutations": family.functions}
    minhash = algorace.create("sketch", "minhash", "python", settings)
    minhash.update(rows)
    return minhash.signatures


@pytest.mark.parametrize("backend", BACKENDS)
def test_query_returns_nearest_colliding_points(backend, case):
    metric, work = case
    index = build_index(backend, work.points, metric=metric, tables=3, bits=5, widen=False, seed=7)
    points, queries = (
        hash_values(index.params, index.family, rows).reshape(-1, 3, 5)
        for rows in (work.points, work.queries)
    )
    collides = (queries[:, None] == points).all(axis=3).any(axis=2)
    pair = (
        rows.toarray() if sparse.issparse(rows) else rows for rows in (work.queries, work.points)
    )
    expected = np.sort(np.where(collides, cdist(*pair, SCIPY[metric]), np.inf))[:, :30]
    ids, distances = index.query(work.queries, 30)
    assert 0 < collides.mean() < 0.9
    np.testing.assert_allclose(distances, expected, atol=1e-12)
    np.testing.assert_array_equal(ids == -1, np.isinf(expected))


@pytest.mark.parametrize("k", [3, 40, 300])
def test_widening_returns_same_k_points_in_every_backend(case, k):
    metric, work = case
    answers = [
        build_index(backend, work.points, metric=metric, tables=2, bits=70).query(work.queries, k)
        for backend in BACKENDS
    ]
    for ids, distances in answers:
        assert all(len(set(row) - {-1}) == k for row in ids.tolist())
        np.testing.assert_allclose(distances, answers[0][1], rtol=1e-12)


@pytest.mark.parametrize("metric", ["l1", "l2", "cosine"])
def test_collision_rate_matches_sizing_rule(metric):
    points = np.random.default_rng(0).normal(size=(50, 6)) * [1, 2, 3, 4, 5, 6]
    params = LshParams(metric=metric, tables=200, bits=200, width=20 if metric == "l2" else None)
    values = hash_values(params, draw_family(params, points), points[:2])
    distance = cdist(points[:1], points[1:2], SCIPY[metric]).item()
    scale = 20 if metric == "l2" else np.ptp(points, axis=0).sum()
    expected = compute_collision_probability(metric, distance, scale)
    assert (values[0] == values[1]).mean() == pytest.approx(expected, abs=0.01)


def test_rule_derives_sizes_and_meets_its_guarantee():
    rng = np.random.default_rng(1)
    points = rng.integers(2, size=(1000, 40))
    queries = points[:100] ^ (rng.permuted(np.tile(np.arange(40), (100, 1)), axis=1) < 4)
    answers = []
    for backend in BACKENDS:
        index = build_index(backend, points, metric="l1", radius=4, c=3)
        # p1 = 0.9 and p2 = 0.7, so rho = 0.2954.
        assert (index.family.bits, index.family.tables) == (20, 8)
        answers.append(index.query(queries, 1)[1])
    assert (answers[0] <= 12).mean() > 1 - 1 / 3 - 1 / np.e
    np.testing.assert_array_equal(answers[1:], answers[:2])


@pytest.mark.parametrize("backend", BACKENDS)
def test_rule_limits_candidates_to_three_per_table(backend):
    index = build_index(backend, np.ones((200, 4)), radius=1, c=4)
    ids, _ = index.query(np.ones((1, 4)), 200)
    assert sorted(ids[ids >= 0]) == list(range(3 * index.family.tables))


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"c": 2}, "must both be set"),
        ({"c": 2, "radius": 1, "tables": 3}, "cannot be set with"),
        ({"metric": "l1", "width": 1}, "only to the l2"),
        ({"metric": "cosine", "c": 3, "radius": 1}, "greatest possible distance"),
        ({"metric": "l1", "c": 2, "radius": 1e-6}, "past the limits"),
        ({"metric": "jaccard"}, r"points\[1\] is an empty set"),
    ],
)
def test_invalid_parameters_raise(params, cause):
    with pytest.raises(ValueError, match=cause):
        build_index("python", np.diag([1, params.get("metric") != "jaccard", 1]), **params)
