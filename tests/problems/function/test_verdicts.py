"""Whole races on code that could mislead the timer or the comparison."""

import asyncio
import functools
import os
import shutil
import sqlite3
import subprocess
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import algorace
from algorace.analysis.comparison import compare_runs

ONE_ROUND = {"rounds": 1}
TWO_ROUNDS = {"rounds": 2, "budget": 1}
WORK_SECONDS = 0.003


def make_values(rng, n):
    return (rng.random(n),)


def get_rows(run):
    return run.table.set_index("backend")


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def sort_slowly(values):
    spin(WORK_SECONDS)
    return np.sort(values)


def test_deferred_work_is_timed_or_suspect():
    executors = functools.cache(lambda pid: ThreadPoolExecutor(1))

    class LazyArray:
        def __init__(self, values):
            self.values = values

        def __array__(self, dtype=None, copy=None):
            return sort_slowly(self.values)

    class LazyPickle:
        def __init__(self, values):
            self.values = values

        def __reduce__(self):
            return np.array, (sort_slowly(self.values),)

    async def sort_async(values):
        await asyncio.sleep(0)
        return {"sorted": sort_slowly(values)}

    def fill_in_background(values):
        result = np.zeros_like(values)
        executors(os.getpid()).submit(lambda: np.copyto(result, sort_slowly(values)))
        return {"sorted": result}

    functions = {
        "eager": lambda values: {"sorted": sort_slowly(values)},
        "iterator": lambda values: {"sorted": (x for _ in "." for x in sort_slowly(values))},
        "coroutine": sort_async,
        "future": lambda values: {"sorted": executors(os.getpid()).submit(sort_slowly, values)},
        "__array__": lambda values: {"sorted": LazyArray(values)},
        "__reduce__": lambda values: {"sorted": LazyPickle(values)},
        "thread": fill_in_background,
    }
    rows = get_rows(algorace.race(functions, make_values, n=10, measure=TWO_ROUNDS))
    assert rows.status["thread"] == "suspect"
    assert "a thread is still doing its work" in rows.message["thread"]
    timed = rows.drop("thread")
    assert set(timed.status) == {"ok"}, timed.message.tolist()
    assert timed.time_s.min() >= 0.9 * WORK_SECONDS


def test_periodic_cost_is_timed_and_not_flagged_as_cache():
    calls = []

    def flush_periodically(values):
        calls.append(None)
        spin(0.0002 + 0.008 * (len(calls) % 8 == 0))
        return 0

    row = algorace.race([flush_periodically], make_values, n=10, measure={"rounds": 3}).table.iloc[
        0
    ]
    assert row.status == "ok", row.message
    assert row.time_s >= 0.9 * (0.0002 + 0.008 / 8)


def test_cheap_call_rotates_and_validates_inputs(tmp_path):
    log_path = tmp_path / "inputs"

    def add_and_log(values, descriptors=[]):  # noqa: B006
        # Every call writes, because a cost that falls only on a new input is detected as a cache.
        if not descriptors:
            descriptors.append(os.open(log_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND))
        os.write(descriptors[0], b"%r\n" % float(values[0]))
        return values[0] + values[1]

    first_value = np.random.default_rng(0).random()
    functions = {
        "right": add_and_log,
        "constant": lambda v: first_value + v[1] if v[0] > 0.2 else 0,
    }
    rows = get_rows(algorace.race(functions, make_values, n=2, measure=TWO_ROUNDS))
    assert len(set(log_path.read_text().split())) > 16
    assert rows.status.tolist() == ["ok", "disagrees"]


def test_allow_caching_ranks_a_cached_function():
    def add_range(n):
        return sum(range(n))

    functions = {"plain": add_range, "cached": functools.cache(add_range)}
    measure = TWO_ROUNDS | {"allow_caching": True}
    run = algorace.race(functions, lambda rng, n: n, n=100_000, measure=measure)
    assert get_rows(run)["rank"].to_dict() == {"plain": 2, "cached": 1}


@pytest.mark.parametrize("fresh", [False, True])
def test_arguments_keep_their_strides_order_and_shared_memory(fresh):
    def make_views(rng, n):
        matrix = rng.random((n, 16))
        return (
            matrix,
            matrix[::-1, 3],
            np.asfortranarray(matrix),
            np.broadcast_to(matrix[0], (2, 16)),
        )

    def describe(*arrays):
        assert [a.strides for a in arrays] == [a.strides for a in make_views(np.random, 1000)]
        assert np.shares_memory(*arrays[:2])
        assert [a.flags.writeable for a in arrays] == [True, True, True, False]
        return arrays[1][0] == arrays[0][-1, 3]

    run = algorace.race(
        [describe, lambda *_: True], make_views, n=1000, fresh=fresh, measure=ONE_ROUND
    )
    assert run.exit_code == 0, run.table.message.tolist()


