"""The sgd_model problem's charts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from algorace.problem import Chart, Output

MAX_POINTS = 200
SHOWN_STEPS = 60


def _make_line_chart(
    title: str, x: str, y: str, lines: Mapping[str, tuple[Any, Any]], **options: Any
) -> Chart:
    table: dict[str, list[Any]] = {x: [], y: [], "series": []}
    for name, (xs, ys) in lines.items():
        table[x] += np.asarray(xs).tolist()
        table[y] += [float(f"{value:.5g}") for value in ys]
        table["series"] += [name] * len(xs)
    return Chart(title, "line", table, x, y, "series", **options)


def make_loss_charts(
    outputs: Mapping[str, Output], unit: str, interval: int, y: str
) -> list[Chart]:
    """Backends whose losses are equal in float16 share a line."""
    curves: dict[bytes, tuple[list[str], Any]] = {}
    for label, output in outputs.items():
        if len(losses := output.get("losses", ())) > 1:
            curves.setdefault(losses.astype(np.float16).tobytes(), ([], losses))[0].append(label)
    lines, is_long = {}, False
    for labels, losses in curves.values():
        is_long = len(losses) > MAX_POINTS
        shown = np.arange(1, len(losses) + 1)
        if is_long:
            shown = np.unique(np.geomspace(1, len(losses), MAX_POINTS).round().astype(int))
        lines[", ".join(labels)] = shown * interval, losses[shown - 1]
    return [_make_line_chart("Training loss", unit, y, lines, log_x=is_long)] if lines else []


def make_weight_chart(weights: Mapping[str, float]) -> Chart:
    table: dict[str, list[Any]] = {"feature": list(weights), "weight": list(weights.values())}
    return Chart("The named features' weights", "bar", table, "feature", "weight")


def make_prediction_chart(series: Mapping[str, Any]) -> Chart:
    """Each series holds the first value of one trajectory, from its second step."""
    shown = {name: values[:SHOWN_STEPS] for name, values in series.items()}
    lines = {name: (np.arange(len(values)) + 1, values) for name, values in shown.items()}
    return _make_line_chart(
        "Predictions one step ahead, on one trajectory", "step", "first value", lines
    )
