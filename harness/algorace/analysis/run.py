"""A run's stored rounds, and the rows, gate results and exit code computed from them."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from algorace.analysis.changes import KINDS, EntryChange, get_declared_baseline, list_entry_changes
from algorace.analysis.gates import GateResult, check_gates
from algorace.analysis.results import CaseResults
from algorace.analysis.rows import Row, build_rows, compute_pairwise_speedup
from algorace.analysis.statistics import Estimate, Verdict
from algorace.grouping import group_by
from algorace.records import Case, Machine, Manifest


@dataclass(frozen=True, repr=False)
class AnalyzedRun:
    folder: Path
    """The run directory, which holds the reports."""
    manifest: Manifest
    """The content of `run.json`: the run's name, command, machine and cases."""
    case_results: tuple[CaseResults, ...]
    """The stored rounds of each case."""

    @cached_property
    def rows(self) -> list[Row]:
        """A `Row` for each case, entry and phase. An entry without timings has one row per case."""
        return [row for results in self.case_results for row in build_rows(results)]

    def compare_all_pairs(self) -> Iterator[tuple[Row, Row, Estimate, Verdict]]:
        """Compare every ordered pair of ranked rows within each case and phase.

        Returns:
            Tuples of a row, another row, the first's speed-up over the second, and the verdict.
        """
        results = {results.case.key: results for results in self.case_results}
        ranked_rows = (row for row in self.rows if row.rank)
        for (key, _), rows in group_by(ranked_rows, lambda r: (r.case.key, r.phase)).items():
            for row, other in itertools.permutations(rows, 2):
                yield row, other, *compute_pairwise_speedup(results[key], row, other)

    @property
    def machines(self) -> list[Machine]:
        """The machines on which the cases were measured."""
        remote = {r.machine.id: r.machine for r in self.case_results if r.machine}
        return list(remote.values()) or [self.manifest.machine]

    @property
    def failures(self) -> list[Row]:
        """One row for each case and entry whose status makes `exit_code` 1."""
        # Under `--fail-slower`, a benchmark that the baseline cannot run is new, not a failure.
        exempt = {
            (change.case.key, get_declared_baseline(change.case))
            for change in self.changes
            if change.kind == "new" and change.case.slowdown_gate
        }
        rows = {
            (row.case.key, row.label): row
            for row in self.rows
            if row.standing.status not in ("ok", "skipped")
            and (row.standing.status != "unavailable" or row.entry.required)
            and (row.case.key, row.label) not in exempt
        }
        return list(rows.values())

    @property
    def failure_groups(self) -> list[list[Row]]:
        """The rows that are not `ok`, grouped by label, status and message, ignoring numbers."""

        def get_cause(row: Row) -> object:
            message = re.sub(r"-?\d[\d.e+-]*", "", row.standing.message)
            return row.label, row.standing.status, message

        rows = (row for row in self.rows if row.standing.status != "ok")
        return list(group_by(rows, get_cause).values())

    @cached_property
    def changes(self) -> list[EntryChange]:
        """Each entry's change from its baseline, most important first.

        It covers only the cases that compare revisions or environments, or have `fail_slower`.
        """
        compared = (
            r for r in self.case_results if r.case.compares_variants or r.case.slowdown_gate
        )
        changes = (change for results in compared for change in list_entry_changes(results))
        return sorted(
            changes,
            key=lambda c: (
                not c.fails_gate,
                KINDS.index(c.kind),
                -abs(c.speedup.center) if c.speedup else 0,
            ),
        )

    @property
    def notable_changes(self) -> list[EntryChange]:
        """The `changes` to report. An undecided one counts if its estimate exceeds `precision`."""
        return [
            change
            for change in self.changes
            if change.kind not in ("unchanged", "not slower")
            if change.kind != "undecided"
            or abs(change.speedup.center if change.speedup else 0) > change.case.measure.precision
        ]

    def summarize_changes(self) -> str:
        """Return a sentence that counts the `changes` of each kind."""
        counts = Counter(change.kind for change in self.changes)
        text = ", ".join(f"{counts[kind]} {kind}" for kind in KINDS if counts[kind]) + "."
        if gate := self.manifest.cases[0].slowdown_gate:
            failed_count = sum(change.fails_gate for change in self.changes)
            undecided_count = sum(change.is_gate_open for change in self.changes)
            text += (
                f" Rows that fail --fail-slower {100 * gate.max_slowdown:g}%: {failed_count}."
                f" Rows that stayed undecided: {undecided_count}."
            )
            text += " A larger --budget decides more." if undecided_count else ""
        return text

    @cached_property
    def gates(self) -> list[GateResult]:
        """The outcome of each `expect` gate: "met", "missed", "undecided" or "not checked"."""
        return list(check_gates(self.case_results, self.rows))

    @property
    def finished(self) -> bool:
        """Whether every case has all of its rounds. It is false for an interrupted run."""
        return all(results.is_finished for results in self.case_results)

    @property
    def cases_without_result(self) -> list[Case]:
        """The measured cases that have no `ok` entry.

        A case that every entry skipped is left out if it is from a pytest or asv suite, or compares
        revisions or environments.
        """
        return [
            results.case
            for results in self.case_results
            if results.rounds and not results.ok_labels
            if not (results.case.is_from_existing_suite or results.case.compares_variants)
            or any(standing.status != "skipped" for standing in results.standings.values())
        ]

    @property
    def exit_code(self) -> int:
        """The exit code of `algorace run`.

        It is 1 if the run is unfinished, fails a gate, or has `failures` or `cases_without_result`.
        Otherwise it is 0.
        """
        ok_results = [results for results in self.case_results if results.ok_labels]
        has_results = self.finished and bool(ok_results) and not self.cases_without_result
        has_failed = bool(self.failures) or any(gate.fails_run for gate in self.gates)
        if self.manifest.cases[0].slowdown_gate:
            has_results = has_results and any(
                c.kind not in ("new", "not run") for c in self.changes
            )
            has_failed = has_failed or any(change.fails_gate for change in self.changes)
        return int(has_failed or not has_results)
