"""Quality against time, with the Pareto front."""

import pandas as pd

from algorace.reporting import Row, TradeOff
from algorace_reports.charts import canvas
from algorace_reports.charts.canvas import RenderedChart
from algorace_reports.charts.palette import Palette
from algorace_reports.charts.timing import draw_points, format_duration_tick


def draw_quality(trade_off: TradeOff, palette: Palette) -> RenderedChart:
    quality = trade_off.quality

    def compute_speed(row: Row) -> float:
        items = row.standing.metrics.get(quality.items) if quality.items else None
        return items / row.seconds if items else row.seconds

    cells = [(row.entry.process, row.quality, compute_speed(row)) for row in trade_off.rows]
    table = pd.DataFrame(cells, columns=["backend", "x", "y"]).sort_values("x")
    marks = palette.get_marks(row.entry.process for row in trade_off.rows)
    axes = canvas.create_axes()
    front = trade_off.list_pareto_front()
    xs, ys = [row.quality for row in front], list(map(compute_speed, front))
    axes.plot(xs, ys, color="#d5dae1", linewidth=7, solid_capstyle="round")
    for backend, group in table.groupby("backend", sort=False):
        axes.plot(group["x"], group["y"], color=marks[str(backend)].color, linewidth=1)
    draw_points(axes, table, marks)
    better_direction = "higher" if quality.higher_is_better else "lower"
    speed_name = f"{quality.items} per second" if quality.items else "time per call"
    axes.set(xlabel=f"{quality.metric} ({better_direction} is better)", ylabel=speed_name)
    wide_range = table["x"].min() > 0 and table["x"].max() > 30 * table["x"].min()
    canvas.set_ticks(axes.xaxis, log=bool(wide_range) and not quality.levels)
    canvas.set_ticks(
        axes.yaxis,
        log=True,
        format_value=canvas.format_number if quality.items else format_duration_tick,
    )
    names = {row.case.name for row in trade_off.rows}
    title = ", ".join(filter(None, (trade_off.phase, names.pop() if len(names) == 1 else "")))
    note = "The grey band is the Pareto front: nothing else is both better and faster."
    return RenderedChart(f"Quality against time: {title}", canvas.get_figure(axes), marks, note)
