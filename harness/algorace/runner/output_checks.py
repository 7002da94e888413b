"""Collecting the outputs of timed calls, and having them validated."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from algorace.errors import AlgoraceError
from algorace.plugins.registry import load_algorithm
from algorace.process.pool import add_context
from algorace.process.validation_client import ValidationClient
from algorace.records import Chart, Standing
from algorace.runner.entry_state import EntryState
from algorace.runner.workers import CaseWorkers, for_each_entry
from algorace.validation.protocol import (
    DescribeCharts,
    EntryOutputs,
    ValidateOutputs,
    ValidationResult,
)
from algorace_worker.failures import WorkerError
from algorace_worker.protocol import Audit, MeasureNoise, ObjectRef


class OutputChecks:
    def __init__(
        self, states: Sequence[EntryState], workers: CaseWorkers, validator: ValidationClient
    ) -> None:
        self._states, self._workers, self._validator = states, workers, validator
        self._case = workers.case
        self._first_slot: int | None = None
        self._validated_entries: object = None
        self.result = ValidationResult()

    def sort_by_priority(self, states: Sequence[EntryState]) -> list[EntryState]:
        """The entries that have not failed, in the order in which they may be the reference."""
        return sorted(
            (state for state in states if not state.failure),
            key=lambda state: (
                state.label != self._case.reference,
                state.own_method,
                state.entry.backend.authority,
            ),
        )

    def get_standing(self, state: EntryState) -> Standing:
        standing = state.failure or self.result.standings.get(state.label, Standing())
        if standing.status == "disagrees" and self._case.allows_different_answers:
            standing = Standing(message=standing.message)
        suspicion = state.suspicion or state.build.suspicion
        if standing.status == "ok" and state.build.stale_standing:
            return state.build.stale_standing
        # Work that is still running also explains an answer that looks wrong.
        is_unfinished = any(calibration.suspicion for calibration in state.calibrations)
        if suspicion and (standing.status == "ok" or (is_unfinished and not state.failure)):
            return replace(standing, status="suspect", message=suspicion)
        if standing.status == "ok" and state.remark:
            return replace(
                standing, message="; ".join(filter(None, [standing.message, state.remark]))
            )
        return standing

    def list_ok_states(self) -> list[EntryState]:
        states = self.sort_by_priority(self._states)
        return [state for state in states if self.get_standing(state).status == "ok"]

    def _collect_outputs(self, states: Sequence[EntryState], slot: int) -> dict[str, ObjectRef]:
        """The output of each entry's latest call."""
        outputs: dict[str, ObjectRef] = {}
        context = self._workers.describe_phase(-1) if len(self._case.phases) == 1 else ""

        def audit_entry(state: EntryState) -> None:
            start = time.perf_counter()
            result = self._workers.send_request(state, slot, Audit(state.task.key), context)
            # The minimum, so that one interruption does not stop the checks of later rounds.
            state.audit_seconds = min(state.audit_seconds, time.perf_counter() - start)
            state.unaudited_seconds = 0.0
            if result:
                outputs[state.label] = result.output
                state.suspicion = result.suspicion or state.suspicion
                state.hook_seconds = result.hook_seconds

        for_each_entry(states, audit_entry)
        return outputs

    def audit_entries(self, states: Sequence[EntryState], slot: int) -> None:
        """Update `result` with the output of each entry's latest call in `slot`."""
        outputs = self._collect_outputs(states, slot)
        if self._first_slot is None:
            self._first_slot = slot
        new_outputs = {
            state.label: output
            for state in self._states
            if (output := outputs.get(state.label)) and output.name not in state.checked_outputs
        }
        previous_ok = {state.label for state in self.list_ok_states()}
        for state in self._states:
            if state.label in new_outputs:
                state.outputs.append(new_outputs[state.label])
                state.checked_outputs.add(new_outputs[state.label].name)
        self._validate_primary_outputs(slot)
        is_regression = not previous_ok <= {state.label for state in self.list_ok_states()}
        if new_outputs and is_regression and slot != self._first_slot:
            self._excuse_hash_seed(previous_ok, outputs, slot)
        for state in self._states:
            weakest = self.result.weakest_outputs.get(state.label)
            state.outputs[1:] = [output for output in state.outputs[1:] if output.name == weakest]

    def _excuse_hash_seed(
        self, labels: set[str], outputs: Mapping[str, ObjectRef], slot: int
    ) -> None:
        """Drop the outputs that differ from the first ones only as the reference's does here.

        The order of a set depends on the hash seed, which differs between worker sets.
        """
        states = self.sort_by_priority([state for state in self._states if state.label in labels])
        absent = [state for state in states if state.label not in outputs]
        outputs = {**outputs, **self._collect_outputs(absent, slot)}
        # A second call tells a different order from an answer that has become unstable.
        repeats = self._collect_repeats(states, slot)
        names = {s.label: [outputs[s.label], repeats[s.label]] for s in states if not s.failure}
        result = self.validate_other_outputs(states, self._case.inputs, names, slot)
        agreeing = [s for s in states if not s.failure and result.standings[s.label].status == "ok"]
        if len(agreeing) > 1 or len(states) == 1:
            for state in agreeing:
                state.checked_outputs.add(outputs[state.label].name)
                state.outputs[1:] = [o for o in state.outputs[1:] if o != outputs[state.label]]
        self._validate_primary_outputs(slot)

    def _collect_repeats(self, states: Sequence[EntryState], slot: int) -> dict[str, ObjectRef]:
        """Each entry's output from a new process in the slot of `slot`."""
        for state in states:
            self._workers.pool.terminate_worker(state.worker_key, slot)
        return self._collect_outputs(states, slot)

    def _validate_primary_outputs(self, slot: int) -> None:
        states = [state for state in self.sort_by_priority(self._states) if state.outputs]
        names = [(state.label, [output.name for output in state.outputs]) for state in states]
        if names != self._validated_entries:
            outputs = {state.label: state.outputs for state in states}
            noise = {state.label: state.noise for state in states if state.noise}
            self.result = self._validate(states, self._case.inputs, outputs, noise, slot)
            self._validated_entries = names
            for state in states:
                state.noise = noise.get(state.label)

    def validate_other_outputs(
        self,
        states: Sequence[EntryState],
        inputs: str,
        outputs: Mapping[str, Sequence[ObjectRef]],
        slot: int,
    ) -> ValidationResult:
        """Validate outputs on `inputs` among themselves. `states` starts with the most trusted."""
        return self._validate(states, inputs, outputs, {}, slot)

    def _validate(
        self,
        states: Sequence[EntryState],
        inputs: str,
        outputs: Mapping[str, Sequence[ObjectRef]],
        noise: dict[str, ObjectRef],
        slot: int,
    ) -> ValidationResult:
        """Adds to `noise` what a comparison of floats turns out to need."""

        def measure_noise(state: EntryState) -> None:
            request = MeasureNoise(state.task.key, inputs)
            if reference := self._workers.send_request(state, slot, request, "on perturbed floats"):
                noise[state.label] = reference

        while True:
            entries = tuple(
                EntryOutputs(
                    state.label,
                    replace(state.task, inputs=inputs),
                    state.own_method,
                    tuple(dict.fromkeys(output.name for output in outputs[state.label])),
                    noise[state.label].name if state.label in noise else None,
                )
                for state in states
                if not state.failure
            )
            result = self._request_validation(entries, states)
            if result is None:
                continue
            if not (labels := result.labels_needing_noise - noise.keys()):
                return result
            for_each_entry((state for state in states if state.label in labels), measure_noise)

    def _request_validation(
        self, entries: tuple[EntryOutputs, ...], states: Sequence[EntryState]
    ) -> ValidationResult | None:
        """Returns `None` if checking one entry ended the server, and so failed that entry."""
        labels: list[str] = []
        try:
            return self._validator.try_request(ValidateOutputs(entries), self._case, labels.append)
        except WorkerError as error:
            failure = error.failure
        if not (labels and load_algorithm(self._case.problem, self._case.algorithm).runs_user_code):
            cause = f"{self._case.title}: the problem's checks {failure.message}\n{failure.detail}"
            raise AlgoraceError(cause.strip())
        state = next(state for state in states if state.label == labels[-1])
        context = "in `compare`" if state.task.params.get("compare") else "in the comparison"
        state.record_failure(add_context(failure, context, self._case))
        return None

    def describe_charts(self) -> tuple[Chart, ...]:
        ok_states = self.list_ok_states()
        entries = tuple(
            EntryOutputs(state.label, state.task, state.own_method, (state.outputs[0].name,))
            for state in self._states
            if state in ok_states and state.entry.algorithm is None
        )
        if not entries:
            return ()
        return self._validator.send_request(
            DescribeCharts(entries), self._case, "the problem's charts"
        )

    def list_retained_files(self) -> set[str]:
        references = (r for s in self._states for r in (*s.outputs, s.noise) if r and not s.failure)
        return {name for reference in references for name in reference.files}
