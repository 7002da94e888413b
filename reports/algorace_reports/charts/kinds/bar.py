"""Bars of the mean at each x, with one standard error where x repeats."""

from functools import partial

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from algorace_reports.charts import canvas
from algorace_reports.charts.columns import convert_to_text, draw_columns
from algorace_reports.charts.palette import Mark


def _plot(axes: Axes, table: pd.DataFrame, marks: dict[str, Mark]) -> None:
    sns.barplot(
        table.assign(x=convert_to_text(table["x"])),
        x="x",
        y="y",
        hue="series",
        palette=canvas.get_colors(marks),
        saturation=1,
        errorbar="se",
        legend=False,
        ax=axes,
    )


draw = partial(draw_columns, plot=_plot)
