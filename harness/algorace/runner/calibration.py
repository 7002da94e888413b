"""A case's first calls: cold start, memory, and the plan by which each phase is then sampled."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from algorace.plugins.registry import load_algorithm
from algorace.process.pool import SLOT_COUNT
from algorace.runner.cold_start import ColdStarts
from algorace.runner.entry_state import EntryState
from algorace.runner.workers import CaseWorkers, for_each_entry
from algorace_worker.protocol import (
    Calibrate,
    Calibration,
    Completion,
    HasAlgorithm,
    Request,
    RunFirstCall,
    SamplingPlan,
    Scan,
)
from algorace_worker.sampling import CHEAP_CALL_SECONDS, THREAD_AUDIT_SECONDS

SLOW_CALL_SECONDS = 0.5
"""From this time up, no call is spent on a scan."""
MIN_CALL_COUNT = 16
"""A cheap phase gets this many calls in its first process, to show faults that come late."""
USER_CODE_SCAN_BUDGET_FRACTION = 0.005
USER_CODE_CALL_COUNT = 32
USER_CODE_CALLS_BUDGET_FRACTION = 0.1
MIN_SCAN_SECONDS = 0.005


@dataclass(frozen=True)
class Calibrator:
    workers: CaseWorkers
    cold_starts: ColdStarts
    slot: int

    def run_first_calls(self, states: Sequence[EntryState]) -> None:
        """Imports and first calls are timed, so only the loading between them is concurrent."""
        case, workers = self.workers.case, self.workers
        # An existing suite imports all its benchmarks at once, so none has a cold start of its own.
        candidates = [] if case.is_from_existing_suite else [s for s in states if not s.failure]
        cold_states = [s for s in candidates if self.cold_starts.register_entry(case, s)]
        for state in cold_states:
            workers.pool.terminate_worker(state.worker_key, self.slot)
        for_each_entry(
            cold_states, lambda s: workers.pool.start_template(case, s.worker_key, self.slot)
        )
        import_seconds = {state.label: self._time_import(state) for state in cold_states}
        # Opening an existing suite's benchmark runs it, and its entries may use the same file.
        start_worker = workers.get_worker if case.is_from_existing_suite else workers.open_worker
        for_each_entry(states, partial(start_worker, slot=self.slot))
        for state in states:
            self._run_first_calls(state)
            if state.label in import_seconds and not state.failure:
                self.cold_starts.record_import(case, state, import_seconds[state.label])

    def _time_import(self, state: EntryState) -> float:
        if not (worker := self.workers.get_worker(state, self.slot)):
            return 0.0
        # A hook may import the modules of the algorithm that it is asked for.
        task, start = state.task, time.perf_counter()
        request = HasAlgorithm(task.problem, task.algorithm, task.timeout)
        self.workers.send_to_process(state, worker.process, request, f"in its {task.problem} hook")
        return worker.import_seconds + time.perf_counter() - start

    def _run_first_calls(self, state: EntryState) -> None:
        is_study = self.workers.case.measure.is_study
        for index, phase in enumerate(state.phases):
            # A study's one timed call needs a call before it only in a cold process.
            is_needed = not is_study or self.cold_starts.is_pending(self.workers.case, state)
            if phase.first_call_seconds is None and is_needed:
                request = RunFirstCall(state.task.key, index)
                phase.first_call_seconds = self._send_phase_request(state, index, request)

    def _send_phase_request[ResponseT](
        self, state: EntryState, phase_index: int, request: Request[ResponseT]
    ) -> ResponseT | None:
        """A failure in a shared phase holds for every entry that shares it."""
        phase = state.phases[phase_index]
        if phase.failure:
            state.record_failure(phase.failure)
        if state.failure:
            return None
        context = self.workers.describe_phase(phase_index)
        response = self.workers.send_request(state, self.slot, request, context)
        if state.failure:
            phase.failure = state.cause
        return response

    def calibrate_phases(self, states: Sequence[EntryState]) -> None:
        is_study = self.workers.case.measure.is_study
        for state in states:
            for index, phase in enumerate(state.phases):
                request = Calibrate(state.task.key, index, single_call=is_study)
                phase.calibration = phase.calibration or self._send_phase_request(
                    state, index, request
                )
                if phase.calibration and phase.calibration.suspicion:
                    state.suspicion = phase.calibration.suspicion

    def repeat_cold_start(
        self, state: EntryState, on_calls: Callable[[list[float], float], None]
    ) -> None:
        """After a first-ever compile, measure the cold start again with numba's cache filled."""
        workers, slot = self.workers, (self.slot + 1) % SLOT_COUNT
        workers.pool.terminate_worker(state.worker_key, slot)
        import_seconds = replace(self, slot=slot)._time_import(state)
        call_seconds = [
            workers.send_request(
                state, slot, RunFirstCall(state.task.key, index), workers.describe_phase(index)
            )
            for index in range(len(state.phases))
        ]
        if not state.failure:
            on_calls([seconds or 0.0 for seconds in call_seconds], import_seconds)

    def plan_sampling(self, states: Sequence[EntryState], rotation: str | None) -> None:
        """`states` have all been calibrated."""
        for index in range(len(self.workers.case.phases)):
            live_states = [state for state in states if not state.failure]
            completions = _choose_completions(live_states, index)
            for state in live_states:
                phase = state.phases[index]
                phase.plan = phase.plan or self._scan_phase(
                    state, index, completions[state.label], rotation
                )

    def is_scanned(self, state: EntryState) -> bool:
        return any(map(self._needs_scan, state.calibrations))

    def _needs_scan(self, calibration: Calibration) -> bool:
        case = self.workers.case
        is_user_code = load_algorithm(case.problem, case.algorithm).runs_user_code
        max_seconds = SLOW_CALL_SECONDS if is_user_code else CHEAP_CALL_SECONDS
        return not case.measure.is_study and calibration.call_seconds < max_seconds

    def _scan_phase(
        self, state: EntryState, index: int, completion: Completion, rotation: str | None
    ) -> SamplingPlan | None:
        case, calibration = self.workers.case, state.phases[index].calibration
        assert calibration is not None
        call_seconds, measure = calibration.call_seconds, case.measure
        if not self._needs_scan(calibration):
            return SamplingPlan(1, call_seconds, completion, blocks=completion.synchronizes_devices)
        min_seconds = MIN_SCAN_SECONDS
        min_call_count = MIN_CALL_COUNT if call_seconds < CHEAP_CALL_SECONDS else 0
        if case.is_from_existing_suite:
            # Its set-up may take far longer than its call, and its author chose what a call covers.
            min_call_count = 0
        elif load_algorithm(case.problem, case.algorithm).runs_user_code:
            # A function keeps its state from call to call, so any call may be the expensive one.
            min_seconds = max(min_seconds, USER_CODE_SCAN_BUDGET_FRACTION * measure.budget)
            affordable_count = int(USER_CODE_CALLS_BUDGET_FRACTION * measure.budget / call_seconds)
            min_call_count = max(min_call_count, min(USER_CODE_CALL_COUNT, affordable_count))
        request = Scan(
            state.task.key, index, completion, call_seconds, min_seconds, min_call_count, rotation
        )
        if not (result := self._send_phase_request(state, index, request)):
            return None
        for cpu_share in result.cpu_shares:
            state.record_cpu_share(cpu_share, measure.threads, THREAD_AUDIT_SECONDS)
        return result.plan


def _choose_completions(states: Sequence[EntryState], phase_index: int) -> dict[str, Completion]:
    """Time the conversion of a class that a rival does not return, as the rival needs none."""
    completions = {state.label: state.calibrations[phase_index].completion for state in states}
    for state in states:
        completion = completions[state.label]
        types = completion.converted_types.union(
            *(
                completion.convertible_types - other.convertible_types
                for other in completions.values()
            )
        )
        completions[state.label] = replace(completion, converted_types=types)
        if types:
            state.remark = f"its time includes reading the value of its {', '.join(sorted(types))}"
    return completions
