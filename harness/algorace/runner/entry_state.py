"""What the host has learned about one entry in one case, since this process began to measure it."""

import math
from dataclasses import dataclass, field

from algorace.process.pool import WorkerKey
from algorace.records import Entry, Sample, Standing
from algorace_worker.failures import Failure
from algorace_worker.protocol import Calibration, ObjectRef, SamplingPlan, Task

MIN_THREAD_DETECTIONS = 2
THREAD_TOLERANCE = 0.25
TICK_SECONDS = 0.01


@dataclass
class PhaseState:
    """Entries that differ only in query-time parameters share this for the phases that build."""

    failure: Failure | None = None
    first_call_seconds: float | None = None
    calibration: Calibration | None = None
    plan: SamplingPlan | None = None
    samples: dict[tuple[int, int], Sample] = field(default_factory=dict)
    """By round index and worker set number."""


@dataclass
class BuildState:
    """What holds for every entry that has the same worker and the same build-time parameters."""

    shared_phases: dict[int, PhaseState] = field(default_factory=dict)
    is_probed: bool = False
    suspicion: str | None = None
    stale_standing: Standing | None = None
    """Set if the answer on a second input was wrong."""


@dataclass(eq=False)
class EntryState:
    entry: Entry
    task: Task
    worker_key: WorkerKey
    build: BuildState
    phases: list[PhaseState]
    failure: Standing | None = None
    """Set once it fails in a way that no other entry's result can undo."""
    cause: Failure | None = None
    """What `failure` was made from."""
    suspicion: str | None = None
    remark: str = ""
    own_method: bool = False
    load_seconds: float = math.inf
    outputs: list[ObjectRef] = field(default_factory=list)
    """The first output, and any later one that has decided or may decide the standing."""
    checked_outputs: set[str] = field(default_factory=set)
    hook_seconds: dict[str, float] = field(default_factory=dict)
    noise: ObjectRef | None = None
    audit_seconds: float = math.inf
    verifies_inputs: bool = True
    """Whether workers after the first also look for writes to the inputs, which may be large."""
    unaudited_seconds: float = 0.0
    excess_cpu_shares: list[float] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.entry.label

    @property
    def plans(self) -> tuple[SamplingPlan, ...]:
        plans = tuple(phase.plan for phase in self.phases if phase.plan)
        return plans if len(plans) == len(self.phases) else ()

    @property
    def planned_call_seconds(self) -> float:
        """The time of one call of every phase. Zero until all the phases have a plan."""
        return sum(plan.call_seconds for plan in self.plans)

    @property
    def first_call_excess_seconds(self) -> float:
        """How much longer the first calls of the phases took than warm ones."""
        return sum(
            phase.first_call_seconds - phase.calibration.warm_call.wall_seconds
            for phase in self.phases
            if phase.first_call_seconds and phase.calibration
        )

    @property
    def calibrations(self) -> list[Calibration]:
        return [phase.calibration for phase in self.phases if phase.calibration]

    @property
    def has_written(self) -> bool:
        return any(calibration.has_written for calibration in self.calibrations)

    def record_failure(self, failure: Failure) -> None:
        if not self.failure:
            self.cause = failure
            self.failure = Standing(failure.status, failure.format_message(), failure.detail)

    def record_cpu_share(self, cpu_share: float, threads: int, wall_seconds: float) -> None:
        # The kernel brings another running thread's CPU time up to date only at a timer tick.
        tick_error = (threads - 1) * TICK_SECONDS / wall_seconds
        if cpu_share > threads + THREAD_TOLERANCE + tick_error:
            self.excess_cpu_shares.append(cpu_share)
        if len(self.excess_cpu_shares) >= MIN_THREAD_DETECTIONS and not self.suspicion:
            self.suspicion = (
                f"used {max(self.excess_cpu_shares):.1f} threads (CPU time over wall time), "
                f"but was given {threads}"
            )
