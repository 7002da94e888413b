"""Shared test helpers, including a project directory in which the real command runs."""

import os
import subprocess
import sys
import tempfile
import textwrap
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import algorace
from algorace.plugins.registry import load_algorithm
from algorace.problem import Example, Workspace
from algorace.validation.differential import DifferentialTest

BACKENDS = ["python", "cython", "numba"]
COMMAND = [sys.executable, "-m", "algorace"]
ROOT = Path(__file__).parent.parent


def public_data(name):
    """A public data set with known answers. Licences keep these out of the repository."""
    path = Path(os.environ.get("ALGORACE_TEST_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"{name} is absent; set ALGORACE_TEST_DATA to the directory that holds it")
    return path


@dataclass
class Project:
    directory: Path

    def write(self, name, text):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def algorace(self, *arguments, env=None, **options):
        return subprocess.run(
            [*COMMAND, *map(str, arguments)],
            cwd=self.directory,
            env={**os.environ, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            timeout=300,
            **options,
        )

    def race(self, suite, *arguments, **options):
        """Run this YAML into the directory `out`."""
        self.write("suite.yaml", suite)
        return self.algorace("run", "suite.yaml", "--out", "out", *arguments, **options)

    @property
    def out(self):
        return self.directory / "out"

    @property
    def results(self):
        return pd.read_csv(self.out / "results.csv")


def validate_backend(
    problem, algorithm, data, params, factory, *, own_method=False, reference="python"
):
    """Return the standing of `factory` after one call of round_ phase, in this process.

    `data` is a suite's `data` mapping, or the problem's inputs object.
    """
    definition = load_algorithm(problem, algorithm)
    candidate = partial(factory)
    candidate.own_method = own_method or getattr(factory, "own_method", False)
    reference_factory = partial(algorace.create, problem, algorithm, reference)
    with tempfile.TemporaryDirectory() as scratch_directory:
        if isinstance(data, dict):
            settings = dict(data)
            name = settings.pop("generator", None) or next(
                iter(definition.readers.keys() & settings)
            )
            data = (
                definition.source(name)
                .model_validate(settings)
                .load(Workspace(Path(scratch_directory)))
            )
        test = DifferentialTest(
            problem, algorithm, candidate, reference_factory, Path(scratch_directory)
        )
        standing = test.run_example(Example(data, params))
    assert not standing.message.startswith("the reference raised"), standing.message
    return standing


def read_stored_rounds(project):
    return [
        round_
        for results in algorace.open_run(project.out).case_results
        for round_ in results.rounds
    ]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
