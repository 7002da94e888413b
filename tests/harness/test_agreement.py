import numpy as np
import pytest

import algorace
from algorace.problem import Mismatch, Tolerance
from support import validate_backend

TINY = np.array([1e-6, 2e-6, 3e-6])


@pytest.mark.parametrize(
    ("expected", "actual", "message"),
    [
        (TINY, np.zeros(3), "x[0]: expected 1e-06, got 0.0"),
        (TINY, TINY.astype(np.float16), "x[0]"),
        (TINY, [1e-6, np.nan, 3e-6], "x[1]: expected 2e-06, got nan"),
        (np.array([1.0, np.inf]), [2.0, np.inf], "x[0]"),
        (np.array([[2**62, 1]]), np.array([[2**62 + 1, 1]]), "x[0, 0]"),
        (np.array([2**62 + 1]), np.array([2.0**62]), "x[0]"),
        (TINY, TINY[:, None], "expected shape (3,), got shape (3, 1)"),
        (TINY, None, "got None"),
    ],
)
def test_mismatch_names_first_difference(expected, actual, message):
    with pytest.raises(Mismatch) as raised:
        Tolerance().compare({"x": expected}, {"x": actual})
    assert message in str(raised.value)


def test_tolerance_is_relative_to_largest_magnitude():
    expected = {"x": np.array([1e12, 0.0, np.nan])}
    assert Tolerance().compare(expected, expected) == 0
    assert Tolerance().compare(expected, {"x": [1e12, 1.0, np.nan]}) == pytest.approx(1e-12)


def make_count_min_factory(**changes):
    def factory(params):
        return algorace.create("sketch", "count_min", "cython", {**dict(params), **changes})

    return factory


@pytest.mark.parametrize(
    ("changes", "own_method", "agreement"),
    [
        ({}, False, "exact"),
        ({"seed": 5}, False, "failed"),
        ({"seed": 5}, True, "valid"),
        ({"width": 10}, True, "failed"),
    ],
)
def test_different_output_requires_own_method_and_minimum_quality(changes, own_method, agreement):
    data, params = {"generator": "zipf", "n": 3000, "universe": 9999}, {"width": 100}
    factory = make_count_min_factory(**changes)
    standing = validate_backend("sketch", "count_min", data, params, factory, own_method=own_method)
    assert standing.agreement == agreement
