"""What the suites of other tools have in common: a call, its untimed set-up, and its answer."""

from __future__ import annotations

import contextlib
import gc
import random
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from algorace_worker.arguments import Arguments
from algorace_worker.functions import Answer, FunctionWorkload, Implementation, Noise, take_snapshot
from algorace_worker.materialize import materialize
from algorace_worker.normalize import normalize
from algorace_worker.protocol import ListedBenchmark, Task
from algorace_worker.serialization import checksum
from algorace_worker.workload import Workload

ArgumentTuple = tuple[Any, ...]


@dataclass(frozen=True)
class SuiteCall:
    """A benchmark that has been set up."""

    function: Callable[..., Any]
    arguments: ArgumentTuple = ()
    prepare: Callable[[], ArgumentTuple] | None = None
    """Runs before every call, untimed, and returns the call's arguments."""
    returns_seconds: bool = False
    """`function` takes its own time, as in another process, and returns it."""

    def call_once(self) -> Any:
        return self.function(*(self.prepare() if self.prepare else self.arguments))


class SuiteWorkload(FunctionWorkload):
    """Its calls may change their arguments and their state, so only the first answer counts."""

    def __init__(self, call: SuiteCall, params: Mapping[str, Any], answer: Answer | None) -> None:
        super().__init__(Implementation(call.function), Arguments((), {}), params)
        self._call, self._answer = call, answer
        self.prepares_each_call = call.prepare is not None or call.returns_seconds
        self.returns_seconds = call.returns_seconds
        self._prepared_arguments: ArgumentTuple | None = None

    def prepare_call(self) -> None:
        """Run the next call's set-up ahead of it."""
        self._prepared_arguments = self.make_primary_arguments(None)

    def make_arguments(self, instance: Any, count: int) -> list[ArgumentTuple]:
        return [self.make_primary_arguments(None)] * count

    def make_primary_arguments(self, instance: Any) -> ArgumentTuple:
        if not self._call.prepare:
            return self._call.arguments
        arguments, self._prepared_arguments = self._prepared_arguments, None
        if arguments is None:
            arguments = self._call.prepare()
            # The collection that the set-up's objects have made due is not the call's work.
            gc.collect(0)
        return arguments

    def is_primary(self, arguments: ArgumentTuple) -> bool:
        return True

    def gather_output(self, results: Mapping[str, Any], arguments: ArgumentTuple) -> dict[str, Any]:
        return {"answers": [self._answer]} if self._answer else {}

    def measure_noise(self, inputs: Arguments) -> list[Noise]:
        return [self._measure_noise(self.make_primary_arguments(None))]


def seed_global_generators() -> None:
    """Set-up code that draws from them then gives every entry the same data."""
    random.seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)


def make_answer(result: Any) -> Answer | None:
    """`None` if the result is `None`, or cannot be compared."""
    result = materialize(result)
    with contextlib.suppress(Exception):
        # A snapshot, since later calls may change the result.
        return None if result is None else take_snapshot(Answer(normalize(result)))
    return None


class SuiteLoader(ABC):
    """A `BackendLoader` for a suite whose benchmarks can be called only inside a callback."""

    package = ""

    def has_algorithm(self, problem: str, algorithm: str) -> bool:
        return True

    def run_session(self, serve_requests: Callable[[], None]) -> None:
        """Import the suite, call `serve_requests`, and clean up."""
        serve_requests()

    @abstractmethod
    def list_benchmarks(self) -> list[ListedBenchmark]: ...

    @abstractmethod
    def enter_benchmark(self, selector: str, use_call: Callable[[SuiteCall], Any]) -> None:
        """Set a benchmark up, pass it to `use_call`, which returns a result, and tear it down."""

    def check_benchmark(self, selector: str) -> None:
        """Raise if the benchmark's own assertions fail."""
        return

    def compute_answer(self, selector: str) -> Answer | None:
        """The result of the first call after a set-up."""
        answers = []

        def record_answer(call: SuiteCall) -> None:
            answers.append(None if call.returns_seconds else make_answer(call.call_once()))

        self.enter_benchmark(selector, record_answer)
        return answers[0]

    def measure_value(self, selector: str) -> float:
        """Run a benchmark that gives a value other than a time."""
        raise NotImplementedError

    def enter_workload(
        self,
        task: Task,
        is_first: bool,
        use_workload: Callable[[Workload], Any],
        before_step: Callable[[], None],
    ) -> None:
        """Only the first worker set of a case checks the benchmark and takes its answer."""
        answer = None
        if is_first:
            self.check_benchmark(task.selector)
            before_step()
            answer = self.compute_answer(task.selector)
        before_step()
        # An answer that differs between two executions, such as a time stamp, shows nothing.
        if answer and checksum(answer) != checksum(self.compute_answer(task.selector)):
            answer = None
        before_step()
        self.enter_benchmark(
            task.selector, lambda call: use_workload(SuiteWorkload(call, task.params, answer))
        )
