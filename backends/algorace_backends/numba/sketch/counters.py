"""Counter tables. Hashing a block of keys apart from counting it lets the hash be vectorised."""

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.sketch.linear import Counters, Words
from algorace_backends.numba.jit import helper, kernel
from algorace_backends.numba.sketch import hot_keys as hot_keys

BLOCK = 1024
SORTED = 256
HALF = np.uint64(32)
LOW = np.uint64(2**32 - 1)


@helper()
def _compute_remainder(value: int, quotient: float, modulus: int) -> int:
    """Vectors cannot divide. A quotient in floats is off by at most one, and `value` may wrap."""
    rest = np.int64(np.uint64(value) - np.uint64(np.int64(quotient)) * np.uint64(modulus))
    rest += modulus if rest < 0 else 0
    return int(rest - (modulus if rest >= modulus else 0))


@helper()
def _hash_columns(
    keys: Words, words: Words, prime: int, width: int, out: NDArray[np.uint32]
) -> None:
    a, b, c = words[0], words[1], words[2]
    if prime:
        per_low, offset, per_high, per_column = a / prime, b / prime, c / prime, 1 / width
        for i in range(len(keys)):
            low, high = keys[i] & LOW, keys[i] >> HALF
            quotient = per_low * np.int64(low) + offset + per_high * np.int64(high)
            hashed = _compute_remainder(a * low + b + c * high, quotient, prime)
            out[i] = _compute_remainder(hashed, hashed * per_column, width)
    else:
        size = np.uint64(width) & LOW
        for i in range(len(keys)):
            out[i] = (((a + (keys[i] >> HALF)) * (b + (keys[i] & LOW)) + c) >> HALF) * size >> HALF


@kernel()
def add(table: Counters, hashes: Words, prime: int, keys: Words, weights: Counters) -> None:
    columns = np.empty(BLOCK, np.uint32)
    for start in range(0, len(keys), BLOCK):
        block, amounts = keys[start : start + BLOCK], weights[start : start + BLOCK]
        for row in range(len(table)):
            counters = table[row]
            _hash_columns(block, hashes[row], prime, len(counters), columns)
            if len(amounts):
                for i in range(len(block)):
                    counters[columns[i]] += amounts[i]
            else:
                for i in range(len(block)):
                    counters[columns[i]] += 1


@kernel()
def query_minimum(table: Counters, hashes: Words, prime: int, keys: Words, out: Counters) -> None:
    columns = np.empty(BLOCK, np.uint32)
    for start in range(0, len(keys), BLOCK):
        block, smallest = keys[start : start + BLOCK], out[start : start + BLOCK]
        for row in range(len(table)):
            counters = table[row]
            _hash_columns(block, hashes[row], prime, len(counters), columns)
            if row == 0:
                for i in range(len(block)):
                    smallest[i] = counters[columns[i]]
            else:
                for i in range(len(block)):
                    smallest[i] = min(smallest[i], counters[columns[i]])


@kernel()
def query_median(
    table: Counters, hashes: Words, prime: int, keys: Words, network: Counters, out: Counters
) -> None:
    depth = len(table)
    columns = np.empty(SORTED, np.uint32)
    values = np.empty((depth, SORTED), np.int64)
    for start in range(0, len(keys), SORTED):
        block, medians = keys[start : start + SORTED], out[start : start + SORTED]
        for row in range(depth):
            counters = table[row]
            _hash_columns(block, hashes[row], prime, len(counters), columns)
            for i in range(len(block)):
                values[row, i] = counters[columns[i]]
        for step in range(len(network)):
            low, high = values[network[step, 0]], values[network[step, 1]]
            for i in range(len(block)):
                # From min and max, LLVM makes a masked store, which is slow on AMD's AVX2.
                swap = (low[i] ^ high[i]) & -np.int64(low[i] > high[i])
                low[i], high[i] = low[i] ^ swap, high[i] ^ swap
        low, high = values[(depth - 1) // 2], values[depth // 2]
        for i in range(len(block)):
            medians[i, 0], medians[i, 1] = low[i], high[i]
