"""Matching the rows of two runs, and classifying the change in each."""

import math
import statistics
from collections import Counter
from dataclasses import dataclass
from typing import Literal, get_args

from algorace.analysis.drift import Timings, estimate_time_ratios
from algorace.analysis.results import CaseResults
from algorace.analysis.run import AnalyzedRun
from algorace.analysis.statistics import Estimate, decide_verdict
from algorace.errors import InputError
from algorace.formatting import format_duration, format_ratio
from algorace.records import BENIGN, Case, Entry

Kind = Literal["wrong", "missing", "slower", "faster", "fixed", "new", "unchanged", "inconclusive"]
KINDS: tuple[Kind, ...] = get_args(Kind)
COMPARISON_COLUMNS = ("change", "case", "backend", "phase", "old", "new", "new time over old", "")
"""The headers of the table of a `Comparison`'s changes."""


@dataclass(frozen=True)
class Change:
    """The change in one entry's status or time between two runs."""

    kind: Kind
    case: str
    backend: str
    phase: str = ""
    old_s: float | None = None
    new_s: float | None = None
    ratio: Estimate | None = None
    """The new time divided by the old, corrected for drift."""
    message: str = ""

    def format_cells(self) -> list[str]:
        """Return the cells in the order of `COMPARISON_COLUMNS`."""
        times = (
            format_duration(seconds) if seconds else "" for seconds in (self.old_s, self.new_s)
        )
        ratio = format_ratio(self.ratio) if self.ratio else ""
        return [self.kind, self.case, self.backend, self.phase, *times, ratio, self.message]


@dataclass(frozen=True)
class Comparison:
    """The result of `algorace compare`: the changes between two runs."""

    old: AnalyzedRun
    new: AnalyzedRun
    changes: list[Change]
    notes: list[str]
    fail_slower: float | None

    def fails_gate(self, change: Change) -> bool:
        if self.fail_slower is None:
            return False
        if ratio := change.ratio:
            return ratio.low > math.log1p(self.fail_slower)
        return change.kind in ("wrong", "missing")

    @property
    def exit_code(self) -> int:
        return int(any(map(self.fails_gate, self.changes)))

    @property
    def headline(self) -> str:
        counts = Counter(change.kind for change in self.changes)
        text = ", ".join(f"{counts[kind]} {kind}" for kind in KINDS if counts[kind]) + "."
        if self.fail_slower is None:
            return text
        outcome = "failed" if self.exit_code else "passed"
        return f"The gate at {100 * self.fail_slower:g}% slower {outcome}: {text}"

    @property
    def notable_changes(self) -> list[Change]:
        return [c for c in self.changes if c.kind not in ("unchanged", "inconclusive")]


RunEntry = tuple[CaseResults, Entry]


def _list_entries(run: AnalyzedRun) -> dict[tuple[str, str, str], RunEntry]:
    return {
        (results.case.benchmark, results.case.name, entry.label): (results, entry)
        for results in run.case_results
        for entry in results.case.entries
        if results.rounds
    }


def _find_changed_setting(old: RunEntry, new: RunEntry) -> str | None:
    """Describe the first setting that differs. A setting that only one run has is ignored."""

    def list_settings(case: Case, entry: Entry) -> dict[str, object]:
        data = {f"data.{key}": value for key, value in case.shown_data.items()}
        return {"algorithm": case.algorithm, **data, **entry.shown_params}

    before, after = (list_settings(results.case, entry) for results, entry in (old, new))
    key = next((key for key in before if after.get(key, before[key]) != before[key]), None)
    return key and f"{key} was {before[key]}, and is {after[key]}"


def _compare_statuses(old: RunEntry | None, new: RunEntry | None) -> list[Change] | None:
    """`None` for a backend that was `ok` on the same work in both runs."""
    results, entry = new or old  # type: ignore[misc]
    before, after = (side and side[0].standings[entry.label] for side in (old, new))
    was_ok, is_ok = (bool(standing and standing.status == "ok") for standing in (before, after))
    changed = _find_changed_setting(old, new) if old and new else None
    if was_ok and is_ok and not changed:
        return None
    kinds_and_messages: list[tuple[Kind, str]] = []
    cause = f"{after.status}: {after.message}" if after else ""
    if after and after.status not in BENIGN and (before is None or was_ok):
        kinds_and_messages.append(("wrong", cause))
    elif was_ok:
        kinds_and_messages.append(("missing", changed or cause))
    if is_ok:
        kinds_and_messages.append(
            ("fixed", f"was {before.status}") if before and not was_ok else ("new", "")
        )
    return [
        Change(kind, results.case.title, entry.label, message=text)
        for kind, text in kinds_and_messages
    ]


