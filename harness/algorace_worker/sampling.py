"""Calibrating a phase, and timing its slices."""

import itertools
import math
import statistics
from dataclasses import replace
from pathlib import Path

from algorace_worker import memory
from algorace_worker.background import find_background_work
from algorace_worker.phases import ORIGINAL_CLOCKS, PhaseRunner, Timing
from algorace_worker.protocol import (
    SPIKE_RATIO,
    Calibration,
    SamplingPlan,
    Scan,
    ScanResult,
    SliceResult,
)
from algorace_worker.recorder import PyperfRecorder

SLICE_SECONDS = 0.0005
"""Short enough that rivals see the same machine, and that most slices escape interruption."""
CHEAP_CALL_SECONDS = 0.025
MIN_PERIODIC_FRACTION = 0.05
MIN_IRREGULAR_FRACTION = 0.25
"""Spikes at irregular intervals are interruptions, unless they hold this much of the time."""
MIN_SPIKE_COUNT = 3
SCAN_EXTENSION = 4
"""A scan that has met a spike goes on for up to this many times its length, to see it recur."""
THREAD_AUDIT_SECONDS = 0.002
_MIN_SECONDS = 1e-9


def record_slice(
    recorder: PyperfRecorder,
    runner: PhaseRunner,
    phase_index: int,
    loops: int,
    *,
    warmup_loops: int = 0,
    blocks: bool = False,
    inspect: bool = False,
) -> SliceResult:
    """Have pyperf record one value. With `inspect`, it is one call whose result is inspected."""
    timings: list[Timing] = []

    def time_loops(count: int) -> float:
        if warmup_loops:
            runner.time_calls(phase_index, warmup_loops)
        if inspect:
            timings.append(runner.time_single_call(phase_index, inspect=True))
        else:
            timings.append(runner.time_calls(phase_index, count))
        return max(timings[0].wall_seconds if blocks else timings[0].seconds, _MIN_SECONDS)

    (value,) = recorder.record_values(time_loops, loops)
    return SliceResult(value, timings[0].wall_seconds, timings[0].cpu_seconds, timings[0].end_time)


def _read_write_count() -> int:
    """The number of this process's `write` system calls, or 0 if the system does not tell it."""
    try:
        return int(Path("/proc/self/io").read_text().partition("syscw:")[2].split()[0])
    except OSError:
        return 0


def calibrate_phase(
    recorder: PyperfRecorder, runner: PhaseRunner, phase_index: int, single_call: bool
) -> Calibration:
    if not runner.workload.phases[phase_index].mutates:
        # An instance that has been used already leaves its first use out of this warm call.
        runner.get_shared_state(phase_index)
    runner.latest = None
    retained_bytes = memory.read_retained_bytes()
    initial_bytes = memory.reset_peak_memory()
    initial_write_count = _read_write_count()
    warm_call = record_slice(recorder, runner, phase_index, 1, inspect=True)
    has_written = _read_write_count() > initial_write_count
    peak_bytes = memory.read_peak_increase(initial_bytes)
    if retained_bytes is not None:
        retained_bytes = max(0, (memory.read_retained_bytes() or 0) - retained_bytes)
    call_seconds, suspicion = warm_call.seconds_per_call, None
    if call_seconds < CHEAP_CALL_SECONDS and not single_call:
        # The call above faulted in the memory that the allocator had just released.
        call_seconds = _find_loops(runner, phase_index)[1]
    if not single_call:
        suspicion = find_background_work(runner, phase_index)
    completion = runner.completions[phase_index]
    return Calibration(
        warm_call, peak_bytes, call_seconds, completion, suspicion, retained_bytes, has_written
    )


