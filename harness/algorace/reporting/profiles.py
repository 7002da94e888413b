"""A run's profiles, arranged for reports."""

from collections.abc import Iterator
from dataclasses import dataclass

from algorace.analysis.profiles import FunctionChange, compare_profiles, explain_difference
from algorace.analysis.rows import Row
from algorace.digests import file_stem
from algorace.records import Profile
from algorace.reporting.run import Run


@dataclass(frozen=True)
class RowProfile:
    """A row with its profile."""

    row: Row
    profile: Profile
    changes: list[FunctionChange]
    """Each function's change from the baseline, for a variant that is faster or slower."""

    @property
    def explanation(self) -> str:
        return explain_difference(self.changes) if self.changes else ""

    @property
    def file_stem(self) -> str:
        return file_stem(f"{self.row.case.title} {self.row.phase} {self.row.label}")


def list_profiles(run: Run) -> Iterator[RowProfile]:
    """Yield the profile of each row that has one."""
    rows = {(row.case.key, row.phase, row.label): row for row in run.rows if row.rank}
    baselines = {key[:2]: (key, row) for key, row in rows.items() if row.verdict == "baseline"}
    profiles = {(p.case, p.phase, p.label): p for p in run.profiles}
    for row in run.rows:
        if not (profile := profiles.get((row.case.key, str(row.phase), row.label))):
            continue
        changes = []
        is_variant = row.case.compares_variants or row.entry.backend.environment
        if is_variant and row.verdict in ("faster", "slower") and profile.stacks:
            (case_key, _, label), baseline = baselines[row.case.key, row.phase]
            old = profiles.get((case_key, str(row.phase), label))
            if old and old.stacks:
                changes = compare_profiles(old, baseline.seconds, profile, row.seconds)
        yield RowProfile(row, profile, changes)
