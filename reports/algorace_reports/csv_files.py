"""`results.csv`, `comparisons.csv` and `samples.csv`."""

import pandas as pd

from algorace import Run, hookimpl
from algorace.reporting import Reporter

SAMPLE_COLUMNS = ["benchmark", "case", "backend", "phase", "round", "loops", "time_s", "control_s"]
COMPARISON_COLUMNS = [
    *("benchmark", "case", "phase", "backend", "other"),
    *("speedup", "speedup_low", "speedup_high", "verdict"),
]


def _escape_formula(cell: object) -> object:
    """A spreadsheet would run text that opens like a formula. An apostrophe keeps it text."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{cell}" if is_formula else cell


def format_csv(table: pd.DataFrame) -> str:
    text = table.select_dtypes(exclude=["number", "bool"])
    return str(
        table.assign(**{name: text[name].map(_escape_formula) for name in text}).to_csv(index=False)
    )


def build_samples_table(run: Run) -> pd.DataFrame:
    """Every timed value."""
    rows = [
        (
            results.case.benchmark,
            results.case.name,
            label,
            phase,
            round_.index,
            sample.loops,
            value,
            round_.control_s,
        )
        for results in run.case_results
        for round_ in results.rounds
        for label, phases in round_.samples.items()
        for phase, sample in phases.items()
        for value in sample.values
    ]
    return pd.DataFrame(rows, columns=SAMPLE_COLUMNS)


def build_comparisons_table(run: Run) -> pd.DataFrame:
    """Every ordered pair of ranked backends, with `backend`'s speed-up over `other`."""
    rows = [
        (
            *(row.case.benchmark, row.case.name, row.phase, row.label, other.label),
            *(speedup.value, *(speedup.bounds or (None, None)), verdict),
        )
        for row, other, speedup, verdict in run.compare_all_pairs()
    ]
    return pd.DataFrame(rows, columns=COMPARISON_COLUMNS)


def render(run: Run) -> dict[str, str]:
    return {
        "results.csv": format_csv(run.table),
        "comparisons.csv": format_csv(build_comparisons_table(run)),
        "samples.csv": format_csv(build_samples_table(run)),
    }


@hookimpl
def algorace_reporter() -> Reporter:
    return render
