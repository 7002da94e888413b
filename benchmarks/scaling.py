"""What ten times the input costs in generators, file readers and checks.

Run it as `python benchmarks/scaling.py [TEXT]`, where TEXT keeps the rows that hold it. A smaller
cost counts as at least the noise. It exits with 1 if any growth is past the limit.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file

import algorace
from algorace.plugins.registry import load_algorithm
from algorace.problem import Mismatch, Trial, Workspace
from algorace_worker import memory
from algorace_worker.phases import PhaseRunner

LIMIT = 25
"""Ten, times a sort's logarithm, times the cost of leaving the cache. A square would be 100."""
NOISE = pd.Series({"s": 0.002, "bytes": 2**22})

ZIPF, VECTORS = {"generator": "zipf", "n": 10**5}, {"generator": "vectors", "n": 10**5}
POINTS, BLOBS = {"generator": "gaussian", "n": 5000}, {"generator": "blobs", "n": 20_000}
ROWS, GRAPH = {"generator": "gaussian", "n": 10**4}, {"generator": "block_model", "n": 5000}
GENERATED = [
    ("sketch", "count_min", ZIPF, {"width": 1000, "depth": 5}),
    ("sketch", "count_median", ZIPF | {"deletions": 0.3}, {"width": 1000, "depth": 5}),
    ("sketch", "simple_count", ZIPF, {"k": 128}),
    ("sketch", "l0_sampler", ZIPF | {"deletions": 0.3}, {}),
    ("sketch", "bottom_k", VECTORS, {}),
    ("sketch", "pps_sample", VECTORS, {}),
    ("sketch", "minhash", {"generator": "sets", "n": 1000}, {}),
    ("ann_index", "exact", POINTS, {}),
    ("ann_index", "lsh", {"generator": "patches", "n": 3000}, {"metric": "l1"}),
    ("ann_index", "graph", POINTS | {"n": 2000}, {}),
    ("clusterer", "kmeans", BLOBS, {"k": 8, "max_iter": 5, "tol": 0}),
    ("clusterer", "stream_kmeans", BLOBS, {"k": 8, "max_iter": 5}),
    ("clusterer", "gmm", BLOBS, {"k": 4, "init": "random", "max_iter": 5, "tol": 0}),
    ("clusterer", "spectral", {"generator": "communities", "n": 2000}, {"k": 4}),
    ("tree_splitter", "best_split", ROWS, {}),
    ("tree_splitter", "tree", ROWS, {"max_depth": 6}),
    ("tree_splitter", "histogram_tree", ROWS, {"max_depth": 6}),
    ("sgd_model", "logistic", {"generator": "clicks", "n": 20_000}, {}),
    ("sgd_model", "kalman", {"generator": "linear", "n": 200}, {"epochs": 2}),
    ("sgd_model", "rnn", {"generator": "nonlinear", "n": 200}, {"epochs": 2}),
    ("gnn_layer", "aggregate", GRAPH | {"generator": "power_law"}, {"reduce": "max"}),
    *(("gnn_layer", name, GRAPH, {}) for name in ("gcn", "sage", "gat", "pool")),
    ("gnn_layer", "janossy", GRAPH | {"n": 500}, {"samples": 2}),
    ("gnn_layer", "node_classifier", GRAPH, {"epochs": 4}),
]


def numbers(rng, n):
    return pd.DataFrame(rng.normal(size=(n, 8)).round(4), columns=list("abcdefgh"))


def classified(rng, n):
    return numbers(rng, n).assign(hue=rng.choice(["red", "blue"], n), target=rng.integers(0, 2, n))


def pairs(rng, n):
    return pd.DataFrame({"source": rng.integers(0, n, 5 * n), "target": rng.integers(0, n, 5 * n)})


def csv(table, **options):
    return lambda rng, n, path: table(rng, n).to_csv(path, index=False, **options)


def words(rng, n, path):
    lines = (" ".join(f"w{word}" for word in line) for line in rng.zipf(1.2, (n, 8)))
    path.write_text("\n".join(lines))


def weights(rng, n):
    return pd.DataFrame({"id": np.arange(n), "weight": rng.random(n).round(4)})


def libsvm(rng, n, path):
    dump_svmlight_file(numbers(rng, n), rng.integers(0, 2, n), str(path))


def parquet(rng, n, path):
    classified(rng, n).to_parquet(path)


