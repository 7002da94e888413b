"""Summing frequent keys in a small table. No branch depends on a key, so none is mispredicted."""

import numpy as np

from algorace_backends.drivers.sketch.linear import Counters
from algorace_backends.numba.jit import kernel
from algorace_backends.numba.simd.scalars import prefetch
from algorace_backends.numba.simd.target import VECTOR_BYTES as VECTOR_BYTES

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
PREFETCH_DISTANCE = 256
"""The processor's own prefetcher loses track of a stream among the random reads of slots."""


@kernel()
def sum_magnitudes(weights: Counters) -> tuple[int, int, bool]:
    low = high = signs = 0
    for i in range(len(weights)):
        size = abs(weights[i])
        low += size & 0xFFFFFFFF
        high += size >> 32 & 0xFFFFFFFF
        signs |= weights[i]
    return low, high, signs < 0


@kernel()
def select_hot_keys(slots: Counters, shift: int, keys: Counters) -> int:
    hit_count = 0
    for i in range(len(keys)):
        key = keys[i]
        slot = np.uint64(key) * GOLDEN >> np.uint64(shift)
        holder, votes = slots[slot, 0], slots[slot, 1]
        same, is_empty = int(holder == key), int(votes == 0)
        slots[slot, 0] = holder ^ (holder ^ key) & -is_empty
        slots[slot, 1] = votes + 2 * (same | is_empty) - 1
        hit_count += same
    return hit_count


@kernel()
def accumulate_hot_keys(
    slots: Counters, shift: int, keys: Counters, weights: Counters, rest: Counters
) -> int:
    cells, other_keys, other_weights = slots.reshape(-1), rest[0], rest[-1]
    one, left = np.uint64(1), np.uint64(0)
    if len(weights):
        for i in range(len(keys)):
            prefetch(keys, i + PREFETCH_DISTANCE)
            prefetch(weights, i + PREFETCH_DISTANCE)
            key, weight = keys[i], weights[i]
            position = (np.uint64(key) * GOLDEN >> np.uint64(shift)) << one
            same = int(cells[position] == key)
            cells[position + one] += weight & -same
            other_keys[left], other_weights[left] = key, weight
            left += np.uint64(1 - same)
    else:
        for i in range(len(keys)):
            prefetch(keys, i + PREFETCH_DISTANCE)
            key = keys[i]
            position = (np.uint64(key) * GOLDEN >> np.uint64(shift)) << one
            same = int(cells[position] == key)
            cells[position + one] += same
            other_keys[left] = key
            left += np.uint64(1 - same)
    return int(left)
