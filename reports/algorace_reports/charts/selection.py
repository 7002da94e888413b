"""Choosing which charts a report draws."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import pandas as pd

from algorace.reporting import Benchmark, Chart, SuiteChart, list_trade_offs
from algorace_reports.charts import timing
from algorace_reports.charts.canvas import RenderedChart
from algorace_reports.charts.kinds import plan_described_charts
from algorace_reports.charts.palette import Palette
from algorace_reports.charts.parallel import draw_charts
from algorace_reports.charts.quality import draw_quality

MAX_CHARTS = 150
"""For the benchmarks of one report. Each costs about a tenth of a second."""
MAX_INPUTS = 3
"""A problem's own charts are drawn for this many of a benchmark's cases, the largest."""

Plan = Callable[[], RenderedChart]


@dataclass
class ChartSelection:
    charts: list[RenderedChart] = field(default_factory=list)
    omitted_count: int = 0


def _plan_problem_charts(benchmark: Benchmark, palette: Palette) -> Iterator[Plan]:
    charted = (results for results in benchmark.case_results if results.charts)
    for results in sorted(charted, key=lambda each: -each.case.input_bytes)[:MAX_INPUTS]:
        for chart in results.charts:
            title = ": ".join(filter(None, (chart.title, results.case.name)))
            yield from plan_described_charts(replace(chart, title=title), palette)


def list_plans(benchmark: Benchmark, palette: Palette) -> Iterator[Plan]:
    """The charts that apply, the most informative first."""
    phases = list(benchmark.results_by_phase)
    for phase in phases:
        if any(
            len(phase_results.ranked) > 1 for phase_results in benchmark.results_by_phase[phase]
        ):
            yield partial(timing.draw_speedups, benchmark, phase, palette)
    for trade_off in list_trade_offs(benchmark)[:MAX_INPUTS]:
        yield partial(draw_quality, trade_off, palette)
    group = _plan_problem_charts(benchmark, palette)
    yield from itertools.islice(group, 1)
    for phase in phases:
        if len(sweep := benchmark.list_size_sweep(phase)) > 1:
            yield partial(timing.draw_scaling, sweep, palette)
        if len(sweep := benchmark.list_thread_sweep(phase)) > 1:
            yield partial(timing.draw_threads, sweep, palette)
    yield from group
    main_results = [benchmark.get_main_results(phase) for phase in phases]
    for phase_results in main_results[-1:]:
        if any(row.cold_start_s for row in phase_results.rows):
            yield partial(timing.draw_cold_start, phase_results, palette)
    for phase_results in main_results:
        if any(row.peak_memory_bytes for row in phase_results.rows):
            yield partial(timing.draw_memory, phase_results, palette)
        if any(row.rounds > 1 for row in phase_results.rows):
            yield partial(timing.draw_distribution, phase_results, palette)


def select_charts(
    benchmarks: Sequence[Benchmark], palette: Palette, limit: int = MAX_CHARTS
) -> list[ChartSelection]:
    """Every benchmark gets its first chart before any gets its second, up to the limit."""
    plans = [list(list_plans(benchmark, palette)) for benchmark in benchmarks]
    selections = [ChartSelection(omitted_count=len(group)) for group in plans]
    draw_order = sorted(
        (depth, index) for index, group in enumerate(plans) for depth in range(len(group))
    )
    charts = draw_charts([plans[index][depth] for depth, index in draw_order[:limit]])
    for (_, index), rendered in zip(draw_order, charts, strict=False):
        selections[index].charts.append(rendered)
        selections[index].omitted_count -= 1
    return selections


def plan_suite_charts(spec: SuiteChart, results: pd.DataFrame, palette: Palette) -> list[Plan]:
    title = spec.title or f"{spec.y} against {spec.x}"
    columns = [name for name in (spec.x, spec.y, spec.hue, spec.facet) if name]
    if missing_columns := [name for name in columns if name not in results]:
        return [
            partial(
                RenderedChart, title, None, note=f"The results have no column {missing_columns[0]}."
            )
        ]
    rows = results[results["status"] == "ok"]
    if spec.benchmarks:
        rows = rows[rows["benchmark"].isin(spec.benchmarks)]
    if spec.phase:
        rows = rows[rows["phase"] == spec.phase]
    elif "phase" not in columns:
        if all(name.startswith(("data.", "param.", "metric.")) for name in (spec.x, spec.y)):
            rows = rows.drop_duplicates(["benchmark", "case", "backend"])
        elif rows["phase"].nunique() > 1:
            # The times of different phases must not be averaged together.
            parts = (replace(spec, phase=p, title=f"{title} ({p})") for p in rows["phase"].unique())
            return [each for part in parts for each in plan_suite_charts(part, results, palette)]
    rows = rows.dropna(subset=[spec.x, spec.y])
    data = {name: rows[name].tolist() for name in columns}
    chart = Chart(
        title, spec.kind, data, spec.x, spec.y, spec.hue, spec.facet, spec.log_x, spec.log_y
    )
    return list(plan_described_charts(chart, palette))
