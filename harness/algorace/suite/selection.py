"""The command's options: which cases and entries to race, and in which variants."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from algorace.errors import InputError, format_unknown_name
from algorace.records import Case, SlowdownGate
from algorace.suite.variants import Variant, make_variants
from algorace_worker.redaction import redact_text


class NoBenchmarkError(InputError):
    """The selection matches no case, as happens for a revision that does not build."""


@dataclass(frozen=True)
class Selection:
    keywords: Sequence[str] = ()
    backends: Sequence[str] = ()
    revisions: Sequence[str] = ()
    pythons: Sequence[str] = ()
    requirements: Sequence[str] = ()
    env: Sequence[str] = ()
    fail_slower: float | None = None
    budget: float | None = None
    precision: float | None = None
    profile: bool = False
    titles: Collection[str] | None = None
    """Keeps only the cases of exactly these titles."""
    allows_different_answers: bool = False

    @cached_property
    def variants(self) -> list[Variant]:
        return make_variants(self.revisions, self.pythons, self.requirements, self.env)

    @property
    def measure(self) -> dict[str, Any]:
        """The settings that override the suite's."""
        settings = {"budget": self.budget, "precision": self.precision}
        return {key: value for key, value in settings.items() if value is not None}

    def format_options(self) -> list[str]:
        """Return the options as command-line arguments, with secrets redacted."""
        options = {
            "-k": self.keywords,
            "--backend": self.backends,
            "--revision": self.revisions,
            "--python": self.pythons,
            "--requirements": list(map(redact_text, self.requirements)),
            "--env": list(map(redact_text, self.env)),
            "--fail-slower": [] if self.fail_slower is None else [f"{100 * self.fail_slower:g}%"],
            **{f"--{key}": [f"{value:g}"] for key, value in self.measure.items()},
        }
        arguments = [word for name, values in options.items() for v in values for word in (name, v)]
        return [*arguments, "--profile"] if self.profile else arguments


def select_cases(cases: Sequence[Case], selection: Selection) -> list[Case]:
    """Keep the cases whose title contains any keyword, and the entries of the named backends."""
    keywords, backends = selection.keywords or [""], set(selection.backends)
    selected = [case for case in cases if any(k.lower() in case.title.lower() for k in keywords)]
    if not selected:
        patterns = " or ".join(map(repr, keywords))
        titles = dict.fromkeys(case.benchmark for case in cases)
        raise NoBenchmarkError(f"no case matches {patterns}. Benchmarks: {', '.join(titles)}")
    if backends:
        entries = [entry for case in selected for entry in case.entries]
        names = {name for e in entries for name in (e.label, e.process, e.backend.name)}
        for name in sorted(backends - names):
            raise InputError(f"in this suite, {format_unknown_name('backend', name, names)}")
        selected = [_select_entries(case, backends) for case in selected]
    return [case for case in selected if case.entries]


def _select_entries(case: Case, names: set[str]) -> Case:
    entries = (e for e in case.entries if names & {e.label, e.process, e.backend.name})
    return replace(case, entries=tuple(replace(entry, required=True) for entry in entries))


def finalize_cases(cases: Sequence[Case], selection: Selection) -> list[Case]:
    """Apply the options that depend on the final list of cases."""
    if selection.titles is not None:
        cases = [case for case in cases if case.title in selection.titles]
        if not cases:
            raise NoBenchmarkError("these revisions have none of the benchmarks")
    if selection.allows_different_answers:
        cases = [replace(case, allows_different_answers=True) for case in cases]
    if (max_slowdown := selection.fail_slower) is None:
        return list(cases)
    if all(len(case.entries) == 1 for case in cases):
        raise InputError("--fail-slower needs a baseline and another entry, such as two --revision")
    row_count = sum((len(case.entries) - 1) * len(case.phases) for case in cases)
    return [replace(case, slowdown_gate=SlowdownGate(max_slowdown, row_count)) for case in cases]
