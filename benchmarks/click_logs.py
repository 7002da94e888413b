"""Loading a million click-log lines, beside pyarrow reading and splitting them."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from algorace.problem import Workspace
from algorace_problems.sgd_model.data import Clicks
from algorace_problems.sgd_model.files import ClickLogs

LINE_COUNT, ROUNDS, MAX_TIME_RATIO = 10**6, 5, 2


def write_log(path, workspace):
    rows = Clicks(n=LINE_COUNT, test_share=0).load(workspace).train
    X = rows.features
    depth, position, gender, age = (X.data[X.indptr[:-1] + k].astype(int) for k in range(4))
    tokens = pa.array(X.indices[X.indices >= 4] - 4).cast(pa.string())
    starts = (X.indptr - 4 * np.arange(LINE_COUNT + 1)).astype(np.int32)
    lists = pc.binary_join(pa.ListArray.from_arrays(starts, tokens), ",")
    fields = [rows.labels, depth, position, rows.users, gender, age, lists]
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="|", quoting_style="none")
    pyarrow.csv.write_csv(pa.table(fields, names=list("abcdefg")), path, options)


def read_and_split(path):
    table = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(autogenerate_column_names=True),
        pyarrow.csv.ParseOptions(delimiter="|"),
    )
    return pc.split_pattern(table.column(6), ",")


def measure_seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as directory:
        path, workspace = Path(directory) / "train.txt", Workspace(Path(directory))
        write_log(path, workspace)
        readers = lambda: ClickLogs(log=path).load(workspace), lambda: read_and_split(path)
        rounds = [[measure_seconds(function) for function in readers] for _ in range(ROUNDS)]
    algorace_seconds, pyarrow_seconds = np.median(rounds, axis=0)
    ratio = statistics.median(a / b for a, b in rounds)
    print(f"load {algorace_seconds:.2f} s, pyarrow {pyarrow_seconds:.2f} s")
    print(f"{ratio:.2f}x (target: under {MAX_TIME_RATIO}x)")
    return ratio >= MAX_TIME_RATIO


if __name__ == "__main__":
    sys.exit(main())
