"""Compiles and runs `operations.c`. `make test-aarch64` does the same under an emulator."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from algorace_backends.cython.simd.dispatch import list_targets

from support import ROOT

COMPILER = os.environ.get("CC", "cc")
AVX512 = "-DVECTOR_BYTES=64 -mfma -mavx512bw -mavx512dq -mavx512vl"
FLAGS = {
    "baseline": "-DVECTOR_BYTES=16",
    "avx2": "-DVECTOR_BYTES=32 -mavx2 -mfma",
    "avx512": AVX512,
    "avx512vnni": f"{AVX512} -mavx512vnni",
}


@pytest.mark.skipif(not shutil.which(COMPILER), reason="requires a C compiler")
@pytest.mark.parametrize(
    "flags",
    [
        *(pytest.param(FLAGS[target], id=target) for target in list_targets()),
        pytest.param("-DVECTOR_BYTES=64", id="portable"),
    ],
)
def test_operations_match_scalar_arithmetic(flags, tmp_path):
    source, program = Path(__file__).with_name("operations.c"), tmp_path / "operations"
    include = f"-I{ROOT}/backends/algorace_backends/cython"
    subprocess.run([COMPILER, "-O2", include, *flags.split(), source, "-o", program], check=True)
    result = subprocess.run([program], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
