"""Detecting a table's separator, header and first row from the top of its text."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from algorace.errors import InputError
from algorace_problems.io.delimited import WIDTH_REMEDY, Layout, parse_records, skip_lines
from algorace_problems.io.table import NUMBER, NUMBER_LIKE, TableFile, clean_cells

SAMPLE_ROW_COUNT = 200
SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}


@dataclass(frozen=True)
class _Row:
    line_number: int
    cells: list[str]
    types: str
    """A character for each cell: "n" for a number, "w" for a word, "-" for a missing value."""

    @property
    def has_only_words(self) -> bool:
        return "w" in self.types and "n" not in self.types

    def get_types(self, columns: Sequence[int]) -> list[str]:
        return [self.types[column] for column in columns if column < len(self.types)]


def take_sample(text: str, row_count: int = SAMPLE_ROW_COUNT) -> tuple[str, bool]:
    """Return the lines that hold the first `row_count` rows, and whether there are that many."""
    end = 0
    while row_count and end < len(text):
        start, end = end, text.find("\n", end) + 1 or len(text)
        row_count -= text[start:end].lstrip(' \t\n,;|"')[:1] not in ("", "#", "%")
    return text[:end], row_count == 0


def _detect_separator(file: TableFile, sample: str) -> Layout:
    """Choose the first separator that gives most rows one width, about as well as any other."""
    fractions, candidates = {}, [mark for mark in SEPARATOR_NAMES if mark != file.options.decimal]
    for separator in file.options.separator or candidates:
        table, ragged, _ = parse_records(file, sample, Layout(separator))
        # Count from the bottom, so that the body outweighs a title on a tie.
        counts = Counter(row.actual_columns for row in reversed(ragged.values()))
        counts[1] = len(table)
        width, count = counts.most_common(1)[0]
        fractions[Layout(separator, width)] = count / counts.total() if width > 1 else 0
    threshold = max(0.5, max(fractions.values()) - 0.25)
    return max(fractions, key=lambda layout: fractions[layout] >= threshold)


def _parse_rows(file: TableFile, sample: str, layout: Layout) -> list[_Row]:
    """Parse the records of every width, with a pass for each."""
    ragged = parse_records(file, sample, layout)[1]
    rows = []
    for width in {layout.width, *(row.actual_columns for row in ragged.values())}:
        table = parse_records(file, sample, replace(layout, width=width))[0]
        cells = pa.concat_arrays(table.columns)
        cleaned = clean_cells(cells, file.options.missing)
        is_number = pc.match_substring_regex(cleaned, f"{NUMBER}|{NUMBER_LIKE}")
        types = "".join(pc.if_else(is_number, "n", "w").fill_null("-").to_pylist())
        texts, step = pc.utf8_trim_whitespace(cells).to_pylist(), len(table)
        rows += [_Row(n, texts[i::step], types[i::step]) for i, n in enumerate(table.line_numbers)]
    return sorted(rows, key=lambda row: row.line_number)


def _is_title(row: _Row, next_row: _Row, width: int, numeric: Sequence[int]) -> bool:
    filled = [index for index, cell in enumerate(row.cells) if cell]
    if not filled or row.types[filled[0]] != "w" or row.cells[filled[0]][0].isdigit():
        return False
    has_numbers = "n" in row.get_types(numeric)
    if len(row.cells) != width:
        return len(row.cells) < width - 1 or not has_numbers or next_row.has_only_words
    # A full row above another row of words is a header above its units.
    is_above_header = bool(numeric) and next_row.has_only_words and not has_numbers
    return not len(filled) == width > 1 and (is_above_header or (len(filled) == 1 and width > 2))


def _detect_header(
    rows: Sequence[_Row], numeric: Sequence[int], expected_names: Collection[str], separator: str
) -> bool | None:
    """`None` means ambiguous."""
    first, body = rows[0], [row.cells for row in rows[1:]]
    words = {c.lower() for c, type_ in zip(first.cells, first.types, strict=True) if type_ == "w"}
    if words & {name.lower() for name in expected_names}:
        return True
    if "w" in (types := first.get_types(numeric)):
        return None if "n" in types or all(word[0].isdigit() for word in words) else True
    if first.has_only_words:
        # No column of numbers has a name, so only a repeated cell or a default index is evidence.
        pairs = (pair for cells in body for pair in zip(first.cells, cells, strict=False))
        if any(a and a == b for a, b in pairs) or (numeric and first.cells[0]):
            return False
        return True if numeric and body and body[0][0] == "0" else None
    # pandas names columns 0, 1, 2 and so on by default, and leaves its index unnamed.
    names = [cell for cell in first.cells if cell]
    if not body or not names or names != list(map(str, range(len(names)))):
        return False
    if not first.cells[0] and body[0][0]:
        return True
    # "0 1" also starts many edge lists, and "0" many streams. pandas writes no comments.
    is_continued = separator == "\t" and ("1" in body[0] or any("0" in cells for cells in body))
    is_ids = len(names) <= 3 and not any("." in cell for cells in body for cell in cells[:2])
    return False if is_ids and (separator == " " or is_continued or first.line_number > 1) else None


def detect_layout(
    file: TableFile, text: str, expected_names: Collection[str], has_known_length: bool = False
) -> Layout:
    """`expected_names` identify a header. With `has_known_length`, a row of numbers is data."""
    options, sample = file.options, take_sample(skip_lines(text, file.options.skip_rows))[0]
    layout = replace(_detect_separator(file, sample), first_line=options.skip_rows + 1)
    rows, separator, width = _parse_rows(file, sample, layout), layout.separator, layout.width
    if not rows:
        raise file.make_error("contains no data")
    body = zip(*(r.types for r in rows[len(rows) // 2 :] if len(r.types) == width), strict=True)
    numeric = [index for index, types in enumerate(body) if types.count("n") > types.count("w")]
    if 0 not in numeric:
        rows = _parse_rows(file, sample, layout := replace(layout, has_text_first=True))

    top = rows[0]
    while rows[1:] and options.header is not False and _is_title(rows[0], rows[1], width, numeric):
        del rows[0]
    tokens = " ".join(rows[0].cells).split()
    is_short = len(rows) > 1 and len(rows[0].cells) < width
    may_be_shape = is_short or (options.header is None and not has_known_length)
    if may_be_shape and len(tokens) <= 3 and "".join(tokens).isdecimal():
        layout = replace(layout, sizes=tuple(map(int, tokens)), sizes_line=rows[0].line_number)
        rows = rows[1:] if is_short else rows

    first, has_header, location = rows[0], options.header, f"line {rows[0].line_number}"
    if has_header is None:
        has_header = _detect_header(rows, numeric, expected_names, separator)
    if has_header is False or (has_header is None and has_known_length and "w" not in first.types):
        is_below_word = first.line_number == top.line_number + 1 and top.types == "w"
        is_pair = (options.separator, separator, width) == (None, ",", 2)
        if is_pair and is_below_word and " " not in top.cells[0]:
            cause = "is either a title above two columns, or the name of one with decimal commas"
            raise file.make_error(cause, "set `skip_rows` or `decimal`", f"line {top.line_number}")
        return replace(layout, first_line=first.line_number)
    if len(rows) == 1:
        raise file.make_error("has a header but no rows")
    if has_header is None:
        cause = f"cannot tell whether {separator.join(first.cells)[:60]!r} is a header or data"
        raise file.make_error(cause, "set `header: true` or `header: false`", location)
    if (count := len(first.cells)) > width or any(any(row.cells[count:width]) for row in rows):
        cause = f"the header has {count} cells and the rows have {width}"
        raise file.make_error(cause, WIDTH_REMEDY, location)
    header, sizes = (*first.cells, *[""] * (width - count)), layout.sizes if is_short else ()
    return replace(layout, first_line=rows[1].line_number, header=header, sizes=sizes)


def check_shape_line(file: TableFile, layout: Layout, row_count: int | None, width: int) -> None:
    """Verify a skipped shape line, or refuse a row that may be one. A prefix has no `row_count`."""
    if not (sizes := layout.sizes):
        return
    if layout.sizes_line < layout.first_line:
        if row_count not in (None, sizes[0]) and not row_count == sizes[-1] > 2:
            cause = f"has fewer than {width} cells, and does not give the row count, {row_count:,}"
            raise file.make_error(cause, "set `skip_rows`", f"line {layout.sizes_line}")
        return
    count = row_count - 1 if row_count else sizes[0]
    shapes = [(count,), (sizes[0], sizes[0], count)] if row_count else []
    if count > 2 and sizes in [(count, width), *shapes]:
        raise make_shape_error(file, sizes, layout.sizes_line)


def make_shape_error(file: TableFile, sizes: tuple[int, ...], line_number: int) -> InputError:
    cause = f"cannot tell whether {' '.join(map(str, sizes))!r} is the table's shape or data"
    remedy = f"set `skip_rows: {line_number}` or `header: false`"
    return file.make_error(cause, remedy, f"line {line_number}")


def describe_layout(layout: Layout) -> str:
    separator = SEPARATOR_NAMES.get(layout.separator, repr(layout.separator))
    start = f"from line {layout.first_line}, {'with' if layout.header else 'without'} a header"
    return f"separated by {separator}, {start}" if layout.width > 1 else start
