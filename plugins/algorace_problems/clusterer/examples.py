"""Small clusterings for the conformance checks: one point, copies, weights, odd widths, scales."""

from typing import Any

import numpy as np
from hypothesis import strategies as st
from scipy import sparse

from algorace.problem import Example
from algorace_problems.clusterer.dataset import Dataset

_SCALES_AND_OFFSETS = [(1, 0), (1, 1e6), (1e-9, 0), (1e9, 0)]


def _make_cliques(rng: np.random.Generator, count: int, k: int, bridged: bool) -> Any:
    groups = np.arange(count) % k
    edge_weights = np.where(groups[:, None] == groups, 1, 0.01 * bridged)
    return sparse.csr_array(np.triu(edge_weights * rng.uniform(0.5, 1, (count, count)), 1))


@st.composite
def generate_clusterings(draw: st.DrawFn, algorithm: str, like: Example | None) -> Example:
    """Coordinates are drawn at random, so that the only ties are those between copies."""
    params: dict[str, Any] = dict(like.params) if like else {}
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    count = draw(st.integers(1, 40))
    k = params["k"] = draw(st.integers(1, min(count, 5)))
    if algorithm == "spectral" and draw(st.booleans()):
        return Example(Dataset(_make_cliques(rng, count, k, draw(st.booleans()))), params)
    width = draw(st.sampled_from([1, 2, 3, 9] if algorithm == "gmm" else [1, 2, 3, 17, 65]))
    points = rng.normal(size=(count, width)) + rng.normal(0, 4, (k, width))[np.arange(count) % k]
    if algorithm != "spectral" and draw(st.booleans()):
        points = points[rng.integers(draw(st.integers(1, count)), size=count)]
    scale, offset = draw(
        st.sampled_from(_SCALES_AND_OFFSETS[:3] if algorithm == "gmm" else _SCALES_AND_OFFSETS)
    )
    dtype = np.float64 if offset else draw(st.sampled_from([np.float64, np.float32]))
    points = (points * scale + offset).astype(dtype)
    params.pop("kmeans_init", None)
    if algorithm in ("kmeans", "gmm"):
        params.pop("init", None)
        if params.get("restarts", 1) == 1 and draw(st.booleans()):
            params["init"] = (points[:k] + rng.normal(0, scale / 4, (k, width))).tolist()
    if like is None and algorithm != "spectral":
        params["max_iter"] = draw(st.sampled_from([1, 2, 10] if algorithm == "gmm" else [1, 2, 50]))
    weighted = algorithm != "spectral" and draw(st.booleans())
    return Example(Dataset(points, rng.uniform(0.1, 3, count) if weighted else None), params)
