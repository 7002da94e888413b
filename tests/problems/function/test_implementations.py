"""Cython files, untimed hooks, classes and literal arguments, from Python and from YAML."""

import heapq
import subprocess
import sys
import time

import numpy as np
import pytest

import algorace
from algorace import Implementation

THREE_ROUNDS = {"rounds": 3}
ROLLING = """
# distutils: define_macros=STEP=2
cimport numpy as cnp
from helper cimport scale

cdef extern from *:
    \"\"\"
    #ifndef EXTRA
    #define EXTRA 0
    #endif
    \"\"\"
    int STEP, EXTRA

def roll(int n):
    return scale(n) * STEP + EXTRA
"""
HELPER = "cdef inline int scale(int n):\n    return {} * n\n"
CYTHON_SUITE = """
measure: {rounds: 3}
benchmarks:
  - problem: function
    data: {generator: "functions.py:make_args"}
    backends:
      python: functions.py:roll
      cython: rolling.pyx:roll
      flagged: {name: "rolling.pyx:roll", compile_args: -O1 -DEXTRA=1}
"""


def race(tmp_path, *arguments, **options):
    run = algorace.race(*arguments, out=tmp_path / "out", **{"measure": THREE_ROUNDS, **options})
    return run.table.set_index("backend")


def test_pyx_build_cache_is_keyed_on_flags_and_source(project):
    project.write("rolling.pyx", ROLLING)
    project.write("helper.pxd", HELPER.format(3))
    project.write("functions.py", "def make_args(): return 7\ndef roll(n): return 6 * n")
    project.race(CYTHON_SUITE)
    rows = project.results.set_index("backend")
    assert rows.status.to_dict() == {"python": "ok", "cython": "ok", "flagged": "disagrees"}
    assert "expected 42, got 43" in rows.message["flagged"]
    assert rows.jit["cython"] == "compiled"
    assert rows.compile_s["cython"] > 2 * rows.cold_start_s["cython"]
    assert not list(project.directory.glob("rolling.[cs]*"))

    project.race(CYTHON_SUITE, "--backend", "python", "--backend", "cython")
    assert project.results.set_index("backend").jit["cython"] == "cached"
    project.write("helper.pxd", HELPER.format(4))
    project.race(CYTHON_SUITE, "--backend", "python", "--backend", "cython")
    assert "expected 42, got 56" in project.results.set_index("backend").message["cython"]


def test_compile_error_includes_compiler_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.pyx").write_text("def f(int n):\n    cdef lon total\n")
    rows = race(tmp_path, [abs, "bad.pyx:f"], (1,))
    assert rows.status.to_dict() == {"abs": "ok", "f": "error"}
    assert "bad.pyx:2:9: 'lon' is not a type identifier" in rows.message["f"]


def test_pyx_plugin_and_prebuilt_extension_load(project):
    project.write(
        "fast.pyx",
        """
        import algorace

        @algorace.hookimpl
        def sketch(algorithm):
            return lambda params: algorace.create("sketch", algorithm, "python", params)

        def triple(int n=1):
            return 3 * n
        """,
    )
    build = [sys.executable, "-m", "Cython.Build.Cythonize", "--inplace", "fast.pyx"]
    subprocess.run(build, cwd=project.directory, check=True, capture_output=True)
    done = project.race(
        """
        plugins: [fast.pyx]
        measure: {rounds: 1}
        benchmarks:
          - {problem: sketch, algorithm: count_min, data: {generator: zipf, n: 50},
             backends: [python, fast]}
          - {problem: function, backends: {built: "fast:triple", source: "fast.pyx:triple"}}
        """
    )
    assert list(project.results.agreement.unique()) == ["exact"], done.stdout


NOTEBOOK = """
import pyximport, algorace
from IPython.core.interactiveshell import InteractiveShell

pyximport.install(build_dir="build")
import imported

shell = InteractiveShell.instance()
shell.run_line_magic("load_ext", "cython")
shell.run_cell_magic("cython", "", "def cell(int n): return 2 * n")
functions = [imported.double, lambda n: imported.double(n), shell.user_ns["cell"]]
print(*algorace.race(functions, (4,), measure={"rounds": 1}).table.agreement)
"""


def test_functions_from_pyximport_and_from_a_notebook_cell(project, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(project.directory / "ipython"))
    project.write("imported.pyx", "def double(int n): return 2 * n")
    script = project.write("script.py", NOTEBOOK)
    done = subprocess.run(
        [sys.executable, script], cwd=project.directory, capture_output=True, text=True
    )
    assert done.stdout.split()[-3:] == ["exact"] * 3, done.stderr


