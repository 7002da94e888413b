"""Small inputs and edge cases for the conformance checks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from hypothesis import strategies as st

from algorace.problem import Example
from algorace_problems.sketch.dataset import Sets, Stream, Vectors

_KEYS = st.one_of(
    st.integers(0, 9),
    st.sampled_from([-1, 2**32, 2**53 + 1, 2**63 - 1, -(2**63)]),
    st.integers(-(2**63), 2**63 - 1),
)
_WEIGHTS = st.sampled_from([0.0, 1.0, 2.0]) | st.floats(2.0**-30, 2.0**30, width=32)


def _generate_params(
    like: Example | None, **choices: list[Any]
) -> st.SearchStrategy[Mapping[str, Any]]:
    if like:
        return st.just(like.params)
    drawn = {name: st.sampled_from(values) for name, values in choices.items()}
    return st.fixed_dictionaries(drawn | {"seed": st.integers(0, 9)})


def _make_stream(updates: list[tuple[int, int]], weighted: bool, unseen: int) -> Stream:
    keys, weights = np.array(updates, np.int64).reshape(-1, 2).T.copy()
    return Stream(keys, weights if weighted else None, np.union1d(keys, [unseen]))


def generate_streams(
    like: Example | None, *, signed: bool, **choices: list[Any]
) -> st.SearchStrategy[Example]:
    weights = st.integers(-3 * signed, 3) | st.integers(-(2**36) * signed, 2**36)
    updates = st.lists(st.tuples(_KEYS, weights), max_size=40)
    inputs = st.builds(_make_stream, updates, st.booleans(), _KEYS)
    return st.builds(Example, inputs, _generate_params(like, **choices))


def _make_vectors(rows: list[tuple[int, float, float]], dtype: type) -> Vectors:
    keys, *weights = zip(*rows, strict=True)
    return Vectors.of(np.array(keys, np.int64), np.array(weights, dtype))


def generate_vectors(like: Example | None, **choices: list[Any]) -> st.SearchStrategy[Example]:
    rows = st.lists(st.tuples(_KEYS, _WEIGHTS, _WEIGHTS), min_size=1, max_size=40)
    inputs = st.builds(_make_vectors, rows, st.sampled_from([np.float64, np.float32]))
    return st.builds(Example, inputs, _generate_params(like, **choices))


def _make_sets(entries: list[tuple[int, int]]) -> Sets:
    return Sets.of(*np.array(entries, np.int64).T)


def generate_sets(like: Example | None, **choices: list[Any]) -> st.SearchStrategy[Example]:
    members = st.integers(0, 9) | st.integers(0, 2**31 - 2) | st.integers(0, 2**62)
    entries = st.lists(st.tuples(st.integers(0, 4), members), min_size=1, max_size=60)
    return st.builds(Example, st.builds(_make_sets, entries), _generate_params(like, **choices))