def _classify_ratio(ratio: Estimate, precision: float) -> Kind:
    speedup = Estimate(-ratio.center, ratio.half_width)
    verdict = decide_verdict(speedup, precision)
    if verdict in ("faster", "slower"):
        return verdict
    return "unchanged" if verdict == "equivalent" else "inconclusive"


def _have_different_inputs(before: CaseResults, after: CaseResults) -> bool:
    # The two formats digest the same inputs differently.
    is_same_format = (before.rounds[0].worker_set is None) == (after.rounds[0].worker_set is None)
    return is_same_format and before.case.input_digest != after.case.input_digest


def _get_log_control(run: AnalyzedRun) -> float:
    controls = {r.control_s for results in run.case_results for r in results.rounds}
    return math.log(statistics.median(controls))


def _compare_times(
    old: AnalyzedRun, new: AnalyzedRun, pairs: list[tuple[CaseResults, CaseResults, str]]
) -> list[Change]:
    same_packages = old.manifest.machine.packages == new.manifest.machine.packages
    keys, timings = [], []
    for before, after, label in pairs:
        code = before.get_code_digest(label)
        unchanged = same_packages and code is not None and code == after.get_code_digest(label)
        unchanged = unchanged and not _have_different_inputs(before, after)
        for phase in after.case.phases:
            rounds = [
                results.get_timings(phase).list_log_times(label) for results in (before, after)
            ]
            if all(rounds):
                keys.append((before, after, label, phase))
                timings.append(Timings(after.case.get_entry(label).process, unchanged, *rounds))
    ratios = estimate_time_ratios(timings, _get_log_control(new) - _get_log_control(old))
    changes = []
    for (before, after, label, phase), ratio in zip(keys, ratios, strict=True):
        case = after.case
        times = [results.get_timings(phase).get_seconds(label) for results in (before, after)]
        kind = _classify_ratio(ratio, case.measure.precision)
        changes.append(Change(kind, case.title, label, phase, times[0], times[1], ratio))
    return changes


def _list_notes(
    old: AnalyzedRun, new: AnalyzedRun, pairs: list[tuple[CaseResults, CaseResults, str]]
) -> list[str]:
    notes = []
    if {machine.id for machine in old.machines} != {machine.id for machine in new.machines}:
        before, after = ("; ".join(m.summary for m in run.machines) for run in (old, new))
        notes.append(
            "The machines differ, so a change in time may not be due to the code: "
            f"{before}, then {after}."
        )
    drift = math.expm1(_get_log_control(new) - _get_log_control(old))
    notes.append(
        f"The fixed workload took {drift:+.1%} in the new run, and the ratios are corrected for it."
    )
    old_versions, new_versions = (run.manifest.machine.packages for run in (old, new))
    if changed := [
        f"{name} {old_versions[name]} to {new_versions[name]}"
        for name in old_versions
        if new_versions.get(name, old_versions[name]) != old_versions[name]
    ]:
        notes.append(f"Packages changed: {', '.join(changed[:10])}.")
    if names := {a.case.benchmark for b, a, _ in pairs if _have_different_inputs(b, a)}:
        notes.append(f"The inputs differ, so the work may too, in: {', '.join(sorted(names))}.")
    notes += [
        f"The {name} run is unfinished."
        for name, run in (("old", old), ("new", new))
        if not run.finished
    ]
    return notes


def compare_runs(
    old: AnalyzedRun, new: AnalyzedRun, fail_slower: float | None = None
) -> Comparison:
    """Raises `InputError` if there is nothing to compare, so that a gate cannot pass by default."""
    before, after = _list_entries(old), _list_entries(new)
    if not before.keys() & after.keys():
        raise InputError(
            f"{old.folder} and {new.folder} have no measured case and backend in common"
        )
    changes, pairs = [], []
    for key in {**before, **after}:
        status_changes = _compare_statuses(before.get(key), after.get(key))
        if status_changes is None:
            pairs.append((before[key][0], after[key][0], key[2]))
        changes += status_changes or []
    changes += _compare_times(old, new, pairs)
    changes.sort(key=lambda c: (KINDS.index(c.kind), -abs(c.ratio.center) if c.ratio else 0))
    comparison = Comparison(old, new, changes, _list_notes(old, new, pairs), fail_slower)
    if not any(change.kind in ("wrong", "missing") for change in changes):
        if not pairs:
            raise InputError("nothing to compare: no backend is ok in both runs")
        if fail_slower is not None and not any(c.ratio and c.ratio.bounds for c in changes):
            raise InputError("nothing to compare: these runs have too few rounds to give intervals")
    return comparison
