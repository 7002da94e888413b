"""The values that pass between stages and processes, and that a run directory stores.

Stored runs hold these as JSON, so a field may be added with a default, but never renamed or
removed without a new format number.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from algorace_worker.failures import NOT_RUN as NOT_RUN
from algorace_worker.failures import Failure
from algorace_worker.failures import Status as Status
from algorace_worker.loader import CODE_SUFFIXES
from algorace_worker.protocol import Library

BENIGN = ("ok", *NOT_RUN)
VALUE_METRIC = "value"
"""The metric of a benchmark that gives a value other than a time."""
Agreement = Literal["exact", "close", "valid", "unchecked", "failed"]
AGREEMENTS_WEAKEST_FIRST: tuple[Agreement, ...] = ("failed", "unchecked", "valid", "close", "exact")


@dataclass(frozen=True)
class Quality:
    """The metric that orders an algorithm's correct outputs, such as recall."""

    metric: str
    """The name of one of the metrics that `Algorithm.assess` returns."""
    higher_is_better: bool
    """Whether a larger value of the metric is better."""
    relative_margin: float = 0.0
    """With `absolute_margin`, how much worse than the baseline a ranked entry may be."""
    absolute_margin: float = 0.0
    """The permitted deficit is `absolute_margin + relative_margin * abs(baseline)`."""
    levels: tuple[float, ...] = ()
    """The report names the fastest backend that reaches each of these."""
    items: str | None = None
    """A metric that counts the items in one call, to show throughput in place of time."""
    phase: str | None = None
    """The phase whose time is set against quality. By default it is the last."""

    def merit(self, value: float) -> float:
        """Orient a value of the metric.

        Args:
            value: The metric's value.

        Returns:
            The value, negated if lower is better.
        """
        return value if self.higher_is_better else -value

    def reaches(self, value: float, level: float) -> bool:
        """Test a value against a level.

        Args:
            value: The metric's value.
            level: The required value.

        Returns:
            Whether `value` is at least as good as `level`.
        """
        # A mean of 95 hits in 100 can round to just below 0.95.
        return self.merit(value - level) >= -1e-12

    def clearly_lower(self, value: float, other: float) -> bool:
        """Compare two values of the metric.

        Args:
            value: The value to test.
            other: The value to compare it with, usually the baseline's.

        Returns:
            Whether `value` is worse than `other` by more than the margins.
        """
        return self.merit(other - value) > self.absolute_margin + self.relative_margin * abs(other)


@dataclass(frozen=True)
class Gate:
    """What a benchmark expects: a `speedup` over other backends, or bounds on a `metric`."""

    backend: tuple[str, ...]
    speedup: float | None = None
    over: tuple[str, ...] = ()
    phase: str | None = None
    at_quality: float | None = None
    metric: str | None = None
    at_least: float | None = None
    at_most: float | None = None
    optional: tuple[str, ...] = ()
    """The names in `backend` and `over` whose entries are `optional`. The others must run."""


@dataclass(frozen=True)
class SlowdownGate:
    """What `--fail-slower` expects of every entry, beside its case's baseline."""

    max_slowdown: float
    row_count: int
    """How many ratios the whole run checks."""


@dataclass(frozen=True)
class Chart:
    """A small table, and how to draw it. Column names label the axes, so they carry the units."""

    title: str
    """The chart's title."""
    kind: str
    """"line", "scatter", "bar" or another module of `algorace_reports.charts.kinds`."""
    data: dict[str, list[Any]]
    """The table: a list of values for each column name. It is stored as JSON."""
    x: str
    """The column on the horizontal axis."""
    y: str
    """The column on the vertical axis."""
    hue: str | None = None
    """The column that selects the color."""
    facet: str | None = None
    """The column that splits the chart into panels."""
    log_x: bool = False
    """Whether the horizontal axis is logarithmic."""
    log_y: bool = False
    """Whether the vertical axis is logarithmic."""
    note: str = ""
    """Text that the report shows with the chart."""


@dataclass(frozen=True)
class SuiteChart:
    """A chart of result columns that a suite asks for."""

    x: str
    y: str
    title: str = ""
    kind: str = "line"
    hue: str | None = None
    facet: str | None = None
    log_x: bool = False
    log_y: bool = False
    benchmarks: tuple[str, ...] = ()
    phase: str | None = None


@dataclass(frozen=True)
class EnvironmentSpec:
    """A virtual environment to build."""

    revision: str | None = None
    """The project to install: a git revision, or "." for the working tree."""
    python: str | None = None
    """A version or a path. By default it is the host's interpreter."""
    requirements: tuple[str, ...] = ()
    implied_requirements: tuple[str, ...] = ()
    """What the benchmark needs without the user's saying so, such as pytest."""
    needs_host: bool = False
    """Whether the worker imports algorace, as a plugin's does."""


