"""Time and size of the reports of a large run, made by repeating the cases of a real one."""

import itertools
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click

import algorace
from algorace.storage.run_directory import RunDirectory


def enlarge(run, rows, directory):
    copies = -(-rows // len(run.rows))
    pairs = [
        (replace(h.case, benchmark=f"{h.case.benchmark} {n}", key=f"{h.case.key}{n}"), h.rounds)
        for n, h in itertools.product(range(copies), run.case_results)
    ]
    with RunDirectory(directory, run.manifest.name) as out:
        out.begin_run(replace(run.manifest, cases=tuple(case for case, _ in pairs)), [])
        for case, rounds in pairs:
            for each in rounds:
                out.append_round(replace(each, case=case.key))
    return copies * len(run.rows)


@click.command(help=__doc__)
@click.argument("run_directory", type=Path)
def main(run_directory):
    for row_count in (1000, 10_000):
        with tempfile.TemporaryDirectory() as directory:
            rows = enlarge(algorace.open_run(run_directory), row_count, directory)
            start = time.perf_counter()
            command = [sys.executable, "-m", "algorace", "report", directory]
            subprocess.run(command, check=True, capture_output=True)
            seconds = time.perf_counter() - start
            size = Path(directory, "report.html").stat().st_size
            print(f"{rows:,} rows: {seconds:.1f} s, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
