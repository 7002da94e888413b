"""What an ann_index backend's objects must implement, for type checkers.

Points and queries are matrices: NumPy arrays, or for `jaccard`, SciPy CSR matrices of sets.
"""

from typing import Any, Protocol

from numpy.typing import ArrayLike


class Index(Protocol):
    """`exact` and `lsh`."""

    def build(self, points: Any, /) -> object: ...

    def query(self, queries: Any, k: int, /) -> tuple[ArrayLike, ArrayLike]: ...


class GraphIndex(Protocol):
    """`graph`."""

    def build(self, points: Any, /) -> object: ...

    def query(self, queries: Any, k: int, /, *, effort: int) -> tuple[ArrayLike, ArrayLike]: ...
