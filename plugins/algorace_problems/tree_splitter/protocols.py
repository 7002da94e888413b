"""What a tree_splitter backend's objects must implement, for type checkers."""

from collections.abc import Sequence
from typing import Any, Protocol

from numpy.typing import ArrayLike, NDArray

from algorace_problems.tree_splitter.nodes import Nodes


class Splitter(Protocol):
    """`best_split`."""

    @property
    def feature(self) -> int: ...

    @property
    def threshold(self) -> float: ...

    @property
    def gains(self) -> ArrayLike: ...

    def fit(self, X: NDArray[Any], y: NDArray[Any], /) -> object: ...


class Classifier(Protocol):
    """`tree` and `histogram_tree`."""

    def fit(self, X: NDArray[Any], y: NDArray[Any], /) -> object: ...

    def predict(self, X: NDArray[Any], /) -> ArrayLike: ...


class ShownTree(Classifier, Protocol):
    """A classifier whose every split can be checked."""

    @property
    def nodes(self) -> Nodes: ...


class ShownBins(ShownTree, Protocol):
    """A `histogram_tree` that also gives each column's thresholds between bins."""

    @property
    def edges(self) -> Sequence[ArrayLike]: ...
