"""What a sketch backend's objects must implement, for type checkers."""

from collections.abc import Sequence
from typing import Any, Protocol

from numpy.typing import ArrayLike, NDArray

from algorace_problems.sketch.params import Estimator


class CounterSketch(Protocol):
    """`count_min`, `count_median` and `simple_count`."""

    def update(self, keys: NDArray[Any], weights: NDArray[Any] | None = None, /) -> object: ...

    def query(self, keys: NDArray[Any], /) -> ArrayLike: ...


class KeySampler(Protocol):
    """`l0_sampler`."""

    @property
    def moments(self) -> Sequence[int]: ...

    def update(self, keys: NDArray[Any], weights: NDArray[Any] | None = None, /) -> object: ...

    def query(self) -> int | None: ...


class PrioritySampler(Protocol):
    """`bottom_k`."""

    def update(self, keys: NDArray[Any], weights: NDArray[Any], vector: int, /) -> object: ...

    def sample(self, vector: int, /) -> tuple[ArrayLike, ArrayLike]: ...

    def query(self, first: int, second: int, /) -> tuple[float, float, float]: ...


class PoissonSampler(Protocol):
    """`pps_sample`."""

    def update(self, keys: NDArray[Any], weights: NDArray[Any], /) -> object: ...

    def sample(self) -> tuple[ArrayLike, ArrayLike]: ...

    def query(self, pairs: NDArray[Any], /, *, estimator: Estimator) -> ArrayLike: ...


class SetSketch(Protocol):
    """`minhash`."""

    @property
    def signatures(self) -> ArrayLike: ...

    def update(self, sets: Any, /) -> object: ...

    def query(self, pairs: NDArray[Any], /) -> ArrayLike: ...
