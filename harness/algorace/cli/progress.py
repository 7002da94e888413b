"""Showing a run as it goes, on standard error."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column

from algorace.analysis.results import CaseResults
from algorace.cli.console import make_console, printable
from algorace.runner.planning import MIN_ROUNDS
from algorace.runner.progress import ProgressListener

LINE_INTERVAL_SECONDS = 2.0
REFRESH_INTERVAL_SECONDS = 0.2


class _LineListener(ProgressListener):
    """Plain lines, for a pipe."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._last_line = 0.0
        self._done = 0
        self._total = 0
        self.run_directory: Path | None = None

    def _print_line(self, text: str) -> None:
        self._console.print(printable(text), soft_wrap=True)
        self._last_line = time.monotonic()

    def on_status(self, text: str) -> None:
        if time.monotonic() > self._last_line + LINE_INTERVAL_SECONDS:
            self._print_line(text)

    def on_warning(self, text: str) -> None:
        self._print_line(text)

    def on_run_start(self, run_directory: Path, case_results: Sequence[CaseResults]) -> None:
        self.run_directory, self._total = run_directory, len(case_results)
        self._done = sum(results.is_finished for results in case_results)
        resumed = f", {self._done} already finished" if self._done else ""
        self._print_line(
            f"racing {self._total} case{'s' * (self._total != 1)}{resumed}, into {run_directory}"
        )

    def on_round_start(self, results: CaseResults) -> None:
        self.on_status(f"round {len(results.rounds) + 1}: {results.case.title}")

    def on_round_end(self, results: CaseResults) -> None:
        if results.is_finished:
            self._done = min(self._done + 1, self._total)
            self._print_finished(results)

    def _print_finished(self, results: CaseResults) -> None:
        count = len(results.rounds)
        rounds = f"{count} round{'s' * (count != 1)}"
        self._print_line(f"[{self._done}/{self._total}] {results.case.title}: {rounds}")


class _BarListener(_LineListener):
    """A live bar. It is drawn only between rounds, since a refresh thread would disturb them."""

    def __init__(self, console: Console) -> None:
        super().__init__(console)
        text = Column(ratio=1, no_wrap=True, overflow="crop")
        self.bar = Progress(
            BarColumn(20),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False, table_column=text),
            console=console,
            auto_refresh=False,
            transient=True,
            expand=True,
        )
        self._task = self.bar.add_task("starting", total=None)
        self._last_refresh = 0.0
        self._rounds: dict[str, tuple[int, int]] = {}

    def on_status(self, text: str) -> None:
        self.bar.update(self._task, description=printable(text), refresh=True)
        self._last_refresh = time.monotonic()

    def on_round_start(self, results: CaseResults) -> None:
        # A round can take less time than drawing the bar does.
        if not results.rounds or time.monotonic() > self._last_refresh + REFRESH_INTERVAL_SECONDS:
            super().on_round_start(results)

    def on_run_start(self, run_directory: Path, case_results: Sequence[CaseResults]) -> None:
        super().on_run_start(run_directory, case_results)
        for results in case_results:
            self._count_rounds(results)
        self._update_bar()

    def on_round_end(self, results: CaseResults) -> None:
        self._count_rounds(results)
        self._update_bar()

    def _count_rounds(self, results: CaseResults) -> None:
        done = len(results.rounds)
        min_rounds = results.case.measure.rounds or MIN_ROUNDS
        self._rounds[results.case.key] = (
            done,
            max(min_rounds, done + 1) if not results.is_finished else done,
        )

    def _update_bar(self) -> None:
        done, expected = map(sum, zip(*self._rounds.values(), strict=True))
        self.bar.update(self._task, completed=done, total=expected)


@contextlib.contextmanager
def show_progress() -> Iterator[ProgressListener]:
    console = make_console(stderr=True)
    listener = _BarListener(console) if console.is_terminal else _LineListener(console)
    try:
        with listener.bar if isinstance(listener, _BarListener) else contextlib.nullcontext():
            yield listener
    except KeyboardInterrupt:
        if listener.run_directory:
            hint = f"Finished rounds are kept. Resume with --out {listener.run_directory}"
            console.print(hint, soft_wrap=True)
        raise


@contextlib.contextmanager
def show_lines() -> Iterator[ProgressListener]:
    """For a command that makes many runs."""
    console = make_console(stderr=True)
    try:
        yield _LineListener(console)
    except KeyboardInterrupt:
        console.print("Finished races are kept. Run the same command to resume.")
        raise
