"""The process that generates inputs and validates outputs. It is stopped during timing."""

import json
import os
import statistics
import time
from functools import cached_property, singledispatchmethod
from typing import Any

import numpy as np

from algorace.grouping import group_by
from algorace.plugins.registry import load_algorithm
from algorace.problem import Workspace
from algorace.records import Chart
from algorace.validation import protocol
from algorace.validation.outputs import OutputValidator
from algorace_worker.errors import StorageError
from algorace_worker.failures import is_disk_full
from algorace_worker.object_store import ObjectStore
from algorace_worker.protocol import (
    INTERNAL_TIMEOUT_SECONDS,
    GetProvenance,
    ObjectRef,
    Provenance,
    Request,
)
from algorace_worker.provenance import SourceTracker
from algorace_worker.recorder import PyperfRecorder
from algorace_worker.redaction import redact_text, register_variables
from algorace_worker.server import Server

CONTROL_VALUE_COUNT = 7


def _time_control_workload(loops: int) -> float:
    """Time interpreter and vector work. Stored runs are compared by it, so it must not change."""
    values = np.arange(20_000.0)
    start = time.perf_counter()
    for _ in range(loops):
        total = 0
        for number in range(5_000):
            total += number * number % 7
        for _ in range(20):
            np.add(values, 1.0, out=values)
    return time.perf_counter() - start


class ValidationServer:
    def __init__(self, server: Server) -> None:
        register_variables(map(tuple, json.loads(os.environ.pop(protocol.ENTRY_VARIABLES, "[]"))))
        self._server = server
        self._store = ObjectStore(server.scratch_directory)
        self._validator = OutputValidator(self._store, server.report_progress)
        self._sources = SourceTracker()

    @cached_property
    def _recorder(self) -> PyperfRecorder:
        return PyperfRecorder()

    def handle_request(self, request: Request[Any]) -> object:
        try:
            return self._dispatch(request)
        except OSError as error:
            if is_disk_full(error):
                message = f"cannot write to the temporary directory: {error.strerror}"
                raise StorageError(message) from error
            raise

    @singledispatchmethod
    def _dispatch(self, request: Request[Any]) -> object:
        raise TypeError(f"the validation server does not handle {type(request).__name__}")

    def _store_inputs(self, inputs: Any, *, is_transient: bool) -> ObjectRef:
        self._server.set_timeout(INTERNAL_TIMEOUT_SECONDS)
        return self._store.put_inputs(
            inputs, self._validator.load_inputs, is_transient=is_transient
        )

    @_dispatch.register
    def _generate_inputs(self, request: protocol.GenerateInputs) -> protocol.GeneratedInputs:
        algorithm = load_algorithm(request.problem, request.algorithm)
        source = algorithm.source(request.source).model_validate(request.data)
        notes: list[str] = []
        server = self._server
        inputs = source.load(
            Workspace(
                server.scratch_directory,
                server.report_progress,
                notes.append,
                request.is_for_environments,
            )
        )
        reference = self._store_inputs(inputs, is_transient=False)
        return protocol.GeneratedInputs(reference, tuple(map(redact_text, notes)))

    @_dispatch.register
    def _admit_tasks(self, request: protocol.AdmitTasks) -> None:
        for task in request.tasks:
            algorithm, trial = self._validator.load_task(task)
            algorithm.admit(trial)

    @_dispatch.register
    def _perturb_inputs(self, request: protocol.PerturbInputs) -> ObjectRef:
        algorithm, trial = self._validator.load_task(request.task)
        rng = np.random.default_rng([request.seed, 0x5EED])
        workspace = Workspace(
            self._server.scratch_directory, is_for_environments=request.is_for_environments
        )
        inputs = algorithm.perturb(trial.inputs, rng, workspace)
        return self._store_inputs(inputs, is_transient=True)

    @_dispatch.register
    def _make_rotation(self, request: protocol.MakeRotation) -> ObjectRef | None:
        algorithm, trial = self._validator.load_task(request.task)
        rotation = algorithm.make_rotation(trial.inputs, request.count)
        return None if rotation is None else self._store.put(rotation)

    @_dispatch.register
    def _validate_outputs(self, request: protocol.ValidateOutputs) -> protocol.ValidationResult:
        return self._validator.validate_outputs(request.entries)

    @_dispatch.register
    def _describe_charts(self, request: protocol.DescribeCharts) -> tuple[Chart, ...]:
        groups = group_by(request.entries, lambda entry: entry.outputs[0])
        outputs = {
            " = ".join(entry.label for entry in entries): self._store.get(output)
            for output, entries in groups.items()
        }
        algorithm, trial = self._validator.load_task(request.entries[0].task)
        return tuple(algorithm.charts(trial, outputs))

    @_dispatch.register
    def _time_control(self, request: protocol.TimeControlWorkload) -> float:
        values = self._recorder.record_values(_time_control_workload, 1, CONTROL_VALUE_COUNT)
        return statistics.median(values)

    @_dispatch.register
    def _get_provenance(self, request: GetProvenance) -> Provenance:
        return Provenance(self._sources.collect_digests(), {}, None)
