import os
import pickle
import subprocess
import sys

from algorace_backends.numba.sketch import counters

KERNEL = """
from algorace_backends.numba.jit import kernel
from helpers import get_limit


@kernel()
def double_limit():
    return 2 * get_limit()


print(double_limit(), len(double_limit.stats.cache_hits))
"""
HELPER = """
import os

from algorace_backends.numba.jit import helper

LIMIT = int(os.environ["LIMIT"])


@helper()
def get_limit():
    return LIMIT
"""
ALLOCATING_KERNEL = """
import sys

import numpy as np

from algorace_backends.numba.jit import kernel


@kernel()
def compute_roots(count):
    return np.sqrt(np.arange(count) * 4.0)


print(compute_roots(2).tolist(), "numba.np.arraymath" in sys.modules)
"""


def run_script(directory, **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / "cache"), **variables}
    command = [sys.executable, directory / "main.py"]
    return subprocess.check_output(command, env=environment, text=True).strip()


def test_cache_hit_does_not_import_the_compilers_rules(tmp_path):
    (tmp_path / "main.py").write_text(ALLOCATING_KERNEL)
    assert [run_script(tmp_path) for _ in range(2)] == ["[0.0, 2.0] True", "[0.0, 2.0] False"]


def test_cache_key_includes_a_constant_that_a_helper_freezes(tmp_path):
    (tmp_path / "main.py").write_text(KERNEL)
    (tmp_path / "helpers.py").write_text(HELPER)
    assert [run_script(tmp_path, LIMIT=limit) for limit in "121"] == ["2 0", "4 0", "2 1"]


def test_kernel_is_pickled_by_reference():
    assert pickle.dumps(counters.add, 0).startswith(f"c{counters.__name__}\nadd\n".encode())
