"""What the line, scatter and bar charts of a table's columns have in common."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from algorace.reporting import Chart
from algorace_reports.charts import canvas
from algorace_reports.charts.canvas import RenderedChart
from algorace_reports.charts.palette import Mark, Palette

MAX_SERIES = 24
Plot = Callable[[Axes, pd.DataFrame, dict[str, Mark]], None]


def convert_to_text(values: pd.Series) -> pd.Series:
    return values.map(lambda value: f"{value:.10g}" if isinstance(value, float) else str(value))


def _mask_undrawable(values: pd.Series, *, log: bool) -> pd.Series:
    if not pd.api.types.is_numeric_dtype(values) or pd.api.types.is_bool_dtype(values):
        return convert_to_text(values).where(values.notna())
    numbers = values.astype(float)
    return numbers.where(np.isfinite(numbers) & ((numbers > 0) | (not log)))


def draw_columns(chart: Chart, table: pd.DataFrame, palette: Palette, plot: Plot) -> RenderedChart:
    """Call `plot` with the columns x, y and series, less the points that have no place."""
    long_table = pd.DataFrame(
        {
            "x": _mask_undrawable(table[chart.x].infer_objects(), log=chart.log_x),
            "y": _mask_undrawable(table[chart.y].infer_objects(), log=chart.log_y),
            "series": convert_to_text(table[chart.hue]) if chart.hue else "",
        }
    ).dropna()
    if long_table.empty:
        return RenderedChart(chart.title, None, note=f"There is nothing to draw. {chart.note}")
    note = chart.note
    if len(long_table) < len(table):
        note += f" {len(table) - len(long_table):,} points cannot be drawn on these axes."
    series = long_table["series"].unique()
    if len(series) > MAX_SERIES:
        note += f" {MAX_SERIES} of {len(series)} series are drawn."
    marks = palette.get_marks(series[:MAX_SERIES])
    axes = canvas.create_axes()
    plot(axes, long_table[long_table["series"].isin(marks)], marks)
    axes.set(xlabel=canvas.shorten_label(chart.x, 56), ylabel=canvas.shorten_label(chart.y, 36))
    for axis, log in ((axes.xaxis, chart.log_x), (axes.yaxis, chart.log_y)):
        if axis.units is None:
            canvas.set_ticks(axis, log=log)
        else:
            names = [tick.get_text() for tick in axis.get_ticklabels()]
            step = -(-len(names) // 12)
            limit = max(4, 56 * step // len(names)) if axis is axes.xaxis else 8
            shown = [canvas.shorten_label(name, limit) for name in names[::step]]
            axis.set_ticks(axis.get_ticklocs()[::step], shown)
    return RenderedChart(
        chart.title, canvas.get_figure(axes), marks if chart.hue else {}, note.strip()
    )
