"""The wall time of `algorace run quick`, and how well it separates `cython` from `numba`.

--beside names the `algorace` command of another installation, which is timed on its own `quick`.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd


def time_quick(command, directory):
    start = time.perf_counter()
    subprocess.run([*command, "run", "quick", "--out", directory], check=True, capture_output=True)
    return time.perf_counter() - start


@click.command(help=__doc__)
@click.option("--beside", metavar="COMMAND")
@click.option("--out", type=Path, help="Keep the run here.")
def main(beside, out):
    with tempfile.TemporaryDirectory() as scratch:
        out = out or Path(scratch, "run")
        print(f"quick: {time_quick([sys.executable, '-m', 'algorace'], out):.0f} s")
        pairs = pd.read_csv(out / "comparisons.csv").query("backend == 'cython' & other == 'numba'")
        half_widths = np.sqrt(pairs.speedup_high / pairs.speedup_low) - 1
        print(f"decided: {(pairs.verdict != 'inconclusive').sum()} of {len(pairs)} phases")
        print(f"median interval: {half_widths.median():.1%} each way")
        if beside:
            print(f"{beside}: {time_quick([beside], Path(scratch, 'other')):.0f} s")


if __name__ == "__main__":
    main()
