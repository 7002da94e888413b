"""The messages between the host and a worker. Each request's type names its response's type."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

PROTOCOL_VERSION = 1
INTERNAL_TIMEOUT_SECONDS = 3600.0
"""The timeout for work that is not a call of user code: digests, storage and numba's compiler."""
IMPORT_GRACE_SECONDS = 5.0
"""What an import gets in addition to `measure.timeout`."""
SPIKE_RATIO = 2.0
"""A slice that takes this many times the median is an interruption, or else a periodic cost."""
SCRATCH_VARIABLE = "ALGORACE_SCRATCH"
"""In a worker, it names a directory that lasts as long as the run."""

ResponseT = TypeVar("ResponseT")


class Request(Generic[ResponseT]):
    """The server answers with a `ResponseT` or a `Failure`, after any number of `Progress`."""


@dataclass(frozen=True)
class Progress:
    text: str


@dataclass(frozen=True)
class ObjectRef:
    """A value in the object store."""

    name: str
    digest: str
    """Identifies the content. Unlike `name`, it does not depend on any path."""
    size_bytes: int
    files: tuple[str, ...]


@dataclass(frozen=True)
class Task:
    """One entry's work on one input."""

    problem: str
    algorithm: str
    params: dict[str, Any]
    inputs: str
    """The inputs' name in the object store."""
    timeout: float
    key: str = ""
    """Names the task in requests that follow `OpenTask`."""
    build_key: str = ""
    """Equal for tasks that differ only in query-time parameters, and so share an instance."""
    selector: str = ""
    """Names a benchmark in a pytest or asv suite."""


@dataclass(frozen=True)
class Library:
    """The code under test, as one revision has it."""

    revision: str
    names: tuple[str, ...]
    """The top-level modules that any revision in the run provides."""
    roots: tuple[str, ...]
    """The directories that hold this revision's."""
    working_tree: str
    benchmark_paths: tuple[str, ...] = ()
    """The files and directories that come from the working tree."""
    benchmark_modules: tuple[tuple[str, str], ...] = ()
    """The module name and path of any of those that lies inside a package of the library."""
    must_be_imported: bool = False


@dataclass(frozen=True)
class ListedBenchmark:
    """One combination of parameters of a benchmark in a pytest or asv suite."""

    selector: str
    name: str
    case: str = ""
    code_digest: str = ""
    group: str | None = None
    unit: str | None = None
    """Set if it gives a value other than a time."""
    is_module: bool = False
    """It stands for a module that does not import."""


@dataclass(frozen=True)
class Completion:
    """What the timed region must do after a call, so that no work is left outside it."""

    has_lazy_values: bool = False
    scans_large_containers: bool = False
    is_plain_coroutine: bool = False
    """The result is a coroutine, and its value needs no further completion."""
    waits_for_instance: bool = False
    synchronizes_devices: bool = False
    convertible_types: frozenset[str] = frozenset()
    """The result's classes whose own methods produce their value."""
    converted_types: frozenset[str] = frozenset()
    """Those of `convertible_types` whose conversion is timed."""


@dataclass(frozen=True)
class SamplingPlan:
    """How one phase of one task is sampled."""

    loops: int
    """Calls in one slice."""
    call_seconds: float
    """The mean time of a call, with its untimed set-up."""
    completion: Completion
    blocks: bool = False
    """The call waits for something, so its CPU time says nothing about its duration."""
    is_periodic: bool = False
    """`loops` spans one period of a cost that falls on only some calls."""
    untimed_seconds: float = 0.0
    """The part of `call_seconds` that is set-up."""
    has_setup: bool = False
    """A set-up precedes every call, and leaves the caches as its author meant them to be."""


@dataclass(frozen=True)
class SliceResult:
    seconds_per_call: float
    """The value that pyperf recorded."""
    wall_seconds: float
    cpu_seconds: float
    end_time: float
    """The worker's clock at the end of the slice, for the host to check against its own."""


@dataclass(frozen=True)
class Calibration:
    warm_call: SliceResult
    peak_memory_bytes: int | None
    call_seconds: float
    completion: Completion
    suspicion: str | None = None
    retained_memory_bytes: int | None = None
    has_written: bool = False
    """The call or its set-up wrote to a file, which a rival may use too."""


@dataclass(frozen=True)
class ScanResult:
    plan: SamplingPlan
    cpu_shares: tuple[float, ...]
    """CPU time over wall time, for consecutive parts of the scan."""


@dataclass(frozen=True)
class AuditResult:
    output: ObjectRef
    suspicion: str | None = None
    hook_seconds: dict[str, float] = field(default_factory=dict)
    """The time of a function's "setup" and "postprocess", if it has them."""


@dataclass(frozen=True)
class Provenance:
    sources: dict[str, str]
    """The digest of each source file that was loaded, by path."""
    metadata: dict[str, Any]
    """pyperf's description of the process."""
    compile_seconds: float | None
    """What numba or Cython has spent compiling for this process. `None` if neither is used."""


