"""pykdtree's KD-tree. It takes its thread count from OMP_NUM_THREADS, which a run sets."""

from typing import Any

from numpy.typing import NDArray
from pykdtree.kdtree import KDTree

from algorace import Unsupported
from algorace_backends.peers.kd_trees import KdTree


class Exact(KdTree):
    def _build_tree(self, rows: NDArray[Any]) -> None:
        if self._params.metric == "l1":
            raise Unsupported("has no l1 metric")
        self._tree, self._dtype = KDTree(rows, leafsize=32), rows.dtype

    def _query_tree(self, rows: NDArray[Any], k: int) -> tuple[NDArray[Any], NDArray[Any]]:
        return self._tree.query(rows.astype(self._dtype, copy=False), k)
