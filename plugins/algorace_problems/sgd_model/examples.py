"""Small inputs for the conformance checks: one row, empty rows, one class, odd widths, scales."""

from typing import Any

import numpy as np
from hypothesis import strategies as st
from scipy import sparse

from algorace.problem import Example
from algorace_problems.sgd_model.dataset import Recordings, Rows, Split, Trajectories

_FLOATS = st.sampled_from([np.float64, np.float32])
_OPTIONS: list[dict[str, Any]] = [
    {},
    {"l2": 0.3},
    {"l2": 9},
    {"l2": 0.1, "intercept_l2": 2, "penalties": {0: 4}},
    {"l2": 0.1, "buckets": 3},
    {"buckets": 97, "unhashed": 1, "personalise": True},
]


@st.composite
def generate_splits(draw: st.DrawFn, like: Example | None) -> Example:
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    if like:
        params = dict(like.params)
    else:
        params = {"learning_rate": 0.1, "epochs": draw(st.sampled_from([1, 3]))}
        params |= draw(st.sampled_from(_OPTIONS))
    min_width = max([params.get("unhashed", 0), *map(int, params.get("penalties", ()))])
    width = min_width + draw(st.sampled_from([1, 2, 9, 33]))
    density = draw(st.sampled_from([1, 0.3, 0]))
    scale = draw(st.sampled_from([1, 1e-9, 1e9]))
    dtype, is_sparse = draw(_FLOATS), draw(st.booleans())
    positive_fraction = draw(st.sampled_from([0.5, 0, 1]))

    def make_rows(count: int) -> Rows:
        values = rng.normal(0, scale, (count, width)) * (rng.random((count, width)) < density)
        features = (sparse.csr_array if is_sparse else np.asarray)(values.astype(dtype))
        return Rows(
            features,
            (rng.random(count) < positive_fraction).astype(np.int8),
            rng.integers(4, size=count),
        )

    return Example(
        Split(make_rows(draw(st.integers(1, 40))), make_rows(draw(st.integers(1, 5)))), params
    )


@st.composite
def generate_recordings(draw: st.DrawFn, algorithm: str, like: Example | None) -> Example:
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    params: dict[str, Any] = dict(like.params) if like else {}
    params["epochs"] = draw(st.integers(1, 2))
    if like is None:
        params["batch_size"] = draw(st.sampled_from([1, 3, 32]))
        params["optimiser"] = draw(st.sampled_from(["adam", "sgd"]))
        params |= {"hidden": draw(st.sampled_from([1, 5, 17]))} if algorithm == "rnn" else {}
    steps, observed = draw(st.integers(2, 5)), draw(st.sampled_from([1, 2, 9]))
    states = params.get("states") or draw(st.sampled_from([1, 3, 17]))
    has_states, dtype, scale = (
        draw(st.booleans()),
        draw(_FLOATS),
        draw(st.sampled_from([1, 1e-9, 0])),
    )

    def make_trajectories(count: int) -> Trajectories:
        x, h = (rng.normal(0, scale, (count, steps, n)).astype(dtype) for n in (observed, states))
        return Trajectories(x, h if has_states else None)

    return Example(
        Recordings(
            make_trajectories(draw(st.integers(1, 6))), make_trajectories(draw(st.integers(1, 5)))
        ),
        params,
    )
