"""The life cycle of a backend's instance, and the timed loop."""

from __future__ import annotations

import resource
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from algorace_worker.devices import list_synchronizers
from algorace_worker.errors import PluginError
from algorace_worker.event_loop import run_awaitable
from algorace_worker.materialize import inspect_result, is_only_awaited, wrap_call
from algorace_worker.protocol import Completion
from algorace_worker.workload import Workload

# A tuple is out of reach of libraries that mock the clock in every module's namespace.
ORIGINAL_CLOCKS = time.perf_counter, time.process_time
COARSE_CLOCK_SECONDS = 0.2
"""A CPU clock that advances in scheduler ticks says nothing about a shorter interval."""


def _has_precise_cpu_clock() -> bool:
    """Some sandboxes, such as gVisor, advance it only every 10 ms."""
    readings = set()
    for _ in range(4):
        end = time.perf_counter() + 20e-6
        while time.perf_counter() < end:
            pass
        readings.add(time.process_time())
    return len(readings) == 4


_HAS_PRECISE_CPU_CLOCK = _has_precise_cpu_clock()


@dataclass(frozen=True)
class Timing:
    wall_seconds: float
    cpu_seconds: float
    """Of all the process's threads, and of the child processes that ended."""
    has_blocked: bool
    """Whether the process gave up the CPU voluntarily."""
    end_time: float

    @property
    def seconds(self) -> float:
        """The wall time, less any time in which the scheduler ran another process instead."""
        return self.wall_seconds if self.has_blocked else min(self.wall_seconds, self.cpu_seconds)


def _add_timings(timings: list[Timing]) -> Timing:
    return Timing(
        sum(timing.wall_seconds for timing in timings),
        sum(timing.cpu_seconds for timing in timings),
        any(timing.has_blocked for timing in timings),
        timings[-1].end_time,
    )


@dataclass(frozen=True)
class InstanceState:
    """An instance, and what the phases that it has been through returned."""

    instance: Any
    phase_index: int
    """The last phase that it has been through."""
    results: dict[str, Any] = field(default_factory=dict)
    arguments: tuple[Any, ...] = ()
    """Those of the last call."""


def _run_loop(
    call: Callable[..., Any], batch: Iterable[tuple[Any, ...]], results: list[Any]
) -> tuple[float, float]:
    """The timed loop. Returns the clock at its start and at its end.

    `results` holds the previous call's result, and receives the last one. So each call frees
    exactly one result, whatever the number of loops.
    """
    read_clock, result = ORIGINAL_CLOCKS[0], results.pop()
    start = read_clock()
    for arguments in batch:
        result = call(*arguments)
    end = read_clock()
    results.append(result)
    return start, end


async def _run_async_loop(
    call: Callable[..., Any], batch: Iterable[tuple[Any, ...]], results: list[Any]
) -> tuple[float, float]:
    """Starting the event loop for each call would cost more than a small coroutine does."""
    read_clock, result = ORIGINAL_CLOCKS[0], results.pop()
    start = read_clock()
    for arguments in batch:
        result = await call(*arguments)
    end = read_clock()
    results.append(result)
    return start, end


