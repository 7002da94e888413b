"""The charts that every benchmark gets."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from algorace.reporting import (
    Benchmark,
    PhaseResults,
    Row,
    find_crossover,
    fit_exponent,
    format_bytes,
    format_duration,
    group_by,
)
from algorace_reports.charts import canvas
from algorace_reports.charts.canvas import RenderedChart
from algorace_reports.charts.palette import Mark, Palette

MAX_CASES = 10


def format_duration_tick(seconds: float) -> str:
    number, unit = format_duration(seconds).split() if seconds > 0 else ("0", "")
    return f"{float(number.replace(',', '')):g} {unit.replace('us', 'µs')}"


def draw_points(axes: Axes, table: pd.DataFrame, marks: dict[str, Mark]) -> None:
    """Draw the columns x and y, marked by the column backend."""
    style = {
        "palette": canvas.get_colors(marks),
        "markers": canvas.get_markers(marks),
        "legend": False,
    }
    # Before it labels an unlabelled axis, seaborn lays out all the ticks, which is slow.
    axes.set(xlabel="x", ylabel="y")
    sns.scatterplot(
        table, x="x", y="y", hue="backend", style="backend", ax=axes, zorder=3, s=42, **style
    )


def _draw_lines(axes: Axes, table: pd.DataFrame, marks: dict[str, Mark]) -> None:
    for backend, group in table.groupby("backend", sort=False):
        axes.plot(group["x"], group["y"], color=marks[str(backend)].color, linewidth=1.3)
    draw_points(axes, table, marks)


def _make_title(title: str, phase_results: PhaseResults) -> str:
    return f"{title}: {_describe_fixed_settings([phase_results])}"


def draw_speedups(benchmark: Benchmark, phase: str, palette: Palette) -> RenderedChart:
    results_by_phase = benchmark.results_by_phase[phase]
    indexes = np.unique(np.linspace(0, len(results_by_phase) - 1, MAX_CASES).round().astype(int))
    shown = [results_by_phase[index] for index in indexes]
    marks = palette.get_marks(
        row.label for phase_results in shown for row in phase_results.rows if row.speedup
    )
    order = {label: (index + 1) / (len(marks) + 1) - 0.5 for index, label in enumerate(marks)}
    table = pd.DataFrame(
        [
            (row.label, ratio.value, index + order[row.label], *(ratio.bounds or (np.nan, np.nan)))
            for index, phase_results in enumerate(shown)
            for row in phase_results.rows
            if (ratio := row.speedup)
        ],
        columns=["backend", "x", "y", "low", "high"],
    )
    names = [phase_results.case.name or phase for phase_results in shown]
    axes = canvas.create_row_axes(names, 0.22 + 0.085 * len(marks))
    axes.axvline(1, color="#98a1ad", linewidth=1)
    # A few rounds can give an interval so wide that it would flatten everything else.
    low, high = (table[end].clip(table["x"] / 10, table["x"] * 10) for end in ("low", "high"))
    axes.hlines(table["y"], low, high, colors=[marks[name].color for name in table["backend"]])
    for boundary in np.arange(len(names) - 1) + 0.5:
        axes.axhline(boundary, color="#e6e9ed", linewidth=0.8)
    draw_points(axes, table, marks)
    canvas.label_rows(axes, names)
    baselines = {phase_results.results.baseline for phase_results in shown}
    baseline_name = (
        canvas.shorten_label(str(baselines.pop())) if len(baselines) == 1 else "the baseline"
    )
    intervals = ", with 99% intervals" if table["low"].notna().any() else ""
    axes.set_xlabel(f"speed-up over {baseline_name}{intervals}")
    # Differences that do not matter should not fill the chart.
    margin = 1 + 2 * shown[0].case.measure.precision
    axes.update_datalim([(1 / margin, 0), (margin, 0)])
    canvas.set_ticks(axes.xaxis, log=True, format_value=lambda value: f"{value:,g}x")
    note = (
        f"{len(shown)} of {len(results_by_phase)} cases."
        if len(shown) < len(results_by_phase)
        else ""
    )
    if (table["low"] < low).any():
        note += " Intervals are cut at a factor of ten; the table has them whole."
    return RenderedChart(
        f"Speed-up: {_describe_fixed_settings(shown)}", canvas.get_figure(axes), marks, note.strip()
    )


def draw_distribution(phase_results: PhaseResults, palette: Palette) -> RenderedChart:
    """Each backend's slices, relative to its own time, so that distant backends share an axis."""
    marks, cells, summaries = palette.get_marks(row.label for row in phase_results.rows), [], []
    for row in phase_results.rows:
        samples = phase_results.results.get_samples(row.label, phase_results.phase).values()
        values = np.concatenate([sample.values for sample in samples])
        cells.append(100 * (values / row.seconds - 1))
        median, tail = map(format_duration, np.percentile(values, [50, 99]))
        summaries.append(f"{row.label}: median {median}, 99th percentile {tail}")
    axes = canvas.create_row_axes(list(marks))
    style: Any = {"patch_artist": True, "showfliers": False, "medianprops": {"color": "white"}}
    boxes = axes.boxplot(
        cells,
        positions=range(len(cells)),
        orientation="horizontal",
        whis=(1, 99),
        widths=0.5,
        **style,
    )
    for box, mark in zip(boxes["boxes"], marks.values(), strict=True):
        box.set(facecolor=mark.color, edgecolor=mark.color)
    canvas.label_rows(axes, list(marks))
    axes.set_xlabel("call time, from the backend's own mean")
    canvas.set_ticks(
        axes.xaxis, log=False, format_value=lambda value: f"{value:+g}%" if value else "0"
    )
    note = f"A short call's value is the mean of a slice. {'; '.join(summaries[:MAX_CASES])}."
    return RenderedChart(
        _make_title("Call times", phase_results), canvas.get_figure(axes), note=note
    )


