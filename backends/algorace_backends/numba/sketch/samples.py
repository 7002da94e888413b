"""Collecting the keys of low rank. Ranks are vectorised, and the few that pass probe a table."""

import numpy as np

from algorace_backends.drivers.sketch.linear import Words
from algorace_backends.drivers.sketch.samples import Sizes
from algorace_backends.numba.jit import kernel
from algorace_backends.numba.sketch.hashing import mix

BLOCK = 512


@kernel()
def collect(
    keys: Words, weights: Sizes, salt: np.uint64, threshold: float, found: Words, largest: Sizes
) -> int:
    ranks, ones, passed = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK, np.uint32)
    for i in range(BLOCK):
        ones[i] = 1.0
    mask, capacity = np.uint64(len(found) - 1), len(found) // 2
    for start in range(0, len(keys), BLOCK):
        block = keys[start : start + BLOCK]
        sizes = weights[start : start + BLOCK] if len(weights) else ones
        for i in range(len(block)):
            ranks[i] = (np.int64(mix(block[i], salt) >> np.uint64(11)) + 1) * 2.0**-53 / sizes[i]
        count = np.uint64(0)
        for i in range(len(block)):
            passed[count] = i
            count += np.uint64(ranks[i] <= threshold)
        for position in passed[:count]:
            key, size = block[position], sizes[position]
            if size > 0:
                slot = mix(key, salt) & mask
                while largest[slot] and found[slot] != key:
                    slot = slot + np.uint64(1) & mask
                capacity -= largest[slot] == 0
                found[slot], largest[slot] = key, max(size, largest[slot])
                if not capacity:
                    return start + position + 1
    return len(keys)
