"""Lloyd's two steps."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_problems.clusterer.params import KMeansParams
from algorace_problems.clusterer.validation import Floats, Labels

Point = Sequence[float]


def _mean(members: list[tuple[Point, float]]) -> Point:
    mass = math.fsum(weight for _, weight in members)
    axes = range(len(members[0][0]))
    return [math.fsum(weight * point[axis] for point, weight in members) / mass for axis in axes]


class Points:
    def __init__(self, points: NDArray[Any], weights: Floats, _params: KMeansParams) -> None:
        self._points: list[Point] = points.tolist()
        self._weights: list[float] = weights.tolist()

    def update_min_distances(self, distances: Floats, center: Floats) -> None:
        target, pairs = center.tolist(), zip(self._points, distances.tolist(), strict=True)
        distances[:] = [min(old, math.dist(point, target) ** 2) for point, old in pairs]

    def assign(self, centers: Floats) -> Floats:
        targets = centers.tolist()
        clusters: list[list[tuple[Point, float]]] = [[] for _ in targets]
        self._labels, self._cost = [], 0.0
        for point, weight in zip(self._points, self._weights, strict=True):
            distances = [math.dist(point, target) for target in targets]
            label = distances.index(min(distances))
            self._labels.append(label)
            self._cost += weight * distances[label] ** 2
            if weight:
                clusters[label].append((point, weight))
        pairs = zip(clusters, targets, strict=True)
        return np.array([_mean(members) if members else old for members, old in pairs])

    def finish_run(self, _centers: Floats) -> tuple[Labels, float]:
        return np.array(self._labels, np.int32), self._cost


make_assigner = Points
