"""Vector files: binary formats, prefixes, id columns, metrics and published neighbours."""

import gzip
import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import algorace
from algorace.errors import InputError
from algorace.problem import Trial
from algorace_problems.ann_index.files import VectorFile
from algorace_problems.ann_index.params import ExactParams
from algorace_problems.ann_index.search import Exact
from algorace_problems.io import tables
from support import public_data

ROWS = np.random.default_rng(0).integers(1, 128, size=(20_000, 4))
QUERY = "query.txt", "1 2 3 4\n"


def to_bin(rows, dtype):
    return np.array(rows.shape, "<u4").tobytes() + rows.astype(dtype).tobytes()


def to_npy(rows):
    np.save(buffer := io.BytesIO(), rows)
    return buffer.getvalue()


FORMATS = {
    "a.fbin": to_bin(ROWS, "<f4"),
    "a.u8bin": to_bin(ROWS, "u1"),
    "a.i8bin": to_bin(ROWS, "i1"),
    "a.fbin.gz": gzip.compress(to_bin(ROWS, "<f4")),
    "a.ivecs": np.insert(ROWS, 0, 4, axis=1).astype("<i4").tobytes(),
    "a.npy": to_npy(ROWS),
    "a.csv": pd.DataFrame(ROWS).to_csv().encode(),
}


def compute_metrics(workload, **params):
    trial = Trial(workload, ExactParams(**params))
    Exact().admit(trial)
    index = algorace.create("ann_index", "exact", "cython", params)
    index.build(workload.points)
    ids, distances = index.query(workload.queries, params["k"])
    return Exact().assess(trial, {"ids": ids, "distances": distances})


@pytest.mark.parametrize("name", FORMATS)
def test_format_is_read_with_column_selection(load, name):
    file = name, FORMATS[name]
    np.testing.assert_array_equal(load(VectorFile, file=file, query_file=QUERY).points, ROWS)
    workload = load(VectorFile, file=file, query_file=QUERY, drop=[-2])
    np.testing.assert_array_equal(workload.points, ROWS[:, [0, 1, 3]])
    assert workload.queries.tolist() == [[1, 2, 4]]


@pytest.mark.parametrize("name", FORMATS)
def test_n_does_not_read_past_prefix(load, monkeypatch, name):
    monkeypatch.setattr(tables, "FIRST_PREFIX_BYTES", 1000)
    file = name, FORMATS[name][: len(FORMATS[name]) * 3 // 4 + 1] + b"\xff"
    with pytest.raises(InputError):
        load(VectorFile, file=file, query_file=QUERY)
    np.testing.assert_array_equal(
        load(VectorFile, file=file, query_file=QUERY, n=9).points, ROWS[:9]
    )


def test_n_bounds_memory_for_huge_file(load):
    def write_sparse_file(path):
        with path.open("wb") as stream:
            stream.write(np.array([2**26, 4], "<u4").tobytes() + ROWS.astype("<f4").tobytes())
            stream.truncate(8 + 2**30)

    load(VectorFile, file=("warm.fbin", FORMATS["a.fbin"]))
    tracemalloc.start()
    workload = load(VectorFile, file=("a.fbin", write_sparse_file), n=50)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2**22
    assert (len(workload.points), len(workload.queries)) == (50, 100)
    assert sorted(workload.points.tolist() + workload.queries.tolist()) == sorted(
        ROWS[:150].tolist()
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "requires 8"),
        (FORMATS["a.fbin"][:-1], "truncated"),
        (FORMATS["a.fbin"] + b"0", "longer"),
    ],
    ids=["empty", "truncated", "trailing bytes"],
)
def test_invalid_fbin_is_refused(load, content, cause):
    with pytest.raises(InputError, match=cause):
        load(VectorFile, file=("a.fbin", content))


@pytest.mark.parametrize("selection", [{"drop": [-1]}, {"drop": [2]}, {"columns": [0, 1]}])
def test_id_column_only_in_points_is_dropped(load, selection):
    files = {
        "file": ("a.tsv", "0.5\t1.5\t101\n2.5\t3.5\t102\n"),
        "query_file": ("q.tsv", "2.4\t3.4\n"),
    }
    with pytest.raises(
        InputError, match=r"has 2 columns, and a.tsv has 3. Use `columns` or `drop`"
    ):
        load(VectorFile, **files)
    workload = load(VectorFile, **files, **selection)
    assert workload.points.tolist() == [[0.5, 1.5], [2.5, 3.5]]
    assert workload.queries.tolist() == [[2.4, 3.4]]


def test_query_columns_match_by_name(load):
    workload = load(VectorFile, file=("a.csv", "x,y\n1,2\n"), query_file=("q.csv", "y,x\n4,3\n"))
    assert workload.queries.tolist() == [[3, 4]]


