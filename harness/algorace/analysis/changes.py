"""How each entry differs from its case's baseline, and whether that fails `--fail-slower`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from algorace.analysis.results import CaseResults
from algorace.analysis.statistics import Estimate, decide_verdict
from algorace.formatting import format_bytes, format_duration, format_ratio
from algorace.records import VALUE_METRIC, Case

FALSE_ALARM_PROBABILITY = 0.02
"""The limit for a whole suite in which every benchmark is slower by exactly the threshold."""

Kind = Literal[
    "wrong",
    "broken",
    "slower",
    "faster",
    "changed",
    "new",
    "undecided",
    "not slower",
    "unchanged",
    "not run",
]
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True)
class EntryChange:
    case: Case
    label: str
    kind: Kind
    phase: str | None = None
    speedup: Estimate | None = None
    old: str = ""
    new: str = ""
    message: str = ""
    fails_gate: bool = False
    is_gate_open: bool = False
    """Whether the interval contains the threshold of `--fail-slower`."""

    @property
    def title(self) -> str:
        return (
            f"{self.case.title}, {self.phase}"
            if len(self.case.phases) > 1 and self.phase
            else self.case.title
        )

    def format_cells(self) -> list[str]:
        """In the order of `CHANGE_COLUMNS`."""
        detail = format_ratio(self.speedup) if self.speedup else self.message
        kind = f"{self.kind} (fails)" if self.fails_gate else self.kind
        return [kind, self.title, self.label, self.old, self.new, detail]


CHANGE_COLUMNS = ("change", "benchmark", "entry", "baseline", "this", "speed-up (99%) or cause")
"""The headers of the table of `Run.changes`."""


def get_declared_baseline(case: Case) -> str:
    """Unlike `CaseResults.baseline`, it is never replaced."""
    return case.baseline or case.entries[0].label


def _compare_times(results: CaseResults, label: str, phase: str) -> EntryChange:
    case, timings = results.case, results.get_timings(phase)
    baseline = get_declared_baseline(case)
    speedup = timings.estimate_speedup(label, baseline)
    kinds: dict[str, Kind] = {"faster": "faster", "slower": "slower", "equivalent": "unchanged"}
    kind = kinds.get(decide_verdict(speedup, case.measure.precision), "undecided")
    fails_gate = is_gate_open = False
    if gate := case.slowdown_gate:
        threshold = -math.log1p(gate.max_slowdown)
        # Bonferroni's correction: divide the suite's error rate among its rows.
        fails_gate = (
            speedup.compute_upper_bound(FALSE_ALARM_PROBABILITY / gate.row_count) < threshold
        )
        is_gate_open = not fails_gate and speedup.low < threshold
        if fails_gate:
            kind = "slower"
        elif kind == "undecided" and not is_gate_open:
            kind = "not slower"
    old, new = (format_duration(timings.get_seconds(name)) for name in (baseline, label))
    return EntryChange(case, label, kind, phase, speedup, old, new, "", fails_gate, is_gate_open)


def format_value(value: float | None, unit: str | None) -> str:
    if value is None:
        return ""
    return (
        format_bytes(int(value)) if unit == "bytes" else f"{value:g} {unit}".removesuffix(" unit")
    )


def _compare_values(results: CaseResults, label: str) -> EntryChange:
    case = results.case
    old, new = (
        results.standings[name].metrics[VALUE_METRIC] or 0.0
        for name in (get_declared_baseline(case), label)
    )
    kind: Kind = (
        "unchanged" if math.isclose(old, new, rel_tol=case.measure.precision) else "changed"
    )
    return EntryChange(
        case, label, kind, old=format_value(old, case.unit), new=format_value(new, case.unit)
    )


def list_entry_changes(results: CaseResults) -> Iterator[EntryChange]:
    case, baseline = results.case, get_declared_baseline(results.case)
    if baseline not in results.standings:
        return
    old = results.standings[baseline]
    for entry in case.entries:
        label, new = entry.label, results.standings[entry.label]
        if label == baseline:
            continue
        is_gated = case.slowdown_gate is not None
        if new.status == "ok" and old.status != "ok":
            yield EntryChange(case, label, "new", message=f"{baseline}: {old.message}")
        elif new.status != "ok" and old.status != "ok":
            yield EntryChange(case, label, "not run", message=new.message)
        elif new.status != "ok":
            kind: Kind = "wrong" if new.status in ("disagrees", "suspect") else "broken"
            fails_gate = is_gated and (entry.required or new.status != "unavailable")
            yield EntryChange(case, label, kind, message=new.message, fails_gate=fails_gate)
        elif case.unit:
            yield _compare_values(results, label)
        else:
            yield from (_compare_times(results, label, phase) for phase in case.phases)
