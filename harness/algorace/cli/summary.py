"""The closing table."""

import itertools
from collections.abc import Iterator, Sequence

from rich.console import Console

from algorace.analysis.amortization import describe_amortization
from algorace.analysis.changes import CHANGE_COLUMNS
from algorace.analysis.rows import Row
from algorace.cli.console import make_console, print_table, printable, status_style
from algorace.cli.json_output import print_run
from algorace.grouping import group_by
from algorace.reporting import OVERVIEW_COLUMNS, list_benchmarks, list_overview_rows, list_profiles
from algorace.reporting.cells import format_summary_cells
from algorace.reporting.run import Run
from algorace.reporting.writing import ReportWriter

MAX_ROWS = 60
"""A larger run ends with a line for each benchmark and phase, and with at most this many."""
MAX_ROWS_BESIDE_CHANGES = 20
CHANGE_STYLES = {"wrong": "red", "broken": "red", "slower": "yellow", "faster": "green"}


def _format_lines(rows: Sequence[Row], *, repeat: bool) -> Iterator[tuple[list[str], str]]:
    for _, group in itertools.groupby(rows, key=lambda row: (row.case.key, row.phase)):
        for position, row in enumerate(sorted(group, key=lambda row: row.rank or len(rows) + 1)):
            case, phase, *rest = format_summary_cells(row).values()
            heading = [case or "-", phase or "-"] if repeat or not position else ["", ""]
            style = "bold green" if row.rank == 1 else status_style(row.standing.status)
            yield [*heading, *rest], style


def _print_benchmarks(run: Run, console: Console) -> None:
    for benchmark, group in itertools.groupby(run.rows, key=lambda row: row.case.benchmark):
        console.print(f"\n{printable(benchmark)}", style="bold")
        rows = list(group)
        for note in dict.fromkeys(note for row in rows for note in row.case.notes):
            console.print(printable(note), style="dim", soft_wrap=True)
        lines = _format_lines(rows, repeat=not console.is_terminal)
        print_table(console, list(format_summary_cells(rows[0])), lines, numeric=["time"])
        for case_rows in group_by(rows, lambda row: row.case.key).values():
            case = case_rows[0].case
            if any(e.algorithm for e in case.entries) and (
                text := describe_amortization(case_rows)
            ):
                console.print(printable(f"{case.title}: {text}."), soft_wrap=True)


def _print_omitted_count(row_count: int, console: Console) -> None:
    if row_count > 0:
        console.print(f"{row_count:,} more rows are in the report.", style="dim")


def _print_overview(run: Run, console: Console) -> None:
    for note in dict.fromkeys(note for case in run.manifest.cases for note in case.notes):
        console.print(printable(note), style="dim", soft_wrap=True)
    rows = list(list_overview_rows(list_benchmarks(run)))
    lines = ((row.format_cells(), "yellow" if row.remedy else "") for row in rows[:MAX_ROWS])
    print_table(console, OVERVIEW_COLUMNS, lines, numeric=["time"])
    _print_omitted_count(len(rows) - MAX_ROWS, console)


def _print_changes(run: Run, console: Console) -> None:
    if run.notable_changes:
        rows = (
            (
                change.format_cells(),
                "red" if change.fails_gate else CHANGE_STYLES.get(change.kind, ""),
            )
            for change in run.notable_changes[:MAX_ROWS]
        )
        console.print()
        print_table(console, CHANGE_COLUMNS, rows, numeric=["baseline", "this"])
        _print_omitted_count(len(run.notable_changes) - MAX_ROWS, console)
    console.print(run.summarize_changes(), style="bold", soft_wrap=True)


def print_summary(run: Run) -> None:
    console = make_console()
    if len(run.rows) <= (MAX_ROWS_BESIDE_CHANGES if run.changes else MAX_ROWS):
        _print_benchmarks(run, console)
    elif not run.changes:
        _print_overview(run, console)
    console.print()
    for same in run.failure_groups:
        row, others = same[0], len({each.case.key for each in same}) - 1
        status, where = (
            row.standing.status,
            row.case.title + (f" and {others} more" if others else ""),
        )
        style = status_style(status, ok="dim")
        console.print(printable(f"{status} in {where}: {row.message}"), style=style)
    remarks = ((row.case.benchmark, row.message) for row in run.rows if row.has_remark)
    for benchmark, message in dict.fromkeys(remarks):
        console.print(printable(f"note in {benchmark}: {message}"), style="yellow")
    for case in run.cases_without_result:
        console.print(printable(f"no backend is ok in {case.title}"), style="red")
    for gate in run.gates:
        style = "red" if gate.fails_run else "green" if gate.outcome == "met" else "dim"
        console.print(printable(f"gate {gate.outcome} in {gate.where}: {gate.text}"), style=style)
    if run.changes:
        _print_changes(run, console)
    elif len(run.rows) <= MAX_ROWS:
        for remedy in {row.remedy for row in list_overview_rows(list_benchmarks(run))} - {""}:
            console.print(f"To decide the closest rivals, {remedy}.", style="dim")
    for each in list_profiles(run):
        if each.explanation:
            line = f"{each.row.case.title}, {each.row.label}: {each.explanation}."
            console.print(printable(line), soft_wrap=True)
    if not run.finished:
        console.print("This run is unfinished. Run the same command with --out to resume it.")


def print_and_report(run: Run, writer: ReportWriter, as_json: bool = False) -> None:
    """Print the verdicts first, since drawing the charts takes seconds."""
    try:
        (print_run if as_json else print_summary)(run)
    finally:
        # A closed pipe must not cost the user the report.
        writer.write_reports(run)
    path = (run.folder / "report.html").absolute()
    make_console(stderr=as_json).print(printable(f"Report: {path}"), soft_wrap=True)
