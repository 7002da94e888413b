"""Points, graphs and true labels from files."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from algorace.problem import InputFile, Source, Workspace
from algorace_problems.clusterer.dataset import Dataset, FloatType
from algorace_problems.io.options import (
    Column,
    FormatOverrides,
    GraphOptions,
    ImputeOptions,
    LabelOptions,
    TableOptions,
    make_format_field,
)

if TYPE_CHECKING:
    from algorace_problems.io.table import Table

LABEL_NAMES = ("label", "labels", "class")


class _LabelledSource(Source, TableOptions, LabelOptions):
    labels: InputFile | None = Field(None, description="True labels, one for each row or node.")
    labels_header: bool | None = Field(None, description="Whether `labels` has a header.")
    labels_format: FormatOverrides = make_format_field("labels")

    def _encode_labels(self, table: Table, column: int) -> NDArray[np.int64]:
        from algorace_problems.io.files import format_names
        from algorace_problems.io.labels import encode_labels, map_labels

        labels, classes = map_labels(encode_labels([(table, column)]), self.label_map)
        table.file.add_note(f"classes: {format_names(classes)}")
        return labels

    def _read_labels(
        self, expected_count: int, workspace: Workspace, ids: NDArray[Any] | None = None
    ) -> NDArray[Any] | None:
        """With `ids`, a file of several columns has the node id first and the label last."""
        from algorace_problems.io import columns
        from algorace_problems.io.files import SourceFile
        from algorace_problems.io.labels import read_ids
        from algorace_problems.io.tables import read_table

        if self.labels is None:
            return None
        options: TableOptions = self.labels_format
        if self.labels_header is not None:
            options = options.model_copy(update={"header": self.labels_header})
        file = SourceFile(self.labels, options, workspace, "labels_format")
        table = read_table(file, LABEL_NAMES, has_known_length=True)
        selected = columns.get_requested_columns(table)
        if ids is None:
            selected = columns.select_features(table, kept=selected[-1:])
        elif columns.find_unnamed_index(table) and (
            len(selected) > 2 or columns.is_default_index(table, 0)
        ):
            selected = [column for column in selected if column]
        if not selected or (ids is None and len(selected) > 1):
            raise file.make_error(
                f"has {len(selected)} columns, not 1", "choose one with `columns`"
            )
        labels = self._encode_labels(table, selected[-1])
        columns.add_column_note(table, {"node id": selected[:-1][:1], "labels": selected[-1:]})
        if ids is not None and len(selected) > 1:
            columns.check_node_ids(table, selected[0], selected[:-1], "set `labels_format.columns`")
            keys = read_ids(table, selected[0], as_text=ids.dtype.kind == "U").tolist()
            rows = {key: row for row, key in enumerate(keys)}
            if absent := [node for node in ids.tolist() if node not in rows]:
                raise file.make_error(f"has no label for node {absent[0]!r}")
            labels = np.unique(labels[[rows[node] for node in ids.tolist()]], return_inverse=True)[
                1
            ]
        if len(labels) != expected_count:
            is_off_by_one = abs(len(labels) - expected_count) == 1
            hint = "; set `labels_header` to whether it has a header" if is_off_by_one else ""
            raise file.make_error(f"has {len(labels):,} labels, not {expected_count:,}{hint}")
        return labels


class PointFile(_LabelledSource, ImputeOptions):
    """A table with a row for each point."""

    file: InputFile
    label_column: Column | None = Field(None, description="A column of true labels.")
    weight_column: Column | None = Field(None, description="A column of weights.")
    dtype: FloatType | None = Field(None, description="By default, float32 only if the file is.")

    @model_validator(mode="after")
    def _check_label_keys(self) -> Self:
        if self.labels and self.label_column is not None:
            raise ValueError("`labels` and `label_column` are mutually exclusive")
        return self

    def load(self, workspace: Workspace) -> Dataset:
        from algorace_problems.io.columns import add_column_note, select_features
        from algorace_problems.io.features import read_features
        from algorace_problems.io.files import SourceFile
        from algorace_problems.io.tables import read_table

        reserved = self.label_column, self.weight_column
        table = read_table(SourceFile(self.file, self, workspace), reserved)
        label, weight = (None if key is None else table.find_column(key) for key in reserved)
        columns = select_features(table, (label, weight))
        points = read_features(table, columns, self.impute)
        add_column_note(table, {"coordinates": columns, "weights": [weight], "labels": [label]})
        dtype = self.dtype or (np.float32 if points.dtype == np.float32 else np.float64)
        labels = self._read_labels(len(table), workspace)
        return Dataset(
            points.astype(dtype, copy=False),
            None if weight is None else table.to_floats(weight),
            labels if label is None else self._encode_labels(table, label),
        )


class GraphFile(_LabelledSource, GraphOptions):
    """An edge list, a Matrix Market file or .npz."""

    def load(self, workspace: Workspace) -> Dataset:
        from algorace_problems.io.graphs import read_graph

        graph = read_graph(self, workspace)
        return Dataset(
            graph.adjacency, None, self._read_labels(len(graph.ids), workspace, graph.ids)
        )
