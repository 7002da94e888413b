"""Edge lists: times, weights, direction and ids."""

import pandas as pd
import pytest

from algorace.errors import InputError
from algorace_problems.clusterer import files as clusterer_files
from algorace_problems.gnn_layer.files import GraphFile

TIMED_EDGES = "1 2 1500000000\n2 3 1500000060\n1 2 1500000120\n"
PATH = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
UNDIRECTED_PATH = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


@pytest.fixture(params=[GraphFile, clusterer_files.GraphFile], ids=["gnn_layer", "clusterer"])
def read_adjacency(load, request):
    def read_edges(text, **settings):
        data = load(request.param, graph=("edges.txt", text), **settings)
        return (data.adjacency if request.param is GraphFile else data.points).toarray().tolist()

    return read_edges


@pytest.mark.parametrize("header", ["# SRC DST UNIXTS", "u v timestamp", "source target time"])
def test_named_times_are_not_weights(read_adjacency, notes, header):
    assert read_adjacency(f"{header}\n{TIMED_EDGES}") == PATH
    assert "weights: none; dropped: " in notes[1]
    assert notes[2] == "edges.txt: 3 nodes and 2 edges, directed as written; unweighted"


@pytest.mark.parametrize(
    "text",
    [
        TIMED_EDGES,
        TIMED_EDGES.replace("\n", "000\n"),
        "source target t\n" + TIMED_EDGES,
        "".join(f"{1 + index % 2} {2 + index % 2} {index * 60}\n" for index in range(200)),
    ],
    ids=["seconds", "milliseconds", "uninformative name", "elapsed seconds"],
)
def test_unnamed_times_are_refused_with_keys(read_adjacency, text):
    with pytest.raises(InputError, match=r"times or weights; set `columns: \[0, 1\]`"):
        read_adjacency(text)
    assert read_adjacency(text, columns=[0, 1]) == read_adjacency(text, drop=[-1]) == PATH


def test_large_weights_can_be_declared(read_adjacency, notes):
    expected = [[0, 0], [1.5e9, 0]]
    assert read_adjacency("1 2 1500000000\n", columns=[0, 1, 2]) == expected
    assert read_adjacency("a,b,weight\n1,2,1500000000\n") == expected
    assert read_adjacency("from,to,time\n1,2,12.5\n") == [[0, 0], [12.5, 0]]
    assert notes[-2:] == [
        "edges.txt: source: from; target: to; weights: time; dropped: none",
        "edges.txt: 2 nodes and 1 edges, directed as written; weights from 12.5 to 12.5",
    ]


def test_words_in_prose_do_not_change_columns(read_adjacency):
    expected = [[0, 0], [5, 0]]
    assert read_adjacency("# Export date unknown\n1 2 5\n") == expected
    assert read_adjacency("a,b,distance_to_hub\n1,2,5\n") == expected


def test_columns_choose_and_order_fields(read_adjacency):
    text = "6,2,4,1289241911.7\n6,5,-2,1289241941.5\n"
    with pytest.raises(InputError, match=r"4 columns of data.*choose them with `columns`"):
        read_adjacency(text)
    assert read_adjacency(text, columns=[1, 0, 2]) == [[0, 0, 0], [0, 0, 0], [4, -2, 0]]


@pytest.mark.parametrize(
    "comment", ["# Undirected graph: ../a.txt\n# Nodes: 3", "% sym unweighted"]
)
def test_comment_declares_undirected_graph(read_adjacency, notes, comment):
    text = f"{comment}\n1\t2\n2\t3\n"
    assert read_adjacency(text) == UNDIRECTED_PATH
    assert "4 edges, undirected" in notes[-1]
    assert read_adjacency(text, undirected=False) == PATH


def test_directed_header_is_not_undirected(read_adjacency):
    text = (
        "# Directed graph (each unordered pair of nodes is saved once): undirected.txt\n1 2\n2 3\n"
    )
    assert read_adjacency(text) == PATH
    assert read_adjacency(text, undirected=True) == UNDIRECTED_PATH


def test_index_without_header_is_refused_with_keys(read_adjacency):
    text = pd.DataFrame([[2, 3], [1, 2]] * 6).to_csv(header=False)
    with pytest.raises(InputError, match="add 0 to `drop`"):
        read_adjacency(text)
    assert read_adjacency(text, drop=[0]) == PATH


def test_mixed_ids_are_read_as_text(load):
    edges = "a.cites", "100157\t364207\n364207\t0042\n0042\tbradshaw97\n"
    nodes = "a.content", "100157\t1\tAI\n364207\t0\tAI\n0042\t1\tDB\nbradshaw97\t1\tDB\n"
    with pytest.raises(InputError, match=r"line 3.*'bradshaw97'.*set `data.text_ids: true`"):
        load(GraphFile, graph=edges, nodes=nodes)
    data = load(GraphFile, graph=edges, nodes=nodes, text_ids=True)
    assert [array.tolist() for array in data.adjacency.nonzero()] == [[1, 2, 3], [0, 1, 2]]
    assert data.split.labels.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("nodes", "settings"),
    [
        (",id,x\n0,7,0.5\n1,4,1.5\n", {}),
        (",x\n7,0.5\n4,1.5\n", {}),
        (",paper,x\n0,7,0.5\n1,4,1.5\n", {"id": "paper"}),
        ("id,x,z\n7,0.5,1\n4,1.5,1\n", {"nodes_format": {"columns": ["x"]}}),
    ],
)
def test_node_index_is_id_or_dropped(load, nodes, settings):
    data = load(GraphFile, graph=("a.txt", "7 4\n"), nodes=("nodes.csv", nodes), **settings)
    assert data.features.tolist() == [[0.5], [1.5]]
    assert data.adjacency.toarray().tolist() == [[0, 0], [1, 0]]


def test_default_index_before_possible_node_ids_is_refused(load):
    with pytest.raises(InputError, match=r"column 0 or 'paper'; set `data.id`"):
        load(GraphFile, graph=("a.txt", "1 0\n"), nodes=("n.csv", ",paper,x\n0,1,0.5\n1,0,1.5\n"))


def test_row_numbers_before_node_column_are_refused(load):
    graph, nodes = ("a.txt", "2 1\n"), ("n.csv", "id,node,x,label\n1,2,0.5,b\n2,1,1.5,a\n")
    with pytest.raises(InputError, match=r"'id' or 'node'; set `data.id`"):
        load(GraphFile, graph=graph, nodes=nodes)
    data = load(GraphFile, graph=graph, nodes=nodes, id="node")
    assert data.features.tolist() == [[0.5], [1.5]]
    assert data.adjacency.toarray().tolist() == [[0, 0], [1, 0]]

    settings = {"graph": graph, "labels": nodes}
    with pytest.raises(InputError, match=r"'id' or 'node'; set `labels_format.columns`"):
        load(clusterer_files.GraphFile, **settings)
    data = load(clusterer_files.GraphFile, **settings, labels_format={"columns": ["node", "label"]})
    assert data.true_labels.tolist() == [0, 1]
