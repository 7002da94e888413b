"""Vectors as lists, and the distances between them."""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from algorace_backends.drivers.ann_index.index import Distances, Ids
from algorace_problems.ann_index.params import IndexParams

Vector = list[float]


@dataclass(frozen=True)
class Vectors:
    rows: list[Vector]
    distance: Callable[[Vector, Vector], float]


def _manhattan(a: Vector, b: Vector) -> float:
    return sum(abs(x - y) for x, y in zip(a, b, strict=True))


def _normalize(vector: Vector) -> Vector:
    length = math.hypot(*vector)
    return [x / length for x in vector]


class ListSpace:
    def __init__(self, rows: NDArray[Any], params: IndexParams) -> None:
        self.metric = params.metric
        self.points = self.convert_queries(rows)

    def convert_queries(self, queries: NDArray[Any]) -> Vectors:
        rows = queries.astype(float).tolist()
        if self.metric == "cosine":
            rows = [_normalize(row) for row in rows]
        return Vectors(rows, _manhattan if self.metric == "l1" else math.dist)


make_space = ListSpace


def write_nearest(candidates: Iterable[tuple[float, int]], ids: Ids, distances: Distances) -> None:
    """Fill one query's row from pairs of a distance and a point."""
    for position, (distance, point) in enumerate(heapq.nsmallest(len(ids), candidates)):
        ids[position], distances[position] = point, distance