@pytest.mark.parametrize(
    ("truth", "expected"),
    [("2 3\n", 1), ("3 2\n", 1), ("2 1\n", 1), ("2 5\n", 0.5), ("5 4\n", 0), ("0 4\n", 0)],
)
def test_published_recall_counts_published_neighbours(load, truth, expected):
    points = "a.txt", "".join(f"{x} 0.5\n" for x in (0.5, 1.5, 2.5, 3.5, 9.5, 19.5))
    files = {"query_file": ("q.txt", "2.5 0.5\n"), "truth": ("t.txt", truth)}
    metrics = compute_metrics(load(VectorFile, file=points, **files), k=2)
    assert (metrics["recall"], metrics["published_recall"]) == (1, expected)


def test_published_recall_matches_each_tie_once(load):
    files = {"query_file": ("q.txt", "2.5\n"), "truth": ("t.txt", "1 3\n")}
    workload = load(VectorFile, file=("a.txt", "0.5\n1.5\n2.5\n3.5\n"), **files)
    assert compute_metrics(workload, k=2)["published_recall"] == 0.5


def test_sift_published_recall_is_1(load):
    names = {"file": "base.fvecs", "query_file": "query.fvecs", "truth": "groundtruth.ivecs"}
    workload = load(VectorFile, **{key: public_data(f"sift/{name}") for key, name in names.items()})
    assert compute_metrics(workload, k=100)["published_recall"] == 1


def test_truth_applies_to_prefix_only_if_it_contains_all_neighbours(load, notes):
    ids = np.array([[3, 7]])
    truth = "t.ibin", to_bin(ids, "<i4") + np.ones(2, "<f4").tobytes()
    files = {"file": ("a.fbin", FORMATS["a.fbin"]), "query_file": QUERY, "truth": truth}
    assert load(VectorFile, **files, n=8).published.tolist() == [[3, 7]]
    assert load(VectorFile, **files, n=7).published is None
    assert notes[-1] == "t.ibin: its neighbours are ignored, since some are past `n: 7`"


@pytest.fixture
def write_hdf5(tmp_path):
    h5py = pytest.importorskip("h5py")

    def write_file(distance):
        with h5py.File(tmp_path / "a.hdf5", "w") as root:
            root["train"] = [[0.0, 0], [10, 0], [1, 1], [0, 0], [0, 5]]
            root["test"] = [[0.0, 0], [1, 0.1], [0.1, 1]]
            root["neighbors"] = [[0], [1], [4]]
            root.attrs["distance"] = distance
        return tmp_path / "a.hdf5"

    return write_file


def test_hdf5_metric_is_default_and_conflict_is_error(load, write_hdf5):
    path = write_hdf5("angular")
    assert VectorFile(file=path).get_default_params() == {"metric": "cosine"}
    with pytest.raises(InputError, match=r"`params.metric` is l2, but the file's metric is cosine"):
        compute_metrics(load(VectorFile, file=path), k=1, metric="l2")
    assert VectorFile(file=path, ignore_file_metric=True).get_default_params() == {}
    metrics = compute_metrics(
        load(VectorFile, file=path, ignore_file_metric=True), k=1, metric="l2"
    )
    assert "published_recall" not in metrics
    with pytest.raises(InputError, match=r"'hamming'.*set `ignore_file_metric: true`"):
        load(VectorFile, file=write_hdf5("hamming"))


def test_zero_vectors_are_dropped_and_neighbours_renumbered(load, write_hdf5):
    path = write_hdf5("angular")
    with pytest.raises(
        InputError, match=r"points\[0\] is a zero vector.*`data.zero_vectors: drop`"
    ):
        compute_metrics(load(VectorFile, file=path), k=1, metric="cosine")
    workload = load(VectorFile, file=path, zero_vectors="drop")
    assert workload.points.tolist() == [[10, 0], [1, 1], [0, 5]]
    assert (len(workload.queries), workload.published.tolist()) == (2, [[0], [2]])
    assert compute_metrics(workload, k=1, metric="cosine")["published_recall"] == 1


def test_hdf5_prefix(load, write_hdf5):
    workload = load(VectorFile, file=write_hdf5("euclidean"), n=2, queries=2)
    assert (workload.points.tolist(), workload.published.tolist()) == (
        [[0, 0], [10, 0]],
        [[0], [1]],
    )


def test_run_uses_hdf5_metric_by_default(project, write_hdf5):
    suite = """
        backends: [cython]
        measure: {rounds: 1}
        benchmarks:
          - problem: ann_index
            algorithm: exact
            data: {file: PATH, zero_vectors: drop}
            params: {k: 1}
    """.replace("PATH", str(write_hdf5("angular")))
    assert project.race(suite.replace("k: 1", "k: 1, metric: l2")).returncode == 2
    assert project.race(suite).returncode == 0
    assert set(project.results["param.metric"]) == {"cosine"}
