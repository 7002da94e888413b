"""The `data` keys that all file sources share. A `Source` mixes in the classes that apply to it."""

import codecs
from typing import Any, Literal

from pydantic import (
    ByteSize,
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
)

from algorace.problem import InputFile, Settings

MAX_NODE_COUNT = 2**27

Column = str | int
"""A column's name, or its index in the file. Negative indices count from the last column."""
Imputation = Literal["mean", "median"] | float


class FileOptions(Settings):
    """How to open a file."""

    member: str | None = Field(None, description="The path of a file in a zip or tar archive.")
    encoding: str = Field("utf-8", description="The text encoding, such as cp1252 or utf-16.")
    max_expanded_size: ByteSize | None = Field(
        None, description="The limit on decompressed data. By default, 100 times the file's size."
    )

    @field_validator("encoding")
    @classmethod
    def _normalize_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError, UnicodeError:
            raise ValueError(f"{encoding!r} is not the name of a text encoding") from None
        return codecs.lookup(encoding).name


class TableOptions(FileOptions):
    """How to parse a table, and which of its columns to use."""

    sheet: str | None = Field(None, description="The name of a worksheet in an xlsx file.")
    separator: str | None = Field(
        None, pattern=r"^[\t !#-~]$", description="A space stands for any run of white space."
    )
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    skip_rows: int = Field(0, ge=0, description="The number of lines to ignore at the top.")
    decimal: Literal[".", ","] = Field(".", description="The decimal mark.")
    missing: tuple[str, ...] | None = Field(
        None, description="The texts that mean a missing value. An empty cell always does."
    )
    columns: tuple[Column, ...] | None = Field(None, description="The columns to use, in order.")
    drop: tuple[Column, ...] = Field((), description="The columns to ignore.")
    keep_index: bool = Field(False, description="Read a column that numbers the rows as data.")


class FormatOverrides(TableOptions):
    """The table keys for a source's secondary file, such as `test_format` for `test_file`."""

    @model_serializer(mode="wrap")
    def _serialize_explicit_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A serialized default would override the inherited value when it is validated again."""
        return {key: item for key, item in serialize(self).items() if key in self.model_fields_set}

    def inherit_from(self, primary: TableOptions) -> TableOptions:
        """Take the keys that describe the syntax from `primary`, unless they are overridden."""
        keys = TableOptions.model_fields.keys() - {"member", "sheet", "columns", "drop"}
        inherited = {key: getattr(primary, key) for key in keys - self.model_fields_set}
        return self.model_copy(update=inherited)


def make_format_field(file_key: str) -> Any:
    return Field(default_factory=FormatOverrides, description=f"The table keys for `{file_key}`.")


class ImputeOptions(Settings):
    impute: Imputation | None = Field(
        None, description="Replace missing numbers with the column's mean or median, or a number."
    )


class LabelOptions(Settings):
    label_map: dict[str, str] = Field({}, description="Renames labels, as {old: new}.")


class GraphOptions(TableOptions):
    graph: InputFile
    undirected: bool | None = Field(
        None, description="Add each missing reverse edge. By default, as the file's comments say."
    )
    text_ids: bool = Field(False, description="Read node ids as text even if they are numeric.")


class HeldOutOptions(TableOptions):
    test_file: InputFile | None = Field(None, description="Held-out rows, in the same format.")
    test_format: FormatOverrides = make_format_field("test_file")


class LabelledOptions(HeldOutOptions, LabelOptions):
    file: InputFile
    format: Literal["table", "parquet", "libsvm"] | None = Field(
        None, description="By default, detected from the file's content."
    )
    target: Column = Field("target", description="The column of class labels.")
    categorical: tuple[Column, ...] = Field((), description="Columns to read as categories.")


class NodeOptions(GraphOptions, LabelOptions, ImputeOptions):
    nodes: InputFile | None = Field(None, description="A row for each node: id, features, label.")
    nodes_format: FormatOverrides = make_format_field("nodes")
    id: Column | None = Field(None, description="By default `id` or `node`, or the first column.")
    label: Column | None = Field(
        None,
        description="By default `label`, `class` or `target`, or the last column if it is text.",
    )
    batch: Column | None = Field(
        None, description="For `pool`: the column of graph ids. By default, connected components."
    )
