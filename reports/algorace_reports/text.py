"""A run as `print` and a REPL show it."""

from algorace import Run, hookimpl
from algorace.reporting import (
    Reporter,
    format_summary_cells,
    list_benchmarks,
    list_findings,
    summarize_failures,
)

MAX_ROWS = 60


def _format_table(lines: list[dict[str, str]]) -> str:
    """Importing pandas for this would take longer than a small race does."""
    rows = [list(line.values()) for line in lines]
    if len(rows) > MAX_ROWS:
        rows = [*rows[: MAX_ROWS // 2], ["..."] * len(lines[0]), *rows[-MAX_ROWS // 2 :]]
    rows = [list(lines[0]), *rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)


def render(run: Run) -> dict[str, str]:
    lines = []
    for benchmark in list_benchmarks(run):
        table = _format_table(list(map(format_summary_cells, benchmark.rows)))
        findings = (f"{finding.scope}: {finding.text}" for finding in list_findings(benchmark))
        lines += [benchmark.name, table, *findings, ""]
    lines += dict.fromkeys(f"note: {row.message}" for row in run.rows if row.has_remark)
    lines += [f"{each.status} in {each.where}: {each.message}" for each in summarize_failures(run)]
    return {"text/plain": "\n".join([*lines, f"Report: {run.folder / 'report.html'}"])}


@hookimpl
def algorace_reporter() -> Reporter:
    return render
