"""Deciding, entry by entry, whether two arrays of floats differ only by rounding."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]

NOISE_FACTOR = 100
"""How many times its rounding noise an entry may be off, in float32 and float64."""
HALF_PRECISION_NOISE_FACTOR = 4
"""A hundred times the noise of float16 would be a fifth of the value."""
SCALE_EPSILONS = 32
MAX_UNEXPLAINED_FRACTION = 0.1
MIN_ROUNDING_EPSILONS = 1e-3
"""An FFT's errors are not far below one epsilon of the largest magnitude."""
_LOW_PRECISION_EPSILONS = {"bfloat16": 2.0**-7, "float8_e4m3fn": 2.0**-3, "float8_e5m2": 2.0**-2}
_SINGLE_EPSILON = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class FloatNoise:
    """How much each entry changes when the arguments move by a few ULPs."""

    expected: Floats | float
    actual: Floats | float
    argument_epsilon: float
    argument_magnitude: float


@dataclass(frozen=True)
class FloatDifference:
    """Two arrays of the same shape that are not equal."""

    expected: Floats
    actual: Floats
    epsilon: float
    """That of the expected array. What a candidate returns never widens the tolerance."""

    @cached_property
    def errors(self) -> Floats:
        """Zero where entries are equal or both NaN, and infinite where only one is finite."""
        dtype = np.result_type(self.expected, self.actual, np.float64)
        expected, actual = self.expected.astype(dtype), self.actual.astype(dtype)
        with np.errstate(invalid="ignore", over="ignore"):
            errors = np.nan_to_num(np.abs(expected - actual), nan=np.inf, posinf=np.inf)
        return np.where((expected == actual) | (np.isnan(expected) & np.isnan(actual)), 0, errors)

    @cached_property
    def magnitudes(self) -> Floats:
        values = self.expected.astype(np.result_type(self.expected, np.float64))
        return np.where(np.isfinite(values), np.abs(values), 0)

    @property
    def scale(self) -> float:
        """The largest finite magnitude in the expected array."""
        return float(self.magnitudes.max(initial=0))

    def find_mismatches(self, tolerance: float | None, noise: FloatNoise | None) -> Floats:
        """A boolean array. Without `tolerance` or `noise`, only the first rule is applied."""
        errors, magnitudes, scale = self.errors, self.magnitudes, self.scale
        if tolerance is not None:
            return errors > tolerance * scale
        epsilon = max(self.epsilon, noise.argument_epsilon if noise else 0.0)
        # Below the smallest normal number, the spacing of floats no longer shrinks.
        spacing = float(np.finfo(self.expected.dtype).smallest_subnormal)
        is_mismatch = errors > get_relative_tolerance(epsilon) * magnitudes + 4 * spacing
        if noise is None or not is_mismatch.any():
            return is_mismatch
        factor = NOISE_FACTOR if epsilon <= _SINGLE_EPSILON else HALF_PRECISION_NOISE_FACTOR
        # A far larger change is a discontinuity, such as a threshold, and excuses nothing.
        max_noise = max(1e-3, 100 * epsilon) * max(scale, noise.argument_magnitude)
        expected_noise = np.where(noise.expected <= max_noise, noise.expected, 0)
        is_mismatch &= errors > factor * expected_noise
        if not is_mismatch.any():
            return is_mismatch
        is_beyond = errors > self._get_array_allowance(errors, is_mismatch, scale, epsilon, noise)
        # If the allowance leaves many entries unexplained, their errors are not of that kind.
        is_explained = (
            is_mismatch & is_beyond
        ).sum() <= MAX_UNEXPLAINED_FRACTION * is_mismatch.sum()
        return is_mismatch & is_beyond if is_explained else is_mismatch

    @staticmethod
    def _get_array_allowance(
        errors: Floats, is_mismatch: Floats, scale: float, epsilon: float, noise: FloatNoise
    ) -> float:
        """The error of a method, such as an FFT, whose rounding follows the largest entries.

        It applies only if the mismatched entries show such rounding. A wrong constant
        beside a large value does not.
        """
        is_half = epsilon > _SINGLE_EPSILON
        factor = HALF_PRECISION_NOISE_FACTOR if is_half else NOISE_FACTOR
        limit = (HALF_PRECISION_NOISE_FACTOR if is_half else SCALE_EPSILONS) * epsilon
        if not (np.any(noise.expected) or np.any(noise.actual)):
            # Nothing could be perturbed, so only the size of the errors can tell.
            is_rounding = np.median(errors[is_mismatch]) > MIN_ROUNDING_EPSILONS * epsilon * scale
            return limit * scale if is_rounding else 0.0
        entry_noise = np.broadcast_to(np.maximum(noise.expected, noise.actual), errors.shape)
        typical_noise = float(np.median(entry_noise[is_mismatch]))
        return min(factor * typical_noise, limit * max(scale, noise.argument_magnitude))


def get_epsilon(dtype: np.dtype[Any], original_dtype: str = "") -> float:
    return _LOW_PRECISION_EPSILONS.get(original_dtype) or float(np.finfo(dtype).eps)


def get_relative_tolerance(epsilon: float) -> float:
    """1e-9 for float64, 1e-4 for float32, and four epsilons for anything shorter."""
    if epsilon < _SINGLE_EPSILON:
        return 1e-9
    return 1e-4 if epsilon == _SINGLE_EPSILON else 4 * epsilon


def describe_errors(errors: Floats, is_mismatch: Floats, scale: float) -> str:
    max_error = float(errors[is_mismatch].max())
    text = f"{int(is_mismatch.sum()):,} of {errors.size:,} entries differ, by up to {max_error:.3g}"
    required = float(errors.max()) / scale if scale else math.inf
    if not 0 < required < math.inf:
        return f"{text}; no `tolerance` would accept that"
    unit = 10.0 ** (math.floor(math.log10(required)) - 1)
    return f"{text}; `tolerance: {(math.floor(required / unit) + 1) * unit:.2g}` would accept that"
