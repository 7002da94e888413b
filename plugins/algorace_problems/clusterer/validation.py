"""Input validation, which the problem and the backends share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace.errors import InputError
from algorace_problems.clusterer.params import MAX_MAGNITUDE, ClusterParams

Floats = NDArray[np.float64]
Labels = NDArray[np.int32]
MAX_COVARIANCE_VALUES = 2**26


def check_shape(params: ClusterParams, shape: tuple[int, ...]) -> None:
    if params.k > shape[0]:
        raise InputError(f"k is {params.k}, but there are only {shape[0]} points")
    for name in ("init", "kmeans_init"):
        centers = getattr(params, name, "")
        if not isinstance(centers, str) and len(centers[0]) != shape[1]:
            raise InputError(f"{name} has {len(centers[0])} columns, and the points {shape[1]}")


def check_covariances(k: int, dimensions: int) -> None:
    if k * dimensions**2 > MAX_COVARIANCE_VALUES:
        raise InputError(
            f"{k} covariances of {dimensions:,} dimensions are past the limit of "
            f"{MAX_COVARIANCE_VALUES:,} values"
        )


def as_weights(weights: ArrayLike | None, count: int, *, all_zero: bool = False) -> Floats:
    if weights is None:
        return np.ones(count)
    array = np.asarray(weights)
    if array.shape != (count,) or array.dtype.kind not in "biuf":
        raise InputError(f"weights must be {count} numbers, not {array.dtype} {array.shape}")
    array = np.ascontiguousarray(array, np.float64)
    if (invalid := np.flatnonzero(~((array >= 0) & (array < MAX_MAGNITUDE)))).size:
        raise InputError(
            f"weight {invalid[0]} is {array[invalid[0]]}, not from 0 to {MAX_MAGNITUDE:g}"
        )
    if not (all_zero or array.any()):
        raise InputError("every weight is zero")
    return array


def is_graph(data: Any) -> bool:
    return hasattr(data, "tocsr")


def check_graph(adjacency: Any) -> None:
    if adjacency.shape[0] != adjacency.shape[-1] or adjacency.ndim != 2:
        raise InputError(f"a sparse matrix is a graph, and must be square, not {adjacency.shape}")
    values = adjacency.tocsr().data
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError("an edge's weight is negative or not finite")
