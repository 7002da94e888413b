"""Reading the ids, features and labels of a graph's nodes."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from algorace.errors import InputError
from algorace.problem import Workspace
from algorace_problems.io.arrays import make_array_table
from algorace_problems.io.columns import (
    NODE_NAMES,
    add_column_note,
    check_node_ids,
    find_unnamed_index,
    get_requested_columns,
    is_default_index,
    select_features,
    try_integers,
)
from algorace_problems.io.edge_lists import TEXT_IDS_REMEDY
from algorace_problems.io.features import read_features
from algorace_problems.io.files import SourceFile, format_names
from algorace_problems.io.graphs import Graph
from algorace_problems.io.labels import encode_categories, encode_integers, map_labels, read_ids
from algorace_problems.io.options import Column, NodeOptions, TableOptions
from algorace_problems.io.table import Table
from algorace_problems.io.tables import read_table

ID_NAMES = ("id", *NODE_NAMES)
LABEL_NAMES = ("label", "class", "target")


@dataclass(frozen=True)
class Nodes:
    ids: NDArray[Any]
    features: NDArray[Any] | None
    labels: NDArray[np.int64] | None
    """Classes from 0, or -1 where the label is missing or negative."""
    batch: NDArray[Any] | None = None


def _find_column(table: Table, column: Column | None, defaults: Collection[str] = ()) -> int | None:
    if column is not None:
        return table.find_column(column)
    return next((i for i, name in enumerate(table.names) if name.lower() in defaults), None)


def _find_id_column(table: Table, column: Column | None) -> int:
    if (index := _find_column(table, column, ID_NAMES)) is not None:
        return index
    # A frame's default index may be the node ids, or may precede them.
    if find_unnamed_index(table) and is_default_index(table, 0):
        is_id_like = not table.is_numeric(1) or try_integers(table, 1) is not None
        if is_id_like and len(pc.unique(table.get_cells(1))) == len(table):
            cause = f"cannot tell whether the ids are column 0 or {table.names[1]!r}; set `data.id`"
            raise table.file.make_error(cause)
    return 0


def _read_labels(table: Table, column: int, options: NodeOptions) -> NDArray[np.int64]:
    if table.is_numeric(column):
        values = table.to_floats(column, allow_missing=True)
        for row in np.flatnonzero(values % 1 > 0)[:1]:
            raise table.make_error(row, column, "is a fraction, and so not a class")
        codes, is_known = np.full(len(table), -1), values >= 0
        codes[is_known], names = encode_integers(values[is_known])
    else:
        codes, names = encode_categories([(table, column)])
    codes, names = map_labels((codes, names), options.label_map)
    table.file.add_note(f"classes: {format_names(names)}; {(codes < 0).sum():,} nodes have none")
    return codes


def _convert_node_table(
    table: Table, options: NodeOptions, has_text_ids: bool, with_features: bool
) -> Nodes:
    id_column, batch_column = _find_id_column(table, options.id), _find_column(table, options.batch)
    label_column = _find_column(table, options.label, LABEL_NAMES)
    if options.id is None:
        check_node_ids(table, id_column, get_requested_columns(table), "set `data.id`")
    columns = select_features(table, (id_column, batch_column, label_column))
    if label_column is None and columns and not table.is_numeric(columns[-1]):
        label_column = columns.pop()
    columns = columns if with_features else []
    ids = read_ids(table, id_column, TEXT_IDS_REMEDY, as_text=has_text_ids)
    for row in np.setdiff1d(np.arange(len(ids)), np.unique(ids, return_index=True)[1])[:1]:
        raise table.make_error(row, id_column, "is also the id of an earlier row")
    add_column_note(
        table,
        {"id": [id_column], "label": [label_column], "batch": [batch_column], "features": columns},
    )
    batch = None if batch_column is None else read_ids(table, batch_column)
    return Nodes(
        ids,
        read_features(table, columns, options.impute) if columns else None,
        None if label_column is None else _read_labels(table, label_column, options),
        None if batch is None else np.unique(batch, return_inverse=True)[1],
    )


def read_nodes(
    options: NodeOptions, graph: Graph, workspace: Workspace, *, with_features: bool
) -> Nodes:
    """Read `options.nodes`, or without it take the features and labels that `graph` has."""
    role_columns = options.id, options.label, options.batch
    if options.nodes:
        drop = (*options.nodes_format.drop, *options.drop)
        table_options: TableOptions = options.nodes_format.model_copy(update={"drop": drop})
        file = SourceFile(options.nodes, table_options, workspace, "nodes_format")
        table = read_table(file, (*ID_NAMES, *LABEL_NAMES, *role_columns))
        return _convert_node_table(table, options, graph.ids.dtype.kind == "U", with_features)
    if role_columns != (None, None, None):
        raise InputError("`id`, `label` and `batch` require `nodes`")
    file = SourceFile(options.graph, options, workspace)
    features = labels = None
    if graph.features is not None and with_features:
        table = make_array_table(file, graph.features)
        features = read_features(table, range(len(table.names)), options.impute)
    if graph.labels is not None:
        labels = _read_labels(make_array_table(file, graph.labels[:, None]), 0, options)
    return Nodes(graph.ids, features, labels)
