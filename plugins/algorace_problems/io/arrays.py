"""The binary formats of one matrix: .npy, TEXMEX's .fvecs family and big-ann's .fbin family."""

import io
import math
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_problems.io.table import Table, TableFile

_VECS_DTYPES = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}
_BIN_DTYPES = {".fbin": "<f4", ".ibin": "<i4", ".u8bin": "u1", ".i8bin": "i1"}
ARRAY_SUFFIXES = (".npy", *_VECS_DTYPES, *_BIN_DTYPES)
_MAX_NPY_HEADER_BYTES = 2**14


def _read_vecs(file: TableFile, max_rows: int | None) -> NDArray[Any]:
    """Each record is its length, as an int32, followed by its values."""
    dtype = np.dtype(_VECS_DTYPES[file.suffix])
    width = int.from_bytes(file.read_bytes(4), "little", signed=True)
    record_size = 4 + width * dtype.itemsize
    content = file.map_bytes(max_rows * record_size if max_rows and width > 0 else -1)
    if width < 1 or len(content) % record_size:
        raise file.make_error(
            f"its {len(content):,} bytes are not complete records of {width:,} values; "
            "it is empty, truncated or in another format"
        )
    records = np.frombuffer(content, [("width", "<i4"), ("values", dtype, (width,))])
    for row in np.flatnonzero(records["width"] != width)[:1]:
        cause = f"record {row + 1} has {records['width'][row]} values, and the first has {width}"
        raise file.make_error(cause)
    return records["values"]


def _map_array(
    file: TableFile, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], order: Any = "C"
) -> NDArray[Any]:
    size = offset + math.prod(shape) * dtype.itemsize
    content = file.map_bytes(min(size, 2**62))
    if len(content) < size:
        raise file.make_error(
            f"has {len(content):,} bytes, and the shape {shape} requires {size:,}; "
            "it is truncated or in another format"
        )
    return np.ndarray(shape, dtype, content, offset, order=order)


def _read_bin(file: TableFile, max_rows: int | None) -> NDArray[Any]:
    """The row count and the width, as uint32, are followed by the values."""
    header, dtype = file.read_bytes(8), np.dtype(_BIN_DTYPES[file.suffix])
    row_count, width = (int.from_bytes(half, "little") for half in (header[:4], header[4:]))
    array = _map_array(file, 8, (min(row_count, max_rows or row_count), width), dtype)
    # A ground truth file may follow its ids with as many distances.
    sizes = (array.nbytes, 2 * array.nbytes) if file.suffix == ".ibin" else (array.nbytes,)
    if len(array) == row_count and len(file.map_bytes(2 * array.nbytes + 9)) - 8 not in sizes:
        raise file.make_error(
            f"is longer than the {row_count:,} rows of {width:,} that it declares"
        )
    return array


def _read_npy(file: TableFile, max_rows: int | None) -> NDArray[Any]:
    stream, npy = io.BytesIO(file.read_bytes(_MAX_NPY_HEADER_BYTES)), np.lib.format
    try:
        is_version_1 = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(stream)
    except (ValueError, SyntaxError, TokenError) as error:
        raise file.make_error(f"is not a valid .npy file: {error}") from None
    if dtype.kind not in "biuf" or len(shape) not in (1, 2) or min(shape) < 0:
        raise file.make_error(f"holds {dtype} of shape {shape}, not a matrix of real numbers")
    if max_rows and not is_fortran:
        shape = (min(shape[0], max_rows), *shape[1:])
    array = _map_array(file, stream.tell(), shape, dtype, "F" if is_fortran else "C")[:max_rows]
    return array[:, None] if array.ndim == 1 else array


def make_array_table(file: TableFile, array: NDArray[Any]) -> Table:
    """Copy `array`, which may be a view of a mapped file, into C order and native byte order."""
    if array.dtype.kind not in "biuf" or array.ndim != 2 or not array.size:
        cause = f"holds {array.dtype} of shape {array.shape}, not a matrix of real numbers"
        raise file.make_error(cause)
    return Table(file, None, np.require(array, array.dtype.newbyteorder("="), ["C", "O"]).T)


def read_array(file: TableFile, max_rows: int | None = None) -> Table:
    """Read only the bytes of the first `max_rows` rows."""
    if file.suffix == ".npy":
        return make_array_table(file, _read_npy(file, max_rows))
    read = _read_vecs if file.suffix in _VECS_DTYPES else _read_bin
    return make_array_table(file, read(file, max_rows))
