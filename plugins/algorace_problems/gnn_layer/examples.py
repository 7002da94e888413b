"""Small graphs for the conformance checks: no edges, loops, repeats, ties and extreme values."""

from typing import Any

import numpy as np
from hypothesis import strategies as st

from algorace.problem import Example
from algorace_problems.gnn_layer.dataset import Dataset, Split, make_membership_matrix
from algorace_problems.gnn_layer.edges import Edges

_REDUCE = {"reduce": ["sum", "mean", "max"]}
_OUT = {"out_features": [1, 3, 16, 70]}
SETTINGS: dict[str, dict[str, list[Any]]] = {
    "aggregate": {**_REDUCE, "include_self": [False, True], "steps": [1, 2, 3]},
    "pool": _REDUCE,
    "gcn": _OUT,
    "sage": _OUT,
    "gat": {"out_features": [1, 3, 17], "heads": [1, 3], "concat": [True, False]},
    "janossy": {"out_features": [2, 5], "function": ["lstm", "average"], "samples": [1, 2]},
    "node_classifier": {
        "layer": ["gcn", "sage"],
        "layers": [1, 2, 3],
        "hidden": [3],
        "epochs": [1, 3],
        "hold_out": ["labels", "delete", "zero", "mask"],
    },
}
VALUE_SETS = [[1.0], [-2, -1, 0, 0.5, 3], [-5, -0.3, -1e-3], [0, 0, 0, 0, 1], [40, -25, 0.1]]
EXTREME_VALUE_SETS = [[1e15, -1e15, 1], [1e-20, -3e-20, 0]]


@st.composite
def generate_graphs(draw: st.DrawFn, algorithm: str, like: Example | None) -> Example:
    choices = SETTINGS[algorithm].items()
    params = dict(like.params if like else {n: draw(st.sampled_from(v)) for n, v in choices})
    # Given weights fit one width only.
    params.pop("weights", None)
    node_count, edge_count = draw(st.integers(1, 9)), draw(st.integers(0, 24))
    width = draw(st.sampled_from([1, 2, 7, 16, 21, 67]))
    dtype = draw(st.sampled_from([np.float32, np.float64]))
    linear = algorithm in ("aggregate", "pool", "gcn", "sage")
    values = np.array(
        draw(st.sampled_from([*VALUE_SETS, *(EXTREME_VALUE_SETS if linear else [])])), dtype
    )
    signed = [[-1.5, 1, 2]] if algorithm == "aggregate" else []
    weights = np.array(draw(st.sampled_from([[1], [0, 0.25, 3], *signed])), dtype)
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    sources, targets = rng.integers(node_count, size=(2, edge_count))
    edges = Edges.from_coo(
        sources, targets, rng.choice(weights, edge_count), (node_count, node_count)
    )
    membership = make_membership_matrix(rng.integers(3, size=node_count), 3)
    split = Split.draw(rng.integers(3, size=node_count), 2, 0.7, rng)
    features = rng.choice(values, (node_count, width))
    return Example(Dataset(edges.matrix(), features, membership, split), params)
