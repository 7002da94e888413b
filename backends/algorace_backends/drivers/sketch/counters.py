"""Sketches that are a table of counters, with a hash function for each row."""

from functools import cache
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace_backends.drivers.sketch.inputs import as_keys
from algorace_backends.drivers.sketch.linear import Counters, HotKeys, LinearSketch, Words
from algorace_backends.drivers.threads import run_parallel
from algorace_problems.sketch.params import CountMinParams

CACHED_BYTES = 2**20


class Kernels(Protocol):
    """`hashes` has three words for each row. A `prime` of 0 selects the default hash family.

    With a prime, they are a, b and a * 2**32, each modulo the prime.
    """

    hot_keys: HotKeys | None

    def add(
        self, table: Counters, hashes: Words, prime: int, keys: Words, weights: Counters
    ) -> None:
        """Add each key's weight to its counter in every row. Empty `weights` are all 1."""

    def query_minimum(
        self, table: Counters, hashes: Words, prime: int, keys: Words, out: Counters
    ) -> None:
        """Write each key's smallest counter."""

    def query_median(
        self,
        table: Counters,
        hashes: Words,
        prime: int,
        keys: Words,
        network: Counters,
        out: Counters,
    ) -> None:
        """Write each key's lower and upper median. `network` sorts many keys' counters at once."""


@cache
def sorting_network(size: int) -> Counters:
    """Return the comparators of Batcher's merge exchange, as pairs of indices."""
    pairs = []
    top = 2 ** (size - 1).bit_length() // 2
    bit = top
    while bit:
        span, side, distance = top, 0, bit
        while distance:
            pairs += [(i, i + distance) for i in range(size - distance) if i & bit == side]
            span, side, distance = span // 2, bit, span - bit
        bit //= 2
    return np.array(pairs, np.int64).reshape(-1, 2)


class _CounterTable(LinearSketch):
    def __init__(self, kernels: Kernels, params: CountMinParams) -> None:
        table = np.zeros((params.depth, params.width), np.int64)
        super().__init__(params, kernels.hot_keys, table)
        self.params = params
        self._kernels = kernels
        self._prime = prime = params.prime or 0
        self._hashes = params.coefficients
        if params.hash_params:
            pairs = params.hash_params[: params.depth]
            self._hashes = np.array(
                [(a % prime, b % prime, (a << 32) % prime) for a, b in pairs], np.uint64
            )

    def _estimate_cost(self, weighted: bool) -> float:
        slow = self._prime or self.table.nbytes > CACHED_BYTES
        return len(self.table) * (3 if slow else 1)

    def _add(self, table: Counters, keys: Words, weights: Counters) -> None:
        if table.nbytes <= CACHED_BYTES:
            self._kernels.add(table, self._hashes, self._prime, keys, weights)
            return
        # A large table goes a few rows at a time, since those may fit in a cache.
        step = max(1, CACHED_BYTES // table[0].nbytes)
        for start in range(0, len(table), step):
            rows = slice(start, start + step)
            self._kernels.add(table[rows], self._hashes[rows], self._prime, keys, weights)

    def _has_same_hashes(self, other: Self) -> bool:
        return self._prime == other._prime and np.array_equal(self._hashes, other._hashes)


class CountMin(_CounterTable):
    signed = False

    def query(self, keys: ArrayLike) -> Counters:
        words = as_keys(keys)
        estimates = np.empty(len(words), np.int64)

        def look_up(part: slice) -> None:
            self._kernels.query_minimum(
                self.table, self._hashes, self._prime, words[part], estimates[part]
            )

        run_parallel(look_up, self._split_keys(len(words)))
        return estimates


class CountMedian(_CounterTable):
    def query(self, keys: ArrayLike) -> NDArray[Any]:
        """Integers, or at an even depth floats: the mean of the middle two counters."""
        words, network = as_keys(keys), sorting_network(len(self.table))
        medians = np.empty((len(words), 2), np.int64)

        def look_up(part: slice) -> None:
            self._kernels.query_median(
                self.table, self._hashes, self._prime, words[part], network, medians[part]
            )

        run_parallel(look_up, self._split_keys(len(words)))
        lower, upper = medians.T
        return lower.copy() if len(self.table) % 2 else lower / 2 + upper / 2
