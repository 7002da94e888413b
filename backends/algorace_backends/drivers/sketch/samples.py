"""Weighted samples of the keys of smallest rank, where a rank is a key's hash over its weight.

A repeated key counts with its largest weight. Samples could not merge if weights added up, since a
key that was dropped would have lost its earlier ones.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace_backends.drivers.sketch.estimators import Sample, difference, overlap
from algorace_backends.drivers.sketch.inputs import as_keys, as_pairs, as_sizes, require_mergeable
from algorace_backends.drivers.sketch.linear import Words
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_problems.sketch.hashing import uniform
from algorace_problems.sketch.params import BottomKParams, Estimator, PpsSampleParams, SketchParams

Sizes = NDArray[np.float64]

GRAIN = 3_000_000
HEAD_DIVISOR = 8
MIN_CAPACITY = 1024


class Kernels(Protocol):
    def collect(
        self,
        keys: Words,
        weights: Sizes,
        salt: np.uint64,
        threshold: float,
        found: Words,
        largest: Sizes,
    ) -> int:
        """Put each key of rank at most `threshold` in a free slot, with its largest weight.

        A slot is free while `largest` is 0 there, and their number is a power of two. Stop once
        half are taken, and return how many keys were read. Empty `weights` are all 1.
        """


@dataclass(frozen=True)
class _Reservoir:
    """At most `capacity` keys, in order, and none with a rank past `threshold`."""

    salt: int
    threshold: float
    capacity: int | None
    keys: Words = field(default_factory=lambda: np.empty(0, np.uint64))
    weights: Sizes = field(default_factory=lambda: np.empty(0))

    def insert(self, keys: Words, weights: Sizes) -> Self:
        """With these keys, which are in order."""
        if not len(keys):
            return self
        keys, weights = np.concatenate([self.keys, keys]), np.concatenate([self.weights, weights])
        # A stable sort finds the two sorted runs, and only merges them.
        order = keys.argsort(kind="stable")
        keys = keys[order]
        starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
        keys, weights = keys[starts], np.maximum.reduceat(weights[order], starts)
        if self.capacity is None or len(keys) < self.capacity:
            return replace(self, keys=keys, weights=weights)
        ranks = uniform(keys, self.salt) / weights
        threshold = float(np.partition(ranks, self.capacity - 1)[self.capacity - 1])
        kept = ranks < threshold
        kept[np.flatnonzero(ranks == threshold)[: self.capacity - kept.sum()]] = True
        return replace(self, keys=keys[kept], weights=weights[kept], threshold=threshold)

    def merged(self, other: Self) -> Self:
        return self.insert(other.keys, other.weights)

    def consume(self, kernels: Kernels, keys: Words, weights: Sizes) -> Self:
        """Each round takes a multiple of what is held, so that there are few rounds."""
        reservoir = self
        while len(keys):
            capacity = min(len(keys), max(MIN_CAPACITY, 2 * len(reservoir.keys)))
            slots = 2 << (capacity - 1).bit_length()
            found, largest = np.empty(slots, np.uint64), np.zeros(slots)
            read = kernels.collect(
                keys, weights, np.uint64(self.salt), reservoir.threshold, found, largest
            )
            taken = np.flatnonzero(largest > 0)
            taken = taken[found[taken].argsort()]
            reservoir = reservoir.insert(found[taken], largest[taken])
            keys, weights = keys[read:], weights[read:]
        return reservoir


def _update_reservoir(
    reservoir: _Reservoir,
    kernels: Kernels,
    params: SketchParams,
    keys: ArrayLike,
    weights: ArrayLike | None,
) -> _Reservoir:
    words = as_keys(keys)
    sizes = as_sizes(weights, len(words))
    if len(words) >= 2 * GRAIN and params.threads > 1:
        # The first rounds are many and short, and threads would only queue for the GIL in them.
        head = len(words) // HEAD_DIVISOR
        reservoir = reservoir.consume(kernels, words[:head], sizes[:head])
        words, sizes = words[head:], sizes[head:]
    chunks = split_range(len(words), params.threads, GRAIN)
    parts = run_parallel(lambda part: reservoir.consume(kernels, words[part], sizes[part]), chunks)
    return reduce(_Reservoir.merged, parts)


class BottomK:
    """Coordinated samples of any number of vectors, each under a name such as 0 or 1."""

    def __init__(self, kernels: Kernels, params: BottomKParams) -> None:
        self.params = params
        self._kernels = kernels
        # Estimates need the rank of the first key that was left out.
        self._empty = _Reservoir(params.salt, math.inf, params.k + 1)
        self._vectors: dict[Hashable, _Reservoir] = {}

    def update(
        self, keys: ArrayLike, weights: ArrayLike | None = None, vector: Hashable = 0
    ) -> None:
        reservoir = self._vectors.get(vector, self._empty)
        self._vectors[vector] = _update_reservoir(
            reservoir, self._kernels, self.params, keys, weights
        )

    def _sample(self, vector: Hashable) -> Sample:
        if vector not in self._vectors:
            raise ValueError(f"the vector {vector!r} has had no update")
        reservoir = self._vectors[vector]
        if len(reservoir.keys) <= self.params.k:
            return Sample(reservoir.keys.copy(), reservoir.weights.copy(), math.inf)
        ranks = uniform(reservoir.keys, reservoir.salt) / reservoir.weights
        kept = np.arange(len(ranks)) != np.flatnonzero(ranks == reservoir.threshold)[-1]
        return Sample(reservoir.keys[kept], reservoir.weights[kept], reservoir.threshold)

    def sample(self, vector: Hashable = 0) -> tuple[Words, Sizes]:
        """The sampled keys in order, and their weights."""
        return self._sample(vector)[:2]

    def query(self, first: Hashable = 0, second: Hashable = 1) -> tuple[float, float, float]:
        """Estimate two vectors' sum of minima, sum of maxima, and weighted Jaccard similarity."""
        return overlap(self._sample(first), self._sample(second), self.params.salt)

    def merge(self, other: Self) -> Self:
        require_mergeable((self.params.k, self.params.seed) == (other.params.k, other.params.seed))
        for vector, reservoir in other._vectors.items():
            self._vectors[vector] = self._vectors.get(vector, self._empty).merged(reservoir)
        return self


class PpsSample:
    """Each key is sampled on its own, with a probability in proportion to its weight."""

    def __init__(self, kernels: Kernels, params: PpsSampleParams) -> None:
        self.params = params
        self._kernels = kernels
        self._reservoir = _Reservoir(params.salt, params.alpha, None)

    def update(self, keys: ArrayLike, weights: ArrayLike | None = None) -> None:
        self._reservoir = _update_reservoir(
            self._reservoir, self._kernels, self.params, keys, weights
        )

    def sample(self) -> tuple[Words, Sizes]:
        """The sampled keys in order, and their weights."""
        return self._reservoir.keys.copy(), self._reservoir.weights.copy()

    def query(self, pairs: ArrayLike, estimator: Estimator | None = None) -> Sizes:
        """Estimate w1 - w2 for each pair of keys whose weights are known to have w1 >= w2."""
        sample = Sample(self._reservoir.keys, self._reservoir.weights, self.params.alpha)
        method = estimator or self.params.estimator
        return difference(sample, as_pairs(pairs), self.params.salt, method)

    def merge(self, other: Self) -> Self:
        params, other_params = self.params, other.params
        require_mergeable((params.alpha, params.seed) == (other_params.alpha, other_params.seed))
        self._reservoir = self._reservoir.merged(other._reservoir)
        return self
