"""SciPy's KD-tree."""

from typing import Any

from numpy.typing import NDArray
from scipy.spatial import KDTree

from algorace_backends.drivers.threads import split_range
from algorace_backends.peers.kd_trees import KdTree

GRAIN_QUERIES = 64


class Exact(KdTree):
    def _build_tree(self, rows: NDArray[Any]) -> None:
        # The sliding midpoint rule builds faster than the median, and queries as fast.
        self._tree = KDTree(rows, leafsize=32, balanced_tree=False)

    def _query_tree(self, rows: NDArray[Any], k: int) -> tuple[NDArray[Any], NDArray[Any]]:
        workers = len(split_range(len(rows), self._params.threads, GRAIN_QUERIES))
        return self._tree.query(rows, k, p=1 if self._params.metric == "l1" else 2, workers=workers)
