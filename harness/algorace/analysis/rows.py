"""The results: a row for each case, entry and phase, computed from the stored rounds."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from algorace.analysis.changes import format_value
from algorace.analysis.results import CaseResults
from algorace.analysis.statistics import Estimate, Verdict, decide_verdict
from algorace.formatting import format_duration
from algorace.records import VALUE_METRIC, Case, Entry, Runtime, Sample, Standing

TIMED_STATUSES = ("ok", "disagrees", "suspect")
MAX_HOOK_TIME_RATIO = 10
NOT_REACHED = Standing("skipped", "was not reached before the run stopped")


@dataclass(frozen=True)
class Row:
    """The result of one entry in one phase of one case.

    `time` is in seconds per call, and `speedup` is relative to the baseline. `hook_seconds` holds
    the times of a function's "setup" and "postprocess".
    """

    case: Case
    entry: Entry
    standing: Standing
    phase: str | None = None
    time: Estimate | None = None
    rounds: int = 0
    speedup: Estimate | None = None
    verdict: Verdict | None = None
    rank: int | None = None
    remark: str = ""
    startup_s: float | None = None
    break_even_calls: int | None = None
    compile_s: float | None = None
    jit: str | None = None
    peak_memory_bytes: int | None = None
    cpu_share: float | None = None
    retained_memory_bytes: int | None = None
    hook_seconds: Mapping[str, float] = field(default_factory=dict)
    earlier_phases_s: float = 0.0
    """The time of one call of each phase before this one."""
    hook_warning: str = ""

    @property
    def label(self) -> str:
        return self.entry.label

    @property
    def seconds(self) -> float:
        return self.time.value if self.time else math.nan

    @property
    def speedup_value(self) -> float:
        return self.speedup.value if self.speedup else math.nan

    @property
    def quality(self) -> float:
        """The value of the problem's quality metric. NaN if there is none."""
        quality = self.case.quality
        value = self.standing.metrics.get(quality.metric) if quality else None
        return math.nan if value is None else value

    @property
    def outcome(self) -> str:
        """The verdict, or why there is none."""
        status = self.standing.status
        if status == "ok" and self.case.unit:
            return format_value(self.standing.metrics[VALUE_METRIC], self.case.unit)
        return (self.verdict or "lower quality") if status == "ok" else status

    @property
    def message(self) -> str:
        text = "; ".join(filter(None, (self.standing.message, self.remark, self.hook_warning)))
        return f"{self.label}: {text}" if text else ""

    @property
    def has_remark(self) -> bool:
        """Whether an `ok` row that matches the reference has a message or a warning to show."""
        standing = self.standing
        is_match = standing.agreement in ("exact", "close") or self.case.allows_different_answers
        return standing.status == "ok" and bool(
            (is_match and standing.message) or self.hook_warning
        )

    @property
    def cold_start_s(self) -> float | None:
        """From a new process's import of the backend to this phase's first result."""
        if self.startup_s is None or not self.time:
            return None
        return self.startup_s + self.earlier_phases_s + self.time.value

    def describe_environment(self) -> dict[str, str | None]:
        """Return the entry's "commit", "python", "packages" and "env", as text."""
        backend, runtime = self.entry.backend, self.entry.runtime or Runtime("")
        return {
            "commit": backend.commit and backend.commit + ("-dirty" if backend.is_dirty else ""),
            "python": runtime.python or None,
            "packages": " ".join(map("==".join, runtime.packages.items())) or None,
            "env": " ".join(map("=".join, runtime.variables.items())) or None,
        }

    def to_columns(self) -> dict[str, Any]:
        """Return the row's values in `results.csv`, by column name."""
        case, standing = self.case, self.standing
        time_low, time_high = (self.time and self.time.bounds) or (None, None)
        speedup_low, speedup_high = (self.speedup and self.speedup.bounds) or (None, None)
        return {
            "benchmark": case.benchmark,
            "problem": Path(case.problem).name,
            "algorithm": case.get_algorithm(self.entry),
            "case": case.name,
            "backend": self.label,
            "phase": self.phase,
            "status": standing.status,
            "message": self.message,
            "agreement": standing.agreement,
            "time_s": self.time and self.time.value,
            "time_low_s": time_low,
            "time_high_s": time_high,
            "speedup": self.speedup and self.speedup.value,
            "speedup_low": speedup_low,
            "speedup_high": speedup_high,
            "verdict": self.verdict,
            "rounds": self.rounds,
            "cold_start_s": self.cold_start_s,
            "peak_memory_bytes": self.peak_memory_bytes,
            "rank": self.rank,
            "deviation": standing.deviation,
            "break_even_calls": self.break_even_calls,
            "compile_s": self.compile_s,
            "jit": self.jit,
            "cpu_share": self.cpu_share,
            "retained_memory_bytes": self.retained_memory_bytes,
            "setup_s": self.hook_seconds.get("setup"),
            "postprocess_s": self.hook_seconds.get("postprocess"),
            **self.describe_environment(),
            **{f"data.{key}": value for key, value in case.shown_data.items()},
            **{f"param.{key}": value for key, value in self.entry.shown_params.items()},
            **{f"metric.{key}": value for key, value in standing.metrics.items()},
        }


def _compute_median(values: list[Any]) -> float | None:
    present = [value for value in values if value is not None]
    return statistics.median(present) if present else None


