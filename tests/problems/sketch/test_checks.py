"""Validation accepts correct backends, and rejects subtly incorrect ones."""

from functools import partial

import numpy as np
import pytest

import algorace
from algorace.testing import conformance
from algorace_problems.sketch.dataset import Vectors
from support import validate_backend

STREAM = {"generator": "zipf", "n": 3000}
VECTORS = {"generator": "vectors", "n": 3000}
CASES = {
    "count_min": (STREAM, {"width": 200}),
    "count_median": (STREAM | {"deletions": 0.3}, {"width": 200, "depth": 4}),
    "simple_count": (STREAM | {"deletions": 0.1}, {"k": 1000}),
    "l0_sampler": (STREAM | {"deletions": 0.5}, {}),
    "bottom_k": (VECTORS, {"k": 1000}),
    "pps_sample": (VECTORS, {"alpha": 0.3}),
    "minhash": ({"generator": "sets", "n": 200, "size": 30}, {"permutations": 100}),
}


def validate_sketch(algorithm, factory, data=None, **options):
    default_data, params = CASES[algorithm]
    return validate_backend(
        "sketch", algorithm, data or default_data, params, factory, reference="cython", **options
    )


def make_variant(algorithm, *, params=None, update=None, query=None):
    def factory(base_params):
        sketch = algorace.create(
            "sketch", algorithm, "cython", base_params.model_dump() | (params or {})
        )
        original_update, original_query = sketch.update, sketch.query
        if update:
            sketch.update = lambda *arguments: original_update(*update(*arguments))
        if query:
            sketch.query = lambda *arguments, **options: query(
                original_query(*arguments, **options)
            )
        return sketch

    return factory


def drop_last_item(keys, weights=None, *rest):
    if hasattr(keys, "indptr"):
        sets = keys.copy()
        sets.data[sets.indptr[1:] - 1] = 0
        return (sets,)
    return keys[:-1], None if weights is None else weights[:-1], *rest


@pytest.mark.parametrize("algorithm", CASES)
def test_builtin_backends_are_exact(algorithm, backend):
    result = validate_sketch(algorithm, partial(algorace.create, "sketch", algorithm, backend))
    assert result.agreement == "exact", result.message


def test_conformance_passes_edge_cases():
    check = conformance("cython", examples=25)
    for algorithm in CASES:
        check("sketch", algorithm)


@pytest.mark.parametrize("algorithm", CASES)
def test_another_hash_is_valid_only_if_declared(algorithm):
    for seed in range(1, 6):
        factory = make_variant(algorithm, params={"seed": seed})
        result = validate_sketch(algorithm, factory, own_method=True)
        assert result.agreement == "valid", result.message
    assert validate_sketch(algorithm, factory).status == "disagrees"


@pytest.mark.parametrize("algorithm", CASES)
def test_dropped_last_item_is_rejected(algorithm):
    # A dropped key changes a sample only if it would have been sampled.
    heavy = Vectors.of(np.arange(50), np.full((2, 50), 10.0))
    data = heavy if CASES[algorithm][0] is VECTORS else None
    assert (
        validate_sketch(algorithm, make_variant(algorithm, update=drop_last_item), data).status
        == "disagrees"
    )


@pytest.mark.parametrize(
    ("algorithm", "change"),
    [
        ("count_min", {"params": {"depth": 4}}),
        ("count_median", {"params": {"depth": 3}}),
        ("count_median", {"query": np.floor}),
        ("simple_count", {"params": {"k": 999}}),
        ("simple_count", {"query": np.float32}),
        ("simple_count", {"query": lambda result: result * 1000 / 1024}),
        ("bottom_k", {"query": lambda result: np.float32(result)}),
        ("pps_sample", {"query": np.float16}),
        ("minhash", {"query": np.float16}),
    ],
)
def test_slightly_different_sum_is_rejected(algorithm, change):
    assert validate_sketch(algorithm, make_variant(algorithm, **change)).status == "disagrees"


@pytest.mark.parametrize(
    ("algorithm", "change"),
    [
        ("count_min", {"query": lambda result: result - 1}),
        ("count_min", {"params": {"width": 20}}),
        ("count_median", {"params": {"width": 2}}),
        ("simple_count", {"query": lambda result: result * 0.8}),
        ("simple_count", {"params": {"k": 250}}),
        ("l0_sampler", {"query": lambda key: key + 10**7}),
        ("l0_sampler", {"query": lambda key: None}),
        ("l0_sampler", {"update": lambda keys, weights: (keys, np.abs(weights))}),
        ("bottom_k", {"params": {"k": 999}}),
        ("bottom_k", {"query": lambda result: (result[0] * 1.5, result[1] * 1.5, result[2])}),
        ("pps_sample", {"params": {"alpha": 0.25}}),
        ("pps_sample", {"query": lambda result: result * 0.99}),
        ("minhash", {"query": lambda result: result * 100 / 101}),
        ("minhash", {"update": lambda sets: (sets[:, : 2**29],)}),
    ],
)
def test_own_method_must_meet_theoretical_bounds(algorithm, change):
    assert (
        validate_sketch(algorithm, make_variant(algorithm, **change), own_method=True).status
        == "disagrees"
    )


@pytest.mark.parametrize(
    ("peer", "algorithm"),
    [
        *(("numpy", name) for name in ("count_min", "count_median", "simple_count", "minhash")),
        ("datasketches", "count_min"),
        ("datasketch", "minhash"),
        ("rensa", "minhash"),
    ],
)
def test_peers_pass_validation(peer, algorithm):
    pytest.importorskip(peer)
    factory = partial(algorace.create, "sketch", algorithm, peer)
    result = validate_sketch(algorithm, factory, own_method=peer != "numpy")
    assert result.agreement == ("exact" if peer == "numpy" else "valid"), result.message
