"""Reading a graph from an edge list, a Matrix Market file or .npz."""

import io
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.io import mminfo, mmread

from algorace.problem import Workspace
from algorace_problems.io.archives import check_zip_size
from algorace_problems.io.edge_lists import read_edge_list
from algorace_problems.io.files import SourceFile
from algorace_problems.io.options import MAX_NODE_COUNT, GraphOptions
from algorace_problems.io.table import TableFile
from algorace_problems.io.tables import is_text

_MATRIX_MARKET_BANNER = "%%matrixmarket"


@dataclass(frozen=True)
class Graph:
    adjacency: Any
    """CSR of float64. Row v lists v's sources; a Matrix Market file's rows stay its rows."""
    ids: NDArray[Any]
    """Each node's id in the file, in ascending order. Matrix Market counts from 1."""
    is_undirected: bool = False
    """Whether the file declares that."""
    features: NDArray[Any] | None = None
    labels: NDArray[Any] | None = None
    """Only .npz has features and labels."""


def _check_node_count(node_count: int) -> None:
    if not 0 < node_count <= MAX_NODE_COUNT:
        raise ValueError(f"it has {node_count:,} nodes, not from 1 to {MAX_NODE_COUNT:,}")


def _is_matrix_market(file: TableFile) -> bool:
    if file.suffix == ".mtx" or not is_text(file):
        return file.suffix == ".mtx"
    head = file.decode(file.read_bytes(1024), final=False)
    return head.lstrip().lower().startswith(_MATRIX_MARKET_BANNER)


def _read_matrix_market(file: TableFile) -> Graph:
    text = file.read_text().lstrip()
    content = text.encode() + b"\n"
    try:
        row_count, column_count, entry_count, _, field, symmetry = mminfo(io.BytesIO(content))
        if row_count != column_count or field == "complex":
            shape = f"{row_count:,} by {column_count:,}"
            raise ValueError(f"it is {shape} and {field}, not square and real")
        _check_node_count(row_count)
        if entry_count > len(content):
            raise ValueError(f"it is too short for the {entry_count:,} entries that it declares")
        # SciPy silently stops reading a number at a comma.
        for line in text.splitlines() if "," in text else ():
            if "," in line.partition("%")[0]:
                raise ValueError(f"there is a comma in {line.strip()!r:.60}")
        adjacency = sparse.csr_array(mmread(io.BytesIO(content), spmatrix=False), dtype=np.float64)
    except (ValueError, OverflowError) as error:
        raise file.make_error(f"is not a graph in Matrix Market format: {error}") from None
    return Graph(adjacency, np.arange(1, row_count + 1), symmetry == "symmetric")


def _convert_pyg_arrays(arrays: Any) -> Graph:
    """Use PyTorch Geometric's names: `edge_index`, and optionally `edge_weight`, `x` and `y`."""
    edges, weights, features = arrays["edge_index"], arrays.get("edge_weight"), arrays.get("x")
    if edges.ndim != 2 or len(edges) != 2 or edges.dtype.kind not in "iu":
        actual = f"{edges.dtype} of shape {edges.shape}"
        raise ValueError(f"edge_index is {actual}, not 2 rows of integers")
    labels = arrays["y"].ravel() if "y" in arrays else None
    lengths = [len(array) for array in (features, labels) if array is not None]
    node_count = lengths[0] if lengths else int(edges.max(initial=-1)) + 1
    _check_node_count(node_count)
    if labels is not None and (len(labels) != node_count or labels.dtype.kind not in "biuf"):
        raise ValueError(f"y is not one number for each of the {node_count:,} nodes")
    for node in edges[(edges < 0) | (edges >= node_count)][:1]:
        raise ValueError(f"edge_index contains node {node}, and there are {node_count:,} nodes")
    values = (
        np.ones(edges.shape[1]) if weights is None else weights.astype(float, casting="same_kind")
    )
    adjacency = sparse.csr_array((values, (edges[1], edges[0])), shape=(node_count, node_count))
    if weights is None:
        adjacency.data[:] = 1
    return Graph(adjacency, np.arange(node_count), features=features, labels=labels)


def _read_npz(file: TableFile) -> Graph:
    with file.open_seekable() as stream:
        check_zip_size(stream, file.max_bytes)
        try:
            with np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
                if "edge_index" in arrays:
                    return _convert_pyg_arrays(arrays)
                if "format" not in arrays:
                    raise ValueError("it has no edge_index, and is not from scipy.sparse.save_npz")
            stream.seek(0)
            matrix = sparse.load_npz(stream)
            _check_node_count(node_count := matrix.shape[0])
            if matrix.shape != (node_count, node_count) or matrix.dtype.kind == "c":
                raise ValueError(
                    f"it is {matrix.dtype} of shape {matrix.shape}, not square and real"
                )
            if hasattr(matrix, "check_format"):
                matrix.check_format()
            return Graph(sparse.csr_array(matrix, dtype=np.float64), np.arange(node_count))
        except (ValueError, TypeError, KeyError) as error:
            raise file.make_error(f"is not a graph in .npz format: {error}") from None


def _add_reverse_edges(adjacency: Any) -> Any:
    """Add the reverse of each edge that has none."""
    edges = adjacency.tocoo()
    rows, columns = edges.row.astype(np.int64), edges.col.astype(np.int64)
    is_one_way = ~np.isin(columns << 32 | rows, rows << 32 | columns)
    positions = np.append(rows, columns[is_one_way]), np.append(columns, rows[is_one_way])
    weights = np.append(edges.data, edges.data[is_one_way])
    return sparse.csr_array((weights, positions), shape=adjacency.shape)


def read_graph(options: GraphOptions, workspace: Workspace) -> Graph:
    """A repeated edge counts once, or adds its weight if it has one."""
    file: TableFile = SourceFile(options.graph, options, workspace)
    if file.suffix == ".npz" or _is_matrix_market(file):
        if options.columns is not None or options.drop:
            raise file.make_error("is not a table of edges", "remove `columns` and `drop`")
        graph = _read_npz(file) if file.suffix == ".npz" else _read_matrix_market(file)
    else:
        graph = Graph(*read_edge_list(file, options.text_ids))
    if not np.isfinite(graph.adjacency.data).all():
        raise file.make_error("an edge's weight is not a finite number")
    direction = "directed as written"
    if graph.is_undirected if options.undirected is None else options.undirected:
        graph = replace(graph, adjacency=_add_reverse_edges(graph.adjacency))
        direction = "undirected, so each is stored in both directions"
    weights = graph.adjacency.data
    is_weighted = (weights != 1).any()
    summary = (
        f"weights from {weights.min():g} to {weights.max():g}" if is_weighted else "unweighted"
    )
    file.add_note(f"{len(graph.ids):,} nodes and {len(weights):,} edges, {direction}; {summary}")
    return graph
