import functools
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest

import algorace

ONE_ROUND = {"rounds": 1}


def make_normal(rng, n):
    return (rng.normal(size=n),)


def get_statuses(run):
    return run.table.set_index("backend").status.to_dict()


def test_script_needs_no_main_guard(project):
    project.write("helper.py", "def total(values): return float(sum(values))")
    project.write(
        "script.py",
        """
        import dataclasses, algorace, numba, helper

        @dataclasses.dataclass
        class Box:
            values: object

        @numba.njit
        def total(values):
            return values.sum()

        open("ran", "a").write("once")
        functions = [lambda box: Box(helper.total(box.values)), lambda box: Box(total(box.values))]
        print(algorace.race(functions, lambda rng, size: Box(rng.random(size)), n=1e3,
                            measure={"rounds": 2}))
        """,
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (project.directory / "ran").read_text() == "once"
    (run_directory,) = (project.directory / "runs").iterdir()
    table = algorace.open_run(run_directory).table
    assert table.status.tolist() == ["ok", "ok"], table.message
    assert "lambda 2" in done.stdout


def test_annotations_may_name_what_only_type_checkers_import(project):
    project.write(
        "script.py",
        """
        import dataclasses, typing, algorace
        if typing.TYPE_CHECKING:
            from numpy.typing import NDArray

        @dataclasses.dataclass
        class Box:
            values: NDArray

            def total(self) -> NDArray: return self.values.sum()

        def halves(box: Box, depth: NDArray = 2, *, scale=1) -> NDArray:
            parts = [Box(box.values[start::2]) for start in (0, 1)]
            return sum(halves(part, depth - 1) for part in parts) if depth else box.total() * scale

        type Size[T] = NDArray[T]

        def draw(rng, size: Size[int]): return rng.random(size)

        def make(rng: NDArray, size): return Box(draw(rng, size))

        algorace.race([Box.total, halves], make, n=100, out="out", measure={"rounds": 1})
        """,
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert get_statuses(algorace.open_run(project.directory / "out")) == {
        "total": "ok",
        "halves": "ok",
    }


def test_incorrect_lazy_mutating_and_caching_functions_are_unranked():
    seen = {}

    def cached(values):
        if (key := values.tobytes()) not in seen:
            time.sleep(0.005)
            seen[key] = values * 1e-6
        return seen[key]

    run = algorace.race(
        {
            "stale": lambda values: seen.setdefault(len(values), values * 1e-6),
            "correct": lambda values: values * 1e-6,
            "lazy": lambda values: (value * 1e-6 for value in values),
            "zeros": np.zeros_like,
            "in place": lambda values: np.multiply(values, 1e-6, out=values),
            "cached": cached,
        },
        make_normal,
        n=100,
        measure={"budget": 0},
    )
    assert get_statuses(run) == {
        "stale": "disagrees",
        "correct": "ok",
        "lazy": "ok",
        "zeros": "disagrees",
        "in place": "error",
        "cached": "suspect",
    }
    assert run.exit_code == 1
    assert "set `fresh`" in run.table.set_index("backend").message["in place"]
    page = run._repr_html_()
    assert "<table" in page
    assert "<svg" in page


def test_cache_is_detected_when_generator_ignores_rng():
    def slow(n):
        return sum(range(n))

    @functools.cache
    def memoized(n):
        return slow(n) if n else memoized(1)

    run = algorace.race([slow, memoized], lambda rng, n: n, n=100_000, measure={"budget": 0})
    assert get_statuses(run) == {"slow": "ok", "memoized": "suspect"}


def test_fresh_copies_allow_mutation_and_are_untimed():
    def copy_slowly(values):
        time.sleep(0.02)
        return SlowToCopy(values)

    class SlowToCopy(list):
        def __reduce__(self):
            return copy_slowly, (list(self),)

    def sort_unsorted(values):
        assert values != sorted(values)
        values.sort()

    def make(rng, n):
        return (SlowToCopy(rng.permutation(n).tolist()),)

    functions = {"sorted": sorted, "sort": sort_unsorted, "reverse": list.reverse}
    run = algorace.race(functions, make, n=20, fresh=True, measure={"rounds": 1})
    assert get_statuses(run) == {"sorted": "ok", "sort": "ok", "reverse": "disagrees"}
    assert run.table.time_s.max() < 0.02


def test_custom_tolerance_and_comparison_apply():
    functions = {"exact": np.sin, "rough": lambda x: np.sin(x) + 1e-4, "off": np.cos}
    for settings in ({"tolerance": 1e-3}, {"compare": functools.partial(np.allclose, atol=1e-3)}):
        run = algorace.race(functions, make_normal, n=50, measure=ONE_ROUND, **settings)
        assert run.table.agreement.tolist() == ["exact", "close", "failed"]


def test_reading_data_frame_is_not_mutation():
    def make(rng, n):
        return pd.DataFrame({"key": rng.choice(["a", "b"], n), "x": rng.random(n), "y": 1.0})

    functions = {
        "groupby": lambda table: table.groupby("key")[["x"]].sum(),
        "pivot": lambda table: table.pivot_table("x", "key", aggfunc="sum"),
    }
    assert algorace.race(functions, make, n=20_000, measure=ONE_ROUND).exit_code == 0


def test_single_function_or_none_result_is_unchecked():
    assert (
        algorace.race([np.sum], make_normal, n=5, measure=ONE_ROUND).table.agreement.item()
        == "unchecked"
    )
    silent = algorace.race([lambda x: None, lambda x: None], make_normal, n=5, measure=ONE_ROUND)
    assert set(silent.table.agreement) == {"unchecked"}


def test_pickling_and_generator_errors_name_cause():
    lock = threading.Lock()
    with pytest.raises(algorace.InputError, match="locked cannot be sent"):
        algorace.race({"locked": lambda x: lock}, make_normal, n=5)
    with pytest.raises(algorace.InputError, match="ZeroDivisionError"):
        algorace.race([np.sum], lambda rng, n: 1 / 0, n=5)


def test_functions_in_a_suite_and_in_another_interpreter(project):
    project.write(
        "functions.py",
        """
        import os
        def make_args(rng: NotImported, n, scale): return (rng.random(n) * scale,)
        def slow(values): return sum(values)
        def fast(values):
            assert os.environ["OTHER_PYTHON"]
            return values.sum()
        """,
    )
    other = project.write("python", f'#!/bin/sh\nOTHER_PYTHON=1 exec "{sys.executable}" "$@"\n')
    other.chmod(0o755)
    done = project.race("""
        measure: {rounds: 1}
        benchmarks:
          - name: my-sum
            problem: function
            data: {generator: "functions.py:make_args", n: [1e3, 1e4], scale: 0.5}
            backends:
              numba: "functions.py:slow"
              python: {name: "functions.py:fast", python: ./python}
              typo: "functions.py:fsat"
    """)
    assert done.returncode == 1, done.stderr
    rows = project.results.query("case == 'n=10000'").set_index("backend")
    assert rows.status.to_dict() == {"numba": "ok", "python": "ok", "typo": "error"}
    assert "Did you mean 'fast'" in rows.message["typo"]
    assert algorace.open_run(project.out).case_results[0].rounds[0].reference == "numba"
