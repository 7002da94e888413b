"""An algorithm's phases, as the worker's timed loop calls them."""

import copy
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from algorace.hookspecs import Factory
from algorace_worker.serialization import checksum
from algorace_worker.workload import PhaseSpec


class ProblemWorkload:
    """`algorithm` is an `Algorithm` and `trial` a `Trial`. Importing them would be circular."""

    prepares_each_call = returns_seconds = False

    def __init__(self, algorithm: Any, factory: Factory, trial: Any) -> None:
        self._algorithm, self._factory, self._trial = algorithm, factory, trial
        self._copies_inputs = algorithm.copies_inputs(trial.params)
        self.phases: Sequence[PhaseSpec] = [
            PhaseSpec(phase.name, phase.changes) for phase in algorithm.phases
        ]
        self.own_method = bool(getattr(factory, "own_method", False))
        self.input_remedy: str = algorithm.input_remedy

    def create_instance(self) -> Any:
        return self._factory(self._trial.params)

    def get_call(self, phase_index: int) -> Callable[..., Any]:
        return self._algorithm.phases[phase_index].call

    def make_arguments(self, instance: Any, count: int) -> list[tuple[Any, ...]]:
        if self._copies_inputs:
            return [self.make_primary_arguments(instance) for _ in range(count)]
        return [(instance, self._trial)] * count

    def make_primary_arguments(self, instance: Any) -> tuple[Any, ...]:
        if not self._copies_inputs:
            return instance, self._trial
        return instance, dataclasses.replace(self._trial, inputs=copy.deepcopy(self._trial.inputs))

    def is_primary(self, arguments: tuple[Any, ...]) -> bool:
        return True

    def gather_output(self, results: Mapping[str, Any], arguments: tuple[Any, ...]) -> Any:
        instance, trial = arguments
        return dict(self._algorithm.output(instance, results, trial))

    def compute_checksum(self) -> str:
        return checksum(self._trial.inputs)
