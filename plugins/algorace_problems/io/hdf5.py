"""Reading the HDF5 files of ann-benchmarks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from algorace.errors import Unavailable, require
from algorace_problems.io.archives import SizeLimitError
from algorace_problems.io.table import TableFile


@dataclass(frozen=True)
class Hdf5Data:
    points: Any
    queries: Any
    """Both are arrays, or both are CSR matrices of sets."""
    neighbours: NDArray[Any] | None
    distance: str
    """The file's name for its metric, such as "angular", or "" if it has none."""


@contextmanager
def _open_hdf5(file: TableFile) -> Iterator[Any]:
    try:
        h5py = require("h5py")
    except Unavailable as error:
        raise file.make_error(str(error)) from None
    with file.open_seekable() as stream:
        try:
            with h5py.File(stream, "r") as root:
                yield root
        except OSError as error:
            raise file.make_error(f"is not a valid HDF5 file: {error}") from None


def _get_distance(root: Any) -> str:
    return str(np.asarray(root.attrs.get("distance", "")).astype(str).item())


def read_distance(file: TableFile) -> str:
    with _open_hdf5(file) as root:
        return _get_distance(root)


def read_hdf5(file: TableFile, max_points: int | None, max_queries: int | None) -> Hdf5Data:
    """Read only the first `max_points` points and `max_queries` queries."""

    def read_dataset(name: str, max_rows: int | None) -> NDArray[Any]:
        if not getattr(dataset := root.get(name), "shape", None):
            raise file.make_error(f"has no array named {name!r}")
        row_count = len(range(len(dataset))[:max_rows])
        if row_count * dataset.nbytes > file.max_bytes * len(dataset):
            raise SizeLimitError
        return np.asarray(dataset[:max_rows])

    def read_sets(name: str, max_rows: int | None) -> tuple[NDArray[Any], NDArray[Any]]:
        """The sets' items are concatenated, and their sizes are stored separately."""
        offsets = np.append(0, np.cumsum(read_dataset(f"size_{name}", max_rows)))
        items = read_dataset(name, int(offsets[-1]) if max_rows else None)
        if items.dtype.kind not in "iu" or items.shape != (offsets[-1],) or (items < 0).any():
            raise file.make_error(f"{name} does not hold the items that size_{name} counts")
        return items, offsets

    limits = {"train": max_points, "test": max_queries}
    with _open_hdf5(file) as root:
        if "size_train" in root:
            parts = [read_sets(*limit) for limit in limits.items()]
            width = 1 + int(max(items.max(initial=0) for items, _ in parts))
            points, queries = (
                sparse.csr_array(
                    (np.ones(len(items), bool), items, offsets), (len(offsets) - 1, width)
                )
                for items, offsets in parts
            )
        else:
            points, queries = (read_dataset(*limit) for limit in limits.items())
        neighbours = read_dataset("neighbors", max_queries) if "neighbors" in root else None
        return Hdf5Data(points, queries, neighbours, _get_distance(root))
