"""Reading a table of integers of any length, in one pass and in bounded memory."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from algorace_problems.io.columns import add_field_note, select_fields
from algorace_problems.io.delimited import (
    Layout,
    parse_table,
    read_csv,
    skip_lines,
    trim_empty_columns,
)
from algorace_problems.io.layout import (
    check_shape_line,
    describe_layout,
    detect_layout,
    take_sample,
)
from algorace_problems.io.schema import Schema
from algorace_problems.io.table import TableFile
from algorace_problems.io.tables import get_column_names, is_text, read_table

FIRST_BLOCK_BYTES = 2**16
BLOCK_BYTES = 2**21
"""Also the maximum length of a line."""
PARSER_THREAD_COUNT = min(4, os.process_cpu_count() or 1)
MAX_PREAMBLE_LINES = 10**6
ROWS_PER_PROGRESS_UPDATE = 2**22


def read_blocks(file: TableFile) -> Iterator[bytes]:
    """Yield blocks of complete lines in UTF-8. The first is small, since it is parsed strictly."""
    remainder, size = b"", FIRST_BLOCK_BYTES
    with file.open_utf8_stream() as stream:
        while block := stream.read(size):
            # A final carriage return may be the first half of a line ending.
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
            if end:
                yield b"".join([remainder, memoryview(block)[:end]])
                remainder = b""
            remainder, size = remainder + block[end:], BLOCK_BYTES
            if len(remainder) > BLOCK_BYTES:
                raise file.make_error(f"a line is longer than {BLOCK_BYTES >> 20} MiB")
    if remainder:
        yield remainder


def _count_lines(content: bytes) -> int:
    # Several times faster than bytes.count, and releases the GIL.
    newline_count = np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n"))
    return int(newline_count) or content.count(b"\r")


def _narrow_to_signed(column: Any) -> Any:
    """As in `Table.to_integers`, a column is unsigned only if a value requires it."""
    fits_int64 = column.dtype == np.uint64 and column.max(initial=0) < 2**63
    return column.view(np.int64) if fits_int64 else column


@dataclass(frozen=True)
class _BlockParser:
    file: TableFile
    layout: Layout
    columns: Sequence[int]
    empty_columns: Sequence[int]

    def parse_fast(self, content: bytes) -> list[Any] | None:
        """Return `None` if the block has anything but rows of plain integers."""
        # pyarrow would parse 0x10 as 16, and a dropped column could hide a comment's marker.
        has_dropped = len(self.columns) < self.layout.width
        if any(marker in content for marker in (b"xX#%" if has_dropped else b"xX")):
            return None
        layout, missing = self.layout, self.file.options.missing or ()
        nulls = (*missing, "") if self.empty_columns else missing
        empty_types = dict.fromkeys(self.empty_columns, pa.null())
        for dtype in (pa.int64(), pa.uint64()):
            types = dict.fromkeys(self.columns, dtype) | empty_types
            with suppress(pa.ArrowInvalid):
                parsed = read_csv(content, layout.width, types, nulls, delimiter=layout.separator)
                columns = parsed.columns[: len(self.columns)]
                if not any(column.null_count for column in columns):
                    return [_narrow_to_signed(column.to_numpy()) for column in columns]
        return None

    def parse_strict(self, content: bytes, first_line: int) -> list[Any]:
        text = self.file.decode(content, "utf-8", first_line)
        table = parse_table(self.file, text, replace(self.layout, first_line=first_line))
        for column in self.empty_columns:
            for row in np.flatnonzero(table.columns[column].is_valid())[:1]:
                raise table.make_error(row, column, "is in a column that was empty at the top")
        return list(map(table.to_integers, self.columns))

    def parse_blocks(self, blocks: Iterator[bytes], first_line: int) -> Iterator[list[Any]]:
        """One thread reads and decompresses a few blocks ahead, and others parse them."""

        def parse_block(content: bytes) -> tuple[bytes, int, list[Any] | None]:
            return content, _count_lines(content), self.parse_fast(content)

        def submit_next_block() -> Future[Any] | None:
            content = next(blocks, None)
            return None if content is None else parsers.submit(parse_block, content)

        with ThreadPoolExecutor(PARSER_THREAD_COUNT) as parsers, ThreadPoolExecutor(1) as reader:
            pending = deque(
                reader.submit(submit_next_block) for _ in range(2 * PARSER_THREAD_COUNT)
            )
            while future := pending.popleft().result():
                pending.append(reader.submit(submit_next_block))
                content, line_count, columns = future.result()
                yield columns or self.parse_strict(content, first_line)
                first_line += line_count


def _read_head(file: TableFile, blocks: Iterator[bytes]) -> str:
    """Read blocks until they contain enough rows to detect the layout."""
    head = ""
    for block in blocks:
        head += file.decode(block, "utf-8", head.count("\n") + 1)
        body = skip_lines(head, file.options.skip_rows)
        if take_sample(body)[1] or body.count("\n") > MAX_PREAMBLE_LINES:
            break
    return head


def stream_integers(file: TableFile, schema: Schema) -> Iterator[list[Any]]:
    """Yield the columns of `schema` as a list of arrays for each block of the file."""
    if not is_text(file):
        table = read_table(file, schema.words)
        add_field_note(table, columns := select_fields(table, schema), schema)
        yield list(map(table.to_integers, columns))
        return
    blocks = read_blocks(file)
    head = _read_head(file, blocks)
    layout = detect_layout(file, head, get_column_names(file, schema.words))
    body = skip_lines(head, layout.first_line - 1)
    table, filled = trim_empty_columns(parse_table(file, body, layout))
    columns = select_fields(table, schema)
    yield list(map(table.to_integers, columns))

    empty_columns = [column for column in range(layout.width) if column not in filled]
    parser = _BlockParser(file, layout, [filled[column] for column in columns], empty_columns)
    row_count, next_update = len(table), 0
    for arrays in parser.parse_blocks(blocks, head.count("\n") + 1):
        row_count += len(arrays[0])
        if row_count >= next_update:
            file.workspace.progress(f"reading {file.name}: {row_count:,} rows")
            next_update = row_count + ROWS_PER_PROGRESS_UPDATE
        yield arrays
    check_shape_line(file, layout, row_count, len(filled))
    file.add_note(f"read {row_count:,} rows of {len(filled):,} columns; {describe_layout(layout)}")
    add_field_note(table, columns, schema)
