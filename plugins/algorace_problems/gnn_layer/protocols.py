"""What a gnn_layer backend's objects must implement, for type checkers."""

from collections.abc import Mapping
from typing import Any, Protocol

from numpy.typing import ArrayLike, NDArray


class Layer(Protocol):
    """Every algorithm. For `pool`, the matrix has a row for each graph."""

    def prepare(self, adjacency: Any, /) -> object: ...

    def forward(self, features: NDArray[Any], /) -> ArrayLike: ...


class Classifier(Layer, Protocol):
    """`node_classifier`."""

    @property
    def weights(self) -> Mapping[str, ArrayLike]: ...

    @property
    def losses(self) -> ArrayLike: ...

    def fit(
        self, features: NDArray[Any], labels: NDArray[Any], held_out: NDArray[Any], /
    ) -> object: ...