@dataclass(frozen=True)
class Runtime:
    """The environment in which an entry ran."""

    python: str
    packages: dict[str, str] = field(default_factory=dict)
    """Only those whose versions differ between the case's entries."""
    variables: dict[str, str] = field(default_factory=dict)
    """The entry's `env`, with any value that may be a secret hidden."""


@dataclass(frozen=True)
class Backend:
    """Where a backend's code is."""

    name: str
    path: str | None = None
    """A plugin file. Without one, `name` is an installed entry point's."""
    python: str | None = None
    target: str | None = None
    """A function or factory to use with no hook, as "file.py:name" or "module:name"."""
    setup: str | None = None
    """For a function, the target that converts its arguments, untimed."""
    postprocess: str | None = None
    compile_args: tuple[str, ...] = ()
    """The C compiler's flags, for a `.pyx` file."""
    suite_kind: Literal["pytest", "asv"] | None = None
    """Set if `path` is a suite that was written for that tool."""
    environment: EnvironmentSpec | None = None
    """Once it is built, `python` is its interpreter."""
    commit: str | None = None
    is_dirty: bool = False
    """Whether it has changes that `commit` lacks."""
    variables: tuple[tuple[str, str], ...] = ()
    """They may be secrets. This field and those below are never stored."""
    library: Library | None = None
    failure: Failure | None = None
    """Why its environment could not be built."""

    @classmethod
    def at(cls, address: str) -> Backend:
        """From an installed name, a plugin file's path, or a target."""
        module, _, name = address.rpartition(":")
        if address.endswith(CODE_SUFFIXES):
            return cls(Path(address).stem, str(Path(address).resolve()))
        if not module:
            return cls(address)
        path = str(Path(module).resolve()) if module.endswith(CODE_SUFFIXES) else None
        return cls(name, path, target=f"{path or module}:{name}")

    @property
    def address(self) -> str:
        return self.target or self.path or self.name

    @property
    def authority(self) -> int:
        """Its priority as the default reference; lower goes first."""
        return {"python": 0, "cython": 1, "numba": 2}.get(self.address, 3)


@dataclass(frozen=True)
class Entry:
    """One backend, with one set of parameters, in a case."""

    label: str
    backend: Backend
    process: str
    """Entries that a sweep made from one suite entry share a worker process."""
    required: bool
    params: dict[str, Any]
    shown_params: dict[str, Any]
    selector: str = ""
    """Names its benchmark in a pytest or asv suite."""
    runtime: Runtime | None = None
    algorithm: str | None = None
    """Set if it is not the case's."""

    def is_named(self, names: Collection[str]) -> bool:
        """An entry is known by its label, and by the label of the sweep that made it."""
        return self.label in names or self.process in names


@dataclass(frozen=True)
class Measure:
    precision: float
    budget: float
    timeout: float
    threads: int
    seed: int
    memory: int | None = None
    rounds: int | None = None
    allow_caching: bool = False

    @property
    def is_study(self) -> bool:
        """A study times one call of each phase, and gives no intervals."""
        return self.rounds == 1


@dataclass(frozen=True)
class Case:
    """One combination of data and parameters, and the entries that are measured on it."""

    benchmark: str
    name: str
    problem: str
    algorithm: str
    phases: tuple[str, ...]
    source: str
    data: dict[str, Any]
    shown_data: dict[str, Any]
    shown_params: dict[str, Any]
    size_key: str
    entries: tuple[Entry, ...]
    measure: Measure
    baseline: str | None = None
    reference: str | None = None
    quality: Quality | None = None
    gates: tuple[Gate, ...] = ()
    inputs: str = ""
    """The inputs' name in the object store."""
    input_digest: str = ""
    """Identifies the inputs' content."""
    input_bytes: int = 0
    input_files: tuple[str, ...] = ()
    """The names of the files that hold the inputs."""
    notes: tuple[str, ...] = ()
    key: str = ""
    """A digest of everything but code that must be unchanged for stored rounds to count."""
    compares_variants: bool = False
    """Whether its entries are one benchmark in several revisions or environments."""
    slowdown_gate: SlowdownGate | None = None
    allows_different_answers: bool = False
    unit: str | None = None
    """Set if its benchmark gives a value other than a time. It then has no phases."""
    code_digest: str = ""
    """Identifies the benchmark's own code, apart from the library that it measures."""

    @property
    def is_from_existing_suite(self) -> bool:
        return any(entry.backend.suite_kind for entry in self.entries)

    @property
    def has_environments(self) -> bool:
        return any(entry.backend.environment for entry in self.entries)

    @property
    def title(self) -> str:
        return f"{self.benchmark} {self.name}".strip()

    @property
    def size(self) -> float | None:
        value = self.data.get(self.size_key)
        return float(value) if isinstance(value, int | float) and value > 0 else None

    def get_algorithm(self, entry: Entry) -> str:
        return entry.algorithm or self.algorithm

    def get_entry(self, label: str) -> Entry:
        return next(entry for entry in self.entries if entry.label == label)


