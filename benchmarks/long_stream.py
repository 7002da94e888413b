"""Read a stream as long as the course's 196 million words, beside pyarrow's streaming reader.

    python benchmarks/long_stream.py make DIRECTORY [--gzip]   # 1.3 GB, and a suite for it
    python benchmarks/long_stream.py read DIRECTORY [--gzip]   # exits with 1 if a target is missed
    python benchmarks/long_stream.py race DIRECTORY [--gzip]

Memory is the peak of anonymous resident pages in any one process, so mapped files do not count.
It is read from /proc, on Linux.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

from algorace.problem import Workspace
from algorace_problems.sketch.files import IdFile

MAX_TIME_RATIO = 1.5
MAX_BYTES = 500e6
SUITE = """\
name: long-stream
backends: [cython, numba]
measure: {{precision: 0.1, budget: 1, timeout: 120}}
benchmarks:
  - name: count-min
    problem: sketch
    algorithm: count_min
    data: {{file: {name}}}
    params: {{width: 10000, depth: 5}}
"""


def write_stream(path: Path, lines: int) -> None:
    """Zipf's law over a million words, whose ids say nothing of their frequency."""
    rng = np.random.default_rng(0)
    ids = rng.permutation(10**6) + 1
    options = pyarrow.csv.WriteOptions(include_header=False)
    with pa.output_stream(path) as stream:
        for start in range(0, lines, 2**22):
            ranks = (len(ids) + 1.0) ** rng.random(min(2**22, lines - start))
            pyarrow.csv.write_csv(pa.table({"id": ids[ranks.astype(int) - 1]}), stream, options)
    path.with_name(f"{path.name}.yaml").write_text(SUITE.format(name=path.name))


@contextmanager
def track_peak_memory() -> Iterator[list[int]]:
    peak, done = [0], threading.Event()

    def sample_memory() -> None:
        while not done.wait(0.05):
            for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
                with suppress(OSError, IndexError):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    size = 1024 * int(re.findall(r"RssAnon:\s+(\d+)", status)[0])
                    peak[0] = max(peak[0], size)

    sampler = threading.Thread(target=sample_memory)
    sampler.start()
    try:
        yield peak
    finally:
        done.set()
        sampler.join()


def read_with_pyarrow(path: Path, _scratch: Path) -> int:
    reader = pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(column_names=["id"]),
        convert_options=pyarrow.csv.ConvertOptions(column_types={"id": pa.int64()}),
    )
    return sum(len(batch) for batch in reader)


def read_with_algorace(path: Path, scratch: Path) -> int:
    return len(IdFile(file=path).load(Workspace(scratch)).keys)


def time_reader(reader: Callable[[Path, Path], int], path: Path) -> float:
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        start = time.perf_counter()
        rows = reader(path, Path(scratch))
        seconds = time.perf_counter() - start
    print(f"{reader.__name__}: {rows:,} rows in {seconds:.2f} s", flush=True)
    return seconds


def benchmark_reading(path: Path) -> bool:
    with track_peak_memory() as peak:
        ratios = [
            time_reader(read_with_algorace, path) / time_reader(read_with_pyarrow, path)
            for _ in range(3)
        ]
    ratio = statistics.median(ratios)
    print(f"{ratio:.2f}x pyarrow's time (at most {MAX_TIME_RATIO})")
    print(f"{peak[0] / 1e6:.0f} MB at peak")
    return ratio <= MAX_TIME_RATIO and peak[0] <= MAX_BYTES


def benchmark_suite(path: Path) -> bool:
    with track_peak_memory() as peak:
        command = [sys.executable, "-m", "algorace", "run", f"{path.name}.yaml"]
        status = subprocess.call(command, cwd=path.parent)
    print(f"{peak[0] / 1e6:.0f} MB in the largest process")
    return status == 0 and peak[0] <= MAX_BYTES


@click.command(help=__doc__)
@click.argument("step", type=click.Choice(["make", "read", "race"]))
@click.argument("directory", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--gzip", is_flag=True)
@click.option("--lines", default=196_000_000)
def main(step: str, directory: Path, gzip: bool, lines: int) -> None:
    path = directory / ("words.txt.gz" if gzip else "words.txt")
    if step == "make":
        directory.mkdir(parents=True, exist_ok=True)
        write_stream(path, lines)
    elif not (benchmark_reading if step == "read" else benchmark_suite)(path):
        sys.exit(1)


if __name__ == "__main__":
    main()
