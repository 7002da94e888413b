"""What the timed loop needs to know about a backend, whatever its problem."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from algorace_worker.protocol import LoadBackend, Task


@dataclass(frozen=True)
class PhaseSpec:
    name: str
    mutates: bool
    """Whether the phase changes the instance, so that every call needs a new one."""


class Workload(Protocol):
    """One implementation on one input."""

    phases: Sequence[PhaseSpec]
    own_method: bool
    input_remedy: str
    prepares_each_call: bool
    """Whether making one call's arguments invalidates those of the call before it."""
    returns_seconds: bool
    """Whether a call takes its own time, and returns it."""

    def create_instance(self) -> Any: ...

    def get_call(self, phase_index: int) -> Callable[..., Any]:
        """The function that is timed. If the phase mutates, its first argument is the instance."""

    def make_arguments(self, instance: Any, count: int) -> Sequence[tuple[Any, ...]]:
        """The arguments of `count` calls on `instance`. This is not timed."""

    def make_primary_arguments(self, instance: Any) -> tuple[Any, ...]:
        """The arguments of a call whose output is to be checked."""

    def is_primary(self, arguments: tuple[Any, ...]) -> bool:
        """Whether a call with `arguments` is on the task's own input, and can be checked."""

    def gather_output(self, results: Mapping[str, Any], arguments: tuple[Any, ...]) -> Any:
        """What is checked, from each phase's result and the last call's arguments."""

    def compute_checksum(self) -> str:
        """A digest of the inputs that calls share."""


class BackendLoader(Protocol):
    """Imports one backend."""

    package: str
    """The backend's top-level package, if it is an installed one."""

    def __init__(self, request: LoadBackend) -> None: ...

    @staticmethod
    def preload_problem(problem: str, algorithm: str) -> None: ...

    def has_algorithm(self, problem: str, algorithm: str) -> bool: ...

    def create_workload(self, task: Task, inputs: Any) -> Workload: ...
