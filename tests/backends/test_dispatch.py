"""Kernels are built for the processor's registers, so the other tests run only one width."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from algorace_backends.cython.gnn_layer.layers import VECTOR_BYTES
from algorace_backends.cython.simd.dispatch import LIMIT_VARIABLE, extend_path

from algorace_backends.numba.simd import target

PROBLEMS = ["ann_index", "clusterer", "gnn_layer", "sgd_model"]
"""Those whose kernels have explicit vectors. The others' source is the same for every width."""
PRINT_WIDTH = "from algorace_backends.cython.gnn_layer import layers; print(layers.VECTOR_BYTES)"


def run_python(*arguments, **variables):
    command, environment = [sys.executable, *arguments], os.environ | variables
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def assert_tests_pass(keyword, **variables):
    directories = [Path(__file__).with_name(problem) for problem in PROBLEMS]
    options = "-q", "-p", "no:cacheprovider", "-k", keyword
    result = run_python("-m", "pytest", *directories, *options, **variables)
    assert result.returncode == 0, result.stdout


@pytest.mark.skipif(
    bool({LIMIT_VARIABLE, "NUMBA_CPU_NAME"} & set(os.environ)), reason="a width is set"
)
def test_cython_and_llvm_detect_the_same_width():
    assert VECTOR_BYTES == target.VECTOR_BYTES


@pytest.mark.parametrize("width", [width for width in (16, 32) if width < VECTOR_BYTES])
def test_narrower_cython_builds(width):
    limit = {LIMIT_VARIABLE: str(width)}
    result = run_python("-c", PRINT_WIDTH, **limit)
    assert result.stdout == f"{width}\n", f"`make test` builds this width\n{result.stderr}"
    assert_tests_pass("cython and not pytorch and not unpickles", **limit)


def test_numba_tiles_on_a_generic_processor():
    tiled = "agrees_with_scikit_learn or products_of_every_width or match_finite_differences"
    assert_tests_pass(f"numba and ({tiled})", NUMBA_CPU_NAME="generic")


def test_invalid_width_raises():
    result = run_python("-c", PRINT_WIDTH, **{LIMIT_VARIABLE: "48"})
    assert f"{LIMIT_VARIABLE} must be 16, 32 or 64, not '48'" in result.stderr


def test_build_for_another_processor_raises(tmp_path, monkeypatch):
    monkeypatch.setenv(LIMIT_VARIABLE, "16")
    for path in ("baseline/first.so", "avx2/first.so", "avx2/second.so"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).touch()
    with pytest.raises(ImportError, match=r"built for avx2, but .* needs baseline.*pip install"):
        extend_path([str(tmp_path)])
    (tmp_path / "baseline/second.so").touch()
    assert extend_path([str(tmp_path)]) == [str(tmp_path / "baseline"), str(tmp_path)]
