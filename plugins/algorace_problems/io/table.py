"""A parsed table, and the checked conversions of its columns."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from algorace.errors import InputError, format_unknown_name
from algorace_problems.io.files import SourceFile
from algorace_problems.io.options import Column, TableOptions

TableFile = SourceFile[TableOptions]

MAX_EXACT_FLOAT = 2**53
MAX_DISTINCT_TYPOS = 3
DEFAULT_MISSING = ("?", "na", "n/a", "#n/a", "nan", "null")
NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
NUMBER_LIKE = r"^[(\-+−$€£ ]*[.,]?\d[\d.,' \x{a0}\x{202f}]*([eE][+-]?\d+)?[ %$€£)-]*$"  # noqa: RUF001
"""A number with a decimal comma, grouped digits, a trailing minus, or a currency or % sign."""


def clean_cells(cells: Any, missing: Sequence[str] | None) -> Any:
    """Trim Arrow strings, and replace with null those that are empty or listed in `missing`."""
    cells = pc.utf8_trim(cells, " \t\xa0")
    texts = pa.array(["", *map(str.strip, DEFAULT_MISSING if missing is None else missing)])
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pc.ascii_lower(texts)), None, cells)


@dataclass(frozen=True)
class Table:
    file: TableFile
    header: tuple[str, ...] | None
    columns: Any
    """Arrow arrays with null for a missing value, or the transpose of a binary file's matrix."""
    line_numbers: Any = None
    """For text, an array of the line on which each row starts."""
    preamble: str = ""
    """The lines above the first row."""

    def __len__(self) -> int:
        return len(self.columns[0])

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.header or tuple(map(str, range(len(self.columns))))

    def find_column(self, column: Column) -> int:
        """Return the index of a column. Names match in any letter case."""
        width = len(self.names)
        if isinstance(column, int):
            if not -width <= column < width:
                raise self.file.make_error(f"has no column {column}, only 0 to {width - 1}")
            return column % width
        for normalize in (str.strip, lambda name: name.strip().lower()):
            names = list(map(normalize, self.names))
            if names.count(name := normalize(column)) > 1:
                raise self.file.make_error(f"two columns are named {column!r}; use an index")
            if name in names:
                return names.index(name)
        raise self.file.make_error(format_unknown_name("column", column, self.names[:50]))

    def get_cells(self, column: int) -> Any:
        cells = self.columns[column]
        return pa.array(cells, from_pandas=True) if isinstance(cells, np.ndarray) else cells

    def make_error(self, row: int, column: int, cause: str, remedy: str = "") -> InputError:
        value = self.get_cells(column)[row].as_py()
        line = f"row {row + 1}" if self.line_numbers is None else f"line {self.line_numbers[row]}"
        cause = cause if value is None else f"{value!r:.60} {cause}"
        return self.file.make_error(cause, remedy, f"{line}, column {self.names[column]!r}")

    def check_complete(self, column: int, remedy: str = "") -> None:
        if (cells := self.get_cells(column)).null_count:
            remedy = remedy or "if a text such as NA is a value here, set `missing: []`"
            row = pc.index(pc.is_null(cells), True).as_py()
            raise self.make_error(row, column, "the value is missing", remedy)

    def to_text(self, column: int) -> Any:
        cells = self.get_cells(column)
        try:
            return cells.cast(pa.large_string())
        except pa.ArrowException:
            cause = f"column {self.names[column]!r} has the unsupported type {cells.type}"
            raise self.file.make_error(cause, "`drop` it") from None

    def _normalize_decimal(self, column: int) -> Any:
        """Return text with "." as the decimal mark. With `decimal: ","`, "." is invalid."""
        cells = self.to_text(column)
        if self.file.options.decimal == "," and self.line_numbers is not None:
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
        return cells

    def _make_number_error(self, column: int, remedy: str) -> InputError:
        is_number = pc.match_substring_regex(self._normalize_decimal(column), NUMBER)
        cell = self.to_text(column)[row := pc.index(is_number, False).as_py()]
        if pc.match_substring_regex(cell, NUMBER_LIKE).as_py():
            remedy = "; or ".join(filter(None, ["write it in the form -1234.5", remedy]))
            if "," in cell.as_py():
                remedy = 'if the comma is a decimal mark, set `decimal: ","`'
        return self.make_error(row, column, "is not a number", remedy)

    def is_numeric(self, column: int, remedy: str = "") -> bool:
        """Return whether a column holds numbers rather than text.

        One that is mostly but not all numbers raises an error that ends in `remedy`: a mistyped
        cell or a decimal comma must never turn it into categories.
        """
        dtype = self.get_cells(column).type
        if pa.types.is_temporal(dtype):
            raise self.file.make_error(f"column {self.names[column]!r} holds {dtype}", remedy)
        if pa.types.is_dictionary(dtype) or pa.types.is_primitive(dtype):
            return not pa.types.is_dictionary(dtype)
        cells = self.to_text(column)
        value_count = len(cells) - cells.null_count
        is_number = pc.match_substring_regex(self._normalize_decimal(column), NUMBER)
        if is_number.true_count == value_count:
            return True
        words = cells.filter(pc.invert(pc.match_substring_regex(cells, f"{NUMBER}|{NUMBER_LIKE}")))
        # Many distinct words among numbers indicate a column of codes, such as ticket numbers.
        has_codes = 10 * len(words) > value_count and len(pc.unique(words)) > MAX_DISTINCT_TYPOS
        if 2 * len(words) < value_count and not has_codes:
            raise self._make_number_error(column, remedy)
        return False

    def to_floats(self, column: int, *, allow_missing: bool = False) -> NDArray[np.float64]:
        """With `allow_missing`, a missing value becomes NaN."""
        if not allow_missing:
            self.check_complete(column)
        cells = self.get_cells(column)
        if not pa.types.is_primitive(cells.type):
            cells = self._normalize_decimal(column)
        try:
            return np.array(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            remedy = "`drop` the column, or list the text under `missing`"
            raise self._make_number_error(column, remedy) from None

    def to_integers(self, column: int) -> NDArray[np.int64] | NDArray[np.uint64]:
        """Convert exactly: to int64, or to uint64 if a value requires it."""
        self.check_complete(column)
        text = self._normalize_decimal(column)
        digits = pc.replace_substring_regex(text, r"^\+?(-?\d+)(\.0*)?$", r"\1")
        # pyarrow would parse 0x10 as 16.
        if not pc.match_substring(digits, "x", ignore_case=True).true_count:
            for dtype in (pa.int64(), pa.uint64()):
                with suppress(pa.ArrowInvalid):
                    return np.array(digits.cast(dtype))
        values = self.to_floats(column)
        is_exact = (values == np.floor(values)) & (np.abs(values) < MAX_EXACT_FLOAT)
        if not is_exact.all():
            # Report a long id that is written in digits only if every other cell is valid.
            is_valid = np.asarray(pc.match_substring_regex(digits, r"^\d{1,19}$"))
            row = int(np.argmin(2 * is_exact + is_valid))
            raise self.make_error(row, column, "is not an exact integer of at most 64 bits")
        return values.astype(np.int64)
