"""Apache DataSketches, whose Python binding takes one key a call."""

from collections import deque
from typing import Any

import datasketches
import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace import Unsupported
from algorace_backends.drivers.sketch.inputs import as_keys
from algorace_problems.sketch.params import CountMinParams


def _as_signed(keys: ArrayLike) -> Any:
    return as_keys(keys).view(np.int64).data


class CountMin:
    own_method = True

    def __init__(self, params: CountMinParams) -> None:
        if params.hash_params:
            raise Unsupported("cannot take hash_params")
        if params.width < 3 or params.depth > 255 or params.width * params.depth >= 2**30:
            raise Unsupported(
                "needs a width of 3 or more, at most 255 rows and under 2**30 counters"
            )
        self._sketch = datasketches.count_min_sketch(params.depth, params.width, params.seed)

    def update(self, keys: ArrayLike, weights: NDArray[Any] | None = None) -> None:
        columns = (
            [_as_signed(keys)]
            if weights is None
            else [_as_signed(keys), weights.astype(float).data]
        )
        # map and a deque keep the loop in C, which is the fastest way to make these calls.
        deque(map(self._sketch.update, *columns, strict=True), maxlen=0)

    def query(self, keys: ArrayLike) -> NDArray[np.float64]:
        return np.fromiter(map(self._sketch.get_estimate, _as_signed(keys)), np.float64)
