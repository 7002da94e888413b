"""A run's charts as matplotlib figures, for `Run.plot` and `algorace report --figures`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from algorace import Run, hookimpl
from algorace.reporting import list_benchmarks
from algorace_reports.charts.canvas import apply_style, shorten_label
from algorace_reports.charts.palette import Palette
from algorace_reports.charts.selection import Plan, list_plans, plan_suite_charts


def _draw_figure(plan: Plan) -> Figure | None:
    """A page sets the title and the legend in HTML, but a figure must hold its own."""
    with apply_style():
        chart = plan()
        if chart.figure is None:
            return None
        chart.figure.suptitle(chart.title, fontsize="medium")
        if chart.legend:
            marks = chart.legend.values()
            handles = [Line2D([], [], color=m.color, marker=m.marker, linestyle="") for m in marks]
            labels = list(map(shorten_label, chart.legend))
            chart.figure.axes[0].legend(
                handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
            )
        width, height = chart.figure.get_size_inches()
        chart.figure.set_size_inches(width + 1.5 * bool(chart.legend), height + 0.3)
        for axes in chart.figure.axes:
            axes.set_subplotspec(chart.figure.add_gridspec()[0])
            axes.set_in_layout(True)
        chart.figure.set_layout_engine("tight")
        return chart.figure


def list_figures(run: Run) -> dict[str, list[Callable[[], Figure | None]]]:
    """By benchmark, a function that draws each chart. The suite's own charts are under ""."""
    palette = Palette(run.manifest.cases)
    plans = {each.name: list(list_plans(each, palette)) for each in list_benchmarks(run)}
    plans[""] = [
        p for spec in run.manifest.charts for p in plan_suite_charts(spec, run.table, palette)
    ]
    return {name: [partial(_draw_figure, plan) for plan in each] for name, each in plans.items()}


@hookimpl
def algorace_reporter() -> Callable[[Run], Any]:
    return list_figures
