"""Generated graphs, and files of edges and nodes."""

import numpy as np
import pytest
from scipy import sparse

from algorace.errors import InputError
from algorace.problem import Workspace
from algorace_problems.gnn_layer.data import BlockModel, PowerLaw
from algorace_problems.gnn_layer.files import GraphFile
from support import public_data

EDGES = "# From\tTo\n10\t700\n700\t35\n10\t35\n"
NODES = "700\t1\t0.5\tcat\n10\t0\t2\tdog\n35\t1\t3\tcat\n99\t0\t4\t?\n"
MATRIX = [[0, 1, 0, 0], [0, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0]]


@pytest.fixture
def load(project):
    def read(edges=EDGES, nodes=None, **options):
        graph = project.write("edges.txt", edges) if isinstance(edges, str) else edges
        table = nodes and project.write("nodes.txt", nodes)
        source = GraphFile(graph=graph, nodes=table, **options)
        return source.load(Workspace(project.directory, note=read.notes.append))

    read.notes = []
    return read


def test_features_default_to_a_constant_or_the_degree(load):
    assert load().features.tolist() == [[1], [1], [1]]
    assert load(features="degree").features.tolist() == [[0], [2], [1]]
    assert load(features="degree", undirected=True).features.tolist() == [[2], [2], [2]]


def test_undirected_adds_only_missing_reverse_edges(load):
    graph = load("1 2 -3\n2 3 4\n3 2 5\n3 3 6\n", undirected=True).adjacency
    assert graph.toarray().tolist() == [[0, -3, 0], [-3, 0, 5], [0, 4, 6]]


@pytest.mark.parametrize(
    ("edges", "nodes"),
    [
        (EDGES, NODES),
        (EDGES, "Class;a;ID;b\r\n3;1;700;0.5\r\n8;0;10;2\r\n3;1;35;3\r\n-1;0;99;4\r\n"),
        ("source,target\nb,a\na,c\nb,c\n", "id,p,q,kind\na,1,.5,x\nb,0,2,y\nc,1,3,x\nd,0,4,\n"),
    ],
)
def test_node_table_gives_features_and_labels(load, edges, nodes):
    data = load(edges, nodes)
    assert data.adjacency.toarray().tolist() == MATRIX
    assert data.features.tolist() == [[1, 0.5], [0, 2], [1, 3], [0, 4]]
    assert data.split.labels.tolist() == [0, 1, 0, -1]
    assert data.membership.toarray().tolist() == [[1, 1, 1, 0], [0, 0, 0, 1]]


def test_columns_are_dropped_and_labels_normalised(load):
    data = load(nodes="id,x,note,label\n10,1,a,\u00e9\n35,2,b,e\u0301\n700,3,c,f\n", drop=["note"])
    assert data.features.tolist() == [[1], [2], [3]]
    assert data.split.labels.tolist() == [1, 1, 0]


def test_batch_column_defines_graphs(load):
    data = load(nodes="id,g,x\n10,7,1\n35,2,2\n700,7,3\n", batch="g")
    assert (data.membership @ data.features).tolist() == [[2], [4]]


def test_edge_to_unknown_node_is_error_or_noted(load):
    with pytest.raises(InputError, match=r"1 of its edges.*'41'.*unknown_nodes"):
        load(EDGES + "41\t10\n", NODES)
    data = load(EDGES + "41\t10\n", NODES, unknown_nodes="drop")
    assert data.adjacency.toarray().tolist() == MATRIX
    assert "'41'; they were dropped" in load.notes[-1]


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        (NODES + "10\t1\t1\tdog\n", "line 5.*earlier row"),
        (NODES.replace("\t3\t", "\t?\t"), "line 3.*missing"),
        (NODES.replace("\t3\t", "\t1e60\t"), r"float32: inf at \[2, 1\]"),
        (NODES.replace("0.5", "0,5"), "decimal.*nodes_format"),
    ],
)
def test_invalid_node_table_error_names_cause(load, nodes, cause):
    with pytest.raises(InputError, match=cause):
        load(EDGES, nodes)


def test_npz_gives_graph_features_and_labels(load, tmp_path):
    path = tmp_path / "graph.npz"
    sparse.save_npz(path, sparse.coo_array(np.array(MATRIX)))
    assert load(path).adjacency.toarray().tolist() == MATRIX
    np.savez(path, edge_index=[[1, 0, 1], [0, 2, 2]], x=np.eye(4), y=[5, 2, -1, 5])
    data = load(path)
    assert data.adjacency.toarray().tolist() == MATRIX
    assert np.array_equal(data.features, np.eye(4))
    assert data.split.labels.tolist() == [1, 0, -1, 1]
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=r"graph\.npz: cannot be read"):
        load(path)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"edge_index": [[0], [4]], "x": np.eye(4)}, "node 4"),
        ({"edge_index": np.array([[0], [None]])}, "Object arrays"),
        ({"edge_index": np.ones((3, 2), int)}, "2 rows"),
        ({"edges": [[0], [1]]}, "no edge_index"),
    ],
)
def test_invalid_npz_error_names_cause(load, tmp_path, arrays, cause):
    np.savez(tmp_path / "graph.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        load(tmp_path / "graph.npz")


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "largest"),
    [("Wiki-Vote.txt", 7115, 103_689, 7066), ("karate.mtx", 34, 156, 34)],
)
def test_public_graphs_have_known_components(load, name, nodes, edges, largest):
    data = load(public_data(f"graphs/{name}"))
    assert (len(data.features), data.adjacency.nnz) == (nodes, edges)
    assert data.membership.sum(axis=1).max() == largest


def test_degrees_follow_power_law(tmp_path):
    data = PowerLaw(n=20_000, features="degree", graphs=9).load(Workspace(tmp_path))
    assert data.adjacency.nnz == 200_000
    tail = data.features[data.features >= 30]
    assert 1 + 1 / np.log(tail / 29.5).mean() == pytest.approx(2.5, abs=0.2)
    assert data.membership.shape == (9, 20_000)


def test_block_model_has_expected_mixing_and_split(tmp_path):
    data = BlockModel(n=2001, mixing=0.4).load(Workspace(tmp_path))
    edges, split = data.adjacency.tocoo(), data.split
    inside = split.labels[edges.row] == split.labels[edges.col]
    assert inside.mean() == pytest.approx(0.7, abs=0.02)
    assert np.bincount(split.training_labels + 1).tolist() == [1921, 20, 20, 20, 20]
    assert split.held_out.sum() == 768
    assert (split.training_labels[split.held_out] == -1).all()
