"""Streams, vectors and sets from files."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.errors import InputError
from algorace.problem import InputFile, Source, Workspace
from algorace_problems.io.options import FileOptions, TableOptions
from algorace_problems.io.schema import Schema
from algorace_problems.sketch.dataset import Sets, Stream, Vectors, iterate_chunks
from algorace_problems.sketch.words import hash_words, make_word_stream

_KEYS = {"keys": ("id", "ids", "key", "keys")}
_WEIGHT_WORDS = ("count", "counts", "weight", "frequency", "freq", "total", "n")
STREAM_SCHEMA = Schema("an id and optionally a count", _KEYS, _WEIGHT_WORDS, 0, 1)
VECTOR_SCHEMA = Schema("an id and one or two weights", _KEYS, _WEIGHT_WORDS, 1, 2)
SET_SCHEMA = Schema(
    "a set's id and a member's id",
    {"sets": ("set", "sets"), "members": ("member", "members", "element")},
)


class _TableSource(Source, TableOptions):
    file: InputFile

    def _read_fields(self, schema: Schema, workspace: Workspace) -> Any:
        """Return the table, and the indices of the schema's columns."""
        from algorace_problems.io.columns import add_field_note, select_fields
        from algorace_problems.io.files import SourceFile
        from algorace_problems.io.tables import read_table

        table = read_table(SourceFile(self.file, self, workspace), schema.words)
        columns = select_fields(table, schema)
        add_field_note(table, columns, schema)
        return table, columns


class _TextSource(Source, FileOptions):
    text: InputFile

    def _read_text(self, workspace: Workspace) -> str:
        from algorace_problems.io.files import SourceFile

        return SourceFile(self.text, self, workspace).read_text()


class IdFile(_TableSource):
    """An id on each line, or an id and a count."""

    def load(self, workspace: Workspace) -> Stream:
        from algorace_problems.io.files import SourceFile
        from algorace_problems.io.streaming import stream_integers

        file = SourceFile[TableOptions](self.file, self, workspace)
        has_counts = False

        def interleave_columns() -> Iterator[NDArray[np.int64]]:
            nonlocal has_counts
            for columns in stream_integers(file, STREAM_SCHEMA):
                has_counts = len(columns) == 2
                if has_counts and columns[1].dtype == np.uint64:
                    raise file.make_error("a count exceeds 2**63 - 1")
                signed = [column.view(np.int64) for column in columns]
                yield np.column_stack(signed).ravel() if has_counts else signed[0]

        cells = workspace.spool(interleave_columns(), np.int64)
        if not has_counts:
            return Stream.of(cells)
        keys, weights = (
            workspace.spool((column[chunk] for chunk in iterate_chunks(len(column))), np.int64)
            for column in (cells[0::2], cells[1::2])
        )
        return Stream.of(keys, weights)


class TextFile(_TextSource):
    """The case-folded words of a text file. A word's key is its 64-bit XXH3 hash."""

    def load(self, workspace: Workspace) -> Stream:
        return make_word_stream(self.text.name, self._read_text(workspace), workspace)


class WeightFile(_TableSource):
    """An id on each line, and its weight in one or two vectors."""

    def load(self, workspace: Workspace) -> Vectors:
        table, (id_column, *columns) = self._read_fields(VECTOR_SCHEMA, workspace)
        weights = np.array([table.to_floats(column) for column in columns])
        for vector, row in np.argwhere(~np.isfinite(weights) | (weights < 0))[:1].tolist():
            raise table.make_error(row, columns[vector], "is not a finite weight of 0 or more")
        return Vectors.of(table.to_integers(id_column), weights)


def _encode_ids(ids: NDArray[Any]) -> NDArray[np.intp]:
    return np.unique(ids, return_inverse=True)[1]


class MemberFile(_TableSource):
    """A set's id and a member's id on each line."""

    def load(self, workspace: Workspace) -> Sets:
        table, columns = self._read_fields(SET_SCHEMA, workspace)
        return Sets.of(*(_encode_ids(table.to_integers(column)) for column in columns))


class TextLines(_TextSource):
    """The set of words on each line of a text file. Lines without words are skipped."""

    def load(self, workspace: Workspace) -> Sets:
        lines = [
            keys for keys in map(hash_words, self._read_text(workspace).splitlines()) if len(keys)
        ]
        if not lines:
            raise InputError(f"{self.text.name}: contains no words")
        workspace.note(f"{self.text.name}: {len(lines):,} lines with words")
        rows = np.repeat(np.arange(len(lines)), list(map(len, lines)))
        return Sets.of(rows, _encode_ids(np.concatenate(lines)))


STREAM_READERS: dict[str, type[Source]] = {"file": IdFile, "text": TextFile}
VECTOR_READERS: dict[str, type[Source]] = {"file": WeightFile}
SET_READERS: dict[str, type[Source]] = {"file": MemberFile, "text": TextLines}
