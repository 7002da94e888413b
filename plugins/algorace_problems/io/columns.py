"""Choosing the columns that are data: `columns`, `drop`, and the detection of a row index."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.errors import InputError
from algorace_problems.io.files import format_names
from algorace_problems.io.schema import Schema
from algorace_problems.io.table import Table

INDEX_NAMES = frozenset({"id", "idx", "index", "level_0", "no", "row", "row_id", "rowid"})
NODE_NAMES = ("node", "node_id")
MIN_AMBIGUOUS_ROW_COUNT = 10
"""In fewer rows, data is often consecutive or distinct by coincidence."""


def split_words(name: str) -> list[str]:
    """Return the lower-case words of a column name: "user" and "id" for "userId"."""
    spaced = (
        f" {char}" if char.isupper() and previous.islower() else char if char.isalpha() else " "
        for previous, char in zip(f" {name}", name, strict=False)
    )
    return "".join(spaced).lower().split()


def find_unnamed_index(table: Table) -> list[int]:
    """Return the leading columns that pandas or R wrote for a frame's row labels."""
    if not table.header or table.file.options.keep_index:
        return []
    names = takewhile(lambda name: not name or name.startswith("Unnamed: 0"), table.header[:-1])
    return list(range(len(list(names))))


def try_integers(table: Table, column: int) -> NDArray[Any] | None:
    cells = table.get_cells(column)
    try:
        # The first cells rule out most other columns, without a pass over the rest.
        replace(table, columns=[cells[:MIN_AMBIGUOUS_ROW_COUNT]]).to_integers(0)
        return table.to_integers(column)
    except InputError:
        return None


def is_default_index(table: Table, column: int) -> bool:
    """Return whether a column is 0, 1, 2 and so on."""
    values = try_integers(table, column)
    return values is not None and np.array_equal(values, np.arange(len(table)))


def _is_distinct(values: NDArray[Any] | None) -> bool:
    return values is not None and len(np.unique(values)) == len(values) > 1


def _is_row_numbering(values: NDArray[Any] | None) -> bool:
    """Return whether `values` are consecutive integers, in any order."""
    return values is not None and np.ptp(values) == len(values) - 1 and _is_distinct(values)


def _make_index_error(table: Table, column: int) -> InputError:
    cause = f"cannot tell whether column {table.names[column]!r} identifies the rows or is data"
    return table.file.make_error(cause, f"add {column} to `drop`, or set `keep_index: true`")


def check_node_ids(table: Table, column: int, others: Sequence[int], remedy: str) -> None:
    """Refuse node ids in `column` that only number the rows, if one of `others` names nodes."""
    candidates = [other for other in others if table.names[other].lower() in NODE_NAMES]
    if candidates and column not in candidates and _is_row_numbering(try_integers(table, column)):
        names = f"{table.names[column]!r} or {table.names[candidates[0]]!r}"
        raise table.file.make_error(f"cannot tell whether the node ids are {names}; {remedy}")


def get_requested_columns(table: Table, reserved: Collection[int | None] = ()) -> list[int]:
    """Apply `columns` and `drop`, and omit the `reserved` columns, which have other roles."""
    options = table.file.options
    excluded = {*reserved, *map(table.find_column, options.drop)}
    requested = range(len(table.names)) if options.columns is None else options.columns
    columns = dict.fromkeys(map(table.find_column, requested))
    return [column for column in columns if column not in excluded]


def _is_index(table: Table, column: int) -> bool:
    """Return whether a feature column only numbers the rows. Raises if that is ambiguous."""
    name = table.names[column]
    if table.header:
        if name.lower() not in INDEX_NAMES and split_words(name)[-1:] != ["id"]:
            return False
        if _is_row_numbering(values := try_integers(table, column)):
            return True
        is_ambiguous = name.lower() in INDEX_NAMES and _is_distinct(values)
    else:
        is_outer = table.line_numbers is not None and column in (0, len(table.names) - 1)
        values = try_integers(table, column) if is_outer else None
        is_ambiguous = values is not None and bool((np.diff(values) == 1).all())
    if is_ambiguous and len(table) >= MIN_AMBIGUOUS_ROW_COUNT:
        raise _make_index_error(table, column)
    return False


def select_features(
    table: Table, reserved: Collection[int | None] = (), kept: Collection[int] = ()
) -> list[int]:
    """Return the requested columns, without a row index unless `columns` or `kept` lists it."""
    columns = get_requested_columns(table, reserved)
    if table.file.options.columns is not None or table.file.options.keep_index:
        return columns
    unnamed = find_unnamed_index(table)
    # The only column of a file without a header cannot be an index of anything.
    is_single = not table.header and len(columns) == 1
    return [
        column
        for column in columns
        if column in kept or is_single or not (column in unnamed or _is_index(table, column))
    ]


