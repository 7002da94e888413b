"""Labelled rows from a file, with a one-hot column for each category."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from algorace.errors import InputError
from algorace.problem import Source, Workspace
from algorace_problems.io.options import LabelledOptions
from algorace_problems.tree_splitter.data import Dtype, Fraction
from algorace_problems.tree_splitter.dataset import Dataset

if TYPE_CHECKING:
    from algorace_problems.io.labels import LabelledData

MAX_DENSE_VALUES = 2**27
"""The limit on the matrix that results from one-hot encoding, or from a sparse file."""
_HELD_OUT_DESCRIPTION = "Without `test_file`, the fraction of rows to hold out."


class DataFile(Source, LabelledOptions):
    """A table with a column of class labels, or a LIBSVM file."""

    held_out: Fraction = Field(0.0, description=_HELD_OUT_DESCRIPTION)
    dtype: Dtype | None = Field(None, description="By default, float32 if it is exact.")

    def _check_size(self, row_count: int, width: int, remedy: str) -> None:
        if row_count * width > MAX_DENSE_VALUES:
            raise InputError(
                f"{self.file.name}: {row_count:,} rows of {width:,} columns are past the limit of "
                f"{MAX_DENSE_VALUES:,} values; {remedy}"
            )

    def _encode_one_hot(self, data: LabelledData) -> tuple[NDArray[Any], dict[str, Any]]:
        """Return a dense matrix, and the `Dataset` fields that name its columns."""
        row_count, width = data.features.shape
        if not isinstance(data.features, np.ndarray):
            self._check_size(row_count, width, "choose some with `columns`")
            return data.features.toarray(), {"names": tuple(f"x{name}" for name in data.names)}
        # With two categories, the column of the first would be redundant.
        codes = {
            column: np.arange(len(values) == 2, max(1, len(values)))
            for column, values in data.categories.items()
        }
        if codes:
            widest = max(codes, key=lambda column: len(codes[column]))
            remedy = f"{data.names[widest]!r} has {len(codes[widest]):,} categories, so `drop` it"
            self._check_size(row_count, sum(map(len, codes.values())), remedy)
        repeats = [len(codes[column]) if column in codes else 1 for column in range(width)]
        sources = np.repeat(np.arange(width), repeats)
        encoded = data.features.take(sources, axis=1)
        categories: dict[int, str] = {}
        for column, column_codes in codes.items():
            start = int(sources.searchsorted(column))
            block = encoded[:, start : start + len(column_codes)]
            np.copyto(block, block == column_codes, where=~np.isnan(block))
            categories |= dict(enumerate(data.categories[column][column_codes[0] :], start))
        return encoded, {"names": tuple(data.names[c] for c in sources), "categories": categories}

    def _convert_dtype(self, rows: NDArray[Any]) -> NDArray[Any]:
        with np.errstate(over="ignore"):
            converted = rows.astype(self.dtype or "float32", order="C", copy=False)
        if self.dtype is None and not np.array_equal(converted, rows, equal_nan=True):
            return rows
        if np.isinf(converted).sum() > np.isinf(rows).sum():
            raise InputError(f"{self.file.name}: has values too large for {self.dtype}")
        return converted

    def load(self, workspace: Workspace) -> Dataset:
        from algorace_problems.io.labelled import read_labelled

        data = read_labelled(self, workspace)
        rows, name_fields = self._encode_one_hot(data)
        rows, labels = self._convert_dtype(rows), data.labels
        training_count = data.training_row_count
        held_out_count = min(round(self.held_out * training_count), training_count - 1)
        if held_out_count and not self.test_file:
            training_count -= held_out_count
            is_held_out = np.random.default_rng(self.seed).permutation(len(rows)) >= training_count
            order = np.argsort(is_held_out, kind="stable")
            rows, labels = rows[order], labels[order]
        workspace.note(
            f"{self.file.name}: {training_count:,} training rows of {rows.shape[1]:,} {rows.dtype} "
            f"features, and {len(rows) - training_count:,} held-out rows"
        )
        return Dataset.from_rows(rows, labels, training_count, data.classes, **name_fields)


class HeldOutDataFile(DataFile):
    """A table with a column of class labels, or a LIBSVM file."""

    held_out: Fraction = Field(0.2, description=_HELD_OUT_DESCRIPTION)


READERS: dict[str, type[Source]] = {"file": DataFile}
HELD_OUT_READERS: dict[str, type[Source]] = {"file": HeldOutDataFile}
