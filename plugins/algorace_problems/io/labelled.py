"""Reading rows with a class each, from a table or LIBSVM."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from algorace.errors import InputError
from algorace.problem import Workspace
from algorace_problems.io.columns import add_column_note, match_columns, select_features
from algorace_problems.io.features import get_float_dtype, make_finite
from algorace_problems.io.files import format_names
from algorace_problems.io.labels import LabelledData, encode_categories, encode_labels, map_labels
from algorace_problems.io.libsvm import is_libsvm, read_libsvm
from algorace_problems.io.options import Imputation, LabelledOptions
from algorace_problems.io.parquet import read_parquet
from algorace_problems.io.table import MAX_EXACT_FLOAT, Table, TableFile
from algorace_problems.io.tables import (
    get_column_names,
    get_training_and_test_files,
    is_text,
    read_table,
)

_REMEDY = "`drop` the column, or list it under `categorical`"


def _read_numbers(table: Table, column: int) -> NDArray[Any]:
    values, cells = table.to_floats(column, allow_missing=True), table.get_cells(column)
    large_rows = np.flatnonzero(np.abs(values) >= MAX_EXACT_FLOAT)
    if large_rows.size and not pa.types.is_floating(cells.type):
        is_integer = pc.match_substring_regex(table.to_text(column).take(large_rows), r"^[+-]?\d+$")
        for row in large_rows[np.asarray(is_integer)][:1]:
            raise table.make_error(row, column, "is too long for a float", _REMEDY)
    return values


def _read_tables(options: LabelledOptions, files: Sequence[TableFile]) -> LabelledData:
    expected = get_column_names(files[0], [options.target, *options.categorical])
    is_parquet = options.format == "parquet"
    tables = [read_parquet(file) if is_parquet else read_table(file, expected) for file in files]
    training = tables[0]
    try:
        target = training.find_column(options.target)
    except InputError as error:
        raise InputError(f"{error}; set `target` to the column of class labels") from None
    categorical = set(map(training.find_column, options.categorical))
    columns = select_features(training, [target], kept=categorical)
    selections = [[target, *columns]]
    selections += [match_columns(training, selections[0], table) for table in tables[1:]]
    label_parts, *feature_parts = (
        list(zip(tables, indices, strict=True)) for indices in zip(*selections, strict=True)
    )
    if target in categorical:
        for table, column in label_parts:
            table.check_complete(column)
        labels, classes = encode_categories(label_parts)
    else:
        labels, classes = encode_labels(label_parts, "to use it, list it under `categorical`")

    features = np.empty((len(labels), len(columns)), get_float_dtype(training, columns))
    categories = {}
    for index, (column, parts) in enumerate(zip(columns, feature_parts, strict=True)):
        if column not in categorical and training.is_numeric(column, _REMEDY):
            features[:, index] = np.concatenate([_read_numbers(*part) for part in parts])
        else:
            codes, categories[index] = encode_categories(parts)
            features[:, index] = np.where(codes < 0, np.nan, codes)

    numeric = [column for index, column in enumerate(columns) if index not in categories]
    roles = {"target": [target], "numbers": numeric, "categories": [columns[i] for i in categories]}
    add_column_note(training, roles)
    if missing_count := np.isnan(features).sum():
        training.file.add_note(f"{missing_count:,} feature values are missing")
    names = tuple(training.names[column] for column in columns)
    return LabelledData(features, labels, classes, len(training), names, categories)


def _check_test_classes(data: LabelledData, test_file: TableFile) -> None:
    training, test = np.split(data.labels, [data.training_row_count])
    is_unseen = ~np.isin(test, training)
    unseen = format_names([repr(data.classes[code]) for code in np.unique(test[is_unseen])])
    if is_unseen.all():
        seen = format_names([repr(data.classes[code]) for code in np.unique(training)])
        raise test_file.make_error(
            f"none of its classes ({unseen}) occurs in training ({seen}); "
            "rename them with `label_map: {old: new}`"
        )
    if is_unseen.any():
        test_file.add_note(f"{is_unseen.sum():,} rows have a class not in training: {unseen}")


def read_labelled(
    options: LabelledOptions,
    workspace: Workspace,
    *,
    requires_finite: bool = False,
    impute: Imputation | None = None,
) -> LabelledData:
    """With `requires_finite`, a missing number is replaced as `impute` says, or is an error."""
    files = get_training_and_test_files(options.file, options, workspace)
    is_detected = options.format is None and is_text(files[0]) and is_libsvm(files[0])
    read = read_libsvm if is_detected or options.format == "libsvm" else _read_tables
    data = read(options, files)
    if not len(data.names):
        raise files[0].make_error("no feature column remains", "check `columns` and `drop`")
    labels, classes = map_labels((data.labels, data.classes), options.label_map)
    data = replace(data, labels=labels, classes=classes)
    files[0].add_note(f"classes: {format_names(classes)}")
    for test_file in files[1:]:
        _check_test_classes(data, test_file)

    def make_error(row: int, column: int, cause: str) -> InputError:
        cause = f"{value} {cause}" if np.isinf(value := data.features[row, column]) else cause
        is_test = row >= data.training_row_count
        file, row = (files[1], row - data.training_row_count) if is_test else (files[0], row)
        return file.make_error(cause, location=f"data row {row + 1}, column {data.names[column]!r}")

    if requires_finite:
        training = data.features[: data.training_row_count] if options.test_file else data.features
        make_finite(files[0], data.features, training, impute, make_error, data.categories)
    return data
