"""Simple-count: accumulators that each add the whole stream, with a random sign for each key."""

from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace_backends.drivers.sketch.inputs import as_keys
from algorace_backends.drivers.sketch.linear import Counters, HotKeys, LinearSketch, Words
from algorace_backends.drivers.threads import run_parallel
from algorace_problems.sketch.params import SimpleCountParams


class Kernels(Protocol):
    """`table` has 64 accumulators for each salt. A set bit of a key's hash means the sign -1."""

    hot_keys: HotKeys | None

    def add(self, table: Counters, salts: Words, keys: Words, weights: Counters) -> None:
        """Add each key's weight, times its sign, to every accumulator."""

    def correlate(self, table: Counters, salts: Words, keys: Words, out: Counters) -> None:
        """Add to `out` each key's sum of accumulators times signs."""


class SimpleCount(LinearSketch):
    def __init__(self, kernels: Kernels, params: SimpleCountParams) -> None:
        self._salts = params.salts
        table = np.zeros((len(self._salts), 64), np.int64)
        super().__init__(params, kernels.hot_keys, table)
        self.params = params
        # A query adds up all the accumulators, and kernels double their partial sums.
        self.limit = 2**62 // params.k
        self._kernels = kernels

    @property
    def accumulators(self) -> Counters:
        return self.table.reshape(-1)[: self.params.k]

    def _estimate_cost(self, weighted: bool) -> float:
        # Only the widest vectors multiply 64-bit words, which is most of the hash.
        widest = self._hot_keys is not None and self._hot_keys.VECTOR_BYTES == 64
        return len(self.table) * (6 if weighted else 0.6 if widest else 1)

    def _estimate_query_cost(self) -> float:
        return 4 * len(self.table)

    def _add(self, table: Counters, keys: Words, weights: Counters) -> None:
        self._kernels.add(table, self._salts, keys, weights)
        table.reshape(-1)[self.params.k :] = 0

    def _has_same_hashes(self, other: Self) -> bool:
        return (self.params.k, self.params.seed) == (other.params.k, other.params.seed)

    def query(self, keys: ArrayLike) -> NDArray[np.float64]:
        words = as_keys(keys)
        sums = np.zeros(len(words), np.int64)
        run_parallel(
            lambda part: self._kernels.correlate(self.table, self._salts, words[part], sums[part]),
            self._split_keys(len(words)),
        )
        return sums / self.params.k
