"""Reading a table in any format."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from algorace.problem import Workspace
from algorace_problems.io.arrays import ARRAY_SUFFIXES, read_array
from algorace_problems.io.delimited import parse_table, skip_lines, trim_empty_columns
from algorace_problems.io.files import SourceFile
from algorace_problems.io.layout import (
    SAMPLE_ROW_COUNT,
    check_shape_line,
    describe_layout,
    detect_layout,
    take_sample,
)
from algorace_problems.io.options import Column, HeldOutOptions
from algorace_problems.io.parquet import is_parquet, read_parquet
from algorace_problems.io.table import Table, TableFile

FIRST_PREFIX_BYTES = 2**20


def get_training_and_test_files(
    path: Path, options: HeldOutOptions, workspace: Workspace
) -> list[TableFile]:
    """Return the file at `path`, followed by `options.test_file` if that is set."""
    files: list[TableFile] = [SourceFile(path, options, workspace)]
    if options.test_file:
        test_options = options.test_format.inherit_from(options)
        files.append(SourceFile(options.test_file, test_options, workspace, "test_format"))
    return files


def is_text(file: TableFile) -> bool:
    return file.suffix not in (".xlsx", *ARRAY_SUFFIXES) and not is_parquet(file)


def get_column_names(file: TableFile, columns: Collection[Column | None] = ()) -> list[str]:
    """Return the names among `columns` and the file's options, which identify a header."""
    mentioned = *columns, *(file.options.columns or ()), *file.options.drop
    return [name for name in mentioned if isinstance(name, str)]


def _read_prefix(file: TableFile, max_rows: int | None) -> str:
    """Return text with more than `max_rows` rows, or else all of it."""
    size = FIRST_PREFIX_BYTES
    while max_rows and len(content := file.read_bytes(size)) == size:
        text = file.decode(content, final=False).rpartition("\n")[0]
        unquoted = "x".join(skip_lines(text, file.options.skip_rows).split('"')[::2])
        if take_sample(unquoted, max_rows + SAMPLE_ROW_COUNT)[1]:
            return text
        size *= 2
    return file.read_text()


def read_table(
    file: TableFile,
    expected_columns: Collection[Column | None] = (),
    *,
    max_rows: int | None = None,
    has_known_length: bool = False,
) -> Table:
    """Read all columns of the first `max_rows` rows, and note what was read.

    The names in `expected_columns` identify a header. `has_known_length` says that the caller
    verifies the row count, so that a first row of numbers is not ambiguous.
    """
    if file.suffix in ARRAY_SUFFIXES:
        table = read_array(file, max_rows)
        description = str(table.columns.dtype)
    elif is_parquet(file):
        table, description = read_parquet(file, max_rows), "Parquet"
    else:
        if is_worksheet := file.suffix == ".xlsx":
            from algorace_problems.io.spreadsheets import read_worksheet

            file = replace(file, options=file.options.model_copy(update={"separator": "\t"}))
        text = read_worksheet(file) if is_worksheet else _read_prefix(file, max_rows)
        names = get_column_names(file, expected_columns)
        layout = detect_layout(file, text, names, has_known_length)
        body = skip_lines(text, layout.first_line - 1)
        table = trim_empty_columns(parse_table(file, body, layout, max_rows))[0]
        table = replace(table, preamble=text[: len(text) - len(body)])
        row_count = None if len(table) == max_rows else len(table)
        check_shape_line(file, layout, row_count, len(table.names))
        # A worksheet has no separator to describe.
        description = describe_layout(replace(layout, width=1) if is_worksheet else layout)
    file.add_note(f"read {len(table):,} rows of {len(table.names):,} columns; {description}")
    return table
