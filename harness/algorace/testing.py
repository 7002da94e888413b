"""The conformance checks of `algorace check`, for use in a backend's test suite.

from algorace.testing import conformance

test_conforms = conformance("my_backend")
"""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from algorace.errors import Unavailable
from algorace.plugins.backends import LoadedBackend
from algorace.plugins.registry import all_algorithms
from algorace.problem import Example
from algorace.records import Backend
from algorace.validation.conformance import ConformanceCheck
from algorace.validation.differential import Layout

__all__ = ["conformance", "replay"]


def conformance(
    backend: str | Path, *, reference: str | Path = "python", examples: int = 100
) -> Callable[[str, str], None]:
    """Create a pytest test that compares a backend with a reference on generated inputs.

    Args:
        backend: An installed backend's name, a plugin file's path, or "file.py:name".
        reference: The backend whose outputs are expected, in the same forms.
        examples: The number of inputs for each algorithm.

    Returns:
        A test function, parametrized over the backend's algorithms. Assign it to a name that starts
        with `test_`. On a difference it fails with a script that reproduces the smallest failing
        input. It skips if a dependency is missing or no input is supported.

    Raises:
        AssertionError: The backend implements no algorithm.
        AlgoraceError: The backend is not installed, or is not a valid plugin.
    """
    import pytest

    candidate, reference_backend = Backend.at(str(backend)), Backend.at(str(reference))
    loaded = LoadedBackend(candidate)

    def has_algorithm(problem: str, algorithm: str) -> bool:
        try:
            return loaded.get_factory(problem, algorithm) is not None
        except Unavailable:
            return True

    supported = [key for key in all_algorithms() if has_algorithm(*key)]
    if not supported:
        raise AssertionError(f"{candidate.name} offers no algorithm")

    @pytest.mark.parametrize(("problem", "algorithm"), supported)
    def test(problem: str, algorithm: str) -> None:
        try:
            result = ConformanceCheck(
                problem, algorithm, candidate, reference_backend
            ).run_examples(examples)
        except Unavailable as error:
            pytest.skip(str(error))
        if result.standing.status == "skipped":
            pytest.skip(result.standing.message)
        if result.standing.status != "ok":
            pytest.fail(f"{result.standing.detail}\n{result.script}".strip(), pytrace=False)

    return test


def replay(
    problem: str,
    algorithm: str,
    backend: str,
    inputs: Any,
    params: Mapping[str, Any],
    *,
    reference: str | None = "python",
    layout: Layout = "contiguous",
) -> None:
    """Run a backend on one input, and validate its output. Reproduction scripts call this.

    Args:
        problem: The problem's name, or the absolute path of its file.
        algorithm: The algorithm's name.
        backend: An installed backend's name, a plugin file's path, or "file.py:name".
        inputs: The problem's inputs object, as its `Source.load` returns it.
        params: The parameters, as a suite would write them.
        reference: The backend whose output is expected, or `None` to apply only the problem's
            checks.
        layout: The memory layout of the backend's arrays: "contiguous", "read-only" or "strided".

    Raises:
        AssertionError: The status is not `ok`.
        Unsupported: The backend does not implement `algorithm`.
    """
    check = ConformanceCheck(
        problem, algorithm, Backend.at(backend), Backend.at(reference) if reference else None
    )
    with tempfile.TemporaryDirectory(prefix="algorace-") as scratch_directory:
        standing = check.make_test(Path(scratch_directory)).run_example(
            Example(inputs, params), layout
        )
    if standing.status != "ok":
        raise AssertionError(f"{standing.status}: {standing.message}\n{standing.detail}".strip())
