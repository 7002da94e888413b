"""The cells of the results table, formatted for display."""

from dataclasses import dataclass

from algorace.analysis.rows import Row
from algorace.analysis.run import AnalyzedRun
from algorace.formatting import format_bytes, format_duration, format_ratio, format_significant

SUMMARY_COLUMNS = ("case", "phase", "backend", "time", "speed-up (99%)", "verdict", "agreement")
"""The headers of the terminal's table."""
ENVIRONMENT_COLUMNS = ("entry", "commit", "Python", "packages that differ", "env")
"""The headers of the table from `list_environments`."""
_RATE_UNITS = (("G", 1e9), ("M", 1e6), ("k", 1e3))


@dataclass(frozen=True)
class Cell:
    """The text of a table cell, with its sort key."""

    text: str
    order: float | None = None
    """The sort key in a numeric column."""


def _format_throughput(row: Row) -> Cell:
    """The case's size over the time of a call. A later phase's work need not follow that size."""
    case = row.case
    if not (row.time and case.size and row.phase == case.phases[0]):
        return Cell("")
    rate = case.size / row.seconds
    suffix, scale = next(((s, x) for s, x in _RATE_UNITS if rate >= x), ("", 1))
    return Cell(f"{format_significant(rate / scale)}{suffix} {case.size_key}/s", rate)


def format_row(row: Row) -> dict[str, Cell]:
    """Return the row's cells in the report's table, by header."""
    cold, memory, retained = row.cold_start_s, row.peak_memory_bytes, row.retained_memory_bytes
    return {
        "case": Cell(row.case.name),
        "phase": Cell(row.phase or ""),
        "backend": Cell(row.label),
        "time": Cell(format_duration(row.seconds), row.seconds) if row.time else Cell(""),
        "speed-up (99%)": (
            Cell(format_ratio(row.speedup), row.speedup.value) if row.speedup else Cell("")
        ),
        "verdict": Cell(row.outcome),
        "agreement": Cell(row.standing.agreement if row.time else ""),
        "throughput": _format_throughput(row),
        "rounds": Cell(str(row.rounds), row.rounds),
        "cold start": Cell("") if cold is None else Cell(format_duration(cold), cold),
        "memory": Cell("") if memory is None else Cell(format_bytes(memory), memory),
        "retained": Cell("") if retained is None else Cell(format_bytes(retained), retained),
    }


def format_extra_cells(row: Row) -> dict[str, Cell]:
    """Return the cells that only some benchmarks have: quality, `setup` and `postprocess`."""
    quality, cells = row.case.quality, {}
    if quality:
        cells[quality.metric.replace("_", " ")] = format_metric(row, quality.metric, digit_count=3)
    for name in ("setup", "postprocess"):
        if any(getattr(entry.backend, name) for entry in row.case.entries):
            seconds = row.hook_seconds.get(name)
            cells[name] = Cell(format_duration(seconds), seconds) if seconds else Cell("")
    return cells


def format_summary_cells(row: Row) -> dict[str, str]:
    """Return the row's text in the terminal's table, by header."""
    cells = format_row(row)
    selected = {name: cells[name] for name in SUMMARY_COLUMNS} | format_extra_cells(row)
    return {name: cell.text for name, cell in selected.items()}


def list_environments(run: AnalyzedRun) -> list[list[str]]:
    """Return `ENVIRONMENT_COLUMNS` for each entry, or nothing if all ran in the host's."""
    if not any(
        r.entry.backend.python or r.entry.backend.commit or r.describe_environment()["env"]
        for r in run.rows
    ):
        return []
    lines = ((row.label, *row.describe_environment().values()) for row in run.rows)
    return [[cell or "" for cell in line] for line in dict.fromkeys(lines)]


def format_metric(row: Row, metric: str, digit_count: int = 6) -> Cell:
    """Format the row's `metric` to `digit_count` significant digits, or return an empty cell."""
    value = row.standing.metrics.get(metric)
    return Cell("") if value is None else Cell(f"{value:.{digit_count}g}", value)
