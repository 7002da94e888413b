import subprocess
import sys
from textwrap import indent

import pytest

from algorace.testing import conformance, replay
from count_min_plugins import make_plugin, make_plugin_running, make_suite

DROPS_LAST_KEY = """
def update(self, keys, weights=None):
    end = -1 if len(keys) > 4 else None
    super().update(keys[:end], None if weights is None else weights[:end])
"""
ONLY_DEFAULT_HASH = """
def __init__(self, params):
    if params.hash_params:
        raise algorace.Unsupported("`hash_params` is not supported")
    super().__init__(params)
"""
FAULTS = {
    "drops": (make_plugin(ONLY_DEFAULT_HASH + DROPS_LAST_KEY), "disagrees", "AssertionError"),
    "needs_contiguous": (
        make_plugin_running("assert keys.flags.c_contiguous"),
        "error",
        "'strided'",
    ),
    "segfaults": (
        make_plugin_running("len(keys) > 2 and ctypes.string_at(0)"),
        "crashed",
        "replay(",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_failure_writes_reproduction_script(project, name):
    code, status, _ = FAULTS[name]
    if name != "drops":
        code = code.replace(
            "class Sketch(Correct):\n", "class Sketch(Correct):" + indent(ONLY_DEFAULT_HASH, "    ")
        )
    project.write(f"{name}.py", code)
    result = project.algorace("check", "--backend", f"{name}.py")
    assert result.returncode == 1, result.stderr
    assert result.stdout.startswith(status)
    (script,) = project.directory.glob("reproduce_*.py")
    assert script.name in result.stdout
    replayed = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert replayed.returncode != 0
    assert FAULTS[name][2] in replayed.stderr + script.read_text()
    project.write(f"{name}.py", make_plugin())
    assert subprocess.run([sys.executable, script]).returncode == 0


def test_failing_input_is_shrunk(project):
    test = conformance(project.write("drops.py", FAULTS["drops"][0]))
    with pytest.raises(pytest.fail.Exception) as failure:
        test("sketch", "count_min")
    namespace = {}
    exec(str(failure.value).partition("\nreplay(")[0], namespace)
    assert len(namespace["inputs"].keys) == 5
    with pytest.raises(AssertionError, match="disagrees"):
        replay(
            "sketch",
            "count_min",
            str(project.directory / "drops.py"),
            namespace["inputs"],
            namespace["params"],
        )


def test_suite_is_checked_on_its_data_and_generated_inputs(project):
    project.write("mine.py", make_plugin(ONLY_DEFAULT_HASH))
    project.write("suite.yaml", make_suite(["cython", "mine"], "rounds: 50"))
    result = project.algorace("check", "suite.yaml", "--examples", "20")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "mine on cm: exact" in result.stdout
    assert "cython on sketch count_min: 20 generated inputs" in result.stdout
    assert not (project.directory / "runs").exists()


def test_functions_are_checked_at_small_sizes(project):
    project.write(
        "mine.py",
        """
        def make(rng, n): return (rng.random(n),)
        def plain(values): return values.sum()
        def paired(values): return values[: len(values) // 2 * 2].sum()
        """,
    )
    project.write(
        "suite.yaml",
        """
        benchmarks:
          - problem: function
            data: {generator: "mine.py:make", n: 1000}
            backends: ["mine.py:plain", "mine.py:paired"]
        """,
    )
    result = project.algorace("check", "suite.yaml")
    assert result.returncode == 1, result.stderr
    assert "ok          paired on call" in result.stdout
    (script,) = project.directory.glob("reproduce_paired_*.py")
    assert "'n': 1}" in script.read_text()
