"""Nodes for the arrays, tensors, sparse matrices and data frames of other libraries."""

import datetime
import sys
from collections.abc import Callable
from typing import Any

from algorace_worker.inspection import is_instance_of
from algorace_worker.tree import Node

AddValue = Callable[[Any], Any]

_ATTOSECONDS = {
    **{unit: 1000**power for power, unit in enumerate(["as", "fs", "ps", "ns", "us", "ms", "s"])},
    "m": 60 * 10**18,
    "h": 3600 * 10**18,
    "D": 86_400 * 10**18,
    "W": 604_800 * 10**18,
}
_EPOCH = datetime.datetime(1970, 1, 1)


def normalize_library_value(value: Any, add_value: AddValue) -> Node | None:
    """Returns `None` for a value of no library that we know. `add_value` normalizes a part."""
    if is_instance_of(value, "numpy.ndarray", "numpy.generic"):
        return _normalize_array(value, add_value)
    if is_instance_of(value, "torch.Tensor"):
        return _normalize_tensor(value, add_value)
    if is_instance_of(value, "cupy.ndarray"):
        return _normalize_array(value.get(), add_value)
    if is_instance_of(value, "jaxlib.ArrayImpl", "jax.Array"):
        return _normalize_array(value.__array__(), add_value)
    if is_instance_of(value, "cupyx.spmatrix"):
        return _normalize_sparse(value.get())
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(value):
        return _normalize_sparse(value)
    if is_instance_of(value, "pandas"):
        return _normalize_pandas(value, add_value)
    if is_instance_of(value, "polars.DataFrame"):
        columns = [_normalize_polars_column(column, add_value) for column in value.get_columns()]
        return Node("frame", (None, value.columns, columns))
    if is_instance_of(value, "polars.Series"):
        return Node("series", (None, _normalize_polars_column(value, add_value)))
    if is_instance_of(value, "pyarrow.Table", "pyarrow.RecordBatch"):
        columns = [_normalize_arrow_column(column, add_value) for column in value.columns]
        return Node("frame", (None, value.column_names, columns))
    if is_instance_of(value, "pyarrow.Array", "pyarrow.ChunkedArray"):
        return Node("series", (None, _normalize_arrow_column(value, add_value)))
    if is_instance_of(value, "pyarrow.Scalar"):
        return Node("column", add_value(value.as_py()))
    return None


