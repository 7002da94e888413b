"""Profiles of functions whose hot spots are known."""

import json

import pandas as pd
import pytest

HOT_PYTHON = """
import numba

def make_args(): return 20_000

def python_hot(n):
    total = 0
    for index in range(n):
        total += index & 3
    return total

def python_cold(n): return python_hot.__name__ and sum(range(n // 50)) * 0

def run(n): return python_hot(n) + python_cold(n)

@numba.njit
def numba_hot(n):
    state = 1
    for index in range(20 * n):
        state = (state ^ (state >> 7)) * 2654435761 + index
    return n * 3 // 2 + int(state == 0)
"""
HOT_CYTHON = """
cdef long cython_hot(long n) noexcept:
    cdef unsigned long state = 1, index
    for index in range(20 * n):
        state = (state ^ (state >> 7)) * 2654435761UL + index
    return state == 0

def run(long n):
    return n * 3 // 2 + cython_hot(n)
"""
SUITE = """
measure: {rounds: 3}
benchmarks:
  - problem: function
    data: {generator: "hot.py:make_args"}
    backends: {python: "hot.py:run", cython: "fast.pyx:run", numba: "hot.py:numba_hot"}
"""


def skip_unless_sampling_is_permitted(done):
    if "Permission" in done.stderr or "not permitted" in done.stderr:
        pytest.skip("this machine does not let one process sample another")


def test_the_planted_function_comes_first_in_python_cython_and_numba(project):
    project.write("hot.py", HOT_PYTHON)
    project.write("fast.pyx", HOT_CYTHON)
    done = project.race(SUITE, "--profile")
    assert done.returncode == 0, done.stdout + done.stderr
    skip_unless_sampling_is_permitted(done)
    table = pd.read_csv(project.out / "profiles.csv")
    fractions = table.groupby(["backend", "function"]).self_fraction.sum()
    for backend in ("python", "cython", "numba"):
        assert fractions[backend].idxmax() == f"{backend}_hot", fractions[backend]
        assert fractions[backend].sum() == pytest.approx(1)
    assert not table.file.str.contains("algorace_worker").any()
    assert table.query("backend == 'python'").iloc[0][["file", "line"]].tolist() in (
        ["hot.py", 7],
        ["hot.py", 8],
    )
    page = (project.out / "report.html").read_text()
    (annotated,) = project.out.glob("profiles/*.html")
    assert f'href="profiles/{annotated.name}"' in page and "cython_hot" in annotated.read_text()
    for path in project.out.glob("profiles/*.speedscope.json"):
        content = json.loads(path.read_text())
        (sampled,) = content["profiles"]
        assert sum(sampled["weights"]) == pytest.approx(sampled["endValue"])
        assert max(map(max, sampled["samples"])) == len(content["shared"]["frames"]) - 1


def test_a_slowdown_between_revisions_names_its_function(repository):
    tokenize = (
        "def tokenize():\n    for _ in range({}): pass\ndef parse(): tokenize(); return count()"
    )
    repository.initialize(is_buildable=False).write_library(extra=tokenize.format(100))
    repository.write("bench.py", "from mylib import parse as run")
    repository.commit(tag="old")
    repository.write_library(extra=tokenize.format(20_000))
    done = repository.run("suite.yaml", "--revision", "old", "--revision", ".", "--profile")
    skip_unless_sampling_is_permitted(done)
    assert "`tokenize` accounts for" in done.stdout
    assert "of the slowdown" in (repository.out / "report.html").read_text()


def test_a_run_finishes_and_says_why_if_sampling_is_refused(project):
    sampler = project.write("refusing", "#!/bin/sh\necho 'Permission Denied' >&2\nexit 1\n")
    sampler.chmod(0o755)
    suite = 'measure: {rounds: 2}\nbenchmarks: [{problem: function, backends: ["builtins:int"]}]'
    done = project.race(suite, "--profile", env={"ALGORACE_PY_SPY": str(sampler)})
    assert done.returncode == 0
    assert "could not sample the process: Permission Denied" in done.stderr
    assert "Permission Denied" in (project.out / "report.html").read_text()
