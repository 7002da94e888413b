"""`history.csv` and `history.html`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from algorace import hookimpl
from algorace.reporting import History, Reporter, Series, format_ratio, format_significant
from algorace_reports.charts.canvas import RenderedChart, apply_style
from algorace_reports.charts.history import draw_series
from algorace_reports.csv_files import format_csv
from algorace_reports.page import render_page

CSV_COLUMNS = [
    *("benchmark", "series", "commit", "date", "subject", "status", "message", "anchor"),
    *("speedup", "speedup_low", "speedup_high", "step", "step_speedup"),
]
REGRESSION_COLUMNS = ("benchmark", "commit", "speed-up there (99%)", "since then", "subject")
STEP_COLUMNS = ("", "commit", "speed-up (99%)", "subject")


@dataclass(frozen=True)
class Section:
    title: str
    rendered: RenderedChart | None
    steps: list[list[str]]
    failure: str


def _number_series(history: History) -> Iterator[tuple[Series, int]]:
    """A benchmark's first series is number 1."""
    counts: Counter[str] = Counter()
    for series in history.series:
        counts[series.row.name] += 1
        yield series, counts[series.row.name]


def _list_csv_rows(history: History) -> Iterator[tuple[Any, ...]]:
    for series, number in _number_series(history):
        for commit in history.commits:
            if point := series.points.get(commit.hash):
                speedup, step = point.speedup, series.steps.get(commit.hash)
                yield (
                    *(series.row.name, number, commit.hash, commit.date, commit.subject),
                    *(point.status, point.message, series.anchor and series.anchor.hash),
                    *((speedup.value, speedup.low, speedup.high) if speedup else [None] * 3),
                    *((step.verdict, step.speedup.value) if step and step.speedup else [None] * 2),
                )


def _describe_commits(history: History, parent: str, index: int) -> str:
    """A range, if the commits after `parent` could not be measured."""
    name = history.commits[index].hash[:8]
    return name if history.commits[index - 1].hash == parent else f"{parent[:8]}..{name}"


def _make_section(history: History, series: Series, number: int) -> Section:
    steps = [
        (index, commit, step, step.speedup)
        for index, commit in enumerate(history.commits)
        if (step := series.steps.get(commit.hash)) and step.speedup
    ]
    rows = [
        [
            str(position),
            _describe_commits(history, step.parent, index),
            format_ratio(speedup),
            commit.subject,
        ]
        for position, (index, commit, step, speedup) in enumerate(steps, 1)
    ]
    failures = [point.message for point in series.points.values() if point.status != "ok"]
    suffix = "" if series.is_current else f" (series {number}, before its code changed)"
    return Section(
        series.row.name + suffix,
        draw_series(history, series, [index for index, *_ in steps])
        if history.list_measured(series)
        else None,
        rows,
        f"Commits that could not be measured: {len(failures)}. One says: {failures[0]}"
        if failures
        else "",
    )


def render(history: History) -> dict[str, str]:
    regressions = [
        [
            each.series.row.name,
            _describe_commits(
                history,
                each.series.steps[each.commit.hash].parent,
                history.commits.index(each.commit),
            ),
            format_ratio(each.speedup),
            f"{format_significant(each.remaining_speedup)}x",
            each.commit.subject,
        ]
        for each in history.list_regressions()
    ]
    with apply_style():
        sections = [_make_section(history, *each) for each in _number_series(history)]
    page = render_page(
        "history.html",
        title=history.name,
        commits=history.commits,
        regressions=(REGRESSION_COLUMNS, regressions),
        step_columns=STEP_COLUMNS,
        sections=sections,
    )
    table = pd.DataFrame(_list_csv_rows(history), columns=CSV_COLUMNS)
    return {"history.csv": format_csv(table), "history.html": page}


@hookimpl
def algorace_reporter() -> Reporter:
    return render
