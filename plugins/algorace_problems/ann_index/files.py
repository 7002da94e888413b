"""Points and queries from files."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from algorace.errors import InputError
from algorace.problem import Count, InputFile, Source, Workspace
from algorace_problems.ann_index.data import DEFAULT_QUERIES, Dtype, Patches, WorkloadSource
from algorace_problems.ann_index.dataset import Workload, find_zero_vectors
from algorace_problems.ann_index.params import Metric
from algorace_problems.io.options import (
    FileOptions,
    FormatOverrides,
    ImputeOptions,
    TableOptions,
    make_format_field,
)
from algorace_problems.matrices import validate_matrix

if TYPE_CHECKING:
    from algorace_problems.io.table import Table, TableFile

_HDF5_SUFFIXES = (".hdf5", ".h5")
_HDF5_METRICS: dict[str, Metric] = {"euclidean": "l2", "angular": "cosine", "jaccard": "jaccard"}


class ImageFile(Patches, FileOptions):
    """Grey square patches from distinct, random positions in any image."""

    image: InputFile

    def _get_image_file(self) -> tuple[Path, FileOptions]:
        return self.image, self


def _drop_zero_vectors(workload: Workload, file: TableFile) -> Workload:
    keeps_point = ~find_zero_vectors(workload.points)
    keeps_query = ~find_zero_vectors(workload.queries)
    if not keeps_point.any() or not keeps_query.any():
        raise file.make_error("all of its points or all of its queries are zero vectors")
    file.add_note(
        f"dropped {(~keeps_point).sum():,} points and {(~keeps_query).sum():,} queries "
        "that are zero vectors"
    )
    published = workload.published
    if published is not None:
        new_ids = np.where(keeps_point, np.cumsum(keeps_point) - 1, -1)
        published = new_ids[published[keeps_query]]
    points, queries = workload.points[keeps_point], workload.queries[keeps_query]
    return replace(workload, points=points, queries=queries, published=published)


class VectorFile(WorkloadSource, TableOptions, ImputeOptions):
    """A table with a row for each point, or an ann-benchmarks HDF5 file."""

    file: InputFile
    query_file: InputFile | None = Field(None, description="By default, rows are held out.")
    query_format: FormatOverrides = make_format_field("query_file")
    truth: InputFile | None = Field(None, description="Each query's neighbours, counted from 0.")
    truth_format: FormatOverrides = make_format_field("truth")
    n: Count | None = Field(None, description="Read only the first n points.")
    queries: Count | None = Field(None, description="Use only this many queries.")
    dtype: Dtype | None = Field(None, description="Convert the values to this type.")
    zero_vectors: Literal["keep", "drop"] = Field(
        "keep", description="Zero vectors are an error under `cosine` unless they are dropped."
    )
    ignore_file_metric: bool = Field(
        False, description="Ignore an HDF5 file's metric and neighbours, to use another metric."
    )

    @model_validator(mode="after")
    def _check_truth_has_queries(self) -> Self:
        if self.truth and not self.query_file:
            raise ValueError("`data.truth` requires `data.query_file`")
        return self

    def _get_file(self, workspace: Workspace) -> TableFile:
        from algorace_problems.io.files import SourceFile

        return SourceFile(self.file, self, workspace)

    def get_default_params(self) -> dict[str, Any]:
        """Return the parameters that the data implies: an HDF5 file's metric."""
        # The host calls this for every case, so other formats must not import the readers.
        names = f"{self.file.name} {self.member}".lower()
        if self.ignore_file_metric or not any(suffix in names for suffix in _HDF5_SUFFIXES):
            return {}
        from algorace_problems.io.hdf5 import read_distance

        file = self._get_file(Workspace(self.file.parent))
        metric = _HDF5_METRICS.get(read_distance(file)) if file.suffix in _HDF5_SUFFIXES else None
        return {"metric": metric} if metric else {}

    def _convert_tables(self, points: Table, queries: Table | None) -> tuple[Any, Any]:
        from algorace_problems.io.columns import add_column_note, match_columns, select_features
        from algorace_problems.io.features import read_features

        columns = select_features(points)
        rows = read_features(points, columns, self.impute)
        add_column_note(points, {"coordinates": columns})
        if queries is None:
            return rows, None
        return rows, read_features(
            queries, match_columns(points, columns, queries), self.impute, rows
        )

    def _validate_truth(self, file: TableFile, ids: NDArray[Any], workload: Workload) -> Workload:
        """Add the neighbours `ids` to `workload`, unless `n` excludes some of them."""
        point_count, query_count = workload.points.shape[0], workload.queries.shape[0]
        if len(ids) != query_count:
            raise file.make_error(f"has {len(ids):,} rows for {query_count:,} queries")
        is_valid = (ids >= 0) & (ids == np.floor(ids))
        if self.n and is_valid.all() and ids.max() >= point_count:
            file.add_note(f"its neighbours are ignored, since some are past `n: {self.n}`")
            return workload
        if not (is_valid & (ids < point_count)).all():
            raise file.make_error(f"neighbours must be row indices from 0 to {point_count - 1:,}")
        return replace(workload, published=ids.astype(np.int64))

    def _read_hdf5(self, file: TableFile) -> Workload:
        from algorace_problems.io.arrays import make_array_table
        from algorace_problems.io.hdf5 import read_hdf5

        if self.query_file:
            raise file.make_error("contains queries and neighbours", "remove `query_file`")
        data = read_hdf5(file, self.n, self.queries)
        points, queries = data.points, data.queries
        if isinstance(points, np.ndarray):
            tables = make_array_table(file, points), make_array_table(file, queries)
            points, queries = self._convert_tables(*tables)
        elif self.columns is not None or self.drop:
            raise file.make_error("holds sets, not a table", "remove `columns` and `drop`")
        file.add_note(
            f"read {points.shape[0]:,} points and {queries.shape[0]:,} queries of "
            f"{points.shape[1]:,} {points.dtype}; its distance is {data.distance or 'not stated'}"
        )
        if self.ignore_file_metric or not data.distance:
            return Workload(points, queries)
        if data.distance not in _HDF5_METRICS:
            cause = f"its distance, {data.distance!r}, is not one of {', '.join(_HDF5_METRICS)}"
            raise file.make_error(cause, "set `ignore_file_metric: true` to use `params.metric`")
        workload = Workload(points, queries, file_metric=_HDF5_METRICS[data.distance])
        if data.neighbours is None or points.shape[1] != data.points.shape[1]:
            return workload
        ids = validate_matrix(f"{file.name}, neighbors", data.neighbours)
        return self._validate_truth(file, ids, workload)

    def _read_with_queries(self, file: TableFile, query_path: Path) -> Workload:
        from algorace_problems.io.features import read_matrix
        from algorace_problems.io.files import SourceFile
        from algorace_problems.io.tables import get_column_names, read_table

        options = self.query_format.inherit_from(self)
        query_file = SourceFile(query_path, options, file.workspace, "query_format")
        points = read_table(file, max_rows=self.n)
        workload = Workload(
            *self._convert_tables(points, read_table(query_file, get_column_names(file)))
        )
        if self.truth:
            options = self.truth_format.inherit_from(self)
            truth_file = SourceFile(self.truth, options, file.workspace, "truth_format")
            ids = read_matrix(truth_file, has_known_length=True)
            workload = self._validate_truth(truth_file, ids, workload)
        published = None if workload.published is None else workload.published[: self.queries]
        return replace(workload, queries=workload.queries[: self.queries], published=published)

    def _read_and_hold_out(self, file: TableFile, rng: np.random.Generator) -> Workload:
        from algorace_problems.io.tables import read_table

        # The default query count is a tenth of the rows, so it needs that many to be read.
        max_rows = self.n and max(self.n + (self.queries or DEFAULT_QUERIES), 10 * DEFAULT_QUERIES)
        rows = self._convert_tables(read_table(file, max_rows=max_rows), None)[0]
        query_count = self.queries or max(1, min(DEFAULT_QUERIES, len(rows) // 10))
        if query_count >= len(rows):
            raise file.make_error(f"has too few rows to hold out {query_count:,} as queries")
        rows = rows[: self.n and self.n + query_count]
        is_query = rng.permutation(len(rows)) < query_count
        file.add_note(f"{query_count:,} random rows are held out as queries")
        return Workload(rows[~is_query], rows[is_query])

    def _convert_dtype(self, rows: Any) -> Any:
        if self.dtype is None or not isinstance(rows, np.ndarray):
            return rows
        with np.errstate(invalid="ignore", over="ignore"):
            converted = rows.astype(self.dtype)
        if self.dtype == "uint8" and not np.array_equal(converted, rows):
            raise InputError(f"{self.file.name}: `dtype: uint8` requires integers from 0 to 255")
        return validate_matrix(f"{self.file.name} as {self.dtype}", converted)

    def _make_workload(self, rng: np.random.Generator, workspace: Workspace) -> Workload:
        file = self._get_file(workspace)
        if file.suffix in _HDF5_SUFFIXES:
            workload = self._read_hdf5(file)
        elif self.query_file:
            workload = self._read_with_queries(file, self.query_file)
        else:
            workload = self._read_and_hold_out(file, rng)
        points, queries = workload.points, workload.queries
        for name, rows, expected in (
            ("points", points, self.n),
            ("queries", queries, self.queries),
        ):
            if expected and rows.shape[0] < expected:
                raise file.make_error(f"has {rows.shape[0]:,} {name}, not {expected:,}")
        workload = replace(
            workload, points=self._convert_dtype(points), queries=self._convert_dtype(queries)
        )
        return _drop_zero_vectors(workload, file) if self.zero_vectors == "drop" else workload


READERS: dict[str, type[Source]] = {"file": VectorFile, "image": ImageFile}
