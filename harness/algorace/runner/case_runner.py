"""Executing one case's rounds. The journal holds its state; this holds what can be found again."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from algorace.analysis.results import CaseResults
from algorace.digests import digest_json
from algorace.plugins.registry import load_algorithm
from algorace.process.pool import WorkerPool, make_worker_key
from algorace.process.validation_client import ValidationClient
from algorace.records import Entry, Round, Sample
from algorace.runner.calibration import SLOW_CALL_SECONDS, Calibrator
from algorace.runner.cold_start import ColdStarts
from algorace.runner.entry_state import BuildState, EntryState, PhaseState
from algorace.runner.other_inputs import OtherInputs
from algorace.runner.output_checks import OutputChecks
from algorace.runner.planning import RoundPlan, plan_full_round, plan_round
from algorace.runner.prediction import TimeoutPredictor
from algorace.runner.preparation import make_task
from algorace.runner.slices import RoundTimer, needs_warm_up
from algorace.runner.slots import SlotChooser
from algorace.runner.sources import SourceLog
from algorace.runner.workers import CaseWorkers, for_each_entry
from algorace_worker.failures import Failure
from algorace_worker.protocol import ObjectRef, RunSlice

CHEAP_AUDIT_SECONDS = 0.1
SLOW_FIRST_CALLS_SECONDS = 0.05
MAX_PREFETCHED_INPUT_BYTES = 64 * 2**20


@dataclass
class RunContext:
    """What the cases of one thread count share."""

    pool: WorkerPool
    validator: ValidationClient
    suite_directory: str
    time_control: Callable[[], float]
    predictor: TimeoutPredictor = field(default_factory=TimeoutPredictor)
    cold_starts: ColdStarts = field(default_factory=ColdStarts)
    slots: SlotChooser = field(default_factory=SlotChooser)
    builds: dict[str, BuildState] = field(default_factory=dict)


class CaseRunner:
    def __init__(self, results: CaseResults, context: RunContext) -> None:
        self.results, self.case, self._context = results, results.case, context
        self._states = {entry.label: self._make_entry_state(entry) for entry in self.case.entries}
        self._workers = CaseWorkers(self.case, context.pool)
        self._checks = OutputChecks(list(self._states.values()), self._workers, context.validator)
        self._sources = SourceLog(
            results, self._workers, context.validator, context.suite_directory
        )
        self._is_calibrated = False
        self._rotation: ObjectRef | None = None
        self._recorded_workers: set[tuple[str, int]] = set()
        self._charted_labels: list[str] | None = None
        # Outputs are not stored, so a resumed case starts by calling and checking every entry.
        self.next_plan: RoundPlan | None = plan_full_round(self.case, results.rounds)

    def _make_entry_state(self, entry: Entry) -> EntryState:
        task = make_task(self.case, entry)
        build = self._context.builds.setdefault(
            digest_json([entry.process, task.build_key]), BuildState()
        )
        phases = load_algorithm(task.problem, task.algorithm).list_phases(task.params)
        phase_states = [
            build.shared_phases.setdefault(index, PhaseState())
            if phase.changes and index + 1 < len(phases)
            else PhaseState()
            for index, phase in enumerate(phases)
        ]
        return EntryState(entry, task, make_worker_key(self.case, entry), build, phase_states)

    def list_retained_files(self) -> set[str]:
        return self._checks.list_retained_files().union(
            self._rotation.files if self._rotation else ()
        )

    def execute_round(self) -> Round:
        """Measure `next_plan`, and append the round to `results`."""
        plan, is_first = self.next_plan, not self._is_calibrated
        assert plan is not None
        start = time.perf_counter()
        labels = dict.fromkeys(label for each in plan.labels_by_phase.values() for label in each)
        states = self._list_states(list(labels))
        slot = self._context.slots.choose_slot(plan, {s.worker_key for s in states})
        if is_first:
            self._calibrate_entries(slot)
        else:
            self._prepare_workers(plan, states, slot)
        control_seconds = self._context.time_control()
        # Calibration happens once, so it says nothing about what another round would cost.
        timing_start = time.perf_counter()
        start = timing_start if is_first else start
        samples = self._measure_round(plan, slot, is_first)
        standings = {label: self._checks.get_standing(s) for label, s in self._states.items()}
        ok_labels = [label for label, standing in standings.items() if standing.status == "ok"]
        seconds = time.perf_counter() - start
        charts = None if ok_labels == self._charted_labels else self._checks.describe_charts()
        self._charted_labels = ok_labels
        finished_round = Round(
            case=self.case.key,
            index=len(self.results.rounds),
            seconds=seconds,
            control_s=control_seconds,
            samples=samples,
            standings=standings,
            reference=self._checks.result.reference,
            sources=self._sources.take_new_digests(),
            metadata=self._sources.metadata if is_first else {},
            code=self._sources.code_digests if is_first else {},
            charts=charts,
            worker_set=plan.worker_set,
            slot=slot,
            setup_seconds=timing_start - start,
            load_seconds=sum(
                s.load_seconds + s.planned_call_seconds for s in states if not s.failure
            ),
        )
        self.next_plan = plan_round(self.case, [*self.results.rounds, finished_round])
        self.results.rounds.append(replace(finished_round, final=self.next_plan is None))
        return self.results.rounds[-1]

    def _calibrate_entries(self, slot: int) -> None:
        case, context, checks = self.case, self._context, self._checks
        states, is_study = list(self._states.values()), self.case.measure.is_study
        for state in states:
            if reason := context.predictor.find_skip_reason(case, state.entry):
                state.record_failure(Failure("skipped", reason))
        calibrator = Calibrator(self._workers, context.cold_starts, slot)
        calibrator.run_first_calls(states)
        called = [state for state in states if state.phases[-1].first_call_seconds is not None]
        checks.audit_entries(called, slot)
        calibrator.calibrate_phases(states)
        scanned = [state for state in states if calibrator.is_scanned(state)]
        unscanned = [state for state in states if state not in scanned]
        checks.audit_entries(unscanned, slot)
        other_inputs = OtherInputs(self._workers, checks, context.validator, slot)
        cache_flags = {} if is_study else other_inputs.probe_entries()
        self._rotation = None if is_study else other_inputs.make_rotation()
        rotation = self._rotation.name if self._rotation else None
        calibrator.plan_sampling(states, rotation)
        self._workers.rotation = rotation
        # A fault that comes late shows in what all these calls have left.
        checks.audit_entries(scanned, slot)
        for state in states:
            max_audit_seconds = max(CHEAP_AUDIT_SECONDS, state.planned_call_seconds)
            state.verifies_inputs = state.audit_seconds < max_audit_seconds
            self._record_cold_start(state, calibrator)
        other_inputs.confirm_caches(cache_flags)
        for state in states:
            were_slow = state.first_call_excess_seconds > SLOW_FIRST_CALLS_SECONDS
            context.slots.record_first_calls(slot, state.worker_key, were_slow=were_slow)
            for index in range(len(case.phases)):
                self._workers.mark_warm(state, slot, index)
        self._is_calibrated = True

    def _record_cold_start(self, state: EntryState, calibrator: Calibrator) -> None:
        cold_starts, case = self._context.cold_starts, self.case
        compile_seconds = self._sources.record_worker(state, calibrator.slot)
        first_calls = [phase.first_call_seconds for phase in state.phases]
        if not state.failure and None not in first_calls:
            cold_starts.record_first_calls(case, state, [seconds or 0.0 for seconds in first_calls])
        if compile_seconds is not None and cold_starts.record_compile(case, state, compile_seconds):
            is_quick = state.planned_call_seconds < SLOW_CALL_SECONDS
            if is_quick and not case.measure.is_study:
                calibrator.repeat_cold_start(
                    state, partial(cold_starts.record_first_calls, case, state)
                )

    def _list_states(self, labels: Sequence[str]) -> list[EntryState]:
        return [self._states[label] for label in labels if not self._states[label].failure]

    def _prepare_workers(self, plan: RoundPlan, states: list[EntryState], slot: int) -> None:
        """Start, load and warm the workers that this round needs, on all CPUs."""
        last_phases = {
            label: self.case.phases.index(phase)
            for phase, labels in plan.labels_by_phase.items()
            for label in labels
        }
        workers, chooser, start = self._workers, self._context.slots, time.perf_counter()
        workers.layout_seed = random.getrandbits(32)
        keys = {state.worker_key for state in states}
        new_slots = chooser.list_slots_to_start(slot, keys)
        if self.case.input_bytes > MAX_PREFETCHED_INPUT_BYTES or any(
            state.planned_call_seconds > SLOW_CALL_SECONDS for state in states
        ):
            del new_slots[1:]

        def warm_worker(slot: int, state: EntryState) -> None:
            workers.open_worker(state, slot)
            is_known = (state.label, slot) in self._recorded_workers
            for index, phase in enumerate(state.phases[: last_phases[state.label] + 1]):
                if not needs_warm_up(phase):
                    break
                is_warm = is_known and state.plans[index].has_setup
                if workers.mark_warm(state, slot, index) and not is_warm:
                    request = RunSlice(state.task.key, index, 1, 0)
                    workers.send_request(state, slot, request, workers.describe_phase(index))
            if not is_known:
                self._recorded_workers.add((state.label, slot))
                self._sources.record_worker(state, slot)

        for_each_entry(states, *(partial(warm_worker, each) for each in new_slots or [slot]))
        if new_slots:
            chooser.record_start(new_slots, keys, time.perf_counter() - start)

    def _measure_round(
        self, plan: RoundPlan, slot: int, is_first: bool
    ) -> dict[str, dict[str, Sample]]:
        timer = RoundTimer(self._workers, slot)
        round_key = len(self.results.rounds), plan.worker_set
        participants = {
            self.case.phases.index(phase): self._list_states(labels)
            for phase, labels in plan.labels_by_phase.items()
        }
        # One entry measures a phase that several share.
        pending: dict[int, dict[int, EntryState]] = {index: {} for index in participants}
        for index, states in participants.items():
            for state in states:
                phase = state.phases[index]
                if is_first and round_key not in phase.samples:
                    self._reuse_calibration_call(timer, state, index, round_key)
                if round_key not in phase.samples:
                    pending[index].setdefault(id(phase), state)
        timed_states = self._list_states(
            list(dict.fromkeys(s.label for states in pending.values() for s in states.values()))
        )
        with timer.pin_workers(timed_states):
            for index, states_by_phase in pending.items():
                for label, sample in timer.time_phase(
                    list(states_by_phase.values()), index
                ).items():
                    self._states[label].phases[index].samples[round_key] = sample
        audited = [
            state
            for state in timed_states
            if state.audit_seconds < max(CHEAP_AUDIT_SECONDS, state.unaudited_seconds)
        ]
        # Only the first worker set of an existing suite's benchmark has an answer.
        if not self.case.is_from_existing_suite:
            self._checks.audit_entries(audited, slot)
        return self._gather_samples(participants, round_key, is_first)

    def _reuse_calibration_call(
        self, timer: RoundTimer, state: EntryState, phase_index: int, round_key: tuple[int, int]
    ) -> None:
        """A study, and a slow phase, count the warm call that calibration has already timed."""
        phase = state.phases[phase_index]
        assert phase.calibration is not None
        is_slow = phase.calibration.call_seconds >= SLOW_CALL_SECONDS and not phase.samples
        if is_slow or self.case.measure.is_study:
            phase.samples[round_key] = timer.make_sample(state, [phase.calibration.warm_call], 1)

    def _gather_samples(
        self, participants: dict[int, list[EntryState]], round_key: tuple[int, int], is_first: bool
    ) -> dict[str, dict[str, Sample]]:
        samples: dict[str, dict[str, Sample]] = {}
        for index, states in participants.items():
            for state in states:
                phase = state.phases[index]
                if (sample := phase.samples.get(round_key)) is None:
                    # The entry that was to measure this shared phase has failed.
                    causes = (other.cause for other in states if other.phases[index] is phase)
                    state.record_failure(next(filter(None, causes)))
                    continue
                if is_first and phase.calibration:
                    sample = replace(
                        sample,
                        peak_memory_bytes=phase.calibration.peak_memory_bytes,
                        retained_memory_bytes=phase.calibration.retained_memory_bytes,
                        hook_seconds=state.hook_seconds or None,
                    )
                    sample = self._context.cold_starts.annotate_sample(
                        self.case, state, index, sample
                    )
                samples.setdefault(state.label, {})[self.case.phases[index]] = sample
        return samples