def make_connection(rng, n):
    connection = sqlite3.connect(":memory:")
    connection.execute("create table t as select ? as x", [int(rng.integers(1000))])
    return (connection,)


def make_deep_tuple(rng, n):
    return (functools.reduce(lambda tail, _: (0, tail), range(200_000), (int(rng.integers(99)),)),)


def read_last_item(link):
    while len(link) > 1:
        link = link[1]
    return link[0]


@pytest.mark.parametrize(
    ("make_args", "function"),
    [
        (lambda rng, n: ((value for value in rng.integers(100, size=n).tolist()),), sum),
        (make_connection, lambda connection: connection.execute("select x from t").fetchall()),
        (make_deep_tuple, read_last_item),
    ],
    ids=["generator", "connection", "deep"],
)
def test_unpicklable_arguments_are_rebuilt(make_args, function):
    run = algorace.race({"a": function, "b": function}, make_args, n=10, measure=TWO_ROUNDS)
    assert run.table.agreement.tolist() == ["exact", "exact"], run.table.message.tolist()


def test_mutation_check_ignores_only_cached_properties():
    class Graph:
        @functools.cached_property
        def edge_count(self):
            return 3

    functions = [lambda graph: graph.edge_count, lambda graph: vars(graph).setdefault("count", 3)]
    run = algorace.race(functions, lambda rng: Graph(), measure=ONE_ROUND)
    assert run.table.status.tolist() == ["ok", "error"]


@pytest.mark.parametrize(("check_arguments", "status"), [(False, "ok"), (True, "disagrees")])
def test_different_arguments_after_the_call_are_reported(check_arguments, status):
    functions = [lambda values: values.sort() or len(values), len]
    options = {"fresh": True, "check_arguments": check_arguments, "measure": ONE_ROUND}
    row = algorace.race(functions, make_values, n=10, **options).table.iloc[1]
    assert (row.status, "arguments[0][" in row.message) == (status, True)


def test_answers_are_compared_under_the_same_hash_seed():
    def make_words(rng, n):
        return ([f"word{index}" for index in rng.integers(n, size=n)],)

    def list_unique(words):
        return list(set(words))

    def fail_under_one_seed(words):
        return list_unique(words)[:: -1 if os.environ["PYTHONHASHSEED"] == "2" else 1]

    functions = [list_unique, lambda words: list_unique(words), fail_under_one_seed]
    run = algorace.race(functions, make_words, n=50, measure={"rounds": 3})
    assert run.table.status.tolist() == ["ok", "ok", "disagrees"]


def test_tuple_is_one_value_and_range_is_sweep():
    def make_array(rng, shape, scale):
        assert shape == (100, 3)
        return np.full(shape, scale)

    run = algorace.race([np.sum], make_array, shape=(1e2, 3), scale=range(2), measure=ONE_ROUND)
    assert run.table[["case", "status"]].values.tolist() == [["scale=0", "ok"], ["scale=1", "ok"]]


def test_blocked_generator_or_comparison_times_out():
    measure = {"timeout": 0.1, "rounds": 1}
    with pytest.raises(algorace.InputError, match=r"timeout.*measure\.timeout is 0\.1 s"):
        algorace.race([abs], lambda rng: time.sleep(900), measure=measure)
    run = algorace.race(
        [abs, str], lambda rng: -1, compare=lambda *_: time.sleep(900), measure=measure
    )
    assert run.table.status.tolist() == ["ok", "timeout"]
    assert "in `compare`" in run.table.message[1]


def test_memory_limit_applies_to_generator():
    with pytest.raises(algorace.InputError, match=r"out_of_memory.*measure\.memory is 100 MB"):
        algorace.race(
            [abs], lambda rng: (np.ones(2**25), time.sleep(9)), measure={"memory": "100MB"}
        )