def market(rng, n, path):
    io.mmwrite(path, sparse.random_array((n, n), density=5 / n, rng=rng))


def trajectories(rng, n):
    return numbers(rng, n).assign(trajectory=np.arange(n) // 50)


STEPS = {"trajectory": "trajectory", "observations": ["a", "b"], "states": ["c", "d"]}
FILES = [
    ("sketch", "count_min", "file", "ids.txt", csv(pairs, header=False, columns=["source"]), {}),
    ("sketch", "count_min", "text", "words.txt", words, {}),
    ("sketch", "bottom_k", "file", "weights.csv", csv(weights), {}),
    ("sketch", "minhash", "file", "members.csv", csv(pairs), {}),
    ("sketch", "minhash", "text", "lines.txt", words, {}),
    ("ann_index", "exact", "file", "points.csv", csv(numbers), {}),
    ("clusterer", "kmeans", "file", "points.csv.gz", csv(numbers), {}),
    ("tree_splitter", "tree", "file", "rows.csv", csv(classified), {}),
    ("tree_splitter", "tree", "file", "rows.pq", parquet, {}),
    ("sgd_model", "logistic", "file", "rows.svm", libsvm, {}),
    ("sgd_model", "kalman", "file", "steps.csv", csv(trajectories), STEPS),
    ("gnn_layer", "aggregate", "graph", "edges.csv", csv(pairs), {}),
    ("gnn_layer", "aggregate", "graph", "edges.mtx", market, {}),
]
FILE_ROWS = 30_000


def cost(work):
    """The result, its processor seconds and the memory that it took."""
    pyarrow.default_memory_pool().release_unused()
    level = memory.reset_peak_memory()
    start = time.process_time()
    result = work()
    return result, time.process_time() - start, memory.read_peak_increase(level)


def generated(problem, name, data, params, scale, workspace):
    algorithm = load_algorithm(problem, name)
    settings = {**data, "n": data["n"] * scale}
    source = algorithm.source(settings.pop("generator")).model_validate(settings)
    inputs, *spent = cost(lambda: source.load(workspace))
    yield "generate", *spent
    trial = Trial(inputs, algorithm.params.model_validate(params))

    def output(backend):
        factory = partial(algorace.create, problem, name, backend)
        workload = algorithm.create_workload(factory, trial.inputs, trial.params)
        return PhaseRunner(workload, lambda: None).gather_output()

    cython_output, numba_output = output("cython"), output("numba")

    def check():
        algorithm.admit(trial)
        algorithm.assess(trial, cython_output)
        try:
            algorithm.compare(trial, cython_output, numba_output)
        except Mismatch:
            assert algorithm.excuse(trial, cython_output, numba_output)

    yield "check", *cost(check)[1:]
    rng = np.random.default_rng(0)
    yield "perturb", *cost(lambda: algorithm.perturb(inputs, rng, workspace))[1:]


def read(problem, name, key, file, write, settings, scale, workspace):
    path = workspace.folder / file
    write(np.random.default_rng(0), FILE_ROWS * scale, path)
    source = load_algorithm(problem, name).source(key).model_validate({key: path, **settings})
    yield f"read {file}", *cost(lambda: source.load(workspace))[1:]


def least_costs(steps, spec, scale):
    """Each step's seconds and bytes. The first of two passes pays for imports and new memory."""
    with tempfile.TemporaryDirectory() as directory:
        rows = [row for _ in range(2) for row in steps(*spec, scale, Workspace(Path(directory)))]
    return pd.DataFrame(rows, columns=["step", "s", "bytes"]).groupby("step", sort=False).min()


def main(keyword=""):
    tables = {}
    for steps, specs in ((generated, GENERATED), (read, FILES)):
        for spec in (each for each in specs if keyword in str(each[:4])):
            small, large = (least_costs(steps, spec, scale) for scale in (1, 10))
            growth = large / small.clip(lower=NOISE, axis=1)
            tables[spec[1], len(tables)] = large.join(growth.add_suffix(" growth"))
    table = pd.concat(tables).droplevel(1)
    print(table.to_string(float_format="{:.3g}".format))
    worst = table[["s growth", "bytes growth"]].max()
    print(f"at most {worst.iloc[0]:.1f}x the time and {worst.iloc[1]:.1f}x the memory")
    return bool(worst.max() > LIMIT)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
