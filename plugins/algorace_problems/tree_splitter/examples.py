"""Small data sets for the conformance checks: ties, NaN, extremes, one row and one class."""

from typing import Any, get_args

import numpy as np
from hypothesis import strategies as st

from algorace.problem import Example, Params
from algorace_problems.tree_splitter.dataset import Dataset
from algorace_problems.tree_splitter.params import Criterion

SETTINGS: dict[str, list[Any]] = {
    "criterion": ["gini", *get_args(Criterion)],
    "min_samples_leaf": [1, 1, 2, 5],
    "max_depth": [None, 1, 2, 4],
    "min_gain": [0.0, 0.0, 0.5],
    "bins": [256, 256, 4],
}


def _make_value_sets(dtype: Any) -> list[list[float]]:
    one, limits = dtype(1), np.finfo(dtype)
    next_up = np.nextafter(one, dtype(2))
    return [
        [0, 1],
        [float(value) for value in range(-8, 9)],
        [0, 1, 2.5, -3, np.nan],
        [one, next_up, np.nextafter(next_up, dtype(2)), 0.0, -0.0, limits.smallest_subnormal],
        [0, np.inf, -np.inf, limits.max, limits.min, np.nan],
    ]


@st.composite
def generate_datasets(draw: st.DrawFn, model: type[Params], like: Example | None) -> Example:
    names = [name for name in SETTINGS if name in model.model_fields]
    params = like.params if like else {n: draw(st.sampled_from(SETTINGS[n])) for n in names}
    training_count, held_out_count = draw(st.integers(1, 30)), draw(st.integers(0, 5))
    dtype = draw(st.sampled_from([np.float32, np.float64]))
    values = np.array(draw(st.sampled_from(_make_value_sets(dtype))), dtype)
    shape = training_count + held_out_count, draw(st.sampled_from([1, 2, 5]))
    classes = draw(st.sampled_from([2, 2, 2, 1, 3, 7]))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    labels = rng.integers(classes, size=shape[0])
    return Example(Dataset.from_rows(rng.choice(values, shape), labels, training_count), params)
