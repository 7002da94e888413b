"""The requests of the validation and conformance servers, which run in the host's environment."""

from dataclasses import dataclass, field
from typing import Any

from algorace.records import Backend, Chart, Standing
from algorace_worker.protocol import ObjectRef, Request, Task

ENTRY_VARIABLES = "ALGORACE_ENTRY_VARIABLES"
"""The environment variable that lists, as JSON, the entries' variables to redact."""


@dataclass(frozen=True)
class EntryOutputs:
    label: str
    task: Task
    own_method: bool
    outputs: tuple[str, ...]
    """The names of its distinct outputs, starting with that of its first call."""
    noise: str | None = None
    """The name of its outputs on perturbed inputs, once a comparison has required them."""


@dataclass(frozen=True)
class ValidationResult:
    reference: str | None = None
    standings: dict[str, Standing] = field(default_factory=dict)
    weakest_outputs: dict[str, str] = field(default_factory=dict)
    """By label, the output that determined its agreement."""
    labels_needing_noise: frozenset[str] = frozenset()


@dataclass(frozen=True)
class ConformanceResult:
    standing: Standing
    passed_count: int = 0
    script: str = ""
    """Reproduces the failure."""


@dataclass(frozen=True)
class GeneratedInputs:
    reference: ObjectRef
    notes: tuple[str, ...]
    """The source's notes on what it read."""


@dataclass(frozen=True)
class GenerateInputs(Request[GeneratedInputs]):
    problem: str
    algorithm: str
    source: str
    data: dict[str, Any]
    is_for_environments: bool = False


@dataclass(frozen=True)
class AdmitTasks(Request[None]):
    tasks: tuple[Task, ...]


@dataclass(frozen=True)
class PerturbInputs(Request[ObjectRef]):
    task: Task
    seed: int
    is_for_environments: bool = False


@dataclass(frozen=True)
class MakeRotation(Request[ObjectRef | None]):
    task: Task
    count: int


@dataclass(frozen=True)
class ValidateOutputs(Request[ValidationResult]):
    """Reports each entry's label as progress, before it checks that entry."""

    entries: tuple[EntryOutputs, ...]
    """In the order of their priority as the reference."""


@dataclass(frozen=True)
class DescribeCharts(Request[tuple[Chart, ...]]):
    entries: tuple[EntryOutputs, ...]


@dataclass(frozen=True)
class TimeControlWorkload(Request[float]):
    pass


@dataclass(frozen=True)
class CheckConformance(Request[ConformanceResult]):
    """Reports each example's reproduction script as progress, in case the process dies."""

    task: Task
    backend: Backend
    reference: Backend | None
    example_count: int
