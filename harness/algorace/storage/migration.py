"""Reading a format 1 run as a current one. Its files are never changed."""

import math
from collections.abc import Sequence
from dataclasses import replace

from algorace.analysis.results import CaseResults
from algorace.analysis.statistics import estimate_mean
from algorace.analysis.timings import FORMAT_1_TRIM_FRACTION
from algorace.records import Case, Round

_MIN_ROUNDS = 5


def migrate_case(case: Case) -> Case:
    """Format 1 named inputs by their digest, and let any absent backend excuse a gate."""
    required = {name for e in case.entries if e.required for name in (e.label, e.process)}
    gates = tuple(
        replace(gate, optional=tuple(sorted({*gate.backend, *gate.over} - required)))
        for gate in case.gates
    )
    return replace(case, input_digest=case.inputs, gates=gates)


def migrate_rounds(case: Case, rounds: list[Round]) -> list[Round]:
    """Format 1 did not mark a case's final round, so apply the rule by which it stopped."""
    if rounds and _had_finished(CaseResults(case, rounds)):
        return [*rounds[:-1], replace(rounds[-1], final=True)]
    return rounds


def _had_finished(results: CaseResults) -> bool:
    measure, baseline = results.case.measure, results.baseline
    had_budget = measure.rounds is None and sum(r.seconds for r in results.rounds) < measure.budget

    def was_settled(log_ratios: Sequence[float]) -> bool:
        if len(log_ratios) < (measure.rounds or _MIN_ROUNDS):
            return False
        ratio = estimate_mean(log_ratios, FORMAT_1_TRIM_FRACTION)
        limit = max(math.log1p(measure.precision / 2), min(0.15 * abs(ratio.center), 0.15))
        return not had_budget or ratio.half_width < limit

    if baseline is None:
        return True
    rivals = [label for label in results.ok_labels if label != baseline]
    for timings in map(results.get_timings, results.case.phases):
        log_times = timings.list_log_times(baseline)
        series = [timings.list_log_speedups(label, baseline) for label in rivals]
        if not all(map(was_settled, series or [[t - log_times[0] for t in log_times]])):
            return False
    return True