def _read_usage() -> tuple[float, int]:
    """CPU seconds, and the number of voluntary context switches."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    switch_count = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
    return ORIGINAL_CLOCKS[1]() + children.ru_utime + children.ru_stime, switch_count


def _time_batch(
    call: Callable[..., Any], batch: Iterable[tuple[Any, ...]], results: list[Any], is_async: bool
) -> Timing:
    outer_start = ORIGINAL_CLOCKS[0]()
    initial_cpu_seconds, initial_switch_count = _read_usage()
    if is_async:
        start, end = run_awaitable(_run_async_loop(call, batch, results))
    else:
        start, end = _run_loop(call, batch, results)
    final_cpu_seconds, switch_count = _read_usage()
    wall_seconds, cpu_seconds = end - start, final_cpu_seconds - initial_cpu_seconds
    if cpu_seconds > wall_seconds:
        # The CPU clock also ran while it was read. Beside a short loop, that looks like a thread.
        overhead_seconds = ORIGINAL_CLOCKS[0]() - outer_start - wall_seconds
        cpu_seconds = max(wall_seconds, cpu_seconds - overhead_seconds)
    if not _HAS_PRECISE_CPU_CLOCK:
        is_long = wall_seconds > COARSE_CLOCK_SECONDS
        return Timing(wall_seconds, cpu_seconds if is_long else 0.0, True, end)
    return Timing(wall_seconds, cpu_seconds, switch_count > initial_switch_count, end)


class PhaseRunner:
    """Calls one workload's phases, on new instances where a phase needs them."""

    def __init__(
        self,
        workload: Workload,
        before_call: Callable[[], None],
        shared_instances: dict[int, InstanceState] | None = None,
    ) -> None:
        self.workload = workload
        self.latest: InstanceState | None = None
        """The state that the latest call left."""
        self.completions: dict[int, Completion] = {}
        self.call_counts: Counter[int] = Counter()
        self._before_call = before_call
        self._shared_instances = {} if shared_instances is None else shared_instances
        """By phase index, the instance that all calls of a non-mutating phase use."""
        self._checksum: str | None = None

    def save_checksum(self) -> None:
        """This also reads every page of the inputs, so that no timed call faults them in."""
        self._checksum = self.workload.compute_checksum()

    def verify_inputs(self) -> None:
        if self._checksum is not None and self.workload.compute_checksum() != self._checksum:
            raise PluginError(f"wrote to its input; {self.workload.input_remedy}")

    def time_calls(self, phase_index: int, loops: int) -> Timing:
        """Time `loops` calls. Construction counts as part of a mutating first phase."""
        if phase_index not in self.completions:
            self.time_single_call(phase_index)
        workload, completion = self.workload, self.completions[phase_index]
        if workload.prepares_each_call and loops > 1:
            return _add_timings([self.time_calls(phase_index, 1) for _ in range(loops)])
        if self._constructs(phase_index):
            return self._time_construction(loops, completion)
        results, previous_arguments = self._take_previous_result(phase_index)
        if workload.phases[phase_index].mutates:
            states = [self._create_state(phase_index) for _ in range(loops)]
            batch = [workload.make_primary_arguments(state.instance) for state in states]
        else:
            states = [self.get_shared_state(phase_index)]
            batch = list(workload.make_arguments(states[0].instance, loops))
        is_async = is_only_awaited(completion)
        call = workload.get_call(phase_index)
        call = call if is_async else wrap_call(call, completion)
        timing = self._time_batch(phase_index, call, batch, results, is_async)
        # Freeing a copy of the inputs is not the call's work, even if a result referred to it.
        del previous_arguments
        self._save_state(states[-1], phase_index, results[0], batch[-1])
        return timing

    def _time_construction(self, loops: int, completion: Completion) -> Timing:
        create_instance = self.workload.create_instance
        call = wrap_call(self.workload.get_call(0), completion)

        def construct_and_call(_placeholder: None, inputs: Any) -> tuple[Any, Any]:
            instance = create_instance()
            return instance, call(instance, inputs)

        results: list[Any] = [self.latest if self.latest and self.latest.phase_index == 0 else None]
        self.latest = None
        batch = self.workload.make_arguments(None, loops)
        timing = self._time_batch(0, construct_and_call, batch, results, is_async=False)
        instance, result = results[0]
        self._save_state(InstanceState(instance, -1), 0, result, (instance, *batch[-1][1:]))
        return timing

    def time_single_call(
        self, phase_index: int, state: InstanceState | None = None, *, inspect: bool = False
    ) -> Timing:
        """Time one call on the task's own input, on `state` if it is given.

        The first call of a phase, and any with `inspect`, finds out what completes its result.
        """
        workload, construction = self.workload, Timing(0.0, 0.0, False, 0.0)
        if state is None and self._constructs(phase_index):
            instances = [self.latest]
            self.latest = None
            self._before_call()
            construction = _time_batch(workload.create_instance, [()], instances, is_async=False)
            state = InstanceState(instances[0], -1)
        mutates = workload.phases[phase_index].mutates
        results, previous_arguments = self._take_previous_result(phase_index)
        state = state or (self._create_state if mutates else self.get_shared_state)(phase_index)
        arguments = workload.make_primary_arguments(state.instance)
        completion = None if inspect else self.completions.get(phase_index)
        call = wrap_call(workload.get_call(phase_index), completion or Completion())
        timing = self._time_batch(phase_index, call, [arguments], results, is_async=False)
        del previous_arguments
        result, extra_seconds = results[0], 0.0
        if completion is None:
            result, self.completions[phase_index], extra_seconds = inspect_result(
                result, state.instance if mutates else None, timing.wall_seconds
            )
        self._save_state(state, phase_index, result, arguments)
        return _add_timings(
            [construction, timing, Timing(extra_seconds, extra_seconds, False, timing.end_time)]
        )

    def _constructs(self, phase_index: int) -> bool:
        return phase_index == 0 and self.workload.phases[0].mutates

    def _take_previous_result(self, phase_index: int) -> tuple[list[Any], object]:
        """Leave the only reference to this phase's last result in a list, for the loop to free."""
        latest, self.latest = self.latest, None
        if latest is None or latest.phase_index != phase_index:
            return [None], None
        return [latest.results[self.workload.phases[phase_index].name]], latest.arguments

    def _time_batch(
        self,
        phase_index: int,
        call: Callable[..., Any],
        batch: Any,
        results: list[Any],
        is_async: bool,
    ) -> Timing:
        self._before_call()
        completion = self.completions.get(phase_index)
        if completion is None or completion.synchronizes_devices:
            # Copying the arguments may have left work on a device.
            for synchronize in list_synchronizers():
                synchronize()
        self.call_counts[phase_index] += len(batch)
        timing = _time_batch(call, batch, results, is_async)
        if self.workload.returns_seconds:
            return Timing(results[0], 0.0, True, timing.end_time)
        return timing

    def _save_state(
        self, state: InstanceState, phase_index: int, result: Any, arguments: tuple[Any, ...]
    ) -> None:
        results = {**state.results, self.workload.phases[phase_index].name: result}
        self.latest = InstanceState(state.instance, phase_index, results, arguments)

    def _advance_state(self, state: InstanceState | None, stop_index: int) -> InstanceState:
        for phase_index in range(state.phase_index + 1 if state else 0, stop_index):
            self.time_single_call(phase_index, state)
            state = self.latest
        assert state is not None
        return state

    def _create_state(self, phase_index: int) -> InstanceState:
        """A new instance that has been through the phases before `phase_index`."""
        if phase_index > 0:
            return self._advance_state(None, phase_index)
        self._before_call()
        return InstanceState(self.workload.create_instance(), -1)

    def get_shared_state(self, phase_index: int) -> InstanceState:
        if phase_index not in self._shared_instances:
            self.reuse_latest_instance(phase_index)
        if phase_index not in self._shared_instances:
            self._shared_instances[phase_index] = self._create_state(phase_index)
        return self._shared_instances[phase_index]

    def reuse_latest_instance(self, phase_index: int) -> None:
        """Let a non-mutating phase use the instance that the phase before it has just left."""
        is_ready = self.latest is not None and self.latest.phase_index == phase_index - 1
        if self.latest and is_ready and not self.workload.phases[phase_index].mutates:
            self._shared_instances[phase_index] = self.latest

    def finish_phases(self) -> InstanceState:
        """Take the latest instance through the remaining phases, on the task's own input."""
        phase_count = len(self.workload.phases)
        if self.latest and not self.workload.is_primary(self.latest.arguments):
            self.time_single_call(self.latest.phase_index)
        if self.latest:
            self.reuse_latest_instance(min(self.latest.phase_index + 1, phase_count - 1))
        return self._advance_state(self.latest, phase_count)

    def gather_output(self) -> Any:
        state = self.finish_phases()
        self._before_call()
        return self.workload.gather_output(state.results, state.arguments)
