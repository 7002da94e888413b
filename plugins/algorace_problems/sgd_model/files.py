"""Rows and trajectories from files."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from algorace.errors import InputError
from algorace.problem import InputFile, Source, Workspace
from algorace_problems.io.options import (
    Column,
    FormatOverrides,
    HeldOutOptions,
    ImputeOptions,
    LabelledOptions,
    TableOptions,
    make_format_field,
)
from algorace_problems.sgd_model.dataset import (
    FloatType,
    Recordings,
    Rows,
    Split,
    Trajectories,
    format_summary,
    make_click_split,
)

if TYPE_CHECKING:
    from algorace_problems.io.labels import LabelledData
    from algorace_problems.io.table import Table


class ClickLogs(Source, HeldOutOptions):
    """Lines of clicked|depth|position|user|gender|age|token,token,..."""

    log: InputFile
    test_labels: InputFile | None = Field(None, description="`clicked`, if `test_file` lacks it.")
    test_labels_format: FormatOverrides = make_format_field("test_labels")
    gender: Literal["-1/0/1", "0/1/2"] | None = Field(
        None, description="The gender coding. By default, detected from the codes that occur."
    )
    dtype: FloatType = "float64"

    @model_validator(mode="after")
    def _check_labels_have_test_file(self) -> Self:
        if self.test_labels and not self.test_file:
            raise ValueError("`test_labels` requires `test_file`")
        return self

    def load(self, workspace: Workspace) -> Split:
        from algorace_problems.io import click_logs
        from algorace_problems.io.files import SourceFile
        from algorace_problems.io.tables import get_training_and_test_files

        file, *test_files = get_training_and_test_files(self.log, self, workspace)
        train = click_logs.read_log(file, requires_labels=True)
        test: list[click_logs.LogBlock] = []
        for test_file in test_files:
            # A log's fields are positional, so the test log needs the same selection.
            if test_file.options.columns is None and not test_file.options.drop:
                selection = {"columns": self.columns, "drop": self.drop}
                test_file = replace(
                    test_file, options=test_file.options.model_copy(update=selection)
                )
            test = click_logs.read_log(test_file, requires_labels=False)
            if ("clicked" in test[0].fields) == bool(self.test_labels):
                cause = "has labels; remove" if self.test_labels else "has no labels; set"
                raise test_file.make_error(f"{cause} `test_labels`")
        width = max(int(block.columns.max(initial=0)) for block in train + test) + 1
        gender_values = click_logs.get_gender_values(file, train + test, self.gender)

        def build_rows(blocks: list[click_logs.LogBlock], labels: NDArray[Any]) -> Rows:
            features = click_logs.build_features(blocks, width, gender_values, self.dtype)
            return Rows(features, labels, click_logs.concatenate_field(blocks, "user"))

        held_out = None
        if self.test_labels:
            options: TableOptions = self.test_labels_format
            labels_file = SourceFile(self.test_labels, options, workspace, "test_labels_format")
            labels = click_logs.read_click_labels(labels_file, click_logs.count_rows(test))
            held_out = build_rows(test, labels)
        elif test:
            held_out = build_rows(test, click_logs.concatenate_field(test, "clicked"))
        clicked = click_logs.concatenate_field(train, "clicked").astype(np.int8)
        split = make_click_split(build_rows(train, clicked), held_out)
        file.add_note(format_summary(split.summary))
        return split


class RowFile(Source, LabelledOptions, ImputeOptions):
    """Rows of two classes, from a table or a LIBSVM file."""

    standardise: bool = Field(
        False, description="Scale numeric columns to mean 0 and variance 1 over the training rows."
    )
    dtype: FloatType | None = Field(None, description="By default, float32 only if the file is.")

    def _get_binary_labels(self, data: LabelledData) -> Any:
        from algorace_problems.io.files import format_names

        if len(data.classes) == 1 and data.classes[0] in ("-1", "0", "1"):
            return data.labels + (data.classes[0] == "1")
        if len(data.classes) != 2:
            raise InputError(
                f"{self.file.name}: logistic requires two classes, not "
                f"{format_names(data.classes)}; `label_map` can merge classes"
            )
        return data.labels

    def _encode_one_hot(self, data: LabelledData) -> tuple[Any, tuple[str, ...]]:
        """Put a 0/1 column for each category after the numeric columns. Return those names too."""
        from scipy import sparse

        columns = [column for column in range(len(data.names)) if column not in data.categories]
        numbers, names = data.features[:, columns], tuple(str(data.names[c]) for c in columns)
        if self.standardise:
            training = numbers[: data.training_row_count]
            scale = np.where(np.ptp(training, axis=0), training.std(axis=0), 1)
            numbers = (numbers - training.mean(axis=0)) / scale
        blocks = []
        for column, values in data.categories.items():
            rows = np.flatnonzero(~np.isnan(data.features[:, column])).astype(np.int32)
            ones = np.ones(len(rows)), (rows, data.features[rows, column].astype(np.int32))
            blocks.append(sparse.csr_array(ones, (len(numbers), len(values))))
        if blocks:
            return sparse.hstack([sparse.csr_array(numbers), *blocks], format="csr"), names
        return np.ascontiguousarray(numbers), names

    def load(self, workspace: Workspace) -> Split:
        from algorace_problems.io.labelled import read_labelled

        data = read_labelled(self, workspace, requires_finite=True, impute=self.impute)
        features, names = data.features, tuple[str, ...]()
        if isinstance(features, np.ndarray):
            features, names = self._encode_one_hot(data)
        elif self.standardise:
            raise InputError(f"{self.file.name}: `standardise` would make LIBSVM's rows dense")
        features = features.astype(self.dtype or features.dtype, copy=False)
        rows = Rows(features, self._get_binary_labels(data).astype(np.int8))
        return Split(*rows.split_at(data.training_row_count), names)


class TrajectoryFile(Source, HeldOutOptions, ImputeOptions):
    """A table with a row for each step, in order of time."""

    file: InputFile
    trajectory: Column | None = Field(
        None, description="The column of trajectory ids. By default, `trajectory`."
    )
    observations: list[Column] | None = Field(
        None, min_length=1, description="The observed columns. By default, all other columns."
    )
    states: list[Column] = Field([], description="The columns of the true state, if it is known.")
    steps: int | None = Field(None, ge=2, description="Split trajectories into this length.")

    @model_validator(mode="after")
    def _check_column_keys(self) -> Self:
        if self.observations and self.columns is not None:
            raise ValueError("`observations` and `columns` are mutually exclusive")
        return self

    def _split_segments(self, table: Table, id_column: int | None) -> NDArray[np.intp]:
        """Return the rows of each segment. Trajectories are in order of first appearance."""
        from algorace_problems.io.labels import read_ids

        ids = (
            np.zeros(len(table)) if id_column is None else read_ids(table, id_column, as_text=True)
        )
        _, first_rows, codes = np.unique(ids, return_index=True, return_inverse=True)
        order = np.argsort(first_rows[codes], kind="stable")
        lengths = np.bincount(codes)[np.argsort(first_rows)]
        if self.steps is None and lengths.min() != lengths.max():
            raise table.file.make_error(
                f"its trajectories have from {lengths.min():,} to {lengths.max():,} steps; "
                "set `steps` to split them into segments of one length"
            )
        steps = self.steps or int(lengths[0])
        if lengths.max() < max(2, steps):
            raise table.file.make_error(f"no trajectory has {max(2, steps):,} steps")
        positions = np.arange(len(order)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        segments = order[positions < np.repeat(lengths // steps * steps, lengths)].reshape(
            -1, steps
        )
        table.file.add_note(
            f"{len(segments):,} trajectories of {steps:,} steps; "
            f"{len(order) - segments.size:,} remaining rows were dropped"
        )
        return segments

    def load(self, workspace: Workspace) -> Recordings:
        from algorace_problems.io.columns import add_column_note, match_columns, select_features
        from algorace_problems.io.features import read_features
        from algorace_problems.io.tables import get_training_and_test_files, read_table

        files = get_training_and_test_files(self.file, self, workspace)
        expected = [self.trajectory, *(self.observations or self.columns or ()), *self.states]
        table = read_table(files[0], expected)
        id_columns: list[int] = []
        if self.trajectory is not None or "trajectory" in map(str.lower, table.names):
            id_columns = [
                table.find_column("trajectory" if self.trajectory is None else self.trajectory)
            ]
        states = list(map(table.find_column, self.states))
        observations = list(map(table.find_column, self.observations or ()))
        observations = observations or select_features(table, [*id_columns, *states])
        roles = {"trajectory": id_columns, "observations": observations, "states": states}
        add_column_note(table, roles)
        value_columns = [*observations, *states]
        training = read_features(table, value_columns if observations else [], self.impute)

        def make_trajectories(values: NDArray[Any], segments: NDArray[np.intp]) -> Trajectories:
            observed, hidden = np.split(values.astype(np.float64), [len(observations)], axis=1)
            return Trajectories(observed[segments], hidden[segments] if states else None)

        train = make_trajectories(
            training, self._split_segments(table, next(iter(id_columns), None))
        )
        if not self.test_file:
            return Recordings(train)
        test_table = read_table(files[1], expected)
        columns = match_columns(table, [*value_columns, *id_columns], test_table)
        values = read_features(test_table, columns[: len(value_columns)], self.impute, training)
        segments = self._split_segments(test_table, columns[-1] if id_columns else None)
        return Recordings(train, make_trajectories(values, segments))
