"""`report.html`: one file that works offline."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from algorace import Run, hookimpl
from algorace.reporting import (
    CHANGE_COLUMNS,
    ENVIRONMENT_COLUMNS,
    OVERVIEW_COLUMNS,
    AgreementSummary,
    Benchmark,
    Cell,
    Finding,
    Reporter,
    format_extra_cells,
    format_metric,
    format_row,
    group_by,
    list_benchmarks,
    list_environments,
    list_findings,
    list_overview_rows,
    list_profiles,
    list_warnings,
    summarize_agreement,
    summarize_failures,
)
from algorace_reports.charts.canvas import apply_style
from algorace_reports.charts.palette import Palette
from algorace_reports.charts.parallel import draw_charts
from algorace_reports.charts.selection import ChartSelection, plan_suite_charts, select_charts
from algorace_reports.page import render_page
from algorace_reports.page_parts import make_overview_line, make_profile_section

MAX_PROFILES = 300
MAX_OPEN_PROFILES = 6
CORE_PACKAGES = ("algorace", "numpy", "scipy", "numba", "cython", "pyperf")


@dataclass(frozen=True)
class Section:
    benchmark: Benchmark
    findings: list[Finding]
    selection: ChartSelection
    agreement_summaries: list[AgreementSummary]
    settings: str
    notes: list[str]
    rows: Sequence[tuple[str, dict[str, Cell]]]
    """Each with the style of its line."""


def _make_section(benchmark: Benchmark, selection: ChartSelection) -> Section:
    cases = [results.case for results in benchmark.case_results]
    shared = [
        f"{key}={value}"
        for part in ("shown_data", "shown_params")
        for key, value in getattr(cases[0], part).items()
        if all(getattr(case, part).get(key) == value for case in cases)
    ]
    metrics = dict.fromkeys(name for row in benchmark.rows for name in row.standing.metrics)
    rows = [
        (
            "best" if row.rank == 1 else row.standing.status,
            format_row(row)
            | format_extra_cells(row)
            | {name.replace("_", " "): format_metric(row, name) for name in metrics},
        )
        for row in benchmark.rows
    ]
    notes = list(dict.fromkeys(note for case in cases for note in case.notes))
    settings = ", ".join(dict.fromkeys(shared))
    agreement_summaries = summarize_agreement(benchmark)
    return Section(
        benchmark, list_findings(benchmark), selection, agreement_summaries, settings, notes, rows
    )


def render(run: Run) -> dict[str, str]:
    manifest, benchmarks = run.manifest, list_benchmarks(run)
    palette = Palette(manifest.cases)
    with apply_style():
        plans = [p for spec in manifest.charts for p in plan_suite_charts(spec, run.table, palette)]
        suite_charts = draw_charts(plans)
        selections = select_charts(benchmarks, palette)
    numbers = {benchmark.name: number for number, benchmark in enumerate(benchmarks, 1)}
    overview = [
        make_overview_line(r, numbers[r.benchmark.name]) for r in list_overview_rows(benchmarks)
    ]
    row_profiles = list(itertools.islice(list_profiles(run), MAX_PROFILES))
    profiles = {
        name: [
            make_profile_section(each, is_open=len(row_profiles) <= MAX_OPEN_PROFILES)
            for each in group
        ]
        for name, group in group_by(row_profiles, lambda each: each.row.case.benchmark).items()
    }
    packages = sorted(manifest.machine.packages.items(), key=lambda item: item[0].lower())
    page = render_page(
        "report.html",
        title=manifest.name,
        manifest=manifest,
        machines=run.machines,
        core_packages=[item for item in packages if item[0].lower() in CORE_PACKAGES],
        packages=packages,
        failure_summaries=summarize_failures(run),
        gates_met=[gate for gate in run.gates if gate.outcome == "met"],
        overview=(
            OVERVIEW_COLUMNS,
            overview,
            list(dict.fromkeys(row.label for row in run.rows if row.rank)),
        ),
        profiles=profiles,
        suite_charts=suite_charts,
        sections=list(map(_make_section, benchmarks, selections, strict=True)),
        warnings=list_warnings(run),
        finished=run.finished,
        changes_summary=run.summarize_changes() if run.changes else "",
        changes=(CHANGE_COLUMNS, [change.format_cells() for change in run.notable_changes]),
        environments=(ENVIRONMENT_COLUMNS, list_environments(run)),
    )
    return {"report.html": page}


@hookimpl
def algorace_reporter() -> Reporter:
    return render
