"""The initial centers of k-means. A backend that calls this matches the built-in ones."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_problems.clusterer.params import KMeansParams
from algorace_problems.clusterer.validation import Floats

DistanceUpdate = Callable[[Floats, Floats], None]
"""Lowers each point's entry in an array to its squared distance from a centre, if that is less."""
SAMPLE_PER_CENTER = 32
"""The candidates for a center are compared on a sample of this many points for each cluster."""
MIN_SAMPLE = 1024
MIN_BLAS_DIMENSIONS = 32
TIE_TOLERANCE = 1e-9
"""Costs this close are equal, so that a backend's rounding does not decide between candidates."""


def shorten_with_scipy(points: NDArray[Any], distances: Floats, center: Floats) -> None:
    from scipy.spatial.distance import cdist

    np.minimum(distances, cdist(center[None], points, "sqeuclidean")[0], out=distances)


def _sample_indices(cumulative: Floats, fractions: Floats) -> NDArray[np.intp]:
    """Invert the cumulative distribution at `fractions`. No index has a probability of zero."""
    total = cumulative.item(-1)
    return cumulative.searchsorted(np.minimum(fractions * total, math.nextafter(total, 0)), "right")


def _compute_squared_distances(candidates: Floats, points: NDArray[Any]) -> Floats:
    from scipy.spatial.distance import cdist

    if points.shape[1] < MIN_BLAS_DIMENSIONS:
        return cdist(candidates, points, "sqeuclidean")
    # Relative to one candidate, the expanded square loses no digits to an offset of the data.
    offsets, rows = candidates - candidates[0], points - candidates[0]
    return np.vecdot(rows, rows) - 2 * offsets @ rows.T + np.vecdot(offsets, offsets)[:, None]


def _select_candidate(
    candidates: Floats, points: NDArray[Any], weights: Floats, distances: Floats
) -> Floats:
    """Return the candidate that lowers the weighted sum of the squared `distances` most."""
    squares = _compute_squared_distances(candidates, points)
    costs = (np.minimum(squares, distances, out=squares) @ weights).tolist()
    limit = min(costs) + TIE_TOLERANCE * abs(min(costs))
    return candidates[next(index for index, cost in enumerate(costs) if cost <= limit)]


def starting_centers(
    params: KMeansParams,
    points: NDArray[Any],
    weights: Floats | None = None,
    run: int = 0,
    update_min_distances: DistanceUpdate | None = None,
) -> Floats:
    """Return the initial centers of run number `run`.

    `update_min_distances` may be a faster distance loop.

    `kmeans++` is the greedy form: for each center it draws several candidates, in proportion to
    weight times squared distance, and keeps the one that lowers the cost most.
    """
    if not isinstance(params.init, str):
        return np.array(params.init)
    rng = np.random.default_rng([params.seed, run])
    if params.init == "random":
        return points[rng.choice(len(points), params.k, replace=False)].astype(np.float64)
    # cdist would convert the points again for every center.
    update_min_distances = update_min_distances or partial(
        shorten_with_scipy, np.asarray(points, np.float64)
    )
    weights = np.ones(len(points)) if weights is None else weights
    candidate_count = 2 + int(math.log(params.k))
    sample_size = max(MIN_SAMPLE, SAMPLE_PER_CENTER * params.k)
    strata = np.arange(sample_size) / sample_size
    cumulative, distances = weights.cumsum(dtype=np.float64), np.full(len(points), np.inf)
    # With fewer distinct points than k, the remaining centers repeat the first and stay empty.
    first = points[_sample_indices(cumulative, rng.random(1))]
    centers = np.repeat(first.astype(np.float64), params.k, axis=0)
    for index in range(1, params.k):
        update_min_distances(distances, centers[index - 1])
        np.multiply(weights, distances, out=cumulative).cumsum(out=cumulative)
        if not cumulative[-1]:
            break
        chosen = _sample_indices(cumulative, rng.random(candidate_count))
        sample = points, weights, distances
        if len(points) > sample_size:
            # A systematic sample in proportion to cost, weighted by 1 / distance, estimates each
            # candidate's cost without bias, and cannot miss a small, distant cluster.
            indices = _sample_indices(cumulative, strata + rng.random() / sample_size)
            sampled = distances.take(indices)
            sample = points.take(indices, axis=0), sampled.min() / sampled, sampled
        centers[index] = _select_candidate(points[chosen].astype(np.float64), *sample)
    return centers
