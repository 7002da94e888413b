"""The hash functions of `lsh`, drawn from the seed and the points.

Function f = table * bits + i gives the vector x this value:

    l1       x[coordinates[f]] > offsets[f]
    l2       floor(x @ planes[:, f] + offsets[f])
    cosine   x @ planes[:, f] > 0
    jaccard  column f of the sketch problem's MinHash signature, with the same seed

Let h(s) be the sum of value * words[table, i] over i < s, modulo 2**64. A key is the top 8 bits of
h(s) for each of the first four `stops`, followed by the top 32 bits of h(bits). So sorted keys
group by ever longer runs of functions. A query's candidates are the points that share a key with
it. To widen, it ignores the last 32 bits, and then 8 more at a time, until it has k.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.errors import InputError
from algorace_problems.ann_index.params import MAX_BITS, MAX_FUNCTIONS, MAX_TABLES, LshParams
from algorace_problems.ann_index.validation import sample_rows_evenly


@dataclass(frozen=True)
class Family:
    tables: int
    bits: int
    max_candidates: int | None
    """Under the (c, lambda) rule, a query stops at this many: table by table, lowest id first."""
    words: NDArray[np.uint64]
    stops: NDArray[np.int64]
    coordinates: NDArray[np.int64]
    planes: NDArray[np.float64]
    offsets: NDArray[np.float64]

    @property
    def functions(self) -> int:
        return self.tables * self.bits


def compute_collision_probability(metric: str, distance: float, scale: float) -> float:
    """Return the probability that one hash function collides for points at `distance`.

    `scale` is the sum of the coordinates' ranges for l1, and the cell width for l2.
    """
    if metric == "l2":
        # Datar, Immorlica, Indyk and Mirrokni (2004).
        t = scale / distance
        return math.erf(t / math.sqrt(2)) + math.sqrt(2 / math.pi) * math.expm1(-t * t / 2) / t
    if metric == "cosine":
        return 1 - math.acos(max(-1, 1 - distance)) / math.pi
    return 1 - distance / scale


def _derive_table_shape(params: LshParams, count: int, scale: float) -> tuple[int, int]:
    """Return the table count, n ** rho, and the bit count, the logarithm of n to base 1 / p2."""
    assert params.radius and params.c
    near_probability = compute_collision_probability(params.metric, params.radius, scale)
    far_probability = compute_collision_probability(params.metric, params.c * params.radius, scale)
    if far_probability <= 0:
        raise InputError("`c * radius` must be less than the greatest possible distance")
    if far_probability >= 1:
        raise InputError("`radius` is too small: every hash function collides at `c * radius`")
    bits = max(1, math.ceil(math.log(count) / -math.log(far_probability)))
    tables = math.ceil(count ** (math.log(near_probability) / math.log(far_probability)))
    if bits > MAX_BITS or tables > MAX_TABLES or tables * bits > MAX_FUNCTIONS:
        raise InputError(
            f"`c` and `radius` require {tables:,} tables of {bits:,} bits, past the limits of "
            f"{MAX_TABLES:,}, {MAX_BITS:,} and {MAX_FUNCTIONS:,} in total; increase either"
        )
    return tables, bits


def _compute_cell_width(params: LshParams, points: NDArray[Any]) -> float:
    """By default, one function separates two random points about as often as a hyperplane."""
    if params.width or params.radius:
        return params.width or 4 * (params.radius or 0)
    return 2 * math.sqrt(2 * sample_rows_evenly(points).var(axis=0).sum()) or 1.0


def draw_family(params: LshParams, points: Any) -> Family:
    count, dimensions = points.shape
    scale = 1.0
    if params.metric == "l1":
        low = points.min(axis=0).astype(np.float64)
        ranges = points.max(axis=0) - low
        ranges = ranges if ranges.any() else np.ones(dimensions)
        scale = float(ranges.sum())
    elif params.metric == "l2":
        scale = _compute_cell_width(params, points)
    tables, bits = (
        _derive_table_shape(params, count, scale) if params.c else (params.tables, params.bits)
    )

    def draw_per_table(
        stream: int, draw_table: Callable[[np.random.Generator], Any]
    ) -> NDArray[Any]:
        """More tables or bits add functions and keep the rest, so a sweep of them is smooth."""
        seeds = ([params.seed, stream, table] for table in range(tables))
        return np.concatenate([draw_table(np.random.default_rng(seed)) for seed in seeds])

    words = draw_per_table(0, lambda rng: rng.bit_generator.random_raw((1, bits))) | np.uint64(1)
    offsets = draw_per_table(1, lambda rng: rng.random(bits))
    coordinates, planes = np.empty(0, np.int64), np.empty((0, 0))
    if params.metric == "l1":
        # Sample coordinates by range, so that the collision probability is linear in the distance.
        coordinates = draw_per_table(2, lambda rng: rng.choice(dimensions, bits, p=ranges / scale))
        offsets = low[coordinates] + offsets * ranges[coordinates]
    elif params.metric != "jaccard":
        planes = draw_per_table(2, lambda rng: rng.standard_normal((bits, dimensions))).T / scale
    stops = -(-bits * np.array([2, 4, 6, 7, 8], np.int64) // 8)
    max_candidates = 3 * tables if params.c else None
    return Family(tables, bits, max_candidates, words, stops, coordinates, planes, offsets)