@pytest.mark.parametrize("fresh", [False, True])
def test_hooks_convert_untimed_and_report_their_costs(tmp_path, fresh):
    def to_array(values):
        time.sleep(0.004)
        return (np.array(values),)

    def reverse_in_place(values):
        values.reverse()
        return values

    descending = Implementation(
        lambda array: np.sort(array)[::-1].tolist(), setup=to_array, postprocess=reverse_in_place
    )
    functions = {"list": lambda values: sorted(values), "array": descending}
    rows = race(tmp_path, functions, lambda rng, n: (rng.random(n).tolist(),), n=200, fresh=fresh)
    assert list(rows.agreement) == ["exact", "exact"], rows.message.tolist()
    assert rows.time_s["array"] < 0.001 < 0.004 < rows.setup_s["array"]
    assert rows.postprocess_s["array"] < 0.001


def test_hook_that_computes_result_is_flagged(tmp_path):
    functions = {
        "sorted": lambda values: sorted(values),
        "converted": Implementation(lambda values: sorted(values), setup=lambda v: (tuple(v),)),
        "early": Implementation(lambda values: values, setup=lambda v: (sorted(v),)),
        "late": Implementation(lambda values: values, postprocess=lambda v: sorted(v)),
    }
    rows = race(tmp_path, functions, lambda rng, n: (rng.random(n).tolist(),), n=20_000)
    flagged = rows.message.str.extract("untimed (.*) may hold the real work")[0].dropna()
    assert flagged.to_dict() == {"early": "setup", "late": "postprocess"}


def test_literal_arguments_keep_their_strides_and_labels_are_qualified(tmp_path):
    def check_strides(array):
        assert array.strides == (16,)
        return array.sum()

    rows = race(tmp_path, [sum, np.sum, check_strides], (np.arange(10.0)[::2],))
    assert rows.agreement.to_dict() == dict.fromkeys(
        ["builtins.sum", "numpy.sum", "check_strides"], "exact"
    )


@pytest.mark.parametrize(
    ("make_args", "data"),
    [
        (lambda n: (n,), {"n": 5}),
        (lambda size: (size,), {"n": 5}),
        (lambda n=5: (n,), {}),
        (lambda generator, size: (size + int(generator.integers(1)),), {"n": 5}),
        (None, {}),
    ],
)
def test_generator_rng_parameter_is_optional(tmp_path, make_args, data):
    rows = race(tmp_path, [lambda n=5: n, lambda *_: 5], make_args, measure={"rounds": 1}, **data)
    assert list(rows.agreement) == ["exact", "exact"]


def test_classes_are_timed_by_step_and_compared_by_result(tmp_path):
    class Heap:
        def __init__(self):
            self.heap = []

        def push(self, value):
            heapq.heappush(self.heap, value)

        def pop(self):
            return heapq.heappop(self.heap)

    class Unsorted(list):
        push = list.append

        def pop(self):
            return super().pop(self.index(min(self)))

    class Stack(list):
        push = list.append

    def push_all(queue, values):
        for value in values:
            queue.push(value)
        return queue

    phases = {"push": push_all, "pop": lambda queue, values: [queue.pop() for _ in values]}
    run = algorace.race(
        [Heap, Unsorted, Stack],
        lambda rng, n: (rng.random(n).tolist(),),
        phases=phases,
        n=500,
        out=tmp_path,
        measure=THREE_ROUNDS,
    )
    rows = run.table.set_index(["backend", "phase"])
    assert rows.agreement["Unsorted"].to_dict() == {"push": "exact", "pop": "exact"}
    assert rows.speedup["Unsorted", "pop"] < 0.2 < 1 < rows.speedup["Unsorted", "push"]
    assert "result['pop']" in rows.message["Stack", "pop"]
    assert rows.cold_start_s["Heap", "pop"] > rows.time_s["Heap"].sum()


def test_retained_memory_differs_from_peak_memory(tmp_path):
    functions = {"keeps": lambda n: np.ones(n), "drops": lambda n: np.ones(n)[:1].copy()}
    rows = race(tmp_path, functions, (4_000_000,), compare=lambda *_: True)
    assert rows.retained_memory_bytes["keeps"] == pytest.approx(32e6, rel=0.1)
    assert rows.retained_memory_bytes["drops"] < 3e6 < rows.peak_memory_bytes["drops"]
