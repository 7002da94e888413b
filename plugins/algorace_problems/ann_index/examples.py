"""Small searches for the conformance checks: ties, zeros, one point, odd widths and scales."""

from typing import Any, get_args

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from algorace.problem import Example, Params
from algorace_problems.ann_index.dataset import Workload


@st.composite
def generate_searches(draw: st.DrawFn, model: type[Params], like: Example | None) -> Example:
    params: dict[str, Any] = dict(like.params) if like else {}
    if like is None:
        params["metric"] = draw(st.sampled_from(get_args(model.model_fields["metric"].annotation)))
    point_count, query_count = draw(st.integers(1, 40)), draw(st.integers(1, 5))
    params["k"] = draw(st.integers(1, point_count))
    shape = point_count + query_count, draw(st.sampled_from([1, 2, 3, 5, 17, 65]))
    values = st.integers(0, draw(st.sampled_from([1, 3, 255])))
    rows: Any = draw(arrays(np.uint8, shape, elements=values))
    if params.get("metric") in ("cosine", "jaccard"):
        rows[~rows.any(axis=1), 0] = 1
    if params.get("metric") == "jaccard":
        rows = sparse.csr_array(rows)
    elif dtype := draw(st.sampled_from([None, np.float32, np.float64])):
        rows = (rows * draw(st.sampled_from([1.0, -0.37, 1e-12, 1e12]))).astype(dtype)
    return Example(Workload(rows[:point_count], rows[point_count:]), params)
