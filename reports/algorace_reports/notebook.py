"""A run as a notebook shows it: the answer, the main charts and the table."""

from algorace import Run, hookimpl
from algorace.reporting import (
    SUMMARY_COLUMNS,
    Reporter,
    format_row,
    list_benchmarks,
    list_findings,
    summarize_failures,
)
from algorace_reports.charts.canvas import apply_style
from algorace_reports.charts.palette import Palette
from algorace_reports.charts.selection import select_charts
from algorace_reports.page import render_page

CHART_COUNT = 2


def render(run: Run) -> dict[str, str]:
    benchmarks = list_benchmarks(run)
    with apply_style():
        selections = select_charts(
            benchmarks, Palette(run.manifest.cases), max(CHART_COUNT, len(benchmarks))
        )
    sections = [
        (each.name, list_findings(each), selection.charts, list(map(format_row, each.rows)))
        for each, selection in zip(benchmarks, selections, strict=True)
    ]
    page = render_page(
        "notebook.html",
        sections=sections,
        failure_summaries=summarize_failures(run),
        columns=SUMMARY_COLUMNS,
    )
    return {"text/html": page}


@hookimpl
def algorace_reporter() -> Reporter:
    return render
