"""The L0 sampler's cells, one key at a time."""

import numpy as np

from algorace_backends.drivers.sketch.l0_sampler import LEVELS, TERMS
from algorace_backends.drivers.sketch.linear import Counters, Words
from algorace_problems.sketch.hashing import mix

hot_keys = None


def _compute_level(word: int) -> int:
    word |= 1 << LEVELS - 1
    return (word & -word).bit_length() - 1


def add(table: Counters, salts: Words, salt: np.uint64, keys: Words, weights: Counters) -> None:
    repetitions, seeds = table.tolist(), salts.tolist()
    for key, weight in zip(keys.tolist(), weights.tolist() or [1] * len(keys), strict=True):
        products = [
            weight * (value >> 32 * position & 0xFFFFFFFF)
            for value, term in zip((1, key, key**2, mix(key, int(salt))), TERMS, strict=True)
            for position in range(term.stop - term.start)
        ]
        words = [product % 2**32 for product in products] + [product >> 32 for product in products]
        for cells, seed in zip(repetitions, seeds, strict=True):
            cell = cells[_compute_level(mix(key, seed))]
            for position, word in enumerate(words):
                cell[position] += word
    table[:] = repetitions
