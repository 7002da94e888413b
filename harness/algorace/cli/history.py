"""`algorace bisect` and `algorace history`."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from algorace.cli.console import make_console, print_table, printable
from algorace.cli.json_output import describe_speedup
from algorace.cli.progress import show_lines
from algorace.errors import InputError
from algorace.formatting import format_ratio
from algorace.history.bisection import CHANGE_KINDS, Bisection, Outcome, Step
from algorace.history.racing import open_racer
from algorace.history.sampling import HistorySampler
from algorace.plugins.registry import load_view
from algorace.reporting.series import HISTORY_FILE, read_history
from algorace.storage.run_directory import replace_file
from algorace.suite.selection import Selection

BISECT_FILE = "bisect.json"


def format_bisection(bisection: Bisection, is_finished: bool) -> str:
    outcomes = {outcome.row: outcome for outcome in bisection.outcomes}

    def describe_step(step: Step) -> dict[str, Any]:
        commit, hashes = step.candidates[-1], [each.hash for each in step.candidates]
        is_exact = len(hashes) == 1
        return {
            **(
                {"commit": commit.hash, "subject": commit.subject}
                if is_exact
                else {"commits": hashes}
            ),
            "parent": step.parent.hash,
            "benchmark": step.row.name,
            "kind": step.kind,
            **describe_speedup(step.speedup),
            "explained": outcomes[step.row].compute_explained_fraction([step]),
            "message": step.message,
        }

    content = {
        "old": bisection.commits[0].hash,
        "new": bisection.commits[-1].hash,
        "finished": is_finished,
        "benchmarks": [
            {
                "benchmark": outcome.row.name,
                "verdict": outcome.verdict,
                **describe_speedup(outcome.speedup),
                "explained": outcome.compute_explained_fraction(outcome.steps),
                "message": outcome.message,
            }
            for outcome in bisection.outcomes
        ],
        "steps": [describe_step(step) for step in bisection.steps if len(step.candidates) == 1],
        "ranges": [describe_step(step) for step in bisection.steps if len(step.candidates) > 1],
    }
    return json.dumps(content, indent=1) + "\n"


def _format_outcome(outcome: Outcome, steps: list[Step]) -> Iterator[str]:
    detail = format_ratio(outcome.speedup) if outcome.speedup else outcome.message
    verdicts = {
        "equivalent": "the ends do not differ",
        "inconclusive": "the ends were not shown to differ (a larger --budget may show it)",
        "not run": "the ends cannot be compared",
    }
    yield f"{outcome.row.name}: {verdicts.get(outcome.verdict, outcome.verdict)}, {detail}"
    for step in steps:
        commit, count = step.candidates[-1], len(step.candidates)
        where = f"{commit.hash[:8]} {commit.subject}"
        if count > 1:
            where = (
                f"one of the {count} commits in {step.parent.hash[:8]}..{commit.hash[:8]}, "
                "of which only the last could be measured"
            )
        effect = format_ratio(step.speedup) if step.speedup else step.message
        yield f"  {step.kind}, {effect}: {where}"
        if step.speedup and step.message:
            yield f"    {step.message}."
    if outcome.verdict in CHANGE_KINDS and not steps:
        yield "  No single commit was confirmed. The change may be spread over many."
    elif steps and (fraction := outcome.compute_explained_fraction(steps)) is not None:
        yield f"  Explained by the above: {fraction:.0%} of the change."


def run_bisection(
    target: str, selection: Selection, out: Path, old: str, new: str, max_steps: int
) -> int:
    with (
        show_lines() as listener,
        open_racer(target, selection, out, BISECT_FILE, listener) as racer,
    ):
        commits = racer.list_commits(old, new)
        if len(commits) < 2:
            raise InputError(f"{old} and {new} are the same commit")

        def save_bisection(bisection: Bisection, is_finished: bool = False) -> None:
            replace_file(out / BISECT_FILE, format_bisection(bisection, is_finished))

        bisection = Bisection(racer, commits, max_steps, save_bisection)
        bisection.find_steps()
        save_bisection(bisection, is_finished=True)
    console = make_console()
    for outcome in sorted(bisection.outcomes, key=lambda outcome: bool(outcome.steps)):
        for line in _format_outcome(outcome, [s for s in bisection.steps if s.row == outcome.row]):
            console.print(printable(line), soft_wrap=True)
    if not bisection.steps:
        console.print("No commit is named.")
    console.print(printable(f"Wrote {out / BISECT_FILE}"), soft_wrap=True)
    return int(all(outcome.verdict == "not run" for outcome in bisection.outcomes))


def run_history(target: str, selection: Selection, out: Path, range_: str, samples: int) -> int:
    old, separator, new = range_.partition("..")
    if not (old and separator) or new.startswith("."):
        raise InputError(f"--range takes OLD..NEW, got {range_!r}")
    # An answer that changed on purpose long ago must not end a series.
    selection = replace(selection, allows_different_answers=True)
    with (
        show_lines() as listener,
        open_racer(target, selection, out, HISTORY_FILE, listener) as racer,
    ):
        history = read_history(out)
        HistorySampler(racer, history, racer.list_commits(old, new or "HEAD")).extend_history(
            samples
        )
        files = load_view("history")(history)
        for name, text in files.items():
            replace_file(out / name, text)
    console, regressions = make_console(), history.list_regressions()
    rows = (
        ([r.series.row.name, r.commit.hash[:8], format_ratio(r.speedup), r.commit.subject], "")
        for r in regressions
    )
    if regressions:
        print_table(console, ("benchmark", "commit", "speed-up (99%)", "subject"), rows)
    console.print(f"Regressions that are still present: {len(regressions)}.", style="bold")
    for name in files:
        console.print(printable(f"Wrote {out / name}"), soft_wrap=True)
    return int(not any(series.anchor for series in history.series if series.is_current))
