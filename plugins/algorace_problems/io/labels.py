"""Encoding class labels, categories and ids as integers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from algorace_problems.io.table import Table

TableColumn = tuple[Table, int]
Encoding = tuple[NDArray[np.int64], tuple[str, ...]]
"""Each row's index into the names, or -1 for a missing value; and the distinct names in order."""


@dataclass(frozen=True)
class LabelledData:
    features: Any
    """A float matrix with NaN for a missing value, or from LIBSVM a float64 CSR array."""
    labels: NDArray[np.int64]
    """Indices into `classes`, so both 0/1 and -1/+1 become 0/1 if both classes occur."""
    classes: tuple[str, ...]
    """Integers in numeric order, or texts in sorted order."""
    training_row_count: int
    """The rows after these are from `test_file`."""
    names: tuple[str, ...] | range
    """The column names. For LIBSVM, the indices as the file writes them."""
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """The values of each categorical column, into which `features` holds indices."""


def encode_categories(columns: Sequence[TableColumn]) -> Encoding:
    """Encode the concatenation of `columns` as text."""
    cells = pa.concat_arrays([table.to_text(column) for table, column in columns])
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFC"), "\xa0", " ")
    names = pc.unique(cells).drop_null().sort()
    codes = pc.index_in(cells, value_set=names).fill_null(-1)
    return np.array(codes, np.int64), tuple(names.to_pylist())


def encode_integers(values: NDArray[Any]) -> Encoding:
    distinct, codes = np.unique(values, return_inverse=True)
    return codes.astype(np.int64), tuple(str(int(value)) for value in distinct)


def read_ids(table: Table, column: int, remedy: str = "", *, as_text: bool = False) -> NDArray[Any]:
    """Return a column of ids as exact integers, or else as text."""
    if not as_text and table.is_numeric(column, remedy):
        return table.to_integers(column)
    table.check_complete(column)
    codes, names = encode_categories([(table, column)])
    return np.array(names)[codes]


def encode_labels(columns: Sequence[TableColumn], remedy: str = "") -> Encoding:
    """Encode the concatenation of `columns` as integers if all are numeric, and else as text."""
    for table, column in columns:
        table.check_complete(column)
    if not all(table.is_numeric(column, remedy) for table, column in columns):
        return encode_categories(columns)
    for table, column in columns:
        if pa.types.is_boolean(table.get_cells(column).type):
            return encode_categories(columns)
        values = table.to_floats(column)
        for row in np.flatnonzero(values != np.floor(values))[:1]:
            raise table.make_error(row, column, "is a fraction, and so not a class", remedy)
    return encode_integers(np.concatenate([table.to_integers(column) for table, column in columns]))


def map_labels(encoding: Encoding, label_map: Mapping[str, str]) -> Encoding:
    """Rename classes, and merge those that then have the same name."""
    if not label_map:
        return encoding
    codes, names = encoding
    renamed = [label_map.get(name, name) for name in names]
    is_numeric = all(name.removeprefix("-").isdecimal() for name in renamed)
    classes = sorted(set(renamed), key=lambda name: (int(name) if is_numeric else 0, name))
    indices = {name: index for index, name in enumerate(classes)}
    return np.array([*map(indices.get, renamed), -1], np.int64)[codes], tuple(classes)
