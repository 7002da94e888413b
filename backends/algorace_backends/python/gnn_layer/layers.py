"""Message passing. `drivers.gnn_layer.core.Kernels` gives each kernel's contract."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from numpy.typing import NDArray

from algorace_backends.drivers.gnn_layer.core import MAX, MEAN, SUM
from algorace_backends.python.gnn_layer import edges as edges

Array = NDArray[Any]
VECTOR_BYTES = 1


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def _max(values: Sequence[float]) -> float:
    return math.nan if any(map(math.isnan, values)) else max(values)


def gather(
    starts: Array, sources: Array, weights: Array, features: Array, reduce: int, out: Array
) -> None:
    combine: Any = {SUM: sum, MEAN: _mean, MAX: _max}[reduce]
    for row, (start, stop) in enumerate(pairwise(starts.tolist())):
        pairs = zip(
            weights[start:stop].tolist(), features[sources[start:stop]].tolist(), strict=True
        )
        messages = [[weight * value for value in source] for weight, source in pairs]
        out[row] = [combine(column) for column in zip(*messages, strict=True)] or 0


def transform(left: Array, matrix: Array, base: Array, out: Array) -> None:
    columns, bases = matrix.T.tolist(), base.tolist()
    for row, values in enumerate(left.tolist()):
        pairs = zip(columns, bases[row % len(bases)], strict=True)
        out[row] = [first + math.sumprod(values, column) for column, first in pairs]


def attend(
    starts: Array, sources: Array, as_source: Array, as_target: Array, slope: float, weights: Array
) -> None:
    for target_score, (start, stop) in zip(
        as_target.tolist(), pairwise(starts.tolist()), strict=True
    ):
        sums = [target_score + other for other in as_source[sources[start:stop]].tolist()]
        scores = [value if value > 0 else slope * value for value in sums]
        top = max(scores)
        exponentials = [math.exp(score - top) for score in scores]
        total = sum(exponentials)
        weights[start:stop] = [scale / total for scale in exponentials]


def attend_factored(
    starts: Array, sources: Array, as_source: Array, as_target: Array, weights: Array
) -> None:
    for (plain, leaky), (start, stop) in zip(
        as_target.tolist(), pairwise(starts.tolist()), strict=True
    ):
        factors = as_source[sources[start:stop]].tolist()
        exponentials = [max(first * plain, second * leaky) for first, second in factors]
        total = sum(exponentials)
        weights[start:stop] = [scale / total for scale in exponentials]
