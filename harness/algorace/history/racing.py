"""Racing a few commits at a time. Each race is an ordinary run, so an interrupt loses none."""

import contextlib
import fcntl
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from algorace.analysis.results import CaseResults
from algorace.analysis.statistics import Estimate
from algorace.digests import digest_json
from algorace.environments.git import find_repository, list_commits
from algorace.errors import InputError
from algorace.process.host_lock import acquire_host_lock
from algorace.process.launcher import Launcher
from algorace.records import Case, Commit, RowKey, Standing
from algorace.reporting.profiles import list_profiles
from algorace.reporting.run import open_run
from algorace.runner.processes import RunProcesses
from algorace.runner.progress import ProgressListener
from algorace.runner.session import find_cases, measure_suite
from algorace.storage.run_directory import PARTIAL, RunDirectory, replace_file
from algorace.suite.loading import Suite, load_suite, select
from algorace.suite.selection import NoBenchmarkError, Selection

CONFIRMATION_BUDGET_RATIO = 3
ABSENT = Standing("skipped", "does not have the benchmark")


def list_rows(case: Case) -> list[RowKey]:
    return [
        RowKey(case.title, phase, f"{case.title}, {phase}" if len(case.phases) > 1 else case.title)
        for phase in case.phases
    ]


@dataclass(frozen=True)
class Race:
    results_by_title: dict[str, CaseResults]
    explanations: dict[tuple[str, str | None], str] = field(default_factory=dict, kw_only=True)
    """By title and phase, what the profiles of a race of two commits say."""

    def get_standing(self, row: RowKey, commit: Commit) -> Standing:
        results = self.results_by_title.get(row.title)
        return results.standings[commit.hash] if results else ABSENT

    def has_built(self, commit: Commit) -> bool:
        cases = (results.case for results in self.results_by_title.values())
        return any(case.get_entry(commit.hash).backend.python for case in cases)

    def estimate_speedup(self, row: RowKey, old: Commit, new: Commit) -> Estimate | None:
        """`None` unless both are `ok`."""
        if any(self.get_standing(row, commit).status != "ok" for commit in (old, new)):
            return None
        timings = self.results_by_title[row.title].get_timings(row.phase)
        return timings.estimate_speedup(new.hash, old.hash)


class _WarningListener(ProgressListener):
    """Passes each warning on once, since every race would repeat the suite's."""

    def __init__(self, listener: ProgressListener) -> None:
        self._listener, self._seen = listener, set[str]()

    def on_warning(self, text: str) -> None:
        if text not in self._seen:
            self._seen.add(text)
            self._listener.on_warning(text)


class CommitRacer:
    def __init__(
        self,
        suite: Suite,
        selection: Selection,
        directory: Path,
        launcher: Launcher,
        listener: ProgressListener,
    ) -> None:
        self._shared_processes = RunProcesses(launcher, keeps_templates=True)
        self._suite, self._selection, self.directory = suite, selection, directory
        self.listener, self._race_listener = listener, _WarningListener(listener)
        self.name = suite.name

    def list_commits(self, old: str, new: str) -> list[Commit]:
        return list_commits(find_repository(self._suite.project_directory), old, new)

    def _select(self, commits: Sequence[Commit], **options: object) -> Suite:
        revisions = list(dict.fromkeys(commit.hash for commit in commits))
        return select(self._suite, replace(self._selection, revisions=revisions, **options))  # type: ignore[arg-type]

    def find_cases(self, commits: Sequence[Commit]) -> list[Case]:
        """The timed cases that any of `commits` has. Nothing is measured."""
        with Launcher() as launcher:
            cases = find_cases(self._select(commits), RunProcesses(launcher), self._race_listener)
        return [case for case in cases if case.phases]

    @contextlib.contextmanager
    def _open_processes(self, is_confirmation: bool) -> Iterator[RunProcesses]:
        """A confirmation gets new ones, since the search has favored any bias of the others."""
        if is_confirmation:
            with Launcher() as launcher:
                yield RunProcesses(launcher)
            return
        launcher = self._shared_processes.launcher
        launcher.logs.clear()
        # Each race locks its own cached environments, and a long history has many.
        with launcher.resources:
            yield self._shared_processes

    def race_commits(
        self,
        commits: Sequence[Commit],
        titles: Collection[str] | None = None,
        precision: float | None = None,
        is_confirmation: bool = False,
        profile: bool = False,
    ) -> Race:
        """The first commit is the reference. A confirmation shares no rounds with another race."""
        precision = precision or self._selection.precision
        key = digest_json(
            [[c.hash for c in commits], titles and sorted(titles), precision, is_confirmation]
        )
        path = self.directory / "races" / f"{commits[0].hash[:8]}-{commits[-1].hash[:8]}-{key[:8]}"
        budget = self._selection.budget
        if is_confirmation:
            # An inconclusive confirmation would waste the whole search.
            budget = CONFIRMATION_BUDGET_RATIO * (budget or self._suite.cases[0].measure.budget)
        suite = self._select(
            commits, titles=titles, precision=precision, budget=budget, profile=profile
        )
        with (
            RunDirectory(path, suite.name) as run_directory,
            self._open_processes(is_confirmation) as processes,
        ):
            try:
                measure_suite(suite, run_directory, processes, self._race_listener, "")
            except NoBenchmarkError:
                if titles is None:
                    raise
                return Race({})
        run = open_run(path)
        return Race(
            {results.case.title: results for results in run.case_results},
            explanations={
                (p.row.case.title, p.row.phase): p.explanation
                for p in list_profiles(run)
                if p.changes
            },
        )


@contextlib.contextmanager
def open_racer(
    target: str, selection: Selection, directory: Path, state_file: str, listener: ProgressListener
) -> Iterator[CommitRacer]:
    """Lock the machine, and a directory that is new, empty or holds `state_file`."""
    suite = load_suite(target)
    directory.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, descriptor := os.open(directory, os.O_RDONLY))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another command is using {directory}") from None
        if not (directory / state_file).exists():
            if any(not path.name.startswith(PARTIAL) for path in directory.iterdir()):
                raise InputError(f"{directory} is not empty, and has no {state_file}; name another")
            replace_file(directory / state_file, "{}")
        stack.enter_context(acquire_host_lock(listener.on_warning))
        yield CommitRacer(suite, selection, directory, stack.enter_context(Launcher()), listener)
