import gzip

import numpy as np
import pytest

from algorace.errors import InputError
from algorace.problem import Workspace
from algorace_problems.clusterer.files import GraphFile, PointFile
from algorace_problems.io.graphs import read_graph
from algorace_problems.io.options import GraphOptions
from support import public_data

MATRIX_MARKET_HEADER = "%%MatrixMarket matrix coordinate real general\n"


def load_graph(path):
    return read_graph(GraphOptions(graph=path), Workspace(path.parent))


def test_labels_and_weights_come_from_columns(tmp_path):
    path = tmp_path / "points.csv.gz"
    path.write_bytes(gzip.compress("\ufeffx;Kind;y;w\r\n1;b;2;0.5\r\n3;a;4;2\r\n".encode()))
    data = PointFile(file=path, label_column="kind", weight_column=-1).load(Workspace(tmp_path))
    assert data.points.tolist() == [[1, 2], [3, 4]]
    assert (data.true_labels.tolist(), data.weights.tolist()) == ([1, 0], [0.5, 2])


@pytest.mark.parametrize(
    ("choice", "points"),
    [({"drop": ["name"]}, [[1, 2], [3, 4]]), ({"columns": ["Y", 0]}, [[2, 1], [4, 3]])],
)
def test_text_column_can_be_dropped(project, choice, points):
    path, workspace = (
        project.write("p.csv", "x,name,y\n1,a,2\n3,,4\n"),
        Workspace(project.directory),
    )
    assert PointFile(file=path, **choice).load(workspace).points.tolist() == points
    with pytest.raises(InputError, match=r"column 'name'.*`drop`"):
        PointFile(file=path).load(workspace)


def test_array_columns_are_selected_by_index(tmp_path):
    np.save(path := tmp_path / "points.npy", [[1, 2, 3]])
    assert PointFile(file=path, drop=[-2]).load(Workspace(tmp_path)).points.tolist() == [[1, 3]]
    for drop, cause in (["x"], "unknown column 'x'"), ([3], "no column 3"), ([0, 1, 2], "remains"):
        with pytest.raises(InputError, match=cause):
            PointFile(file=path, drop=drop).load(Workspace(tmp_path))


def test_label_file_must_match_row_count(tmp_path):
    np.save(tmp_path / "points.npy", np.eye(3, dtype=np.float32))
    source = {"file": tmp_path / "points.npy", "labels": tmp_path / "labels.npy"}
    np.save(source["labels"], [7, 3, 7])
    data = PointFile(**source).load(Workspace(tmp_path))
    assert (data.points.dtype, data.true_labels.tolist()) == (np.float32, [1, 0, 1])
    np.save(source["labels"], [7])
    with pytest.raises(InputError, match="1 labels, not 3"):
        PointFile(**source).load(Workspace(tmp_path))


def test_edge_list_preserves_direction_and_large_ids(project):
    big = 2**63 + 1
    graph = load_graph(project.write("edges.txt", f"# a comment\n5 {big}\n5 {big}\n5 {big + 1}\n"))
    assert graph.ids.tolist() == [5, big, big + 1]
    assert graph.adjacency.toarray().tolist() == [[0, 0, 0], [1, 0, 0], [1, 0, 0]]


def test_named_nodes_take_labels_by_id(project):
    edges = project.write("edges.csv", "source,target,weight\nb,a,2\nc,b,0.5\n")
    labels = project.write("labels.csv", "node,label\nc,1\na,2\nb,2\n")
    data = GraphFile(graph=edges, labels=labels).load(Workspace(project.directory))
    assert data.points.toarray().tolist() == [[0, 2, 0], [0, 0, 0.5], [0, 0, 0]]
    assert data.true_labels.tolist() == [1, 1, 0]


def test_header_determines_column_order(project):
    graph = load_graph(project.write("e.csv", "Weight,target,note,source\n7,1,x,2\n"))
    assert graph.adjacency.toarray().tolist() == [[0, 7], [0, 0]]


def test_header_above_text_ids_is_not_edge(project):
    assert load_graph(project.write("e.csv", "Source,Target\nb,a\nc,b\n")).ids.tolist() == [*"abc"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.mtx", f"{MATRIX_MARKET_HEADER}3 3 2\n1 2 1\n", "Truncated"),
        ("a.mtx", f"{MATRIX_MARKET_HEADER}3 2 1\n1 2 1\n", "not square"),
        ("a.mtx", f"{MATRIX_MARKET_HEADER}3 3 99999999999\n1 2 1\n", "too short"),
        ("a.mtx", f"{MATRIX_MARKET_HEADER}3 3 1\n1 2 nan\n", "not a finite"),
        ("a.mtx", f"{MATRIX_MARKET_HEADER}3 3 1\n1 2 1,5\n", "comma"),
        ("a.mtx", "", "Matrix Market"),
        ("a.txt", "1 2 3 4\n5 6 7 8\n", "4 columns"),
    ],
)
def test_invalid_graph_error_names_cause(project, name, text, cause):
    with pytest.raises(InputError, match=cause):
        load_graph(project.write(name, text))


@pytest.mark.parametrize(
    ("name", "nodes", "edges"), [("karate.mtx", 34, 156), ("Wiki-Vote.txt", 7115, 103_689)]
)
def test_public_graphs_have_known_sizes(name, nodes, edges):
    graph = load_graph(public_data(f"graphs/{name}"))
    assert (len(graph.ids), graph.adjacency.nnz) == (nodes, edges)


def test_suite_with_files_runs(project):
    project.write("points.txt", "0 0\n0 1\n9 9\n9 8\n")
    project.write("centres.txt", "1 1\n5 5\n")
    process = project.race("""
        backends: [python, cython]
        measure: {rounds: 1}
        benchmarks:
          - name: files
            problem: clusterer
            algorithm: kmeans
            data: {file: points.txt}
            params: {k: 2, init: [centres.txt, [[0, 0], [9, 9]], kmeans++]}
    """)
    assert process.returncode == 0, process.stderr
    assert project.results["metric.cost"].tolist() == [1] * 6
