"""`summary.md`, sized for a pull-request comment."""

import re
from collections.abc import Iterable, Iterator

from algorace import Run, hookimpl
from algorace.reporting import (
    CHANGE_COLUMNS,
    ENVIRONMENT_COLUMNS,
    OVERVIEW_COLUMNS,
    SUMMARY_COLUMNS,
    Reporter,
    format_row,
    list_benchmarks,
    list_environments,
    list_overview_rows,
    list_profiles,
    summarize_failures,
)

MAX_CHARACTERS = 60_000
_MARKUP = re.compile(r"[\\`*\[\]|~#$!]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.")


def escape(text: str) -> str:
    """Text that Markdown shows as it is, with no link, mention, formula or HTML in it."""
    plain = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MARKUP.sub(r"\\\g<0>", plain).replace("@", "@&zwj;")


def format_table_lines(header: Iterable[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    names = list(header)
    yield f"| {' | '.join(names)} |"
    yield "|" + "---|" * len(names)
    for row in rows:
        yield f"| {' | '.join(map(escape, row))} |"


def join_within_limit(lines: Iterable[str], truncation_note: str) -> str:
    """Join lines until a comment is full, and then say where the rest is."""
    included_lines, size = [], 0
    for line in lines:
        size += len(line.encode()) + 1
        if size > MAX_CHARACTERS:
            included_lines.append(f"\nThe rest is in {truncation_note}.")
            break
        included_lines.append(line)
    return "\n".join(included_lines) + "\n"


def _format_lines(run: Run) -> Iterator[str]:
    benchmarks = list_benchmarks(run)
    yield f"## {escape(run.manifest.name)}\n"
    if run.changes:
        yield f"**{escape(run.summarize_changes())}**\n"
    if run.notable_changes:
        yield from format_table_lines(
            CHANGE_COLUMNS, (each.format_cells() for each in run.notable_changes)
        )
        yield ""
    if environments := list_environments(run):
        yield from format_table_lines(ENVIRONMENT_COLUMNS, environments)
        yield ""
    for machine in run.machines:
        yield f"{escape(machine.cpu)}, {machine.cores} cores, {machine.python}.\n"
    if not run.finished:
        yield "**This run stopped early.**\n"
    for failure in summarize_failures(run):
        status = f"**{failure.status}**" if failure.fails_run else failure.status
        yield f"- {status} in {escape(failure.where)}: {escape(failure.message)}"
    for each in list_profiles(run):
        if each.explanation:
            yield "- " + escape(f"{each.row.case.title}, {each.row.label}: {each.explanation}.")
    if not run.changes and (overview := list(list_overview_rows(benchmarks))):
        yield ""
        yield from format_table_lines(OVERVIEW_COLUMNS, (row.format_cells() for row in overview))
    yield "\n<details><summary>All results</summary>\n"
    cells = ((row.case.benchmark, format_row(row)) for row in run.rows)
    rows = ([name, *(row[column].text for column in SUMMARY_COLUMNS)] for name, row in cells)
    yield from format_table_lines(["benchmark", *SUMMARY_COLUMNS], rows)


def render(run: Run) -> dict[str, str]:
    text = join_within_limit(_format_lines(run), "report.html")
    return {"summary.md": text + "\n</details>\n" * ("<details>" in text)}


@hookimpl
def algorace_reporter() -> Reporter:
    return render
