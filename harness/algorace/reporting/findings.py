"""The conclusions and failures of a run, as sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

from algorace.analysis.amortization import describe_amortization
from algorace.analysis.rows import Row, compute_pairwise_speedup
from algorace.analysis.statistics import Estimate
from algorace.formatting import format_duration, format_significant
from algorace.grouping import group_by
from algorace.reporting.outline import Benchmark, PhaseResults
from algorace.reporting.run import Run
from algorace.reporting.trends import TradeOff, find_crossover, list_trade_offs


@dataclass(frozen=True)
class Finding:
    """One sentence of a benchmark's conclusions, and the phase and case that it is about."""

    scope: str
    text: str


@dataclass(frozen=True)
class FailureSummary:
    """One cause of failure, with the cases that it affected."""

    status: str
    message: str
    detail: str
    where: str
    fails_run: bool


def _join_names(names: Sequence[str]) -> str:
    shown = [*names[:3], f"{len(names) - 3} more"] if len(names) > 4 else list(names)
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def _describe_lead(ratio: Estimate, rival_label: str) -> str:
    bounds = " to ".join(map(format_significant, ratio.bounds or ()))
    return f"is {format_significant(ratio.value)}x faster than {rival_label} ({bounds})"


def _describe_ranking(phase_results: PhaseResults) -> str:
    winner, *others = phase_results.ranked
    if not others:
        alone = "is the only one ranked" if len(phase_results.case.entries) > 1 else "ran alone"
        return f"{winner.label} {alone}, in {format_duration(winner.seconds)}"
    comparisons = {
        row.label: compute_pairwise_speedup(phase_results.results, winner, row) for row in others
    }
    if winner.rounds == 1:
        runner_up = f"{others[0].label} took {format_duration(others[0].seconds)}"
        first = f"{winner.label} took {format_duration(winner.seconds)}"
        return f"in a single round, {first} and {runner_up}"
    by_verdict = group_by(comparisons, lambda label: comparisons[label][1])
    slower_labels = by_verdict.pop("faster", [])
    baseline = phase_results.results.baseline
    named = dict.fromkeys(
        [label for label in slower_labels if label == baseline] + slower_labels[:1]
    )
    clauses = [_describe_lead(comparisons[label][0], label) for label in named]
    clauses[1:] = [clause.removeprefix("is ") for clause in clauses[1:]]
    if tied := by_verdict.pop("equivalent", []):
        clauses.append(f"ties with {_join_names(tied)}")
    if inconclusive := [label for labels in by_verdict.values() for label in labels]:
        clauses.append(f"has no clear lead over {_join_names(inconclusive)}")
    return f"{winner.label} {_join_names(clauses)}"


def _describe_phase(benchmark: Benchmark, phase: str) -> Finding:
    phase_results = benchmark.get_main_results(phase)
    winner = phase_results.ranked[0]
    parts = [_describe_ranking(phase_results)]
    if crossover := find_crossover(benchmark.list_size_sweep(phase), winner.label):
        parts.append(f"{crossover[0]} wins below {phase_results.case.size_key}={crossover[1]:,.0f}")
    if (calls := winner.break_even_calls or 0) > 1:
        parts.append(f"{winner.label} repays its start-up after {calls:,} calls")
    if unranked := [row.label for row in phase_results.rows if not row.rank]:
        parts.append(f"lower quality leaves {_join_names(unranked)} unranked")
    return Finding(
        ", ".join(filter(None, (phase, phase_results.case.name))), "; ".join(parts) + "."
    )


def _describe_level(trade_off: TradeOff, level: float) -> Finding:
    def format_name(row: Row) -> str:
        return f"{row.label} at {row.case.name}" if has_several_cases else row.label

    has_several_cases = len({row.case.key for row in trade_off.rows}) > 1
    scope = f"{trade_off.phase} at {trade_off.quality.metric} {level:g}"
    rows = trade_off.list_fastest(level)
    if not rows:
        return Finding(scope, "no backend reaches it.")
    fastest = rows[0]
    slower = [row for row in rows[1:] if _is_shown_slower(row, fastest, trade_off)]
    tied_names = [format_name(row) for row in rows[1:] if row not in slower]
    predicate = "reaches it" if tied_names else "is fastest,"
    parts = [f"{format_name(fastest)} {predicate} in {format_duration(fastest.seconds)}"]
    parts += [f"it has no clear lead over {_join_names(tied_names)}"] if tied_names else []
    parts += [
        f"{format_name(row)} takes {format_significant(row.seconds / fastest.seconds)}x as long"
        for row in slower[:3]
    ]
    return Finding(scope, "; ".join(parts) + ".")


def _is_shown_slower(row: Row, other: Row, trade_off: TradeOff) -> bool:
    if row.case is other.case:
        results = trade_off.results_by_key[row.case.key]
        return compute_pairwise_speedup(results, row, other)[1] == "slower"
    # Two cases share no rounds, so only the intervals of their times compare.
    return bool(row.time and other.time and row.time.low > other.time.high)


def list_findings(benchmark: Benchmark) -> list[Finding]:
    """Return the conclusions of `benchmark`: one for each phase or quality level."""
    if values := [row for row in benchmark.rows if row.case.unit and row.standing.status == "ok"]:
        texts = (f"{row.label} {row.case.name}".strip() + f": {row.outcome}" for row in values)
        return [Finding("value", "; ".join(texts) + ".")]
    if not benchmark.results_by_phase:
        return [Finding("no result", "no backend returned a correct result within the timeout.")]
    trade_off = next(iter(list_trade_offs(benchmark)), None)
    findings = []
    for phase in benchmark.results_by_phase:
        if trade_off and trade_off.phase == phase and trade_off.quality.levels:
            findings += [_describe_level(trade_off, level) for level in trade_off.quality.levels]
        else:
            findings.append(_describe_phase(benchmark, phase))
    case = benchmark.get_main_results(phase).case
    if any(entry.algorithm for entry in case.entries) or benchmark.case.phases[0] == "build":
        text = describe_amortization([row for row in benchmark.rows if row.case is case])
        findings += [Finding(case.name or "in total", f"{text}.")] if text else []
    return findings


def summarize_failures(run: Run) -> list[FailureSummary]:
    """Summarize the rows that are not `ok` and the unmet gates, those that fail the run first."""
    failing = {(row.case.key, row.label) for row in run.failures}
    failure_summaries = []
    for rows in run.failure_groups:
        status, message = rows[0].standing.status, rows[0].message
        where = _join_names(list(dict.fromkeys(row.case.title for row in rows)))
        fails_run = any((row.case.key, row.label) in failing for row in rows)
        failure_summaries.append(
            FailureSummary(status, message, rows[0].standing.detail, where, fails_run)
        )
    failure_summaries += [
        FailureSummary(f"gate {gate.outcome}", gate.text, "", gate.where, gate.fails_run)
        for gate in run.gates
        if gate.outcome != "met"
    ]
    return sorted(failure_summaries, key=lambda failure: not failure.fails_run)
