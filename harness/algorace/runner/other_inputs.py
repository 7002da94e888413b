"""Giving entries other inputs, to detect stale answers and memoization, and to rotate through."""

import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from algorace.plugins.registry import load_algorithm
from algorace.process.validation_client import ValidationClient
from algorace.records import Case, Standing
from algorace.runner.entry_state import EntryState
from algorace.runner.output_checks import OutputChecks
from algorace.runner.workers import CaseWorkers, for_each_entry
from algorace.validation.protocol import MakeRotation, PerturbInputs
from algorace_worker.protocol import Audit, ObjectRef, OpenTask, Probe, RunRotation

ERROR_CONTEXT = "on a second input"
MIN_CACHE_DETECTIONS = 4
QUICK_SECONDS = 0.05
"""A quick entry also gets an unpredictable input, since a cache on disk may hold the first."""
TRIVIAL_CALL_SECONDS = 0.001
EXPENSIVE_LOAD_SECONDS = 0.25

MAX_ROTATED_CALL_SECONDS = 100e-6
ROTATION_SECONDS = 250e-6
"""The fastest entry's work in one rotation: more branches than a predictor can memorize."""
MAX_ROTATION_BYTES = 2**20
MAX_ROTATION_COUNT = 512
MAX_ROTATION_CHECK_SECONDS = 0.1


def has_other_inputs(case: Case) -> bool:
    """A function of no arguments has none, and nor has a benchmark of an existing suite."""
    return case.data.get("generator", "") is not None


