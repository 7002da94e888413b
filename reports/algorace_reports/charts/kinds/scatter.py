"""Points."""

from functools import partial

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from algorace_reports.charts import canvas
from algorace_reports.charts.columns import draw_columns
from algorace_reports.charts.palette import Mark


def _plot(axes: Axes, table: pd.DataFrame, marks: dict[str, Mark]) -> None:
    # Many points are smaller and quicker as an embedded image than as shapes.
    dense_style = (
        {"s": 9, "alpha": 0.6, "linewidth": 0, "rasterized": True} if len(table) > 150 else {}
    )
    style = {
        "palette": canvas.get_colors(marks),
        "markers": canvas.get_markers(marks),
        **dense_style,
    }
    sns.scatterplot(
        table, x="x", y="y", hue="series", style="series", legend=False, ax=axes, **style
    )


draw = partial(draw_columns, plot=_plot)