def test_scratch_space_does_not_grow_with_the_rounds(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    sizes = []

    def record_size(self, round_):
        append_round(self, round_)
        sizes.append(sum(path.stat().st_size for path in scratch.rglob("*")))

    append_round = algorace.storage.run_directory.RunDirectory.append_round
    monkeypatch.setattr("algorace.storage.run_directory.RunDirectory.append_round", record_size)
    functions = [
        lambda value: np.full(50_000, value),
        lambda value: np.full(50_000, value * (1 + np.random.default_rng().random() * 1e-11)),
    ]
    run = algorace.race(functions, lambda rng: 0.5, measure={"rounds": 10, "budget": 0})
    assert run.exit_code == 0
    assert max(sizes[1:]) < 5 * 400_000


def test_race_resumes_and_measures_again_after_an_edit(tmp_path):
    def race_with(repeat_count):
        def add_squares(values):
            return [sum(value * value for value in values) for _ in range(repeat_count)][0]  # noqa: RUF015

        functions = [lambda values: add_squares(values), lambda values: add_squares(values) + 0]
        return algorace.race(functions, make_values, n=300, out="out", measure={"rounds": 4})

    first = race_with(1)
    assert race_with(1).case_results[0].rounds == first.case_results[0].rounds
    edited = race_with(30)
    digests = [run.case_results[0].get_code_digest("lambda 1") for run in (first, edited)]
    assert digests[0] != digests[1]
    assert compare_runs(first, edited, 0.05).exit_code == 1


def test_no_environment_value_or_url_password_is_stored(project):
    secrets = {"DB_PASS": "dummy-value-1", "GH_PAT": "dummy\\value/2", "PEM": "dummy-a\ndummy-b"}
    project.write(
        "script.py",
        f"""
        import os, algorace
        def leak(n):
            text = " ".join(os.environ[name] for name in {list(secrets)})
            print(text)
            raise KeyError("postgres://me:dummy@pass@db/x", text, "." * 395, text)
        algorace.race([abs, leak, lambda n: "." * 190 + os.environ["DB_PASS"]], lambda rng: 1,
                      measure={{"rounds": 1}}, out="out")
        """,
    )
    subprocess.run([sys.executable, "script.py"], env=os.environ | secrets, check=True)
    files = [path for path in project.out.rglob("*") if path.is_file()]
    assert [path.name for path in files if "dummy" in path.read_text()] == []
    assert "${DB_PASS} ${GH_PAT}" in project.results.set_index("backend").message["leak"]


SCRIPT = """
    import dataclasses, enum, functools, sys, algorace, numba
    from algorace.suite.pickling import digest_function
    {import_statement}

    class Mode(enum.Enum):
        FAST = 1

    @functools.singledispatch
    def count(value): return 1

    @count.register
    def _(value: list): return sum(map(count, value))

    @dataclasses.dataclass
    class Counter:
        mode: Mode = Mode.FAST

        @functools.singledispatchmethod
        def count(self, value): return len(json.dumps(0)) * ("a" in {{"a", "b", "c"}})

        @count.register
        def _(self, value: list): return sum(map(self.count, value))

    functions = [count, lambda value: Counter().count(value), lambda value: 3]
    print(digest_function((functions, numba.njit(lambda x: x))))
    if sys.argv[1:]:
        print(algorace.race(functions, lambda rng: [[1, 2], 3], measure={{"rounds": 1}}).exit_code)
"""


def test_script_with_singledispatch_and_lazy_imports_has_stable_digest(project):
    statement = "lazy import json" if hasattr(types, "LazyImportType") else "import json"
    project.write("script.py", SCRIPT.format(import_statement=statement))
    first, second = (
        subprocess.run([sys.executable, "script.py", *options], capture_output=True, text=True)
        for options in (["race"], [])
    )
    assert first.stdout == f"{second.stdout}0\n", first.stderr


def list_older_interpreters():
    paths = Path.home().glob(".pyenv/versions/3.11*/bin/python")
    return [*map(str, paths), *filter(None, [shutil.which("python3.11")])][:1]


@pytest.mark.parametrize("python", list_older_interpreters())
def test_function_runs_in_python_3_11_without_algorace_or_numpy(project, python):
    subprocess.run([python, "-m", "venv", "--without-pip", "bare"], check=True)
    project.write(
        "functions.py",
        """
        import importlib.util, sys
        def make_args(rng, n): return (rng.random(n).tolist(),)
        def add_here(values): return {"total": sum(values)}
        def add_there(values):
            assert sys.version_info[:2] == (3, 11)
            assert not any(map(importlib.util.find_spec, ["numpy", "algorace", "psutil"]))
            return {"total": sum(reversed(values))}
        """,
    )
    done = project.race("""
        measure: {rounds: 2}
        benchmarks:
          - problem: function
            data: {generator: "functions.py:make_args", n: 1000}
            backends:
              - functions.py:add_here
              - {name: "functions.py:add_there", python: bare/bin/python}
    """)
    assert done.returncode == 0, done.stdout + done.stderr