def _find_loops(runner: PhaseRunner, phase_index: int) -> tuple[int, float]:
    """The calls that fill one slice with their untimed set-up, and the timed seconds of one."""

    def time_chunk(loops: int) -> tuple[float, float]:
        start = ORIGINAL_CLOCKS[0]()
        timing = runner.time_calls(phase_index, loops)
        return ORIGINAL_CLOCKS[0]() - start - (timing.wall_seconds - timing.seconds), timing.seconds

    loops = 1
    while True:
        elapsed_seconds, timed_seconds = min(time_chunk(loops), time_chunk(loops))
        if elapsed_seconds >= SLICE_SECONDS * 0.7:
            return loops, max(timed_seconds, _MIN_SECONDS) / loops
        loops = math.ceil(loops * min(30, SLICE_SECONDS / max(elapsed_seconds, _MIN_SECONDS)))


def find_spikes(values: list[float]) -> list[int]:
    """Where each run of slow values starts, if together they hold a notable part of the time."""
    median = statistics.median_low(values)
    is_slow = [value > SPIKE_RATIO * median for value in values]
    excess = sum(value - median for value in itertools.compress(values, is_slow))
    if excess < MIN_PERIODIC_FRACTION * sum(values):
        return []
    starts = [i for i, slow in enumerate(is_slow) if slow and (i == 0 or not is_slow[i - 1])]
    intervals = [later - earlier for earlier, later in itertools.pairwise(starts)]
    if not intervals or excess >= MIN_IRREGULAR_FRACTION * sum(values):
        return starts
    period = statistics.median(intervals)
    regular_count = sum(abs(interval - period) <= 1 for interval in intervals)
    return starts if 3 * regular_count >= 2 * len(intervals) else []


def scan_phase(runner: PhaseRunner, request: Scan) -> ScanResult:
    phase_index = request.phase_index
    runner.completions[phase_index] = request.completion
    runner.reuse_latest_instance(phase_index)
    loops = _find_loops(runner, phase_index)[0] if request.call_seconds < SLICE_SECONDS else 1
    timings: list[Timing] = []
    start = ORIGINAL_CLOCKS[0]()

    def run_until(min_seconds: float, min_call_count: int) -> list[int]:
        while (
            not timings
            or ORIGINAL_CLOCKS[0]() < start + min_seconds
            or runner.call_counts[phase_index] < min_call_count
        ):
            timings.append(runner.time_calls(phase_index, loops))
        return find_spikes([timing.seconds for timing in timings])

    spikes = run_until(request.min_seconds, request.min_call_count)
    scan_seconds = ORIGINAL_CLOCKS[0]() - start
    for multiple in range(2, SCAN_EXTENSION + 1):
        if 0 < len(spikes) < MIN_SPIKE_COUNT:
            spikes = run_until(multiple * scan_seconds, 0)
    mean_seconds = (ORIGINAL_CLOCKS[0]() - start) / (len(timings) * loops)
    # Work that another process does for the call, or a device, leaves this one's CPU time low.
    blocked_count = sum(timing.has_blocked for timing in timings)
    blocks = 4 * blocked_count >= len(timings) or request.completion.synchronizes_devices
    plan = SamplingPlan(loops, mean_seconds, request.completion, blocks)
    untimed_seconds = mean_seconds - statistics.fmean(t.wall_seconds for t in timings) / loops
    has_setup = runner.workload.prepares_each_call
    plan = replace(plan, untimed_seconds=max(0.0, untimed_seconds), has_setup=has_setup)
    if len(spikes) >= MIN_SPIKE_COUNT:
        period = round((spikes[-1] - spikes[0]) / (len(spikes) - 1))
        plan = replace(plan, loops=loops * period, is_periodic=True)
    return ScanResult(plan, _compute_cpu_shares(timings))


def _compute_cpu_shares(timings: list[Timing]) -> tuple[float, ...]:
    shares, cpu_seconds, wall_seconds = [], 0.0, 0.0
    for timing in timings:
        cpu_seconds += timing.cpu_seconds
        wall_seconds += timing.wall_seconds
        # Reading the CPU time costs microseconds, which would swamp a shorter timing.
        if wall_seconds >= THREAD_AUDIT_SECONDS and timing.wall_seconds > SLICE_SECONDS / 10:
            shares.append(cpu_seconds / wall_seconds)
            cpu_seconds = wall_seconds = 0.0
    return tuple(shares)