def _describe_fixed_settings(sweep: Sequence[PhaseResults]) -> str:
    """The phase, and the swept settings of the benchmark that this chart holds fixed."""
    first = sweep[0]
    parts = [
        p for p in first.case.name.split(",") if all(p in s.case.name.split(",") for s in sweep)
    ]
    threads = {each.case.measure.threads for each in sweep}
    if len(threads) == 1 and threads != {1}:
        parts.append(f"threads={threads.pop()}")
    return ", ".join(filter(None, dict.fromkeys([first.phase, *parts])))


def _tabulate_times(
    sweep: Sequence[PhaseResults], x: Callable[[PhaseResults], float]
) -> pd.DataFrame:
    cells = [
        (row.label, x(phase_results), row.seconds)
        for phase_results in sweep
        for row in phase_results.rows
    ]
    return pd.DataFrame(cells, columns=["backend", "x", "y"])


def draw_scaling(sweep: Sequence[PhaseResults], palette: Palette) -> RenderedChart:
    key = sweep[0].case.size_key
    table = _tabulate_times(sweep, lambda phase_results: phase_results.case.size or 0)
    marks = palette.get_marks(table["backend"])
    axes = canvas.create_axes()
    _draw_lines(axes, table, marks)
    axes.set(xlabel=key, ylabel="time per call")
    notes = ["Beside each backend is its fitted exponent."]
    if crossover := find_crossover(sweep, winner := sweep[-1].ranked[0].label):
        axes.axvline(crossover[1], color="#98a1ad", linestyle=":")
        notes.append(
            f"{winner} overtakes {crossover[0]} at an estimated {key}={crossover[1]:,.0f}."
        )
    canvas.set_ticks(axes.xaxis, log=True)
    canvas.set_ticks(axes.yaxis, log=True, format_value=format_duration_tick)
    legend = {}
    for backend, group in table.groupby("backend", sort=False):
        fit = f" ({fit_exponent(group['x'], group['y']):z.2f})" if len(group) > 1 else ""
        legend[f"{backend}{fit}"] = marks[str(backend)]
    return RenderedChart(
        f"Scaling: {_describe_fixed_settings(sweep)}",
        canvas.get_figure(axes),
        legend,
        " ".join(notes),
    )


def draw_threads(sweep: Sequence[PhaseResults], palette: Palette) -> RenderedChart:
    table = _tabulate_times(sweep, lambda phase_results: phase_results.case.measure.threads)
    table["y"] = table.groupby("backend")["y"].transform("first") / table["y"]
    marks = palette.get_marks(table["backend"])
    counts = table["x"].unique()
    axes = canvas.create_axes()
    # Two thread counts share no rounds, so the errors of their times add.
    widths = [(r.time.high - r.time.low) / 2 if r.time else np.inf for s in sweep for r in s.rows]
    table["error"] = widths
    table["error"] = np.hypot(table["error"], table.groupby("backend")["error"].transform("first"))
    bars = table[table.duplicated("backend") & (table["error"] < np.log(10))]
    low, high = (bars["y"] * np.exp(sign * bars["error"]) for sign in (-1, 1))
    axes.vlines(bars["x"], low, high, colors=[marks[name].color for name in bars["backend"]])
    axes.plot(counts, counts / counts[0], color="#98a1ad", linestyle=":")
    _draw_lines(axes, table, marks)
    axes.set(xlabel="threads", ylabel="speed-up over its fewest threads", xticks=counts)
    canvas.set_ticks(axes.yaxis, log=False, format_value=lambda value: f"{value:g}x")
    note = "The dotted line is perfect scaling, and the bars are 99% intervals."
    return RenderedChart(
        f"Threads: {_describe_fixed_settings(sweep)}", canvas.get_figure(axes), marks, note
    )


def _draw_bars(
    values: dict[str, float], format_value: Callable[[float], str], name: str, palette: Palette
) -> Figure | None:
    labels = list(values)
    axes = canvas.create_row_axes(labels)
    colors = canvas.get_colors(palette.get_marks(labels))
    lengths = list(values.values())
    style = {"palette": colors, "saturation": 1, "errorbar": None, "legend": False}
    sns.barplot(x=lengths, y=labels, hue=labels, orient="h", ax=axes, **style)
    for index, length in enumerate(lengths):
        axes.annotate(
            format_value(length), (length, index), (4, 0), textcoords="offset points", va="center"
        )
    canvas.label_rows(axes, labels)
    axes.set(xlabel=name, xlim=(0, 1.3 * max(lengths) or 1), xticks=[])
    return canvas.get_figure(axes)


def _describe_compile(row: Row) -> str:
    run_name = "in this run" if row.jit == "compiled" else "in an earlier run"
    duration = format_duration(row.compile_s or 0)
    return f"{row.label}'s first-ever compile took {duration} more, {run_name}."


def draw_cold_start(phase_results: PhaseResults, palette: Palette) -> RenderedChart:
    values = {row.label: row.cold_start_s for row in phase_results.rows if row.cold_start_s}
    figure = _draw_bars(values, format_duration, "from import to first result", palette)
    rows = group_by(
        (row for row in phase_results.rows if row.compile_s), lambda row: row.entry.process
    )
    note = " ".join(_describe_compile(group[0]) for group in rows.values())
    return RenderedChart(_make_title("Cold start", phase_results), figure, note=note)


def draw_memory(phase_results: PhaseResults, palette: Palette) -> RenderedChart:
    values = {row.label: float(row.peak_memory_bytes or 0) for row in phase_results.rows}
    figure = _draw_bars(values, format_bytes, "peak memory of one call", palette)
    return RenderedChart(_make_title("Memory", phase_results), figure)
