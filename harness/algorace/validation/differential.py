"""Running one example on a backend, with the same validation as in a measured run."""

import dataclasses
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from algorace.errors import PluginError, Unsupported
from algorace.hookspecs import Factory
from algorace.plugins.registry import load_algorithm
from algorace.problem import Example, Trial
from algorace.records import Standing
from algorace.validation.outputs import OutputValidator
from algorace.validation.protocol import EntryOutputs
from algorace_worker.functions import FunctionWorkload
from algorace_worker.object_store import ObjectStore
from algorace_worker.phases import PhaseRunner
from algorace_worker.protocol import Task
from algorace_worker.redaction import redact_text, shorten_text

Layout = Literal["contiguous", "read-only", "strided"]
LAYOUTS: tuple[Layout, ...] = get_args(Layout)

INVALID_INPUT_ERRORS = (ValueError, OverflowError)
"""The exceptions with which a built-in backend rejects an invalid input."""


def _apply_layout(value: Any, layout: Layout) -> Any:
    """The same values, with every dense array in this layout."""
    if layout == "contiguous":
        return value
    if isinstance(value, np.ndarray) and value.ndim:
        if layout == "strided":
            return np.repeat(value, 2, axis=-1)[..., ::2]
        value.flags.writeable = False
    elif type(value) in (tuple, list):
        return type(value)(_apply_layout(item, layout) for item in value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = (field.name for field in dataclasses.fields(value) if field.init)
        return replace(value, **{n: _apply_layout(getattr(value, n), layout) for n in names})
    return value


@dataclass(frozen=True)
class DifferentialTest:
    """A candidate and its reference. Without a reference, only the problem's checks count."""

    problem: str
    algorithm: str
    candidate: Factory
    reference: Factory | None
    scratch_directory: Path
    before_call: Callable[[], None] = lambda: None

    def run_example(self, example: Example, layout: Layout = "contiguous") -> Standing:
        """The status is `skipped` if the input is invalid, or the candidate does not support it."""
        algorithm = load_algorithm(self.problem, self.algorithm)
        params = algorithm.params.model_validate(example.params)
        store = ObjectStore(self.scratch_directory)
        inputs = store.put_inputs(example.inputs, store.get).name
        task = Task(self.problem, self.algorithm, params.model_dump(mode="json"), inputs, 0)
        runners: dict[str, PhaseRunner] = {}

        def run_entry(label: str, factory: Factory, layout: Layout) -> EntryOutputs:
            entry_inputs = _apply_layout(store.get(inputs), layout)
            workload = algorithm.create_workload(factory, entry_inputs, params)
            runner = runners[label] = PhaseRunner(workload, self.before_call)
            runner.save_checksum()
            output = store.put(runner.gather_output()).name
            runner.verify_inputs()
            return EntryOutputs(label, task, workload.own_method, (output,))

        def add_noise(entry: EntryOutputs) -> EntryOutputs:
            workload = runners[entry.label].workload
            assert isinstance(workload, FunctionWorkload)
            return replace(entry, noise=store.put(workload.measure_noise(store.get(inputs))).name)

        entries = []
        try:
            algorithm.admit(Trial(store.get(inputs), params))
            if self.reference:
                entries.append(run_entry("the reference", self.reference, "contiguous"))
        except Exception as error:
            return Standing("skipped", f"the reference raised {shorten_text(repr(error), 300)}")
        try:
            entries.append(run_entry("candidate", self.candidate, layout))
        except Exception as error:
            return self._describe_error(error)
        validator = OutputValidator(store)
        result = validator.validate_outputs(entries)
        if result.labels_needing_noise:
            result = validator.validate_outputs(list(map(add_noise, entries)))
        return result.standings["candidate"]

    def _describe_error(self, error: Exception) -> Standing:
        if isinstance(error, Unsupported | PluginError):
            status: Any = "skipped" if isinstance(error, Unsupported) else "error"
            return Standing(status, redact_text(str(error)))
        is_invalid_input = self.reference is None and isinstance(error, INVALID_INPUT_ERRORS)
        return Standing(
            "skipped" if is_invalid_input else "error",
            f"raised {shorten_text(repr(error), 300)}",
            redact_text("".join(traceback.format_exception(error))),
        )
