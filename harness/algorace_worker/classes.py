"""The workload of classes that race by named steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from algorace_worker.arguments import Arguments
from algorace_worker.functions import ArgumentTuple, FunctionWorkload, Implementation
from algorace_worker.loader import load_callable
from algorace_worker.materialize import materialize
from algorace_worker.workload import PhaseSpec


class ClassWorkload(FunctionWorkload):
    """A call's arguments are the instance, and the tuple that the step gets after it."""

    def __init__(
        self, implementation: Implementation, arguments: Arguments, params: Mapping[str, Any]
    ) -> None:
        super().__init__(implementation, arguments, params)
        self._steps = {name: load_callable(target) for name, target in params["phases"].items()}
        self.phases = [PhaseSpec(name, mutates=True) for name in self._steps]
        self._class, self._function = self._function, self._run_steps

    def create_instance(self) -> Any:
        return self._class()

    def get_call(self, phase_index: int) -> Callable[..., Any]:
        step = self._steps[self.phases[phase_index].name]
        return lambda instance, arguments: step(instance, *arguments)

    def make_arguments(self, instance: Any, count: int) -> list[ArgumentTuple]:
        return [self.make_primary_arguments(instance) for _ in range(count)]

    def make_primary_arguments(self, instance: Any) -> ArgumentTuple:
        return instance, self._primary_source()

    def is_primary(self, arguments: ArgumentTuple) -> bool:
        return True

    def gather_output(self, results: Mapping[str, Any], arguments: ArgumentTuple) -> dict[str, Any]:
        instance, values = arguments
        return super().gather_output({"call": _select_results(results, instance)}, values)

    def _run_steps(self, *arguments: Any) -> dict[str, Any] | None:
        instance = self._class()
        results = {n: materialize(step(instance, *arguments)) for n, step in self._steps.items()}
        return _select_results(results, instance)


def _select_results(results: Mapping[str, Any], instance: Any) -> dict[str, Any] | None:
    """A step that returns the instance, as a fluent method does, gives no answer."""
    return {k: v for k, v in results.items() if v is not None and v is not instance} or None


def create_function_workload(
    target: Any, arguments: Arguments, params: Mapping[str, Any]
) -> FunctionWorkload:
    """`target` is a function, a class, or an `Implementation` of either."""
    implementation = target if isinstance(target, Implementation) else Implementation(target)
    workload_class = ClassWorkload if params.get("phases") else FunctionWorkload
    return workload_class(implementation, arguments, params)