def _build_timed_row(results: CaseResults, entry: Entry, phase: str, samples: list[Sample]) -> Row:
    # A compile belongs in the cold start only if every process has to repeat it.
    loaded = [sample for sample in samples if not sample.compiled]
    compile_s = max((sample.compile_s or 0.0 for sample in samples), default=0.0) or None
    # A format 1 run keeps its cold starts as it wrote them, without the earlier phases.
    phases = (phase,) if results.rounds[0].worker_set is None else results.case.phases
    memory = _compute_median([sample.peak_memory_bytes for sample in samples])
    return Row(
        results.case,
        entry,
        results.standings[entry.label],
        phase,
        results.get_timings(phase).estimate_time(entry.label),
        len(samples),
        startup_s=_compute_median([sample.startup_s for sample in loaded])
        or _compute_median([sample.startup_s for sample in samples]),
        compile_s=compile_s,
        jit="compiled" if len(loaded) < len(samples) else (compile_s and "cached") or None,
        peak_memory_bytes=None if memory is None else int(memory),
        cpu_share=_compute_median([sample.cpu_share for sample in samples]),
        retained_memory_bytes=samples[0].retained_memory_bytes,
        hook_seconds=samples[0].hook_seconds or {},
        earlier_phases_s=sum(
            timings.get_seconds(entry.label)
            for timings in map(results.get_timings, phases[: phases.index(phase)])
            if entry.label in timings.round_times
        ),
    )


def _describe_lower_quality(row: Row, baseline: Row) -> str | None:
    quality, value, baseline_value = row.case.quality, row.quality, baseline.quality
    if quality is None or not quality.clearly_lower(value, baseline_value):
        return None
    return (
        f"no speed-up, as its {quality.metric} is {value:.4g} "
        f"and {baseline.label}'s {baseline_value:.4g}"
    )


def _count_break_even_calls(row: Row, baseline: Row) -> int | None:
    """Return the number of calls after which the time saved exceeds the extra start-up time."""
    if not (baseline.time and row.speedup) or row.startup_s is None or baseline.startup_s is None:
        return None
    saved_seconds = baseline.time.value * (1 - 1 / row.speedup.value)
    return max(0, math.ceil((row.startup_s - baseline.startup_s) / saved_seconds))


def _compare_to_baseline(row: Row, baseline: Row, results: CaseResults) -> Row:
    case = row.case
    if row is baseline:
        is_substitute = case.baseline not in (None, row.label)
        remark = f"is the baseline in place of {case.baseline}" if is_substitute else ""
        unit_ratio = Estimate(0.0, 0.0 if row.rounds > 1 else math.inf)
        return replace(row, speedup=unit_ratio, verdict="baseline", remark=remark)
    if reason := _describe_lower_quality(row, baseline):
        return replace(row, remark=reason)
    speedup, verdict = compute_pairwise_speedup(results, row, baseline)
    row = replace(row, speedup=speedup, verdict=verdict)
    if row.verdict == "faster":
        return replace(row, break_even_calls=_count_break_even_calls(row, baseline))
    return row


def _flag_hooks(row: Row, rows: Sequence[Row]) -> Row:
    """Warn if `setup` or `postprocess` is far slower than the call, and near a rival's time."""
    rival_seconds = min((other.seconds for other in rows if other is not row), default=math.inf)
    for name, seconds in row.hook_seconds.items():
        if seconds > max(MAX_HOOK_TIME_RATIO * row.seconds, rival_seconds / 2):
            times = f"{format_duration(seconds)} and its call {format_duration(row.seconds)}"
            warning = f"its {name} takes {times}, so the untimed {name} may hold the real work"
            return replace(row, hook_warning=warning)
    return row


def compute_pairwise_speedup(
    results: CaseResults, row: Row, other: Row
) -> tuple[Estimate, Verdict]:
    """Return the speed-up of `row` over `other` in the same case and phase, and its verdict."""
    speedup = results.get_timings(str(row.phase)).estimate_speedup(row.label, other.label)
    return speedup, decide_verdict(speedup, row.case.measure.precision)


def _assign_ranks(rows: list[Row], results: CaseResults) -> list[Row]:
    """Rank by speed-up. A row that is not shown to be slower than a rank's leader shares it."""
    ranks: dict[str, int] = {}
    order = sorted((row for row in rows if row.speedup), key=lambda row: -row.speedup_value)
    leader = None
    for position, row in enumerate(order, 1):
        if (
            leader is None
            or row.rounds == 1
            or compute_pairwise_speedup(results, row, leader)[1] == "slower"
        ):
            leader, rank = row, position
        ranks[row.label] = rank
    return [replace(row, rank=ranks.get(row.label)) for row in rows]


def build_rows(results: CaseResults) -> list[Row]:
    case, ok_labels = results.case, results.ok_labels
    rows: list[Row] = []
    for phase in case.phases:
        timed = {
            entry.label: _build_timed_row(results, entry, phase, list(samples.values()))
            for entry in case.entries
            if (samples := results.get_samples(entry.label, phase))
            and results.standings[entry.label].status in TIMED_STATUSES
        }
        baseline = timed.get(results.baseline or "")
        compared = [
            _compare_to_baseline(row, baseline, results) if baseline and label in ok_labels else row
            for label, row in timed.items()
        ]
        rows += _assign_ranks([_flag_hooks(row, compared) for row in compared], results)
    timed_labels = {row.label for row in rows}
    untimed = (entry for entry in case.entries if entry.label not in timed_labels)
    return rows + [Row(case, e, results.standings.get(e.label, NOT_REACHED)) for e in untimed]
