"""What a clusterer backend's objects must implement, for type checkers."""

from typing import Any, Protocol

from numpy.typing import ArrayLike, NDArray


class Partitioner(Protocol):
    """`spectral`, whose `points` may be a graph's sparse adjacency matrix."""

    @property
    def labels(self) -> ArrayLike: ...

    def fit(self, points: Any, /) -> object: ...


class CentroidModel(Protocol):
    """`kmeans` and `stream_kmeans`."""

    @property
    def labels(self) -> ArrayLike: ...

    @property
    def centers(self) -> ArrayLike: ...

    @property
    def cost(self) -> float: ...

    def fit(self, points: NDArray[Any], weights: NDArray[Any] | None = None, /) -> object: ...


class MixtureModel(CentroidModel, Protocol):
    """`gmm`."""

    @property
    def covariances(self) -> ArrayLike: ...

    @property
    def mixing(self) -> ArrayLike: ...
