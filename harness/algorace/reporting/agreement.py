"""A summary of each entry's agreement with the reference."""

from collections import Counter
from dataclasses import dataclass

from algorace.grouping import group_by
from algorace.reporting.outline import Benchmark


@dataclass(frozen=True)
class AgreementSummary:
    """One entry's agreement over all the cases of a benchmark, as text for a table."""

    backend: str
    against: str
    outcome: str
    deviation: str
    reason: str
    failed: bool


def summarize_agreement(benchmark: Benchmark) -> list[AgreementSummary]:
    """Return a summary for each entry of `benchmark` that produced an output."""
    checked = [
        (label, results.rounds[-1].reference, standing)
        for results in benchmark.case_results
        for label, standing in results.standings.items()
        if standing.status in ("ok", "suspect", "disagrees")
    ]
    agreement_summaries = []
    for label, group in group_by(checked, lambda item: item[0]).items():
        references = dict.fromkeys(
            "is the reference" if r == label else r or "the checks" for _, r, _ in group
        )
        counts = Counter(standing.agreement for *_, standing in group)
        outcome = [f"{name} in {n}" if len(counts) > 1 else name for name, n in counts.items()]
        deviation = max((standing.deviation or 0.0 for *_, standing in group), default=0.0)
        reasons = (s.message for *_, s in group if s.message and s.status != "suspect")
        agreement_summaries.append(
            AgreementSummary(
                label,
                ", ".join(references),
                ", ".join(outcome),
                f"{deviation:.1e}" if deviation else "",
                next(reasons, ""),
                "failed" in counts,
            )
        )
    return agreement_summaries
