"""Reading Parquet as a `Table` whose columns keep their types."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from algorace.errors import InputError
from algorace_problems.io.table import Table, TableFile, clean_cells


def is_parquet(file: TableFile) -> bool:
    return file.suffix in (".parquet", ".pq") or file.read_bytes(4) == b"PAR1"


def _mark_missing(cells: Any, missing: tuple[str, ...]) -> Any:
    """Parquet has nulls, so no text but the empty one means missing by default."""
    if pa.types.is_dictionary(cells.type):
        return clean_cells(cells.cast(pa.large_string()), missing).dictionary_encode()
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        return clean_cells(cells, missing)
    if missing and pa.types.is_primitive(cells.type):
        cells = pc.if_else(clean_cells(cells.cast(pa.string()), missing).is_null(), None, cells)
    if pa.types.is_floating(cells.type):
        return pc.if_else(cells.is_null(nan_is_null=True), None, cells)
    return cells


def read_parquet(file: TableFile, max_rows: int | None = None) -> Table:
    try:
        with file.open_seekable() as stream:
            reader = pyarrow.parquet.ParquetFile(stream)
            batches, row_count = [], 0
            for batch in reader.iter_batches():
                batches.append(batch)
                row_count += len(batch)
                if max_rows and row_count >= max_rows:
                    break
            stored = pa.Table.from_batches(batches, reader.schema_arrow)[:max_rows]
        # pandas stores its row index as columns.
        index_columns = (stored.schema.pandas_metadata or {}).get("index_columns", [])
    except InputError:
        raise
    except (pa.ArrowException, ValueError) as error:
        raise file.make_error(f"is not a valid Parquet file: {error}") from None
    if not file.options.keep_index:
        stored = stored.drop_columns([c for c in index_columns if c in stored.column_names])
    if not len(stored) or not stored.num_columns:
        raise file.make_error("contains no data")
    missing = file.options.missing or ()
    columns = [_mark_missing(column.combine_chunks(), missing) for column in stored.columns]
    return Table(file, tuple(stored.column_names), columns)
