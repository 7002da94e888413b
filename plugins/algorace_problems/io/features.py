"""Columns of a table as a matrix of numbers, and the imputation of its missing values."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from algorace.errors import InputError
from algorace_problems.io.columns import add_column_note, select_features
from algorace_problems.io.options import Imputation
from algorace_problems.io.table import Table, TableFile
from algorace_problems.io.tables import read_table


def get_float_dtype(table: Table, columns: Sequence[int]) -> type[np.floating[Any]]:
    is_float32 = all(table.get_cells(column).type == pa.float32() for column in columns)
    return np.float32 if is_float32 else np.float64


def _to_matrix(table: Table, columns: Sequence[int]) -> NDArray[Any]:
    """A binary file's matrix keeps its dtype. A missing value is NaN."""
    if isinstance(table.columns, np.ndarray):
        is_all = list(columns) == list(range(len(table.names)))
        return table.columns.T if is_all else table.columns.T.take(columns, axis=1)
    matrix = np.empty((len(table), len(columns)), get_float_dtype(table, columns))
    for index, column in enumerate(columns):
        matrix[:, index] = table.to_floats(column, allow_missing=True)
    return matrix


def _find_non_finite(matrix: Any, ignored_columns: Collection[int]) -> tuple[Any, ...]:
    """Return the rows and the columns of the non-finite entries of an array or a CSR array."""
    if not isinstance(matrix, np.ndarray):
        entries = np.flatnonzero(~np.isfinite(matrix.data))
        return matrix.indptr.searchsorted(entries, "right") - 1, matrix.indices[entries]
    is_invalid = ~np.isfinite(matrix)
    is_invalid[:, list(ignored_columns)] = False
    return np.nonzero(is_invalid)


def make_finite(
    file: TableFile,
    matrix: Any,
    training: Any,
    impute: Imputation | None,
    make_error: Callable[[int, int, str], InputError],
    ignored_columns: Collection[int] = (),
) -> None:
    """Impute each NaN of `matrix` in place, from `training`. An infinite entry is an error.

    Both are arrays or CSR arrays. `make_error(row, column, cause)` locates an entry in its file.
    """
    rows, columns = _find_non_finite(matrix, ignored_columns)
    if not len(rows):
        return
    for index in np.flatnonzero(np.isinf(matrix[rows, columns]))[:1]:
        raise make_error(rows[index], columns[index], "is not a finite number")
    if impute is None:
        remedy = "set `data.impute` to mean, median or a number, or `drop` the column"
        raise make_error(rows[0], columns[0], f"the value is missing; {remedy}")
    for column in np.unique(columns):
        missing_rows, fill_value = rows[columns == column], impute
        if isinstance(impute, str):
            values = training[:, column]
            values = values if isinstance(values, np.ndarray) else values.toarray()
            if not (values := values[np.isfinite(values)].astype(np.float64)).size:
                cause = f"the column has no values, and so no {impute}"
                remedy = "`drop` it, or set `impute` to a number"
                raise make_error(missing_rows[0], column, f"{cause}; {remedy}")
            fill_value = np.median(values) if impute == "median" else values.mean()
        matrix[missing_rows, column] = fill_value
    file.add_note(f"imputed {len(rows):,} missing values with {impute}")


def read_features(
    table: Table,
    columns: Sequence[int],
    impute: Imputation | None = None,
    training: NDArray[Any] | None = None,
) -> NDArray[Any]:
    """Return `columns` as a matrix of finite numbers.

    Missing values are imputed from `training`, which has the same columns, or else from `table`.
    """

    def make_error(row: int, index: int, cause: str) -> InputError:
        return table.make_error(row, columns[index], cause)

    if not columns:
        raise table.file.make_error("no column of data remains", "check `columns` and `drop`")
    matrix = _to_matrix(table, columns)
    # The extremes expose any non-finite entry, without a mask as large as the matrix.
    if matrix.dtype.kind == "f" and not np.isfinite([matrix.min(), matrix.max()]).all():
        training = matrix if training is None else training
        make_finite(table.file, matrix, training, impute, make_error)
    return matrix


def read_matrix(file: TableFile, *, has_known_length: bool = False) -> NDArray[Any]:
    """Read a table whose columns, apart from a row index, are all finite numbers."""
    table = read_table(file, has_known_length=has_known_length)
    # Without a header, neighbour ids or model weights may well be consecutive.
    columns = select_features(table, kept=() if table.header else range(len(table.names)))
    add_column_note(table, {"values": columns})
    for column in columns:
        table.check_complete(column, "every cell requires a number")
    return read_features(table, columns)
