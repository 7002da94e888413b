"""Comparing outputs, and reporting the first difference."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace_worker.materialize import materialize
from algorace_worker.redaction import shorten_text

Output = Mapping[str, Any]
"""The values of one entry that are validated, by name. `Algorithm.output` returns it."""


class Mismatch(Exception):
    """Raised by a check when an output is incorrect. The entry's status becomes `disagrees`.

    The message has the form "where[index]: expected ..., got ...".

    Args:
        where: The name of the incorrect value.
        expected: The expected value, or a description of it.
        got: The actual value.
        index: The position of the incorrect element, if the value is an array.
    """

    def __init__(
        self, where: str, expected: object, got: object, index: tuple[Any, ...] = ()
    ) -> None:
        location = _format_location(where, index)
        super().__init__(
            f"{location}: expected {_format_value(expected)}, got {_format_value(got)}"
        )
        self.index = index


class NoiseRequired(Mismatch):
    """Floats differ, and only the functions' rounding noise can show whether that is an error.

    The host then measures it, and compares again with the result under each output's "noise".
    """


def _format_value(value: object) -> str:
    return shorten_text(value.item() if isinstance(value, np.generic) else value)


def _format_location(where: str, index: tuple[Any, ...]) -> str:
    return f"{where}[{', '.join(str(int(i)) for i in index)}]" if index else where


def concrete_array(result: object) -> NDArray[Any]:
    """Convert a result to a NumPy array, completing it first if it is lazy.

    Call it in a `Phase.call`, so that the deferred work is timed.

    Args:
        result: The value that a backend returned.

    Returns:
        The array. An `ndarray` is not copied.
    """
    return np.asarray(result if isinstance(result, np.ndarray) else materialize(result))


def as_numbers(where: str, value: object, shape: tuple[int, ...]) -> NDArray[Any]:
    """Check the type and shape of a value from a backend.

    Args:
        where: The value's name, for the error message.
        value: The value.
        shape: The expected shape.

    Returns:
        The value as a numeric array.

    Raises:
        Mismatch: The value is not numeric, or has another shape.
    """
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise Mismatch(where, f"numbers of shape {shape}", repr(array.tolist()))
    if array.shape != shape:
        raise Mismatch(where, f"shape {shape}", f"shape {array.shape}")
    return array


def expect_all(
    where: str, holds: ArrayLike, expected: ArrayLike, got: ArrayLike, relation: str = ""
) -> None:
    """Check an elementwise condition.

    Args:
        where: The value's name, for the error message.
        holds: A boolean array that must be true everywhere.
        expected: The expected values or bounds, broadcast to the shape of `holds`.
        got: The actual values, broadcast in the same way.
        relation: Text before the expected value in the message, such as "at least".

    Raises:
        Mismatch: At the first index where `holds` is false.
    """
    holds = np.asarray(holds)
    if holds.all():
        return
    index = np.unravel_index(np.argmin(holds), holds.shape)
    bound, actual = (np.broadcast_to(side, holds.shape)[index] for side in (expected, got))
    raise Mismatch(where, f"{relation} {_format_value(bound)}".strip(), actual, index)


@dataclass(frozen=True)
class Tolerance:
    """The maximum error of floats, as a fraction of the expected array's largest magnitude.

    Integers, text and shapes must be equal. The expected array's dtype selects the limit, so a
    backend cannot widen it by returning a shorter type.
    """

    double: float = 1e-9
    """The limit if the expected array is float64."""
    single: float = 1e-4
    """The limit if the expected array is float32 or shorter."""

    def compare(self, expected: Output, got: Output) -> float:
        """Compare two outputs, value by value.

        Args:
            expected: The reference's output.
            got: The output to check. Names that `expected` lacks are ignored.

        Returns:
            The largest relative error, which is 0 if the outputs are equal.

        Raises:
            Mismatch: A value exceeds the tolerance.
        """
        deviations = (self.compare_array(name, expected[name], got.get(name)) for name in expected)
        return max(deviations, default=0.0)

    def compare_array(self, where: str, expected: object, got: object) -> float:
        """Compare two arrays. NaN equals NaN.

        Args:
            where: The value's name, for the error message.
            expected: The expected array.
            got: The array to check.

        Returns:
            The largest relative error, which is 0 if the arrays are equal.

        Raises:
            Mismatch: An element exceeds the tolerance, or the shapes differ.
        """
        expected_array = np.asarray(expected)
        if expected_array.dtype.kind not in "biufc":
            if not np.array_equal(expected_array, np.asarray(got)):
                raise Mismatch(where, repr(expected), repr(got))
            return 0.0
        actual_array = as_numbers(where, got, expected_array.shape)
        equal = (expected_array == actual_array) | (
            np.isnan(expected_array) & np.isnan(actual_array)
        )
        if expected_array.dtype.kind in "iu" and actual_array.dtype.kind == "f":
            # Compared as floats, integers above 2**53 would equal their rounded values.
            equal &= np.where(equal, actual_array, 0).astype(expected_array.dtype) == expected_array
        if expected_array.dtype.kind in "biu" or equal.all():
            expect_all(where, equal, expected_array, actual_array)
            return 0.0
        scale = float(np.abs(expected_array[np.isfinite(expected_array)]).max(initial=0.0))
        limit = self.single if np.finfo(expected_array.dtype).bits <= 32 else self.double
        with np.errstate(invalid="ignore", over="ignore"):
            errors = np.where(equal, 0.0, np.abs(expected_array - actual_array))
        expect_all(where, errors <= limit * scale, expected_array, actual_array)
        return float(errors.max()) / scale
