"""The timed loop's CPU time."""

from algorace_worker.arguments import Arguments
from algorace_worker.functions import FunctionWorkload, Implementation
from algorace_worker.phases import PhaseRunner


def test_reading_the_cpu_clock_does_not_count_as_a_second_thread():
    params = {"fresh": False, "compare": None, "check_arguments": False}
    workload = FunctionWorkload(Implementation(abs), Arguments((1,), {}), params)
    runner = PhaseRunner(workload, lambda: None)
    # A benchmark with a set-up before each call is timed like this, one short call at a time.
    timings = [runner.time_calls(0, 1) for _ in range(500)]
    cpu_shares = sorted(timing.cpu_seconds / timing.wall_seconds for timing in timings)
    assert cpu_shares[len(cpu_shares) // 2] <= 1.01
