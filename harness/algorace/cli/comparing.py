"""`algorace compare`."""

from pathlib import Path

from algorace.analysis.comparison import COMPARISON_COLUMNS, compare_runs
from algorace.cli.console import make_console, print_table, printable
from algorace.cli.json_output import print_comparison
from algorace.plugins.registry import load_view
from algorace.reporting.run import open_run
from algorace.storage.run_directory import replace_file

STYLES = {"wrong": "red", "missing": "red", "slower": "red", "faster": "green", "fixed": "green"}


def compare_directories(
    old: Path, new: Path, fail_slower: float | None, out: Path, as_json: bool
) -> int:
    comparison = compare_runs(open_run(old), open_run(new), fail_slower)
    console = make_console(stderr=as_json)
    if as_json:
        print_comparison(comparison)
    if comparison.notable_changes:
        rows = (
            (change.format_cells(), STYLES.get(change.kind, ""))
            for change in comparison.notable_changes
        )
        print_table(console, COMPARISON_COLUMNS, rows, numeric=["old", "new"])
    for note in comparison.notes:
        console.print(printable(note), style="dim")
    console.print(comparison.headline, style="bold")
    for name, text in load_view("comparison")(comparison).items():
        replace_file(out / name, text)
        console.print(printable(f"Wrote {out / name}"), soft_wrap=True)
    return comparison.exit_code
