"""What the three indexes share: checking their inputs, and sharing queries among threads."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace_backends.drivers.arrays import as_matrix
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_problems.ann_index.params import IndexParams, Metric
from algorace_problems.ann_index.validation import MAX_MAGNITUDE, check_k, check_rows

Ids = NDArray[np.int64]
Distances = NDArray[np.float64]
Neighbours = tuple[Ids, Distances]

Search = Callable[[Any, Ids, Distances, int], bool]
"""Takes queries of any real type and layout, the two results, and an effort for a graph.

It writes each query's nearest points, nearest first, and then -1 and infinity. It returns False
instead if `as_vectors` would reject a query: NumPy's checks take longer than a small search.
"""

NATIVE_DTYPES = (np.uint8, np.float32, np.float64)
MIN_NORM = (1 - 1e-9) / MAX_MAGNITUDE
"""Under cosine a kernel rejects a smaller norm. So does the problem, whatever the rounding."""
BATCH_VALUES = 2**18
"""The maximum query values in one search, so that their copy and codes stay in the cache."""
_INT64 = np.dtype(np.int64)


class Space(Protocol):
    """Vectors in the form that one backend's kernels take.

    Kernels know two distances, L1 and L2. For cosine, a space scales each vector to length 1.
    """

    points: Any

    def convert_queries(self, queries: NDArray[Any]) -> Any: ...


class SpaceKernels(Protocol):
    def make_space(self, rows: NDArray[Any], params: IndexParams) -> Space:
        """It keeps a copy of `rows`."""


def to_float64(rows: NDArray[Any], metric: Metric) -> NDArray[np.float64]:
    """A copy, of length 1 under cosine."""
    values = rows.astype(np.float64, order="C")
    if metric == "cosine":
        values /= np.sqrt(np.vecdot(values, values))[:, None]
    return values


def as_vectors(values: ArrayLike, name: str, metric: Metric, width: int | None = None) -> Any:
    rows = as_matrix(values, name, width=width, keep=NATIVE_DTYPES, largest=MAX_MAGNITUDE)
    check_rows(rows, name, metric)
    return rows


def are_valid_rows(rows: NDArray[Any], metric: Metric) -> bool:
    try:
        as_vectors(rows, "rows", metric)
    except ValueError:
        return False
    return True


def raise_invalid_rows(rows: NDArray[Any], name: str, metric: Metric) -> NoReturn:
    """Raise ValueError with the cause, for `rows` that a kernel found invalid."""
    as_vectors(rows, name, metric)
    raise ValueError(f"{name} changed while they were being read")


def as_search(fill: Callable[[Any, Ids, Distances, int], None], metric: Metric) -> Search:
    """For a kernel that takes valid queries and cleared rows, and knows nothing of cosine."""

    def search(queries: Any, ids: Ids, distances: Distances, effort: int) -> bool:
        if metric != "jaccard" and not are_valid_rows(queries, metric):
            return False
        ids.fill(-1)
        distances.fill(np.inf)
        fill(queries, ids, distances, effort)
        if metric == "cosine":
            # Between unit vectors, half the squared distance is one less the cosine.
            distances *= distances * 0.5
        return True

    return search


def check_count(count: int) -> None:
    if not 0 < count < 2**30:
        raise ValueError(f"an index takes from 1 to 2**30 - 1 points, not {count}")


class Index:
    _search: Search
    _batch: int

    def __init__(self, params: IndexParams) -> None:
        self.params = params
        self._count = self._width = 0

    def _convert(self, values: Any, name: str, width: int | None) -> Any:
        return as_vectors(values, name, self.params.metric, width)

    def _validate_points(self, points: Any) -> Any:
        rows = self._convert(points, "points", None)
        check_count(rows.shape[0])
        return rows

    def _validate_queries(self, queries: Any, k: int | None) -> tuple[Any, int]:
        """The values of a real matrix of the right width are left for the search to check."""
        k = self.params.k if k is None else operator.index(k)
        if not 0 < k <= self._count:
            if not self._count:
                raise ValueError("call build before query")
            check_k(k, self._count)
        plain = (
            type(queries) is np.ndarray
            and queries.dtype.type in NATIVE_DTYPES
            and queries.ndim == 2
        )
        if plain and queries.shape[1] == self._width:
            return queries, k
        return self._convert(queries, "queries", self._width), k

    def _search_batch(self, queries: Any, k: int, grain: int, effort: int = 0) -> Neighbours:
        """`grain` is the fewest queries that are worth a thread."""
        count, _ = shape = queries.shape[0], k
        ids, distances = np.empty(shape, _INT64), np.empty(shape)
        if 0 < count <= self._batch and (count < 2 * grain or self.params.threads == 1):
            answered = self._search(queries, ids, distances, effort)
        else:
            answered = self._search_parallel(queries, ids, distances, grain, effort)
        if not answered:
            raise_invalid_rows(queries, "queries", self.params.metric)
        return ids, distances

    def _search_parallel(
        self, queries: Any, ids: Ids, distances: Distances, grain: int, effort: int
    ) -> bool:
        def search(part: slice) -> bool:
            starts = range(part.start, part.stop, self._batch)
            batches = (slice(start, min(start + self._batch, part.stop)) for start in starts)
            return all(self._search(queries[b], ids[b], distances[b], effort) for b in batches)

        return all(run_parallel(search, split_range(len(ids), self.params.threads, grain)))
