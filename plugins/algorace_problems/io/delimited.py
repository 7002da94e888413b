"""Parsing delimited text. pyarrow is the only CSV parser, and its RE2 the only regex engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from algorace_problems.io.table import Table, TableFile, clean_cells

WIDTH_REMEDY = "check `separator`, `decimal` and `skip_rows`"
_SPREADSHEET_ERROR = r"#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)"


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int = 1
    first_line: int = 1
    """The number of the first line of data."""
    has_text_first: bool = False
    """The first column holds text, so that "#ff0000,1" is a row and not a comment."""
    header: tuple[str, ...] | None = None
    sizes: tuple[int, ...] = ()
    """The integers of the first row, on `sizes_line`, if it could state the table's shape."""
    sizes_line: int = 0


def skip_lines(text: str, line_count: int) -> str:
    return "".join(text.split("\n", line_count)[line_count:])


def _collapse_white_space(text: str) -> str:
    text = text.replace("\t", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace(" \n", "\n").replace("\n ", "\n")


def _remove_padding(text: str, layout: Layout) -> str:
    """Empty the comments and blank rows, and remove spaces that would hide a quote or a cell."""
    separator = r"\t " if layout.separator == " " else rf"\x{ord(layout.separator):02x}"
    space = " " if layout.separator == "\t" else r"[ \t]"
    comment = rf"[ \t#%].*|[^{separator}\n]*" if layout.has_text_first else ".*"
    blank, comment = r'^(?:[ \t,;|]|"")+$', rf"^{space}*[#%](?:{comment})$"
    quote = '"' if layout.separator == " " else f'{space}"'
    content = pa.scalar(text, pa.large_string())
    if pc.match_substring_regex(content, f"(?m){blank}|{comment}|{quote}").as_py():
        # A match consumes a quoted cell whole, so nothing in it changes. Nulls mark its ends.
        cell = rf'(^|[{separator}]){space}*("[^"]*(?:""[^"]*)*"|{_SPREADSHEET_ERROR})'
        pattern = f"(?m){blank}|{cell}|{comment}"
        text = pc.replace_substring_regex(content, pattern, "\\1\0\\2\0").as_py()
    if layout.separator != " ":
        return text.replace("\0", "")
    parts = text.strip(" \t").split("\0")
    parts[::2] = map(_collapse_white_space, parts[::2])
    return "".join(parts)


def read_csv(
    content: bytes, width: int, types: dict[int, Any], nulls: Sequence[str] = (), **options: Any
) -> Any:
    """Parse the columns that `types` has by index. `options` are pyarrow's `ParseOptions`."""
    names = list(map(str, range(width)))
    named = {names[index]: dtype for index, dtype in types.items()}
    return pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(**options),
        pyarrow.csv.ConvertOptions(column_types=named, include_columns=named, null_values=nulls),
    )


def parse_records(file: TableFile, text: str, layout: Layout) -> tuple[Table, dict[int, Any], bool]:
    """Return the records of `layout.width`, the others by line, and whether a quote is unclosed."""
    content, ragged = f"{_remove_padding(text, layout)}\n".encode(), list[Any]()

    def skip_row(row: Any) -> str:
        ragged.append(row)
        return "skip"

    types = dict.fromkeys(range(layout.width), pa.large_string())
    options: dict[str, Any] = {"newlines_in_values": True, "invalid_row_handler": skip_row}
    try:
        parsed = read_csv(content, layout.width, types, delimiter=layout.separator, **options)
    except pa.ArrowInvalid as error:
        raise file.make_error(f"is not a valid table: {error}") from None
    columns = [column.combine_chunks() for column in parsed.columns]
    is_ragged = np.zeros(len(parsed) + len(ragged), bool)
    is_ragged[[row.number - 1 for row in ragged]] = True
    # The number of non-empty lines in each record, which exceeds 1 if a quoted cell has a newline.
    spans = np.ones(len(is_ragged), np.int64)
    if '"' in text:
        multiline = (cells for cells in columns if pc.match_substring(cells, "\n").true_count)
        spans[~is_ragged] += sum(np.asarray(pc.count_substring_regex(c, "\n+")) for c in multiline)
        spans[is_ragged] = [len(list(filter(None, row.text.split("\n")))) for row in ragged]
    line_ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))
    filled_lines = np.flatnonzero(np.diff(line_ends, prepend=-1) > 1) + layout.first_line
    starts = filled_lines[np.cumsum(spans) - spans]
    table = Table(file, layout.header, columns, starts[~is_ragged])
    ragged_by_line = dict(zip(starts[is_ragged].tolist(), ragged, strict=True))
    return table, ragged_by_line, int(spans.sum()) > len(filled_lines)


def parse_table(file: TableFile, text: str, layout: Layout, max_rows: int | None = None) -> Table:
    """Parse `text`, which starts at `layout.first_line`. Rows after `max_rows` may be invalid."""
    table, ragged, has_open_quote = parse_records(file, text, layout)
    line_numbers = table.line_numbers[:max_rows]
    is_truncated = len(line_numbers) < len(table)
    for line_number, row in ragged.items():
        if not is_truncated or line_number < line_numbers[-1]:
            cause = f"{row.text[:60]!r} has {row.actual_columns} cells, not {layout.width}"
            raise file.make_error(cause, WIDTH_REMEDY, f"line {line_number}")
    if has_open_quote and not is_truncated:
        raise file.make_error("a quote is never closed", location=f"line {line_numbers[-1]}")
    columns = [clean_cells(cells[:max_rows], file.options.missing) for cells in table.columns]
    return replace(table, columns=columns, line_numbers=line_numbers)


def trim_empty_columns(table: Table) -> tuple[Table, range]:
    """Remove the unnamed, empty columns that spreadsheets leave at the sides. Return the rest."""
    is_empty = [cells.null_count == len(cells) for cells in table.columns]
    is_unused = np.logical_and(is_empty, [not name for name in table.header or [""]])
    start, stop = int(is_unused.argmin()), len(is_unused) - int(is_unused[::-1].argmin())
    header = table.header and table.header[start:stop]
    return replace(table, header=header, columns=table.columns[start:stop]), range(start, stop)
