"""The overview table: a row for each benchmark and phase."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from algorace.analysis.rows import Row, compute_pairwise_speedup
from algorace.analysis.statistics import Estimate
from algorace.formatting import format_duration, format_ratio
from algorace.records import AGREEMENTS_WEAKEST_FIRST
from algorace.reporting.outline import Benchmark, PhaseResults

OVERVIEW_COLUMNS = (
    *("benchmark", "phase", "case", "winner", "time"),
    *("lead over the runner-up (99%)", "lead over the baseline", "agreement"),
)
"""The headers of the overview table."""


@dataclass(frozen=True)
class OverviewRow:
    """The fastest entry in the main case of one benchmark's phase, and its lead."""

    benchmark: Benchmark
    phase_results: PhaseResults
    fastest: Row
    runner_up: Row | None
    lead: Estimate | None
    verdict: str | None
    """The verdict of `fastest` against `runner_up`."""

    @property
    def winner(self) -> str:
        """The fastest entry's label, or two labels if neither is shown to be faster."""
        if self.runner_up is None or self.verdict == "faster":
            return self.fastest.label
        if self.verdict == "equivalent":
            return f"tie: {self.fastest.label}, {self.runner_up.label}"
        return f"undecided: {self.fastest.label} or {self.runner_up.label}"

    @property
    def remedy(self) -> str:
        if self.verdict != "inconclusive":
            return ""
        has_fixed_rounds = self.phase_results.case.measure.rounds
        return "raise measure.rounds" if has_fixed_rounds else "raise --budget or --precision"

    @property
    def agreement(self) -> str:
        """The weakest agreement among the case's entries that produced an output."""
        standings = self.phase_results.results.standings.values()
        agreements = (s.agreement for s in standings if s.status in ("ok", "disagrees"))
        return min(agreements, key=AGREEMENTS_WEAKEST_FIRST.index)

    def format_cells(self) -> list[str]:
        """Return the cells in the order of `OVERVIEW_COLUMNS`."""
        results, fastest = self.phase_results, self.fastest
        lead = ""
        if self.runner_up and self.lead:
            lead = f"{format_ratio(self.lead)} over {self.runner_up.label}"
        over_baseline = "is the baseline"
        if results.baseline and fastest is not results.baseline and fastest.speedup:
            over_baseline = f"{format_ratio(fastest.speedup)} over {results.baseline.label}"
        return [
            *(self.benchmark.name, results.phase, results.case.name, self.winner),
            format_duration(fastest.seconds),
            "; ".join(filter(None, (lead, self.remedy))),
            over_baseline,
            self.agreement,
        ]


def list_overview_rows(benchmarks: Sequence[Benchmark]) -> Iterator[OverviewRow]:
    """Yield a row for each phase of each of `benchmarks`."""
    for benchmark in benchmarks:
        for results in map(benchmark.get_main_results, benchmark.results_by_phase):
            fastest, *others = results.ranked
            if not others:
                yield OverviewRow(benchmark, results, fastest, None, None, None)
                continue
            lead, verdict = compute_pairwise_speedup(results.results, fastest, others[0])
            yield OverviewRow(benchmark, results, fastest, others[0], lead, verdict)