@dataclass(frozen=True)
class Machine:
    id: str
    """Changes with the host, its hardware or its kernel, and gives none of them away."""
    cpu: str
    cores: int
    memory_bytes: int
    system: str
    python: str
    packages: dict[str, str] = field(default_factory=dict)
    load: float = 0.0
    """The load average as the run began."""
    governor: str = ""
    on_battery: bool = False

    @property
    def summary(self) -> str:
        return f"{self.cpu}, {self.cores} cores, {self.system} ({self.id})"


@dataclass(frozen=True)
class Manifest:
    """The content of `run.json`."""

    format: int
    algorace: str
    name: str
    description: str
    started: str
    command: str
    machine: Machine
    cases: tuple[Case, ...]
    charts: tuple[SuiteChart, ...]


@dataclass(frozen=True)
class Sample:
    """One round's timings of one phase: a value for each slice."""

    values: tuple[float, ...]
    """Seconds per call, each the mean over `loops` calls."""
    loops: int
    cpu_share: float | None = None
    """CPU time over wall time."""
    startup_s: float | None = None
    """What this process paid once: the import, and its first calls' excess over later ones."""
    compiled: bool = False
    """Whether numba compiled in this process, rather than loading from its cache."""
    compile_s: float | None = None
    peak_memory_bytes: int | None = None
    retained_memory_bytes: int | None = None
    hook_seconds: dict[str, float] | None = field(default=None, compare=False)
    """The time of a function's "setup" and "postprocess"."""


@dataclass(frozen=True)
class Standing:
    """An entry's status and agreement in a case."""

    status: Status = "ok"
    message: str = ""
    detail: str = ""
    """A traceback, or the end of the log."""
    agreement: Agreement = "unchecked"
    deviation: float | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Round:
    """One line of the journal: a finished round of one case."""

    case: str
    index: int
    seconds: float
    control_s: float
    """The time of a fixed workload, which tells how fast the machine was."""
    samples: dict[str, dict[str, Sample]]
    """By label, then by phase."""
    standings: dict[str, Standing]
    reference: str | None
    sources: dict[str, str] = field(default_factory=dict)
    """Digests of the source files that no earlier round had loaded, by path.

    A path under the suite's directory is relative to it.
    """
    metadata: dict[str, dict[str, Any]] = field(default_factory=dict)
    """pyperf's description of each label's process."""
    charts: tuple[Chart, ...] | None = None
    """The problem's charts, where they changed in this round."""
    code: dict[str, str] = field(default_factory=dict)
    """A digest of the source files that each label had loaded, in a case's first round."""
    machine: Machine | None = None
    """Where it ran, if that was on a cluster."""
    worker_set: int | None = None
    """Rounds with the same number ran on one loading of the inputs. It is `None` in format 1."""
    slot: int | None = None
    """Rounds with the same number shared a hash seed and an address layout."""
    setup_seconds: float = 0.0
    """The part of `seconds` that went into starting workers and loading inputs."""
    load_seconds: float = 0.0
    """What another worker set would cost in processes that are already running."""
    final: bool = False
    """Whether the case needed no more rounds after this one."""


@dataclass(frozen=True)
class Frame:
    """A function, and optionally a line, in a sampled stack."""

    function: str
    file: str
    line: int | None = None


@dataclass(frozen=True)
class Profile:
    """One line of `profiles.jsonl`: the sampled calls of one phase of one entry."""

    case: str
    label: str
    phase: str
    code_digest: str
    """The entry's, as in `Round.code`."""
    stacks: tuple[tuple[tuple[Frame, ...], int], ...] = ()
    """Each distinct stack, outermost frame first, with its number of samples."""
    error: str = ""
    """Why there are no stacks."""
    annotated_sources: dict[str, str] = field(default_factory=dict)
    """Cython's HTML for each `.pyx` file, by name."""


@dataclass(frozen=True)
class Commit:
    hash: str
    subject: str
    date: str
    """The committer's, in ISO 8601."""


@dataclass(frozen=True)
class RowKey:
    """One phase of one case, in any run."""

    title: str
    phase: str
    name: str
    """The title, with the phase if the case has several."""