def normalize_time(value: Any) -> Node:
    """A date, a time stamp or a duration of the standard library, pandas or NumPy."""
    if is_instance_of(value, "numpy.generic"):
        return _normalize_numpy_time(value)
    if is_instance_of(value, "pandas"):
        node = _normalize_numpy_time(value.asm8)
        return node._replace(label="UTC") if getattr(value, "tzinfo", None) else node
    if isinstance(value, datetime.timedelta):
        return Node("timedelta", value // datetime.timedelta(microseconds=1) * _ATTOSECONDS["us"])
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime(value.year, value.month, value.day)
    offset = value.utcoffset()
    elapsed = value.replace(tzinfo=None) - _EPOCH - (offset or datetime.timedelta())
    return Node("datetime", normalize_time(elapsed).content, "" if offset is None else "UTC")


def _normalize_numpy_time(value: Any) -> Node:
    numpy = sys.modules["numpy"]
    if numpy.isnat(value):
        return Node("scalar", None)
    is_duration = value.dtype.kind == "m"
    unit, step = numpy.datetime_data(value.dtype)
    if unit not in _ATTOSECONDS:
        # Months and years have no fixed length. As durations, NumPy takes their mean lengths.
        value, unit, step = value.astype(f"{value.dtype.kind}8[s]"), "s", 1
    count = int(value.astype("i8")) * step * _ATTOSECONDS[unit]
    return Node("timedelta" if is_duration else "datetime", count)


def _normalize_array(value: Any, add_value: AddValue) -> Node:
    numpy = sys.modules["numpy"]
    dtype = value.dtype
    if dtype.names:
        return Node("mapping", [(name, add_value(value[name])) for name in dtype.names])
    if dtype.kind in "OTSU" or (dtype.kind == "V" and dtype.type is numpy.void):
        # A masked entry becomes `None`.
        return Node("column", add_value(value.tolist()))
    mask = None
    if is_instance_of(value, "numpy.MaskedArray"):
        mask, value = numpy.array(numpy.ma.getmaskarray(value)), numpy.array(value.data)
        value[mask] = numpy.zeros((), dtype)
    array = numpy.asarray(value, order="C")
    if dtype.type.__module__ != "numpy":
        return Node("array", (array.astype("f4"), mask), dtype.name)
    return Node("array", (array, mask))


def _normalize_tensor(tensor: Any, add_value: AddValue) -> Node:
    torch = sys.modules["torch"]
    tensor = tensor.detach().cpu()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.layout != torch.strided:
        entries = tensor.to_sparse_coo().coalesce()
        if entries.dense_dim() == 0:
            values = _normalize_tensor(entries.values(), add_value).content[0]
            return Node("sparse", (tuple(tensor.shape), tuple(entries.indices().numpy()), values))
        tensor = tensor.to_dense()
    if tensor.is_floating_point() and tensor.element_size() < 4 and tensor.dtype != torch.float16:
        return Node("array", (tensor.float().numpy(), None), str(tensor.dtype).split(".")[1])
    return _normalize_array(tensor.numpy(force=True), add_value)


def _normalize_sparse(matrix: Any) -> Node:
    entries = matrix.tocoo()
    coordinates = getattr(entries, "coords", None) or (entries.row, entries.col)
    return Node("sparse", (entries.shape, tuple(coordinates), entries.data))


def _normalize_pandas(value: Any, add_value: AddValue) -> Node | None:
    pandas = sys.modules["pandas"]
    if value is pandas.NA or value is pandas.NaT:
        return Node("scalar", None)
    if isinstance(value, pandas.DataFrame):
        columns = [_normalize_pandas_column(column, add_value) for _, column in value.items()]
        names = [add_value(name) for name in value.columns.tolist()]
        return Node("frame", (_normalize_index(value.index, add_value), names, columns))
    if isinstance(value, pandas.Series):
        column = _normalize_pandas_column(value, add_value)
        return Node("series", (_normalize_index(value.index, add_value), column))
    if isinstance(value, pandas.Index | pandas.api.extensions.ExtensionArray):
        return _normalize_pandas_column(value, add_value)
    return None


def _normalize_index(index: Any, add_value: AddValue) -> list[tuple[Any, Node]]:
    """The name and the values of each level."""
    levels = map(index.get_level_values, range(index.nlevels))
    return [(add_value(level.name), _normalize_pandas_column(level, add_value)) for level in levels]


def _normalize_pandas_column(column: Any, add_value: AddValue) -> Node:
    numpy = sys.modules["numpy"]
    dtype = getattr(column.dtype, "numpy_dtype", column.dtype)
    if isinstance(column.dtype, numpy.dtype) and dtype.kind in "biufcmM":
        values = column.to_numpy()
    elif isinstance(dtype, numpy.dtype) and dtype.kind in "biuf":
        filled = column.to_numpy(dtype, na_value=dtype.type(0))
        values = numpy.ma.masked_array(filled, numpy.asarray(column.isna()))
    else:
        values = numpy.array(column, object)
        values[numpy.asarray(sys.modules["pandas"].isna(values))] = None
    return Node("column", add_value(values), "nan_is_missing")


def _normalize_polars_column(column: Any, add_value: AddValue) -> Node:
    dtype, numpy = column.dtype, sys.modules.get("numpy")
    is_number = (dtype.is_integer() and "128" not in str(dtype)) or dtype.is_float()
    if numpy and is_number:
        values = numpy.ma.masked_array(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    elif numpy and dtype.is_temporal() and str(dtype) != "Time" and not _get_time_zone(dtype):
        values = column.to_numpy()
    else:
        values = column.to_list()
    return Node("column", add_value(values))


def _get_time_zone(dtype: Any) -> str | None:
    return getattr(dtype, "time_zone", None)


def _normalize_arrow_column(column: Any, add_value: AddValue) -> Node:
    types, numpy = sys.modules["pyarrow"].types, sys.modules.get("numpy")
    if numpy and (types.is_integer(column.type) or types.is_floating(column.type)):
        filled = column.fill_null(0) if column.null_count else column
        values = numpy.ma.masked_array(numpy.asarray(filled), numpy.asarray(column.is_null()))
    else:
        values = column.to_pylist()
    return Node("column", add_value(values))
