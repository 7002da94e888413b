"""One benchmark's time over commits."""

from collections.abc import Sequence

import seaborn as sns

from algorace.reporting import History, Series
from algorace_reports.charts import canvas
from algorace_reports.charts.canvas import RenderedChart
from algorace_reports.charts.palette import COLORS

MAX_TICK_COUNT = 6
MAX_SUBJECT_LENGTH = 34


def draw_series(history: History, series: Series, step_indexes: Sequence[int]) -> RenderedChart:
    """Time relative to the first point, so that up is slower."""
    indexes, speedups = zip(*history.list_measured(series), strict=True)
    scale = speedups[0].value
    times = [scale / speedup.value for speedup in speedups]
    axes = canvas.create_axes(3.4, width_in=2 * canvas.WIDTH_IN)
    lows, highs = zip(
        *(speedup.bounds or (speedup.value,) * 2 for speedup in speedups), strict=True
    )
    axes.vlines(indexes, [scale / x for x in highs], [scale / x for x in lows], color=COLORS[5])
    sns.lineplot(x=indexes, y=times, marker="o", color=COLORS[0], ax=axes, errorbar=None)
    for number, index in enumerate(step_indexes, 1):
        axes.axvline(index, color=COLORS[4], linestyle=":")
        subject = canvas.shorten_label(history.commits[index].subject, MAX_SUBJECT_LENGTH)
        axes.annotate(
            f"{number}. {subject}",
            (index, 0.98),
            xycoords=("data", "axes fraction"),
            rotation=90,
            horizontalalignment="right",
            verticalalignment="top",
            color=COLORS[4],
        )
    ticks = indexes[:: -(-len(indexes) // MAX_TICK_COUNT)]
    axes.set_xticks(ticks, [history.commits[index].hash[:8] for index in ticks])
    axes.set(xlabel="commit", ylabel=f"time, relative to {history.commits[indexes[0]].hash[:8]}")
    # Differences that do not matter should not fill the chart.
    margin = 1 + 2 * series.precision
    axes.update_datalim([(indexes[0], 1 / margin), (indexes[0], margin)])
    canvas.set_ticks(axes.yaxis, log=True, format_value=lambda value: f"{value:g}x")
    return canvas.export_chart(
        RenderedChart("Time over commits, with 99% intervals", canvas.get_figure(axes), wide=True)
    )
