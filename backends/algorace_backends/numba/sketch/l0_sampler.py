"""The L0 sampler's cells. A key's terms are computed once for all the repetitions."""

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from algorace_backends.drivers.sketch.linear import Counters, Words
from algorace_backends.numba.jit import kernel
from algorace_backends.numba.sketch import hot_keys as hot_keys
from algorace_backends.numba.sketch.hashing import mix

BLOCK = 128
LIMBS = 9
HALF = np.uint64(32)
LOW = np.uint64(2**32 - 1)
LAST_LEVEL = np.uint64(2**63)

trailing_zeros: Any = numbers.trailing_zeros


@kernel()
def _compute_terms(key: np.uint64, weight: int, salt: np.uint64, out: Counters) -> None:
    low, high, fingerprint = key & LOW, key >> HALF, mix(key, salt)
    small, cross, large = low * low, low * high, high * high
    second = (small >> HALF) + (cross & LOW) + (cross & LOW)
    third = (second >> HALF) + (cross >> HALF) + (cross >> HALF) + large
    limbs = (
        *(np.uint64(1), low, high),
        *(small & LOW, second & LOW, third & LOW, third >> HALF),
        *(fingerprint & LOW, fingerprint >> HALF),
    )
    for position in range(LIMBS):
        product = limbs[position] * (np.uint64(weight) & LOW)
        out[position] = product & LOW
        out[LIMBS + position] = np.int64(product >> HALF) + np.int64(limbs[position]) * (
            weight >> 32
        )


@kernel()
def add(table: Counters, salts: Words, salt: np.uint64, keys: Words, weights: Counters) -> None:
    terms = np.empty((BLOCK, 2 * LIMBS), np.int64)
    words = np.empty(BLOCK, np.uint64)
    for start in range(0, len(keys), BLOCK):
        block = keys[start : start + BLOCK]
        for i in range(len(block)):
            _compute_terms(block[i], weights[start + i] if len(weights) else 1, salt, terms[i])
        for repetition in range(len(table)):
            cells, seed = table[repetition], salts[repetition]
            for i in range(len(block)):
                words[i] = mix(block[i], seed) | LAST_LEVEL
            for i in range(len(block)):
                level = trailing_zeros(words[i])
                for position in range(2 * LIMBS):
                    cells[level, position] += terms[i, position]
