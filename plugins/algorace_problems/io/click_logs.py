"""Reading click logs, whose lines are clicked|depth|position|user|gender|age|token,token,..."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from algorace.errors import InputError
from algorace_problems.io.columns import add_column_note, find_unnamed_index, select_features
from algorace_problems.io.delimited import read_csv
from algorace_problems.io.schema import CLICK_FEATURES
from algorace_problems.io.streaming import PARSER_THREAD_COUNT, read_blocks
from algorace_problems.io.table import TableFile
from algorace_problems.io.tables import is_text, read_table

FIELDS = ("clicked", "depth", "position", "user", "gender", "age", "tokens")
TOKEN_OFFSET = len(CLICK_FEATURES)
MAX_TOKEN = 2**31 - 2 - TOKEN_OFFSET
"""The column count must fit in an int32."""
_RANGES = {"clicked": (0, 1), "gender": (-1, 2)}


@dataclass(frozen=True)
class LogBlock:
    """Consecutive lines of a log."""

    fields: dict[str, NDArray[Any]]
    columns: NDArray[np.int32]
    """For each line: 0 to 3, and then its distinct tokens plus `TOKEN_OFFSET`, ascending."""
    lengths: NDArray[Any]


def _make_block(fields: dict[str, NDArray[Any]], token_lists: Any) -> LogBlock:
    """Raises `ValueError` for a token that is out of range or not a number."""
    tokens = pc.cast(token_lists.flatten(), pa.uint32()).to_numpy()
    if (max_token := int(tokens.max(initial=0))) > MAX_TOKEN:
        raise ValueError
    counts = np.asarray(pc.list_value_length(token_lists).fill_null(0))
    # One vectorised sort of (line, column) keys orders every line and exposes its duplicates.
    bits = (max_token + TOKEN_OFFSET).bit_length()
    dtype: Any = np.uint32 if len(counts) << bits < 2**32 else np.uint64
    lines = np.arange(len(counts) + 1, dtype=dtype) << bits
    keys = np.empty(len(tokens) + TOKEN_OFFSET * len(counts), dtype)
    np.add(np.repeat(lines[:-1] + TOKEN_OFFSET, counts), tokens, out=keys[: len(tokens)])
    keys[len(tokens) :] = (np.arange(TOKEN_OFFSET, dtype=dtype)[:, None] + lines[:-1]).ravel()
    keys.sort()
    lengths = counts + TOKEN_OFFSET
    if (duplicates := np.flatnonzero(keys[1:] == keys[:-1])).size:
        lengths -= np.bincount((keys[duplicates] >> bits).astype(np.intp), minlength=len(counts))
        keys = np.delete(keys, duplicates)
    keys &= dtype(2**bits - 1)
    return LogBlock(fields, keys.astype(np.uint32, copy=False).view(np.int32), lengths)


def _find_out_of_range(name: str, values: NDArray[Any]) -> NDArray[np.bool_]:
    minimum, maximum = _RANGES[name]
    return (values < minimum) | (values > maximum)


def _parse_fast(content: bytes, names: Sequence[str]) -> LogBlock:
    """Raises `ValueError`, as pyarrow does, for anything but plain lines."""
    # pyarrow would parse 0x10 as 16.
    if b"x" in content or b"X" in content:
        raise ValueError
    types = dict(enumerate(pa.binary() if name == "tokens" else pa.int64() for name in names))
    table = read_csv(content, len(names), types, delimiter="|", quote_char=False)
    fields = {name: table[index].to_numpy() for index, name in enumerate(names[:-1])}
    if any(_find_out_of_range(name, fields[name]).any() for name in _RANGES if name in fields):
        raise ValueError
    cells = table.columns[-1].chunk(0).view(pa.string())
    if b" " in content:
        cells = pc.ascii_trim_whitespace(cells)
    if not pc.min(sizes := pc.binary_length(cells)).as_py():
        cells = pc.if_else(pc.equal(sizes, 0), None, cells)
    return _make_block(fields, pc.split_pattern(cells, ","))


def _parse_strict(file: TableFile, requires_labels: bool) -> LogBlock:
    table = read_table(file, (*FIELDS, "userid"))
    # User ids can be consecutive, so only the leading columns can be a row index.
    selected = select_features(
        table, kept=range(len(find_unnamed_index(table)) or 1, len(table.names))
    )
    required = FIELDS if requires_labels else FIELDS[1:]
    if len(selected) not in (len(FIELDS), len(required)):
        cause = f"has {len(selected)} fields, and requires {'|'.join(required)}"
        raise file.make_error(cause, "choose them with `columns`")
    columns = dict(zip(FIELDS[-len(selected) :], selected, strict=True))
    for name, column in columns.items():
        if table.names[column].lower() in {*FIELDS} - {name}:
            cause = f"the fields must be in the order {'|'.join(columns)}"
            raise file.make_error(cause, "reorder them with `columns`")
    add_column_note(table, {"fields": selected})
    token_column = columns.pop("tokens")
    fields = {name: table.to_integers(column) for name, column in columns.items()}
    for name in sorted(_RANGES.keys() & fields):
        for row in np.flatnonzero(_find_out_of_range(name, fields[name]))[:1]:
            cause = "is not a value of {}, from {} to {}".format(name, *_RANGES[name])
            raise table.make_error(row, columns[name], cause)
    cells = pc.replace_substring_regex(table.to_text(token_column), r"\s*,\s*", ",")
    cells = pc.utf8_trim(cells, ",")
    is_valid = pc.match_substring_regex(cells, r"^\d{1,10}(,\d{1,10})*$")
    cause = f"is not a comma-separated list of tokens from 0 to {MAX_TOKEN:,}"
    if (row := pc.index(is_valid, False).as_py()) >= 0:
        raise table.make_error(row, token_column, cause)
    token_lists = pc.split_pattern(cells, ",")
    for index in np.flatnonzero(np.asarray(token_lists.flatten().cast(pa.int64())) > MAX_TOKEN)[:1]:
        row = pc.list_parent_indices(token_lists)[index].as_py()
        raise table.make_error(row, token_column, cause)
    return _make_block(fields, token_lists)


def _read_plain_log(file: TableFile, requires_labels: bool) -> list[LogBlock]:
    """Return no blocks if any line requires `_parse_strict`."""
    contents = read_blocks(file)
    first = next(contents, b"")
    has_labels = first.partition(b"\n")[0].count(b"|") >= len(FIELDS) - 1
    names = FIELDS if requires_labels or has_labels else FIELDS[1:]
    parse, buffersize = partial(_parse_fast, names=names), 2 * PARSER_THREAD_COUNT
    try:
        # Reading overlaps parsing, and only `buffersize` blocks of text are in memory.
        with ThreadPoolExecutor(PARSER_THREAD_COUNT) as pool:
            blocks = list(pool.map(parse, chain([first], contents), buffersize=buffersize))
    except InputError:
        raise
    except ValueError, IndexError:
        return []
    if not count_rows(blocks):
        return []
    file.add_note(f"read {count_rows(blocks):,} rows of {'|'.join(names)}")
    return blocks


def read_log(file: TableFile, *, requires_labels: bool) -> list[LogBlock]:
    """Unless `requires_labels`, the first field may be absent."""
    options = file.options
    is_customised = any(
        (options.header, options.skip_rows, options.columns, options.drop, options.missing)
    )
    may_be_plain = options.separator in (None, "|") and not is_customised and is_text(file)
    blocks = _read_plain_log(file, requires_labels) if may_be_plain else []
    return blocks or [_parse_strict(file, requires_labels)]


def count_rows(blocks: Sequence[LogBlock]) -> int:
    return sum(len(block.lengths) for block in blocks)


def concatenate_field(blocks: Sequence[LogBlock], name: str) -> NDArray[Any]:
    return np.concatenate([block.fields[name] for block in blocks])


def read_click_labels(file: TableFile, expected_count: int) -> NDArray[np.float64]:
    table = read_table(file, ("clicked", "label", "ctr"), has_known_length=True)
    if len(columns := select_features(table)) != 1:
        raise file.make_error(f"has {len(columns)} columns, not 1", "choose one with `columns`")
    if len(table) != expected_count:
        cause = f"has {len(table):,} labels for {expected_count:,} test rows"
        raise file.make_error(cause, "check `header`")
    labels = table.to_floats(columns[0])
    for row in np.flatnonzero(~((labels >= 0) & (labels <= 1)))[:1]:
        raise table.make_error(row, columns[0], "is not a click or a click rate, from 0 to 1")
    return labels


def get_gender_values(
    file: TableFile, blocks: Sequence[LogBlock], coding: Literal["-1/0/1", "0/1/2"] | None
) -> NDArray[Any]:
    """Return the feature value of each gender code, as an array that the codes index."""
    codes = concatenate_field(blocks, "gender")
    extremes = [code for code in (-1, 2) if code in (codes.min(), codes.max())]
    is_signed, is_unsigned = (
        -1 in extremes or coding == "-1/0/1",
        2 in extremes or coding == "0/1/2",
    )
    if is_signed and is_unsigned:
        conflict = f", but `gender` is {coding}" if coding else ""
        raise file.make_error(f"has the gender code {' and '.join(map(str, extremes))}{conflict}")
    if not (is_signed or is_unsigned) and codes.any():
        remedy = 'set `gender` to "-1/0/1" or "0/1/2"'
        raise file.make_error("the gender code 1 is ambiguous", remedy)
    return np.array([0, -1, 1] if is_unsigned else [0, 1, -1])


def build_features(
    blocks: Sequence[LogBlock], width: int, gender_values: NDArray[Any], dtype: DTypeLike
) -> Any:
    """Return a CSR array of `CLICK_FEATURES`, followed by a 0/1 column for each token."""
    indptr = np.cumsum(np.concatenate([[0], *(block.lengths for block in blocks)]))
    columns, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], dtype)
    first_rows = np.cumsum([0, *(len(block.lengths) for block in blocks)])

    def fill_block(block: LogBlock, first_row: int) -> None:
        offsets = indptr[first_row : first_row + len(block.lengths) + 1]
        columns[offsets[0] : offsets[-1]], values[offsets[0] : offsets[-1]] = block.columns, 1
        for index, name in enumerate(CLICK_FEATURES):
            field = block.fields[name]
            values[offsets[:-1] + index] = gender_values[field] if name == "gender" else field

    with ThreadPoolExecutor(PARSER_THREAD_COUNT) as pool:
        list(pool.map(fill_block, blocks, first_rows))
    indptr = indptr.astype(np.int32 if indptr[-1] < 2**31 else np.int64)
    return sparse.csr_array((values, columns, indptr), (len(indptr) - 1, width))
