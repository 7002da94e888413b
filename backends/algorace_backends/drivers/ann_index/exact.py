"""Exact search."""

from typing import Any, Protocol

from numpy.typing import ArrayLike, NDArray

from algorace_backends.drivers.ann_index.boxes import BoxKernels, BoxTreeScanner, should_use_boxes
from algorace_backends.drivers.ann_index.codes import Encode
from algorace_backends.drivers.ann_index.index import (
    NATIVE_DTYPES,
    Index,
    Neighbours,
    Search,
    check_count,
    raise_invalid_rows,
)
from algorace_backends.drivers.ann_index.scan import MakeSearch, QuantizedScanner
from algorace_backends.drivers.arrays import as_matrix
from algorace_problems.ann_index.params import ExactParams
from algorace_problems.ann_index.validation import MAX_DIMENSIONS

GRAIN_NANOSECONDS = 150_000
MAX_UNQUANTIZED_VALUES = 2**15
"""A scan of this many in float64 takes about a microsecond, which codes would not shorten."""


class Scanner(Protocol):
    """A copy of the points, in the form that one backend searches."""

    cost: tuple[int, int]
    """About the nanoseconds that a query takes: at least, and for each neighbour."""
    batch: int
    """The maximum number of queries in one `search`."""

    @property
    def search(self) -> Search: ...


class Kernels(Protocol):
    def make_scanner(self, rows: NDArray[Any], params: ExactParams) -> Scanner:
        """It checks the values as it copies them."""


def create_scanner(
    encode: Encode,
    make_search: MakeSearch,
    boxes: BoxKernels,
    rows: NDArray[Any],
    params: ExactParams,
) -> Scanner:
    """The compiled backends' `make_scanner`, once it has their kernels."""
    if rows.size <= MAX_UNQUANTIZED_VALUES or should_use_boxes(rows):
        return BoxTreeScanner(boxes, rows, params)
    return QuantizedScanner(encode, make_search, rows, params)


class Exact(Index):
    params: ExactParams

    def __init__(self, kernels: Kernels, params: ExactParams) -> None:
        super().__init__(params)
        self._kernels = kernels

    def build(self, points: ArrayLike) -> None:
        rows = as_matrix(points, "points", keep=NATIVE_DTYPES, finite=False)
        count, width = rows.shape
        if width > MAX_DIMENSIONS:
            raise_invalid_rows(rows, "points", self.params.metric)
        check_count(count)
        self._scanner = scanner = self._kernels.make_scanner(rows, self.params)
        self._search, self._batch = scanner.search, scanner.batch
        self._count, self._width = count, width

    def query(self, queries: ArrayLike, k: int | None = None) -> Neighbours:
        rows, k = self._validate_queries(queries, k)
        fixed_cost, neighbor_cost = self._scanner.cost
        return self._search_batch(
            rows, k, GRAIN_NANOSECONDS // (fixed_cost + k * neighbor_cost) + 2
        )
