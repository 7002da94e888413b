"""Lines through the mean at each x, with a band of one standard error where x repeats."""

from functools import partial

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from algorace_reports.charts import canvas
from algorace_reports.charts.columns import draw_columns
from algorace_reports.charts.palette import Mark


def _plot(axes: Axes, table: pd.DataFrame, marks: dict[str, Mark]) -> None:
    sparse = table["x"].nunique() <= 30
    sns.lineplot(
        table,
        x="x",
        y="y",
        hue="series",
        style="series",
        palette=canvas.get_colors(marks),
        markers=canvas.get_markers(marks) if sparse else False,
        dashes=False,
        errorbar="se" if table.duplicated(["x", "series"]).any() else None,
        legend=False,
        ax=axes,
    )


draw = partial(draw_columns, plot=_plot)
