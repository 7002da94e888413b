"""Reading a worksheet as tab-separated text, so that it has the same rules as any other table."""

import csv
import io
import warnings
from typing import Any

import openpyxl

from algorace.errors import InputError, format_unknown_name
from algorace_problems.io.archives import check_zip_size
from algorace_problems.io.files import format_names
from algorace_problems.io.table import TableFile

MAX_CELL_COUNT = 2**26


def _has_values(sheet: Any) -> bool:
    return any(value is not None for row in sheet.values for value in row)


def _select_sheet(file: TableFile, workbook: Any) -> Any:
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    for sheet in sheets.values():
        # Some programs store incorrect dimensions, at which openpyxl would stop.
        sheet.reset_dimensions()
    if name := file.options.sheet:
        if name not in sheets:
            raise file.make_error(format_unknown_name("sheet", name, sheets), "set `sheet`")
        return sheets[name]
    if not (names := [name for name, sheet in sheets.items() if _has_values(sheet)]):
        raise file.make_error("contains no data")
    if len(names) > 1:
        cause = f"has {len(names)} worksheets: {format_names(names)}"
        raise file.make_error(cause, "set `sheet` to the one to read")
    return sheets[names[0]]


def _read_rows(file: TableFile, workbook: Any) -> list[tuple[Any, ...]]:
    """Return the selected worksheet's rows, padded to one width."""
    rows, width = [], 0
    for row in _select_sheet(file, workbook).values:
        rows.append(row)
        width = max(width, len(row))
        if len(rows) * width > MAX_CELL_COUNT:
            raise file.make_error(f"the worksheet spans more than {MAX_CELL_COUNT:,} cells")
    return [(*row, *[None] * (width - len(row))) for row in rows]


def read_worksheet(file: TableFile) -> str:
    """A formula gives its stored result."""
    # openpyxl warns of styles and extensions, which do not affect values.
    with file.open_seekable() as stream, warnings.catch_warnings(action="ignore"):
        check_zip_size(stream, file.max_bytes)
        try:
            rows = _read_rows(file, openpyxl.load_workbook(stream, read_only=True, data_only=True))
        except InputError:
            raise
        except (KeyError, SyntaxError, TypeError, ValueError) as error:
            raise file.make_error(f"is not a valid xlsx file: {error}") from None

    def format_cell(value: Any) -> Any:
        return str(value).replace(".", file.options.decimal) if isinstance(value, float) else value

    writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
    writer.writerows(map(format_cell, row) for row in rows)
    return text.getvalue()
