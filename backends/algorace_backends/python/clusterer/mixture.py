"""EM's pass through the points."""

import math
from operator import sub

from algorace_backends.python.clusterer.kmeans import Point, make_assigner
from algorace_problems.clusterer.validation import Floats, Labels

__all__ = ["make_assigner", "run_e_step"]


def _log_term(point: Point, mean: Point, whitener: list[Point], constant: float) -> float:
    offset = list(map(sub, point, mean, strict=True))
    return constant - sum(math.sumprod(row, offset) ** 2 for row in whitener) / 2


def run_e_step(
    points: Floats,
    weights: Floats,
    means: Floats,
    whiteners: Floats,
    constants: Floats,
    pivots: Floats,
    labels: Labels,
    moments: Floats,
) -> float:
    components = list(zip(means.tolist(), whiteners.tolist(), constants.tolist(), strict=True))
    origins, sums, likelihood = pivots.tolist(), moments.tolist(), 0.0
    for index, (point, weight) in enumerate(zip(points.tolist(), weights.tolist(), strict=True)):
        logs = [_log_term(point, *component) for component in components]
        peak = max(logs)
        terms = [math.exp(log - peak) for log in logs]
        total = sum(terms)
        labels[index] = logs.index(peak)
        likelihood += weight * (peak + math.log(total))
        for pivot, moment, term in zip(origins, sums, terms, strict=False):
            responsibility, z = weight * term / total, [1.0, *map(sub, point, pivot, strict=True)]
            for i, row in enumerate(moment):
                for j in range(i + 1):
                    row[j] += responsibility * z[i] * z[j]
    if sums:
        moments[:] = sums
    return likelihood
