"""Reading a table of edges: a source, a target and optionally a weight."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from algorace_problems.io.columns import (
    add_field_note,
    select_fields,
    split_words,
    try_integers,
)
from algorace_problems.io.labels import read_ids
from algorace_problems.io.layout import make_shape_error
from algorace_problems.io.schema import Schema
from algorace_problems.io.table import Table, TableFile
from algorace_problems.io.tables import read_table

EDGE_SCHEMA = Schema(
    "a source, a target and optionally a weight",
    {"source": ("source", "src", "from"), "target": ("target", "dst", "to")},
    values=("weight",),
    max_value_count=1,
)
TEXT_IDS_REMEDY = "if ids mix numbers and text, set `data.text_ids: true`"
_TIMESTAMP_WORDS = {"timestamp", "unixts", "unixtime", "ts", "date", "datetime"}
_UNIX_SECONDS = 3e8, 4.2e9
"""From 1979 to 2103."""
_MIN_ELAPSED_TIME_COUNT = 100


def _get_comments(table: Table) -> list[str]:
    lines = map(str.strip, table.preamble.splitlines())
    return [line.lstrip("#% \t") for line in lines if line.startswith(("#", "%"))]


def _is_unix_time(table: Table, column: int) -> bool:
    if not table.is_numeric(column):
        return False
    values = table.to_floats(column, allow_missing=True)
    start, end = _UNIX_SECONDS
    units = 1, 1e3, 1e6, 1e9
    return any(start * unit <= values.min() and values.max() <= end * unit for unit in units)


def _find_timestamp_columns(table: Table) -> list[int]:
    """Return the columns that the header, or the last comment as in SNAP's files, calls times."""
    names = table.header or "".join(_get_comments(table)[-1:]).replace(",", " ").split()
    if table.file.options.columns is not None or not len(names) == len(table.names) > 2:
        return []

    def is_timestamp(column: int) -> bool:
        words = set(split_words(names[column]))
        if table.header and words & _TIMESTAMP_WORDS:
            return True
        # "time" can also mean a duration, and a comment can be prose, so check the values too.
        return bool(words & {"time", *_TIMESTAMP_WORDS}) and _is_unix_time(table, column)

    return list(filter(is_timestamp, range(len(names))))


def _check_weights(table: Table, columns: list[int]) -> None:
    """Refuse a third column that may be times, unless the header or `columns` makes it weights."""
    if table.file.options.columns is not None or "weight" in split_words(table.names[columns[2]]):
        return
    values = table.to_floats(columns[2])
    steps = np.diff(values)
    is_elapsed_time = (
        not table.header
        and (steps >= 0).all()
        and np.count_nonzero(steps) >= _MIN_ELAPSED_TIME_COUNT
        and (values % 1 == 0).all()
    )
    if is_elapsed_time or _is_unix_time(table, columns[2]):
        cause = f"cannot tell whether column {table.names[columns[2]]!r} holds times or weights"
        remedy = f"set `columns: {columns[:2]}` to ignore it, or `columns: {columns}` for weights"
        raise table.file.make_error(cause, remedy)


def _check_count_line(table: Table, columns: list[int]) -> None:
    """Refuse a first edge that may be the node count and the edge count."""
    if table.header or table.file.options.header is False or table.line_numbers is None:
        return
    if len(table) > 3 and table.columns[columns[1]][0].as_py() == str(len(table) - 1):
        sources, targets = (try_integers(table, column) for column in columns[:2])
        if sources is not None and targets is not None:
            node_count = len(np.union1d(sources[1:], targets[1:]))
            if sources[0] == node_count or sources[0] >= max(sources[1:].max(), targets[1:].max()):
                raise make_shape_error(table.file, (sources[0], targets[0]), table.line_numbers[0])


def _read_endpoints(table: Table, columns: list[int], text_ids: bool) -> NDArray[Any]:
    """Return the sources and then the targets. They are one column, so that they get one type."""
    cells = pa.concat_arrays([table.to_text(column) for column in columns])
    for column in columns:
        table.check_complete(column)
    line_numbers = None if table.line_numbers is None else np.tile(table.line_numbers, 2)
    name = " or ".join(table.names[column] for column in columns)
    joined = replace(table, header=(name,), columns=[cells], line_numbers=line_numbers)
    return read_ids(joined, 0, TEXT_IDS_REMEDY, as_text=text_ids)


def read_edge_list(file: TableFile, text_ids: bool) -> tuple[Any, NDArray[Any], bool]:
    """Return the adjacency matrix, the node ids, and whether a comment declares it undirected."""
    table = read_table(file, [*EDGE_SCHEMA.words, *_TIMESTAMP_WORDS])
    columns = select_fields(table, EDGE_SCHEMA, ignored=_find_timestamp_columns(table))
    _check_count_line(table, columns)
    ids, indices = np.unique(_read_endpoints(table, columns[:2], text_ids), return_inverse=True)
    sources, targets = indices.reshape(2, -1)
    if is_weighted := len(columns) > 2:
        _check_weights(table, columns)
    weights = table.to_floats(columns[2]) if is_weighted else np.ones(len(table))
    adjacency = sparse.csr_array((weights, (targets, sources)), shape=(len(ids), len(ids)))
    if not is_weighted:
        adjacency.data[:] = 1
    add_field_note(table, columns, EDGE_SCHEMA)
    # SNAP writes "Undirected graph", and KONECT "sym".
    is_undirected = any(
        split_words(c)[:1] in (["undirected"], ["sym"]) for c in _get_comments(table)
    )
    return adjacency, ids, is_undirected