def _has_word(table: Table, column: int, words: Collection[str]) -> bool:
    """Inner words do not count: "distance_to_x" is not a target."""
    parts = split_words(table.names[column])
    return any(word in words for word in (*parts[:1], *parts[-1:]))


def _is_keyed_index(table: Table, column: int, others: Sequence[int], schema: Schema) -> bool:
    """Return whether `column` only numbers the rows, given that keys are often consecutive too."""
    possible_keys = [other for other in others if not _has_word(table, other, schema.values)]
    if column in find_unnamed_index(table):
        return bool(possible_keys)
    if table.header:
        if table.names[column].lower() not in INDEX_NAMES:
            return False
        if not _is_row_numbering(try_integers(table, column)):
            return False
        if all(
            any(_has_word(table, c, words) for c in possible_keys) for words in schema.keys.values()
        ):
            return True
        if len(others) >= len(schema.keys) + schema.max_value_count:
            return True
    elif (
        column
        or len(others) < 2
        or len(table) < MIN_AMBIGUOUS_ROW_COUNT
        or not is_default_index(table, column)
    ):
        return False
    key_count = sum(try_integers(table, c) is not None for c in possible_keys[: len(schema.keys)])
    if key_count >= len(schema.keys) and len(others) >= len(schema.keys) + schema.min_value_count:
        raise _make_index_error(table, column)
    return False


def select_fields(table: Table, schema: Schema, ignored: Collection[int] = ()) -> list[int]:
    """Return the key columns and then the value columns, without those in `ignored`.

    The order is that of `columns` if it is set, and otherwise follows from the header's words.
    """
    columns, options = get_requested_columns(table, ignored), table.file.options
    if options.columns is None:
        for column in [] if options.keep_index else list(columns):
            others = [other for other in columns if other != column]
            if others and _is_keyed_index(table, column, others, schema):
                columns = others
        columns = _order_by_role(table, columns, schema)
    value_count = len(columns) - len(schema.keys)
    if not schema.min_value_count <= value_count <= schema.max_value_count:
        names = format_names([table.names[column] for column in columns])
        cause = f"has {len(columns)} columns of data ({names}), and requires {schema.description}"
        raise table.file.make_error(cause, "choose them with `columns`")
    return columns


def _order_by_role(table: Table, columns: list[int], schema: Schema) -> list[int]:
    remaining, keys = list(columns), []
    for words in list(schema.keys.values())[: len(columns)]:
        other_words = set(schema.words) - set(words)
        key = min(
            remaining,
            key=lambda c: _has_word(table, c, other_words) - _has_word(table, c, words),
        )
        keys.append(key)
        remaining.remove(key)
    named_values = [column for column in remaining if _has_word(table, column, schema.values)]
    pairs = zip(keys, schema.keys.values(), strict=False)
    has_named_keys = all(_has_word(table, key, words) for key, words in pairs)
    if len(remaining) > schema.max_value_count and has_named_keys and named_values:
        return keys + named_values
    return keys + remaining


def match_columns(table: Table, columns: Sequence[int], other: Table) -> list[int]:
    """Return the columns of `other`, a test or query file, that correspond to those of `table`.

    They match by name if both files have headers that share a name, and otherwise by position.
    """
    unnamed = find_unnamed_index(other)
    available = get_requested_columns(other, unnamed)
    if table.header and table.header == other.header:
        return list(columns)
    names = [table.names[column] for column in columns]
    if table.header and other.header and {*map(str.lower, names)} & {*map(str.lower, other.header)}:
        return list(map(other.find_column, names))
    everything = range(len(table.names))
    index_columns = find_unnamed_index(table)
    named = [column for column in everything if column not in index_columns]
    for candidates in (named, everything, sorted(columns)):
        if len(candidates) == len(available) and set(columns) <= set(candidates):
            return [available[candidates.index(column)] for column in columns]
    raise other.file.make_error(
        f"has {len(available):,} columns, and {table.file.name} has {len(columns):,}. Use "
        f"`columns` or `drop` for {table.file.name}, or under `{other.file.options_key}`"
    )


def add_column_note(table: Table, roles: Mapping[str, Sequence[int | None]]) -> None:
    """Note the columns that have each role, and those that were dropped."""
    used = {column for columns in roles.values() for column in columns}
    dropped = [column for column in range(len(table.names)) if column not in used]
    parts = []
    for role, columns in {**roles, "dropped": dropped}.items():
        names = [table.names[c] or f"(unnamed column {c})" for c in columns if c is not None]
        prefix = "" if table.header or not names else "columns " if len(names) > 1 else "column "
        parts.append(f"{role}: {prefix}{format_names(names)}")
    table.file.add_note("; ".join(parts))


def add_field_note(table: Table, columns: Sequence[int], schema: Schema) -> None:
    roles: dict[str, Sequence[int]] = {role: [columns[i]] for i, role in enumerate(schema.keys)}
    if schema.max_value_count:
        roles["weights"] = columns[len(schema.keys) :]
    add_column_note(table, roles)
