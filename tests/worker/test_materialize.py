import asyncio
import collections
import dataclasses
import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from algorace_worker.arguments import Arguments
from algorace_worker.functions import FunctionWorkload, Implementation
from algorace_worker.materialize import inspect_result, materialize, wrap_call
from algorace_worker.phases import PhaseRunner

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True, slots=True)
class Box:
    content: object


async def get_async(value):
    await asyncio.sleep(0)
    return value


async def count_async():
    yield 1


@pytest.mark.parametrize(
    ("make_lazy", "expected"),
    [
        (lambda: (1, map(abs, [-2])), (1, [2])),
        (lambda: {"a": [Pair(0, Box(iter([iter([3])])))]}, {"a": [Pair(0, Box([[3]]))]}),
        (lambda: [*range(100), iter([1])], [*range(100), [1]]),
        (lambda: (iter([x]) for x in range(100)), [[x] for x in range(100)]),
        (lambda: get_async([get_async(1), count_async()]), [1, [1]]),
        (lambda: ThreadPoolExecutor(1).submit(iter, [1]), [1]),
    ],
)
def test_lazy_values_are_completed_at_any_depth(make_lazy, expected):
    completed, completion, _ = inspect_result(make_lazy(), None, 1.0)
    assert completed == expected
    assert wrap_call(make_lazy, completion)() == expected


def test_nesting_may_be_deeper_than_the_recursion_limit():
    value = iter([1])
    for _ in range(5000):
        value = (value,)
    value = materialize(value)
    for _ in range(5000):
        (value,) = value
    assert value == [1]


@pytest.mark.parametrize("value", [1, [(1, "a")] * 100, np.ones(3), Box(itertools.count())])
def test_an_eager_result_gets_the_bare_call(value):
    completed, completion, seconds = inspect_result(value, None, 1.0)
    assert (completed is value, seconds) == (True, 0)
    assert wrap_call(len, completion) is len


def test_dask_collections_are_computed():
    dask = pytest.importorskip("dask")
    assert materialize({"a": dask.delayed(sum)([1, 2])}) == {"a": 3}


def test_polars_queries_are_collected():
    pl = pytest.importorskip("polars")
    assert materialize([pl.LazyFrame({"a": [1, 2]}).sum()])[0].item() == 3


def test_jax_arrays_are_waited_for():
    jax = pytest.importorskip("jax")
    multiply = jax.jit(lambda matrix: {"product": matrix @ matrix @ matrix})
    matrix = np.ones((700, 700), np.float32)
    completion = inspect_result(multiply(matrix), None, 1.0)[1]
    assert wrap_call(multiply, completion)(matrix)["product"].is_ready()


def test_a_gpu_is_synchronized_inside_the_timer_even_if_the_result_is_none(monkeypatch):
    queued, finished = [], []

    def synchronize(_index):
        finished.extend(queued)
        queued.clear()

    cuda = SimpleNamespace(
        is_initialized=lambda: True,
        device_count=lambda: 1,
        memory_reserved=lambda index: 1,
        synchronize=synchronize,
    )
    backends = SimpleNamespace(mps=SimpleNamespace(is_available=lambda: False))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, backends=backends))
    # This clock counts the kernels that have finished.
    monkeypatch.setattr("algorace_worker.phases.ORIGINAL_CLOCKS", (finished.__len__, float))
    workload = FunctionWorkload(
        Implementation(lambda: queued.append(1)), Arguments((), {}), {"fresh": False}
    )
    assert PhaseRunner(workload, lambda: None).time_calls(0, 3).wall_seconds == 3


def test_the_worker_imports_no_library_to_recognize_its_values():
    code = """if True:
        import sys, algorace_worker.service
        from algorace_worker import materialize, normalize
        normalize.normalize(materialize.materialize([iter([1.5]), {2}, ValueError()]))
        print(*{name.partition(".")[0] for name in sys.modules})
    """
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"algorace", "numpy", "pandas", "dask", "asyncio", "pydantic"}.isdisjoint(modules)


@pytest.mark.parametrize("loops", [1, 3])
def test_each_timed_call_frees_one_result_whatever_the_loop_count(loops, monkeypatch):
    freed = []

    class Result:
        def __del__(self):
            freed.append(1)

    # This clock counts the results that have been freed.
    monkeypatch.setattr("algorace_worker.phases.ORIGINAL_CLOCKS", (freed.__len__, float))
    workload = FunctionWorkload(Implementation(Result), Arguments((), {}), {"fresh": False})
    runner = PhaseRunner(workload, lambda: None)
    assert [runner.time_calls(0, loops).wall_seconds for _ in range(2)] == [loops, loops]
