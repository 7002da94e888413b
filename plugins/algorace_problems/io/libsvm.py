"""Reading LIBSVM's format: on each line a label, and then index:value pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from algorace_problems.io.delimited import skip_lines
from algorace_problems.io.files import HEAD_BYTES
from algorace_problems.io.labels import LabelledData, encode_integers
from algorace_problems.io.options import Column, LabelledOptions
from algorace_problems.io.table import MAX_EXACT_FLOAT, TableFile

_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_PAIR = rf"^\d{{1,9}}:({_NUMBER}|(?i:nan|[+-]?inf(inity)?))$"
_ROW_START = rf"(?m)^[ \t]*{_NUMBER}[ \t]+(qid|\d+):[^\s:,;]+(\s|$)"
_HEADER_START = r"^(\s*#.*\n)*[^\w#]*[A-Za-z]"


@dataclass(frozen=True)
class _Entries:
    labels: NDArray[np.float64]
    rows: NDArray[np.int64]
    indices: NDArray[np.int64]
    values: NDArray[np.float64]


def is_libsvm(file: TableFile) -> bool:
    head = skip_lines(file.decode(file.read_bytes(HEAD_BYTES), final=False), file.options.skip_rows)
    has_row, has_header = (pc.match_substring_regex(head, p) for p in (_ROW_START, _HEADER_START))
    return bool(has_row.as_py() and not has_header.as_py())


def _parse_entries(file: TableFile) -> _Entries:
    def check_tokens(is_valid: Any, tokens: Any, line_numbers: NDArray[Any], cause: str) -> None:
        for index in np.flatnonzero(~np.asarray(is_valid))[:1]:
            message = f"{tokens[index].as_py()!r:.60} {cause}"
            raise file.make_error(message, location=f"line {line_numbers[index]}")

    skip_rows = file.options.skip_rows
    text = pa.array([file.read_text()], pa.large_string())
    lines = pc.split_pattern(text, "\n").flatten()[skip_rows:]
    lines = pc.utf8_trim_whitespace(pc.replace_substring_regex(lines, r"#.*|\sqid:\S+", ""))
    filled = np.flatnonzero(np.asarray(pc.binary_length(lines)))
    if not filled.size:
        raise file.make_error("contains no data")
    line_numbers = filled + skip_rows + 1
    tokens = pc.utf8_split_whitespace(lines.take(filled))

    first = pc.list_element(tokens, 0)
    is_number = pc.match_substring_regex(first, f"^{_NUMBER}$")
    check_tokens(is_number, first, line_numbers, "is not a label")
    labels = np.asarray(pc.cast(first, pa.float64()))
    is_integer = (labels == np.floor(labels)) & (np.abs(labels) < MAX_EXACT_FLOAT)
    check_tokens(is_integer, first, line_numbers, "is not a class: an integer below 2^53")

    rest = pc.list_slice(tokens, 1)
    pairs, rows = rest.flatten(), np.asarray(pc.list_parent_indices(rest))
    cause = "is not index:value, with an index of at most nine digits"
    check_tokens(pc.match_substring_regex(pairs, _PAIR), pairs, line_numbers[rows], cause)
    halves = pc.split_pattern(pairs, ":")
    indices = np.asarray(pc.cast(pc.list_element(halves, 0), pa.int64()))
    values = np.asarray(pc.cast(pc.list_element(halves, 1), pa.float64()))
    if missing := file.options.missing:
        is_missing = pc.is_in(pc.list_element(halves, 1), pa.array(missing))
        values = np.where(is_missing, np.nan, values)
    keys = rows << 32 | indices
    if (np.diff(keys) <= 0).any():
        order = np.argsort(keys, kind="stable")
        is_new = np.diff(keys[order], prepend=-1) != 0
        check_tokens(is_new, pairs.take(order), line_numbers[rows[order]], "repeats an index")
    return _Entries(labels, rows, indices, values)


def _find_columns(file: TableFile, columns: Sequence[Column], indices: range) -> list[int]:
    for column in columns:
        if not str(column).isdecimal() or int(column) not in indices:
            cause = f"has no index {column!r}, only {indices.start} to {indices.stop - 1}"
            raise file.make_error(cause)
    return [int(column) - indices.start for column in columns]


def read_libsvm(options: LabelledOptions, files: Sequence[TableFile]) -> LabelledData:
    """Indices count from 1, unless 0 occurs. An absent value is zero, not missing."""
    if options.categorical or options.target != "target":
        raise files[0].make_error("`target` and `categorical` do not apply to LIBSVM files")
    parts = list(map(_parse_entries, files))
    start = min(int(part.indices.min(initial=1)) for part in parts)
    indices = range(start, max(int(part.indices.max(initial=0)) for part in parts) + 1)
    blocks = []
    for file, part in zip(files, parts, strict=True):
        positions = part.rows.astype(np.int32), (part.indices - start).astype(np.int32)
        blocks.append(sparse.csr_array((part.values, positions), (len(part.labels), len(indices))))
        file.add_note(
            f"read {len(part.labels):,} rows of {len(indices):,} columns; LIBSVM, "
            f"from index {start}, with {len(part.values):,} values"
        )
    features = sparse.vstack(blocks, format="csr")
    names: tuple[str, ...] | range = indices
    if options.columns is not None or options.drop:
        requested: Sequence[int] = range(len(indices))
        if options.columns is not None:
            requested = _find_columns(files[0], options.columns, indices)
        dropped = _find_columns(files[0], options.drop, indices)
        kept = np.setdiff1d(requested, dropped).astype(np.int64)
        features, names = features[:, kept], tuple(map(str, kept + start))
        files[0].add_note(f"used {len(kept):,} columns; dropped {len(indices) - len(kept):,}")
    labels, classes = encode_integers(np.concatenate([part.labels for part in parts]))
    return LabelledData(features, labels, classes, len(parts[0].labels), names)
