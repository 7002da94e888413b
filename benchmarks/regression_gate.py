"""How often does `algorace compare --fail-slower 5%` trip on unchanged code?

It runs one 50-case suite several times, and compares every ordered pair of runs. One more run
does 20% more work in one case, and is compared with each of the others. Finished runs in --out
are kept.
"""

import itertools
from pathlib import Path

import click

import algorace
from algorace.analysis.comparison import compare_runs

WORKLOADS = Path(__file__).with_name("workloads.py")


def measure_run(directory, function):
    data = {"n": list(range(40, 1001, 40)), "kind": ["loop", "numpy"]}
    benchmark = {
        "problem": "function",
        "data": {"generator": f"{WORKLOADS}:make_args", **data},
        "backends": {"mine": f"{WORKLOADS}:{function}"},
    }
    if not (directory / "results.csv").exists():
        algorace.run({"benchmarks": [benchmark]}, directory)
    return algorace.open_run(directory)


@click.command(help=__doc__)
@click.option("--runs", default=5, show_default=True)
@click.option("--out", type=Path, default="runs/regression-gate", show_default=True)
def main(runs, out):
    slowed = measure_run(out / "slowed", "run_60_passes_in_one_case")
    same = [measure_run(out / f"same-{number}", "run_50_passes") for number in range(runs)]
    alarms = [compare_runs(*pair, 0.05).exit_code for pair in itertools.permutations(same, 2)]
    print(f"Unchanged code tripped the gate in {sum(alarms)} of {len(alarms)} comparisons.")
    found = 0
    for run in same:
        comparison = compare_runs(run, slowed, 0.05)
        tripped = [change.case for change in comparison.changes if comparison.fails_gate(change)]
        found += tripped == ["call n=200,kind=loop"]
    print(f"The slowed case, and no other, tripped it in {found} of {runs}.")


if __name__ == "__main__":
    main()
