"""One boosted tree on squared error is the Gini tree of two classes, with half its gains."""

from typing import Any

from numpy.typing import NDArray

from algorace import Unsupported
from algorace_problems.tree_splitter.params import TreeParams


def require_gini(params: TreeParams) -> None:
    if params.criterion != "gini" or params.max_depth == 0:
        raise Unsupported("grows only Gini trees, of depth 1 or more")


def require_two_classes(y: NDArray[Any]) -> None:
    if y.min() < 0 or y.max() > 1:
        raise Unsupported("one tree on squared error serves only the classes 0 and 1")