@dataclass(frozen=True)
class Environment:
    python: str
    packages: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class DescribeEnvironment(Request[Environment]):
    pass


@dataclass(frozen=True)
class GetProvenance(Request[Provenance]):
    includes_metadata: bool = False


@dataclass(frozen=True)
class Fork(Request["int | None"]):
    """Clone the process. Three descriptors follow. Returns the pid, or `None` if it is unsafe."""

    layout_seed: int


@dataclass(frozen=True)
class WaitForChild(Request[int]):
    """Reap a clone that has ended, and return its exit code as `subprocess` would."""

    pid: int


@dataclass(frozen=True)
class Preload(Request[None]):
    """Import what the harness needs, so that it never counts as a backend's cold start."""

    loader: str
    """A `BackendLoader` class, as "module:name"."""
    problem: str
    algorithm: str


@dataclass(frozen=True)
class LoadBackend(Request[float]):
    """Import a backend, and return the seconds that it took."""

    loader: str
    name: str
    path: str | None
    target: str | None
    timeout: float
    variables: dict[str, str]
    """Environment variables to set first."""
    library: Library | None = None
    setup: str | None = None
    postprocess: str | None = None


@dataclass(frozen=True)
class UnloadBackend(Request[None]):
    """End a pytest session, so that its fixtures clean up."""


@dataclass(frozen=True)
class ListBenchmarks(Request[list[ListedBenchmark]]):
    pass


@dataclass(frozen=True)
class MeasureValue(Request[float]):
    """Run a benchmark that gives a value other than a time."""

    task: Task


@dataclass(frozen=True)
class HasAlgorithm(Request[bool]):
    problem: str
    algorithm: str
    timeout: float


@dataclass(frozen=True)
class OpenTask(Request[bool]):
    """Load a task's inputs and factory. Returns the factory's `own_method`."""

    task: Task
    layout_seed: int = 0
    plans: tuple[SamplingPlan, ...] = ()
    """By phase, if the task has been calibrated in another process."""
    rotation: str | None = None
    """The stored inputs through which the calls rotate."""
    verifies_inputs: bool = True
    """Whether to take the checksum that shows a later write to the inputs."""


@dataclass(frozen=True)
class CloseTasks(Request[None]):
    """Free every task's inputs and instances."""


@dataclass(frozen=True)
class RunFirstCall(Request[float]):
    """Take the latest instance through one more phase, and return the call's seconds."""

    task_key: str
    phase_index: int


@dataclass(frozen=True)
class Calibrate(Request[Calibration]):
    """Measure one warm call's memory, and estimate the time of a call."""

    task_key: str
    phase_index: int
    single_call: bool


@dataclass(frozen=True)
class Scan(Request[ScanResult]):
    """Call a phase repeatedly, to find periodic costs, extra threads and late faults."""

    task_key: str
    phase_index: int
    completion: Completion
    call_seconds: float
    min_seconds: float
    min_call_count: int
    rotation: str | None


@dataclass(frozen=True)
class SetAffinity(Request[None]):
    cpus: frozenset[int]


@dataclass(frozen=True)
class PrepareCall(Request[None]):
    """Run the set-up of the next call now, on `cpu`."""

    task_key: str
    cpu: int


@dataclass(frozen=True)
class RunSlice(Request[SliceResult]):
    task_key: str
    phase_index: int
    loops: int
    warmup_loops: int


@dataclass(frozen=True)
class Audit(Request[AuditResult]):
    """Store the output of the latest call, and verify that the inputs are unchanged."""

    task_key: str


@dataclass(frozen=True)
class Probe(Request[AuditResult]):
    """Time the first call on `new_inputs`, to detect memoization, and store its output."""

    task_key: str
    new_inputs: str
    steady_seconds: tuple[float, ...]
    """By phase, the most that a call on a known input should take."""
    was_flagged: bool


@dataclass(frozen=True)
class RunRotation(Request[ObjectRef]):
    """Call a function on each of the arguments in `rotation`, and store its answers."""

    task_key: str
    rotation: str


@dataclass(frozen=True)
class MeasureNoise(Request[ObjectRef]):
    """Store a function's answers on `inputs` with their floats moved by a few ULPs."""

    task_key: str
    inputs: str


@dataclass(frozen=True)
class ProfiledCode:
    kernels: dict[int, str]
    """The names of numba's, by start address."""
    annotated_sources: dict[str, str]
    """Cython's HTML for each `.pyx` file, by name."""


@dataclass(frozen=True)
class PrepareProfiling(Request[ProfiledCode]):
    """Warm a phase up, and let the descendants of `host_pid` sample this process."""

    task_key: str
    phase_index: int
    host_pid: int


@dataclass(frozen=True)
class RunForProfile(Request[None]):
    """Call a phase for about `seconds`, and at least once."""

    task_key: str
    phase_index: int
    seconds: float
