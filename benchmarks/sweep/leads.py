"""Summarize a finished run as leads over the fastest peer. It times nothing.

    algorace run benchmarks/sweep/PROBLEM.yaml --out DIR
    python benchmarks/sweep/leads.py DIR

`lead` is the fastest peer's time over that of the faster of cython and numba. `compiler_ratio` is
the slower of those two over the faster. `thread_gain` is the smaller of their speedups over one
thread. Times are in milliseconds. The exit status is 1 if a target is missed.
"""

import sys
from pathlib import Path

import click
import numpy as np
import pandas as pd

import algorace

COMPILED = ["cython", "numba"]
MIN_MEAN_LEAD = 2
MAX_COMPILER_RATIO = 1.5


def compute_leads(results: pd.DataFrame, min_recall: float) -> pd.DataFrame:
    """Return a row for each case and phase, with the smallest lead first."""
    rows = results[results.status == "ok"]
    if "metric.recall" in rows:
        rows = rows[(rows.algorithm != "graph") | (rows["metric.recall"] >= min_recall - 1e-12)]
    case_names = rows.case.fillna("")
    rows = rows.assign(
        backend=rows.backend.str.replace(r"\[.*\]", "", regex=True),
        threads=case_names.str.extract(r"threads=(\d+)", expand=False).fillna("1").astype(int),
        work=rows.benchmark + " " + case_names.str.replace(r",?threads=\d+", "", regex=True),
    )
    times = 1e3 * rows.pivot_table("time_s", ["work", "phase", "threads"], "backend", "min")
    compiled, peers = times.reindex(columns=COMPILED), times.drop(columns=COMPILED, errors="ignore")
    thread_counts = compiled.index.get_level_values("threads")
    single = compiled[thread_counts == 1].droplevel("threads")
    single = single.reindex(compiled.index.droplevel("threads")).set_axis(compiled.index)
    table = compiled.assign(
        peer=peers.dropna(how="all").idxmin(axis=1) if len(peers.columns) else None,
        lead=peers.min(axis=1) / compiled.min(axis=1),
        compiler_ratio=compiled.max(axis=1, skipna=False) / compiled.min(axis=1),
        thread_gain=(single / compiled).min(axis=1).where(thread_counts > 1),
    )
    return table.reset_index().sort_values("lead", kind="stable")


def check_targets(table: pd.DataFrame) -> list[tuple[str, bool]]:
    """Return each target's figure, and whether it is met."""
    leads, ratios, gains = (
        table[column].dropna() for column in ("lead", "compiler_ratio", "thread_gain")
    )
    mean_lead = np.exp(np.log(leads).mean())
    violations = {
        "slower than a peer": leads < 1,
        f"compilers over {MAX_COMPILER_RATIO}x apart": ratios > MAX_COMPILER_RATIO,
        "without a time from both compilers": table.compiler_ratio.isna(),
        "slower than on one thread": gains < 1,
    }
    return [
        (f"geometric mean lead: {mean_lead:.2f}x", mean_lead >= MIN_MEAN_LEAD),
        *(
            (f"{name}: {row.sum()} of {len(row)}", not row.any())
            for name, row in violations.items()
        ),
    ]


@click.command(help=__doc__.replace("\n\n    ", "\n\n\b\n    "))
@click.argument("run_directory", type=click.Path(exists=True, path_type=Path))
@click.option("--recall", default=0.95, help="The minimum recall of a graph search that counts.")
def main(run_directory: Path, recall: float) -> None:
    table = compute_leads(algorace.open_run(run_directory).table, recall)
    print(table.to_string(index=False, na_rep="", float_format="{:.3g}".format))
    targets = check_targets(table)
    for figure, is_met in targets:
        print(f"{'met' if is_met else 'MISSED':6} {figure}")
    sys.exit(not all(is_met for _, is_met in targets))


if __name__ == "__main__":
    main()
