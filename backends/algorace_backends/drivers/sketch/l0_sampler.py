"""A uniformly random key of non-zero weight, by one-sparse recovery in ever sparser subsets.

A cell sums weight times each of 1, key, key squared and the key's fingerprint, exactly. Those four
are cut into nine 32-bit limbs, and each limb's sum is held in two words: its low 32 bits, and the
rest. Kernels therefore never carry, and add a whole cell as a vector.
"""

from typing import Protocol, Self

import numpy as np

from algorace_backends.drivers.sketch.linear import Counters, HotKeys, LinearSketch, Words
from algorace_problems.sketch.hashing import UINT64_MASK, mix
from algorace_problems.sketch.params import L0SamplerParams

LEVELS = 64
LIMBS = 9
TERMS = (slice(0, 1), slice(1, 3), slice(3, 7), slice(7, 9))


class Kernels(Protocol):
    hot_keys: HotKeys | None

    def add(
        self, table: Counters, salts: Words, salt: np.uint64, keys: Words, weights: Counters
    ) -> None:
        """Add each key to the cell of its level in every repetition.

        A cell has the low words of its `LIMBS` sums, and then the high words.
        """


def _sum_cells(cells: Counters) -> list[int]:
    """The three moments and the fingerprint of some cells together."""
    words = cells.reshape(-1, 2 * LIMBS).sum(axis=0).tolist()
    limbs = [low + (high << 32) for low, high in zip(words[:LIMBS], words[LIMBS:], strict=True)]
    return [
        sum(limb << 32 * position for position, limb in enumerate(limbs[term])) for term in TERMS
    ]


def recover(cell: Counters, salt: int) -> tuple[int, int] | None:
    """The key and its weight, if the cell holds exactly one.

    The moments decide that where no total is negative. Otherwise the fingerprint does.
    """
    weight, first, second, fingerprint = _sum_cells(cell)
    if not weight or first % weight or weight * second != first**2:
        return None
    key = first // weight
    return (
        (key, weight)
        if 0 <= key <= UINT64_MASK and fingerprint == weight * mix(key, salt)
        else None
    )


def _carry(table: Counters) -> None:
    """Leave headroom in the low words, and give equal sums equal bits."""
    table[..., LIMBS:] += table[..., :LIMBS] >> 32
    table[..., :LIMBS] &= 0xFFFFFFFF


class L0Sampler(LinearSketch):
    limit = 2**62

    def __init__(self, kernels: Kernels, params: L0SamplerParams) -> None:
        table = np.zeros((params.repetitions, LEVELS, 2 * LIMBS), np.int64)
        super().__init__(params, kernels.hot_keys, table)
        self.params = params
        self._kernels = kernels

    def _estimate_cost(self, weighted: bool) -> float:
        return 12 + 6 * len(self.table)

    def _add(self, table: Counters, keys: Words, weights: Counters) -> None:
        self._kernels.add(table, self.params.salts, np.uint64(self.params.salt), keys, weights)
        _carry(table)

    def _add_table(self, table: Counters) -> None:
        super()._add_table(table)
        _carry(self.table)

    def _has_same_hashes(self, other: Self) -> bool:
        return self.params.seed == other.params.seed

    @property
    def moments(self) -> list[int]:
        """The whole stream's sums of weight, weight times key, and weight times key squared."""
        return _sum_cells(self.table[0])[:3]

    def sample(self) -> tuple[int, int] | None:
        """A key, unsigned, and its weight. The choice of a cell favours no key over another."""
        for cells in self.table:
            for level in np.flatnonzero(cells.any(axis=1))[::-1]:
                if found := recover(cells[level], self.params.salt):
                    return found
        return None

    def query(self) -> int | None:
        """A key, or `None` if every weight is zero or every repetition failed."""
        found = self.sample()
        return found[0] if found else None
