"""Detecting a backend that is fast only on an input that it has seen, or that defers its work."""

from collections.abc import Sequence

from algorace_worker.formatting import format_duration
from algorace_worker.phases import ORIGINAL_CLOCKS, InstanceState, PhaseRunner

# (ratio, difference in seconds). A branch predictor that has learned a small input makes repeats
# several times faster, but saves little in all, so a small difference needs a larger ratio.
SUSPICIOUS_SLOWDOWNS = ((3, 400e-6), (10, 40e-6))
MIN_DEFERRED_SECONDS = 0.005
ALWAYS_WARM_UP_SECONDS = 0.02
"""A phase this quick is always warmed up. A slower one is, once it has been flagged."""
MAX_WARM_UP_SECONDS = 0.25
CPU_CACHE_BYTES = 64 * 2**20


def _is_much_slower(seconds: float, usual_seconds: float) -> bool:
    return any(
        seconds > ratio * usual_seconds and seconds > usual_seconds + difference
        for ratio, difference in SUSPICIOUS_SLOWDOWNS
    )


def _time_call(runner: PhaseRunner, phase_index: int, state: InstanceState | None) -> float:
    return runner.time_single_call(phase_index, state).seconds


def _time_cold_repeat(runner: PhaseRunner, phase_index: int, state: InstanceState | None) -> float:
    """The faster of two repeats, with the CPU's caches as cold as on a first call."""
    filler = bytearray(b"\1") * CPU_CACHE_BYTES
    times = []
    for _ in range(2):
        filler.find(0)
        times.append(_time_call(runner, phase_index, state))
    return min(times)


def _warm_up(runner: PhaseRunner, phase_index: int, steady_seconds: float) -> float:
    """Repeat the known input until it runs at its usual speed. Returns the last call's seconds.

    A process that has been stopped is slow at first on any input: its threads may share a core,
    and in a virtual machine its first touch of new memory can cost fifty times a later one.
    """
    deadline = ORIGINAL_CLOCKS[0]() + MAX_WARM_UP_SECONDS
    # glibc returns the first block of a new size to the system, so one call is never enough.
    _time_call(runner, phase_index, None)
    while _is_much_slower(seconds := _time_call(runner, phase_index, None), steady_seconds):
        if ORIGINAL_CLOCKS[0]() > deadline:
            break
    return seconds


def _find_deferred_output(runner: PhaseRunner, allowed_seconds: float) -> float:
    """How much longer the first reading of an instance's output takes than the second."""
    times: list[float] = []
    while len(times) < 2 and all(seconds > allowed_seconds for seconds in times):
        start = ORIGINAL_CLOCKS[1]()
        runner.gather_output()
        times.append(ORIGINAL_CLOCKS[1]() - start)
    return times[0] - times[-1] if times[0] > 3 * times[-1] else 0.0


def probe_new_input(
    known: PhaseRunner, new: PhaseRunner, steady_seconds: Sequence[float], was_flagged: bool
) -> str | None:
    """Take an instance through every phase on the new input, and describe anything suspicious.

    `known` has the input that the process has been timing. The instance is left in `new.latest`.
    """
    suspicion, state = None, None
    phases = new.workload.phases
    for index, phase in enumerate(phases):
        usual_seconds = steady_seconds[index]
        if was_flagged or usual_seconds < ALWAYS_WARM_UP_SECONDS:
            reached_seconds = _warm_up(known, index, usual_seconds)
            if _is_much_slower(reached_seconds, usual_seconds):
                usual_seconds = reached_seconds
        if state is not None and not phase.mutates:
            # A correct instance may finish a little set-up on its first use, whatever the input.
            allowed = max(MIN_DEFERRED_SECONDS, 3 * (usual_seconds + sum(steady_seconds[:index])))
            first_use = _time_call(known, index, state)
            # One that was built on another input may also be slower at every use.
            is_slow = first_use > usual_seconds + allowed
            later_use = _time_call(known, index, state) if is_slow else usual_seconds
            if first_use - later_use > allowed:
                suspicion = (
                    f"an object's first {phase.name} takes {format_duration(first_use - later_use)}"
                    " more than later ones, so it caches answers or leaves work out of the timed "
                    "phases"
                )
        # A repeat reuses the memory of the result before it, so the first call must too.
        known.latest = None
        first_seconds = _time_call(new, index, state)
        advanced_state = new.latest
        if _is_much_slower(first_seconds, usual_seconds):
            repeat_seconds = _time_cold_repeat(new, index, None if phase.mutates else state)
            if _is_much_slower(first_seconds, repeat_seconds):
                suspicion = (
                    f"{phase.name} takes {format_duration(first_seconds)} on a new input and "
                    f"{format_duration(repeat_seconds)} on a repeat, so it caches its answer "
                    "between calls (`measure.allow_caching` permits that)"
                )
        state = new.latest = advanced_state
    if any(phase.mutates for phase in phases):
        allowed = max(MIN_DEFERRED_SECONDS, sum(steady_seconds))
        if (extra_seconds := _find_deferred_output(new, allowed)) > allowed:
            suspicion = (
                f"reading an object's results takes {format_duration(extra_seconds)} more the "
                "first time, so it defers work to a conversion outside the timed phases"
            )
    return suspicion
