"""A grid of small grey images on one scale. The column `pixels` holds each as a list of rows."""

import numpy as np
import pandas as pd

from algorace.reporting import Chart
from algorace_reports.charts import canvas
from algorace_reports.charts.canvas import RenderedChart
from algorace_reports.charts.columns import convert_to_text
from algorace_reports.charts.palette import Palette

CELL_IN = 0.55
IMAGE_CELL_FRACTION = 0.92


def draw(chart: Chart, table: pd.DataFrame, _palette: Palette) -> RenderedChart:
    if table.empty:
        return RenderedChart(chart.title, None, note=f"There is nothing to draw. {chart.note}")
    column_indexes, columns = pd.factorize(convert_to_text(table[chart.x]))
    row_indexes, rows = pd.factorize(convert_to_text(table[chart.y]))
    images = [np.asarray(pixels, float) for pixels in table["pixels"]]
    low, high = min(image.min() for image in images), max(image.max() for image in images)
    left_in = 0.25 + max(canvas.measure_text_inches(canvas.shorten_label(row)) for row in rows)
    width_in = left_in + 0.3 + CELL_IN * len(columns)
    axes = canvas.create_axes(0.6 + CELL_IN * len(rows), left_in, width_in)
    half_size = IMAGE_CELL_FRACTION / 2
    for x, y, image in zip(column_indexes, row_indexes, images, strict=True):
        extent = (x - half_size, x + half_size, y + half_size, y - half_size)
        axes.imshow(image, "gray", vmin=low, vmax=high, extent=extent, interpolation="none")
    canvas.label_rows(axes, list(rows))
    axes.set_xticks(range(len(columns)), [canvas.shorten_label(column, 8) for column in columns])
    axes.set(
        xlim=(-0.5, len(columns) - 0.5), xlabel=canvas.shorten_label(chart.x, 56), frame_on=False
    )
    axes.grid(False)
    return RenderedChart(chart.title, canvas.get_figure(axes), note=chart.note, wide=True)