@dataclass(frozen=True)
class OtherInputs:
    workers: CaseWorkers
    checks: OutputChecks
    validator: ValidationClient
    slot: int

    def probe_entries(self) -> dict[EntryState, bool]:
        """Check the answers on a second input. Returns whether each entry seemed to cache."""
        states: list[EntryState] = []
        if not has_other_inputs(self.workers.case):
            return {}
        for state in self.checks.list_ok_states():
            # One entry stands for all that share its build, in this case and in later ones.
            if not state.build.is_probed:
                state.build.is_probed = True
                states.append(state)
        if not states or self._has_nothing_to_cache(states):
            return {}
        inputs = self._perturb_inputs(states[0], self.workers.case.measure.seed)
        outputs, suspicions = self._probe_states(states, inputs, was_flagged=False)
        self._check_answers([state for state in states if not state.failure], inputs, outputs)
        return {state: bool(suspicions.get(state.label)) for state in states}

    def confirm_caches(self, flags: Mapping[EntryState, bool]) -> None:
        """Finish the search for caches in a case's first round, so that no interrupt can cut it."""
        if self.workers.case.measure.allow_caching:
            return
        states = list(flags)
        detections = {state.label: 1 for state in states if flags[state]}
        for attempt in range(MIN_CACHE_DETECTIONS):
            states = [
                state
                for state in states
                if self.checks.get_standing(state).status == "ok"
                and (state.label in detections or (attempt == 0 and self._is_quick(state)))
            ]
            if not states:
                return
            inputs = self._perturb_inputs(states[0], secrets.randbits(62))
            suspicions = self._probe_states(states, inputs, was_flagged=bool(detections))[1]
            detections = {k: detections.get(k, 0) + 1 for k, text in suspicions.items() if text}
            for state in states:
                if detections.get(state.label, 0) >= MIN_CACHE_DETECTIONS:
                    state.build.suspicion = suspicions[state.label]

    @staticmethod
    def _has_nothing_to_cache(states: Sequence[EntryState]) -> bool:
        """Whether a second input would cost far more than all that even a first call does."""
        first_calls = (phase.first_call_seconds or 0 for state in states for phase in state.phases)
        is_expensive = min(state.load_seconds for state in states) > EXPENSIVE_LOAD_SECONDS
        return is_expensive and max(first_calls) < TRIVIAL_CALL_SECONDS

    @staticmethod
    def _is_quick(state: EntryState) -> bool:
        call_seconds = sum(calibration.call_seconds for calibration in state.calibrations)
        return call_seconds < QUICK_SECONDS and state.load_seconds < EXPENSIVE_LOAD_SECONDS

    def _perturb_inputs(self, state: EntryState, seed: int) -> str:
        request = PerturbInputs(state.task, seed, self.workers.case.has_environments)
        return self.validator.send_request(request, self.workers.case, "making a second input").name

    def _probe_states(
        self, states: Sequence[EntryState], inputs: str, *, was_flagged: bool
    ) -> tuple[dict[str, ObjectRef], dict[str, str | None]]:
        outputs, suspicions = {}, {}
        for state in states:
            # One call of a periodic cost may take as long as the whole period.
            plans = (phase.plan for phase in state.phases)
            steady_seconds = tuple(
                plan.call_seconds * plan.loops if plan and plan.is_periodic else warm.call_seconds
                for plan, warm in zip(plans, state.calibrations, strict=True)
            )
            request = Probe(state.task.key, inputs, steady_seconds, was_flagged)
            if result := self.workers.send_request(state, self.slot, request, ERROR_CONTEXT):
                outputs[state.label], suspicions[state.label] = result.output, result.suspicion
        return outputs, suspicions

    def _check_answers(
        self, states: Sequence[EntryState], inputs: str, outputs: dict[str, ObjectRef]
    ) -> None:
        if not states:
            return
        all_outputs = {label: [output] for label, output in outputs.items()}
        result = self.checks.validate_other_outputs(states, inputs, all_outputs, self.slot)
        trusted = states[0]
        is_disputed = any(standing.status != "ok" for standing in result.standings.values())
        is_unchanged = outputs[trusted.label].name in trusted.checked_outputs
        # A new process shows whether the reference's answer is unchanged because it is stale.
        if is_disputed and is_unchanged and (output := self._run_in_new_process(trusted, inputs)):
            all_outputs[trusted.label].insert(0, output)
            result = self.checks.validate_other_outputs(states, inputs, all_outputs, self.slot)
        for state in states:
            standing = result.standings.get(state.label)
            if standing and standing.status != "ok":
                message = f"is stale or wrong {ERROR_CONTEXT}: {standing.message}"
                state.build.stale_standing = replace(standing, message=message, metrics={})

    def _run_in_new_process(self, state: EntryState, inputs: str) -> ObjectRef | None:
        workers, task = self.workers, replace(state.task, inputs=inputs)
        workers.pool.terminate_worker(state.worker_key, self.slot)
        if not (worker := workers.get_worker(state, self.slot)):
            return None
        workers.send_to_process(state, worker.process, OpenTask(task), ERROR_CONTEXT)
        result = workers.send_to_process(state, worker.process, Audit(task.key), ERROR_CONTEXT)
        workers.pool.terminate_worker(state.worker_key, self.slot)
        return result.output if result else None

    def make_rotation(self) -> ObjectRef | None:
        """More inputs for a cheap call, once every entry has been checked on them."""
        case, states = self.workers.case, self.checks.list_ok_states()
        call_seconds = [c.call_seconds for state in states for c in state.calibrations]
        algorithm = load_algorithm(case.problem, case.algorithm)
        if not (states and algorithm.runs_user_code) or case.measure.allow_caching:
            return None
        if not has_other_inputs(case) or states[0].task.params.get("phases"):
            return None
        count = min(
            math.ceil(ROTATION_SECONDS / min(call_seconds)),
            int(MAX_ROTATION_CHECK_SECONDS / max(call_seconds)),
            MAX_ROTATION_BYTES // max(1, case.input_bytes),
            MAX_ROTATION_COUNT,
        )
        if min(call_seconds) > MAX_ROTATED_CALL_SECONDS or count < 2:
            return None
        request = MakeRotation(states[0].task, count - 1)
        rotation = self.validator.send_request(request, case, "making more inputs")
        return rotation if rotation and self._check_rotation(states, rotation.name) else None

    def _check_rotation(self, states: Sequence[EntryState], rotation: str) -> bool:
        """Returns whether the reference accepts these inputs. If not, no entry has to."""
        outputs: dict[str, list[ObjectRef]] = {}
        context = "on an input from another seed"

        def run_rotation(state: EntryState) -> None:
            request = RunRotation(state.task.key, rotation)
            if output := self.workers.send_request(state, self.slot, request, context):
                outputs[state.label] = [output]

        reference, *rivals = states
        run_rotation(reference)
        if reference.failure:
            is_exception = reference.failure.status in ("error", "skipped")
            if is_exception:
                reference.failure = reference.cause = None
            return False
        for_each_entry(rivals, run_rotation)
        result = self.checks.validate_other_outputs(states, rotation, outputs, self.slot)
        for state in states:
            standing = result.standings.get(state.label, Standing())
            if standing.status != "ok":
                message = f"is stale or wrong {context}: {standing.message}"
                state.build.stale_standing = replace(standing, message=message)
        return True
