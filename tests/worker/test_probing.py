import time
import weakref
from types import SimpleNamespace

import pytest

from algorace.problem import Phase, Trial
from algorace.problem.workload import ProblemWorkload
from algorace_worker.phases import PhaseRunner
from algorace_worker.probing import probe_new_input

STEADY_SECONDS = 1e-4
SLOW_SECONDS = 0.008
ALGORITHM = SimpleNamespace(
    phases=[
        Phase("build", lambda index, trial: index("build", trial.inputs), changes=True),
        Phase("query", lambda index, trial: index("query", trial.inputs), changes=False),
    ],
    copies_inputs=lambda params: False,
    input_remedy="",
    output=lambda index, results, trial: {"labels": index("output", trial.inputs)},
)


def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def run_probe(factory):
    known, new = (
        PhaseRunner(ProblemWorkload(ALGORITHM, factory, Trial(inputs, None)), lambda: None)
        for inputs in ("known", "new")
    )
    return probe_new_input(known, new, [STEADY_SECONDS] * 2, was_flagged=False)


def find_suspicion(is_slow):
    def index(phase, inputs):
        spin(SLOW_SECONDS if is_slow(phase, inputs) else STEADY_SECONDS)

    return run_probe(lambda params: index)


@pytest.mark.parametrize("cold_phase", ["build", "query"])
@pytest.mark.parametrize("cold_calls", [1, 2, 3, 6])
def test_a_process_that_is_slow_on_waking_is_not_suspect(cold_phase, cold_calls):
    remaining = [True] * cold_calls
    assert not find_suspicion(
        lambda phase, _: phase == cold_phase and remaining and remaining.pop()
    )


@pytest.mark.parametrize(
    ("cached_step", "message"),
    [("build", "build takes"), ("query", "query takes"), ("output", "defers work to a conversion")],
)
def test_a_step_that_is_slow_only_once_on_an_input_is_suspect(cached_step, message):
    known = {"known"}

    def misses_cache(step, inputs):
        return step == cached_step and inputs not in known and not known.add(inputs)

    assert message in find_suspicion(misses_cache)


def test_the_first_call_on_a_new_input_can_reuse_the_memory_of_earlier_results():
    class Result:
        pass

    alive, alive_counts = weakref.WeakSet(), []

    def index(phase, inputs):
        if phase == "build":
            return None
        if inputs == "new":
            alive_counts.append(len(alive))
        alive.add(result := Result())
        return result

    run_probe(lambda params: index)
    assert alive_counts[0] == 0


@pytest.mark.parametrize(("slow_query_count", "is_suspect"), [(1, True), (100, False)])
def test_only_a_slow_first_use_is_work_left_out(slow_query_count, is_suspect):
    """An instance that was built on the other input may simply be slower, at every use."""

    def create_index(_params):
        delays = []

        def index(phase, inputs):
            if phase == "build":
                delays.extend([SLOW_SECONDS] * slow_query_count * (inputs == "new"))
            spin(delays.pop() if phase == "query" and delays else STEADY_SECONDS)

        return index

    assert ("leaves work out" in (run_probe(create_index) or "")) == is_suspect
