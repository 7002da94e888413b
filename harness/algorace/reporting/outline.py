"""A run's rows, grouped by benchmark, then phase, then case."""

from dataclasses import dataclass
from functools import cached_property

from algorace.analysis.results import CaseResults
from algorace.analysis.rows import Row
from algorace.grouping import group_by
from algorace.records import Case
from algorace.reporting.run import Run


def _format_settings(case: Case, *excluded_keys: str) -> str:
    """Format the settings of `case`, except `excluded_keys`, for comparison with other cases."""
    settings = {f"data.{key}": value for key, value in case.shown_data.items()} | case.shown_params
    return repr([item for item in settings.items() if item[0] not in excluded_keys])


@dataclass(frozen=True)
class PhaseResults:
    """One phase of one case."""

    results: CaseResults
    phase: str
    rows: list[Row]
    """The rows that are `ok`."""

    @property
    def case(self) -> Case:
        return self.results.case

    @cached_property
    def ranked(self) -> list[Row]:
        """The rows that have a speed-up, fastest first."""
        return sorted((row for row in self.rows if row.rank), key=lambda row: -row.speedup_value)

    @property
    def baseline(self) -> Row | None:
        return next((row for row in self.rows if row.verdict == "baseline"), None)


@dataclass(frozen=True)
class Benchmark:
    """The cases and rows of one benchmark."""

    name: str
    case_results: list[CaseResults]
    rows: list[Row]

    @property
    def case(self) -> Case:
        return self.case_results[0].case

    @cached_property
    def results_by_phase(self) -> dict[str, list[PhaseResults]]:
        """By phase, in the suite's order. Cases with no `ok` row are left out."""
        ok = (row for row in self.rows if row.standing.status == "ok")
        rows = group_by(ok, lambda row: (row.case.key, row.phase))
        by_phase = {
            phase: [
                PhaseResults(results, phase, rows[results.case.key, phase])
                for results in self.case_results
                if (results.case.key, phase) in rows
            ]
            for phase in self.case.phases
        }
        return {phase: results for phase, results in by_phase.items() if results}

    def get_main_results(self, phase: str) -> PhaseResults:
        """Return the main case: the largest input, preferring cases that rank several entries."""
        return max(
            self.results_by_phase[phase],
            key=lambda results: (
                len(results.ranked) > 1,
                results.case.size or 0,
                results.case.input_bytes,
            ),
        )

    def list_size_sweep(self, phase: str) -> list[PhaseResults]:
        """Return the main case and those that differ from it only in size, smallest first."""
        case = self.get_main_results(phase).case
        sweep = self._list_similar(phase, f"data.{case.size_key}")
        return sorted((r for r in sweep if r.case.size), key=lambda r: r.case.size or 0)

    def list_thread_sweep(self, phase: str) -> list[PhaseResults]:
        """Return the main case and those that differ from it only in `threads`, fewest first."""
        return sorted(
            self._list_similar(phase, "threads"), key=lambda results: results.case.measure.threads
        )

    def _list_similar(self, phase: str, varying_key: str) -> list[PhaseResults]:
        shared_settings = _format_settings(self.get_main_results(phase).case, varying_key)
        return [
            results
            for results in self.results_by_phase[phase]
            if _format_settings(results.case, varying_key) == shared_settings
        ]


def list_benchmarks(run: Run) -> list[Benchmark]:
    """Group the rows of `run` by benchmark, in the suite's order."""
    rows = group_by(run.rows, lambda row: row.case.benchmark)
    case_results = group_by(run.case_results, lambda results: results.case.benchmark)
    return [Benchmark(name, group, rows[name]) for name, group in case_results.items()]
