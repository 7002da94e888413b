"""Exact search by a linear scan of 8-bit codes, which `codes` defines.

For each point and query the kernel computes `overlap + bias` in one int32 accumulator, where the
bias is `-(lead >> 1)` of the point. Their code distance is at least `term - 2 * accumulator`, with
the query's term, so one integer comparison with a threshold for each query rejects most points. The
remaining candidates are measured in float64.

With `scaled` codes a float32 score takes the accumulator's role. The threshold is then the k-th
best minimum score. Measuring is deferred to the end of the scan, when it rejects most candidates.

Data with a few dominant directions also has a `projection`, with a bounding box for each block. A
query then first scans the blocks around its nearest box, and afterwards only those whose box is
nearer than its k-th neighbor so far.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.ann_index.codes import Encode, QuantizedSpace, QuantizedVectors
from algorace_backends.drivers.ann_index.index import (
    BATCH_VALUES,
    Distances,
    Ids,
    as_vectors,
)
from algorace_backends.drivers.ann_index.projection import (
    Floats,
    choose_projection,
    compute_boxes,
    order_by_kd_tree,
)
from algorace_backends.drivers.ann_index.scaled import choose_center
from algorace_problems.ann_index.params import ExactParams

BATCH_QUERIES = 512
"""Queries that share one pass over the points."""
OUTLIER_BIAS = 2**30
"""Exceeds every threshold, and overflows with no overlap of up to 32,768 dimensions."""
DEFERRED_PER_QUERY = 512
"""The capacity of the list of deferred candidates, which a batch shares."""
SEED_BLOCKS = 4
"""A query starts with this many aligned blocks, a subtree of the KD-tree. It is a power of two."""
RADIUS_FACTOR = 1 + 1e-5
"""Exceeds 1 + `RELATIVE_ERROR`."""
_NO_BOXES, _NO_PROJECTIONS = np.empty((0, 0, 2)), np.empty((0, 0))


class ScanIndex(NamedTuple):
    points: QuantizedVectors
    biases: NDArray[np.int32]
    max_error: float
    """A bound on the error of every point whose bias is not `OUTLIER_BIAS`."""
    boxes: Floats
    """Empty if every block is to be scanned."""


ScanSearch = Callable[[Any, Ids, Distances, Floats], bool]
"""A `Search` whose last argument is the projected queries, or is empty if there are no boxes."""
MakeSearch = Callable[[ScanIndex], ScanSearch]


def _make_scan_index(points: QuantizedVectors, boxes: Floats) -> ScanIndex:
    biases = -(points.leads >> 1)
    max_error = float(points.errors.max())
    # Rounding adds at most half a step in each dimension. Only a value so far from the grid that
    # its level is unknown adds more, and such a point must not loosen every threshold.
    rounding_limit = 0.51 * (points.dimensions if points.l1 else points.dimensions**0.5)
    if max_error > rounding_limit:
        biases[points.errors > rounding_limit] = OUTLIER_BIAS
        max_error = rounding_limit
    return ScanIndex(points, biases, max_error, boxes)


class QuantizedScanner:
    def __init__(
        self, encode: Encode, make_search: MakeSearch, rows: NDArray[Any], params: ExactParams
    ) -> None:
        (count, width), boxes = rows.shape, _NO_BOXES
        self._metric, self.projection = params.metric, choose_projection(rows, params.metric)
        if self.projection:
            # Validated here, so that an error has the row's index before reordering.
            as_vectors(rows, "points", params.metric)
            columns = self.projection.project_points(rows, params.metric)
            self._order = order_by_kd_tree(columns)
            rows, boxes = rows.take(self._order, axis=0), compute_boxes(columns[:, self._order])
        center = choose_center(rows, params.metric)
        self.points = points = QuantizedSpace(
            encode, rows, params, scanned=True, center=center
        ).points
        self._scan = make_search(_make_scan_index(points, boxes))
        self.batch = min(BATCH_QUERIES, BATCH_VALUES // width)
        self.cost = count * (width + 16) // 300, 200 + width

    def search(self, queries: Any, ids: Ids, distances: Distances, _effort: int) -> bool:
        if not self.projection:
            return self._scan(queries, ids, distances, _NO_PROJECTIONS)
        # The kernel rejects invalid queries before it reads their projections.
        with np.errstate(all="ignore"):
            projected = self.projection.project_queries(queries, self._metric)
        if not self._scan(queries, ids, distances, projected):
            return False
        ids[...] = self._order.take(ids)
        return True
