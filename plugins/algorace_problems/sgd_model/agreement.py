"""Output comparisons that the models share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from algorace.problem import Metrics, Mismatch, Output, as_numbers, expect_all
from algorace_problems.sgd_model.cells import Floats

FLOAT64_TOLERANCE, FLOAT32_TOLERANCE = 1e-8, 1e-4
MAX_ERROR_RATIO = 1.05


def get_tolerance(values: Any) -> float:
    """The input's dtype sets the tolerance, so that a backend's output cannot widen it."""
    return FLOAT32_TOLERANCE if values.dtype == np.float32 else FLOAT64_TOLERANCE


def get_finite_array(output: Output, name: str, shape: tuple[int, ...]) -> Floats:
    values = as_numbers(name, output.get(name), shape).astype(np.float64, copy=False)
    expect_all(name, np.isfinite(values), "a finite number", values)
    return values


def expect_close(
    name: str, expected: Any, actual: Any, tolerance: float, scale: float = 0
) -> float:
    """Return the largest difference, relative to the largest expected magnitude or `scale`."""
    scale = max(scale, float(np.abs(expected).max(initial=0)))
    differences = np.abs(expected - as_numbers(name, actual, np.shape(expected)))
    expect_all(name, differences <= tolerance * scale, expected, actual)
    return float(differences.max(initial=0)) / (scale or 1)


def get_optional_outputs(instance: Any, *names: str) -> Mapping[str, Any]:
    attributes = {name: getattr(instance, name, None) for name in names}
    return {name: np.array(value) for name, value in attributes.items() if value is not None}


def check_error_floor(metric: str, expected: Metrics, actual: Metrics) -> None:
    if not actual[metric] <= MAX_ERROR_RATIO * expected[metric]:
        raise Mismatch(
            metric, f"at most {MAX_ERROR_RATIO * expected[metric]:.4g}", f"{actual[metric]:.4g}"
        )
