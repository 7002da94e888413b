"""A small tree of boxes. `x` names each node and `y` its parent, which comes before it.

The first row is the root. `text` fills a box, `hue` tints it, and a childless node is dashed
unless `ends` is true.
"""

from collections import defaultdict
from typing import Any

import pandas as pd
from matplotlib.colors import to_rgb

from algorace.reporting import Chart
from algorace_reports.charts import canvas
from algorace_reports.charts.canvas import RenderedChart
from algorace_reports.charts.palette import COLORS, Palette

LEVEL_IN = 0.85
LEAF_IN = 1.15
LINE = 18
TINT = 0.18


def _compute_positions(
    nodes: list[Any], children: dict[Any, list[Any]]
) -> dict[Any, tuple[float, int]]:
    """Leaves are evenly spaced, and a parent is over the middle of its children."""
    positions: dict[Any, tuple[float, int]] = {}

    def assign_position(node: Any, depth: int) -> float:
        child_positions = [assign_position(child, depth + 1) for child in children[node]]
        x = (
            sum(child_positions) / len(child_positions)
            if child_positions
            else sum(not children[n] for n in positions)
        )
        positions[node] = x, depth
        return x

    assign_position(nodes[0], 0)
    return positions


def draw(chart: Chart, table: pd.DataFrame, _palette: Palette) -> RenderedChart:
    if table.empty:
        return RenderedChart(chart.title, None, note=f"There is nothing to draw. {chart.note}")
    nodes, children = table[chart.x].tolist(), defaultdict(list)
    for node, parent in zip(nodes[1:], table[chart.y][1:], strict=True):
        children[parent].append(node)
    positions = _compute_positions(nodes, children)
    leaves = sum(not children[node] for node in nodes)
    levels = 1 + max(depth for _, depth in positions.values())
    axes = canvas.create_axes(LEVEL_IN * levels, 0, max(canvas.WIDTH_IN, LEAF_IN * leaves))
    axes.set_position((0, 0, 1, 1))
    groups = pd.factorize(table[chart.hue], sort=True)[0] if chart.hue else [0] * len(nodes)
    for node, text, group, is_leaf in zip(nodes, table["text"], groups, table["ends"], strict=True):
        for child in children[node]:
            axes.plot(
                *zip(positions[node], positions[child], strict=True), color="#9aa3ae", linewidth=1
            )
        color = COLORS[group % len(COLORS)]
        box = {
            "boxstyle": "round,pad=0.4",
            "facecolor": [1 - TINT * (1 - channel) for channel in to_rgb(color)],
            "edgecolor": color,
            "linestyle": "-" if is_leaf or children[node] else "--",
        }
        lines = "\n".join(canvas.shorten_label(line, LINE) for line in text.splitlines())
        axes.text(*positions[node], lines, ha="center", va="center", fontsize=8, bbox=box)
    axes.set(xlim=(-0.55, leaves - 0.45), ylim=(levels - 0.5, -0.5))
    axes.set_axis_off()
    return RenderedChart(chart.title, canvas.get_figure(axes), note=chart.note, wide=leaves > 4)
