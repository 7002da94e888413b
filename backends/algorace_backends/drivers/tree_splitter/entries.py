"""Sorting columns into entries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.tree_splitter.kernels import MISSING_KEY, Floats, Integers, Tags


def _compute_sort_keys(values: Floats) -> NDArray[Any]:
    """Unsigned integers of the floats' width and order, with all ones for NaN."""
    signed = values.view(f"i{values.itemsize}")
    keys = signed >> (8 * values.itemsize - 1)
    keys |= np.iinfo(keys.dtype).min
    keys ^= signed
    keys[np.isnan(values)] = -1
    return keys.view(f"u{values.itemsize}")


def _sort_keys(keys: NDArray[np.uint64]) -> tuple[Integers, NDArray[np.uint64]]:
    """An argsort, and the sorted keys. NumPy's own is slow, above all on repeated values."""
    count = keys.shape[1]
    low = np.uint64(2 ** count.bit_length() - 1)
    packed = keys & ~low | np.arange(count, dtype=np.uint64)
    packed.sort()
    order = (packed & low).view(np.int64)
    keys = keys.take(order + np.arange(0, keys.size, count)[:, None])
    # Only keys that differ in their lowest bits alone can be out of order, so this is fast.
    for row in np.flatnonzero((keys[:, 1:] < keys[:, :-1]).any(axis=1)):
        repair = keys[row].argsort(kind="stable")
        order[row], keys[row] = order[row, repair], keys[row, repair]
    return order, keys


def sort_entries(values: Floats, tags: Tags, entries: NDArray[np.uint64]) -> None:
    """One sort of whole entries is several times faster than an argsort."""
    keys = _compute_sort_keys(values)
    if values.dtype == np.float32:
        np.left_shift(keys, 32, out=entries, dtype=np.uint64)
        entries |= tags
        entries.sort()
        return
    # A float64 is too long for a key, so its rank stands in.
    order, keys = _sort_keys(keys)
    entries[:, 0] = 0
    np.cumsum(keys[:, 1:] != keys[:, :-1], axis=1, out=entries[:, 1:])
    entries[keys == np.iinfo(np.uint64).max] = MISSING_KEY
    entries <<= 32
    entries |= tags[order]
