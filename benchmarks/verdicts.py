"""How often is identical code called different, and 2% more work called slower?

Each run has twenty cases: a Python loop, dict and string work, NumPy and numba, at five sizes.
Finished runs in --out are kept, so the command can be stopped and started again.
"""

import contextlib
import multiprocessing
import os
import random
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
from workloads import KINDS

import algorace

WORKLOADS = Path(__file__).with_name("workloads.py")
# The rival, its true speed-up, and the settings of each trial.
TRIALS = {
    "identical": ("run_50_passes_again", 1, {}),
    "two-percent": ("run_51_passes", 50 / 51, {"precision": 0.01}),
}


def stream_memory_intermittently(seed):
    """Stream through memory and then rest, each for 0.2 to 2 seconds."""
    rng, block = random.Random(seed), np.ones(2**23)
    while True:
        end = time.monotonic() + rng.uniform(0.2, 2)
        while time.monotonic() < end:
            block += 1
        time.sleep(rng.uniform(0.2, 2))


@contextlib.contextmanager
def apply_load(seed):
    count = os.process_cpu_count() or 1
    processes = [
        multiprocessing.Process(target=stream_memory_intermittently, args=(seed * count + index,))
        for index in range(count)
    ]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()


def measure_run(directory, trial, seed, load):
    """The rival's rows, with each case's seconds in the journal."""
    rival, _, measure = TRIALS[trial]
    data = {"n": [10, 30, 100, 300, 1000], "kind": KINDS, "seed": seed}
    benchmark = {
        "problem": "function",
        "data": {"generator": f"{WORKLOADS}:make_args", **data},
        "backends": {"base": f"{WORKLOADS}:run_50_passes", "rival": f"{WORKLOADS}:{rival}"},
    }
    wall_time_path = directory / "wall_seconds.txt"
    if not wall_time_path.exists():
        with apply_load(seed) if load else contextlib.nullcontext():
            start = time.perf_counter()
            algorace.run({"measure": measure, "benchmarks": [benchmark]}, directory)
            wall_time_path.write_text(str(time.perf_counter() - start))
    run = algorace.open_run(directory)
    seconds = [sum(round_.seconds for round_ in each.rounds) for each in run.case_results]
    # Calibration, start-up and the report are in no round, so they are spread over the cases.
    overhead = (float(wall_time_path.read_text()) - sum(seconds)) / len(seconds)
    return run.table.query("backend == 'rival'").assign(seconds=np.add(seconds, overhead))


@click.command(help=__doc__)
@click.argument("trial", type=click.Choice(list(TRIALS)))
@click.option("--runs", default=5, show_default=True)
@click.option("--load", is_flag=True, help="Race beside a busy process for each CPU, on and off.")
@click.option("--out", type=Path, default="runs/verdicts", show_default=True)
def main(trial, runs, load, out):
    name = f"{trial}-{'load' if load else 'quiet'}"
    rows = pd.concat(
        [measure_run(out / f"{name}-{seed}", trial, seed, load) for seed in range(runs)],
        ignore_index=True,
    )
    print(pd.crosstab(rows["data.kind"], rows.verdict.fillna(rows.status), margins=True))
    truth = TRIALS[trial][1]
    covered_count = ((rows.speedup_low <= truth) & (truth <= rows.speedup_high)).sum()
    print(f"{covered_count} of {len(rows)} intervals hold {truth:.4f}.")
    print(f"Median: {rows.rounds.median():g} rounds and {rows.seconds.median():.2f} s a case.")


if __name__ == "__main__":
    main()
