"""Checking results against what a benchmark says it expects."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from algorace.analysis.results import CaseResults
from algorace.analysis.rows import Row, compute_pairwise_speedup
from algorace.analysis.statistics import Estimate
from algorace.formatting import format_ratio
from algorace.grouping import group_by
from algorace.records import BENIGN, NOT_RUN, Gate

Outcome = Literal["met", "missed", "undecided", "not checked"]


@dataclass(frozen=True)
class GateResult:
    where: str
    outcome: Outcome
    text: str
    compared_rows: tuple[Row, ...] = ()
    """For an undecided gate, the two rows whose ratio needs more rounds."""

    @property
    def fails_run(self) -> bool:
        return self.outcome in ("missed", "undecided")


_Decision = tuple[Outcome, str] | tuple[Outcome, str, tuple[Row, ...]]


def _select_rows(rows: Sequence[Row], names: Sequence[str]) -> list[Row]:
    return [row for row in rows if row.entry.is_named(names)]


def _check_presence(gate: Gate, names: Sequence[str], rows: Sequence[Row]) -> _Decision | None:
    """`None` if every required backend ran, and at least one of `names` is installed."""
    for name in names:
        named_rows = _select_rows(rows, [name])
        if name not in gate.optional and all(r.standing.status in NOT_RUN for r in named_rows):
            cause = (
                named_rows[0].standing.message
                if named_rows
                else ("it lacks the algorithm, or --backend left it out")
            )
            return "missed", f"{name} is not optional, and did not run: {cause}"
    if all(row.standing.status == "unavailable" for row in _select_rows(rows, names)):
        return "not checked", f"{' or '.join(names)} did not run"
    return None


def _find_fastest(rows: Sequence[Row], phase: str, level: float | None) -> Row | None:
    def qualifies(row: Row) -> bool:
        quality = row.case.quality
        reaches_level = level is None or bool(quality and quality.reaches(row.quality, level))
        return reaches_level and row.standing.status == "ok" and row.phase == phase

    return min(filter(qualifies, rows), key=lambda row: row.seconds, default=None)


def _estimate_speedup(row: Row, rival: Row, results: Mapping[str, CaseResults]) -> Estimate:
    if row.case is rival.case:
        return compute_pairwise_speedup(results[row.case.key], row, rival)[0]
    # Two cases share no rounds, so the errors of their times add.
    assert row.time and rival.time
    return Estimate(
        rival.time.center - row.time.center,
        math.hypot(row.time.half_width, rival.time.half_width),
        rival.time.low - row.time.high,
        rival.time.high - row.time.low,
    )


def _check_speedup(
    gate: Gate, rows: Sequence[Row], phase: str, results: Mapping[str, CaseResults]
) -> _Decision:
    absences = [_check_presence(gate, names, rows) for names in (gate.backend, gate.over)]
    if absence := min(filter(None, absences), default=None):
        return absence
    gated_rows, rival_rows = _select_rows(rows, gate.backend), _select_rows(rows, gate.over)
    for failed in rival_rows:
        if (status := failed.standing.status) not in BENIGN:
            return "missed", f"{failed.label} has the status {status}, so its time is unknown"
    row = _find_fastest(gated_rows, phase, gate.at_quality)
    rival = _find_fastest(rival_rows, phase, gate.at_quality)
    if row is None:
        return "missed", f"{' or '.join(gate.backend)} has no result that qualifies"
    if rival is None:
        if _find_fastest(rival_rows, phase, None):
            return "met", f"{row.label} reaches that quality, and {' or '.join(gate.over)} does not"
        return "missed", f"{' or '.join(gate.over)} has no result to compare with"
    quality = row.case.quality
    if gate.at_quality is None and quality and quality.clearly_lower(row.quality, rival.quality):
        return "missed", f"{row.label} has a clearly worse {quality.metric} than {rival.label}"
    assert gate.speedup is not None
    ratio, threshold = _estimate_speedup(row, rival, results), math.log(gate.speedup)
    text = (
        f"{row.label} is {format_ratio(ratio)} as fast as {rival.label}; {gate.speedup:g}x expected"
    )
    if ratio.low >= threshold:
        return "met", text
    if ratio.high < threshold:
        return "missed", text
    remedy = "raise measure.budget"
    if row.case.measure.rounds:
        remedy = "raise measure.rounds, or remove it so that measure.budget applies"
    return "undecided", f"{text}. The rounds do not settle that; {remedy}", (row, rival)


def _check_metric(gate: Gate, row: Row) -> _Decision:
    value = row.standing.metrics.get(gate.metric or "")
    if row.standing.status != "ok" or value is None:
        known = ", ".join(row.standing.metrics) or "none"
        return "missed", f"{row.label} has no correct answer with {gate.metric} (metrics: {known})"
    limits = {"at least": gate.at_least, "at most": gate.at_most}
    expected = " and ".join(f"{word} {x:g}" for word, x in limits.items() if x is not None)
    low, high = (value if limit is None else limit for limit in limits.values())
    text = f"{row.label} has {gate.metric} {value:.6g}; {expected} expected"
    return "met" if low <= value <= high else "missed", text


def _check_gate(
    gate: Gate, rows: Sequence[Row], results: Mapping[str, CaseResults]
) -> Iterator[GateResult]:
    case = rows[0].case
    names = [row.case.name.split(",") for row in rows]
    common_name = ",".join(part for part in names[0] if all(part in name for name in names))
    title = f"{case.benchmark} {common_name}".strip()
    if gate.metric:
        for name in gate.backend:
            if absence := _check_presence(gate, [name], rows):
                yield GateResult(title, *absence)
                continue
            for row in {row.label: row for row in _select_rows(rows, [name])}.values():
                yield GateResult(title, *_check_metric(gate, row))
        return
    level = (
        f" at {case.quality.metric} {gate.at_quality:g}" if case.quality and gate.at_quality else ""
    )
    for phase in [gate.phase] if gate.phase else case.phases:
        yield GateResult(f"{title}, {phase}{level}", *_check_speedup(gate, rows, phase, results))


def check_gates(case_results: Sequence[CaseResults], rows: Sequence[Row]) -> Iterator[GateResult]:
    results = {each.case.key: each for each in case_results}
    for benchmark_rows in group_by(rows, lambda row: row.case.benchmark).values():
        rows_by_case = group_by(benchmark_rows, lambda row: row.case.key)
        # A level of quality is met somewhere along a sweep, so it spans the cases of one input.
        rows_by_input = group_by(benchmark_rows, lambda r: (r.case.inputs, r.case.measure.threads))
        for gate in benchmark_rows[0].case.gates:
            for group in (rows_by_case if gate.at_quality is None else rows_by_input).values():
                yield from _check_gate(gate, group, results)
