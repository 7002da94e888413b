"""Figures, axes and their export."""

import contextlib
import io
import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from algorace_reports.charts.palette import Mark

WIDTH_IN = 5.0
FONT_POINTS = 9
MAX_LABEL = 26
_STYLE = {
    "font.size": FONT_POINTS,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "grid.color": "#e6e9ed",
    "axes.edgecolor": "#c5cbd3",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
    # Users' text is never a formula.
    "text.parse_math": False,
    "text.usetex": False,
}


@dataclass(frozen=True)
class RenderedChart:
    title: str
    figure: Figure | None
    legend: Mapping[str, Mark] = field(default_factory=dict)
    note: str = ""
    wide: bool = False
    svg: str = ""
    """It replaces `figure` once the chart has been exported."""


@contextlib.contextmanager
def apply_style() -> Iterator[None]:
    style: Any = {**sns.axes_style("whitegrid"), **_STYLE}
    with mpl.rc_context(style), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def shorten_label(text: str, limit: int = MAX_LABEL) -> str:
    """Keep both ends, since long labels often differ only at the end."""
    return text if len(text) <= limit else f"{text[: limit // 2 - 1]}…{text[-(limit // 2) :]}"


@lru_cache(maxsize=4096)
def measure_text_inches(text: str) -> float:
    font = FontProperties(family=["DejaVu Sans"], size=FONT_POINTS)
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]) / 72


def create_axes(height_in: float = 3.0, left_in: float = 0.85, width_in: float = WIDTH_IN) -> Axes:
    """Margins are given, because a layout engine would double the time of every chart."""
    figure = Figure(figsize=(width_in, height_in))
    axes_fractions = (width_in - left_in - 0.3) / width_in, (height_in - 0.6) / height_in
    return figure.add_axes((left_in / width_in, 0.5 / height_in, *axes_fractions))


def create_row_axes(labels: Sequence[str], row_in: float = 0.3) -> Axes:
    """Axes with a row for each label. `label_rows` names them, once they are drawn."""
    widest = max(measure_text_inches(shorten_label(label)) for label in labels)
    return create_axes(0.75 + row_in * len(labels), 0.25 + widest)


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), [shorten_label(label) for label in labels])
    axes.set(ylim=(len(labels) - 0.5, -0.5), ylabel="")
    axes.grid(False, axis="y")


def format_number(value: float) -> str:
    for suffix, scale in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if max(scale, 1e4) <= abs(value) < 1e12:
            return f"{value / scale:g}{suffix}"
    return f"{value:g}".replace("e-0", "e-")


def set_ticks(
    axis: Axis, *, log: bool, format_value: Callable[[float], str] = format_number
) -> None:
    """Call this last: it chooses ticks for the limits as they stand."""
    if log:
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
        axis.axes.autoscale_view()
        low, high = sorted(axis.get_view_interval())
        decades = math.log10(high / low)
        steps = (1, 2, 5) if decades < 2.2 else (1,)
        axis.set_major_locator(
            MaxNLocator(4) if decades < 0.8 else LogLocator(subs=steps, numticks=7)
        )
        axis.set_minor_locator(NullLocator())
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: format_value(value)))


def get_colors(marks: Mapping[str, Mark]) -> dict[str, str]:
    return {name: mark.color for name, mark in marks.items()}


def get_markers(marks: Mapping[str, Mark]) -> dict[str, str]:
    return {name: mark.marker for name, mark in marks.items()}


def get_figure(axes: Axes) -> Figure | None:
    return axes.get_figure(root=True)


def export_chart(chart: RenderedChart) -> RenderedChart:
    return replace(chart, figure=None, svg=_format_svg(chart.figure) if chart.figure else "")


def _format_svg(figure: Figure) -> str:
    text = io.StringIO()
    metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text, format="svg", metadata=metadata, dpi=150)
    svg = text.getvalue()
    svg = svg[svg.index("<svg") :]
    # The page's own style sheet sets the font, and inline SVG needs no namespaces or group ids.
    noise = r' xmlns(:\w+)?="[^"]*"|(?<=<g) id="[^"]*"|<style.*?</style>'
    return re.sub(r">\s+<", "><", re.sub(noise, "", svg))
