"""Linear search."""

from typing import Any

from numpy.typing import NDArray

from algorace_backends.drivers.ann_index.index import Distances, Ids, as_search, as_vectors
from algorace_backends.python.ann_index.space import ListSpace, write_nearest
from algorace_problems.ann_index.params import ExactParams


class ListScanner(ListSpace):
    cost, batch = (10**6, 0), 1

    def __init__(self, rows: NDArray[Any], params: ExactParams) -> None:
        super().__init__(as_vectors(rows, "points", params.metric), params)
        self.search = as_search(self._scan, params.metric)

    def _scan(self, queries: NDArray[Any], ids: Ids, distances: Distances, _effort: int) -> None:
        points = self.points
        for row, query in enumerate(self.convert_queries(queries).rows):
            everything = ((points.distance(query, point), i) for i, point in enumerate(points.rows))
            write_nearest(everything, ids[row], distances[row])


make_scanner = ListScanner
