"""`algorace check`: agreement only."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from algorace.cli.console import make_console, printable, status_style
from algorace.cli.json_output import describe_standing, print_json
from algorace.digests import digest_json, file_stem
from algorace.process.launcher import Launcher
from algorace.records import Standing
from algorace.reporting.run import Run, open_run
from algorace.runner.conformance import (
    ConformanceTarget,
    check_targets,
    list_installed_targets,
    list_suite_targets,
)
from algorace.runner.processes import RunProcesses
from algorace.runner.progress import ProgressListener
from algorace.runner.session import measure_suite
from algorace.storage.run_directory import RunDirectory, replace_file
from algorace.suite.loading import load_suite, select
from algorace.suite.selection import Selection
from algorace.validation.protocol import ConformanceResult


def _print_standing(console: Console, standing: Standing, target: str, outcome: str) -> None:
    line = f"{standing.status:<11} {target}: {outcome}"
    console.print(printable(line), style=status_style(standing.status, "green"), soft_wrap=True)


def _check_cases(name: str, backends: Sequence[str], launcher: Launcher, console: Console) -> Run:
    """Call each entry once on the suite's data."""
    whole = load_suite(name)
    references = {case.reference for case in whole.cases if case.reference and backends}
    suite = select(whole, Selection(backends=(*backends, *references)))
    once = (replace(c, gates=(), measure=replace(c.measure, rounds=1)) for c in suite.cases)
    with (
        tempfile.TemporaryDirectory(dir=launcher.scratch_directory) as out,
        RunDirectory(out, suite.name) as directory,
    ):
        measure_suite(
            replace(suite, cases=tuple(once)),
            directory,
            RunProcesses(launcher),
            ProgressListener(),
            "",
        )
        run = open_run(out)
    for results in run.case_results:
        for label, standing in results.standings.items():
            agreement = [standing.agreement] if standing.status == "ok" else []
            outcome = "; ".join(filter(None, [*agreement, standing.message]))
            _print_standing(console, standing, f"{label} on {results.case.title}", outcome)
    return run


def _report_result(
    console: Console, target: ConformanceTarget, outcome: ConformanceResult, directory: Path
) -> bool:
    standing, task = outcome.standing, target.task
    title = f"{target.label} on {task.problem} {task.algorithm}"
    _print_standing(
        console, standing, title, standing.message or f"{outcome.passed_count} generated inputs"
    )
    if standing.status == "unavailable":
        return not target.required
    if standing.status != "ok" and outcome.script:
        stem = f"reproduce_{file_stem(target.label)}_{task.algorithm}".replace(".", "_")
        # Named by content, so that it never replaces a script that someone has edited.
        path = directory / f"{stem}_{digest_json(outcome.script)[:6]}.py"
        if not path.exists():
            replace_file(path, outcome.script)
        console.print(printable(f"{'':<11} reproduce with: python {path}"), soft_wrap=True)
    return standing.status in ("ok", "skipped")


def check_backends(
    suite: str | None, backends: Sequence[str], examples: int, out: Path, as_json: bool
) -> int:
    """Returns the exit code."""
    console, verdicts, failures, exit_code = make_console(stderr=as_json), [], [], 0
    with Launcher() as launcher:
        if suite is None:
            targets = list(list_installed_targets(backends, launcher))
        else:
            run = _check_cases(suite, backends, launcher, console)
            targets, exit_code = list_suite_targets(run.manifest.cases), run.exit_code
            rows = {(row.case.key, row.label): row for row in run.rows}.values()
            verdicts, failures = (
                [
                    describe_standing(r.case.benchmark, r.case.name, r.label, r.standing)
                    for r in each
                ]
                for each in (rows, run.failures)
            )
        for target, outcome in check_targets(targets, launcher, examples):
            title = f"{target.task.problem} {target.task.algorithm}"
            verdicts.append(
                describe_standing(title, "generated inputs", target.label, outcome.standing)
            )
            if not _report_result(console, target, outcome, out):
                failures.append(verdicts[-1])
                exit_code = 1
    if as_json:
        print_json("check", exit_code, verdicts, (), failures)
    return exit_code
