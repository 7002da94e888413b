"""Drawing the charts that problems and suites describe.

A chart's `kind` names a module here, whose `draw(chart, table, palette)` returns a `Picture`.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from pkgutil import iter_modules

import pandas as pd

from algorace.reporting import Chart, format_unknown_name
from algorace_reports.charts.canvas import RenderedChart
from algorace_reports.charts.palette import Palette

MAX_FACETS = 12


def _draw(chart: Chart, table: pd.DataFrame, palette: Palette) -> RenderedChart:
    kinds = [module.name for module in iter_modules(__path__)]
    if chart.kind not in kinds:
        return RenderedChart(
            chart.title, None, note=format_unknown_name("kind of chart", chart.kind, kinds)
        )
    rendered: RenderedChart = import_module(f"{__name__}.{chart.kind}").draw(chart, table, palette)
    return rendered


def plan_described_charts(chart: Chart, palette: Palette) -> Iterator[Callable[[], RenderedChart]]:
    """A picture for each facet, drawn when it is called."""
    table = pd.DataFrame(chart.data)
    if chart.facet is None or table.empty:
        yield partial(_draw, chart, table, palette)
        return
    facets = list(table.groupby(chart.facet, sort=False))
    truncation_note = f" {MAX_FACETS} of {len(facets)} facets are drawn." * (
        len(facets) > MAX_FACETS
    )
    for value, group in facets[:MAX_FACETS]:
        name = f"{value:g}" if isinstance(value, float) else value
        title = f"{chart.title}: {chart.facet} = {name}"
        yield partial(
            _draw, replace(chart, title=title, note=chart.note + truncation_note), group, palette
        )
